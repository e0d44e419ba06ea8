"""Runs random programs for as long as asked, and prints each that fails, shrunk."""

import argparse
import importlib
import multiprocessing
import os
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor

# Each module has `check(seed)`, which gives a report, or None where all agree.
GENERATORS = {
    "ta": "fuzz.algebra_check",
    "onnx": "fuzz.onnx_check",
    "chains": "fuzz.chain_check",
    "quantised": "fuzz.quantised_check",
    "gpu": "fuzz.gpu_check",
    "converted": "fuzz.conversion_check",
    "tosa": "fuzz.tosa_check",
}
REPORTED = 3


def run(name: str, seeds: range, deadline: float) -> tuple[int, int]:
    check = importlib.import_module(GENERATORS[name]).check

    def report(seed: int) -> None:
        # Every other program keeps its buffers apart, each before a guard page.
        if seed // 2 % 2:
            os.environ["TENON_GUARD_PAGES"] = "1"
        if text := check(seed):
            print(f"{name}, seed {seed}: {text}\n", flush=True)
            sys.exit(REPORTED)

    tried = failed = 0
    for seed in seeds:
        if time.time() > deadline:
            break
        tried += 1
        # In a process of its own, since wrong code may touch a guard page.
        child = multiprocessing.get_context("fork").Process(target=report, args=[seed])
        child.start()
        child.join()
        failed += child.exitcode != 0
        if child.exitcode not in (0, REPORTED):
            print(f"{name}, seed {seed}: ended with status {child.exitcode}\n", flush=True)
    return tried, failed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("generators", nargs="*", help=f"of {', '.join(GENERATORS)}; default all")
    parser.add_argument("--seconds", type=float, default=60, help="for each generator")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=10**9, help="at most this many seeds")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    options = parser.parse_args()

    os.environ |= {"TENON_VERIFY": "1", "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    failures = 0
    with tempfile.TemporaryDirectory() as cache, ProcessPoolExecutor(options.jobs) as pool:
        os.environ["TENON_CACHE_DIR"] = cache
        for name in options.generators or GENERATORS:
            seeds = range(options.first, options.first + options.count)
            deadline = time.time() + options.seconds
            jobs = [
                pool.submit(run, name, seeds[job :: options.jobs], deadline)
                for job in range(options.jobs)
            ]
            tried, failed = map(sum, zip(*(job.result() for job in jobs), strict=True))
            print(f"{name}: {tried} programs, {failed} failed")
            failures += failed
    return failures > 0


if __name__ == "__main__":
    sys.exit(main())
