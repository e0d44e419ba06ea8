"""Compiled programs on dense tensors."""

import json
import os
import shutil
import sys
import tempfile
from collections import OrderedDict
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Literal

import numpy as np

from tenon import _compiler, _loader
from tenon._calls import Caller
from tenon._errors import INDEX_OVERFLOW, Error, reporting
from tenon._origin import Origin
from tenon._stream import Stream
from tenon._values import Array, to_array

PathLike = str | os.PathLike[str]
Device = Literal["cpu", "vulkan"]

_WIDE = "--index-width=64"
_OPEN_RANKS = "--open-ranks"
# Each one is a loaded library, and a process can map only so many.
_MOST_VERSIONS = 256


def device_options(device: Device) -> list[str]:
    return [] if device == "cpu" else [f"--device={device}"]


def check_threads(count: int | None) -> int:
    if count is not None and (not isinstance(count, int | np.integer) or not 0 <= count <= 256):
        raise Error(f"the number of threads must be from 1 to 256, not {count!r}")
    return int(count or 0)


def check_seed(seed: int | None) -> int | None:
    if seed is not None and not isinstance(seed, int | np.integer):
        raise Error(f"a seed is an integer, not {seed!r}")
    return None if seed is None else int(seed) % 2**64


class Model(Caller):
    """A compiled program. Call it with arrays, from any number of threads.

    It pickles as its source, and is compiled again, through the cache, where it is unpickled.
    """

    __module__ = "tenon"

    def __init__(
        self,
        origin: Origin,
        options: Sequence[str] = (),
        entry: str = "",
        threads: int | None = None,
        fixed: Mapping[str, Array] | None = None,
    ) -> None:
        self._origin, self._options, self._entry = origin, tuple(options), entry
        self._threads, self._fixed = check_threads(threads), dict(fixed or {})
        self._function: _loader.Function | None = None
        self._seed: int | None = None
        # The inputs that decide the structure.
        self._deciding: list[str]
        # A model for each set of their values, or of further options; the oldest first.
        self._versions: OrderedDict[object, Model] = OrderedDict()

        answer: dict[str, Any] = {"library": str(origin.path)}
        with ExitStack() as stack:
            if origin.is_library:
                origin.include([origin.path.with_suffix(".h"), Path(f"{origin.path}.weights")])
            else:
                answer = stack.enter_context(_compiler.compile_to_cache(self._arguments(stack)))
                origin.include([Path(name) for name in answer["files"]])
            self._deciding = answer.get("fix", [])
            self._is_foreign: bool = answer.get("foreign", False)
            if not self._deciding and not self._is_foreign:
                self._function = _loader.Function(answer["library"], entry)
                self._function.set_threads(self._threads)
                answer = {"inputs": self._function.inputs, "outputs": self._function.outputs}
        self._declare(answer.get("inputs", ()), answer.get("outputs", ()))

    def stream(self) -> Stream:
        """Holds the model's state between calls: empty along an axis that grows, else zeros."""
        self._check_runs_here()
        if not self._function:
            raise Error(f'input "{self._deciding[0]}" decides the structure; give it with `fix`')
        return Stream(_loader.Stream(self._function))

    def set_seed(self, seed: int | None) -> None:
        """Makes the random draws of the calls that follow repeatable; None undoes that."""
        self._seed = check_seed(seed)
        if self._function:
            self._function.set_seed(self._seed)
        for version in list(self._versions.values()):
            version.set_seed(seed)

    def save(self, path: PathLike) -> None:
        """Writes the library, which needs no compiler, and its C header beside it.

        NAME.tosa gives a TOSA flatbuffer instead, and prints how its inputs are quantised.
        """
        self._origin.check_unchanged()
        if not self._origin.is_library:
            with ExitStack() as stack:
                notes = _compiler.run(["compile", *self._arguments(stack), "-o", os.fspath(path)])
            if notes and Path(path).suffix == ".tosa":
                print(notes, file=sys.stderr)
            return
        source = self._origin.path
        try:
            for old, new in (
                (Path(f"{source}.weights"), Path(f"{os.fspath(path)}.weights")),
                (source.with_suffix(".h"), Path(path).with_suffix(".h")),
                (source, Path(path)),
            ):
                if self._origin.beside(old).exists():
                    with tempfile.TemporaryDirectory(dir=new.parent) as folder:
                        os.replace(shutil.copy(self._origin.beside(old), folder), new)
        except OSError as error:
            raise Error(f"{path}: cannot write the file: {error.strerror}") from None

    @property
    def description(self) -> dict[str, Any]:
        """What `tenon info` shows: operations, the size of the weights, the CPUs."""
        return dict(json.loads(self._function.description)) if self._function else {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Model, (self._origin, self._options, self._entry, self._threads, self._fixed)

    def __repr__(self) -> str:
        return f"<tenon.Model {self._origin.path.name} {self._signature()}>"

    def _check_runs_here(self) -> None:
        if self._is_foreign:
            raise Error("the model is for another architecture or system; it can only be saved")

    def _arguments(self, stack: ExitStack) -> list[str]:
        """For the compiler. The files of fixed inputs last as long as `stack`."""
        arguments = [str(self._origin.path), *self._options]
        if self._entry:
            arguments.append(f"--entry={self._entry}")
        with reporting("write to the temporary folder"):
            for name, value in self._fixed.items():
                folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="tenon-"))
                np.save(f"{folder}/value.npy", value)
                arguments.append(f"--fix={name}={folder}/value.npy")
        return arguments

    def _call_by_name(self, given: Mapping[str, Any]) -> list[Any]:
        try:
            arguments = self._in_order(given)
        except Error as error:
            # The other names may be inputs that have an initializer.
            names = set(given if isinstance(given, Mapping) else ()) - set(self._input_names)
            options = [f"--feed={name}" for name in sorted(map(str, names))]
            return self._version_instead_of(error, options)._call_by_name(given)
        return self._call(arguments)

    def _call(self, arguments: tuple[Any, ...]) -> list[Any]:
        # It takes all calls, and a call that fails here may first run to the end.
        if self._versions and (general := self._versions.get((_OPEN_RANKS,))):
            return general._call(arguments)
        try:
            if self._function:
                return self._call_native(self._function.call, arguments)
            return self._call_specialised(arguments)
        except Error as error:
            if not self._function:
                raise
            if error.status == INDEX_OVERFLOW:
                return self._version_instead_of(error, [_WIDE])._call(arguments)
            if str(error).endswith(_OPEN_RANKS):
                return self._version_instead_of(error, [_OPEN_RANKS])._call(arguments)
            names = self._names_of_unequal_sizes(arguments) if 'dimension "' in str(error) else []
            try:
                options = [f"--separate-dims={name}" for name in names]
                return self._version_instead_of(error, options)._call(arguments)
            except Error:
                # The sizes had to be equal after all, and the first message names them.
                raise error from None

    def _names_of_unequal_sizes(self, arguments: tuple[Any, ...]) -> list[str]:
        sizes: dict[str, set[int]] = {}
        for value, argument in zip(self.inputs, arguments, strict=True):
            shape = np.shape(argument) if value.kind == "tensor" else ()
            for name, size in zip(value.shape, shape, strict=False):
                if isinstance(name, str):
                    sizes.setdefault(name, set()).add(size)
        return [name for name, seen in sizes.items() if len(seen) > 1]

    def _version_instead_of(self, error: Error, options: Sequence[str]) -> "Model":
        """With more options, for a call that this one refuses. Raises `error` if there is none."""
        if self._origin.is_library or set(options) <= set(self._options):
            raise error
        try:
            return self._version(tuple(options), options, {})
        except Error:
            raise error from None

    def _call_specialised(self, arguments: tuple[Any, ...]) -> list[Any]:
        self._check_runs_here()
        if len(arguments) != len(self.inputs):
            raise self._wrong_count(arguments)
        given = dict(zip(self._input_names, arguments, strict=True))
        fixed = {
            value.name: to_array(given.pop(value.name), value.type, value.name).copy()
            for value in self.inputs
            if value.name in self._deciding
        }
        key = tuple((array.shape, array.tobytes()) for array in fixed.values())
        return self._version(key, [], fixed)._call(tuple(given.values()))

    def _version(self, key: object, options: Sequence[str], fixed: dict[str, Array]) -> "Model":
        model = self._versions.get(key)
        if model is None:
            self._origin.check_unchanged()
            options = [*self._options, *options]
            model = Model(self._origin, options, self._entry, self._threads, self._fixed | fixed)
            model.set_seed(self._seed)
            self._versions[key] = model
            if len(self._versions) > _MOST_VERSIONS:
                self._versions.popitem(last=False)
        return model


def _is_from_torch(source: Any) -> bool:
    if isinstance(source, str | os.PathLike):
        return Path(source).suffix == ".pt2"
    return any(kind.__module__.startswith("torch.") for kind in type(source).__mro__)


def compile(
    source: Any,
    example_inputs: Any = None,
    *,
    dynamic_shapes: Any = None,
    dims: Mapping[str, int] | None = None,
    shapes: Mapping[str, Sequence[int]] | None = None,
    fix: Mapping[str, Any] | None = None,
    typical: Mapping[str, int | Sequence[int]] | None = None,
    threads: int | None = None,
    cpu: str | Sequence[str] | None = None,
    target: str | None = None,
    device: Device = "cpu",
    name: str | None = None,
    arena: int | None = None,
    entry: str | None = None,
    optimize: bool | Literal["size"] = True,
    weights: Literal["f16", "int8", "int4"] | None = None,
    dense_weights: bool = False,
    feed: Sequence[str] = (),
    separate_dims: Sequence[str] = (),
    open_ranks: bool = False,
    state: str | Sequence[str] | Mapping[str, str] = (),
    last: str | Sequence[str] = (),
) -> Model:
    """Compiles an `.onnx`, `.mlir`, `.tosa` or `.ta` file, or an `onnx.ModelProto`, and caches it.

    It also takes a `.pt2` file, or a PyTorch module with `example_inputs` and `dynamic_shapes` as
    for `torch.export`. The options are those of the command line;
    `optimize=False` is `-O0`, and `"size"` is `-Os`.
    """
    options = [f"--name={name}"] * bool(name) + [f"--arena={arena}"] * bool(arena)
    options += [f"--dim={name}={size}" for name, size in (dims or {}).items()]
    for name, shape in (shapes or {}).items():
        options.append(f"--shape={name}={'x'.join(map(str, shape))}")
    for name, sizes in (typical or {}).items():
        options.append(f"--typical={name}={'x'.join(map(str, np.atleast_1d(sizes)))}")
    if cpu:
        options.append(f"--cpu={cpu if isinstance(cpu, str) else ','.join(cpu)}")
    if target:
        options.append(f"--target={target}")
    options += device_options(device)
    options += ["-O0"] * (not optimize) + ["--dense-weights"] * dense_weights
    options += ["-Os"] * (optimize == "size") + [f"--weights={weights}"] * bool(weights)
    options += [f"--feed={name}" for name in feed] + [_OPEN_RANKS] * open_ranks
    options += [f"--separate-dims={name}" for name in separate_dims]
    if isinstance(state, Mapping):
        state = [f"{output}={name}" for output, name in state.items()]
    for flag, given in (("--state", state), ("--last", last)):
        options += [
            f"{flag}={text}" for text in ([given] if isinstance(given, str) else given or ())
        ]
    fixed = {name: np.array(value) for name, value in (fix or {}).items()}
    if _is_from_torch(source):
        from tenon._torch.export import origin_of

        origin, parameters = origin_of(source, example_inputs, dynamic_shapes)
        return Model(origin, options, entry or "", threads, parameters | fixed)
    if example_inputs is not None or dynamic_shapes is not None:
        raise Error("example_inputs and dynamic_shapes are for a PyTorch module")
    return Model(Origin.of(source), options, entry or "", threads, fixed)


def load(path: PathLike, *, threads: int | None = None, entry: str | None = None) -> Model:
    """Opens a library that `Model.save` or `tenon compile` wrote."""
    origin = Origin(Path(path))
    if not origin.is_library:
        raise Error(f"{path}: a library's name ends in .so; use tenon.compile for a source")
    return Model(origin, entry=entry or "", threads=threads)


def set_num_threads(count: int | None) -> None:
    """For all that was compiled without `threads`. None restores the default."""
    _loader.set_default_threads(check_threads(count))
