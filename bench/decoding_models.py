"""Decoders as their exporters write them, made once."""

import os
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import onnx

from bench.models import FOLDER, made_once
from bench.quantised_models import four_bits, halve, quantise_dynamically

SMOLLM = "HuggingFaceTB/SmolLM2-135M-Instruct"
WHISPER = "openai/whisper-tiny"
T5 = "google-t5/t5-small"

# Optimum needs an older transformers than the other suites, so it has its own environment.
EXPORTERS = Path(os.environ.get("TENON_EXPORTERS", Path(__file__).parents[1] / "build/exporters"))


def _exported(name: str, python: str, arguments: Callable[[Path], list[str]]) -> Path:
    folder = FOLDER / name
    if not folder.exists():
        print(f"making {folder}", file=sys.stderr)
        unfinished = FOLDER / f"{name}.partial"
        command = [python, "-m", *arguments(unfinished)]
        subprocess.run(command, check=True, stdout=sys.stderr)
        unfinished.rename(folder)
    return folder


def from_optimum(repository: str, task: str) -> Path:
    command = ["optimum.exporters.onnx", f"--model={repository}", f"--task={task}-with-past"]
    name = repository.rpartition("/")[2].lower()
    python = str(EXPORTERS / "bin/python")
    return _exported(name, python, lambda folder: [*command, "--no-post-process", str(folder)])


def _from_genai() -> Path:
    command = ["onnxruntime_genai.models.builder", "-m", SMOLLM, "-p", "int4", "-e", "cpu"]
    options = ["--extra_options", "hf_token=false"]
    folder = _exported(
        "smollm2-genai",
        sys.executable,
        lambda out: [*command, "-o", str(out), "-c", str(out / "cache"), *options],
    )
    return folder / "model.onnx"


def with_float_activations() -> Path:
    """The same 4-bit weights as for a GPU: no `accuracy_level` rounds activations to bytes."""

    def convert(path: Path) -> None:
        model = onnx.load(_from_genai())
        for node in model.graph.node:
            for attribute in node.attribute:
                if attribute.name == "accuracy_level":
                    attribute.i = 0
        onnx.save(model, path)

    return made_once("smollm2-genai-float", convert)


def _smollm() -> Path:
    return from_optimum(SMOLLM, "text-generation") / "model.onnx"


def _converted(name: str, convert: Callable[[Path, Path], None]) -> Path:
    return made_once(name, lambda path: convert(_smollm(), path))


LANGUAGE_MODELS: dict[str, Callable[[], Path]] = {
    "smollm2-f32": _smollm,
    "smollm2-f16": partial(_converted, "smollm2-f16", halve),
    "smollm2-int8": partial(_converted, "smollm2-int8", quantise_dynamically),
    "smollm2-4bit": partial(_converted, "smollm2-4bit", partial(four_bits, accuracy_level=4)),
    "smollm2-genai": _from_genai,
}

# Each is a folder with an encoder, a decoder for the first step and one for the others.
ENCODER_DECODERS: dict[str, Callable[[], Path]] = {
    "whisper-tiny": partial(from_optimum, WHISPER, "automatic-speech-recognition"),
    "t5-small": partial(from_optimum, T5, "text2text-generation"),
}
