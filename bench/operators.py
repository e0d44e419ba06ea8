"""Single operators with open sizes beside ONNX Runtime, on one thread, at two sizes.

`python -m bench.operators TopK Resize` runs the cases whose names start so.
"""

import argparse
import re
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

from bench.measure import Table, geometric_mean, race
from bench.operator_cases import CASES, Case, Weights
from bench.peers import Feed, with_onnx_runtime, with_tenon

SCALES = 1, 10
# An axis this short that does not grow holds the parts of one thing, such as a box's corners.
MOST_PARTS = 4


def model_and_feeds(case: Case) -> tuple[onnx.ModelProto, list[Feed]]:
    """Sizes that are equal at both scales have one name."""
    results = [f"y{index}" for index in range(case.outputs)]
    graph = helper.make_graph([], "case", [], [onnx.ValueInfoProto(name=y) for y in results])
    names, feeds = [], [Feed(), Feed()]
    for index, (x, large) in enumerate(zip(*map(case.inputs, SCALES), strict=True)):
        names.append("" if x is None else f"x{index}")
        if isinstance(x, Weights):
            graph.initializer.append(numpy_helper.from_array(x.values, names[-1]))
        elif x is not None and isinstance(large, np.ndarray):
            pairs = zip(x.shape, large.shape, strict=True)
            sizes = [a if a == b <= MOST_PARTS else f"n{a}_{b}" for a, b in pairs]
            element = helper.np_dtype_to_tensor_dtype(x.dtype)
            graph.input.append(helper.make_tensor_value_info(names[-1], element, sizes))
            for feed, values in zip(feeds, (x, large), strict=True):
                feed[names[-1]] = np.ascontiguousarray(values)
    operator = re.split("[ ,]", case.name)[0]
    graph.node.append(
        helper.make_node(operator, names, results, domain=case.domain, **case.attributes)
    )
    imports = [helper.make_opsetid("", case.opset), helper.make_opsetid("ai.onnx.ml", 3)]
    return helper.make_model(graph, opset_imports=imports, ir_version=10), feeds


def megabytes_for(call: Callable[[], object]) -> float:
    """By how much the call raises the process's resident memory, at its peak."""

    def peak() -> int:
        return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])

    Path("/proc/self/clear_refs").write_text("5")
    before = peak()
    call()
    return (peak() - before) / 1e3


def measure(case: Case, path: Path, feed: Feed) -> tuple[float, float, float]:
    """Tenon's seconds, ONNX Runtime's, and Tenon's megabytes, once the two agree."""
    ours, theirs = with_tenon(path, feed, 1), with_onnx_runtime(path, feed, 1)
    memory = megabytes_for(ours)
    wanted = [case.exact(*feed.values())] if case.exact else theirs()
    for actual, expected in zip(ours(), wanted, strict=True):
        limit = 1e-4 * np.abs(expected).max() if expected.dtype.kind == "f" else 0
        np.testing.assert_allclose(actual, expected, 1e-3 * (limit > 0), limit)
    times = race({"ours": ours, "theirs": theirs}, rounds=5, seconds=0.02, pause=False)
    return times["ours"], times["theirs"], memory


def main(prefixes: Sequence[str] = ("",)) -> None:
    headings = ["operator", "ms", "× ONNX Runtime", "ms at 10×", "× ONNX Runtime", "MB at 10×"]
    table = Table("Single operators with open sizes, one thread", headings)
    ratios = {}
    for case in (case for case in CASES if case.name.startswith(tuple(prefixes))):
        model, feeds = model_and_feeds(case)
        with tempfile.TemporaryDirectory() as folder:
            onnx.save(model, path := Path(folder, "model.onnx"))
            small, large = (measure(case, path, feed) for feed in feeds)
        own = ratios[case.name] = small[1] / small[0], large[1] / large[0]
        table.row(
            case.name, f"{small[0] * 1e3:.3f}", own[0], large[0] * 1e3, own[1], round(large[2])
        )
    means = [geometric_mean(column) for column in zip(*ratios.values(), strict=True)]
    table.row(f"geometric mean of {len(ratios)}", "", means[0], "", means[1])
    slow = [f"{name} ({min(own):.2f})" for name, own in ratios.items() if min(own) < 0.9]
    print(f"\nBelow 0.9 at either size: {'; '.join(slow) or 'none'}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prefixes", nargs="+")
    main(parser.parse_args().prefixes)
