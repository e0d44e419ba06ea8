"""Multigrid and solvers."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse
import scipy.sparse.csgraph
import tenon

from bench import matrices, mkl
from bench.sparse import dense, finished, held, sorted_rows
from bench.statement_cases.cases import (
    CASES,
    Case,
    by_products,
    case,
    cube,
    graph,
    steps,
)


def prolongation(size: int) -> Any:
    rows = np.arange(2 * size) // 2
    columns = np.minimum(rows // 8 + np.arange(2 * size) % 2, size // 8)
    return matrices.tidy(scipy.sparse.coo_array((np.ones(2 * size), (rows, columns))))


@case
def galerkin_product(scale: int) -> Case:
    a = cube(scale)
    p = prolongation(a.shape[0])
    given = {"A": a, "P": p, "R": (r := matrices.narrow(p.T))}
    handles, theirs = [mkl.Matrix(x) for x in (r, a, p)], [held(x) for x in (r, a, p)]
    return Case(
        steps("C[a,b] = R[a,i] * A[i,j] * P[j,b]", sparse="C", **given),
        {
            "SciPy": lambda: sorted_rows(r @ a @ p),
            "MKL": lambda: handles[0].times(handles[1]).times(handles[2]),
            "GraphBLAS": lambda: finished((theirs[0] @ theirs[1]).new() @ theirs[2]),
        },
        steps("T[a,j] = R[a,i] * A[i,j]", "C[a,b] = T[a,j] * P[j,b]", sparse="T C", **given),
    )


@case
def restricted_residual(scale: int) -> Case:
    a = cube(scale)
    p, x = prolongation(a.shape[0]), dense(a.shape[0])
    given = {"A": a, "P": p, "x": x, "b": (b := x[::-1].copy())}
    return Case(
        steps("c[k] = P[i,k] * (b[i] - A[i,j] * x[j])", **given),
        by_products(lambda times: p.T @ (b - times(x)), (a, x)),
        steps("r[i] = b[i] - A[i,j] * x[j]", "c[k] = P[i,k] * r[i]", **given),
    )


@case
def jacobi_sweep(scale: int) -> Case:
    a = cube(scale)
    x, d = dense(a.shape[0]), a.diagonal()
    given = {"A": a, "d": d, "x": x, "b": (b := x[::-1].copy())}
    return Case(
        steps("y[i] = x[i] + 0.7 * (b[i] - A[i,j] * x[j]) / d[i]", **given),
        by_products(lambda times: x + 0.7 * (b - times(x)) / d, (a, x)),
        steps("r[i] = A[i,j] * x[j]", "y[i] = x[i] + 0.7 * (b[i] - r[i]) / d[i]", **given),
    )


def block_product(side: int) -> Callable[[int], Case]:
    def make(scale: int) -> Case:
        pattern = matrices.stencil(round((2000 * scale) ** (1 / 3)))
        a = scipy.sparse.bsr_array(
            (dense(pattern.nnz, side, side), pattern.indices, pattern.indptr)
        )
        kernel = tenon.kernel("C[i,k] = A[i,j] * A[j,k]", {"C": f"BCSR({side},{side})"})
        return Case(partial(kernel, A=tenon.tensor(a)), {"SciPy": lambda: sorted_rows(a @ a)})

    return make


CASES |= {f"product of {side}x{side} blocks": block_product(side) for side in (3, 4)}


@case
def product_with_a_scipy_array(scale: int) -> Case:
    a = graph(scale)
    x = dense(a.shape[0])
    return Case(partial(tenon.kernel("y[i] = A[i,j] * x[j]"), A=a, x=x), {"SciPy": lambda: a @ x})
