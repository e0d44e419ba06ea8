"""Other batch sizes and lengths, and other trained models, beside ONNX Runtime."""

import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import tenon

from bench.measure import Table
from bench.models import FOLDER, model_path
from bench.peers import Feed, compare, make_feed

SIZES = [("resnet18", 8, 0), ("mobilenetv2", 8, 0), ("efficientnet_b0", 8, 0)]
SIZES += [("minilm", 8, 128), ("minilm", 1, 16), ("minilm", 1, 512), ("bert", 1, 16)]


PAST = {f"past{index}": np.ones((1, 12, 64, 64), np.float32) for index in range(12)}
SPEECH = {
    "input": np.arange(1, 41)[None],
    "input_lengths": np.array([40]),
    "scales": np.array([0, 1, 0], np.float32),
}
SOUND = {
    "input": np.full((1, 576), 0.1, np.float32),
    "state": np.zeros((2, 1, 128), np.float32),
    "sr": np.array(16000),
}
# The batch and the length, and the inputs that cannot be made up.
TRAINED: dict[str, tuple[tuple[int, int], Feed]] = {
    "distilgpt2-torchscript": ((1, 1), PAST),
    "distilbert-torchscript": ((1, 128), {}),
    "vit-torchscript": ((1, 0), {}),
    "whisper_encoder-torchscript": ((1, 0), {}),
    "piper": ((1, 40), SPEECH),
    "magika_standard_v3_3.onnx": ((1, 0), {}),
    "mnist-cntk.onnx": ((1, 0), {}),
    "silero_vad.onnx": ((1, 1), SOUND),
    "yunet_n_dynamic.onnx": ((1, 320), {}),
}


def cases() -> Iterator[tuple[str, Path, Feed]]:
    for name, batch, length in SIZES:
        path = model_path(name)
        title = f"{name}, batch {batch}" + (f", {length} tokens" if length else "")
        yield title, path, make_feed(tenon.compile(path).inputs, batch, length)
    for name, (sizes, given) in TRAINED.items():
        folder = Path(os.environ.get("TENON_DATA", "")) / "models"
        path = folder / name if name.endswith(".onnx") else FOLDER / name / "model.onnx"
        if not path.exists():
            print(f"skipped {name}: it comes from TENON_DATA or `make test-models`")
            continue
        yield name, path, make_feed(tenon.compile(path).inputs, *sizes) | given


def main() -> None:
    headings = ["model", "1 thread, ms", "× ONNX Runtime", "2 threads, ms", "× ONNX Runtime"]
    table = Table("Other shapes and models", headings)
    for title, path, feed in cases():
        cells = []
        for threads in (1, 2):
            times = compare(path, feed, threads)
            cells += [times["Tenon"] * 1e3, times["ONNX Runtime"] / times["Tenon"]]
        table.row(title, *cells)
