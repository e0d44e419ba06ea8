"""What vector loops do at a row's end, ahead of a block, and for gathers; against NumPy."""

import numpy as np
import onnx
import pytest
import scipy.special
import tenon
from onnx_graphs import assert_agrees, f32, floats, i64, one_node, parse
from products import tenon_command

from fuzz.machine import guarded, runnable_cpus

each_cpu = pytest.mark.parametrize("cpu", [cpu for cpu in runnable_cpus() if cpu != "native"])
AVX2 = "--target=x86_64", "--cpu=x86-64-v3"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TENON_GUARD_PAGES", "1")


def emitted(model, level="schedule", *options):
    onnx.save(model, "m.onnx")
    return tenon_command("compile", "m.onnx", f"--emit={level}", *AVX2, *options).stdout


@each_cpu
def test_a_last_vector_moves_back_where_the_row_has_room(cpu):
    text = """g (float[1, 2, h, w] x) => (float[1, 2, ?, ?] y) {
      y = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(x) }"""
    model = parse(text)
    assert "tail: " in emitted(model)
    assert "tail: " not in emitted(model, "schedule", "-Os")
    pool = tenon.compile(model, cpu=cpu, threads=2)
    for width in [*range(1, 36), 4099]:
        x = floats(1, 2, 6, 2 * width)
        x[x > 2] = np.nan
        expected = x.reshape(1, 2, 3, 2, width, 2).max((3, 5))
        np.testing.assert_array_equal(pool(guarded(x, width % 2)), expected)


@each_cpu
@pytest.mark.parametrize(
    ("operator", "function"),
    [("Softmax", scipy.special.softmax), ("LogSoftmax", scipy.special.log_softmax)],
)
def test_exp_prefetches_the_next_rows(cpu, operator, function):
    model = parse(f"g (float[a, b, n] x) => (float[a, b, n] y) {{ y = {operator}(x) }}")
    assert emitted(model).count("prefetch: the group's next block") == 1
    compiled = tenon.compile(model, cpu=cpu, threads=2)
    for length in (1, 7, 33, 64, 131, 5000):
        x = floats(2, 37, length) * 5
        x[0, 0, 1::2], x[0, 1] = -np.inf, 3
        np.testing.assert_allclose(compiled(guarded(x)), function(np.float64(x), -1), 2e-5, 1e-7)


def test_reductions_of_one_tensor_share_the_prefetching():
    text = """g (float[a, b, n] x) => (float[a, b] y) {
      most = ReduceMax<keepdims = 0>(x, axis)  least = ReduceMin<keepdims = 0>(x, axis)
      y = Sub(most, least) }"""
    model = parse(text, axis=i64([2]))
    assert emitted(model).count("prefetch: the group's next block") == 2
    assert_agrees(model, [floats(3, 50, 131)], [floats(1, 2, 3)], rtol=0, atol=0)


@pytest.mark.parametrize(("size", "subtractions"), [((5, 7), 1), ((47, 61), 2)])
def test_a_large_image_is_centred_by_each_reader(size, subtractions):
    x = floats(2, 3, *size) + 100
    model, _ = one_node("InstanceNormalization", [x, f32([1] * 3), f32([0] * 3)], constants=(1, 2))
    assert emitted(model, "graph").count("] - %") == subtractions
    wide = np.float64(x)
    expected = (wide - wide.mean((2, 3), keepdims=True)) / wide.std((2, 3), keepdims=True)
    np.testing.assert_allclose(tenon.compile(model)(guarded(x)), expected, 0, 1e-4)


@each_cpu
def test_one_hot_rows_tell_far_indices_from_near_ones(cpu):
    indices = i64([*range(-39, 39), 2**32, 2**32 + 3, 3 - 2**32, 2**31, 2**63 - 1, -(2**63)])
    model, _ = one_node("OneHot", [indices, i64(37), f32([0, 1])], constants=(1, 2))
    expected = np.where(indices < 0, indices + 37, indices)[:, None] == np.arange(37)
    np.testing.assert_array_equal(tenon.compile(model, cpu=cpu)(indices), expected)


@each_cpu
@pytest.mark.parametrize("element", [np.float32, np.float64, np.int8, np.bool_])
def test_gathers_along_the_vectors(cpu, element):
    x = (floats(11, 50) * 2).astype(np.int8).astype(element)
    indices = np.random.default_rng(0).integers(-50, 50, 43)
    model, _ = one_node("Gather", [x, indices], dynamic=True, axis=1)
    gather = tenon.compile(model, cpu=cpu)
    for count in (3, 16, 43):
        np.testing.assert_array_equal(gather(guarded(x), indices[:count]), x[:, indices[:count]])


@pytest.mark.parametrize("padding", ["zeros", "border"])
def test_a_grid_may_point_far_beyond_any_i32(padding):
    x, grid = floats(1, 3, 5, 6), np.sign(floats(1, 2, 19, 2))
    corners = x[0][:, np.where(grid[0, ..., 1] < 0, 0, -1), np.where(grid[0, ..., 0] < 0, 0, -1)]
    model, _ = one_node("GridSample", [x, grid], padding_mode=padding)
    sample = tenon.compile(model)
    for distance in (10, 2.0**30, 2.0**32, 1e30):
        actual = sample(guarded(x), grid * np.float32(distance))
        np.testing.assert_array_equal(actual[0], corners * (padding == "border"))


def test_grids_and_deformed_windows_of_whole_vectors():
    theta, size = floats(2, 3, 4), i64([2, 1, 3, 5, 21])
    assert_agrees(*one_node("AffineGrid", [theta, size], constants=(1,)))
    inputs = [floats(2, 4, 9, 41), floats(3, 4, 3, 2), floats(2, 12, 5, 20) * 4]
    window = {"strides": [2, 2], "dilations": [1, 2], "pads": [1, 0, 1, 1]}
    assert_agrees(*one_node("DeformConv", inputs, opset=22, dynamic=True, **window))


@each_cpu
@pytest.mark.parametrize(
    ("wide", "narrow"),
    [("int64", "int8"), ("int64", "int32"), ("int32", "int8"), ("int32", "int16")],
)
def test_a_last_single_lane_is_stored_at_its_narrow_width(cpu, wide, narrow):
    to = onnx.helper.np_dtype_to_tensor_dtype(np.dtype(narrow))
    text = f"""g ({wide}[n, 17] x, {wide}[n, 1] z) => ({narrow}[n, 17] y) {{
      sum = Add(x, z)  low = Max(sum, least)  y = Cast<to = {to}>(low) }}"""
    x, z = (floats(5, 17) * 20).astype(wide), np.arange(5, dtype=wide)[:, None]
    actual = tenon.compile(parse(text, least=np.array(-100, wide)), cpu=cpu)(x, z)
    np.testing.assert_array_equal(actual, np.maximum(x + z, -100).astype(narrow), strict=True)
