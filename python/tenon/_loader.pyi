from typing import Any

from numpy.typing import NDArray

NUMPY_NAMES: dict[str, str]

def set_default_threads(count: int, /) -> None: ...

class Function:
    """An entry point of a loaded library; an empty name is the only one, or `main`."""

    def __init__(self, path: str, name: str, /) -> None: ...
    def call(self, arrays: tuple[object, ...], /) -> list[NDArray[Any]] | None:
        """Gives None unless each array is contiguous and has its storage type."""
    def set_threads(self, count: int, /) -> None: ...
    @property
    def inputs(self) -> list[dict[str, Any]]: ...
    @property
    def outputs(self) -> list[dict[str, Any]]: ...
    @property
    def description(self) -> str: ...
