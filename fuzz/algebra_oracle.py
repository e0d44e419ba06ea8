"""The language's rules, on dense NumPy arrays with one axis for each label.

NaN marks a value that the language leaves open, such as a missing entry times infinity, or one so
large that rounding would decide it. Which entries there are is never open.
"""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Subscripts = tuple[Any, ...]
"""Labels, positions, and those that are `Computed`."""

LABELS = "ijklrp"
REALS = ["int", "long", "float", "double"]
# The type of each one's parts. An imaginary number takes its neighbour's, as any number does.
COMPLEX = {"complex": "double", "complex<float>": "float", "imaginary": None}
INTEGERS = ("int", "long")
REDUCTIONS = ("SUM", "MIN", "MAX", "argmin", "argmax")
LARGEST = 1e5
IDENTITIES = {"+": 0, "*": 1, "min": np.inf, "max": -np.inf, "any": 0}
ADDS: dict[str, Any] = {
    "+": np.add,
    "*": np.multiply,
    "min": np.minimum,
    "max": np.maximum,
    "any": np.maximum,
}
# Those of the first kind leave an integer one.
EXACT: dict[str, Any] = {
    "neg": np.negative,
    "abs": abs,
    "real": np.real,
    "imag": np.imag,
    "conj": np.conj,
}
FUNCTIONS = EXACT | {"tanh": np.tanh, "exp": np.exp, "sin": np.sin, "cos": np.cos}
# These magnify a rounding error, so they are drawn for exact operands alone.
SENSITIVE: dict[str, Any] = {
    name: getattr(np, name.replace("a", "arc", name.startswith("a")))
    for name in ("sqrt", "log", "tan", "sinh", "cosh", "asin", "acos", "atan", "floor", "ceil")
}
TAKE_COMPLEX = ("sqrt", "log", "tan", "sinh", "cosh", "asin", "acos", "atan")
OF_TWO: dict[str, Any] = {"mod": np.mod, "atan2": np.arctan2, "complex": lambda a, b: a + 1j * b}
COORDINATES = ("firsti", "firstj", "secondi", "secondj")
CONDITIONS: dict[str, Any] = {
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
    "==": np.equal,
    "!=": np.not_equal,
    "and": np.logical_and,
    "or": np.logical_or,
}
MULS: dict[str, Any] = {
    "*": np.multiply,
    "+": np.add,
    "-": np.subtract,
    "min": np.minimum,
    "max": np.maximum,
    "first": lambda a, b: a + np.zeros_like(b),
    "second": lambda a, b: b + np.zeros_like(a),
    "pair": lambda a, b: np.ones_like(a + b),
}


@dataclass(frozen=True)
class Computed:
    """A multiple of a label plus a number and perhaps another label, or else a lookup."""

    label: str
    shift: int = 0
    table: str = ""
    step: int = 1
    other: str = ""
    sign: int = 1

    def __str__(self) -> str:
        if self.table:
            return f"{self.table}[{self.label}]"
        multiple = f"{self.step}*" * (self.step != 1) + self.label
        other = f"{'+' if self.sign > 0 else '-'}{self.other}" * bool(self.other)
        return f"{multiple}{other}{self.shift:+}"


@dataclass
class Node:
    """`op` is access, number, label, neg, a binary operator, a function or a reduction."""

    op: str
    operands: tuple["Node", ...] = ()
    name: str = ""
    subscripts: Subscripts = ()
    number: complex = 0
    semiring: tuple[str, ...] = ()

    def __str__(self) -> str:
        if self.op == "access":
            return self.name + (f"[{','.join(map(str, self.subscripts))}]" * bool(self.subscripts))
        if self.op in ("number", "label"):
            return self.name or repr(self.number)
        if self.op in CONDITIONS:
            return "(({}) {op} ({}))".format(*self.operands, op=self.op)
        if self.op == "not":
            return f"(not {self.operands[0]})"
        parts = [f"({x})" if x.is_binary else str(x) for x in self.operands]
        if self.op == "neg":
            return f"-{parts[0]}"
        if not self.is_binary:
            listed = [f"{{{','.join(self.subscripts)}}}"] * bool(self.subscripts)
            return f"{self.op}({', '.join([*map(str, self.operands), *listed])})"
        if self.operands[0].is_sum == self.is_sum or self.is_sum:
            parts[0] = str(self.operands[0])
        operator = f"@({','.join(self.semiring)})" if self.op == "@" else self.op
        return f"{parts[0]} {operator} {parts[1]}"

    @property
    def is_sum(self) -> bool:
        return self.op in ("+", "-")

    @property
    def is_binary(self) -> bool:
        return self.op in ("+", "-", "*", ".*", "/", "@")

    def labels(self) -> set[str]:
        if self.op == "access":
            return {
                label
                for s in self.subscripts
                if not isinstance(s, int)
                for label in (s if isinstance(s, str) else s.label + s.other)
            }
        if self.op == "label":
            return {self.name}
        inner = {label for x in self.operands for label in x.labels()}
        if self.op in REDUCTIONS:
            return inner - set(self.subscripts) if self.subscripts else set()
        return inner


@dataclass
class Tensor:
    values: Array
    stored: Array
    type: str
    format: str


@dataclass
class Value:
    """`values` is right everywhere; `counts` says where it need not be zero."""

    labels: set[str]
    values: Array
    counts: Array
    stored: Array
    type: str | None


def levels_of(format: str, rank: int) -> list[tuple[str, int]]:
    """(kind, dimension) for each level."""
    named = {
        "Dense": ["D"] * rank,
        "CSF": ["CU"] * rank,
        "DCSR": ["CU"] * rank,
        "COO": ["CN"] + ["S"] * (rank - 1),
        "CSC": ["D:1", "CU:0"],
        "ModeGeneric": ["CN", "S", "D"],
    }
    is_rows = format in ("CSR", "ELL") or format.startswith("BCSR")
    parts = ["D", "CU"] if is_rows else named.get(format, format.split(","))
    return [(p.split(":")[0], int(p.split(":")[1]) if ":" in p else n) for n, p in enumerate(parts)]


def filled_out(stored: Array, format: str) -> Array:
    """With the zeros that complete blocks and dense levels."""
    if format == "Dense":
        return np.ones_like(stored)
    stored = stored.copy()
    if format.startswith("BCSR"):
        rows, columns = map(int, format[5:-1].split(","))
        for i, j in np.argwhere(stored) // (rows, columns) * (rows, columns):
            stored[i : i + rows, j : j + columns] = True
    for kind, dimension in reversed(levels_of(format, stored.ndim)):
        if kind != "D":
            break
        stored |= stored.any(axis=dimension, keepdims=True)
    return stored


def common_type(x: Value, y: Value) -> str | None:
    if x.type in COMPLEX or y.type in COMPLEX:
        parts = {COMPLEX.get(z.type, z.type) for z in (x, y) if z.type}
        return "complex<float>" if "float" in parts and "double" not in parts else "complex"
    if x.type and y.type:
        return max(x.type, y.type, key=REALS.index)
    number, other = (y, x) if x.type else (x, y)
    return "double" if other.type in INTEGERS and (number.values % 1).any() else other.type


def axes(labels: Collection[str]) -> tuple[int, ...]:
    return tuple(LABELS.index(label) for label in labels)


@dataclass
class Oracle:
    visits: dict[str, Array]
    """The coordinates that each label visits."""
    tensors: dict[str, Tensor] = field(default_factory=dict)
    largest: float = 1

    def shape(self, labels: Collection[str]) -> list[int]:
        return [len(self.visits[label]) if label in labels else 1 for label in LABELS]

    def make(
        self, labels: Collection[str], values: Any, counts: Any, stored: Any, type: str | None
    ) -> Value:
        shape = self.shape(labels)
        values = np.asarray(values, complex) if type in COMPLEX else np.real(values) * 1.0
        values = np.broadcast_to(values, shape)
        is_open = abs(values) > LARGEST
        is_finite = type in (*INTEGERS, *COMPLEX) or np.isfinite(values)
        values = np.where(is_open & is_finite, np.nan, values)
        self.largest = np.max(abs(values), where=np.isfinite(values), initial=self.largest)
        spread = [np.broadcast_to(flags, shape) for flags in (counts, stored)]
        return Value(set(labels), values, spread[0], spread[1], type)

    def place(self, subscript: Any) -> Array:
        if isinstance(subscript, int):
            return np.full(self.shape(""), subscript)
        if isinstance(subscript, str):
            return np.reshape(self.visits[subscript], self.shape(subscript))
        shift = subscript.shift + subscript.sign * self.place(subscript.other or 0)
        at: Array = self.place(subscript.label) * subscript.step + shift
        return self.tensors[subscript.table].values[at].astype(int) if subscript.table else at

    def read(self, node: Node) -> Value:
        tensor, places = self.tensors[node.name], [*map(self.place, node.subscripts)]
        inside = np.array(True)
        for axis, size in enumerate(tensor.values.shape):
            inside = inside & (places[axis] >= 0) & (places[axis] < size)
            places[axis] = places[axis].clip(0, size - 1)
        values = np.where(inside, tensor.values[tuple(places)], 0)
        stored = tensor.stored[tuple(places)] & (inside | (tensor.format == "Dense"))
        return self.make(node.labels(), values, stored, stored, tensor.type)

    def sum(self, x: Value, labels: set[str]) -> Value:
        along: dict[str, Any] = {"axis": axes(labels & x.labels), "keepdims": True}
        if not along["axis"]:
            return x
        parts = x.values.sum(**along), x.counts.any(**along), x.stored.any(**along)
        return self.make(x.labels - labels, *parts, x.type)

    def add(self, op: str, x: Value, y: Value) -> Value:
        values = MULS[op](x.values, y.values)
        flags = x.counts | y.counts, x.stored | y.stored
        return self.make(x.labels | y.labels, values, *flags, common_type(x, y))

    def terms(self, node: Node, outside: set[str], summed: set[str]) -> Value:
        def term(part: Node) -> Value:
            return self.sum(self.evaluate(part, outside), summed)

        if not node.is_sum:
            return term(node)
        return self.add(
            node.op, self.terms(node.operands[0], outside, summed), term(node.operands[1])
        )

    def product(self, node: Node, outside: set[str]) -> Value:
        left, right = node.operands
        x = self.evaluate(left, outside | right.labels())
        y = self.evaluate(right, outside | left.labels())
        labels, type = x.labels | y.labels, common_type(x, y)
        shared = (x.labels & y.labels) - outside
        if node.op == "/":
            quotient = np.where(
                np.isfinite(y.values) & (abs(y.values) > 0.1), x.values / y.values, np.nan
            )
            quotient = np.trunc(quotient) if type in INTEGERS else quotient
            return self.make(labels, np.where(x.counts, quotient, 0), x.counts, x.stored, type)
        both = x.stored & y.stored
        if node.op != "@":
            values = x.values * y.values
            values = np.where(np.isfinite(values), values, np.nan)
            result = self.make(labels, values, x.counts & y.counts, both, type)
            return self.sum(result, shared) if node.op == "*" else result
        type = type or "double"
        if (mul := node.semiring[-1]) in COORDINATES:
            side = left if mul.startswith("first") else right
            own = [*dict.fromkeys(s for s in side.subscripts if isinstance(s, str))]
            type, values = "long", self.place(own[0 if mul.endswith("i") else -1])
        else:
            values = MULS[node.semiring[-1]](x.values, y.values)
        if len(node.semiring) == 1:
            return self.make(labels, np.where(both, values, 0), both, both, type)
        add = node.semiring[0]
        along: dict[str, Any] = {"axis": axes(shared), "keepdims": True}
        terms = self.make(labels, np.where(both, values, 0), both, both, type).values
        values = ADDS[add].reduce(terms, initial=IDENTITIES[add], where=both, **along)
        stored = both.any(**along)
        return self.make(labels - shared, values, stored | bool(IDENTITIES[add]), stored, type)

    def reduction(self, node: Node, outside: set[str]) -> Value:
        [operand], listed = node.operands, set(node.subscripts)
        own = listed or set(LABELS)
        is_stored = operand.op == "stored"
        if node.op == "SUM" and not is_stored:
            return self.terms(operand, outside - own, own)
        x = self.evaluate(
            operand.operands[0] if is_stored else operand, outside | listed if listed else set()
        )
        if node.op == "SUM":
            return self.sum(
                replace(x, values=np.where(x.stored, x.values, 0), counts=x.stored), own
            )
        add, along = node.op[-3:].lower(), axes(own & x.labels)
        counts = x.stored | (not is_stored or not along)
        values = np.where(counts, x.values, IDENTITIES[add])
        found = counts.any(along, keepdims=True)
        if node.op.startswith("arg"):
            [label] = own
            best = self.visits[label][getattr(np, node.op)(values, *along, keepdims=True)]
            return self.make(x.labels - own, np.where(found, best, -1), True, True, "long")
        values = ADDS[add].reduce(values, along, initial=IDENTITIES[add], keepdims=True)
        return self.make(x.labels - own, values, True, found, x.type)

    def where(self, condition: Value, x: Value, y: Value) -> Value:
        def choose(field: str) -> Array:
            # The number 0 is no entry.
            first, second = (getattr(z, field) * bool(z.type or z.values.any()) for z in (x, y))
            return np.asarray(np.where(condition.values != 0, first, second))

        labels = condition.labels | x.labels | y.labels
        chosen = np.where(condition.values != 0, x.values, y.values)
        return self.make(labels, chosen, choose("counts"), choose("stored"), common_type(x, y))

    def function(self, name: str, x: Value) -> Value:
        values, type = (FUNCTIONS | SENSITIVE)[name](x.values), x.type
        if type in COMPLEX and name in ("abs", "real", "imag"):
            type = COMPLEX[type]
        elif type in INTEGERS and name not in (*EXACT, "floor", "ceil"):
            type = "double"
        # Rounding decides the sine of a large number, and the sign of a zero a side of a cut.
        if name in ("sin", "cos") or (x.type in COMPLEX and name not in EXACT):
            values = np.where(abs(x.values) < 8, values, np.nan)
        if name in ("sqrt", "log"):
            values = np.where((x.values.imag == 0) & (x.values.real < 0), np.nan, values)
        values = np.where(np.isnan(x.values), np.nan, values)
        everywhere = name in ("exp", "log", "cos", "acos", "cosh")
        return self.make(x.labels, values, x.counts | everywhere, x.stored | everywhere, type)

    def power(self, x: Value, y: Value) -> Value:
        is_whole = not y.type and y.values.item() in range(9)
        type = x.type if is_whole else common_type(x, y)
        everywhere = bool(y.type) or y.values.item() <= 0
        flags = x.counts | everywhere, x.stored | everywhere
        type = "double" if type in INTEGERS and not is_whole else type
        return self.make(x.labels | y.labels, x.values**y.values, *flags, type)

    def function_of_two(self, name: str, x: Value, y: Value) -> Value:
        labels, values, type = (
            x.labels | y.labels,
            OF_TWO[name](x.values, y.values),
            common_type(x, y),
        )
        if name == "mod":
            return self.make(labels, np.where(x.stored, values, 0), x.stored, x.stored, type)
        type = "double" if type in INTEGERS else type
        if name == "complex":
            type = "complex<float>" if type == "float" else "complex"
        return self.make(labels, values, x.counts | y.counts, x.stored | y.stored, type)

    def evaluate(self, node: Node, outside: set[str]) -> Value:
        if node.op == "access":
            return self.read(node)
        if node.op == "number":
            type = "imaginary" if isinstance(node.number, complex) else None
            return self.make(set(), node.number, True, True, type)
        if node.op == "label":
            return self.make(node.name, self.place(node.name), True, True, "long")
        if node.op in REDUCTIONS:
            return self.reduction(node, outside)
        if node.is_binary and not node.is_sum:
            return self.product(node, outside)
        x, *rest = [self.evaluate(operand, outside) for operand in node.operands]
        if node.op in CONDITIONS:
            holds = CONDITIONS[node.op](x.values, rest[0].values)
            return self.make(x.labels | rest[0].labels, holds, holds, holds, "int")
        if node.op == "not":
            return self.make(x.labels, x.values == 0, x.values == 0, x.values == 0, "int")
        if node.op == "where":
            return self.where(x, *rest)
        if node.op == "pow":
            return self.power(x, rest[0])
        if node.op in OF_TWO:
            return self.function_of_two(node.op, x, rest[0])
        if node.op in ("min", "max") and rest[0].type is None:
            result = self.add(node.op, x, rest[0])
            stays_zero = MULS[node.op](0, rest[0].values).item() == 0
            return replace(result, counts=x.counts, stored=x.stored) if stays_zero else result
        if rest:
            return self.add(node.op, x, rest[0])
        return self.function(node.op, x)

    def value_of(self, node: Node, kept: set[str]) -> Value:
        with np.errstate(all="ignore"):
            return self.terms(node, kept, set(LABELS) - kept)

    def scatter(self, target: Node, op: str, x: Value) -> None:
        """With `=`, no two values have the same place."""
        tensor, shape = self.tensors[target.name], self.shape(target.labels())
        places = [np.broadcast_to(self.place(s), shape) for s in target.subscripts]
        inside = np.ones(shape, bool)
        for place, size in zip(places, tensor.values.shape, strict=True):
            inside &= (place >= 0) & (place < size)
        at = tuple(place[inside] for place in places)
        values, counts, stored = (
            np.broadcast_to(array, shape)[inside] for array in (x.values, x.counts, x.stored)
        )
        if tensor.format != "Dense":
            values = np.where(stored, values, np.where(counts, np.nan, 0))
        if op == "=":
            tensor.values[at] = 0
        with np.errstate(all="ignore"):
            np.add.at(tensor.values, at, -values if op == "-=" else values)
        np.logical_or.at(tensor.stored, at, stored)
        tensor.values[~tensor.stored] = 0
        tensor.stored = filled_out(tensor.stored, tensor.format)

    def assign(
        self, target: Node, op: str, node: Node, mask: str | None = None, complement: bool = False
    ) -> None:
        tensor = self.tensors[target.name]
        x = self.value_of(node, target.labels())
        if any(isinstance(subscript, Computed) for subscript in target.subscripts):
            return self.scatter(target, op, x)
        if mask:
            m = self.read(replace(target, name=mask))
            allows = (
                m.values != 0 if self.tensors[mask].format == "Dense" else m.stored
            ) != complement
            flags = x.counts & allows, x.stored & allows
            x = self.make(target.labels(), np.where(allows, x.values, 0), *flags, x.type)
        if op != "=":
            with np.errstate(all="ignore"):
                x = self.add(op[0], self.read(target), x)
        is_dense = tensor.format == "Dense"
        places = tuple(map(self.place, target.subscripts))
        for array, new in (
            (tensor.values, x.values if is_dense else np.where(x.stored, x.values, 0)),
            (tensor.stored, x.stored),
        ):
            array[places] = new if places else new.item()
        tensor.stored = filled_out(tensor.stored, tensor.format)
