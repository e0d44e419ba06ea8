"""What a model and a stream have in common: arguments by place or name, and their results."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from tenon._errors import Error
from tenon._values import Array, Labels, Value, from_array

NativeCall = Callable[[tuple[object, ...]], list[Array] | None]


class Caller(ABC):
    inputs: tuple[Value, ...]
    outputs: tuple[Value, ...]

    def _declare(self, inputs: Sequence[dict[str, Any]], given: Sequence[dict[str, Any]]) -> None:
        self.inputs = tuple(map(Value.parse, inputs))
        outputs = tuple(map(Value.parse, given))
        self.outputs = tuple(value for value in outputs if not value.holds_rank)
        self._open_ranks = [value.name for value in outputs if value.holds_rank]
        # All values that have strings list the same ones.
        strings = max((value.labels for value in self.inputs + outputs), key=len, default=())
        self._labels = {text: number for number, text in enumerate(strings)}
        self._input_names = [value.name for value in self.inputs]
        self._output_names = [value.name for value in self.outputs]
        self._takes_plain = all(value.is_plain for value in self.inputs)
        # Whether the loader gives one object for each output, and those of them to convert.
        self._is_direct = self._takes_plain and not self._open_ranks
        self._is_direct &= all(value.kind == "tensor" or value.is_zipped for value in outputs)
        self._converted = [
            (place, value.type, np.array(strings, object))
            for place, value in enumerate(outputs)
            if not (value.is_plain or value.is_zipped)
        ]

    def __call__(self, /, *arguments: Any, **keywords: Any) -> Any:
        """Gives one array, or a tuple of them."""
        if keywords:
            if len(arguments) > len(self.inputs):
                raise self._wrong_count(arguments)
            given = dict(zip(self._input_names, arguments, strict=False))
            for name in given.keys() & keywords.keys():
                raise Error(f'input "{name}" is given twice')
            results = self._call_by_name(given | keywords)
        else:
            results = self._call(arguments)
        return results[0] if len(results) == 1 else tuple(results)

    def run(self, inputs: Mapping[str, Any]) -> dict[str, Any]:
        """Takes and gives values by name."""
        return dict(zip(self._output_names, self._call_by_name(inputs), strict=True))

    @abstractmethod
    def _call(self, arguments: tuple[Any, ...]) -> list[Any]: ...

    @abstractmethod
    def _call_by_name(self, given: Mapping[str, Any]) -> list[Any]: ...

    def _signature(self) -> str:
        inputs, outputs = (", ".join(map(repr, side)) for side in (self.inputs, self.outputs))
        return f"({inputs}) -> ({outputs})"

    def _wrong_count(self, arguments: Sequence[Any]) -> Error:
        names = ", ".join(self._input_names)
        return Error(f"the model takes {len(self.inputs)} inputs ({names}), not {len(arguments)}")

    def _in_order(self, given: Mapping[str, Any]) -> tuple[Any, ...]:
        try:
            if len(given) == len(names := self._input_names):
                return (given[names[0]],) if len(names) == 1 else tuple([given[n] for n in names])
        except KeyError:
            pass
        except TypeError:
            raise Error("the inputs must be a mapping from names to values") from None
        for name in given:
            if name not in self._input_names:
                known = ", ".join(self._input_names)
                raise Error(f'there is no input "{name}"; the model has {known}')
        for value in self.inputs:
            if value.name not in given and not value.kind.startswith("optional"):
                raise Error(f'input "{value.name}" is missing')
        return tuple(given.get(name) for name in self._input_names)

    def _call_native(self, call: NativeCall, arguments: tuple[Any, ...]) -> list[Any]:
        """Most calls need no conversion, and for a small model each step here shows."""
        arrays = call(arguments) if self._takes_plain else None
        if self._is_direct and arrays is not None:
            for place, type_name, strings in self._converted:
                arrays[place] = from_array(arrays[place], type_name, strings)
            return arrays
        if len(arguments) != len(self.inputs):
            raise self._wrong_count(arguments)
        labels = Labels(self._labels)
        if arrays is None:
            pairs = zip(self.inputs, arguments, strict=True)
            arrays = call(tuple(array for value, x in pairs for array in value.flatten(x, labels)))
        assert arrays is not None
        remaining = iter(arrays)
        results = [value.assemble(remaining, labels) for value in self.outputs]
        if not self._open_ranks:
            return results
        ranks = dict(zip(self._open_ranks, remaining, strict=True))
        return [
            y.reshape(y.shape[y.ndim - ranks[f"{name}.rank"] :]) if f"{name}.rank" in ranks else y
            for name, y in zip(self._output_names, results, strict=True)
        ]
