"""Each kind of kernel is chosen, and gives what ONNX Runtime does on awkward sizes."""

import math
import re

import numpy as np
import pytest
import quantised_cases
import tenon
import test_attention as attention
import test_elementary as elementary
from devices import on_gpu, schedule_of
from onnx_graphs import floats, oracle, parse
from trials import TRIALS

THREAD, SUBGROUP = "a thread for each point", "a subgroup for each point"
TILED, MATRICES = "tiled product", "with cooperative matrices"


def halves(*shape):
    return floats(*shape).astype(np.float16)


def case(inputs, body, shows, calls, **weights):
    model = parse(f"g ({inputs}) => (float[] y) {{ {body} }}", **weights)
    return model, shows, calls


def image(channels):
    calls = [[(1, channels, 3, 3)], [(2, channels, 19, 14)]]
    return f"float[n, {channels}, h, w] x", calls


def convolution(attributes, shows, filters, channels):
    inputs, calls = image(channels)
    body = f"c = Conv<{attributes}>(x, k, b)  y = Relu(c)"
    return case(inputs, body, shows, calls, k=floats(*filters), b=floats(filters[0]))


MATRIX = "float[m, n] x"
SIZES = [[(1, 1)], [(3, 70001)], [(70001, 3)], [(131, 257)]]
ROWS = [[(rows, 150)] for rows in (1, 4, 5, 67, 130)]
CASES = {
    "map": case(
        f"{MATRIX}, float[n] b",
        "s = Add(x, b)  t = Transpose(s)  y = Tanh(t)",
        THREAD,
        [[(1, 1), (1,)], [(131, 257), (257,)], [(0, 3), (3,)]],
    ),
    "rows": case(MATRIX, "y = ReduceSum(x, axis)", SUBGROUP, SIZES, axis=np.int64([1])),
    "columns": case(MATRIX, "y = ReduceMax(x, axis)", THREAD, SIZES, axis=np.int64([0])),
    "all": case(MATRIX, "y = ReduceL2(x)", "parts: ", SIZES),
    "softmax": case(MATRIX, "y = Softmax(x)", SUBGROUP, SIZES),
    "argmax": case(MATRIX, "i = ArgMax<axis = 1>(x)  y = Cast<to = 1>(i)", "kernel: a ", SIZES),
    "layer": case(
        "float[m, 150] x",
        "p = MatMul(x, w)  s = Add(p, b)  y = Gelu(s)",
        TILED,
        ROWS,
        w=floats(150, 77),
        b=floats(77),
    ),
    "f16 weights": case(
        "float[m, 150] x",
        "k = Cast<to = 1>(w)  y = MatMul(x, k)",
        MATRICES,
        ROWS,
        w=halves(150, 77),
    ),
    "batches": case(
        "float[b, m, k] x, float[b, k, n] z",
        "y = MatMul(x, z)",
        TILED,
        [
            [(b, m, k), (b, k, n)]
            for b, m, k, n in [(3, 65, 17, 33), (1, 9, 3001, 6), (2, 1, 40, 70), (2, 7, 0, 5)]
        ],
    ),
    "3x3": convolution("pads = [1, 1, 1, 1]", TILED, (37, 5, 3, 3), 5),
    "strided": convolution("strides = [2, 3], pads = [2, 0, 1, 2]", TILED, (18, 7, 3, 2), 7),
    "1x1": convolution("group = 1", TILED, (70, 21, 1, 1), 21),
    "grouped": convolution("group = 3, pads = [1, 1, 1, 1]", TILED, (18, 4, 3, 3), 12),
    "depthwise": convolution("group = 21, pads = [2, 2, 2, 2]", THREAD, (21, 1, 5, 5), 21),
    "wide comparison": case(
        MATRIX,
        "i = Cast<to = 6>(x)  w = Cast<to = 7>(i)  c = Less(w, one)  y = Cast<to = 1>(c)",
        THREAD,
        [[(9, 31)]],
        one=np.int64(1),
    ),
    "pool": case(
        image(5)[0], "y = MaxPool<kernel_shape = [3, 2], strides = [2, 2]>(x)", THREAD, image(5)[1]
    ),
}


def assert_close(actual, expected, tolerance=1e-5):
    limit = tolerance * np.abs(expected).max(initial=1)
    np.testing.assert_allclose(actual, expected, 0, limit, strict=True)


@pytest.mark.parametrize("name", CASES)
def test_kernel(name):
    model, shows, calls = CASES[name]
    assert shows in schedule_of(model)
    compiled, expected = on_gpu(model), oracle(model)
    for shapes in calls:
        inputs = [floats(*shape, seed=seed) for seed, shape in enumerate(shapes)]
        assert_close(compiled(*inputs), expected(inputs)[0])


def test_a_sum_of_millions_is_as_exact_as_on_the_cpu():
    model = parse("g (float[n] x) => (float[] y) { y = ReduceSum(x) }")
    x = abs(floats(5_000_003))
    np.testing.assert_allclose(on_gpu(model)(x), x.sum(dtype=float), 1e-6)


def test_matrices_keep_the_range_and_digits_of_f32():
    model = CASES["f16 weights"][0]
    x = floats(40, 150) * np.geomspace(1e-30, 1e30, 40, dtype=np.float32)[:, None]
    x[7, 3], x[9, 100], x[11] = np.inf, np.nan, 0
    with np.errstate(invalid="ignore"):
        exact = x.astype(float) @ halves(150, 77).astype(float)
    for actual, expected in zip(on_gpu(model)(x), exact, strict=True):
        limit = 2e-6 * np.abs(expected[np.isfinite(expected)]).max(initial=0)
        np.testing.assert_allclose(actual, expected, 0, limit)


def test_product_of_two_f16():
    model = parse("g (float16[m, k] x, float16[k, n] z) => (float16[m, n] y) { y = MatMul(x, z) }")
    assert MATRICES in schedule_of(model)
    x, z = halves(70, 50), halves(50, 131)
    exact = x.astype(float) @ z.astype(float)
    np.testing.assert_allclose(on_gpu(model)(x, z), exact, 2**-10, 1e-5)


@pytest.mark.parametrize("name", quantised_cases.CASES)
def test_narrow_weights(name):
    case = quantised_cases.CASES[name]()
    compiled = on_gpu(case.model)
    for rows in (1, 14):
        inputs = case.inputs(rows)
        case.check(compiled(*inputs), inputs)


def test_four_bits_stay_four_bits():
    model = quantised_cases.CASES["4 bits"]().model
    assert "or, if n is at most 4" in (schedule := schedule_of(model))
    assert SUBGROUP in schedule.partition("or, if")[2]
    stored = sum(len(weight.raw_data) for weight in model.graph.initializer)
    constants = re.findall(r"^  %\w+: (\w+?)(\d+)\[([\d, ]+)\].*constant", schedule, re.M)
    kept = sum(
        int(bits) // 8 * math.prod(map(int, shape.split(","))) for _, bits, shape in constants
    )
    assert 0.9 * stored <= kept <= 1.1 * stored


@pytest.mark.parametrize("name", ["no mask", "scaled operands, and a guard", "causal operator"])
def test_attention(name):
    model = attention.model_of(attention.SPELLINGS[name])
    assert "kernel: attention" in schedule_of(model)
    compiled, expected = on_gpu(model), oracle(model)
    for lengths in [*attention.LENGTHS, (1, 1500)]:
        inputs = attention.inputs_of(*lengths)
        assert_close(compiled(*inputs), expected(inputs)[0])


@pytest.mark.parametrize("name", ["added mask", "operator"])
def test_attention_with_no_weights_is_as_in_plain_code(name):
    model = attention.model_of(attention.SPELLINGS[name])
    compiled, plain = on_gpu(model), tenon.compile(model, optimize=False)
    for lengths in [(3, 700), (20, 120), (3, 0), (0, 5)]:
        q, k, v, mask = attention.inputs_of(*lengths)
        mask[:, :, 1:2] = -np.inf
        q[0, 0, 2:3, 0] = np.nan
        attention.assert_close(compiled(q, k, v, mask), plain(q, k, v, mask))


@pytest.mark.parametrize("name", ["convolutions", "encoder"])
def test_network(name):
    trial = TRIALS[name]()
    compiled, expected = on_gpu(trial.source), oracle(trial.source)
    for feed in trial.calls * 2:
        assert_close(compiled(*feed.values()), expected(list(feed.values()))[0])


def without_subnormals(x):
    """A device may take those for zeros."""
    return np.where(abs(x) < np.finfo(np.float32).tiny, 0 * x, x)


def test_functions_of_one_number(tmp_path):
    names = [f"math.{name}" for name in elementary.UNARY]
    compiled = on_gpu(elementary.source(tmp_path, names, 1, "f32"))
    with np.errstate(all="ignore"):
        x = without_subnormals(elementary.arguments(np.float32))
        for name, f, actual in zip(names, elementary.UNARY.values(), compiled(x), strict=True):
            exact = without_subnormals(f(x.astype(float)))
            elementary.assert_near(without_subnormals(actual), exact, 1e-6, name)


def test_functions_of_two(tmp_path):
    compiled = on_gpu(elementary.source(tmp_path, list(elementary.BINARY), 2, "f32"))
    with np.errstate(all="ignore"):
        x, y = map(without_subnormals, elementary.pairs(np.float32))
        for (name, f), actual in zip(elementary.BINARY.items(), compiled(x, y), strict=True):
            exact = without_subnormals(f(x.astype(float), y.astype(float)))
            bound = 0 if name == "arith.remf" else 1e-6
            elementary.assert_near(without_subnormals(actual), exact, bound, name)
