"""Between Python's values and the flat arrays that a library takes and gives."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tenon import _loader, _tensor
from tenon._errors import Error

Array = NDArray[Any]

_NATIVE = {"bool", "f16", "f32", "f64"} | {f"{s}{n}" for s in "iu" for n in (8, 16, 32, 64)}
_NATIVE |= {"c64", "c128"}
_SUB_BYTE_BITS = {"i4": 4, "u4": 4, "i2": 2, "u2": 2}


@cache
def _storage(type_name: str) -> np.dtype[Any]:
    name = _loader.NUMPY_NAMES[type_name]
    if type_name in _NATIVE or name == "int64":
        return np.dtype(name)
    return np.dtype({"bf16": "u2", "i4": "i1", "i2": "i1"}.get(type_name, "u1"))


@cache
def dtype_of(type_name: str) -> np.dtype[Any]:
    """The types that NumPy lacks are those of ml_dtypes, or else their bits."""
    try:
        if type_name not in _NATIVE:
            import ml_dtypes  # noqa: F401
        return np.dtype(_loader.NUMPY_NAMES[type_name])
    except (ImportError, TypeError):
        return _storage(type_name)


def _from_dlpack(value: Any, type_name: str) -> Array:
    torch = sys.modules.get("torch")
    if not (torch and isinstance(value, torch.Tensor)):
        return np.from_dlpack(value.detach() if hasattr(value, "detach") else value)
    # A view may keep its sign as a flag, which DLPack drops.
    value = value.detach().resolve_conj().resolve_neg()
    # NumPy takes no type of ml_dtypes through DLPack, so those go as their bits.
    if type_name not in _NATIVE and str(value.dtype) == f"torch.{_loader.NUMPY_NAMES[type_name]}":
        bits = value.view(getattr(torch, f"int{8 * value.element_size()}"))
        return np.from_dlpack(bits).view(dtype_of(type_name))
    return np.from_dlpack(value)


class Labels:
    """The strings of one call. Those that the model does not hold get numbers after its own."""

    def __init__(self, known: Mapping[str, int]) -> None:
        self._known = known
        self.added: dict[str, int] = {}

    def to_array(self, value: object, name: str) -> Array:
        strings = np.asarray(value, dtype=object)
        numbers = [self._number(text, name) for text in strings.flat]
        return np.array(numbers, np.int64).reshape(strings.shape)

    def _number(self, text: object, name: str) -> int:
        if isinstance(text, bytes):
            text = text.decode(errors="backslashreplace")
        if not isinstance(text, str):
            raise Error(f'input "{name}" must hold strings, and has a {type(text).__name__}')
        if text in self._known:
            return self._known[text]
        return self.added.setdefault(text, len(self._known) + len(self.added))


def to_array(value: object, type_name: str, name: str) -> Array:
    """Contiguous, in the type's storage. Only Python's own numbers and lists are converted."""
    dtype = dtype_of(type_name)
    try:
        if isinstance(value, np.ndarray | np.generic) or hasattr(value, "__array_interface__"):
            array = np.asarray(value)
        elif hasattr(value, "__dlpack__"):
            array = _from_dlpack(value, type_name)
        elif hasattr(value, "__array__"):
            array = np.asarray(value)
        else:
            given = np.asarray(value)
            if given.dtype.kind not in ("biufc" if dtype.kind == "c" else "biuf"):
                raise TypeError(f"it is a {type(value).__name__} that does not hold numbers")
            array = given.astype(dtype)
            if dtype.kind in "biu" and not np.array_equal(array, given):
                raise ValueError(f"its values do not fit {dtype}")
    except (TypeError, ValueError, BufferError, RuntimeError, OverflowError) as error:
        raise Error(f'input "{name}" is not an array of {dtype}: {error}') from None
    if array.dtype != dtype and array.dtype.newbyteorder("=") != dtype:
        raise Error(f'input "{name}" has elements of type {array.dtype}, but must have {dtype}')
    array = np.require(array, dtype, ["C", "A"])
    if type_name in _SUB_BYTE_BITS:
        return array.astype(_storage(type_name))
    return array.view(_storage(type_name))


def from_array(array: Array, type_name: str, labels: Sequence[str] | Array = ()) -> Array:
    if type_name in _NATIVE:
        return array
    if type_name == "string":
        return np.asarray(labels, object)[array, ...]
    if type_name in _SUB_BYTE_BITS:
        return array.astype(dtype_of(type_name))
    return array.view(dtype_of(type_name))


@dataclass(frozen=True)
class Value:
    """An input or an output of a model."""

    name: str
    kind: str
    """`tensor`, `sparse`, `sequence`, `optional`, `optional_sequence` or `map`."""
    type: str
    """Of the elements, as the command line spells it: `f32`, `i64`, ..."""
    shape: tuple[int | str | None, ...]
    """A size, the name of a dynamic one, or None."""
    format: str = ""
    arrays: tuple["Value", ...] = ()
    labels: tuple[str, ...] = ()
    is_zipped: bool = False
    """Whether the loader gives this output as dictionaries."""

    @staticmethod
    def parse(fields: dict[str, Any]) -> "Value":
        sizes = zip(fields["shape"], fields["dims"], strict=True)
        return Value(
            fields.get("name", ""),
            fields.get("kind", "tensor"),
            fields["type"],
            tuple(size if size >= 0 else name or None for size, name in sizes),
            fields.get("format", ""),
            tuple(map(Value.parse, fields.get("arrays", ()))),
            tuple(fields.get("labels", ())),
            fields.get("zipped", False),
        )

    def __repr__(self) -> str:
        sizes = ", ".join("?" if size is None else str(size) for size in self.shape)
        kind = "" if self.kind == "tensor" else f" {self.format or self.kind}"
        return f"{self.name}: {self.type}[{sizes}]{kind}"

    @property
    def dtype(self) -> np.dtype[Any]:
        return dtype_of(self.type)

    @property
    def is_plain(self) -> bool:
        """Whether a NumPy array passes as it is."""
        return self.kind == "tensor" and self.type in _NATIVE

    @property
    def holds_rank(self) -> bool:
        """Whether this is the extra output `NAME.rank` of a library with open ranks."""
        return self.kind == "tensor" and self.format == "rank"

    def _to_array(self, value: Any, part: int, labels: Labels) -> Array:
        """For that one of the value's arrays."""
        type_name = self.arrays[part].type
        if type_name == "string":
            return labels.to_array(value, self.name)
        return to_array(value, type_name, self.name)

    def flatten(self, value: Any, labels: Labels) -> list[Array]:
        if self.kind == "tensor":
            return [self._to_array(value, 0, labels)]
        if self.kind == "sparse":
            storage = (self.format, self.type, 32 if self.arrays[1].type == "i32" else 64)
            return list(_tensor.arrays_in(value, storage, len(self.shape), self.name))
        if self.kind == "sequence":
            return self._flatten_sequence(value, labels)
        if self.kind == "map":
            return self._flatten_map(value, labels)
        present = np.array(value is not None)
        if self.kind == "optional_sequence":
            return [present, *self._flatten_sequence([] if value is None else value, labels)]
        if value is None:
            sizes = [size if isinstance(size, int) else 0 for size in self.arrays[1].shape]
            return [present, np.zeros(sizes, _storage(self.type))]
        return [present, self._to_array(value, 1, labels)]

    def _flatten_map(self, value: Any, labels: Labels) -> list[Array]:
        # A batch of one row, as scikit-learn's DictVectorizer takes it.
        if isinstance(value, list) and len(value) == 1:
            [value] = value
        if not isinstance(value, Mapping):
            raise Error(f'input "{self.name}" must be one dictionary')
        sides = (list(value.keys()), list(value.values()))
        return [self._to_array(side, part, labels) for part, side in enumerate(sides)]

    def _flatten_sequence(self, value: Any, labels: Labels) -> list[Array]:
        if not isinstance(value, list | tuple):
            raise Error(f'input "{self.name}" must be a list of arrays')
        items = [self._to_array(item, -2, labels) for item in value]
        if len({item.ndim for item in items}) > 1:
            raise Error(f'the arrays of input "{self.name}" must have one rank')
        rank = items[0].ndim if items else len(self.shape)
        sizes = np.array([item.shape for item in items], np.int64).reshape(len(items), rank)
        return [np.concatenate([np.empty(0, _storage(self.type)), *map(np.ravel, items)]), sizes]

    def assemble(self, arrays: Iterator[Array], labels: Labels) -> Any:
        if self.is_plain or self.is_zipped:
            return next(arrays)
        texts = (*self.labels, *labels.added) if labels.added else self.labels
        parts = [from_array(next(arrays), part.type, texts) for part in self.arrays]
        if self.kind == "sparse":
            return _tensor.result_of(self.format, parts)
        if self.kind.startswith("optional") and not parts.pop(0):
            return None
        if self.kind.endswith("sequence"):
            elements, sizes = parts
            pieces = np.split(elements, np.cumsum(sizes.prod(axis=1)))
            return [piece.reshape(shape) for piece, shape in zip(pieces, sizes, strict=False)]
        if self.kind == "map":
            keys = parts[0].tolist()
            if parts[1].ndim == 1:
                return dict(zip(keys, parts[1].tolist(), strict=True))
            rows = parts[1].reshape(-1, len(keys)).tolist()
            return [dict(zip(keys, row, strict=True)) for row in rows]
        return parts[0]
