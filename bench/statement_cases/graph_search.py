"""Graph search."""

from functools import partial
from pathlib import Path
from typing import Any

import graphblas as gb
import numpy as np
import scipy.sparse
import scipy.sparse.csgraph
import tenon

from bench import matrices
from bench.sparse import dense, finished, held
from bench.statement_cases.cases import (
    NODES,
    Case,
    case,
    graph,
    steps,
)

SEARCH = Path(__file__).parents[1] / "search.ta"


def search(a: Any) -> Case:
    theirs = held(a)

    def with_scipy() -> Any:
        # It gives the order and the parents, whose places rise along that order.
        order, parents = scipy.sparse.csgraph.breadth_first_order(a, 0)
        places, levels = np.empty(a.shape[0], np.int32), np.zeros(a.shape[0])
        places[order] = np.arange(len(order), dtype=np.int32)
        rising, ends = places[parents[order[1:]]], [0, 1]
        while ends[-1] < len(order):
            ends.append(1 + rising.searchsorted(np.int32(ends[-1])))
        levels[order] = np.repeat(np.arange(1.0, len(ends)), np.diff(ends))
        return levels

    def with_graphblas() -> Any:
        level, depth = gb.Vector(float, a.shape[0]), 1
        frontier = gb.Vector.from_coo([0], [True], size=a.shape[0])
        while frontier.nvals:
            level(frontier.S) << depth
            frontier(~level.S, replace=True) << frontier.vxm(theirs, gb.semiring.any_pair[bool])
            depth += 1
        return level

    peers = {"SciPy": with_scipy, "GraphBLAS": with_graphblas}
    return Case(partial(tenon.kernel(SEARCH.read_text()), tenon.tensor(a)), peers)


@case
def search_of_a_grid(scale: int) -> Case:
    return search(matrices.grid(round((5 * NODES * scale) ** 0.5)))


@case
def search_of_a_power_law(scale: int) -> Case:
    return search(graph(scale))


@case
def parents_of_a_frontier(scale: int) -> Case:
    a = graph(scale)
    nodes = np.arange(1, a.shape[0], 7)
    frontier = tenon.tensor((np.ones(len(nodes)), [nodes]), shape=a.shape[:1])
    theirs, their_frontier = held(a), gb.Vector.from_coo(nodes, 1.0, size=a.shape[0])
    kernel = tenon.kernel("p[j] = f[i] @(min,secondi) A[i,j]", {"p": "CSF"})
    return Case(
        partial(kernel, f=frontier, A=tenon.tensor(a)),
        {"GraphBLAS": lambda: finished(their_frontier.vxm(theirs, gb.semiring.ss.min_secondi))},
    )


@case
def update_in_place(scale: int) -> Case:
    size = 50 * NODES * scale
    nodes = np.arange(0, size, 200)
    x, mine, theirs = tenon.tensor((dense(len(nodes)), [nodes]), shape=[size]), *np.ones((2, size))
    values = x.entries()[0]

    def with_numpy() -> Any:
        theirs[nodes] = np.maximum(theirs[nodes], values)
        return theirs

    kernel = tenon.kernel("y[i] = y[i] + where(x[i], max(x[i] - y[i], 0), 0)")
    return Case(partial(kernel, y=mine, x=x, out=mine), {"NumPy": with_numpy})


@case
def shortest_paths_step(scale: int) -> Case:
    a = graph(scale)
    d = 5 * dense(a.shape[0])
    theirs, their_d = held(a), held(d)
    relaxed = their_d.vxm(theirs, gb.semiring.min_plus)
    return Case(
        steps("e[j] = min(d[j], d[i] @(min,+) A[i,j])", A=a, d=d),
        {"GraphBLAS": lambda: finished(their_d.ewise_add(relaxed.new(), gb.monoid.min))},
        steps("t[j] = d[i] @(min,+) A[i,j]", "e[j] = min(d[j], t[j])", A=a, d=d),
    )


@case
def pagerank_step(scale: int) -> Case:
    a = graph(scale)
    given = {"A": a, "r": (r := dense(a.shape[0])), "d": (d := a.sum(1) + 1)}
    return Case(
        steps("y[j] = 0.85 * A[i,j] * r[i] / d[i] + 0.15", **given),
        {"SciPy": lambda: a.T @ (0.85 * r / d) + 0.15},
        steps("t[i] = 0.85 * r[i] / d[i]", "y[j] = A[i,j] * t[i] + 0.15", **given),
    )


@case
def triangles_around_a_hub(scale: int) -> Case:
    lower = matrices.tidy(scipy.sparse.tril(matrices.hub(30_000 * scale), -1))
    theirs = held(lower)
    columns = theirs.T.new()
    product = theirs.mxm(columns.T)
    return Case(
        steps("s = SUM(L[i,j] .* (L[i,k] * L[k,j]))", L=lower),
        {
            "GraphBLAS": lambda: np.array(
                (product.new(mask=theirs.S) * theirs).reduce_scalar().value
            )
        },
        steps("C[i,j]<L> = L[i,k] * L[k,j]", "s = C[i,j] * L[i,j]", sparse="C", L=lower),
    )


@case
def masked_product_around_a_hub(scale: int) -> Case:
    a = matrices.hub(30_000 * scale)
    theirs = held(a)
    return Case(
        steps("C[i,j]<A> = A[i,k] * A[j,k]", sparse="C", A=a),
        {"GraphBLAS": lambda: finished(theirs.mxm(theirs.T), mask=theirs.S)},
        steps("C[i,j]<A, pull> = A[i,k] * A[j,k]", sparse="C", A=a),
    )
