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
"""Labels and positions."""

LABELS = "ijklrp"
TYPES = ["int", "float", "double"]
LARGEST = 1e5
IDENTITIES = {"+": 0, "*": 1, "min": np.inf, "max": -np.inf, "any": 0}
ADDS: dict[str, Any] = {
    "+": np.add,
    "*": np.multiply,
    "min": np.minimum,
    "max": np.maximum,
    "any": np.maximum,
}
FUNCTIONS: dict[str, Any] = {"neg": np.negative, "abs": abs, "tanh": np.tanh, "exp": np.exp}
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


@dataclass
class Node:
    """`op` is access, number, neg, a binary operator, a function, SUM, MIN or MAX."""

    op: str
    operands: tuple["Node", ...] = ()
    name: str = ""
    subscripts: Subscripts = ()
    number: float = 0
    semiring: tuple[str, ...] = ()

    def __str__(self) -> str:
        if self.op == "access":
            return self.name + (f"[{','.join(map(str, self.subscripts))}]" * bool(self.subscripts))
        if self.op == "number":
            return repr(self.number)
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
            return {s for s in self.subscripts if isinstance(s, str)}
        inner = {label for x in self.operands for label in x.labels()}
        if self.op in ("SUM", "MIN", "MAX"):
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
    if x.type and y.type:
        return max(x.type, y.type, key=TYPES.index)
    number, other = (y, x) if x.type else (x, y)
    return "double" if other.type == "int" and (number.values % 1).any() else other.type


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
        values = np.broadcast_to(np.asarray(values, float), shape)
        is_open = abs(values) > LARGEST
        values = np.where(
            is_open if type == "int" else is_open & np.isfinite(values), np.nan, values
        )
        self.largest = np.max(abs(values), where=np.isfinite(values), initial=self.largest)
        spread = [np.broadcast_to(flags, shape) for flags in (counts, stored)]
        return Value(set(labels), values, spread[0], spread[1], type)

    def places(self, subscripts: Subscripts) -> tuple[Array, ...]:
        return tuple(
            np.reshape(self.visits[s], self.shape(s))
            if isinstance(s, str)
            else np.full(self.shape(""), s)
            for s in subscripts
        )

    def read(self, node: Node) -> Value:
        tensor, places = self.tensors[node.name], self.places(node.subscripts)
        stored = tensor.stored[places]
        return self.make(node.labels(), tensor.values[places], stored, stored, tensor.type)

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
            quotient = np.trunc(quotient) if type == "int" else quotient
            return self.make(labels, np.where(x.counts, quotient, 0), x.counts, x.stored, type)
        both = x.stored & y.stored
        if node.op != "@":
            values = x.values * y.values
            values = np.where(np.isfinite(values), values, np.nan)
            result = self.make(labels, values, x.counts & y.counts, both, type)
            return self.sum(result, shared) if node.op == "*" else result
        type = type or "double"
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
        if node.op == "SUM":
            return self.terms(operand, outside - own, own)
        x = self.evaluate(operand, outside | listed if listed else set())
        add = node.op.lower()
        values = ADDS[add].reduce(
            x.values, axis=axes(own & x.labels), initial=IDENTITIES[add], keepdims=True
        )
        return self.make(x.labels - own, values, True, True, x.type)

    def evaluate(self, node: Node, outside: set[str]) -> Value:
        if node.op == "access":
            return self.read(node)
        if node.op == "number":
            return self.make(set(), node.number, True, True, None)
        if node.op in ("SUM", "MIN", "MAX"):
            return self.reduction(node, outside)
        if node.is_binary and not node.is_sum:
            return self.product(node, outside)
        x, *rest = [self.evaluate(operand, outside) for operand in node.operands]
        if node.op in ("min", "max") and rest[0].type is None:
            result = self.add(node.op, x, rest[0])
            stays_zero = MULS[node.op](0, rest[0].values).item() == 0
            return replace(result, counts=x.counts, stored=x.stored) if stays_zero else result
        if rest:
            return self.add(node.op, x, rest[0])
        values = FUNCTIONS[node.op](x.values)
        type = "double" if x.type == "int" and node.op in ("tanh", "exp") else x.type
        everywhere = node.op == "exp"
        return self.make(x.labels, values, x.counts | everywhere, x.stored | everywhere, type)

    def value_of(self, node: Node, kept: set[str]) -> Value:
        with np.errstate(all="ignore"):
            return self.terms(node, kept, set(LABELS) - kept)

    def assign(
        self, target: Node, op: str, node: Node, mask: str | None = None, complement: bool = False
    ) -> None:
        tensor = self.tensors[target.name]
        x = self.value_of(node, target.labels())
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
        places = self.places(target.subscripts)
        for array, new in (
            (tensor.values, x.values if is_dense else np.where(x.stored, x.values, 0)),
            (tensor.stored, x.stored),
        ):
            array[places] = new if places else new.item()
        tensor.stored = filled_out(tensor.stored, tensor.format)
