"""Compares a model with ONNX Runtime.

Where outputs differ, the graph is cut short after one node at a time, by bisection, and both sides
run the cut graph. Returning every value at once would undo the fusions, and round what an f16 model
keeps in f32.
"""

import os
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tenon import _loader, _model
from tenon._errors import Error, reporting
from tenon._origin import Origin
from tenon.onnxruntime._errors import naming
from tenon.onnxruntime._install import real_onnxruntime

# Those of `tenon check`.
_TOLERANCES = {"float64": 1e-9, "float32": 1e-3, "float16": 1e-2, "bfloat16": 5e-2}
_BYTE_PRODUCTS = {
    *("MatMulInteger", "MatMulIntegerToFloat", "DynamicQuantizeMatMul", "QLinearMatMul", "QGemm"),
    *("QLinearConv", "QAttention", "DynamicQuantizeLSTM"),
}


@dataclass(frozen=True)
class Difference:
    """Where Tenon and ONNX Runtime part. Printed, it says so in two lines."""

    output: str
    """The first output of the model that differs."""
    node: str
    """The name of the first node whose result differs, which may be empty."""
    op_type: str
    value: str
    """The name of that result."""
    message: str

    def __str__(self) -> str:
        return self.message


class _Node(NamedTuple):
    name: str
    op_type: str
    reads: list[str]
    results: list[str]


def _mismatch(ours: Any, theirs: Any, tolerance: float | None) -> str:
    """Empty where they agree."""
    if isinstance(ours, dict) and isinstance(theirs, dict) and ours.keys() == theirs.keys():
        ours, theirs = ([np.float32(side[key]) for key in ours] for side in (ours, theirs))
    elif isinstance(ours, list) and isinstance(theirs, list):
        if len(ours) != len(theirs):
            return f"it has {len(ours)} items, against {len(theirs)} in ONNX Runtime"
        texts = (_mismatch(a, b, tolerance) for a, b in zip(ours, theirs, strict=True))
        return next((f"in item {n}, {text}" for n, text in enumerate(texts) if text), "")
    a, b = np.asarray(ours), np.asarray(theirs)
    if (a.dtype, a.shape) != (b.dtype, b.shape):
        return f"it is {a.dtype}{list(a.shape)}, against {b.dtype}{list(b.shape)} in ONNX Runtime"
    a, b = a.ravel(), b.ravel()
    agrees = a == b
    if b.dtype.name in _TOLERANCES:
        x, y = a.astype(np.float64), b.astype(np.float64)
        largest = np.abs(y[np.isfinite(y)]).max(initial=0)
        allowed = (_TOLERANCES[b.dtype.name] if tolerance is None else tolerance) * largest
        with np.errstate(invalid="ignore", over="ignore"):
            agrees |= (np.abs(x - y) <= allowed) | (np.isnan(x) & np.isnan(y))
    if agrees.all():
        return ""
    index = int(agrees.argmin())
    return f"element {index} is {a[index]!s}, against {b[index]!s} in ONNX Runtime"


def ask_for_exact_results(options: Any, operators: set[str]) -> None:
    """Sets ONNX Runtime's session options so that it computes the graph as it is written.

    On a CPU without VNNI its 8-bit products saturate. The rewrite that prevents that is among
    its extended optimisations, so only a graph with such a product gets those.
    """
    levels = type(options.graph_optimization_level)
    saturates = bool(operators & _BYTE_PRODUCTS)
    options.graph_optimization_level = (
        levels.ORT_ENABLE_EXTENDED if saturates else levels.ORT_DISABLE_ALL
    )
    options.add_session_config_entry("session.x64quantprecision", "1")
    options.add_session_config_entry("session.disable_quant_qdq", "1")


@dataclass
class _Contest:
    """Runs one file on both sides."""

    feed: Mapping[str, Any]
    tolerance: float | None
    options: Mapping[str, Any]
    operators: set[str]

    def run_theirs(self, path: Path) -> dict[str, Any]:
        peer = real_onnxruntime()
        options = peer.SessionOptions()
        options.log_severity_level = 4
        ask_for_exact_results(options, self.operators)
        try:
            session = peer.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])
            names = [value.name for value in session.get_outputs()]
            fixed = {name: np.array(x) for name, x in (self.options.get("fix") or {}).items()}
            return dict(zip(names, session.run(names, {**self.feed, **fixed}), strict=True))
        except Exception as error:
            raise Error(f"ONNX Runtime cannot run the model: {error}") from None

    def mismatches(
        self, path: Path, ours: Mapping[str, Any] | None = None
    ) -> Iterator[tuple[str, str]]:
        theirs = self.run_theirs(path)
        ours = ours or _model.compile(path, **self.options).run(self.feed)
        for name, value in theirs.items():
            if text := _mismatch(ours[name], value, self.tolerance):
                yield name, text


def _live_after(nodes: Sequence[_Node], last: int, outputs: Sequence[str]) -> list[str]:
    """What the rest of the graph has yet to read. Any earlier difference that matters is there."""
    wanted = {*outputs, *(name for node in nodes[last + 1 :] for name in node.reads)}
    computed = (node for node in nodes[: last + 1] if node.op_type != "Constant")
    return [name for node in computed for name in node.results if name in wanted]


def _locate(
    contest: _Contest,
    path: Path,
    nodes: Sequence[_Node],
    outputs: Sequence[str],
    found: tuple[str, str],
) -> Difference:
    """`found` is an output that differs, and how."""
    output, summary = found[0], 'output "{}" differs: {}'.format(*found)
    makers = {name: index for index, node in enumerate(nodes) for name in node.results}
    if output not in makers:
        return Difference(output, "", "", output, summary)

    cut, low = path.with_name(f"cut-{path.name}"), 0
    while low < makers[found[0]]:
        middle = (low + makers[found[0]]) // 2
        first = None
        if live := _live_after(nodes, middle, outputs):
            _loader.copy_onnx_with_outputs(os.fsencode(path), os.fsencode(cut), live)
            first = next(contest.mismatches(cut), None)
        if first:
            found = first
        else:
            low = middle + 1

    value, text = found
    node = nodes[makers[value]]
    place = f'"{node.name}"' if node.name else f'the one that gives "{value}"'
    message = f"{summary}\nthe first node that differs is {place} ({node.op_type}): {text}"
    return Difference(output, node.name, node.op_type, value, message)


def compare(
    source: Any, input_feed: Mapping[str, Any], *, tolerance: float | None = None, **options: Any
) -> Difference | None:
    """Runs an ONNX model here and in ONNX Runtime. Gives None if the outputs agree.

    `tolerance` is for floats, relative to an array's largest element; by default it is that of
    `tenon check` for their type. `options` are those of `tenon.compile`.
    """
    real_onnxruntime()
    origin = Origin.of(source)
    with naming(origin.path):
        nodes = [_Node(*fields) for fields in _loader.read_onnx_nodes(os.fsencode(origin.path))]
    model = _model.compile(origin.path, **options)
    ours = model.run(input_feed)
    contest = _Contest(input_feed, tolerance, options, {node.op_type for node in nodes})
    with reporting("write to the temporary folder"), tempfile.TemporaryDirectory() as folder:
        # A cut graph has to lie beside the external data, and ONNX Runtime refuses links to that.
        for name, file in model._origin.files().items():
            Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, Path(folder, name))
        path = Path(folder, origin.path.name)
        found = next(contest.mismatches(path, ours), None)
        return _locate(contest, path, nodes, list(ours), found) if found else None
