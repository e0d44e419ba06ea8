"""Runs libFuzzer on each parser: `python -m fuzz.parsers BUILD SECONDS [EXTENSION...]`."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx

from fuzz.onnx_steps import random_graph

ROOT = Path(__file__).parents[1]
EXTENSIONS = ["npy", "pb", "mtx", "tns", "onnx", "ta", "mlir"]
OLD_TOSA = """func.func @f(%x: tensor<2x3xf32>) -> tensor<6xf32> {
  %c = "tosa.const"() {value = dense<2.0> : tensor<3xf32>} : () -> tensor<3xf32>
  %m = tosa.mul %x, %c {shift = 0 : i8} : (tensor<2x3xf32>, tensor<3xf32>) -> tensor<2x3xf32>
  %r = tosa.reshape %m {new_shape = array<i64: 6>} : (tensor<2x3xf32>) -> tensor<6xf32>
  return %r : tensor<6xf32>
}"""


def seed(corpus: Path, extension: str) -> None:
    corpus.mkdir(parents=True, exist_ok=True)
    for folder in ("examples", "test/lit"):
        for path in (ROOT / folder).rglob(f"*.{extension}"):
            shutil.copy(path, corpus)
    array = np.arange(6, dtype=np.float32).reshape(2, 3)
    if extension == "npy":
        np.save(corpus / "small.npy", array.T)
    elif extension == "pb":
        onnx.save_tensor(onnx.numpy_helper.from_array(array), corpus / "small.pb")
    elif extension == "tns":
        (corpus / "small.tns").write_text("# a comment\n1 2 3 1.5\n2 1 1 -2e3\n")
    elif extension == "mlir":
        (corpus / "old.mlir").write_text(OLD_TOSA)
    elif extension == "onnx":
        for graph in map(random_graph, range(8)):
            onnx.save(graph.model(graph.results[3:5]), corpus / f"{len(graph.values)}.onnx")


def main() -> int:
    build, seconds, failures = Path(sys.argv[1]), sys.argv[2], 0
    for extension in sys.argv[3:] or EXTENSIONS:
        corpus = build / "corpus" / extension
        seed(corpus, extension)
        limits = [
            f"-max_total_time={seconds}",
            "-timeout=10",
            "-max_len=4096",
            "-rss_limit_mb=4096",
        ]
        result = subprocess.run(
            [build / "bin/tenon-fuzz-parser", corpus, f"-artifact_prefix={corpus}-", *limits],
            env=os.environ | {"TENON_PARSER": extension},
            stderr=subprocess.PIPE,
            text=True,
            errors="replace",
            check=False,
        )
        lines = [line for line in result.stderr.splitlines() if not line[1:2].isdigit()]
        print(
            f"{extension}:", "\n".join(lines[-70:]) if result.returncode else lines[-1], flush=True
        )
        failures += result.returncode != 0
    return failures > 0


if __name__ == "__main__":
    sys.exit(main())
