"""Small models written as text, and ONNX Runtime as their oracle."""

import os
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
import tenon.backend
from onnx import helper, numpy_helper
from onnx_suites import assert_same
from tenon.onnxruntime._comparison import ask_for_exact_results

onnxruntime.set_default_logger_severity(4)


def parse(text, opset=21, **weights):
    """`text` is a graph, and perhaps functions, in the syntax of `onnx.parser`."""
    imports = f'["": {opset}, "ai.onnx.ml": 3, "com.microsoft": 1, "local": 1]'
    model = onnx.parser.parse_model(f"<ir_version: 10, opset_import: {imports}> {text}")
    model.graph.initializer.extend(numpy_helper.from_array(x, name) for name, x in weights.items())
    return model


def one_node(operator, inputs, outputs=1, opset=21, constants=(), dynamic=False, **attributes):
    """Gives a model and what to feed it. The inputs numbered in `constants` become weights."""
    names = [f"x{i}" if x is not None else "" for i, x in enumerate(inputs)]
    domain, _, name = operator.rpartition(".")
    if operator == "com.microsoft.QLinearSoftmax":
        attributes["opset"] = opset
    results = [f"y{i}" for i in range(outputs)]
    graph = helper.make_graph(
        [helper.make_node(name, names, results, domain=domain, **attributes)],
        operator,
        [],
        [onnx.ValueInfoProto(name=name) for name in results],
    )
    fed = []
    for index, (name, x) in enumerate(zip(names, inputs, strict=True)):
        if index in constants and name:
            graph.initializer.append(numpy_helper.from_array(x, name))
        elif name:
            element = helper.np_dtype_to_tensor_dtype(x.dtype)
            shape = [None] * x.ndim if dynamic else x.shape
            graph.input.append(helper.make_tensor_value_info(name, element, shape))
            fed.append(x)
    # Nothing else tells ONNX Runtime the type of these scores.
    if operator == "com.microsoft.MultiHeadAttention" and outputs == 4:
        graph.output[3].type.tensor_type.elem_type = onnx.TensorProto.FLOAT
    imports = [helper.make_opsetid("", opset)] + [helper.make_opsetid(domain, 1)] * bool(domain)
    return helper.make_model(graph, opset_imports=imports, ir_version=10), fed


def oracle(model):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    loaded = model if isinstance(model, onnx.ModelProto) else onnx.load(model, None, False)
    ask_for_exact_results(options, {node.op_type for node in loaded.graph.node})
    source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else model
    session = onnxruntime.InferenceSession(source, options)
    names = [value.name for value in session.get_inputs()]
    return lambda inputs: session.run(None, dict(zip(names, inputs, strict=True)))


def assert_agrees(model, *calls, rtol=1e-4, atol=1e-5):
    """One library, plain and tuned, gives what ONNX Runtime does for each list of inputs."""
    expected = list(map(oracle(model), calls))
    for optimize in (False, True):
        prepared = tenon.backend.prepare(model, optimize=optimize)
        for inputs, outputs in zip(calls, expected, strict=True):
            assert_same(prepared.run(inputs), outputs, rtol, atol)


def case(operator, *inputs, **keywords):
    """The parameters of a test that gives them to `assert_case_agrees`."""
    arrays = [x if x is None else np.asarray(x) for x in inputs]
    return pytest.param(operator, arrays, keywords, id=operator.rpartition(".")[2])


def microsoft(operator, *inputs, **keywords):
    return case(f"com.microsoft.{operator}", *inputs, **keywords)


def assert_case_agrees(operator, inputs, keywords, dynamic):
    """An f16 result may be two roundings off, on values of about 1."""
    is_half = any(x is not None and x.dtype == np.float16 for x in inputs)
    tolerances = {"rtol": 2e-3, "atol": 2e-3} if is_half else {}
    assert_agrees(*one_node(operator, inputs, dynamic=dynamic, **keywords), **tolerances)


def floats(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape).astype(np.float32)


def integers(dtype, *shape, low=None, high=None):
    limits = np.iinfo(dtype)
    bounds = limits.min if low is None else low, limits.max if high is None else high
    return np.random.default_rng(shape).integers(*bounds, shape, dtype, endpoint=True)


def f32(values):
    return np.array(values, np.float32)


def i64(values):
    return np.array(values, np.int64)


def shared_data(name):
    path = Path(os.environ.get("TENON_DATA", "")) / name
    if "TENON_DATA" not in os.environ or not path.exists():
        pytest.skip(f"TENON_DATA does not name a folder with {name}")
    return path
