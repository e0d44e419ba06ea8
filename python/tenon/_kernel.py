"""Statements of the tensor algebra language, as functions."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from tenon import _compiler, _loader, _tensor
from tenon._errors import INDEX_OVERFLOW, Error
from tenon._model import Device, Model, PathLike, check_threads, device_options
from tenon._origin import Origin
from tenon._tensor import Array, Arrays, Storage, Tensor

Operands = Mapping[str, tuple[Storage, Arrays]]

# Up to so many entries in each of a few operands, any plan is quick enough.
_TOO_SMALL_TO_PLAN = 256
# Calls with exact sizes that a kernel remembers, to find their variant at once.
_MOST_CALLS = 1024
# An access, a mask, or a result of rank 0.
_TENSOR = re.compile(r"\w\s*\[|\]\s*<|\w\s*[-+]?=(?!=)")


@dataclass(frozen=True, slots=True)
class _Variant:
    """The kernel as it was compiled for some formats, types and magnitudes."""

    function: _loader.Function
    arguments: tuple[str, ...]
    """The compiler's."""
    inputs: list[tuple[str, Storage]]
    outputs: list[tuple[str, int]]
    """The format of each, or "", and how many arrays it has."""
    dtypes: list[np.dtype[Any]]
    ranks: dict[str, int]
    is_plain: bool
    """Whether it has one dense result."""
    sizes: set[tuple[object, ...]] = field(default_factory=set)
    """Some that it is known to be planned for."""


def typical_sizes(operands: Operands) -> list[str]:
    """Sizes and entries rounded to powers of 2, so that similar calls share a library."""

    def rounded(count: int, bits: int = 1) -> str:
        return str(1 << max(0, (count * 4 // 3).bit_length() - 1) // bits * bits)

    options = []
    for name, (storage, arrays) in operands.items():
        if shape := _tensor.shape_of(arrays):
            # A search's frontier changes its size with every call.
            entries = rounded(arrays[-1].size, 4 if len(shape) == 1 else 1) if storage[2] else "0"
            options.append(f"--typical={name}={'x'.join(map(rounded, shape))}:{entries}")
    return options


class Kernel:
    """Call it with a keyword for each input, from any number of threads.

    It is compiled, through the cache, at its first call with each mix of formats and types. Where
    there is an order to choose, it is compiled again for operands of another magnitude. It pickles
    as its text.
    """

    __module__ = "tenon"

    def __init__(
        self,
        statements: str,
        formats: Mapping[str, str],
        options: Sequence[str] = (),
        threads: int | None = None,
        *,
        plans: bool = True,
    ) -> None:
        self.statements, self.formats = statements, dict(formats)
        self._options, self._threads = tuple(options), check_threads(threads)
        # One result of one product of two tensors leaves little to choose.
        self._plans = plans and len(_TENSOR.findall(statements)) > 3
        self._variants: dict[tuple[str, ...], _Variant] = {}
        self._calls: dict[object, _Variant] = {}
        self._latest: _Variant | None = None

    def __call__(self, /, **inputs: Any) -> Any:
        """Gives a NumPy array, a SciPy sparse array or a `tenon.Tensor`; for several, a tuple.

        `out`, unless an input has that name, is an array for a dense result, or for several a tuple
        of arrays and Nones. It may be one of the inputs.
        """
        out = inputs.pop("out") if "out" in inputs and not self._has_input_out else None
        sizes: tuple[object, ...] = ()
        if (latest := self._latest) and latest.is_plain and len(inputs) == len(latest.inputs):
            flat: Arrays = ()
            for name, storage in latest.inputs:
                x = inputs.get(name)
                if type(x) is Tensor and x._storage == storage:
                    flat += x._arrays
                    if self._plans:
                        sizes += x.shape, x._arrays[-1].size.bit_length()
                elif type(x) is np.ndarray and x.ndim == latest.ranks[name] and not storage[2]:
                    flat += (x,)
                    if self._plans:
                        sizes += (x.shape,)
                else:
                    break
            else:
                if (not sizes or sizes in latest.sizes) and (arrays := _repeat(latest, flat, out)):
                    return arrays[0]
        stored = _tensor.stored
        outputs = self._run({name: stored(value, name) for name, value in inputs.items()}, out)
        if sizes and latest and latest is self._latest and len(latest.sizes) < _MOST_CALLS:
            latest.sizes.add(sizes)
        results = [
            _tensor.result_of(format, held) if format else held[0] for format, held in outputs
        ]
        return results[0] if len(results) == 1 else tuple(results)

    def save(self, path: PathLike, /, **inputs: Any) -> None:
        """Writes a library and its C header, which `tenon.load` opens with no compiler.

        It takes the formats and types of the `inputs`, or else of the latest call. Before any call
        it takes doubles, dense unless `formats` says otherwise.
        """
        operands = {name: _tensor.stored(value, name) for name, value in inputs.items()}
        variant = self._variant(operands, False) if operands else self._latest
        arguments = variant.arguments if variant else self._arguments(self.formats)
        _compiler.run(["compile", *arguments, "-o", os.fspath(path)])

    def __reduce__(self) -> tuple[Any, ...]:
        return Kernel, (self.statements, self.formats, self._options, self._threads)

    def __repr__(self) -> str:
        return f"<tenon.Kernel {self.statements!r}>"

    @cached_property
    def _has_input_out(self) -> bool:
        if not re.search(r"\bout\b", self.statements):
            return False
        text = _compiler.run(["compile", "--emit=ta", *self._arguments(self.formats)])
        return bool(re.search(r'%arg\d+: [^%)]*tenon.name = "out"', text))

    def _as_tensor(self, inputs: Mapping[str, Any]) -> Tensor:
        [(format, arrays)] = self._run({n: _tensor.stored(x, n) for n, x in inputs.items()})
        return Tensor(format or "Dense", arrays)

    def _run(
        self, operands: Operands, out: Any = None, is_wide: bool = False
    ) -> list[tuple[str, list[Array]]]:
        variant = self._latest = self._variant(operands, is_wide)
        flat: Arrays = ()
        for name, wanted in variant.inputs:
            storage, arrays = operands[name]
            flat += arrays if storage == wanted else _tensor.changed(storage, arrays, wanted, name)
        try:
            results = variant.function.call(flat) if out is None else _call_into(variant, flat, out)
        except Error as error:
            if is_wide or error.status != INDEX_OVERFLOW:
                raise
            return self._run(operands, out, is_wide=True)
        assert results is not None
        if len(variant.outputs) == 1:
            return [(variant.outputs[0][0], results)]
        outputs = []
        for format, count in variant.outputs:
            outputs.append((format, results[:count]))
            del results[:count]
        return outputs

    def _variant(self, operands: Operands, is_wide: bool) -> _Variant:
        key: tuple[object, ...] = (is_wide,)
        for name, (storage, arrays) in operands.items():
            key += name, storage, arrays[0].tobytes() if storage[2] else arrays[0].shape
            if self._plans:
                key += (arrays[-1].size.bit_length(),)
        variant = self._calls.get(key)
        if variant is None:
            if len(self._calls) >= _MOST_CALLS:
                self._calls.clear()
            arguments = self._arguments_for(operands, is_wide)
            if arguments not in self._variants:
                self._variants[arguments] = self._compile(arguments)
            variant = self._variants[arguments]
            _check_inputs(variant, operands)
            self._calls[key] = variant
        return variant

    def _arguments(self, formats: Mapping[str, str]) -> tuple[str, ...]:
        named = [f"-f{name}={format}" for name, format in formats.items()]
        return "-e", self.statements, *named, *self._options

    def _arguments_for(self, operands: Operands, is_wide: bool) -> tuple[str, ...]:
        operands = dict(sorted(operands.items()))
        formats = {name: storage[0] for name, (storage, _) in operands.items()} | self.formats
        more = [f"--type={name}={storage[1]}" for name, (storage, _) in operands.items()]
        if is_wide or any(storage[2] == 64 for storage, _ in operands.values()):
            more.append("--index-width=64")
        counts = [arrays[-1].size for _, arrays in operands.values()]
        if self._plans and (len(counts) > 4 or max(counts, default=0) > _TOO_SMALL_TO_PLAN):
            more += typical_sizes(operands)
        return *self._arguments(formats), *more

    def _compile(self, arguments: tuple[str, ...]) -> _Variant:
        with _compiler.compile_to_cache(list(arguments)) as answer:
            function = _loader.Function(answer["library"], "")
        function.set_threads(self._threads)
        inputs = []
        for value in function.inputs:
            width = int(value["arrays"][1]["type"][1:]) if value["format"] else 0
            inputs.append((value["name"], (value["format"] or "Dense", value["type"], width)))
        outputs = [(value["format"], len(value["arrays"])) for value in function.outputs]
        dtypes = [_tensor.DTYPES[value["type"]] for value in function.outputs]
        ranks = {value["name"]: len(value["shape"]) for value in function.inputs}
        is_plain = outputs == [("", 1)]
        return _Variant(function, arguments, inputs, outputs, dtypes, ranks, is_plain)


def _check_inputs(variant: _Variant, operands: Operands) -> None:
    ranks = variant.ranks
    for name in sorted(ranks.keys() ^ operands.keys()):
        problem = "is missing" if name in ranks else "is not an input"
        raise Error(f'"{name}" {problem}; the kernel takes {", ".join(ranks) or "nothing"}')
    for name, rank in ranks.items():
        if (given := len(_tensor.shape_of(operands[name][1]))) != rank:
            raise Error(
                f'input "{name}" has {given} dimensions, but the kernel gives it {rank} labels'
            )


def _repeat(variant: _Variant, flat: Arrays, out: Any) -> list[Array] | None:
    """Gives None where the call needs more care, as the library does for arrays of another type."""
    try:
        if out is None:
            return variant.function.call(flat)
        if type(out) is np.ndarray and out.dtype == variant.dtypes[0] and out.flags.carray:
            return variant.function.call_into(flat, (out,))
    except Error as error:
        if error.status != INDEX_OVERFLOW:
            raise
    return None


def _call_into(variant: _Variant, flat: Arrays, out: Any) -> list[Array] | None:
    """The library writes into those arrays that suit it, and the others get a copy."""
    given = out if isinstance(out, tuple | list) else (out,)
    if len(given) != len(variant.outputs):
        raise Error(f"the kernel has {len(variant.outputs)} results, but out has {len(given)}")
    buffers: list[Array | None] = []
    copies = []
    for array, (format, count), dtype in zip(given, variant.outputs, variant.dtypes, strict=True):
        if array is not None:
            if format:
                raise Error(f"out cannot hold a {format} result, whose size is not known before")
            if not isinstance(array, np.ndarray) or not array.flags.writeable:
                raise Error("out must be a NumPy array that can be written")
            if not np.can_cast(dtype, array.dtype):
                raise Error(f"out has elements of type {array.dtype}, but the result has {dtype}")
            if array.dtype != dtype or not array.flags.carray:
                copies.append((len(buffers), array))
                array = np.empty(array.shape, dtype)
        buffers += [array] * count
    results = variant.function.call_into(flat, tuple(buffers))
    for place, array in copies:
        assert results is not None
        array[...] = results[place]
        results[place] = array
    return results


def kernel(
    statements: str,
    formats: Mapping[str, str] | None = None,
    *,
    outputs: Sequence[str] = (),
    threads: int | None = None,
    cpu: str | None = None,
    device: Device = "cpu",
    optimize: bool = True,
) -> Any:
    """Makes a function of statements such as `y[i] = A[i,j] * x[j]`.

    Inputs have the formats and types of the arguments, and results are dense, unless `formats`
    says otherwise. It returns the last statement's result, or else the `outputs`. Text that
    defines a function with `def` gives a `tenon.Model`. `cpu`, `device` and `optimize` are as in
    `compile`.
    """
    if not isinstance(statements, str):
        raise Error(f"a kernel is made from text, not from a {type(statements).__name__}")
    options = [f"--result={name}" for name in outputs] + ["-O0"] * (not optimize)
    options += [f"--cpu={cpu}"] if cpu else []
    options += device_options(device)
    if re.match(r"(\s|#.*\n)*def\s", statements):
        if formats:
            raise Error("a function declares its own formats")
        origin = Origin.of_contents("kernel.ta", {"kernel.ta": statements.encode()})
        return Model(origin, options, threads=threads)
    made = Kernel(statements, formats or {}, options, threads)
    # An error in the text shows now, not at the first call.
    _compiler.run(["compile", "--emit=ta", *made._arguments(made.formats)])
    return made
