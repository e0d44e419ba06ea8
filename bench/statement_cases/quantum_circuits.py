"""Quantum circuits."""

import math
from typing import Any

import numpy as np
import opt_einsum

from bench.statement_cases.cases import (
    Case,
    case,
    contraction,
    cube,
    steps,
)


def amplitudes(*shape: int, seed: int = 0) -> Any:
    parts = np.random.default_rng(seed).normal(size=(2, *shape))
    return (parts[0] + 1j * parts[1]) / 2


@case
def gate_on_a_state(scale: int) -> Case:
    wires = "abcdefghijklmnopqrstuvwx"[: 17 + round(math.log2(scale))]
    after = wires.replace("d", "y").replace("k", "z")
    state = amplitudes(*[2] * len(wires))
    return contraction(f"yzdk,{wires}->{after}", amplitudes(2, 2, 2, 2), state)


@case
def small_circuit(scale: int) -> Case:
    count = 10 + round(math.log2(scale))
    fresh = map(opt_einsum.get_symbol, range(52))
    wires = [next(fresh) for _ in range(count)]
    terms = list(wires)
    for first in [*range(0, count - 1, 2), *range(1, count - 1, 2), *range(0, count - 1, 2)]:
        old, wires[first : first + 2] = wires[first : first + 2], (next(fresh), next(fresh))
        terms.append("".join(wires[first : first + 2] + old))
    operands = [amplitudes(*[2] * len(term), seed=n) for n, term in enumerate(terms)]
    return contraction(f"{','.join(terms)}->{''.join(wires)}", *operands)


@case
def chain_of_complex_matrices(scale: int) -> Case:
    side = round(4 * scale**0.5)
    text = ",".join(chr(97 + n) + chr(98 + n) for n in range(14)) + "->ao"
    return contraction(text, *[amplitudes(side, side, seed=n) for n in range(14)])


@case
def matrix_product_state(scale: int) -> Case:
    bond = round(48 * scale**0.5)
    left, site = amplitudes(bond, bond), amplitudes(bond, 2, bond, seed=1)
    return contraction("ab,asc,bsd->cd", left, site, site.conj())


@case
def expected_energy(scale: int) -> Case:
    h = cube(scale) * (1 + 0.5j)
    given = {"H": h, "v": (v := amplitudes(h.shape[0]))}
    return Case(
        steps("e = conj(v[i]) * H[i,j] * v[j]", **given),
        {"SciPy": lambda: np.vdot(v, h @ v)},
        steps("t[i] = H[i,j] * v[j]", "e = conj(v[i]) * t[i]", **given),
    )
