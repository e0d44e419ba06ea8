"""Writes TOSA as text, and runs it through Tenon and through Arm's reference model."""

import copy
import re
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
import tenon
from numpy.typing import NDArray

from fuzz.machine import guarded

Array = NDArray[Any]
DTYPES: dict[str, Any] = {
    "i1": np.bool_,
    "i4": np.int8,
    "i8": np.int8,
    "i16": np.int16,
    "i32": np.int32,
    "i48": np.int64,
    "i64": np.int64,
    "f8E4M3FN": ml_dtypes.float8_e4m3fn,
    "f8E5M2": ml_dtypes.float8_e5m2,
    "bf16": ml_dtypes.bfloat16,
    "f16": np.float16,
    "f32": np.float32,
}


def is_float(element: str) -> bool:
    return not element.startswith("i")


def tensor_type(shape: Sequence[object] | None, element: str) -> str:
    sizes = "*x" if shape is None else "".join(f"{size}x" for size in shape)
    return f"tensor<{sizes}{element}>"


@dataclass
class Value:
    name: str
    type: str
    element: str = ""


def _attribute(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int):
        return f"{value} : i32"
    if isinstance(value, list):
        return f"array<i64: {', '.join(map(str, value))}>"
    return str(value)


class Graph:
    """One function. Results are unranked, so each side works out their shapes itself."""

    def __init__(self, seed: int = 0, dynamic: bool = False) -> None:
        self.random = np.random.default_rng(seed)
        self.dynamic = dynamic
        self.lines: list[str] = []
        self.arguments: list[Value] = []
        self.arrays: list[Array] = []
        self.results: list[Value] = []
        self.labels: list[str] = []

    def draw(self, shape: Sequence[int], element: str, *limits: float) -> Array:
        """Integers take their type's whole range unless `limits` are given."""
        if is_float(element):
            low, high = limits or (-3, 3)
            return self.random.uniform(low, high, shape).astype(DTYPES[element])
        half = 1 << int(element[1:]) - 1
        low, high = limits or ((0, 1) if element == "i1" else (-half, half - 1))
        return self.random.integers(int(low), int(high) + 1, shape).astype(DTYPES[element])

    def given(self, values: Any, element: str, fixed: bool = False) -> Value:
        array = np.asarray(values).astype(DTYPES[element])
        shape = ["?" if self.dynamic and size > 1 and not fixed else size for size in array.shape]
        self.arguments.append(Value(f"%a{len(self.arrays)}", tensor_type(shape, element), element))
        self.arrays.append(array)
        return self.arguments[-1]

    def input(self, shape: Sequence[int], element: str, *limits: float) -> Value:
        return self.given(self.draw(shape, element, *limits), element)

    def constant(self, values: Any, element: str) -> Value:
        array = np.asarray(values).astype(DTYPES[element])
        literal = f'"0x{array.tobytes().hex()}"' if is_float(element) else str(array.tolist())
        declared = tensor_type(array.shape, element)
        dense = f"dense<{literal.lower()}> : {declared}"
        return self._emit("const", [], [declared], element, values=dense)[0]

    def parameter(self, values: Any, element: str) -> Value:
        """A constant that the dynamic extension lets be an argument."""
        return self.given(values, element, True) if self.dynamic else self.constant(values, element)

    def shape(self, *sizes: int) -> Value:
        dense = f"dense<{list(sizes)}> : tensor<{len(sizes)}xindex>"
        return self._emit("const_shape", [], [f"!tosa.shape<{len(sizes)}>"], "", values=dense)[0]

    def op(self, name: str, *operands: Value, to: str = "", **attributes: object) -> Value:
        element = to or operands[0].element
        return self._emit(name, operands, [tensor_type(None, element)], element, **attributes)[0]

    def output(
        self, name: str, *operands: Value, to: str = "", count: int = 1, **attributes: object
    ) -> None:
        element = to or operands[0].element
        types = [tensor_type(None, element)] * count
        for result in self._emit(name, operands, types, element, **attributes):
            self.results.append(result)
            self.labels.append(self.lines[-1])

    def text(self) -> str:
        arguments = ", ".join(f"{value.name}: {value.type}" for value in self.arguments)
        types = ", ".join(value.type for value in self.results)
        end = f"return {', '.join(value.name for value in self.results)} : {types}"
        body = "\n  ".join([*self.lines, end])
        return f"func.func @main({arguments}) -> ({types}) {{\n  {body}\n}}\n"

    def _emit(
        self,
        name: str,
        operands: Sequence[Value],
        types: list[str],
        element: str,
        **attributes: object,
    ) -> list[Value]:
        results = [Value(f"%v{len(self.lines)}_{i}", t, element) for i, t in enumerate(types)]
        listed = ", ".join(f"{key} = {_attribute(value)}" for key, value in attributes.items())
        self.lines.append(
            f'{", ".join(value.name for value in results)} = "tosa.{name}"'
            f"({', '.join(value.name for value in operands)}) {{{listed}}} : "
            f"({', '.join(value.type for value in operands)}) -> ({', '.join(types)})"
        )
        return results


def _run(folder: Path, *command: object) -> None:
    done = subprocess.run(
        list(map(str, command)), cwd=folder, capture_output=True, text=True, errors="replace"
    )
    if done.returncode:
        raise RuntimeError(f"{command[0]}: {(done.stdout + done.stderr)[:600]}")


def _with_shapes(graph: Graph, folder: Path) -> str:
    """The model needs every shape, so MLIR's own inference fills them in."""
    (folder / "open.mlir").write_text(graph.text())
    options = ["--tosa-infer-shapes", "--mlir-print-op-generic"]
    _run(folder, "mlir-opt-22", *options, "open.mlir", "-o", "inferred.mlir")
    lines = (folder / "inferred.mlir").read_text().splitlines()
    types: dict[str, str] = {}
    for old, new in zip(graph.lines, [line for line in lines if '"tosa.' in line], strict=True):
        results = new.rpartition(" -> ")[2].strip("()").split(", ")
        types |= dict(zip(old.partition(" = ")[0].split(", "), results, strict=True))
    types |= {value.name: value.type for value in graph.arguments}
    inferred = copy.copy(graph)
    inferred.results = [Value(value.name, types[value.name]) for value in graph.results]
    inferred.lines = []
    for line in graph.lines:
        head = line.rpartition(" : (")[0]
        given, taken = (
            ", ".join(types[name] for name in re.findall(r"%\w+", part))
            for part in head.split(" = ", 1)
        )
        inferred.lines.append(f"{head} : ({taken}) -> ({given})")
    return inferred.text()


def run_reference(graph: Graph, folder: Path) -> list[Array]:
    tools = Path(str(distribution("tosa-tools").locate_file("tosa_tools/bin")))
    (folder / "inferred.mlir").write_text(_with_shapes(graph, folder))
    _run(folder, tools / "tosa-translate", "--serialize", "inferred.mlir", "-o", "graph.tosa")
    inputs = [f"TosaInput_{index}" for index in range(len(graph.arrays))]
    outputs = [f"TosaOutput_{index}" for index in range(len(graph.results))]
    for name, array in zip(inputs, graph.arrays, strict=True):
        np.save(folder / name, array.view(np.uint8) if array.dtype == DTYPES["f8E5M2"] else array)
    options = ["--tosa_file", "graph.tosa"]
    for kind, names in (("ifm", inputs), ("ofm", outputs)):
        options += [f"--{kind}_name", ",".join(names)]
        options += [f"--{kind}_file", ",".join(f"{name}.npy" for name in names)]
    _run(folder, tools / "tosa_reference_model", *options)
    return [
        np.load(folder / f"{name}.npy").view(DTYPES[value.element])
        for name, value in zip(outputs, graph.results, strict=True)
    ]


def run_tenon(graph: Graph, folder: Path, *options: str, threads: int | None = None) -> list[Array]:
    (folder / "graph.mlir").write_text(graph.text())
    library = folder / f"graph{'_dynamic' * graph.dynamic}{''.join(options)}.so"
    _run(folder, "tenon", "compile", "graph.mlir", "-o", library, *options)
    results = tenon.load(library, threads=threads)(*map(guarded, graph.arrays))
    return list(results) if isinstance(results, tuple) else [results]


def difference(actual: Array, expected: Array, roundings: float) -> str | None:
    """Integers must be equal. A float may be off by some roundings of the largest element."""
    if (actual.dtype, actual.shape) != (expected.dtype, expected.shape):
        return f"{actual.dtype}{actual.shape} where {expected.dtype}{expected.shape} is right"
    if expected.dtype.kind in "biu":
        wrong = actual != expected
    else:
        # Narrow types are computed in f32 and rounded once.
        unit = float(ml_dtypes.finfo(expected.dtype).eps) * (roundings > 0)
        actual, expected = actual.astype(np.float64), expected.astype(np.float64)
        largest = np.abs(expected[np.isfinite(expected)]).max(initial=0)
        wrong = ~np.isclose(actual, expected, unit, roundings * 2**-24 * largest, equal_nan=True)
    if not wrong.any():
        return None
    return f"{wrong.sum()} of {wrong.size} differ: {actual[wrong][:4]} for {expected[wrong][:4]}"


def differences(
    graph: Graph, actual: Sequence[Array], expected: Sequence[Array], roundings: float
) -> str:
    found = (difference(a, b, roundings) for a, b in zip(actual, expected, strict=True))
    pairs = zip(graph.labels, found, strict=True)
    return "\n".join(f"{label}\n  {text}" for label, text in pairs if text)
