"""Tuned code against -O0 and NumPy, on awkward shapes, for each CPU level that runs here."""

import random
import re
import tempfile

import numpy as np
import onnx
import pytest
import scipy.special
import tenon
from onnx_graphs import floats, one_node, oracle, parse
from products import tenon_command

from fuzz import onnx_check
from fuzz.machine import guarded, runnable_cpus

CPUS = [cpu for cpu in runnable_cpus() if cpu != "native"]
each_cpu = pytest.mark.parametrize("cpu", CPUS)


def emitted(model, stage, *options):
    with tempfile.NamedTemporaryFile(suffix=".onnx") as file:
        onnx.save(model, file.name)
        return tenon_command("compile", file.name, f"--emit={stage}", *options).stdout


def assert_tuned_agrees(model, calls, cpu, tolerance=2e-5):
    plain, tuned = tenon.compile(model, optimize=False), tenon.compile(model, cpu=cpu, threads=2)
    for index, inputs in enumerate(calls):
        expected = plain(*inputs)
        actual = tuned(*(guarded(x, index % 2 == 0) for x in inputs))
        largest = np.abs(expected[np.isfinite(expected)]).max(initial=0)
        np.testing.assert_allclose(actual, expected, 0, tolerance * largest, strict=True)


@each_cpu
@pytest.mark.parametrize("seed", range(8))
def test_matrix_products(cpu, seed):
    draw = random.Random(f"{cpu} {seed}")
    m, k, n = (draw.choice([1, 2, 5, 7, 17, 33, 50, 64, 131]) for _ in range(3))
    kind, constants = draw.choice([np.float32, np.float64]), draw.choice([(), (0,), (1,)])
    batch = draw.choice([(), (3,), (2, 1)])
    operands = [floats(*batch, m, k).astype(kind), floats(k, n).astype(kind)]
    model, fed = one_node("MatMul", operands, constants=constants, dynamic=seed % 2)
    assert_tuned_agrees(model, [fed, fed], cpu)


@each_cpu
def test_one_library_serves_every_size_of_product(cpu):
    model = parse("g (float[M, K] a, float[K, N] b) => (float[M, N] y) { y = MatMul(a, b) }")
    product = tenon.compile(model, cpu=cpu)
    for m in [*range(30), 151, 400]:
        k, n = (m * 7) % 23, (m * 13 + 5) % 71
        a, b = floats(m, k), floats(k, n)
        np.testing.assert_allclose(product(guarded(a), guarded(b)), a @ b, 1e-4, 1e-5)


def byte_product(left, depth, columns):
    """Gives the model and its weights, whose first column is the lowest value throughout."""
    w = np.random.default_rng(depth).integers(-128, 128, (depth, columns), np.int8)
    w[:, 0] = -128
    text = f"g ({left}[M, {depth}] x) => (int32[M, {columns}] y) {{ y = MatMulInteger(x, w) }}"
    return parse(text, w=w), w


@pytest.mark.parametrize("cpu", runnable_cpus())
@pytest.mark.parametrize(
    ("left", "depth", "columns"),
    [("uint8", 70, 83), ("int8", 33, 16), ("uint8", 262, 83), ("int8", 256, 16)],
)
def test_products_of_bytes_are_exact(cpu, left, depth, columns):
    model, w = byte_product(left, depth, columns)
    assert "kernel: tiled product" in emitted(model, "schedule", f"--cpu={cpu}")
    product, limits = tenon.compile(model, cpu=cpu), np.iinfo(left)
    for rows in (2, 3, 5, 31):
        x = np.random.default_rng(rows).integers(limits.min, limits.max + 1, (rows, depth), left)
        x[0], x[1] = limits.min, limits.max
        np.testing.assert_array_equal(product(guarded(x)), x.astype(np.int32) @ w)


@pytest.mark.parametrize(
    ("cpu", "depth", "splits"),
    [("x86-64-v3", 262, True), ("x86-64-v3", 70, False), ("x86-64-v4", 262, False)],
)
def test_avx2_splits_a_deep_panel_of_bytes_once(cpu, depth, splits):
    model, _ = byte_product("uint8", depth, 83)
    schedule = emitted(model, "schedule", "--target=x86_64", f"--cpu={cpu}")
    assert ("decoding: a panel at a time" in schedule) == splits


@pytest.mark.parametrize(
    ("target", "cpu", "instruction"),
    [
        ("x86_64", "x86-64", r"\tpmaddwd.*xmm"),
        ("x86_64", "x86-64-v3", r"vpmaddwd.*ymm"),
        ("x86_64", "x86-64-v4", r"vpmaddwd.*zmm"),
        ("x86_64", "alderlake", r"vpdpbusd.*ymm"),
        ("x86_64", "icelake-server", r"vpdpbusd.*zmm"),
        ("aarch64", "generic", r"\tsmull\t"),
        ("aarch64", "neoverse-n1", r"\tsdot\t"),
    ],
)
def test_products_of_bytes_use_their_instruction(target, cpu, instruction):
    model, _ = byte_product("uint8", 64, 64)
    assert re.search(instruction, emitted(model, "asm", f"--target={target}", f"--cpu={cpu}"))


@each_cpu
@pytest.mark.parametrize(
    ("subscripts", "element"),
    [
        ("ik,kj->ij", "double"),
        ("bki,bjk->bij", "float"),
        ("ikl,ljk->ij", "double"),
        ("mki,kj->imj", "int32"),
        ("jknl,lik->nij", "float"),
        ("jlnk,ikml->minj", "int64"),
    ],
)
def test_contractions_in_blocks(cpu, subscripts, element, monkeypatch):
    """Small integers sum exactly. Each label in turn is empty, and longer than a block."""
    monkeypatch.setenv("TENON_GUARD_PAGES", "1")
    terms = subscripts.replace("->", ",").split(",")
    a, b, y = (f"{element}[{','.join(term)}]" for term in terms)
    body = f'p = Einsum<equation = "{subscripts}">(a, b)  y = Mul(p, p)'
    model = parse(f"g ({a} a, {b} b) => ({y} y) {{ {body} }}")
    assert "kernel: blocked product" in emitted(model, "schedule", f"--cpu={cpu}")
    product = tenon.compile(model, cpu=cpu, threads=3)
    labels, numbers = sorted(set("".join(terms))), np.random.default_rng(0)
    trials = [{label: size} for label in labels for size in (0, 1, 1101)]
    for index, long in enumerate([*trials, {"i": 601, "j": 150, "k": 530, "l": 2, "m": 1, "n": 1}]):
        sizes = {label: long.get(label, numbers.integers(2, 12)) for label in labels}
        operands = [numbers.integers(-2, 3, [sizes[label] for label in t]) for t in terms[:2]]
        given = [guarded(x.astype(product.inputs[0].dtype), index % 2) for x in operands]
        np.testing.assert_array_equal(product(*given), np.einsum(subscripts, *operands) ** 2)


@each_cpu
@pytest.mark.parametrize("seed", range(10))
def test_convolutions(cpu, seed):
    draw = random.Random(f"{cpu} {seed}")
    groups, depth, filters = (draw.choice([1, 1, 2, 3, 8, 17]) for _ in range(3))
    kernel = [draw.choice([1, 2, 3, 3, 5]) for _ in range(2)]
    attributes = {
        "group": groups,
        "strides": [draw.choice([1, 1, 2, 3]) for _ in kernel],
        "dilations": [draw.choice([1, 1, 2]) for _ in kernel],
        "pads": [draw.randint(0, 2) for _ in kernel * 2],
    }
    x = floats(draw.randint(1, 3), groups * depth, draw.randint(9, 20), draw.randint(9, 33))
    inputs = [x, floats(groups * filters, depth, *kernel), floats(groups * filters)]
    constants = (1, 2) if seed % 5 else ()
    model, fed = one_node("Conv", inputs, constants=constants, dynamic=seed % 2, **attributes)
    assert_tuned_agrees(model, [fed, fed], cpu)


WINOGRAD = """g (float[N, 40, {0}] x) => (float[N, 48, ?, ?] y) {{
  c = Conv<pads = [1, 1, 1, 1]>(x, w)  r = Relu(c)  y = Conv<pads = [1, 0, 1, 1]>(r, v) }}"""


@each_cpu
@pytest.mark.parametrize("size", [(16, 24), (11, 13), ("H", "W")])
def test_winograd_keeps_numbers_and_infinities(cpu, size):
    text = WINOGRAD.format(f"{size[0]}, {size[1]}")
    model = parse(text, w=floats(48, 40, 3, 3), v=floats(48, 48, 3, 3))
    assert emitted(model, "graph").count("is NaN") == 2
    x = floats(2, 40, *((13, 18) if size[0] == "H" else size))
    infinite = x.copy()
    infinite[1, 3, 0, 5] = np.inf
    assert_tuned_agrees(model, [[x], [infinite]], cpu)


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize(
    ("size", "taps", "dilation", "groups"),
    [
        ((101,), (3,), 1, 1),
        ((96,), (4,), 2, 1),
        ((103,), (5,), 1, 2),
        ((130,), (7,), 3, 1),
        ((150,), (11,), 5, 1),
        ((90,), (33,), 1, 2),
        ((17, 23), (1, 7), 1, 1),
        ((22, 19), (5, 5), 1, 1),
        ((25, 27), (3, 3), 2, 1),
        ((20, 18), (3, 3), 1, 3),
        ((19, 18), (3, 5), 1, 1),
    ],
    ids=str,
)
def test_winograd_takes_other_windows(size, taps, dilation, groups, dynamic):
    x, w = floats(2, 48 * groups, *size), floats(40 * groups, 48, *taps, seed=1)
    window = {"pads": [n // 2 for n in taps] * 2, "dilations": [dilation] * len(taps)}
    model, _ = one_node("Conv", [x, w], constants=(1,), dynamic=dynamic, group=groups, **window)
    assert "is NaN" in emitted(model, "graph")
    calls = [[x]]
    for place in (0, 5, 6, -1):
        calls.append([infinite := x.copy()])
        infinite[1, -1, ..., place] = np.inf
    assert_tuned_agrees(model, calls, "native", 1e-5)


def test_winograd_sees_nothing_beyond_a_slice():
    text = """g (float[1, 32, 100] x) => (float[1, 32, 87] y) {
      s = Slice(x, begin, end, axis)  y = Conv(s, w) }"""
    bounds = {"begin": np.int64([2]), "end": np.int64([95]), "axis": np.int64([2])}
    model, x = parse(text, w=floats(32, 32, 7), **bounds), floats(1, 32, 100)
    assert "is NaN" in emitted(model, "graph")
    x[..., :2] = x[..., 95:] = 1e20
    assert_tuned_agrees(model, [[x]], "native")


@each_cpu
@pytest.mark.parametrize(("groups", "inputs", "results", "stride"), [(32, 4, 4, 1), (16, 3, 8, 2)])
def test_narrow_groups_have_their_vectors_along_the_groups(cpu, groups, inputs, results, stride):
    text = f"""g (float[n, 20, 13, 11] x) => (float[n, 24, ?, ?] y) {{
      a = Conv(x, w1, b1)  b = Relu(a)
      c = Conv<pads = [1, 1, 1, 1], group = {groups}, strides = [{stride}, {stride}]>(b, w2, b2)
      d = Relu(c)  y = Conv(d, w3) }}"""
    model = parse(
        text,
        w1=floats(groups * inputs, 20, 1, 1),
        b1=floats(groups * inputs),
        w2=floats(groups * results, inputs, 3, 3),
        b2=floats(groups * results),
        w3=floats(24, groups * results, 1, 1),
    )
    assert emitted(model, "graph").count("product along") == 2
    assert emitted(model, "graph", "--skip-step=interleave-groups").count("product along") == 3
    assert_tuned_agrees(model, [[floats(2, 20, 13, 11)]], cpu)


@each_cpu
def test_a_wide_depthwise_layer_goes_down_the_image(cpu):
    text = """g (float[n, 8, 13, 17] x) => (float[n, 8, 13, 17] y) {
      a = Conv(x, w1)  b = Conv<pads = [2, 2, 2, 2], group = 250>(a, w2)  y = Conv(b, w3) }"""
    model = parse(text, w1=floats(250, 8, 1, 1), w2=floats(250, 1, 5, 5), w3=floats(8, 250, 1, 1))
    assert "parallel i1 i3 i2, reduced" in emitted(model, "schedule", f"--cpu={cpu}")
    assert_tuned_agrees(model, [[floats(2, 8, 13, 17)]], cpu)


def test_concatenations_that_start_alike_copy_nothing():
    text = """g (float[n, 5] x) => (float[n, 12] y) {
      a = Exp(x)  b = Neg(x)  ab = Concat<axis = 1>(a, b)  c = ReduceMax(ab, axis)
      abc = Concat<axis = 1>(a, b, c)  d = ReduceMin(abc, axis)
      y = Concat<axis = 1>(a, b, c, d) }"""
    model = parse(text, axis=np.int64([1]))
    assert emitted(model, "graph").count("stage") == 4
    assert_tuned_agrees(model, [[floats(7, 5)]], "native")


@each_cpu
@pytest.mark.parametrize(
    ("operator", "function", "low", "high"),
    [
        ("Exp", np.exp, -86, 88.7),
        ("Log", np.log, 1e-44, 3e38),
        ("Tanh", np.tanh, -12, 12),
        ("Erf", scipy.special.erf, -6, 6),
    ],
)
def test_inline_functions_keep_their_bound(cpu, operator, function, low, high):
    tiny = np.geomspace(1e-30, 2, 20000)
    x = np.concatenate([(np.geomspace if low > 0 else np.linspace)(low, high, 200001), tiny])
    special = [0, -0.0, 1, np.inf, -np.inf, np.nan, 1e30, -1e30, 89, -110]
    x = np.concatenate([x, special]).astype(np.float32)
    model, _ = one_node(operator, [x])
    actual = tenon.compile(model, cpu=cpu)(x)
    with np.errstate(all="ignore"):
        expected = function(x.astype(np.float64)).astype(np.float32)
    np.testing.assert_allclose(actual, expected, rtol=1e-6, atol=0)
    np.testing.assert_array_equal(actual[-7:-4], expected[-7:-4])


@each_cpu
@pytest.mark.parametrize("depth", [200, 1003])
def test_pruned_weights_are_stored_sparse(cpu, depth):
    w = floats(depth, 531) * (np.random.default_rng(0).random((depth, 531)) < 0.1)
    text = f"""g (float[N, S, {depth}] x) => (float[N, S, 531] y) {{
      [layer] p = MatMul(x, w)  s = Add(p, bias)  y = Gelu(s) }}"""
    model = parse(text, w=w, bias=floats(531))
    calls = [[floats(*rows, depth)] for rows in [(1, 1), (2, 7), (1, 64), (3, 45)]]
    assert_tuned_agrees(model, calls, cpu)
    sparse, dense = (tenon.compile(model, cpu=cpu, dense_weights=flag) for flag in (False, True))
    assert sparse.description["sparse_layers"] == ['"layer" (MatMul): 90% zeros']
    assert sparse.description["weight_bytes"] < dense.description["weight_bytes"] / 3
    infinite = np.full((1, 1, depth), np.float32(0))
    infinite[0, 0, 5] = np.inf
    assert np.isnan(dense(infinite)[0, 0, w[5] == 0]).all()
    assert np.isfinite(sparse(infinite)[0, 0, w[5] == 0]).all()


def test_pruned_pointwise_convolution():
    w = floats(150, 130, 1, 1) * (np.random.default_rng(0).random((150, 130, 1, 1)) < 0.05)
    text = """g (float[2, 3, 12, 13] x) => (float[2, 150, 6, 6] y) {
      a = Conv(x, v)  b = Conv(a, w)  y = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(b) }"""
    model = parse(text, v=floats(130, 3, 1, 1), w=w)
    assert_tuned_agrees(model, [[floats(2, 3, 12, 13)]], "native")
    assert len(tenon.compile(model).description["sparse_layers"]) == 1


def test_a_product_of_constants_is_folded():
    text = "g (float[N, 131] x) => (float[N, 133] y) { w = MatMul(a, b)  y = MatMul(x, w) }"
    a, b, x = floats(131, 4000), floats(4000, 133), floats(3, 131)
    compiled = tenon.compile(parse(text, a=a, b=b))
    np.testing.assert_allclose(compiled(x), x @ (a.astype(float) @ b), 0, 0.02)
    assert compiled.description["weight_bytes"] < 131 * 160 * 4


def test_constants_that_keep_doubling_are_left_to_run_time():
    steps = (
        f"n{i} = Neg(c{i})  w{i} = Where(pick, c{i}, n{i})  c{i + 1} = Reshape(w{i}, flat)"
        for i in range(45)
    )
    text = f"g (float x) => (float y) {{ {' '.join(steps)} s = ReduceSum<keepdims = 0>(c45) "
    weights = {"c0": floats(3), "pick": np.array([[True], [False]]), "flat": np.array([-1])}
    compiled = tenon.compile(parse(text + "y = Add(x, s) }", **weights))
    assert compiled.description["weight_bytes"] < 2**28


@pytest.mark.parametrize(
    ("join", "good", "bad"),
    [
        ("Concat<axis = 0>(w, t)", floats(2, 900), floats(2, 1)),
        ("Concat<axis = 1>(w, t, t)", floats(900, 2), floats(0, 2)),
    ],
)
def test_a_part_is_not_written_in_place_before_it_is_known_to_fit(join, good, bad, monkeypatch):
    monkeypatch.setenv("TENON_GUARD_PAGES", "1")
    text = f"g (float[A, B] w, float[C, D] x) => (float[?, ?] y) {{ t = Neg(x)  y = {join} }}"
    model, x = parse(text), floats(900, 900)
    compiled = tenon.compile(model)
    with pytest.raises(tenon.Error, match="Concat.*size"):
        compiled(bad, x)
    np.testing.assert_array_equal(compiled(good, x), oracle(model)([good, x])[0])


def test_batch_norm_is_folded_into_the_weights():
    text = """g (float[1, 8, 9, 9] x) => (float[1, 16, 1, 1] y) {
      c = Conv(x, w)  n = BatchNormalization(c, scale, bias, mean, variance)
      y = GlobalMaxPool(n) }"""
    statistics = {"scale": 1, "bias": 2, "mean": 3, "variance": 4}
    weights = {name: np.abs(floats(16, seed=seed)) + 0.1 for name, seed in statistics.items()}
    model, x = parse(text, w=floats(16, 8, 1, 1), **weights), floats(1, 8, 9, 9)
    compiled = tenon.compile(model)
    np.testing.assert_allclose(compiled(x), oracle(model)([x])[0], 1e-5, 1e-5)
    assert compiled.description["weight_bytes"] == (16 * 8 + 16) * 4


@pytest.mark.parametrize("seed", range(40))
def test_random_graph(seed, monkeypatch):
    if seed % 2:
        monkeypatch.setenv("TENON_GUARD_PAGES", "1")
    assert onnx_check.check(seed) is None
