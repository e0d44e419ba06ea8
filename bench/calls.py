"""What Python pays around the arithmetic: one call of a tiny model, and loading a large one."""

from pathlib import Path

import numpy as np
import onnxruntime
import tenon

from bench.measure import Table, race
from bench.models import model_path
from bench.peers import compare

DIGITS = Path(__file__).parents[1] / "examples/digits"


def main() -> None:
    table = Table("Calling and loading from Python", ["", "Tenon", "ONNX Runtime"])
    times = compare(DIGITS / "digits.onnx", {"pixels": np.load(DIGITS / "samples.npy")[:1]}, 1)
    table.row("one digit, µs", *(seconds * 1e6 for seconds in times.values()))
    path = model_path("resnet50")
    loads = {
        "Tenon": lambda: tenon.compile(path),
        "peer": lambda: onnxruntime.InferenceSession(path),
    }
    table.row("ResNet-50 again, ms", *(seconds * 1e3 for seconds in race(loads, rounds=3).values()))
