"""Libraries for the GPU, watched by `spirv-val` and by Vulkan's validation layers."""

import functools
import gc
import re
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import onnx
import pytest
import tenon
from products import need, tenon_command

MAGIC, VERSION = 0x07230203, 0x10600
COOPERATIVE = b"SPV_KHR_cooperative_matrix"


@pytest.fixture(autouse=True)
def silent_layers(monkeypatch, capfd):
    need("spirv-val")
    monkeypatch.setenv("VK_INSTANCE_LAYERS", "VK_LAYER_KHRONOS_validation")
    yield
    # Unloading a library closes its device, and the layers then list what it has leaked.
    gc.collect(0)
    assert not re.findall(r"Validation (?:Error|Warning).*", "".join(capfd.readouterr()))


def shaders_in(library):
    """Each follows the number of its words."""
    contents = Path(library).read_bytes()
    words = np.frombuffer(contents, np.uint32, len(contents) // 4)
    starts = np.flatnonzero((words[:-1] == MAGIC) & (words[1:] == VERSION))
    return {words[start : start + words[start - 1]].tobytes() for start in starts}


@functools.cache
def validator_knows_matrices():
    version = subprocess.check_output(["spirv-val", "--version"], text=True)
    return tuple(map(int, re.search(r"(\d{4})\.(\d+)", version).groups())) >= (2023, 4)


@functools.cache
def validate(shader):
    if COOPERATIVE not in shader or validator_knows_matrices():
        command = ["spirv-val", "--target-env", "vulkan1.3", "-"]
        result = subprocess.run(command, input=shader, capture_output=True)
        assert result.returncode == 0, result.stderr.decode()


def validated(compiled):
    with tempfile.TemporaryDirectory() as folder:
        compiled.save(f"{folder}/m.so")
        shaders = shaders_in(f"{folder}/m.so")
    assert shaders
    for shader in shaders:
        validate(shader)
    return compiled


def on_gpu(source, **options):
    """All of its arithmetic has to be there."""
    compiled = validated(tenon.compile(source, device="vulkan", **options))
    assert "cpu_parts" not in compiled.description
    return compiled


def schedule_of(model, *options):
    with tempfile.NamedTemporaryFile(suffix=".onnx") as file:
        onnx.save(model, file.name)
        arguments = [file.name, "--device=vulkan", "--emit=schedule", *options]
        return tenon_command("compile", *arguments).stdout
