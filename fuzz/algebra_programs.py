"""Draws programs, runs them, and compares them with the oracle."""

import copy
import random
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import reduce
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse
import tenon
from numpy.testing import assert_allclose, assert_array_equal

from fuzz import algebra_oracle as oracle
from fuzz.algebra_oracle import Computed, Node, Oracle, Tensor

DTYPES = {"int": "i4", "long": "i8", "float": "f4", "double": "f8",
          "complex": "c16", "complex<float>": "c8"}  # fmt: skip
MIXES = [["double"], ["double"], ["float"], ["int"], ["int", "float", "double"],
         ["complex"], ["int", "double", "complex"],
         ["float", "complex<float>"], ["int", "long"]]  # fmt: skip
FORMATS = {
    0: ["Dense"],
    1: ["Dense", "CSF", "COO"],
    2: ["Dense", "CSR", "CSR", "CSC", "DCSR", "COO", "ELL",
        "BCSR(2,2)", "BCSR(3,2)", "CU,D", "CU:1,CU:0"],
    3: ["Dense", "CSF", "COO", "ModeGeneric", "D,CU,CU", "D,D,CU",
        "CU,D,CU", "CU,CU,D", "D,CN,S", "D,CU,D", "CU:2,CU:0,CU:1"],
}  # fmt: skip
# The declared label of the dimensions that each label can index. `p` is a range.
KINDS = {"i": "n", "j": "n", "k": "m", "l": "m", "r": "f", "p": "n"}


@dataclass
class Statement:
    target: Node
    op: str
    value: Node
    mask: str | None = None
    complement: bool = False
    method: str = ""
    repeats: int = 1

    def __str__(self) -> str:
        mask = f"<{'!' * self.complement}{self.mask}{self.method}>" if self.mask else ""
        text = f"{self.target}{mask} {self.op} {self.value};"
        return text if self.repeats == 1 else f"for t in range({self.repeats}): {text} end"


class Program:
    """With `chained`, statements read and update the results of earlier ones."""

    def __init__(self, seed: int, length: int, chained: bool) -> None:
        self.random = draw = random.Random(seed)
        self.numbers = np.random.default_rng(seed)
        self.chained = chained
        self.sizes = {
            "n": draw.choice([1, 2, 3, 4, 5, 7, 7, 19]),
            "m": draw.choice([1, 2, 3, 6, 6, 21]),
            "f": draw.choice([1, 3, 4, 9, 17, 45]),
        }
        self.range = (
            draw.randrange(self.sizes["n"]),
            self.sizes["n"] - draw.randrange(2),
            draw.choice([1, 1, 2, 3]),
        )
        if self.range[1] <= self.range[0]:
            self.range = (0, self.sizes["n"], 1)
        self.is_static = draw.random() < 0.2
        self.types = draw.choice(MIXES)
        self.has_complex = any(type in oracle.COMPLEX for type in self.types)
        # Blocks meet blocks, and dense temporaries sparse operands, only if few formats are in use.
        few = [["BCSR(2,2)"] * 4 + ["CSR"], ["CSR", "Dense"]]
        self.formats = FORMATS | {2: draw.choice([FORMATS[2]] * 4 + few)}
        self.kinds: dict[str, tuple[str, ...]] = {}
        self.inputs: dict[str, Tensor] = {}
        self.results: dict[str, Tensor] = {}
        self.statements: list[Statement] = []
        visits = {label: np.arange(self.sizes[kind]) for label, kind in KINDS.items()}
        self.oracle = Oracle(visits | {"p": np.arange(*self.range)})
        for _ in range(length):
            self.statements.append(self.draw_statement())
            self.interpret(self.statements[-1], self.oracle)
        self.outputs = [name for name in self.results if not chained or draw.random() < 0.4]
        self.outputs = list(dict.fromkeys([*self.outputs, self.statements[-1].target.name]))

    def declare(
        self, group: dict[str, Tensor], kinds: tuple[str, ...], type: Any, density: float
    ) -> str:
        name = f"{'A' if group is self.inputs else 'R'}{len(group)}"
        shape = [self.sizes[kind] for kind in kinds]
        format = self.random.choice(self.formats[len(kinds)])
        stored = np.asarray(self.numbers.random(shape) < density)
        if kinds and self.random.random() < 0.5:
            stored[self.random.randrange(shape[0])] = False
        values = np.where(stored, self.numbers.integers(-3, 4, shape), 0).astype(float)
        if type in oracle.COMPLEX:
            values = np.asarray(values + 1j * stored * self.numbers.integers(-2, 3, shape))
        group[name] = Tensor(values, oracle.filled_out(stored, format), type, format)
        self.oracle.tensors[name] = copy.deepcopy(group[name])
        self.kinds[name] = kinds
        return name

    def draw_input(self, kinds: tuple[str, ...]) -> str:
        density = self.random.choice([0, 0.15, 0.4, 0.4, 0.7, 1])
        return self.declare(self.inputs, kinds, self.random.choice(self.types), density)

    def draw_subscripts(
        self, pool: list[str], ranks: list[int]
    ) -> tuple[oracle.Subscripts, tuple[str, ...]]:
        rank = self.random.choice(ranks)
        if rank <= len(pool) and self.random.random() < 0.9:
            labels = self.random.sample(pool, rank)
        else:
            labels = self.random.choices(pool, k=rank)
        subscripts = [
            self.random.randrange(self.sizes[KINDS[label]])
            if self.random.random() < 0.05
            else label
            for label in labels
        ]
        return tuple(subscripts), tuple(KINDS[label] for label in labels)

    def draw_table(self, kind: str, is_permutation: bool = False) -> str:
        name, size = self.draw_input((kind,)), self.sizes[kind]
        places = self.numbers.choice(size, size, replace=not is_permutation).astype(float)
        self.oracle.tensors[name] = Tensor(places, np.ones(size, bool), "int", "Dense")
        self.inputs[name] = copy.deepcopy(self.oracle.tensors[name])
        return name

    def draw_given(self, pool: list[str]) -> Node:
        """An input, whose values no rounding has touched."""
        subscripts, kinds = self.draw_subscripts(pool, [1, 2, 2])
        return Node("access", name=self.draw_input(kinds), subscripts=subscripts)

    def draw_places(self, subscripts: oracle.Subscripts, are_distinct: bool) -> oracle.Subscripts:
        def changed(label: Any) -> Any:
            if isinstance(label, int) or self.random.random() < 0.3:
                return label
            if self.random.random() < 0.5:
                return Computed(label, table=self.draw_table(KINDS[label], are_distinct))
            return Computed(label, self.random.choice([-2, -1, 1, 3]))

        return tuple(map(changed, subscripts))

    def draw_computed(self, pool: list[str]) -> Node:
        draw, access = self.random, self.draw_given(pool)
        if draw.random() < 0.75:
            return replace(access, subscripts=self.draw_places(access.subscripts, False))
        # A window, as of a convolution, beside a tensor that gives its labels their sizes.
        labels = tuple(draw.sample(pool, min(len(pool), draw.choice([1, 2]))))
        window = Computed(labels[0], draw.choice([-1, 0, 1]), "", draw.choice([1, 2]))
        window = replace(window, other="".join(labels[1:]), sign=draw.choice([1, 1, -1]))
        weights = self.draw_input(tuple(KINDS[label] for label in labels))
        access.subscripts = (*access.subscripts[:-1], window)
        return Node("*", (access, Node("access", name=weights, subscripts=labels)))

    def draw_sensitive(self, pool: list[str]) -> Node:
        """A function that would magnify a rounding error, of exact numbers."""
        draw, x = self.random, self.draw_given(pool)
        op = draw.choice([*oracle.SENSITIVE, "mod", "mod", "atan2", "pow", "pow", "complex"])
        x = x if op in oracle.TAKE_COMPLEX else self.ordered(x)
        if op in oracle.SENSITIVE:
            return Node(op, (draw.choice([x, Node("*", (x, Node("number", number=0.25)))]),))
        numbers = {"mod": [2, -3, 1.5], "pow": [0, 0.5, -1, 1.5]}.get(op)
        if numbers and draw.random() < 0.5:
            return Node(op, (x, Node("number", number=draw.choice(numbers))))
        op = "atan2" if op == "complex" and not self.has_complex else op
        return Node(op, (x, self.ordered(self.draw_given(pool))))

    def ordered(self, node: Node) -> Node:
        """For what takes no complex number."""
        return Node(self.random.choice(["real", "imag"]), (node,)) if self.has_complex else node

    def draw_condition(self, pool: list[str]) -> Node:
        draw, op = self.random, self.random.choice([*oracle.CONDITIONS, "not"])
        if op == "not":
            return Node(op, (draw.choice([self.draw_given, self.draw_condition])(pool),))
        if op in ("and", "or"):
            return Node(op, (self.draw_given(pool), self.draw_condition(pool)))
        x = self.draw_given(pool)
        others = [Node("number", number=draw.choice([0, 1, 2, np.inf])), self.draw_given(pool)]
        y = draw.choice(others + [Node("label", name=label) for label in sorted(x.labels())])
        return Node(op, (x, y) if op in ("==", "!=") else (self.ordered(x), self.ordered(y)))

    def draw_special(self, pool: list[str], size: int) -> Node:
        """Conditions, coordinates and computed subscripts."""
        draw = self.random
        op = draw.choice(["if", "label", "arg", "@", *["where", "function"] * 2, *["at"] * 3])
        if op == "function":
            return self.draw_sensitive(pool)
        if op == "if":
            return self.draw_condition(pool)
        if op == "where":
            other = draw.choice([Node("number", number=draw.choice([0, 0, 2, np.inf])), None])
            sides = self.draw_expression(pool, size), other or self.draw_access(pool)
            return Node(op, (self.draw_condition(pool), *sides[:: draw.choice([1, -1])]))
        x = self.draw_given(pool)
        if op == "at" or not x.labels() or isinstance(x.subscripts[0], int):
            return self.draw_computed(pool)
        label = draw.choice(sorted(x.labels()))
        if op == "label":
            y = Node("label", name=label)
            if others := sorted(x.labels() - {label}):
                place = Node("label", name=draw.choice(others))
                place = draw.choice([place, Node("+", (place, Node("number", number=1)))])
                y = draw.choice([y, Node("==", (y, place)), Node("==", (place, y))])
            return Node(draw.choice(["+", "*", ".*"]), (x, y))
        if op == "@":
            add, mul = draw.choice(["min", "max", "+"]), draw.choice(oracle.COORDINATES)
            sides = x, self.draw_given(pool)
            return Node(op, sides[:: 1 if mul.startswith("first") else -1], semiring=(add, mul))
        x = draw.choice([self.ordered(x), Node("stored", (self.ordered(x),))])
        return Node(draw.choice(["argmin", "argmax"]), (x,), subscripts=(label,))

    def draw_access(self, pool: list[str]) -> Node:
        subscripts, kinds = self.draw_subscripts(pool, [1, 1, 2, 2, 2, 2, 2, 3])
        known = [name for name in self.kinds if self.kinds[name] == kinds]
        if self.chained and self.results and self.random.random() < 0.4:
            name = self.random.choice(list(self.results)[-2:])
            choices: list[list[Any]] = [
                [label for label in pool if KINDS[label] == kind] for kind in self.kinds[name]
            ]
            return Node(
                "access", name=name, subscripts=tuple(self.random.choice(c or [0]) for c in choices)
            )
        known = [name for name in known if self.chained or name in self.inputs]
        name = (
            self.random.choice(known)
            if known and self.random.random() < 0.3
            else self.draw_input(kinds)
        )
        return Node("access", name=name, subscripts=subscripts)

    def draw_over(self, *labels: str) -> Node:
        name = self.draw_input(tuple(KINDS[label] for label in labels))
        return Node("access", name=name, subscripts=labels)

    def draw_correction(self, pool: list[str]) -> Node:
        """A matrix plus others, diagonals and broadcasts, as a factor of a chain."""
        draw, over = self.random, self.draw_over
        i, j = draw.sample(pool, 2)
        number = Node("number", number=draw.choice([2, 0.5]))
        terms: list[Callable[[], Node]] = [
            lambda: over(j, i),
            lambda: over(draw.choice([i, j])),
            lambda: Node("*", (over(i), over(j))),
            lambda: Node("/", (Node("*", (over(i), over(j))), number)),
            lambda: Node("==", (Node("label", name=i), Node("label", name=j))),
            lambda: number,
        ]
        total = over(i, j)
        for _ in range(draw.choice([1, 1, 2])):
            total = Node(draw.choice("++-"), (total, draw.choice(terms)())[:: draw.choice([1, -1])])
        scaled = [Node("neg", (total,)), Node("*", (number, total)), Node("/", (total, number))]
        factors = [draw.choice([total] * 3 + scaled), over(j)]
        factors += [self.draw_access(pool) for _ in range(draw.randrange(3))]
        draw.shuffle(factors)
        return reduce(lambda x, y: Node("*", (x, y)), factors)

    def draw_semiring_chain(self, pool: list[str]) -> Node:
        draw = self.random
        semiring = draw.choice([("min", "+"), ("max", "min"), ("+", "*")])
        i, j, k = draw.sample(pool, 3)
        factors = map(self.ordered, (self.draw_over(*own) for own in (i + j, j + k, k)))
        return reduce(lambda x, y: Node("@", (x, y), semiring=semiring), factors)

    def draw_chain_beside(self, pool: list[str]) -> Node:
        """A chain that is divided or sampled, or that divides."""
        draw = self.random

        def chain(*lengths: int) -> Node:
            factors = [self.draw_access(pool) for _ in range(draw.choice(lengths))]
            return reduce(lambda x, y: Node("*", (x, y)), factors)

        if draw.random() < 0.6:
            return Node("/", (chain(2, 3, 3), chain(1, 1, 1, 2)))
        return Node(draw.choice(["/", ".*"]), (self.draw_over(*draw.sample(pool, 2)), chain(3)))

    def draw_expression(self, pool: list[str], size: int) -> Node:
        draw = self.random
        if size >= 3 and len(pool) >= 2 and draw.random() < 0.2:
            is_semiring = len(pool) >= 3 and draw.random() < 0.25
            return self.draw_semiring_chain(pool) if is_semiring else self.draw_correction(pool)
        if size >= 3 and len(pool) >= 2 and draw.random() < 0.15:
            return self.draw_chain_beside(pool)
        if size <= 2 and draw.random() < 0.16:
            return self.draw_special(pool, 1)
        if size == 1 and draw.random() < 0.85:
            return self.draw_access(pool)
        if size == 1 or draw.random() < 0.15:
            op = draw.choice(
                [
                    *oracle.FUNCTIONS,
                    *["SUM", "SUM", "MIN", "MAX", "*", "*", "+", "/", "min", "max", "pow"],
                ]
            )
            operand = self.draw_expression(pool, size)
            if op in ("MIN", "MAX", "min", "max", "tanh"):
                operand = self.ordered(operand)
            if op in ("SUM", "MIN", "MAX") and operand.labels() and draw.random() < 0.4:
                labels = (draw.choice(sorted(operand.labels())),)
                return Node(op, (Node("stored", (operand,)),), subscripts=labels)
            if op in ("SUM", "MIN", "MAX"):
                own = sorted(operand.labels())
                listed = draw.sample(own, min(len(own), draw.randrange(3)))
                return Node(op, (operand,), subscripts=tuple(listed))
            if op in oracle.FUNCTIONS:
                return Node(op, (operand,))
            numbers: list[complex] = [2, 3] if op == "pow" else [2, 0, 1, 0.5, 3]
            numbers += [2j] * (op in "*+/" and self.has_complex)
            operands = (operand, Node("number", number=draw.choice(numbers)))
            return Node(op, operands[:: draw.choice([1, -1]) if op in ("*", "+") else 1])
        op = draw.choice(
            ["*"] * 7 + ["+"] * 3 + ["-", ".*", ".*", "/", "@", "@", "@", "min", "max"]
        )
        semiring: tuple[str, ...] = (draw.choice(list(oracle.ADDS)), draw.choice(list(oracle.MULS)))
        semiring = ("any", "pair") if semiring[0] == "any" else semiring[draw.random() < 0.2 :]
        left = draw.randrange(1, size)
        sides = self.draw_expression(pool, left), self.draw_expression(pool, size - left)
        if {"min", "max"} & {op, *semiring * (op == "@")}:
            sides = self.ordered(sides[0]), self.ordered(sides[1])
        return Node(op, sides, semiring=semiring)

    def draw_statement(self) -> Statement:
        draw = self.random
        pool = draw.sample("ijklr", draw.choice([1, 2, 3, 3, 3, 4]))
        if draw.random() < 0.12:
            pool[0] = "p"
        value = self.draw_expression(pool, draw.choice([1, 2, 2, 2, 2, 3, 3, 3, 4]))
        subscripts, kinds = self.draw_subscripts(pool, [0, 1, 1, 2, 2, 2, 2, 2, 3])
        target = Node("access", subscripts=subscripts)
        type = self.oracle.value_of(value, target.labels()).type
        # A real that is nearly whole could be cut to either side.
        old = [
            name
            for name, tensor in (self.results if self.chained else {}).items()
            if self.kinds[name] == kinds
            and (tensor.type not in oracle.INTEGERS or type == tensor.type)
            and (tensor.type in oracle.COMPLEX or type not in oracle.COMPLEX)
        ]
        is_update = draw.random() < 0.3
        target.name = (
            draw.choice(old)
            if old and is_update
            else self.declare(self.results, kinds, type, 0.4 * is_update)
        )
        statement = Statement(target, draw.choice(["=", "+=", "-="]) if is_update else "=", value)
        if target.labels() and "p" not in pool and draw.random() < 0.15:
            if statement.op == "=" and self.results[target.name].format != "Dense":
                statement.op = "+="
            target.subscripts = self.draw_places(subscripts, statement.op == "=")
        elif kinds and draw.random() < 0.25:
            statement.mask, statement.complement = self.draw_input(kinds), draw.random() < 0.3
            statement.method = draw.choice(["", "", ",push", ",pull", ",auto"])
        if self.chained and draw.random() < 0.15:
            statement.repeats = draw.choice([0, 2, 3])
        return statement

    @staticmethod
    def interpret(statement: Statement, on: Oracle) -> None:
        for _ in range(statement.repeats):
            on.assign(
                statement.target,
                statement.op,
                statement.value,
                statement.mask,
                statement.complement,
            )

    def arguments(self) -> dict[str, Tensor]:
        """A result that starts with entries is an argument too."""
        started = {
            name: tensor
            for name, tensor in self.results.items()
            if tensor.values.any() or (tensor.format != "Dense" and tensor.stored.any())
        }
        return self.inputs | started

    def __str__(self) -> str:
        def declaration(name: str, tensor: Tensor) -> str:
            labels = ", ".join(self.kinds[name])
            return f"Tensor<{tensor.type}> {name}([{labels}], {{{tensor.format}}})"

        arguments = self.arguments()
        sized = {kind for name in arguments for kind in self.kinds[name] if not self.is_static}
        lines = [
            f"IndexLabel [{kind}] = [{size}];"
            for kind, size in self.sizes.items()
            if kind not in sized
        ]
        lines.append("IndexLabel [i, j, k, l, r] = [?];")
        lines.append("IndexLabel [p] = [{}:{}:{}];".format(*self.range))
        lines += [
            declaration(*item) + ";" for item in self.results.items() if item[0] not in arguments
        ]
        lines += [*map(str, self.statements), f"return {', '.join(self.outputs)};"]
        parameters = ",\n      ".join(declaration(*item) for item in arguments.items())
        return f"def f({parameters}) {{\n  " + "\n  ".join(lines) + "\n}\n"

    def check(self, folder: Path, options: dict[str, Any]) -> None:
        path = folder / "drawn.ta"
        path.write_text(str(self))
        # The plan follows the sizes that the compiler expects, and the results must not.
        draw = random.Random(path.read_text())
        typical = {
            name: [draw.choice([2, 40, 5000]) for _ in self.kinds[name]]
            for name in self.arguments()
            if self.kinds[name] and draw.random() < 0.3
        }
        model = tenon.compile(path, typical=typical, **options)
        results = model.run(
            {name: as_argument(tensor) for name, tensor in self.arguments().items()}
        )
        tolerance = self.oracle.largest * (1e-4 if "float" in self.types else 1e-11)
        for name in self.outputs:
            compare(name, results[name], self.oracle.tensors[name], tolerance)

    def without(self, index: int) -> "Program":
        """The same with one statement fewer, for shrinking."""
        smaller = copy.copy(self)
        smaller.statements = self.statements[:index] + self.statements[index + 1 :]
        smaller.oracle = replace(self.oracle, tensors=copy.deepcopy(self.inputs | self.results))
        for statement in smaller.statements:
            self.interpret(statement, smaller.oracle)
        return smaller


def as_argument(tensor: Tensor) -> Any:
    values = tensor.values.astype(DTYPES[tensor.type])
    if tensor.format == "Dense":
        return values
    entries = values[tensor.stored], np.nonzero(tensor.stored)
    return tenon.tensor(entries, tensor.format, shape=values.shape)


def entries_of(result: Any) -> tuple[Any, Any, Any]:
    """In storage order, with each block as its first element."""
    if isinstance(result, tenon.Tensor):
        values, coordinates = result.entries()
        return values, coordinates, coordinates
    listed = scipy.sparse.coo_array(result)
    step = np.prod(getattr(result, "blocksize", 1))
    return listed.data, listed.coords, [column[::step] for column in listed.coords]


def compare(name: str, result: Any, expected: Tensor, tolerance: float) -> None:
    assert result.shape == expected.values.shape, f"{name} has the shape {result.shape}"
    assert result.dtype == DTYPES[expected.type], f"{name} has the type {result.dtype}"
    if expected.format != "Dense":
        values, coordinates, ordered = entries_of(result)
        levels = oracle.levels_of(expected.format, result.ndim)
        keys = list(zip(*[ordered[dimension].tolist() for _, dimension in levels], strict=True))
        assert keys == sorted(set(keys)), f"{name} is not sorted and distinct"
        result, stored = np.zeros(result.shape, result.dtype), np.zeros(result.shape, bool)
        result[coordinates], stored[coordinates] = values, True
        assert_array_equal(stored, expected.stored, f"the entries of {name}")
    known = ~np.isnan(expected.values)
    assert_allclose(result[known], expected.values[known], 0, tolerance, err_msg=name)
