"""Stencils, and a call that is all overhead."""

from functools import partial
from typing import Any

import numpy as np
import tenon

from bench.sparse import dense
from bench.statement_cases.cases import (
    Case,
    case,
    steps,
)


def laplacian(text: str, u: Any) -> Case:
    def with_numpy() -> Any:
        v = -2 * u.ndim * u
        for axis in range(u.ndim):
            before, after = [(slice(None),) * axis + (s,) for s in (slice(-1), slice(1, None))]
            v[before] += u[after]
            v[after] += u[before]
        return v

    return Case(steps(text, u=u), {"NumPy": with_numpy})


@case
def five_point_stencil(scale: int) -> Case:
    side = round(500 * scale**0.5)
    text = "v[i,j] = u[i-1,j] + u[i+1,j] + u[i,j-1] + u[i,j+1] - 4 * u[i,j]"
    return laplacian(text, dense(side, side))


@case
def seven_point_stencil(scale: int) -> Case:
    side = round(60 * scale ** (1 / 3))
    near = "u[i-1,j,k] + u[i+1,j,k] + u[i,j-1,k] + u[i,j+1,k] + u[i,j,k-1] + u[i,j,k+1]"
    return laplacian(f"v[i,j,k] = {near} - 6 * u[i,j,k]", dense(side, side, side))


@case
def coarsening(scale: int) -> Case:
    side = 2 * round(250 * scale**0.5)
    u = dense(side, side)
    return Case(
        steps("c[i,j] = (u[2*i,2*j] + u[2*i+1,2*j] + u[2*i,2*j+1] + u[2*i+1,2*j+1]) / 4", u=u),
        {"NumPy": lambda: (u[::2, ::2] + u[1::2, ::2] + u[::2, 1::2] + u[1::2, 1::2]) / 4},
    )


@case
def tiny_einsum(scale: int) -> Case:
    a = dense(*[round(3 * scale**0.5)] * 2)
    call = partial(tenon.einsum, "ij,jk->ik", a, a)
    return Case(call, {"NumPy": partial(np.einsum, "ij,jk->ik", a, a)})
