"""Reading a large Matrix Market file, and how kernels grow with ten times the entries."""

import multiprocessing
import re
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import scipy.io
import tenon

from bench import matrices
from bench.measure import Table, race

KERNELS = {
    "SpMV": "y[i] = A[i,j] * X[j,0]",
    "SpMM": "Y[i,f] = A[i,j] * X[j,f]",
    "SpGEMM": "C[i,k] = A[i,j] * A[j,k]",
    "A+At": "C[i,j] = A[i,j] + A[j,i]",
    "SDDMM": "C[i,j] = A[i,j] .* (X[i,f] * X[j,f])",
    "triangles": "s = SUM(A[i,j] .* (A[i,k] * A[k,j]))",
}


def reading() -> None:
    table = Table(
        "Reading Matrix Market into CSR: speed as a multiple of",
        ["order", "MB", "Tenon ms", "mmread", "mmread, tocsr"],
    )
    matrix = matrices.stencil(78)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "a.mtx")
        for order, listed in (("by rows", matrix.tocoo()), ("by columns", matrix.tocsc().tocoo())):
            scipy.io.mmwrite(path, listed)
            if (tenon.read(path).to_scipy() != matrix).nnz:
                raise SystemExit("Tenon differs from SciPy")
            contenders: dict[str, Callable[[], object]] = {
                "Tenon": lambda: tenon.read(path),
                "list": lambda: scipy.io.mmread(path),
                "CSR": lambda: scipy.io.mmread(path).tocsr(),
            }
            mine, *theirs = race(contenders, rounds=2, seconds=0).values()
            table.row(
                order, path.stat().st_size // 10**6, round(mine * 1e3), *(t / mine for t in theirs)
            )


def resident(field: str) -> int:
    return int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def cost(statement: str, side: int) -> tuple[float, int]:
    """Seconds, and the kilobytes that the first call adds at its peak."""
    operands: dict[str, object] = {"A": tenon.tensor(matrices.stencil(side))}
    if "X" in statement:
        operands["X"] = np.ones((side**3, 32 if "f]" in statement else 1))
    kernel = tenon.kernel(statement, {"C": "CSR"} if statement[0] == "C" else {}, threads=2)
    Path("/proc/self/clear_refs").write_text("5")
    before = resident("VmRSS")
    kernel(**operands)
    peak = resident("VmHWM") - before
    return race({"": lambda: kernel(**operands)}, rounds=2, seconds=0.1)[""], peak


def main() -> None:
    reading()
    headings = ["kernel", "compile s", "time", "added MB, small", "added MB, large"]
    table = Table("A stencil of 1.0 million rows, as a multiple of 0.1 million", headings)
    fresh = multiprocessing.get_context("spawn")
    for name, statement in KERNELS.items():
        with tempfile.TemporaryDirectory() as folder:
            start = time.perf_counter()
            formats = ["-fA=CSR", *["-fC=CSR"] * (statement[0] == "C")]
            tenon._compiler.run(["compile", "-e", statement, *formats, "-o", f"{folder}/a.so"])
            seconds = time.perf_counter() - start
        costs = []
        for side in (47, 101):
            with ProcessPoolExecutor(1, fresh) as pool:
                costs.append(pool.submit(cost, statement, side).result())
        table.row(name, seconds, costs[1][0] / costs[0][0], *(peak / 1024 for _, peak in costs))


if __name__ == "__main__":
    main()
