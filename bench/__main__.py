"""Tenon beside its peers. Nothing else should run meanwhile."""

import argparse
import importlib

from bench.measure import processor

# Each module has `main()`.
SUITES = {
    "networks": "bench.networks",
    "quantised": "bench.quantised",
    "decoding": "bench.decoding",
    "gpu": "bench.gpu",
    "web": "bench.web",
    "sizes": "bench.sizes",
    "operators": "bench.operators",
    "trees": "bench.trees",
    "footprint": "bench.footprint",
    "graph-growth": "bench.graph_growth",
    "shapes": "bench.shapes",
    "pruned": "bench.pruned",
    "tosa": "bench.tosa",
    "torch": "bench.pytorch",
    "calls": "bench.calls",
    "java": "bench.java",
    "sparse": "bench.sparse",
    "statements": "bench.statements",
    "cliffs": "bench.cliffs",
    "sparsifier": "bench.sparsifier",
    "growth": "bench.growth",
    "contractions": "bench.contractions",
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", help=f"of {', '.join(SUITES)}; default all")
    chosen = parser.parse_args().suites or SUITES
    if unknown := set(chosen) - set(SUITES):
        parser.error(f"there is no suite {unknown.pop()}")
    print(f"Processor: {processor()}")
    for suite in chosen:
        importlib.import_module(SUITES[suite]).main()


if __name__ == "__main__":
    main()
