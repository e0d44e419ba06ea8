"""Streams, checks, parts on the CPU, tensor algebra, and the commands."""

import re

import numpy as np
import onnx
import pytest
import scipy.sparse
import stateful
import tenon
from devices import on_gpu, validated
from onnx_graphs import floats, oracle, parse
from onnx_suites import assert_same
from products import DIGITS, need, run_c, tenon_command

from fuzz import gpu_check


@pytest.mark.parametrize("attention", ["Concat", "Attention"])
def test_a_stream_follows_the_model_and_survives_a_failed_call(attention):
    model = stateful.decoder(attention)
    stream, by_hand = on_gpu(model, state="auto").stream(), stateful.decoder_by_hand(model, 2)
    stateful.assert_follows(stream, by_hand, [stateful.step(2, n) for n in (5, 1, 70)])
    with pytest.raises(tenon.Error, match="index"):
        stream.run(stateful.step(2, 3, probe=99))
    copy = stream.copy()
    stream.truncate(4)
    stateful.assert_follows(copy, by_hand, [stateful.step(2, 1, 1)])
    by_hand.state = {name: x[:, :, :4] for name, x in by_hand.state.items()}
    stateful.assert_follows(stream, by_hand, [stateful.step(2, 2)])
    by_hand.state = {name: x * 2 for name, x in by_hand.state.items()}
    stream.state.update(by_hand.state)
    stateful.assert_follows(stream, by_hand, [stateful.step(2, 1, 2)])


@pytest.mark.parametrize("index", [5, -6, 2**40])
def test_a_bad_index_fails_at_the_end_of_the_call(index):
    table = floats(5, 7)
    text = "g (int64[n] i) => (float[n, 7] y) { r = Gather(table, i)  y = Neg(r) }"
    model = on_gpu(parse(text, table=table))
    with pytest.raises(tenon.Error, match=r'"r" \(Gather\).*index'):
        model(np.int64([0, index]))
    np.testing.assert_array_equal(model(np.int64([4, -5])), -table[[4, -5]])


MIXED = """g (float[n, 9] x) => (float[n, 3] y, float[?] u) {
  p = MatMul(x, w)  s = CumSum(p, one)  t, i = TopK(s, three)  y = Tanh(t)
  r = Round(y)  d = Unique(r)  u = Exp(d) }"""
LOOP = """g (float[n, 9] x, int64 count) => (float[n, 9] y) {
  y = Loop(count, yes, x) <body = b (int64 i, bool c, float[n, 9] h) => (bool d, float[n, 9] k) {
    p = MatMul(h, w)  k = Tanh(p)  top = ReduceMax<keepdims = 0>(k)  d = Greater(top, half) }> }"""


def test_what_has_no_kernel_runs_on_the_cpu_and_is_listed(tmp_path):
    model = parse(MIXED, w=floats(9, 9), one=np.int64(1), three=np.int64([3]))
    compiled = validated(tenon.compile(model, device="vulkan"))
    for x in (floats(1, 9), floats(300, 9)):
        assert_same(compiled(x), oracle(model)([x]), 1e-4, 1e-5)
    compiled.save(tmp_path / "m.so")
    listed = tenon_command("info", tmp_path / "m.so").stdout.partition("on the CPU")[2]
    assert set(re.findall(r"\((\w+)\):", listed)) == {"CumSum", "TopK", "Unique"}


def test_a_loop_waits_for_its_condition():
    model = parse(LOOP, w=floats(9, 9) / 5, yes=np.bool_(True), half=np.float32(0.5))
    compiled = on_gpu(model)
    for count in (0, 2, 50):
        inputs = [floats(6, 9), np.array(count)]
        assert_same(compiled(*inputs), oracle(model)(inputs)[0], 1e-4, 1e-5)


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int32, np.complex64])
def test_dense_einsum(dtype):
    a, b, c = ((floats(*shape) * 3).astype(dtype) for shape in [(3, 33, 20), (20, 41), (41, 3)])
    expected = np.einsum("bij,jk,kb->ib", a, b, c)
    actual = tenon.einsum("bij,jk,kb->ib", a, b, c, device="vulkan")
    np.testing.assert_allclose(actual, expected, 0, 1e-5 * abs(expected).max(), strict=True)


def with_hubs(rows, columns):
    matrix = scipy.sparse.random(rows, columns, 0.002, "lil", random_state=0)
    matrix[[0, rows // 2], :], matrix[1, :] = floats(2, columns), 0
    return scipy.sparse.csr_array(matrix)


@pytest.mark.parametrize(
    ("statement", "shape", "expected"),
    [
        ("y[i] = A[i,j] * x[j]", (), lambda a, x: a @ x),
        ("y[i,k] = A[i,j] * x[j,k]", (5,), lambda a, x: a @ x),
        ("y[i] = 2 * A[i,j] * A[i,j] * x[j]", (), lambda a, x: 2 * (a * a) @ x),
    ],
)
def test_csr_times_a_dense_tensor(tmp_path, statement, shape, expected):
    kernel = tenon.kernel(statement, device="vulkan")
    for matrix in (with_hubs(301, 5003), with_hubs(4, 1024), scipy.sparse.csr_array((3, 2))):
        x = floats(matrix.shape[1], *shape).astype(float)
        np.testing.assert_allclose(kernel(A=matrix, x=x), expected(matrix, x), 1e-12, 1e-12)
    kernel.save(tmp_path / "k.so")
    assert "cpu_parts" not in validated(tenon.load(tmp_path / "k.so")).description


def test_other_sparse_statements_run_on_the_cpu(tmp_path):
    kernel = tenon.kernel("C[i,k] = A[i,j] * A[k,j]; y[i] = C[i,k] * C[i,k]", device="vulkan")
    a = with_hubs(30, 500)
    np.testing.assert_allclose(kernel(A=a), ((a @ a.T).toarray() ** 2).sum(1), 1e-12)
    kernel.save(tmp_path / "k.so")
    assert "it is sparse" in tenon_command("info", tmp_path / "k.so").stdout


def test_check_and_profile():
    assert "agrees with -O0" in tenon_command("check", DIGITS, "--device=vulkan").stdout
    profile = tenon_command("bench", DIGITS, "--device=vulkan", "--profile").stdout
    assert "copies to, from and on the GPU" in profile and "(Softmax)" in profile


@pytest.mark.parametrize("library", ["m.so", "m.a"])
def test_the_header_is_that_of_the_cpu(tmp_path, library):
    need("clang-22")
    onnx.save(parse("g (float[3] x) => (float[3] y) { y = Mul(x, x) }"), tmp_path / "m.onnx")
    headers = set()
    for device in ("cpu", "vulkan"):
        tenon_command("compile", "m.onnx", f"--device={device}", "-o", library, cwd=tmp_path)
        headers.add((tmp_path / "m.h").read_text())
    assert len(headers) == 1
    program = """#include "m.h"
      #include <stdio.h>
      int main(void) { float x[] = {1, 2, 3}, y[3]; int status = m_run(x, y);
        printf("%d %g", status, y[2]); return 0; }"""
    assert run_c(tmp_path, program, f"./{library}") == "0 9"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--device=cuda"], 'the device is cpu or vulkan, not "cuda"'),
        (["--device=vulkan", "-O0"], "does not go with -O0"),
        (["--device=vulkan", "--target=wasm32"], "is for Linux and Windows"),
    ],
)
def test_refusals(options, message):
    result = tenon_command("compile", DIGITS, *options, "--emit=llvm", status=None)
    assert result.returncode and message in result.stderr


@pytest.mark.parametrize("seed", range(8))
def test_random_graph(seed):
    assert gpu_check.check(seed) is None
