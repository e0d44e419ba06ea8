"""The statements of `bench.statements`. Each function takes a scale, and gives a case.

Every contender gets its operands prepared outside the timed call, in the form that suits it best.
"""

from bench.statement_cases import (
    decompositions,
    graph_networks,
    graph_search,
    quantum_circuits,
    solvers,
    stencils,
)
from bench.statement_cases.cases import CASES

__all__ = [
    "CASES",
    "decompositions",
    "graph_networks",
    "graph_search",
    "quantum_circuits",
    "solvers",
    "stencils",
]
