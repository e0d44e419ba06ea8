"""Compares a random `.ta` program with the language's rules in NumPy."""

import tempfile
from pathlib import Path
from typing import Any

import tenon

from fuzz.algebra_programs import Program
from fuzz.machine import runnable_cpus

STATEMENTS = 5


def options_for(seed: int) -> dict[str, Any]:
    options: dict[str, Any] = {"threads": 1 + seed % 3, "optimize": seed % 7 != 0}
    return options | {"cpu": runnable_cpus()[seed // 2 % len(runnable_cpus())]}


def report(program: Program, seed: int) -> str | None:
    """Nothing where all agree; otherwise the program, shrunk, and how it fails."""

    def failure_of(candidate: Program) -> str | None:
        try:
            with tempfile.TemporaryDirectory() as folder:
                candidate.check(Path(folder), options_for(seed))
        except (AssertionError, tenon.Error) as error:
            return str(error)
        return None

    if not (failure := failure_of(program)):
        return None
    for index in reversed(range(len(program.statements))):
        if smaller := failure_of(program.without(index)):
            program, failure = program.without(index), smaller
    return f"{options_for(seed)}, {program.sizes}\n{program}{failure}"


def check_statements(seed: int) -> str | None:
    """Several statements that have nothing to do with each other, to share one compile."""
    return report(Program(seed, STATEMENTS, chained=False), seed)


def check(seed: int) -> str | None:
    """Odd seeds give statements that read and update each other's results."""
    if seed % 2 == 0:
        return check_statements(seed)
    return report(Program(seed, 2 + seed % 3, chained=True), seed)
