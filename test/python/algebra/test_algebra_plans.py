"""Statements whose wrong plan would ask for terabytes, or never end. `test/lit/algebra/plans.test`
checks the choices that cost less."""

from pathlib import Path

import numpy as np
import pytest
import scipy.sparse
import tenon

SEARCH = Path(__file__).parents[3] / "bench" / "search.ta"
SIZE = 500_000
RANDOM = np.random.default_rng(0)
X = RANDOM.uniform(1, 2, SIZE)
NODES = np.arange(1, SIZE, dtype=np.int32)
RING = scipy.sparse.csr_array((X[1:], (NODES, NODES * 7 % SIZE)), (SIZE, SIZE))
DANGLING = scipy.sparse.random_array((3000, 3000), density=5e-4, rng=1, format="csr")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("T[i,j] = 2 * A[i,j]; y[i] = T[i,j] * x[j]", lambda a: 2 * a @ X),
        ("T[i,k] = A[i,j] * A[j,k]; y[k] = T[i,k] .* T[i,k] * x[i]", lambda a: X @ (a @ a) ** 2),
        ("T[i,j] = A[i,j] + A[j,i]; y[i] = abs(T[i,j]) * x[j]", lambda a: (a + a.T) @ X),
        ("T[i,j] = x[i] * x[j]; y[i] = T[i,j] .* A[i,j]", lambda a: X * (a @ X)),
        ("T[i,j] = 2 * A[i,j]; y[i] = T[i,j] .* (x[i] * x[j])", lambda a: 2 * X * (a @ X)),
        (
            "T[i,j] = -A[i,j]; U[i,j] = T[i,j] / sqrt(x[i] * x[j]); y[i] = U[i,j] * x[j]",
            lambda a: -a @ X**0.5 / X**0.5,
        ),
        (
            "T[i,j] = 2 * A[i,j]; y[i] = x[i] * x[k] * T[j,k] * T[i,j]",
            lambda a: 4 * X * (a @ (a @ X)),
        ),
        ("y[i] = x[j] * x[k] * A[i,l] / x[i]", lambda a: X.sum() ** 2 * a.sum(1) / X),
        (
            "T[i,j] = A[i,j] - A[j,i]; y[i] = MAX(T[i,j], {j}) + x[i]",
            lambda a: X + (a - a.T).max(1).toarray(),
        ),
        ("y[i] = (x[i] * (i == j) - A[i,j]) * x[j]", lambda a: X * X - a @ X),
        ("y[i] = ((j == i + 1) + A[i,j]) * x[j]", lambda a: np.r_[X[1:], 0] + a @ X),
        ("y[i] = (A[i,j] - x[j]) * x[j]", lambda a: a @ X - X @ X),
        ("y[i] = (A[i,j] - x[j]) / x[j] * x[j]", lambda a: a.sum(1) - X.sum()),
        ("y[i] = (A[i,j] + x[i] * x[j] / 4) * x[j]", lambda a: a @ X + X * (X @ X) / 4),
        ("y[i] = (A[i,j] + x[i] + x[j]) * x[j] / x[i]", lambda a: (a @ X + X @ X) / X + X.sum()),
        ("y[i] = -x[i] * (A[i,j] + x[j]) * x[j]", lambda a: -X * (a @ X + X @ X)),
        ("y[i] = (A[i,j] + 1) / 2 * x[j]", lambda a: (a @ X + X.sum()) / 2),
        (
            "y[i] = (A[i,j] + 1) * (A[j,k] + x[k]) * x[k]",
            lambda a: a @ (t := a @ X + X @ X) + t.sum(),
        ),
        ("y[i] = x[i] * x[j] / x[i] / x[j] * A[j,k]", lambda a: np.full(SIZE, a.sum())),
        (
            "E[i,j]<A> = A[i,j] - x[i] * x[j]; y[i] = E[i,j] * x[j]",
            lambda a: a @ X - X * ((a != 0) @ X**2),
        ),
        ("s = A[i,j] * x[k] * x[l] / x[l]", lambda a: a.sum() * X.sum() * SIZE),
        ("y[i] = x[i] * x[j] * A[j,k] * x[k]", lambda a: X * (X @ a @ X)),
    ],
)
def test_nothing_has_the_square_of_the_size(text, expected):
    np.testing.assert_allclose(tenon.kernel(text)(A=RING, x=X), expected(RING))


@pytest.mark.parametrize("divisor", ["6", "n"])
@pytest.mark.parametrize(
    "product", ["A[i,j] * A[j,k] * A[k,i]", "SUM(A[i,j] .* (A[i,k] * A[k,j]))"]
)
def test_a_divided_count_of_triangles_around_a_hub(product, divisor):
    ends = np.r_[NODES * 0, NODES[1:]], np.r_[NODES, NODES[:-1]]
    wheel = scipy.sparse.csr_array((np.ones(len(ends[0])), ends), (SIZE, SIZE))
    kernel = tenon.kernel(f"t = {product} / {divisor}")
    given = {"n": np.array(6.0)} if divisor == "n" else {}
    assert kernel(A=wheel + wheel.T, **given) == SIZE - 2


def test_a_chain_with_no_terms_is_not_divided():
    kernel, x = tenon.kernel("t = A[i,j] * A[j,k] * x[k] * x[i] / SUM(x[l])"), np.zeros(2)
    assert kernel(A=scipy.sparse.csr_array([[0, 1.0], [0, 0]]), x=x) == 0
    assert np.isnan(kernel(A=scipy.sparse.csr_array([[0, 1.0], [1, 0]]), x=x))


def test_a_divided_chain_with_dense_labels_knows_its_terms():
    a = scipy.sparse.csr_array([[0, 2.0, 0], [0, 0, 3], [0, 0, 0]])
    kernel = tenon.kernel("Y[i,g] = A[i,j] * A[j,k] * X[k,f] * W[f,g] / s[i]")
    for depth, first in (1, np.inf), (0, 0):
        y = kernel(A=a, X=np.ones((3, depth)), W=np.ones((depth, 2)), s=np.zeros(3))
        assert y.tolist() == [[first] * 2, [0, 0], [0, 0]]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("y[i] = A[i,j] * A[j,k] * x[k] / d[j]", lambda walk, x: walk @ x),
        ("y[i] = A[i,j] / d[j] * A[j,k] * x[k] + 1", lambda walk, x: walk @ x + 1),
        ("y[i] = A[i,j] * A[j,k] / d[j] - x[i]", lambda walk, x: walk.sum(1) - x),
        ("y = A[i,j] * x[i] / d[i]", lambda walk, x: x @ (DANGLING.sum(1) > 0)),
    ],
)
def test_a_node_with_no_edges_is_not_divided_by_its_degree(text, expected):
    d, x = DANGLING.sum(1), X[:3000]
    walk = DANGLING @ (DANGLING / np.where(d, d, 1)[:, None])
    np.testing.assert_allclose(tenon.kernel(text)(A=DANGLING, x=x, d=d), expected(walk, x))


def test_a_model_is_computed_only_at_a_tensors_entries():
    i, j, k = at = [RANDOM.permutation(SIZE) for _ in range(3)]
    t, u = tenon.tensor((X, at), "CSF"), np.c_[X, X[::-1]]
    y = tenon.kernel("y[i] = T[i,j,k] / (U[i,r] * U[j,r] * U[k,r])")(T=t, U=u)
    np.testing.assert_allclose(y[i], X / (u[i] * u[j] * u[k]).sum(1))


def test_a_sampled_chain_is_ordered_for_its_sample():
    u, (i, j) = np.c_[X, X[::-1]], RING.nonzero()
    kernel = tenon.kernel("C[i,j] = A[i,j] .* (A[i,k] * U[k,f] * U[j,f])", {"C": "CSR"})
    expected = RING.data * ((RING @ u)[i] * u[j]).sum(1)
    np.testing.assert_allclose(kernel(A=RING, U=u).data, expected)


def test_a_reflection_costs_its_vector():
    y = tenon.kernel("y[i] = ((i == j) - 2 * x[i] * x[j]) * x[j]")(x=X)
    np.testing.assert_allclose(y, X - 2 * X * (X @ X))


def test_a_difference_of_matrices_keeps_its_digits():
    y = tenon.kernel("y[i] = (A[i,j] - B[i,j]) * x[j]")(A=RING, B=(b := RING * (1 + 1e-13)), x=X)
    np.testing.assert_allclose(y, (RING - b) @ X)


def test_two_steps_of_shortest_paths_around_a_hub():
    star = scipy.sparse.csr_array((X[1:], (NODES * 0, NODES)), (SIZE, SIZE))
    y = tenon.einsum("ij,jk,k", star + star.T, star + star.T, X, semiring="min_plus")
    np.testing.assert_allclose(y, np.r_[X[0] + 2 * X[1:].min(), X[1:] + 2 * X[1:].min()])


@pytest.mark.parametrize("columns", [0, 1, 5])
def test_a_dense_factor_with_no_terms_gives_no_entries(columns):
    a, x = RING[:3000, :3000], np.ones((3000, columns))
    kernel = tenon.kernel("C[i,k] = X[j,f] * A[i,j] * A[i,k] / s[i]", {"C": "CSR"})
    product = kernel(A=a, X=x, s=X[:3000])
    assert product.nnz == (a.nnz if columns else 0)
    np.testing.assert_allclose(product.sum(1), columns * a.sum(1) ** 2 / X[:3000])


@pytest.mark.parametrize("text", ["A[i,k] * A[k,j]", "A[i,k] * A[j,k]", "A[k,i] * A[k,j]"])
def test_a_masked_product_around_a_hub(text):
    rows, columns = np.r_[NODES * 0, NODES[:-1]], np.r_[NODES, NODES[1:]]
    wheel = scipy.sparse.csr_array((np.ones(len(rows)), (rows, columns)), (SIZE, SIZE))
    product = tenon.kernel(f"C[i,j]<A> = {text}", {"C": "CSR"})(A=wheel + wheel.T)
    assert product.sum() == 6 * (SIZE - 2)


def test_a_search_costs_its_frontiers():
    search = tenon.kernel(SEARCH.read_text())
    level = search(scipy.sparse.eye_array(2 * SIZE, k=1, format="csr"))
    np.testing.assert_array_equal(level, np.arange(2 * SIZE) + 1)


@pytest.mark.parametrize(("rows", "inner", "columns"), [(2, 2, 2), (3, 3, 3), (2, 5, 3)])
@pytest.mark.parametrize("excess", [0, 1])
def test_products_of_blocks(rows, inner, columns, excess):
    a, b = RANDOM.normal(size=(2, 60 + excess, 60 + excess))
    a, b = a * (a > 2), b * (b > 2)
    left, right = (
        tenon.tensor(a, f"BCSR({rows},{inner})"),
        tenon.tensor(b, f"BCSR({inner},{columns})"),
    )
    product = tenon.einsum("ij,jk->ik", left, right, format=f"BCSR({rows},{columns})")
    np.testing.assert_allclose(product.toarray(), a @ b)


@pytest.mark.parametrize("result", ["Dense", "CSF"])
def test_a_summed_first_loop_on_any_threads(result):
    x = tenon.tensor(X * (X > 1.5), "CSF")
    for threads in (1, 2, 5):
        kernel = tenon.kernel("y[j] = x[i] * A[i,j]", {"y": result}, threads=threads)
        np.testing.assert_allclose(np.asarray(kernel(A=RING, x=x)), x.toarray() @ RING)


@pytest.mark.parametrize("result", ["Dense", "CSF"])
def test_an_intersection_that_is_found_first(result):
    a = scipy.sparse.random_array((3000, 3000), density=2e-3, rng=2, format="csr")
    b = scipy.sparse.random_array((3000, 2000), density=0.05, rng=3, format="csc")
    k, j, m = at = [RANDOM.integers(0, size, 180_000) for size in (3000, 2000, 3000)]
    c = tenon.tensor((X[:180_000], at), "CSF", shape=(3000, 2000, 3000))
    kernel = tenon.kernel("y[j] = A[k,m] * B[m,j] * C[k,j,m] * d[k]", {"y": result})
    y = kernel(A=a, B=b, C=c, d=X[:3000])
    expected = np.bincount(j, a[k, m] * b[m, j] * X[:180_000] * X[k], 2000)
    assert expected.any()
    np.testing.assert_allclose(np.asarray(y), expected)
