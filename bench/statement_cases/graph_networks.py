"""Graph networks."""

from functools import partial
from typing import Any

import graphblas as gb
import numpy as np
import scipy.sparse
import scipy.sparse.csgraph
import tenon

from bench.sparse import dense, finished, held
from bench.statement_cases.cases import (
    FEATURES,
    Case,
    by_products,
    case,
    cube,
    graph,
    steps,
)


@case
def mean_of_neighbours(scale: int) -> Case:
    a = graph(scale)
    given = {"A": a, "Z": (z := dense(a.shape[0], FEATURES)), "s": (s := dense(a.shape[0]))}
    return Case(
        steps("O[i,g] = A[i,j] * Z[j,g] / s[i]", **given),
        by_products(lambda times: np.divide(o := times(z), s[:, None], out=o), (a, z)),
        steps("T[i,g] = A[i,j] * Z[j,g]", "O[i,g] = T[i,g] / s[i]", **given),
    )


@case
def graph_convolution(scale: int) -> Case:
    a, w = graph(scale), dense(64, 16) - 1
    x, d = dense(a.shape[0], 64), dense(a.shape[0])
    given, column = {"A": a, "X": x, "W": w, "d": d}, d[:, None]
    return Case(
        steps("H[i,g] = max(d[i] * A[i,j] * d[j] * X[j,f] * W[f,g], 0)", **given),
        by_products(lambda times: np.maximum(column * times(column * (x @ w)), 0), (a, x @ w)),
        steps(
            "T[j,g] = X[j,f] * W[f,g]",
            "U[j,g] = d[j] * T[j,g]",
            "V[i,g] = A[i,j] * U[j,g]",
            "H[i,g] = max(d[i] * V[i,g], 0)",
            **given,
        ),
    )


@case
def two_hops(scale: int) -> Case:
    a = graph(scale)
    x = dense(a.shape[0], FEATURES)
    return Case(
        steps("Y[i,f] = A[i,j] * A[j,k] * X[k,f]", A=a, X=x),
        by_products(lambda times: times(times(x)), (a, x)),
        steps("T[j,f] = A[j,k] * X[k,f]", "Y[i,f] = A[i,j] * T[j,f]", A=a, X=x),
    )


@case
def gradient_of_aggregation(scale: int) -> Case:
    a = graph(scale)
    x = dense(a.shape[0], FEATURES)
    return Case(
        steps("G[j,f] = A[i,j] * X[i,f]", A=a, X=x),
        {"SciPy": lambda: a.T @ x},
        steps("B[j,i] = A[i,j]", "G[j,f] = B[j,i] * X[i,f]", sparse="B", A=a, X=x),
    )


@case
def max_pooling(scale: int) -> Case:
    a = cube(scale)
    x = dense(a.shape[0], FEATURES)
    theirs, their_x = held(a), held(x)
    return Case(
        steps("Y[i,f] = A[i,j] @(max,second) X[j,f]", A=a, X=x),
        {
            "NumPy": lambda: np.maximum.reduceat(x[a.indices], a.indptr[:-1]),
            "GraphBLAS": lambda: finished(theirs.mxm(their_x, gb.semiring.max_second)),
        },
    )


@case
def edge_softmax(scale: int) -> Case:
    a = cube(scale)
    q, rows, starts = dense(a.shape[0], FEATURES), a.tocoo().row, a.indptr[:-1]
    given = {"A": a, "Q": q, "V": (v := q[::-1].copy())}
    statements = [
        "S[i,j]<A> = Q[i,f] * V[j,f]",
        "m[i] = MAX(stored(S[i,j]), {j})",
        "E[i,j]<A> = exp(S[i,j] - m[i])",
        "O[i,f] = E[i,j] * V[j,f] / SUM(E[i,k], {k})",
    ]

    def with_scipy() -> Any:
        scores = np.einsum("ef,ef->e", q[rows], v[a.indices])
        weights = np.exp(scores - np.maximum.reduceat(scores, starts)[rows])
        weights /= np.add.reduceat(weights, starts)[rows]
        return scipy.sparse.csr_array((weights, a.indices, a.indptr), a.shape) @ v

    kernel = partial(tenon.kernel("; ".join(statements)), **given | {"A": tenon.tensor(a)})
    return Case(kernel, {"SciPy": with_scipy}, steps(*statements, sparse="S E", **given))


@case
def scores_of_listed_edges(scale: int) -> Case:
    a = graph(scale).tocoo()
    x = dense(a.shape[0], FEATURES)
    return Case(
        steps("y[e] = X[p[e],f] * X[q[e],f]", X=x, p=a.row, q=a.col),
        {"NumPy": lambda: np.einsum("ef,ef->e", x.take(a.row, 0), x.take(a.col, 0))},
    )


@case
def sparse_temporary(scale: int) -> Case:
    a = graph(scale)
    kernel = tenon.kernel("T[i,j] = 2 * A[i,j]; y[i] = T[i,j]")
    return Case(
        partial(kernel, A=tenon.tensor(a)),
        {"SciPy": lambda: (2 * a).sum(1)},
        steps("T[i,j] = 2 * A[i,j]", "y[i] = T[i,j]", sparse="T", A=a),
    )
