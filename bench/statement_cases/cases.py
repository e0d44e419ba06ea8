"""What a case is, and the parts that several fields build theirs from."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np
import opt_einsum
import scipy.sparse
import scipy.sparse.csgraph
import tenon

from bench import matrices, mkl

Call = Callable[[], Any]
NODES, FEATURES, RANK = 20_000, 32, 16


@dataclass
class Case:
    call: Call
    peers: Mapping[str, Call]
    split: Call | None = None


CASES: dict[str, Callable[[int], Case]] = {}


def case(make: Callable[[int], Case]) -> Callable[[int], Case]:
    CASES[make.__name__.replace("_", " ")] = make
    return make


def steps(*statements: str, sparse: str = "", **inputs: Any) -> Call:
    """A kernel for each statement, in turn. Results that `sparse` names are CSR."""
    values = {n: tenon.tensor(x) if scipy.sparse.issparse(x) else x for n, x in inputs.items()}
    calls = []
    for text in statements:
        words = "".join(c if c.isalnum() else " " for c in text).split()
        kernel = tenon.kernel(text, dict.fromkeys(set(sparse.split()) & set(words), "CSR"))
        names = [name for name in values if name in words]
        calls.append((kernel, names, words[0]))
        values[words[0]] = None

    def run() -> Any:
        known = dict(values)
        for kernel, names, result in calls:
            known[result] = kernel(**{name: known[name] for name in names})
        return known[result]

    if len(calls) > 1:
        return run
    return partial(calls[0][0], **{name: values[name] for name in calls[0][1]})


def with_mkl(a: Any, x: Any) -> Callable[[Any], Any]:
    """Multiplies arrays like `x` by `a`."""
    handle = mkl.Matrix(matrices.narrow(a))
    handle.optimise_for(x)
    return handle.times_dense


def by_products(formula: Callable[..., Any], *pairs: tuple[Any, Any]) -> dict[str, Call]:
    """`formula` takes a function for each pair, which multiplies by its matrix."""
    optimised = [with_mkl(a, x) for a, x in pairs]
    return {
        "SciPy": partial(formula, *[a.__matmul__ for a, _ in pairs]),
        "MKL": partial(formula, *optimised),
    }


@cache
def graph(scale: int) -> Any:
    return matrices.power_law(NODES * scale, 4 * NODES * scale)


@cache
def cube(scale: int) -> Any:
    return matrices.stencil(round((NODES * scale) ** (1 / 3)))


def contraction(text: str, *operands: Any) -> Case:
    path = opt_einsum.contract_path(text, *operands, optimize="auto-hq")[0]
    expression = opt_einsum.contract_expression(text, *[x.shape for x in operands], optimize=path)
    return Case(
        partial(tenon.einsum, text, *operands),
        {
            "opt_einsum": partial(expression, *operands),
            "NumPy": partial(np.einsum, text, *operands, optimize=["einsum_path", *path]),
        },
        partial(expression, *operands, backend="tenon") if len(operands) > 2 else None,
    )
