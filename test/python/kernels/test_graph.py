"""What a user sees of the graph: its steps, `--typical`, what is slow, and the profile."""

import json
import re

import numpy as np
import onnx
import pytest
import tenon
from onnx_graphs import assert_agrees, floats, oracle, parse
from products import ROOT, run, tenon_command

STEPS = ["inline-views", "widen-on-load", "keep-codes", "place", "fuse", "fold-requantisations"]
STEPS += ["find-attention", "find-products", "fold-scales", "compress-weights", "interleave-groups"]
STEPS += ["winograd", "choose-layouts", "store-sparse", "pack", "balance", "order-weights"]
STEPS += ["chain", "group"]
# These have nothing to do in a small float convolutional network. Their own tests switch them off.
SPECIAL = {"keep-codes", "fold-requantisations", "find-attention", "compress-weights", "chain"}
SPECIAL |= {"interleave-groups", "balance", "widen-on-load", "order-weights"}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def save(text, **weights):
    onnx.save(parse(text, **weights), "m.onnx")
    return "m.onnx"


def schedule(*source):
    options = ["--target=x86_64", "--cpu=x86-64-v3", "--emit=schedule"]
    return tenon_command("compile", *source, *options).stdout


@pytest.mark.parametrize("step", sorted(set(STEPS) - SPECIAL))
def test_each_step_changes_the_schedule_and_no_result(step):
    text = """g (float[n, 32, 16, 16] x) => (float[n, 256, 192] y) {
      a = Conv<pads = [1, 1, 1, 1]>(x, w1)  b = Mul(a, scales)  c = Relu(b)
      d = Conv<pads = [1, 1, 1, 1], group = 32>(c, w2)  e = Conv(d, w3)
      f = Reshape(e, shape)  t = Transpose<perm = [0, 2, 1]>(f)  p = MatMul(t, pruned)
      y = Softmax(p) }"""
    source = save(
        text,
        w1=floats(32, 32, 3, 3) / 16,
        scales=floats(32, 1, 1),
        w2=floats(32, 1, 3, 3) / 3,
        w3=floats(160, 32, 1, 1) / 6,
        shape=np.int64([0, 160, 256]),
        pruned=floats(160, 192) * (floats(160, 192, seed=1) > 1.7) / 4,
    )
    assert schedule(source, f"--skip-step={step}") != schedule(source)
    tenon_command("compile", source, f"--skip-step={step}", "-om.so")
    x = floats(2, 32, 16, 16)
    np.testing.assert_allclose(tenon.load("m.so")(x), oracle(source)([x])[0], 1e-4, 1e-7)


def test_the_steps_are_those_that_the_manual_lists():
    message = tenon_command("compile", "m.onnx", "--skip-step=none", status=2).stderr
    assert re.search(r"none not in \{(.*)\}", message)[1].split(",") == STEPS
    page = (ROOT / "docs/graph.md").read_text()
    table = page[page.index("## The steps") :].split("\n## ")[0]
    assert re.findall(r"^\| `([a-z-]+)`", table, re.M) == ["import", *STEPS]


def test_the_manual_shows_what_the_compiler_prints():
    page = (ROOT / "docs/graph.md").read_text()
    shown = re.findall(r"```console\n\$ (.*?)\n(.*?)```", page, re.S)
    assert len(shown) >= 3
    for command, text in shown:
        result = run("sh", "-c", command, cwd=ROOT)
        assert result.stderr + result.stdout == text


@pytest.mark.parametrize("length", ["n", "3000"])
def test_a_norm_of_each_channel_keeps_its_vectors_along_the_channels(length):
    text = f"""g (float[1, 128, {length}] x) => (float[1, 128, {length}] y) {{
      a = Conv(x, w)  b = InstanceNormalization(a, s, s)  y = Conv(b, w) }}"""
    source = save(text, w=floats(128, 128, 1), s=floats(128))
    assert "along r" not in schedule(source)


def test_plain_code_has_no_graph():
    source = save("g (float[4] x) => (float[4] y) { y = Neg(x) }")
    refusal = tenon_command("compile", source, "-O0", "--emit=graph", status=1)
    assert "-O0 has no graph" in refusal.stderr


LAYER = "g (float[tokens, 64] x) => (float[tokens, 128] y) { y = MatMul(x, w) }"
TOSA_LAYER = """!x = tensor<1x?x64xf32>  !w = tensor<1x64x128xf32>  !y = tensor<1x?x128xf32>
func.func @f(%x: !x, %w: !w) -> !y {
  %z = "tosa.const"() {values = dense<0.0> : tensor<1xf32>} : () -> tensor<1xf32>
  %y = tosa.matmul %x, %w, %z, %z : (!x, !w, tensor<1xf32>, tensor<1xf32>) -> !y
  return %y : !y }"""


def tile_rows(*source):
    return int(re.search(r"tile: (\d+) rows? x", schedule(*source))[1])


def test_a_typical_size_tunes_any_source(folder):
    (folder / "m.mlir").write_text(TOSA_LAYER)
    model = save(LAYER, w=floats(64, 128))
    algebra = ["-e", "y[i,k] = x[i,j] * w[j,k]", "--dim=j=64", "--dim=k=128"]
    for source, typical in [
        ([model], "tokens=4"),
        ([model], "x=4x64"),
        (["m.mlir"], "arg0=1x4x64"),
        (algebra, "i=4"),
        (algebra, "x=4x64"),
    ]:
        assert (tile_rows(*source), tile_rows(*source, f"--typical={typical}")) == (6, 4)


def test_a_typical_size_stays_open_and_has_its_own_library():
    source, w = save(LAYER, w=floats(64, 128)), floats(64, 128)
    options = [[], ["--typical=tokens=1"], ["--typical=tokens=3"]]
    answers = [tenon_command("compile", source, "--to-cache", *own).stdout for own in options]
    assert len(set(answers)) == len(options)
    for answer in answers:
        model = tenon.load(json.loads(answer)["library"])
        for tokens in (0, 1, 2, 50):
            x = floats(tokens, 64)
            np.testing.assert_allclose(model(x), x @ w, 1e-4, 1e-4)


def test_typical_is_a_keyword_in_python():
    model, x = parse(LAYER, w=floats(64, 128)), floats(5, 64)
    for typical in ({"tokens": 1}, {"x": (1, 64)}):
        np.testing.assert_allclose(
            tenon.compile(model, typical=typical)(x), x @ floats(64, 128), 1e-4, 1e-4
        )
    with pytest.raises(tenon.Error, match='no input or dimension "length"'):
        tenon.compile(model, typical={"length": 1})


def test_an_inputs_name_wins_over_a_dimensions():
    text = "g (float[x, 64] a, float[n] x) => (float[x, 128] y, float[n] z) {"
    source = save(text + " y = MatMul(a, w)  z = Neg(x) }", w=floats(64, 128))
    assert tile_rows(source, "--typical=x=1") == tile_rows(source) > 1


@pytest.mark.parametrize(
    ("typical", "message"),
    [
        ("length=1", 'there is no input or dimension "length"; the source has tokens, x'),
        ("x=5", 'input "x" has 2 axes, but --typical gives 1'),
        ("tokens=5x5", '"tokens" is a dimension, so --typical takes one size for it'),
    ],
)
def test_a_typical_size_that_fits_nothing_is_refused(typical, message):
    source = save(LAYER, w=floats(64, 128))
    assert message in tenon_command("info", source, f"--typical={typical}", status=1).stderr


def test_info_lists_what_runs_as_plain_loops():
    text = """g (float[n, 8] x, int32[n] k) => (float[n, 8] y, int32[n] s, int32[n] p) {
      [fast] e = Exp(x)  [scan] y = CumSum(e, axis)
      [scatter] s = ScatterElements(k, k, k)  [power] p = Pow(k, k) }"""
    source = save(text, axis=np.int64(1))
    scatter, power = json.loads(tenon_command("info", source, "--json").stdout)["plain_loops"]
    assert scatter.startswith('"scatter" (ScatterElements): it takes one element after another')
    assert power.startswith('"power" (Pow): each element takes a loop or a branch of its own')
    assert f"not fused):\n  {scatter}\n  {power}\n" in tenon_command("info", source).stdout


def test_info_has_no_remark_on_a_tuned_network():
    printed = tenon_command("info", ROOT / "examples/digits/digits.onnx").stdout
    assert "plain loops" not in printed and "fallback" not in printed


def test_info_says_why_upstreams_bufferizer_ran(folder):
    (folder / "m.mlir").write_text("""
    func.func @f(%a: tensor<6xf32>, %b: tensor<6xf32>, %k: index) -> tensor<6xf32> {
      %y = scf.index_switch %k -> tensor<6xf32>
      case 0 { scf.yield %a : tensor<6xf32> } default { scf.yield %b : tensor<6xf32> }
      return %y : tensor<6xf32> }""")
    [reason] = json.loads(tenon_command("info", "m.mlir", "--json").stdout)["bufferizer_fallback"]
    assert reason == "m.mlir:3:12: only upstream's bufferizer takes this scf.index_switch"
    assert f"each call allocates):\n  {reason}\n" in tenon_command("info", "m.mlir").stdout


def test_a_profile_is_sorted_adds_up_equal_layers_and_fits_a_screen():
    """Twelve equal layers, then thirty that differ. As outputs, each is a kernel of its own."""
    widths = [16] * 13 + list(range(17, 47))
    layers = range(1, len(widths))
    nodes = " ".join(f"[layer{i}] x{i} = MatMul(x{i - 1}, w{i})" for i in layers)
    outputs = ", ".join(f"float[8, {widths[i]}] x{i}" for i in layers)
    weights = {f"w{i}": floats(widths[i - 1], widths[i], seed=i) / 4 for i in layers}
    source = save(f"g (float[8, 16] x0) => ({outputs}) {{ {nodes} }}", **weights)

    def profile(*options):
        return tenon_command("bench", source, "--profile", "--seconds=0", *options).stdout

    def rows(*options):
        return [line.split(maxsplit=4) for line in profile(*options).splitlines()[1:-1]]

    every, screen = rows("--top=0"), rows()
    times = [float(row[0]) for row in every]
    assert times == sorted(times, reverse=True)
    assert sorted(int(row[3]) for row in every) == [1] * 30 + [12]
    assert len(screen) + 2 <= 24 and screen[-1][4].startswith("others")
    assert sum(int(row[3]) for row in screen) == len(layers)
    assert sum(float(row[1].rstrip("%")) for row in screen) == pytest.approx(100, abs=1)

    kernels = json.loads(profile("--json"))["kernels"]
    assert [kernel["name"] for kernel in kernels] == [f'"layer{i}" (MatMul)' for i in layers]
    assert set(kernels[0]) == {"name", "ms", "share", "gflops"}


@pytest.mark.parametrize("width", [1, 7, 37, 5000])
@pytest.mark.parametrize(
    ("nodes", "decision"),
    [
        ("y = Softmax(x)", r"in blocks of max\(floordiv\(\d+, 20\*w\), 1\)"),
        ("y = DepthToSpace<blocksize = 3>(x)", "3 points along i[0-9]+, interleaved"),
        (
            "a = ReduceMax(x, last)  b = ReduceMin(x, last)  y = Sub(a, b)",
            r'group "a" .*\n +shared loops',
        ),
    ],
)
def test_choices_for_open_rows(nodes, decision, width):
    source = save(
        f"g (float[n, 9, 5, w] x) => (float[a, b, c, d] y) {{ {nodes} }}", last=np.int64([3])
    )
    assert re.search(decision, schedule(source))
    x = floats(2, 9, 5, width)
    np.testing.assert_allclose(tenon.compile(source)(x), oracle(source)([x])[0], 1e-5, 1e-7)


def test_a_reduction_to_a_scalar_is_not_cut_into_bands():
    text = """g (float[400, 30, 64, 1] x) => (float[2, 64, 34, 403] y) {
      p = Pad(x, pads)  t = Tanh(p)  m = ReduceMax<keepdims = 0>(t)  s = Sub(p, m)
      r = Transpose<perm = [3, 2, 1, 0]>(s)  y = Add(r, r) }"""
    x = floats(400, 30, 64, 1) / 9
    x[-1] += 1
    assert_agrees(parse(text, pads=np.int64([1, 2, 0, 1, 2, 2, 0, 0])), [x])
