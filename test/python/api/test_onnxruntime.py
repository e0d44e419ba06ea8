"""tenon.onnxruntime beside the real package."""

import json
import os
import pickle
import queue
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime as real
import pytest
import quantised_cases
import tenon
import tenon.onnxruntime as ort
from hosts import run_python
from onnx_graphs import floats, parse, shared_data
from products import DIGITS, SAMPLES, run, tenon_command

BOTH = pytest.mark.parametrize("module", [ort, real], ids=["tenon", "real"])
TEXT = """g (float[batch, 2] x, float[2] bias, int64[?] at) => (
    float["batch + batch", 2] twice, float[?, ?] picked, seq(float[?]) rows) {
  y = Add(x, bias)  twice = Concat<axis = 0>(y, y)  picked = Gather(y, at)
  rows = SplitToSequence<keepdims = 0>(y) }"""
FEED = {"x": floats(3, 2), "at": np.int64([2, 0])}
TWICE = np.tile(floats(3, 2) + floats(2), (2, 1))


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    model = parse(TEXT, bias=floats(2))
    model.producer_name, model.domain, model.doc_string = "maker", "org.example", "About"
    model.model_version, model.graph.doc_string = 7, "Of the graph"
    onnx.helper.set_model_props(model, {"character": "a\n字\n", "empty": ""})
    path = tmp_path_factory.mktemp("model") / "m.onnx"
    onnx.save(model, path)
    return path


def listed(values):
    return [(value.name, value.type, value.shape) for value in values]


def metadata(session):
    return {name: getattr(session.get_modelmeta(), name) for name in vars(ort.ModelMetadata())}


def test_declarations_and_metadata(path):
    for source in (path, str(path), path.read_bytes()):
        ours, theirs = ort.InferenceSession(source), real.InferenceSession(source)
        for method in ("get_inputs", "get_outputs", "get_overridable_initializers"):
            assert listed(getattr(ours, method)()) == listed(getattr(theirs, method)())
        assert metadata(ours) == metadata(theirs)
        for name in ("_model_path", "_model_bytes", "_providers", "_provider_options"):
            assert getattr(ours, name) == getattr(theirs, name)
    ours.get_inputs()[0].shape[0] = 1
    copy = pickle.loads(pickle.dumps(ours))
    assert listed(copy.get_inputs()) == listed(theirs.get_inputs())
    np.testing.assert_array_equal(copy.run(["twice"], FEED)[0], TWICE)


@pytest.mark.parametrize("name", ["magika_standard_v3_3", "mnist-cntk", "yunet_n_dynamic"])
def test_declarations_of_trained_models(name):
    ours, theirs = (m.InferenceSession(shared_data(f"models/{name}.onnx")) for m in (ort, real))
    assert listed(ours.get_inputs()) == listed(theirs.get_inputs())
    assert listed(ours.get_outputs()) == listed(theirs.get_outputs())
    assert metadata(ours) == metadata(theirs)


@pytest.mark.parametrize(
    "text",
    [
        "g (optional(float[2]) x) => (bool y) { y = OptionalHasElement(x) }",
        "g (seq(float[2]) x) => (int64 y) { y = SequenceLength(x) }",
        "g (float[-1, 2] x) => (float[1, 2] y) { y = Neg(x) }",
        """g (map(string, float) x) => (float[1, 1] y) {
          y = ai.onnx.ml.DictVectorizer<string_vocabulary = ["a"]>(x) }""",
        """g (float[n, 2] x) => (seq(map(string, float)) y) {
          y = ai.onnx.ml.ZipMap<classlabels_strings = ["a", "b"]>(x) }""",
    ],
    ids=["optional", "sequence", "negative size", "map", "maps"],
)
def test_declarations_of_each_kind(text):
    ours, theirs = (m.InferenceSession(parse(text).SerializeToString()) for m in (ort, real))
    assert listed(ours.get_inputs()) == listed(theirs.get_inputs())
    assert listed(ours.get_outputs()) == listed(theirs.get_outputs())


def test_options_have_the_same_defaults():
    for kind in ("SessionOptions", "RunOptions"):
        theirs = getattr(real, kind)()
        for name, value in vars(getattr(ort, kind)()).items():
            if not name.startswith("_"):
                expected = getattr(theirs, name)
                assert value == getattr(expected, "value", expected)
    for kind in ("GraphOptimizationLevel", "ExecutionMode", "ExecutionOrder"):
        members = getattr(real, kind).__members__
        assert getattr(ort, kind).__members__ == {name: int(x) for name, x in members.items()}


@BOTH
def test_options_that_take_effect(module, path, tmp_path):
    options = module.SessionOptions()
    options.add_free_dimension_override_by_name("batch", 3)
    options.add_free_dimension_override_by_name("absent", 5)
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.intra_op_num_threads = -1
    options.optimized_model_filepath = str(tmp_path / "saved.onnx")
    session = module.InferenceSession(path, options)
    assert session.get_inputs()[0].shape == [3, 2]
    kept = session.get_session_options()
    assert kept.get_session_config_entry("session.intra_op.allow_spinning") == "0"
    saved = module.InferenceSession(tmp_path / "saved.onnx")
    np.testing.assert_array_equal(saved.run(None, FEED)[0], TWICE)


@BOTH
def test_a_profile_has_an_event_for_each_run(module, path, tmp_path):
    assert module.InferenceSession(path).end_profiling() == ""
    options = module.SessionOptions()
    options.enable_profiling, options.profile_file_prefix = True, str(tmp_path / "warm")
    session = module.InferenceSession(path, options)
    for _ in range(2):
        session.run(None, FEED)
    profile = Path(session.end_profiling())
    assert profile.parent == tmp_path and profile.name.startswith("warm_")
    first, second = (e for e in json.loads(profile.read_text()) if e["name"] == "model_run")
    assert first["cat"] == "Session" and 0 < first["ts"] < second["ts"]


@BOTH
def test_an_input_with_an_initializer_can_be_fed(module, path):
    [twice] = module.InferenceSession(path).run(["twice"], FEED | {"bias": np.float32([1, 2])})
    np.testing.assert_array_equal(twice[3:], FEED["x"] + np.float32([1, 2]))


@BOTH
def test_a_provider_that_is_lacking_warns(module, path):
    words = "Specified provider 'CUDAExecutionProvider' is not in available provider names"
    with pytest.warns(UserWarning, match=words):
        session = module.InferenceSession(
            path, providers=[("CUDAExecutionProvider", {"device_id": 0}), "CPUExecutionProvider"]
        )
    with pytest.warns(UserWarning, match=words):
        session.set_providers(["CUDAExecutionProvider"])
    assert session.get_providers() == ["CPUExecutionProvider"] and module.get_device() == "CPU"


@BOTH
def test_the_classes_of_errors(module, path, tmp_path):
    errors = module.capi.onnxruntime_pybind11_state
    session, stop = module.InferenceSession(path), module.RunOptions()
    stop.terminate = True
    reshape = parse("g (float[n] x) => (float[2] y) { y = Reshape(x, s) }", s=np.int64([2]))
    reshaping = module.InferenceSession(reshape.SerializeToString())
    for kind, action in [
        (errors.NoSuchFile, lambda: module.InferenceSession(tmp_path / "absent.onnx")),
        (errors.InvalidProtobuf, lambda: module.InferenceSession(b"no model")),
        (ValueError, lambda: session.run(None, {"x": FEED["x"]})),
        (errors.InvalidArgument, lambda: session.run(["absent"], FEED)),
        (errors.InvalidArgument, lambda: session.run(None, FEED | {"other": floats(1)})),
        (errors.InvalidArgument, lambda: session.run(None, FEED | {"x": np.ones((3, 2))})),
        (errors.InvalidArgument, lambda: session.run(None, FEED | {"x": floats(3, 3)})),
        (errors.InvalidArgument, lambda: session.run(None, FEED | {"at": np.int64([9])})),
        (errors.Fail, lambda: session.run(None, FEED, stop)),
        (errors.Fail, lambda: reshaping.run(None, {"x": floats(3)})),
    ]:
        with pytest.raises(kind) as raised:
            action()
        assert isinstance(raised.value, tenon.Error) == (module is ort)


@BOTH
def test_values(module, path):
    x = floats(3, 2)
    value = module.OrtValue.ortvalue_from_numpy(x)
    assert (value.data_ptr(), value.shape(), value.device_name()) == (x.ctypes.data, [3, 2], "cpu")
    assert (value.data_type(), value.element_type()) == ("tensor(float)", 1)
    at = module.OrtValue.ortvalue_from_shape_and_type([2], np.int64)
    at.update_inplace(FEED["at"])
    session = module.InferenceSession(path)
    twice, picked, rows = session.run_with_ort_values(None, {"x": value, "at": at})
    assert twice.is_tensor() and rows.is_tensor_sequence() and not rows.is_tensor()
    np.testing.assert_array_equal(picked.numpy(), TWICE[[2, 0]])
    np.testing.assert_array_equal(session.run(["twice"], FEED | {"x": value})[0], TWICE)


@BOTH
def test_binding(module, path):
    session, x, twice = (
        module.InferenceSession(path),
        np.zeros((3, 2), "f4"),
        np.zeros((6, 2), "f4"),
    )
    binding = session.io_binding()
    binding.bind_input("x", "cpu", 0, np.float32, x.shape, x.ctypes.data)
    binding.bind_cpu_input("at", FEED["at"])
    binding.bind_output("picked")
    binding.bind_output("twice", "cpu", 0, onnx.TensorProto.FLOAT, [6, 2], twice.ctypes.data)
    x[...] = FEED["x"]
    session.run_with_iobinding(binding)
    np.testing.assert_array_equal(twice, TWICE)
    np.testing.assert_array_equal(binding.copy_outputs_to_cpu()[0], TWICE[[2, 0]])
    assert binding.get_outputs()[1].data_ptr() == twice.ctypes.data
    binding.clear_binding_outputs()
    binding.bind_ortvalue_output("twice", module.OrtValue.ortvalue_from_numpy(floats(5, 2)))
    with pytest.raises(Exception, match="twice"):
        session.run_with_iobinding(binding)


def test_a_run_on_another_thread(path):
    session, answers = ort.InferenceSession(path), queue.Queue()
    for feed in (FEED, {}):
        session.run_async(["twice"], feed, lambda *answer: answers.put(answer), "mine")
        results, data, message = answers.get(timeout=60)
        assert data == "mine" and ("missing" in message) == (not feed)
        np.testing.assert_array_equal(results, [TWICE] if feed else [])


@BOTH
def test_an_input_with_no_declared_rank(module):
    session = module.InferenceSession(
        parse("g (float[] x) => (float[] y) { y = Neg(x) }").SerializeToString()
    )
    assert listed(session.get_inputs()) == [("x", "tensor(float)", [])]
    for x in (floats(2, 3), floats(4), np.array(2, np.float32)):
        np.testing.assert_array_equal(session.run(None, {"x": x})[0], -x, strict=True)


def test_a_seed_for_new_sessions(monkeypatch):
    monkeypatch.setattr(ort._environment, "seed", None)
    source = parse("g () => (float[4] y) { y = RandomNormal<shape = [4]>() }").SerializeToString()
    ort.set_seed(3)
    a, b = ort.InferenceSession(source), ort.InferenceSession(source)
    assert a.run(None, {})[0].tolist() == b.run(None, {})[0].tolist() != b.run(None, {})[0].tolist()


def test_a_session_over_a_library_and_from_an_older_pickle(tmp_path):
    tenon.compile(DIGITS).save(tmp_path / "m.so")
    loaded = tenon.InferenceSession(tmp_path / "m.so", tenon.SessionOptions(1))
    older = tenon.InferenceSession.__new__(tenon.InferenceSession)
    older.__setstate__({"model": loaded.model, "_positions": {}})
    theirs, feed = real.InferenceSession(DIGITS), {"pixels": np.load(SAMPLES)}
    for session in (loaded, older):
        assert listed(session.get_outputs()) == listed(theirs.get_outputs())
        np.testing.assert_array_equal(session.run(["digit"], feed), theirs.run(["digit"], feed))


INSTALLED = """
import importlib.metadata, importlib.util
tenon.onnxruntime.install()
tenon.onnxruntime.install()
import onnxruntime
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument
from onnxruntime.capi._pybind_state import Fail
assert onnxruntime is tenon.onnxruntime and importlib.util.find_spec("onnxruntime")
assert issubclass(InvalidArgument, tenon.Error) and issubclass(Fail, tenon.Error)
assert importlib.metadata.version("onnxruntime") == onnxruntime.__version__
assert not list(importlib.metadata.distributions(name="onnxruntime-gpu"))
assert not hasattr(onnxruntime, "absent")
"""


def test_installing_where_the_real_package_is_absent(tmp_path):
    for package in Path(np.__file__).parents[1].glob("numpy*"):
        (tmp_path / package.name).symlink_to(package)
    program = f"""import tenon{INSTALLED}
from onnxruntime.transformers.io_binding_helper import TypeHelper
print(TypeHelper.ort_type_to_numpy_type("tensor(float16)").__name__)
try:
    onnxruntime.compare("{DIGITS}", {{}})
except tenon.Error as error:
    print(error)
"""
    printed = run(sys.executable, "-S", "-c", program, cwd=tmp_path).stdout
    assert printed.startswith("float16\ncomparing needs the onnxruntime package")


@pytest.mark.parametrize("first", ["", "import onnxruntime"], ids=["before", "after"])
def test_installing_leaves_the_real_tools_and_the_comparison_in_reach(tmp_path, first):
    program = f"""{first}{INSTALLED}
from onnxruntime import quantization
from onnxruntime.capi._pybind_state import quantize_matmul_4bits
print(quantization.QuantType.__module__)
print(onnxruntime.compare("{DIGITS}", {{"pixels": np.load("{SAMPLES}")}}))
print(sys.modules["onnxruntime"].__name__)
"""
    expected = ["onnxruntime.quantization.quant_utils", "None", "tenon.onnxruntime"]
    assert run_python(tmp_path, program) == expected


def chain(odd):
    """Nine nodes with a branch around them. Number `odd` is random, so the two sides part there."""
    steps = ["Neg({})", "Add({}, w)", "Abs({})"] * 3
    if odd is not None:
        steps[odd] = "RandomUniformLike({})"
    nodes = [f"[n{n}] v{n + 1} = {step.format(f'v{n}')}" for n, step in enumerate(steps)]
    text = f"""g (float[n, 300] v0) => (float[n, 300] side, float[n, 300] y) {{
      side = Relu(v0)  {"  ".join(nodes)}  y = Add(v9, side) }}"""
    return parse(text, w=floats(300))


@pytest.mark.parametrize("odd", [0, 5, 8])
def test_comparing_names_the_first_node_that_differs(tmp_path, odd):
    onnx.save(chain(odd), tmp_path / "m.onnx", save_as_external_data=True, location="w.bin")
    found = ort.compare(tmp_path / "m.onnx", {"v0": floats(2, 300)})
    assert (found.output, found.node, found.value) == ("y", f"n{odd}", f"v{odd + 1}")
    assert f'the first node that differs is "n{odd}" (RandomUniformLike): element' in str(found)
    assert ort.compare(tmp_path / "m.onnx", {"v0": floats(2, 300)}, tolerance=100) is None


def test_comparing_takes_the_keywords_of_compile_and_only_onnx():
    assert ort.compare(chain(None), {}, fix={"v0": floats(2, 300)}, optimize=False) is None
    with pytest.raises(tenon.Error, match="vector_add.mlir: not an ONNX model"):
        ort.compare(DIGITS.parents[1] / "vector_add/vector_add.mlir", {})


def test_comparing_does_not_blame_tenon_for_sums_that_saturate_without_vnni():
    case = quantised_cases.CASES["u8 by s8"]()
    assert ort.compare(case.model, {"x": case.inputs(3)[0]}) is None


def test_checking_against_onnxruntime(tmp_path):
    def check(odd, python=sys.executable, **options):
        onnx.save(chain(odd), tmp_path / "m.onnx")
        arguments = ["m.onnx", "--against", "onnxruntime", "--dim", "n=2"]
        environment = os.environ | {"TENON_PYTHON": python}
        return tenon_command("check", *arguments, cwd=tmp_path, env=environment, **options)

    (tmp_path / "numpy.py").write_text("raise SystemExit('imported from the working folder')")
    assert check(None).stdout == "Tenon agrees with ONNX Runtime\n"
    assert 'the first node that differs is "n5"' in check(5, status=1).stdout
    assert "TENON_PYTHON" in check(None, "no-such-python", status=1).stderr
