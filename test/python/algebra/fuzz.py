"""python -m algebra.fuzz [--first SEED] [--count N] [--seconds S] [--statements]

Compares random programs with the oracle, and prints each failure, shrunk.
"""

import argparse
import itertools
import platform
import sys
import tempfile
import time
from pathlib import Path

import tenon
from algebra.programs import Program

STATEMENTS = 5


def options_for(seed):
    options = {"threads": 1 + seed % 3, "optimize": seed % 7 != 0}
    if seed % 5 == 0 and platform.machine() == "x86_64":
        options["cpu"] = "x86-64"
    return options


def failure_of(program, folder, options):
    try:
        program.check(folder, **options)
    except (AssertionError, tenon.Error) as error:
        return str(error)
    return None


def shrink(program, folder, options):
    for index in reversed(range(len(program.statements))):
        smaller = program.without(index)
        if failure_of(smaller, folder, options):
            program = smaller
    return program


def draw(seed, chained):
    return Program(seed, 2 + seed % 3 if chained else STATEMENTS, chained)


def report(seed, chained, folder):
    """Nothing where the seed's program agrees with the oracle."""
    program, options = draw(seed, chained), options_for(seed)
    if not failure_of(program, folder, options):
        return None
    program = shrink(program, folder, options)
    return f"seed {seed}, {options}, {program.sizes}\n{program}{failure_of(program, folder, options)}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--count", type=int)
    parser.add_argument("--seconds", type=float, default=float("inf"))
    parser.add_argument(
        "--statements", action="store_true", help=f"{STATEMENTS} independent ones for each seed"
    )
    arguments = parser.parse_args()
    end, count, failures = time.monotonic() + arguments.seconds, 0, 0
    with tempfile.TemporaryDirectory() as folder:
        for seed in itertools.islice(itertools.count(arguments.first), arguments.count):
            if time.monotonic() > end:
                break
            count += 1
            if text := report(seed, not arguments.statements, Path(folder)):
                failures += 1
                print(text, flush=True)
    print(f"{count} programs from seed {arguments.first}: {failures} failed")
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main())
