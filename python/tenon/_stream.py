"""A model's state, kept in the library between calls."""

import operator
from collections.abc import Iterator, Mapping
from typing import Any, NoReturn

from tenon import _loader
from tenon._calls import Caller
from tenon._errors import Error
from tenon._values import Array, Value, from_array, to_array


def _check_length(length: int) -> int:
    try:
        if abs(operator.index(length)) < 2**63:
            return operator.index(length)
    except TypeError:
        pass
    raise Error(f"a length is an integer of 64 bits, not {length!r}")


class State(Mapping[str, Array]):
    """A stream's values, by the names of their inputs or variables. Reading and setting copy."""

    def __init__(self, native: _loader.Stream) -> None:
        self._native = native
        values = map(Value.parse, native.states)
        self._places = {value.name: (number, value.type) for number, value in enumerate(values)}

    def __getitem__(self, name: str) -> Array:
        number, type_name = self._places[name]
        return from_array(self._native.get(number), type_name)

    def __setitem__(self, name: str, value: Any) -> None:
        if name not in self._places:
            raise Error(f'there is no state "{name}"; the model has {", ".join(self._places)}')
        number, type_name = self._places[name]
        self._native.set(number, to_array(value, type_name, name))

    def update(self, values: Mapping[str, Any]) -> None:
        for name, value in values.items():
            self[name] = value

    def __contains__(self, name: object) -> bool:
        return name in self._places

    def __iter__(self) -> Iterator[str]:
        return iter(self._places)

    def __len__(self) -> int:
        return len(self._places)


class Stream(Caller):
    """Calls a model, and holds its state in between. `Model.stream` makes one.

    A call that fails leaves it as it was. Different streams run at the same time.
    """

    __module__ = "tenon"

    def __init__(self, native: _loader.Stream) -> None:
        self._native = native
        self._state = State(native)
        self._declare(native.inputs, native.outputs)

    @property
    def state(self) -> State:
        return self._state

    @property
    def length(self) -> int:
        """Of the longest state that grows."""
        return self._native.length()

    def reset(self) -> None:
        """Makes it as new, but keeps its memory."""
        self._native.reset()

    def copy(self) -> "Stream":
        return Stream(self._native.copy())

    def truncate(self, length: int) -> None:
        """Keeps the first `length` positions of each state that grows."""
        self._native.truncate(_check_length(length))

    def reserve(self, length: int) -> None:
        """Makes room for `length` positions, so that no call has to."""
        self._native.reserve(_check_length(length))

    def __copy__(self) -> "Stream":
        return self.copy()

    def __deepcopy__(self, _: object) -> "Stream":
        return self.copy()

    def __reduce__(self) -> NoReturn:
        raise TypeError("a stream does not pickle; pickle its model and dict(stream.state)")

    def __repr__(self) -> str:
        return f"<tenon.Stream {self._signature()}>"

    def _call(self, arguments: tuple[Any, ...]) -> list[Any]:
        return self._call_native(self._native.call, arguments)

    def _call_by_name(self, given: Mapping[str, Any]) -> list[Any]:
        try:
            arguments = self._in_order(given)
        except Error:
            for name in given if isinstance(given, Mapping) else ():
                if name in self._state:
                    raise Error(f'"{name}" is held by the stream; set it in its `state`') from None
            raise
        return self._call(arguments)
