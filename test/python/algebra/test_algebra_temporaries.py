"""A dense temporary gives the same results whether it is stored dense or sparse."""

import numpy as np
import pytest
import scipy.sparse
import tenon

DOUBLED = "T[i,j] = 2 * A[i,j]; "
# Each with its value in NumPy.
READERS = {
    "y[i] = T[i,j] * x[j]": lambda t, x, d, f: (t * x).sum(1),
    "y[i] = T[i,j] / d[j]": lambda t, x, d, f: (t / d).sum(1),
    "y[i] = T[i,j] * log(d[j])": lambda t, x, d, f: (t * np.log(d)).sum(1),
    "y[i] = T[i,j] / sqrt(d[i] * d[j])": lambda t, x, d, f: (t / np.outer(d, d) ** 0.5).sum(1),
    "y[i] = T[i,j] .* exp(x[i] - x[j])": lambda t, x, d, f: (t * np.exp(x[:, None] - x)).sum(1),
    "y[i] = T[i,j] .* (F[i,f] * F[j,f])": lambda t, x, d, f: (t * (f @ f.T)).sum(1),
    "y[i] = T[i,j] * SUM(x[k])": lambda t, x, d, f: (t * x.sum()).sum(1),
    "y[i] = T[i,j] * T[j,k] * x[k]": lambda t, x, d, f: (t * (t * x).sum(1)).sum(1),
    "U[i,j] = T[i,j] * x[i]; y[j] = tanh(U[i,j])": lambda t, x, d, f: np.tanh(t.T * x).sum(1),
    "U[i,j] = -T[i,j]; y[i] = exp(1 / U[i,j])": lambda t, x, d, f: np.exp(1 / -t).sum(1),
    "y[i] = MAX(T[i,j] * x[j], {j})": lambda t, x, d, f: (t * x).max(1),
    "y = MIN(-abs(T[i,j]) .* d[j])": lambda t, x, d, f: (-abs(t) * d).min(),
    "y[i] = T[i,j] @(+,pair) T[i,j]": lambda t, x, d, f: np.full(len(x), len(x)),
}


def matrix(size):
    return scipy.sparse.random_array((size, size), density=2 / size, rng=0, format="csr")


def run(text, formats=None, **known):
    used = {name: value for name, value in known.items() if f"{name}[" in text}
    return tenon.kernel(text, formats)(**used)


@pytest.mark.parametrize("reader", READERS)
def test_its_zeros_meet_infinities_and_zero_divisors(reader):
    a, random = matrix(300), np.random.default_rng(1)
    for bad in (None, np.inf, np.nan):
        x, d, f = *random.uniform(1, 2, (2, 300)), random.uniform(1, 2, (300, 5))
        if bad:
            x[7], d[3], f[9, 1] = bad, 0, bad
        with np.errstate(all="ignore"):
            expected = READERS[reader](2 * a.toarray(), x, d, f)
        np.testing.assert_allclose(run(DOUBLED + reader, A=a, x=x, d=d, F=f), expected, atol=1e-12)


@pytest.mark.parametrize("dtype", ["f4", "f8", "c8", "c16"])
def test_finite_factors_can_overflow(dtype):
    x = np.ones(300, dtype)
    x[:2] = np.finfo(dtype).max / 4
    y = run(DOUBLED + "y[i] = T[i,j] .* (x[i] * x[j])", A=matrix(300).astype(dtype), x=x)
    assert y.dtype == dtype and np.isnan(y[:2]).all()


def test_an_empty_row_of_a_declared_product_is_zeros():
    a, x, w = matrix(300), np.ones((300, 64)), np.full((64, 2), np.inf)
    y = run("T[i,f] = A[i,j] * X[j,f]; Y[i,g] = T[i,f] * W[f,g]", A=a, X=x, W=w)
    np.testing.assert_array_equal(np.isnan(y[:, 0]), np.diff(a.indptr) == 0)


@pytest.mark.parametrize("size", [30, 1100])
def test_a_sparse_result_stores_its_zeros_at_any_size(size):
    a = matrix(size)
    for text, entries in {
        "C[i,j] = T[i,j] + A[j,i]": size * size,
        "C[i,k] = T[i,j] * A[j,k]": size * len(set(a.indices)),
        "C[i,j]<A> = T[j,i]": a.nnz,
    }.items():
        assert run(DOUBLED + text, {"C": "CSR"}, A=a).nnz == entries


def test_a_full_row_has_no_zero_for_its_maximum():
    a = matrix(300).tolil()
    a[5] = 1
    y = run(DOUBLED + "y[i] = MAX(-T[i,j], {j})", A=a.tocsr())
    np.testing.assert_array_equal(y, np.where(np.arange(300) == 5, -2, 0))


def test_a_dense_result_keeps_the_signs_of_zeros():
    assert np.signbit(run(DOUBLED + "U[i,j] = -T[i,j]; y[i,j] = 3 * U[i,j]", A=matrix(300))).all()


def test_a_temporary_that_is_a_result_keeps_its_format():
    kernel = tenon.kernel(DOUBLED + "y[i] = T[i,j]", outputs=["T", "y"])
    assert all(type(result) is np.ndarray for result in kernel(A=matrix(600)))
