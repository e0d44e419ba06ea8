"""Other batch sizes and lengths, and the models in TENON_DATA, beside ONNX Runtime."""

import os
from collections.abc import Iterator
from pathlib import Path

import tenon

from bench.measure import Table
from bench.models import model_path
from bench.peers import Feed, compare, make_feed

SIZES = [("resnet18", 8, 0), ("mobilenetv2", 8, 0), ("efficientnet_b0", 8, 0)]
SIZES += [("minilm", 8, 128), ("minilm", 1, 16), ("minilm", 1, 512), ("bert", 1, 16)]


def cases() -> Iterator[tuple[str, Path, Feed]]:
    for name, batch, length in SIZES:
        path = model_path(name)
        title = f"{name}, batch {batch}" + (f", {length} tokens" if length else "")
        yield title, path, make_feed(tenon.compile(path).inputs, batch, length)
    if "TENON_DATA" not in os.environ:
        print("skipped the trained models: TENON_DATA is not set")
        return
    for path in sorted(Path(os.environ["TENON_DATA"], "models").glob("*.onnx")):
        inputs = tenon.compile(path).inputs
        if all(value.dtype.kind == "f" for value in inputs):
            yield path.stem, path, make_feed(inputs, length=320)


def main() -> None:
    headings = ["model", "1 thread, ms", "× ONNX Runtime", "2 threads, ms", "× ONNX Runtime"]
    table = Table("Other shapes and models", headings)
    for title, path, feed in cases():
        cells = []
        for threads in (1, 2):
            times = compare(path, feed, threads)
            cells += [times["Tenon"] * 1e3, times["ONNX Runtime"] / times["Tenon"]]
        table.row(title, *cells)
