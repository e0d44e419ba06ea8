"""Random ONNX graphs on the GPU. One in five has quantised forms alone."""

from fuzz import onnx_check
from fuzz.onnx_quantised_steps import QUANTISED_STEPS
from fuzz.onnx_steps import STEPS


def check(seed: int) -> str | None:
    return onnx_check.check(seed, STEPS if seed % 5 else QUANTISED_STEPS, "vulkan")
