"""The `onnx.backend` interface: `tenon.backend.prepare(model).run(inputs)`."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx.backend import base

from tenon._errors import Error
from tenon._model import Model, compile


def _tensor_type(declared: onnx.TypeProto) -> onnx.TypeProto.Tensor:
    """Of the tensor itself, or of those in a container."""
    while (kind := declared.WhichOneof("value")) in ("sequence_type", "optional_type"):
        declared = getattr(declared, str(kind)).elem_type
    return declared.tensor_type


def _rank(value: Any) -> int:
    if isinstance(value, list):
        return _rank(value[0]) if value else 0
    return int(np.ndim(value))


class Representation(base.BackendRep):
    """A model, compiled once for each set of ranks that its open inputs are given."""

    def __init__(self, model: onnx.ModelProto, options: Mapping[str, Any]) -> None:
        self._model, self._options = model, options
        constants = {tensor.name for tensor in model.graph.initializer}
        constants |= {tensor.values.name for tensor in model.graph.sparse_initializer}
        inputs = [value for value in model.graph.input if value.name not in constants]
        self._names = [value.name for value in inputs]
        tensors = [value for value in inputs if not value.type.HasField("map_type")]
        self._unranked = [v.name for v in tensors if not _tensor_type(v.type).HasField("shape")]
        self._compiled: dict[tuple[int, ...], Model] = {}
        if not self._unranked:
            self._compile(())

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Takes one array, a list in the graph's order, or a dict by name."""
        if isinstance(inputs, np.ndarray):
            inputs = [inputs]
        if not isinstance(inputs, Mapping):
            if len(inputs) != len(self._names):
                raise Error(f"the model takes {len(self._names)} inputs, not {len(inputs)}")
            inputs = dict(zip(self._names, inputs, strict=True))
        ranks = tuple(_rank(inputs.get(name)) for name in self._unranked)
        outputs = self._compile(ranks).run(inputs)
        names = [value.name for value in self._model.graph.output]
        outputs_type: Any = base.namedtupledict("Outputs", names)
        result: tuple[Any, ...] = outputs_type(*map(outputs.get, names))
        return result

    def _compile(self, ranks: tuple[int, ...]) -> Model:
        if ranks not in self._compiled:
            model = onnx.ModelProto()
            model.CopyFrom(self._model)
            declared = {value.name: _tensor_type(value.type) for value in model.graph.input}
            for name, rank in zip(self._unranked, ranks, strict=True):
                dimensions = [onnx.TensorShapeProto.Dimension()] * rank
                declared[name].shape.CopyFrom(onnx.TensorShapeProto(dim=dimensions))
            self._compiled[ranks] = compile(model, **self._options)
        return self._compiled[ranks]


def supports_device(device: str) -> bool:
    return device.partition(":")[0] in ("CPU", "VULKAN")


def prepare(model: onnx.ModelProto, device: str = "CPU", **options: Any) -> Representation:
    """Takes the options of `tenon.compile`."""
    if not supports_device(device):
        raise Error(f"the device is CPU or VULKAN, not {device}")
    options["device"] = device.partition(":")[0].lower()
    # ONNX's test runner passes its tolerances along.
    return Representation(model, {k: v for k, v in options.items() if k not in ("rtol", "atol")})


def run_model(
    model: onnx.ModelProto, inputs: Any, device: str = "CPU", **options: Any
) -> tuple[Any, ...]:
    return prepare(model, device, **options).run(inputs)


def run_node(
    node: onnx.NodeProto,
    inputs: Sequence[Any],
    device: str = "CPU",
    outputs_info: Any = None,
    opset_version: int | None = None,
    **options: Any,
) -> tuple[Any, ...]:
    """Runs one node on tensors, one for each of its inputs that is not left out."""
    names = [name for name in node.input if name]
    if len(inputs) != len(names):
        raise Error(f"the node takes {len(names)} inputs, not {len(inputs)}")
    arrays = dict(zip(names, map(np.asarray, inputs), strict=True))
    graph = onnx.helper.make_graph(
        [node],
        node.op_type,
        [
            onnx.helper.make_tensor_value_info(
                name, onnx.helper.np_dtype_to_tensor_dtype(array.dtype), array.shape
            )
            for name, array in arrays.items()
        ],
        [onnx.ValueInfoProto(name=name) for name in node.output if name],
    )
    opset = onnx.helper.make_opsetid("", opset_version or onnx.defs.onnx_opset_version())
    return run_model(
        onnx.helper.make_model(graph, opset_imports=[opset]), arrays, device, **options
    )
