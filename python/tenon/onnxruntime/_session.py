"""InferenceSession."""

import os
import shutil
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from tenon._errors import Error, reporting
from tenon._model import _MOST_VERSIONS, Model
from tenon._origin import Origin
from tenon._tensor import to_numpy
from tenon.onnxruntime import _declarations, _environment, _errors
from tenon.onnxruntime._binding import IOBinding, OrtValue
from tenon.onnxruntime._declarations import Declarations, ModelMetadata, NodeArg
from tenon.onnxruntime._options import SessionOptions
from tenon.onnxruntime._profile import Profile

_MOST_THREADS = 256
# The test for a dictionary is far quicker.
_MAPPINGS = (dict, Mapping)
_OTHER_SOURCES = (".so", ".mlir", ".mlirbc", ".tosa", ".ta")


class _ModelsByShape:
    """Stands for a model with inputs that declare no rank. Each of their shapes compiles one."""

    inputs = outputs = ()

    def __init__(self, origin: Origin, flags: list[str], threads: int, unranked: list[str]) -> None:
        self._origin, self._flags, self._threads, self._unranked = origin, flags, threads, unranked
        self._seed: int | None = None
        self._models: dict[tuple[str, ...], Model] = {}
        self._output_names: list[str] = []

    def set_seed(self, seed: int | None) -> None:
        self._seed = seed

    def _call_by_name(self, inputs: Mapping[str, Any]) -> list[Any]:
        for name in self._unranked:
            if name not in inputs:
                raise Error(f'input "{name}" is missing')
        sizes = {name: to_numpy(inputs[name], f'input "{name}"').shape for name in self._unranked}
        flags = tuple(f"--shape={name}={'x'.join(map(str, sizes[name]))}" for name in sizes)
        model = self._models.get(flags)
        if model is None:
            model = Model(self._origin, [*self._flags, *flags], threads=self._threads)
            model.set_seed(self._seed)
            self._models = dict([*self._models.items(), (flags, model)][-_MOST_VERSIONS:])
            self._output_names = model._output_names
        return model._call_by_name(inputs)


def _load(origin: Origin, options: Any) -> tuple[Any, Declarations]:
    """`options` may also be those of the real onnxruntime."""
    threads = min(max(getattr(options, "intra_op_num_threads", 0) or 0, 0), _MOST_THREADS)
    if origin.path.suffix.lower() in _OTHER_SOURCES:
        compiled = Model(origin, threads=threads)
        return compiled, Declarations.of_compiled(compiled)

    with _errors.naming(origin.path):
        file = _declarations.read(origin.path)
    named = {size for _, _, shape in file["inputs"] for size in shape or ()}
    dims = {name: size for name, size in getattr(options, "_dims", {}).items() if name in named}
    flags = [f"--dim={name}={size}" for name, size in dims.items()]
    unranked = [name for name, element, shape in file["inputs"] if element and shape is None]
    model = (
        _ModelsByShape(origin, flags, threads, unranked)
        if unranked
        else Model(origin, flags, threads=threads)
    )
    # Programs go on to load this file. The model itself is as good there as an optimised one.
    if copy := getattr(options, "optimized_model_filepath", ""):
        with reporting(f"write {copy}"):
            if not (os.path.exists(copy) and os.path.samefile(origin.path, copy)):
                shutil.copyfile(origin.path, copy)
    return model, Declarations.of_file(file, model.inputs, model.outputs, dims)


class InferenceSession:
    """Stands in for `onnxruntime.InferenceSession`, over an ONNX model or a compiled `.so`."""

    __module__ = "tenon"

    # Private in onnxruntime too, but packages read them.
    _model_path: str | None = None
    _model_bytes: bytes | None = None

    _profile: Profile | None = None

    def __init__(
        self,
        path_or_bytes: Any,
        sess_options: Any = None,
        providers: Sequence[Any] | None = None,
        provider_options: Sequence[Any] | None = None,
        **options_of_providers: Any,
    ) -> None:
        _environment.check_providers(providers)
        if isinstance(path_or_bytes, str | os.PathLike):
            self._model_path = os.fsdecode(path_or_bytes)
            if not os.path.exists(self._model_path):
                raise _errors.NoSuchFile(
                    f"{self._model_path}: cannot read the file: No such file or directory"
                )
        elif isinstance(path_or_bytes, bytes):
            self._model_bytes = path_or_bytes
        self._sess_options = sess_options or SessionOptions()
        if getattr(sess_options, "enable_profiling", False):
            self._profile = Profile(sess_options.profile_file_prefix)
        try:
            self.model, self._declared = _load(Origin.of(path_or_bytes), self._sess_options)
        except Error as error:
            raise _errors.of_loading(error) from None
        self.model.set_seed(_environment.seed)
        if self._profile:
            self._profile.record("session_initialization", self._profile.start)

    def __getstate__(self) -> dict[str, Any]:
        """The options are left out, since the real onnxruntime's do not pickle."""
        dropped = ("_sess_options", "_model_bytes", "_profile")
        return {name: value for name, value in vars(self).items() if name not in dropped}

    def __setstate__(self, state: dict[str, Any]) -> None:
        # The pickle of an earlier release has only the model.
        self._declared = state.get("_declared") or Declarations.of_compiled(state["model"])
        self._sess_options = SessionOptions()
        vars(self).update(state)

    def __repr__(self) -> str:
        return f"<tenon.InferenceSession of {self.model!r}>"

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: Any = None,
    ) -> list[Any]:
        """Gives the named outputs, or all of them for None."""
        if run_options is not None and getattr(run_options, "terminate", False):
            raise _errors.Fail("the run was not started, since its options say to terminate")
        if isinstance(input_feed, _MAPPINGS) and OrtValue in map(type, input_feed.values()):
            input_feed = {
                name: value._value if isinstance(value, OrtValue) else value
                for name, value in input_feed.items()
            }
        profile = self._profile
        start = time.perf_counter() if profile else 0
        try:
            outputs: list[Any] = self.model._call_by_name(input_feed)
        except Error as error:
            raise _errors.of_running(error) from None
        if profile:
            profile.record("model_run", start)
        if not output_names or output_names == self.model._output_names:
            return outputs
        results = dict(zip(self.model._output_names, outputs, strict=True))
        try:
            return [results[name] for name in output_names]
        except KeyError as error:
            raise _errors.InvalidArgument(
                f'there is no output "{error.args[0]}"; the model has {", ".join(results)}'
            ) from None

    def run_with_ort_values(
        self,
        output_names: Sequence[str] | None,
        input_dict_ort_values: Mapping[str, OrtValue],
        run_options: Any = None,
    ) -> list[OrtValue]:
        return list(map(OrtValue, self.run(output_names, input_dict_ort_values, run_options)))

    def run_async(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        callback: Callable[[list[Any], Any, str], object],
        user_data: Any,
        run_options: Any = None,
    ) -> None:
        """Another thread calls `callback(results, user_data, message)`; "" means success."""
        feed = dict(input_feed)

        def work() -> None:
            try:
                results, message = self.run(output_names, feed, run_options), ""
            except Error as error:
                results, message = [], str(error)
            callback(results, user_data, message)

        threading.Thread(target=work).start()

    def io_binding(self) -> IOBinding:
        return IOBinding(self)

    def run_with_iobinding(self, iobinding: IOBinding, run_options: Any = None) -> None:
        if not iobinding._buffers:
            raise _errors.InvalidArgument("no output is bound")
        iobinding._deliver(self.run(list(iobinding._buffers), iobinding._inputs, run_options))

    def get_inputs(self) -> list[NodeArg]:
        return _copies(self._declared.inputs)

    def get_outputs(self) -> list[NodeArg]:
        return _copies(self._declared.outputs)

    def get_overridable_initializers(self) -> list[NodeArg]:
        return _copies(self._declared.overridable)

    def get_modelmeta(self) -> ModelMetadata:
        return self._declared.metadata

    def get_session_options(self) -> Any:
        return self._sess_options

    def get_providers(self) -> list[str]:
        return [_environment.CPU]

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return {_environment.CPU: {}}

    _providers = property(get_providers)
    _provider_options = property(get_provider_options)

    def set_providers(
        self, providers: Sequence[Any] | None = None, provider_options: Sequence[Any] | None = None
    ) -> None:
        _environment.check_providers(providers)

    def disable_fallback(self) -> None:
        """There is no other provider to fall back to."""

    def enable_fallback(self) -> None:
        """There is no other provider to fall back to."""

    def end_profiling(self) -> str:
        """Writes the profile and gives its path, or "" if the options asked for none."""
        profile, self._profile = self._profile, None
        return profile.write() if profile else ""


def _copies(values: Sequence[NodeArg]) -> list[NodeArg]:
    """Callers fill in the open sizes of a shape that they are given."""
    return [NodeArg(value.name, value.type, list(value.shape)) for value in values]
