"""The part of onnxruntime's interface that most programs use."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from tenon._errors import Error
from tenon._model import Model
from tenon._origin import Origin
from tenon._values import Value

_ONNX_NAMES = {"f16": "float16", "bf16": "bfloat16", "f32": "float", "f64": "double"}


@dataclass
class SessionOptions:
    """Takes any of onnxruntime's attributes; only the number of threads has an effect."""

    intra_op_num_threads: int = 0


@dataclass(frozen=True)
class NodeArg:
    name: str
    type: str
    shape: list[int | str | None]

    @staticmethod
    def of(value: Value) -> "NodeArg":
        element = _ONNX_NAMES.get(value.type, value.type)
        if element == value.type and element != "string":
            element = value.dtype.name.replace("_", "")
        text = f"tensor({element})"
        if value.kind == "map":
            keys = "string" if value.labels else "int64"
            return NodeArg(value.name, f"seq(map({keys},tensor(float)))", [])
        if value.kind.endswith("sequence"):
            text = f"seq({text})"
        if value.kind.startswith("optional"):
            text = f"optional({text})"
        return NodeArg(value.name, text, list(value.shape))


class InferenceSession:
    """Stands in for `onnxruntime.InferenceSession`, over an ONNX model or a compiled `.so`.

    It runs on the CPU, whatever `providers` says.
    """

    __module__ = "tenon"

    def __init__(
        self,
        path_or_bytes: Any,
        sess_options: Any = None,
        providers: Sequence[Any] | None = None,
        provider_options: Sequence[Any] | None = None,
    ) -> None:
        threads = getattr(sess_options, "intra_op_num_threads", None)
        self.model = Model(Origin.of(path_or_bytes), threads=threads)
        self._positions = {value.name: index for index, value in enumerate(self.model.outputs)}

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: Any = None,
    ) -> list[Any]:
        """Gives the named outputs, or all of them for None."""
        results = self.model._call(self.model._in_order(input_feed))
        if not output_names:
            return results
        try:
            return [results[self._positions[name]] for name in output_names]
        except KeyError as error:
            known = ", ".join(self._positions)
            raise Error(f'there is no output "{error.args[0]}"; the model has {known}') from None

    def get_inputs(self) -> list[NodeArg]:
        return [NodeArg.of(value) for value in self.model.inputs]

    def get_outputs(self) -> list[NodeArg]:
        return [NodeArg.of(value) for value in self.model.outputs]

    def get_providers(self) -> list[str]:
        return get_available_providers()

    def __repr__(self) -> str:
        return f"<tenon.InferenceSession of {self.model!r}>"


def get_available_providers() -> list[str]:
    return ["CPUExecutionProvider"]
