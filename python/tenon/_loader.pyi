from collections.abc import Sequence
from typing import Any

from numpy.typing import NDArray

NUMPY_NAMES: dict[str, str]

def set_default_threads(count: int, /) -> None: ...

class Caller:
    @property
    def inputs(self) -> list[dict[str, Any]]: ...
    @property
    def outputs(self) -> list[dict[str, Any]]: ...

class Function(Caller):
    """An entry point of a loaded library; an empty name is the only one, or `main`."""

    def __init__(self, path: str, name: str, /) -> None: ...
    def call(self, arrays: tuple[object, ...], /) -> list[NDArray[Any]] | None:
        """Gives None unless each array is contiguous and has its storage type."""
    def call_into(
        self, arrays: tuple[object, ...], outputs: tuple[NDArray[Any] | None, ...], /
    ) -> list[NDArray[Any]] | None:
        """The same, with a buffer of its storage type, or None, for each array of the results."""
    def set_threads(self, count: int, /) -> None: ...
    def set_seed(self, seed: int | None, /) -> None: ...
    @property
    def description(self) -> str: ...

class Stream(Caller):
    """That entry point without the inputs and outputs that it holds."""

    def __init__(self, function: Function, /) -> None: ...
    def call(self, arrays: tuple[object, ...], /) -> list[NDArray[Any]] | None: ...
    def copy(self) -> Stream: ...
    def reset(self) -> None: ...
    def reserve(self, length: int, /) -> None: ...
    def truncate(self, length: int, /) -> None: ...
    def length(self) -> int: ...
    def get(self, state: int, /) -> NDArray[Any]: ...
    def set(self, state: int, value: NDArray[Any], /) -> None: ...
    @property
    def states(self) -> list[dict[str, Any]]: ...

def format_name(text: str, rank: int, /) -> str: ...
def permuted_format(format: str, places: Sequence[int], /) -> str:
    """The same arrays, with dimension d as `places[d]`; empty where no format says that."""

def repack(
    arrays: Sequence[NDArray[Any]], stored: str, wanted: str, is_wide: bool, /
) -> list[NDArray[Any]]:
    """Checks and copies. Indices are 64 bits wide where that is asked for or needed."""

def list_entries(arrays: Sequence[NDArray[Any]], format: str, /) -> list[NDArray[Any]]:
    """The coordinates of each dimension, then the values."""

def read_file(
    path: bytes, format: str | None, type: str | None, /
) -> tuple[str, list[NDArray[Any]], bytes]:
    """The format, the arrays, and a warning or nothing."""

def write_file(path: bytes, arrays: Sequence[NDArray[Any]], format: str, /) -> None: ...
def read_onnx_declarations(path: bytes, /) -> dict[str, Any]:
    """`metadata`, and `inputs`, `overridable` and `outputs` as (name, element type, shape)."""

def read_onnx_nodes(path: bytes, /) -> list[tuple[str, str, list[str], list[str]]]:
    """In running order: the name, the operator, what it reads and what it gives."""

def copy_onnx_with_outputs(path: bytes, copy: bytes, outputs: Sequence[str], /) -> None: ...
