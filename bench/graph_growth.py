"""How compile time and memory grow with ten times the nodes, for graphs of several kinds."""

import os
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx

from bench.measure import Table

SIZES = (1000, 10000)
Lines = Callable[[int], str]


def layers(n: int) -> str:
    return f"p{n} = MatMul(x{n}, w{n})  q{n} = Add(p{n}, x{n})  r{n} = Softmax(q{n})"


def heads(n: int) -> str:
    return f"""p{n} = Reshape(x{n}, split)  q{n} = Transpose<perm = [0, 2, 1]>(p{n})
        s{n} = Shape(x{n})  r{n} = Reshape(q{n}, s{n})"""


def distinct(n: int) -> str:
    return f"p{n} = MatMul(x{n}, w{n})  q{n} = Add(p{n}, x{n})  r{n} = Elu<alpha = 1.{n}>(q{n})"


def branches(n: int) -> str:
    return f"p{n} = MatMul(x0, w{n})  q{n} = Softmax(p{n})  r{n} = Add(q{n}, x{n})"


# Each block takes x{n} and gives r{n}.
KINDS: dict[str, tuple[Lines, str, list[str]]] = {
    "equal layers": (layers, "8", []),
    "equal layers, dynamic": (layers, "N", []),
    "equal layers, -O0": (layers, "8", ["-O0"]),
    "distinct layers": (distinct, "8", []),
    "reshapes, dynamic": (heads, "N", []),
    "branches of one input": (branches, "N", []),
}


def model_of(block: Lines, rows: str, nodes: int) -> onnx.ModelProto:
    count = nodes // (block(0).count("(") + 1)
    body = "\n".join(f"{block(n)}  x{n + 1} = Tanh(r{n})" for n in range(count))
    model = onnx.parser.parse_model(f"""<ir_version: 9, opset_import: ["" : 20]>
        g (float[{rows}, 16] x0) => (float[{rows}, 16] x{count})
        <int64[3] split = {{0, 4, 4}}> {{ {body} }}""")
    weights = np.random.default_rng(0).standard_normal((count, 16, 16), np.float32)
    for n, weight in enumerate(weights):
        model.graph.initializer.append(onnx.numpy_helper.from_array(weight, f"w{n}"))
    return model


def cost(model: onnx.ModelProto, options: list[str]) -> tuple[float, int]:
    """Seconds of processor time, and peak megabytes."""
    with tempfile.TemporaryDirectory() as folder:
        onnx.save(model, Path(folder, "m.onnx"))
        command = ["tenon", "compile", "m.onnx", "-o", "m.so", *options]
        _, status, usage = os.wait4(subprocess.Popen(command, cwd=folder).pid, 0)
    if status:
        raise SystemExit("the compiler failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss // 1024


def main() -> None:
    headings = [f"{nodes:,} nodes, {unit}" for unit in ("s", "MB") for nodes in SIZES]
    table = Table("Compiling: processor time and peak memory", ["graph", *headings])
    for name, (block, rows, options) in KINDS.items():
        seconds, megabytes = zip(
            *(cost(model_of(block, rows, nodes), options) for nodes in SIZES), strict=True
        )
        table.row(name, *seconds, *megabytes)
