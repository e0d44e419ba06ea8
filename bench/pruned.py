"""Text encoders with each weight matrix pruned by magnitude, on two threads."""

from pathlib import Path

import numpy as np
import onnx
import tenon

from bench import charts
from bench.footprint import compile_seconds
from bench.measure import Table
from bench.models import model_path
from bench.peers import compare, make_feed

PERCENTS = {"minilm": [50, 70, 80, 90, 95, 98], "bert": [90]}


def pruned_path(name: str, percent: int) -> Path:
    source = model_path(name)
    path = source.with_stem(f"{name}-pruned{percent}")
    if not path.exists():
        model = onnx.load(source)
        matrices = {node.input[1] for node in model.graph.node if node.op_type == "MatMul"}
        for tensor in model.graph.initializer:
            if tensor.name in matrices:
                weights = onnx.numpy_helper.to_array(tensor)
                kept = np.abs(weights) > np.percentile(np.abs(weights), percent)
                tensor.CopyFrom(onnx.numpy_helper.from_array(weights * kept, tensor.name))
        onnx.save(model, path.with_suffix(".partial"), "protobuf")
        path.with_suffix(".partial").rename(path)
    return path


def embedding_bytes(path: Path) -> int:
    graph = onnx.load(path).graph
    tables = {node.input[0] for node in graph.node if node.op_type == "Gather"}
    return sum(len(tensor.raw_data) for tensor in graph.initializer if tensor.name in tables)


def main() -> None:
    headings = ["model", "Tenon, ms", "× ONNX Runtime", "weights ÷ dense", "compile, s"]
    table = Table("Pruned networks, 128 tokens, embeddings apart", headings)
    speeds: dict[str, list[float]] = {name: [] for name in PERCENTS}
    for name, percents in PERCENTS.items():
        embeddings = embedding_bytes(model_path(name))
        dense = tenon.compile(model_path(name)).description["weight_bytes"] - embeddings
        for percent in percents:
            path = pruned_path(name, percent)
            model = tenon.compile(path)
            times = compare(path, make_feed(model.inputs), 2)
            speeds[name].append(times["ONNX Runtime"] / times["Tenon"])
            size = (model.description["weight_bytes"] - embeddings) / dense
            cells = times["Tenon"] * 1e3, speeds[name][-1], size, compile_seconds(path)
            table.row(f"{name}, {percent}% zeros", *cells)
    minilm = {"MiniLM": speeds["minilm"]}
    charts.lines("pruned.svg", "zeros, %", "× ONNX Runtime", PERCENTS["minilm"], minilm)
