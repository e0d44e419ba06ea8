"""Decompositions."""

import math
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
import scipy.sparse
import scipy.sparse.csgraph
import tenon

from bench.sparse import dense
from bench.statement_cases.cases import (
    CASES,
    RANK,
    Case,
    by_products,
    case,
    contraction,
    graph,
    steps,
)


@cache
def ratings(scale: int, *shape: int) -> tuple[Any, ...]:
    """A tensor whose coordinates follow a power law, its entries, and a factor for each mode."""
    random, count = np.random.default_rng(3), 150_000 * scale
    coordinates = [
        random.permutation(size)[(size * random.random(count) ** 2).astype(int)] for size in shape
    ]
    tensor = tenon.tensor((dense(count), coordinates), "CSF", shape=shape)
    return tensor, *tensor.entries(), [dense(size, RANK) for size in shape]


def summing(values: Any, rows: Any, size: int) -> Any:
    """The matrix that adds each entry, times its value, to its row."""
    return scipy.sparse.csr_array((values, (rows, np.arange(len(rows)))), (size, len(rows)))


def mttkrp(mode: int, *shape: int) -> Callable[[int], Case]:
    def make(scale: int) -> Case:
        tensor, values, at, factors = ratings(scale, shape[0] * scale, *shape[1:])
        labels, others = "ijkl"[: len(shape)], [n for n in range(len(shape)) if n != mode]
        text = ",".join([labels, *[labels[n] + "r" for n in others]]) + f"->{labels[mode]}r"
        rows, used = summing(values, at[mode], tensor.shape[mode]), [factors[n] for n in others]
        rotated = tenon.tensor(tensor, ",".join(f"CU:{n}" for n in [mode, *others]))
        return Case(
            partial(tenon.einsum, text, tensor, *used),
            {"SciPy": lambda: rows @ math.prod(factors[n].take(at[n], 0) for n in others)},
            partial(tenon.einsum, text, rotated, *used),
        )

    return make


CASES |= {f"mttkrp, mode {mode}": mttkrp(mode, 2000, 300, 5000) for mode in range(3)}
CASES |= {f"mttkrp of rank 4, mode {mode}": mttkrp(mode, 500, 40, 60, 800) for mode in (0, 2)}


@case
def tucker_chain(scale: int) -> Case:
    tensor, values, (i, j, k), (_, b, c) = ratings(scale, 200 * scale, 100, 5000)
    size = tensor.shape[0]
    unfolded = scipy.sparse.csr_array((values, (i * 100 + j, k)), (size * 100, 5000))
    first = partial(tenon.einsum, "ijk,kc->ijc", tensor, c, format="Dense")
    return Case(
        partial(tenon.einsum, "ijk,jb,kc->ibc", tensor, b, c),
        by_products(lambda times: b.T @ times(c).reshape(size, 100, RANK), (unfolded, c)),
        lambda: tenon.einsum("ijc,jb->ibc", first(), b),
    )


@case
def fit_of_a_model(scale: int) -> Case:
    tensor, values, at, factors = ratings(scale, 2000 * scale, 300, 5000)
    first = partial(tenon.einsum, "ijk,jr,kr->ir", tensor, *factors[1:])
    return Case(
        partial(tenon.einsum, "ijk,ir,jr,kr->", tensor, *factors),
        {"NumPy": lambda: (values @ math.prod(map(partial(np.take, axis=0), factors, at))).sum()},
        lambda: tenon.einsum("ir,ir", first(), factors[0]),
    )


@case
def centred_projection(scale: int) -> Case:
    a = graph(scale)
    given = {"A": a, "m": (m := dense(a.shape[0]) / a.shape[0]), "V": (v := dense(len(m), RANK))}
    return Case(
        steps("Y[i,r] = (A[i,j] - m[j]) * V[j,r]", **given),
        by_products(lambda times: np.subtract(y := times(v), m @ v, out=y), (a, v)),
        steps("c[r] = m[j] * V[j,r]", "Y[i,r] = A[i,j] * V[j,r] - c[r]", **given),
    )


@case
def normal_equations(scale: int) -> Case:
    a = graph(scale)
    x = dense(a.shape[0])
    return Case(
        steps("y[k] = A[i,k] * A[i,j] * x[j]", A=a, x=x),
        {"SciPy": lambda: a.T @ (a @ x)},
        steps("t[i] = A[i,j] * x[j]", "y[k] = A[i,k] * t[i]", A=a, x=x),
    )


@case
def coupled_cluster(scale: int) -> Case:
    o, v = round(10 * scale**0.25), round(40 * scale**0.25)
    return contraction("ijef,mnef,mnab->ijab", *[dense(o, o, v, v) + n for n in range(3)])
