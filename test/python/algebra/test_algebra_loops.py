"""The ways in which generated loops take lists, rows and levels, at their edges."""

import numpy as np
import pytest
import scipy.sparse
import tenon

from fuzz.machine import runnable_cpus

RANDOM = np.random.default_rng(0)


@pytest.mark.parametrize("dtype", ["f8", "f4", "i4", "c16"])
def test_lists_in_vectors_end_where_their_rows_do(dtype):
    """Row n has n entries, in `b` too but for every third row's last."""
    a = np.tril(RANDOM.integers(1, 9, (40, 40)), -1).astype(dtype)
    b = 2 * a
    rows = np.arange(3, 40, 3)
    b[rows, rows - 1], b[rows, rows] = 0, 1
    text = "C[i,j] = A[i,j] - B[i,j]; d[i] = A[i,j] * B[i,j] * x[j]; y[i] = A[i,j] * x[j]"
    kernel = tenon.kernel(text, {"C": "CSR"}, outputs=["C", "d", "y"])
    given, x = {"A": tenon.tensor(a, "CSR"), "B": tenon.tensor(b, "CSR")}, a[-1] + 1
    difference, dots, product = kernel(x=x, **given)
    assert (difference.toarray() == a - b).all() and difference.nnz == ((a != 0) | (b != 0)).sum()
    assert (dots == a * b @ x).all() and (product == a @ x).all()
    if dtype != "i4":
        x[0] = np.nan
        assert kernel(x=x, **given)[2][0] == 0


@pytest.mark.parametrize("columns", [3000, 4096, 70_001])
def test_long_rows_of_a_product_are_sorted(columns):
    left = scipy.sparse.csr_array(np.tri(60))
    right = scipy.sparse.random_array((60, columns), density=40 / columns, random_state=0).tocsr()
    product, expected = tenon.einsum("ij,jk", left, right), (left @ right).sorted_indices()
    np.testing.assert_array_equal(product.indices, expected.indices)
    np.testing.assert_allclose(product.data, expected.data)


@pytest.mark.parametrize(
    ("source", "order", "result", "dtype"),
    [
        ("CSF", "k,j,i", "CSF", "f8"),
        ("CSF", "j,i,k", "D,CU,CU", "f4"),
        ("COO", "i,k,j", "CSF", "c16"),
        ("CU,D,CU", "j,k,i", "D,CU,CU", "i4"),
        ("D,CU,D", "k,i,j", "CSF", "f8"),
    ],
)
def test_levels_change_their_order_on_any_threads(source, order, result, dtype):
    values = RANDOM.integers(1, 9, (70, 2100, 9)) * (RANDOM.random((70, 2100, 9)) < 0.04)
    values[:2] = values[-1] = values[:, :3] = values[:, -2:] = 0
    given = tenon.tensor(values.astype(dtype), source)
    axes = ["ijk".index(label) for label in order[::2]]
    numbers, places = given.entries()
    places = np.array(places)[axes]
    rising = np.lexsort(places[::-1])
    for threads in (1, 3):
        moved = tenon.kernel(f"R[{order}] = T[i,j,k]", {"R": result}, threads=threads)(T=given)
        np.testing.assert_array_equal(moved.entries()[0], numbers[rising])
        np.testing.assert_array_equal(moved.entries()[1], places[:, rising])


@pytest.mark.parametrize("cpu", runnable_cpus())
@pytest.mark.parametrize("index", [np.int32, np.int64])
def test_rows_of_every_length_are_sorted(cpu, index):
    """Row n of the product has the first n + 1 of the shuffled columns."""
    size = 2100
    columns = RANDOM.permutation(size).astype(index)
    right = scipy.sparse.csr_array((columns + 1.0, columns, np.arange(size + 1, dtype=index)))
    kernel = tenon.kernel("C[i,k] = A[i,j] * B[j,k]", {"C": "CSR"}, cpu=cpu)
    product = kernel(A=scipy.sparse.csr_array(np.tri(size)), B=right)
    expected = np.concatenate([np.sort(columns[: n + 1]) for n in range(size)])
    np.testing.assert_array_equal(product.indices, expected)
    np.testing.assert_array_equal(product.data, expected + 1)


@pytest.mark.parametrize("format", ["CSR", "CSC"])
@pytest.mark.parametrize("change", ["none", "one coordinate", "one row's end", "all"])
def test_patterns_that_are_alike_but_for_a_part(format, change):
    a = np.eye(30_000, 50) + RANDOM.integers(1, 9, (30_000, 50)) * (
        RANDOM.random((30_000, 50)) < 0.1
    )
    a[20_000:20_002] = a[-3:] = 0
    a[20_000, [1, 2]] = a[20_001, 7] = 1
    b = a[::-1].copy() if change == "all" else 3 * a
    if change == "one coordinate":
        b[20_001, [7, 8]] = 0, 1
    if change == "one row's end":
        b[[20_000, 20_001], 2] = 0, 1
    text = "C[i,j] = A[i,j] - s * B[i,j]; D[i,j] = A[i,j] .* B[i,j] + abs(A[i,j])"
    kernel = tenon.kernel(text, {"C": format, "D": format}, outputs=["C", "D"], threads=3)
    c, d = kernel(A=tenon.tensor(a, format), B=tenon.tensor(b, format), s=2.0)
    assert (c.toarray() == a - 2 * b).all() and c.nnz == np.count_nonzero(a + b)
    assert (d.toarray() == a * b + a).all() and d.nnz == np.count_nonzero(a)


@pytest.mark.parametrize("dtype", ["f8", "f4"])
@pytest.mark.parametrize("columns", [64, 72, 192])
def test_dense_rows_give_the_same_bits_wherever_they_start(dtype, columns):
    a = scipy.sparse.random_array((90, 90), density=0.1, dtype=dtype, rng=0, format="csr")
    x = RANDOM.normal(size=(90, columns)).astype(dtype)
    text = "Y[i,f] = A[i,j] * X[j,f]; Z[j,f] = A[i,j] * X[i,f]; C[i,j]<A> = X[i,f] * X[j,f]"
    kernel = tenon.kernel(text, {"C": "CSR"}, outputs=["Y", "Z", "C"], cpu="native-wide")
    results = []
    memory = np.full(x.size + 16, np.nan, dtype)
    for start in range(16):
        memory[:] = np.nan
        moved = memory[start : start + x.size].reshape(x.shape)
        moved[...] = x
        y, z, c = kernel(A=a, X=moved)
        results.append(np.r_[y.ravel(), z.ravel(), c.data])
    assert (results == results[0]).all()
    expected = np.r_[(a @ x).ravel(), (a.T @ x).ravel(), (x @ x.T)[a.nonzero()]]
    np.testing.assert_allclose(results[0], expected, atol=2000 * np.finfo(dtype).eps)


@pytest.mark.parametrize("dtype", ["f8", "f4"])
def test_a_scattered_row_keeps_the_nan_that_marks_its_free_slots(dtype):
    a = scipy.sparse.csr_array(np.tri(40, k=-1, dtype=dtype))
    marked = a.copy()
    marked.data.view(f"i{a.data.itemsize}")[a.indptr[30] + 5] = -1
    y = tenon.kernel("y[i] = M[i,k] * (A[i,j] * A[j,k])")(M=marked, A=a)
    expected = (a @ a).sum(1)
    expected[30] = np.nan
    np.testing.assert_array_equal(y, expected)


@pytest.mark.parametrize("dtype", ["f8", "i4", "c8"])
def test_lists_are_added_to_a_row_in_vectors(dtype):
    a, b = RANDOM.integers(1, 9, (2, 90, 90)) * (RANDOM.random((2, 90, 90)) < np.tri(90) * 0.3)
    given = {"A": tenon.tensor(a, "CSR", dtype=dtype), "B": tenon.tensor(b, "CSR", dtype=dtype)}
    product = tenon.kernel("C[i,k] = A[i,j] * B[j,k]", {"C": "CSR"})(**given)
    assert (product.toarray() == a @ b).all() and product.nnz == np.count_nonzero(a @ b)


@pytest.mark.parametrize("block", ["2,3", "4,4", "3,8"])
@pytest.mark.parametrize("span", [(0, 23), (1, 2), (5, 18), (8, 16)])
def test_a_range_may_end_inside_a_block(block, span):
    a, x = RANDOM.integers(0, 3, (23, 23)).astype(float), RANDOM.integers(1, 9, 23).astype(float)
    text = f"""def part(Tensor<double> A([i, j], BCSR({block})), Tensor<double> x([j])) {{
      IndexLabel [p] = [{span[0]}:{span[1]}];
      Tensor<double> y([i]);
      y[i] = A[i, p] * x[p];
      return y;
    }}"""
    np.testing.assert_array_equal(tenon.kernel(text)(a, x), a[:, slice(*span)] @ x[slice(*span)])


@pytest.mark.parametrize(("size", "taps"), [(50, 5), (3, 9), (1, 1), (7, 0)])
def test_windows_reach_past_both_ends(size, taps):
    x, w = RANDOM.integers(1, 9, size).astype(float), RANDOM.integers(1, 9, taps).astype(float)
    text = "a[i] = x[i+k-2] * w[k]; b[i] = x[i-k+1] * w[k]; c[i] = x[i] * x[3*i+k] * w[k]"
    i, k = np.ogrid[:size, :taps]
    a, b, c = (np.pad(x, 200)[200 + at] @ w for at in (i + k - 2, i - k + 1, 3 * i + k))
    np.testing.assert_array_equal(tenon.kernel(text, outputs="abc")(x=x, w=w), [a, b, c * x])


@pytest.mark.parametrize("result", ["CSR", "DCSR", "COO", "CSC"])
@pytest.mark.parametrize("format", ["CSR", "DCSR", "CSC"])
def test_gathered_rows_are_copied(format, result):
    a = RANDOM.integers(1, 9, (300, 70)) * (RANDOM.random((300, 70)) < np.tri(300, 70, -5) * 0.6)
    p, text = RANDOM.integers(300, size=900), "C[e,j] = A[p[e],j]; D[i,j] = A[i+2,j]"
    kernel = tenon.kernel(text, {"C": result, "D": result}, outputs="CD")
    results = kernel(A=tenon.tensor(a, format), p=p)
    for given, expected in zip(results, (a[p], np.r_[a[2:], 0 * a[:2]]), strict=True):
        assert (given.toarray() == expected).all() and given.nnz == np.count_nonzero(expected)


def test_two_computed_subscripts_pick_one_entry():
    a, p = RANDOM.integers(0, 3, (20, 20)), RANDOM.integers(20, size=20)
    y = tenon.kernel("y[k] = A[k-1,p[k]]", {"y": "CSF"})(A=tenon.tensor(a, "COO"), p=p)
    assert y.toarray().tolist() == [0, *a[range(19), p[1:]]]


@pytest.mark.parametrize("rows", [0, 3, 600, 1000])
@pytest.mark.parametrize("format", ["DCSR", "COO"])
def test_rows_are_picked_from_a_compressed_level(rows, format):
    a, b = RANDOM.integers(1, 9, (2, 1000, 1000)) * (RANDOM.random((2, 1000, 1000)) < 0.02) * 1.0
    b[RANDOM.permutation(1000)[rows:]] = 0
    kernel = tenon.kernel(
        "C[i,k] = A[i,j] * B[j,k]; Y[i,k] = A[i,j] * D[j,k]", {"C": "CSR"}, outputs="CY"
    )
    c, y = kernel(A=tenon.tensor(a, "CSR"), B=tenon.tensor(b, format), D=tenon.tensor(b, "CU,D"))
    assert (c.toarray() == a @ b).all() and c.nnz == np.count_nonzero(a @ b) and (y == a @ b).all()
