"""Compiles ONNX models, TOSA programs and tensor algebra to native code."""

from tenon._errors import Error
from tenon._model import Model, compile, load, set_num_threads
from tenon._session import InferenceSession, SessionOptions, get_available_providers
from tenon._values import Value

__version__ = "0.1.0"

__all__ = [
    "Error",
    "InferenceSession",
    "Model",
    "SessionOptions",
    "Value",
    "compile",
    "get_available_providers",
    "load",
    "set_num_threads",
]
