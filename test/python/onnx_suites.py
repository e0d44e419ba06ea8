"""The cases that ship with the onnx package, their variants, and how to judge a result."""

import pickle
import warnings
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
import onnx
from filelock import FileLock
from onnx import numpy_helper
from onnx.backend.test.loader import DATA_DIR, load_model_tests

BUILD = Path(__file__).parents[2] / "build"


@dataclass(frozen=True)
class Case:
    name: str
    model: onnx.ModelProto
    inputs: list
    outputs: list
    rtol: float = 1e-3
    atol: float = 1e-7

    @property
    def is_plain(self):
        """Whether only numeric tensors go in and come out."""
        return all(
            isinstance(x, np.ndarray) and x.dtype != object for x in self.inputs + self.outputs
        )


def to_python(value):
    if isinstance(value, onnx.TensorProto):
        return numpy_helper.to_array(value)
    if isinstance(value, list):
        return [to_python(item) for item in value]
    return value if value is None else np.asarray(value)


@cache
def node_cases():
    """The package computes them, which is slow, so they are kept for all test processes."""
    store = BUILD / f"test/onnx-{onnx.__version__}-cases.pickle"
    store.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{store}.lock"):
        if not store.exists():
            with warnings.catch_warnings(action="ignore"):
                tests = load_model_tests(kind="node")
            cases = [
                Case(
                    t.name.removeprefix("test_"),
                    t.model,
                    *map(to_python, map(list, t.data_sets[0])),
                    t.rtol,
                    t.atol,
                )
                for t in tests
            ]
            store.with_suffix(".partial").write_bytes(pickle.dumps(cases))
            store.with_suffix(".partial").rename(store)
    return {case.name: case for case in pickle.loads(store.read_bytes())}


def fed_inputs(model):
    constants = {tensor.name for tensor in model.graph.initializer}
    return [value for value in model.graph.input if value.name not in constants]


def read_case(folder, data):
    """A model, with `input_N.pb` and `output_N.pb` in the folder `data`."""
    model = onnx.load(folder / "model.onnx")

    def read(stem, values):
        for index, value in enumerate(values):
            path = data / f"{stem}_{index}.pb"
            if value.type.HasField("sequence_type"):
                yield numpy_helper.to_list(onnx.SequenceProto.FromString(path.read_bytes()))
            elif path.exists():
                yield numpy_helper.to_array(onnx.load_tensor(path))

    inputs, outputs = read("input", fed_inputs(model)), read("output", model.graph.output)
    return Case(folder.name.removeprefix("test_"), model, list(inputs), list(outputs))


def stored_cases(data=Path(DATA_DIR)):
    """Newer packages no longer have the two suites from PyTorch."""
    suites = ("simple", "pytorch-converted", "pytorch-operator")
    folders = [folder for suite in suites for folder in sorted(data.glob(f"{suite}/test_*"))]
    return {case.name: case for case in (read_case(f, f / "test_data_set_0") for f in folders)}


def with_symbolic_inputs(case):
    model = onnx.ModelProto()
    model.CopyFrom(case.model)
    for index, value in enumerate(fed_inputs(model)):
        for axis, dimension in enumerate(value.type.tensor_type.shape.dim):
            dimension.dim_param = f"size{index}_{axis}"
    return replace(case, model=model)


def with_constant_inputs(case):
    model = onnx.ModelProto()
    model.CopyFrom(case.model)
    others = []
    for value, given in zip(fed_inputs(case.model), case.inputs, strict=True):
        if value.type.HasField("tensor_type"):
            model.graph.initializer.append(numpy_helper.from_array(given, value.name))
        else:
            others.append(given)
    return replace(case, model=model, inputs=others)


VARIANTS = {
    "plain": lambda case: case,
    "symbolic": with_symbolic_inputs,
    "constant": with_constant_inputs,
}


def assert_same(actual, expected, rtol=1e-3, atol=1e-7):
    """By the rules of the package's own runner, but exact for integers."""
    if expected is None:
        assert actual is None
    elif isinstance(expected, list | tuple):
        assert len(actual) == len(expected)
        for one, other in zip(actual, expected, strict=True):
            assert_same(one, other, rtol, atol)
    else:
        assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
        if "float" not in expected.dtype.name:
            np.testing.assert_array_equal(actual, expected)
            return
        if expected.dtype.name == "bfloat16":
            rtol = max(rtol, 2**-6)
        np.testing.assert_allclose(actual.astype(float), expected.astype(float), rtol, atol)
