"""Tenon on a GPU beside eager PyTorch on the same one, at batch 1.

Both take their input from the host and bring their result back. To time a machine that has no
compiler, run `python -m bench.gpu write FOLDER` here, and `python -m bench.gpu time FOLDER` there.
That takes the models which the folder has, needs only tenon-loader, PyTorch, timm and
transformers, and downloads nothing.
"""

import argparse
import os
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import tenon
import timm
import torch
import transformers
from numpy.typing import NDArray

from bench.measure import Table, race

DECODER = "smollm2-4bit"
CLASSIFIERS = {"resnet50": "resnet50", "mobilenetv2": "mobilenetv2_100"}
NAMES = [*CLASSIFIERS, "minilm", DECODER]
IMAGE = np.random.default_rng(0).standard_normal((1, 3, 224, 224), np.float32)
# MiniLM's sentence; for the decoder a prompt, and the token whose step is timed.
TOKENS = np.random.default_rng(0).integers(1000, 20000, (1, 128))
PAST = TOKENS.size - 1

Call = Callable[[], NDArray[Any]]


def with_tenon(name: str, model: tenon.Model) -> Call:
    mask = np.ones_like(TOKENS)
    if name in CLASSIFIERS:
        return partial(model, IMAGE)
    if name != DECODER:
        return partial(model, TOKENS, mask, mask * 0)
    stream = model.stream()
    stream.run({"input_ids": TOKENS[:, :PAST], "attention_mask": mask[:, :PAST]})

    def step() -> NDArray[Any]:
        stream.truncate(PAST)
        feed = {"input_ids": TOKENS[:, PAST:], "attention_mask": mask}
        return np.asarray(stream.run(feed)["logits"])

    return step


def with_pytorch(name: str, device: str) -> Call:
    """The same layers with random weights, which take the same time. The decoder is in f16."""

    def there(array: NDArray[Any]) -> Any:
        return torch.from_numpy(array).to(device)

    if name in CLASSIFIERS:
        classifier = timm.create_model(CLASSIFIERS[name]).eval().to(device)
        return lambda: classifier(there(IMAGE)).cpu().numpy()
    if name != DECODER:
        sizes = transformers.BertConfig(
            hidden_size=384, num_hidden_layers=6, intermediate_size=1536
        )
        encoder = transformers.BertModel(sizes, add_pooling_layer=False).eval().to(device)
        return lambda: encoder(there(TOKENS))[0].cpu().numpy()
    sizes = transformers.LlamaConfig(
        vocab_size=49152,
        hidden_size=576,
        intermediate_size=1536,
        num_hidden_layers=30,
        num_attention_heads=9,
        num_key_value_heads=3,
        tie_word_embeddings=True,
    )
    decoder = transformers.LlamaForCausalLM(sizes).eval().half().to(device)
    cache = decoder(there(TOKENS[:, :PAST])).past_key_values

    def step() -> NDArray[Any]:
        logits = decoder(there(TOKENS[:, PAST:]), past_key_values=cache).logits
        cache.crop(-1)
        return np.asarray(logits.cpu())

    return step


def write(folder: Path, names: Sequence[str], weights: Any = None) -> None:
    """Each library, and beside it what the CPU gives."""
    from bench.decoding_models import with_float_activations
    from bench.models import model_path

    folder.mkdir(parents=True, exist_ok=True)
    for name in names:
        if name == DECODER:
            source = with_float_activations()
            compile = partial(tenon.compile, source, state="auto", last="logits")
        else:
            compile = partial(tenon.compile, model_path(name), weights=weights)
        np.save(folder / f"{name}.npy", with_tenon(name, compile())())
        oldest_cpu = "x86-64" if os.uname().machine == "x86_64" else "generic"
        compile(device="vulkan", cpu=oldest_cpu).save(folder / f"{name}.so")


def contenders(library: Path, device: str) -> dict[str, Call]:
    name = library.stem
    ours, expected = with_tenon(name, tenon.load(library)), np.load(library.with_suffix(".npy"))
    if not np.linalg.norm(ours() - expected) <= 1e-3 * np.linalg.norm(expected):
        raise AssertionError(f"{name} gives another result on the GPU than on the CPU")
    return {"Tenon": ours, "PyTorch": with_pytorch(name, device)}


def find_gpu() -> str | None:
    """PyTorch's word for it. Tenon is told to take the same one, and so never a software device."""
    for kind in ("cuda", "xpu"):
        if getattr(torch, kind).is_available():
            os.environ.setdefault("TENON_VULKAN_DEVICE", getattr(torch, kind).get_device_name())
            return kind
    print("\nThe suite gpu was skipped: PyTorch finds no GPU.")
    return None


def time_libraries(folder: Path, device: str) -> None:
    title = f"{os.environ['TENON_VULKAN_DEVICE']}, batch 1"
    table = Table(title, ["model", "Tenon, ms", "PyTorch, ms", "× PyTorch"])
    for library in sorted(folder.glob("*.so")):
        with torch.inference_mode():
            ours, theirs = race(contenders(library, device)).values()
        table.row(library.stem, ours * 1e3, theirs * 1e3, theirs / ours)


def main() -> None:
    if device := find_gpu():
        with tempfile.TemporaryDirectory() as folder:
            write(Path(folder), NAMES)
            time_libraries(Path(folder), device)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["write", "time"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--models", nargs="+", choices=NAMES, default=NAMES, help="to write")
    parser.add_argument("--weights", choices=["f16", "int8", "int4"], help="of the float models")
    options = parser.parse_args()
    if options.action == "write":
        write(options.folder, options.models, options.weights)
    elif found := find_gpu():
        time_libraries(options.folder, found)
