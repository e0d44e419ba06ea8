"""An ONNX graph under construction. Each node is evaluated as it is added."""

import random
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

OPSET = 20
SIZES = [1, 1, 2, 3, 3, 4, 5, 6, 7, 8, 8, 9, 12, 13, 16, 17, 24, 31, 32, 40]


def reads(node: onnx.NodeProto) -> list[str]:
    """Its inputs, and what its subgraphs take from outside."""
    names = [name for name in node.input if name]
    for body in (attribute.g for attribute in node.attribute if attribute.HasField("g")):
        own = {v.name for v in body.input} | {name for n in body.node for name in n.output}
        names += [name for inner in body.node for name in reads(inner) if name not in own]
    return list(dict.fromkeys(names))


def untyped(names: Iterable[str]) -> list[onnx.ValueInfoProto]:
    return [onnx.ValueInfoProto(name=name) for name in names]


def model_of(graph: onnx.GraphProto) -> onnx.ModelProto:
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", OPSET)])


class Graph:
    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        self.numbers = np.random.default_rng(seed)
        self.nodes: list[onnx.NodeProto] = []
        self.inputs: list[onnx.ValueInfoProto] = []
        self.weights: list[onnx.TensorProto] = []
        self.values: dict[str, NDArray[Any]] = {}
        # The float tensors that later steps may build on.
        self.results: list[str] = []
        self.symbolic = self.random.choice([0, 0, 0.3, 1])

    def size(self) -> int:
        return self.random.choice(SIZES)

    def chance(self, probability: float = 0.5) -> bool:
        return self.random.random() < probability

    def shape(self, x: str) -> list[int]:
        return list(self.values[x].shape)

    def axis(self, x: str) -> int:
        return self.random.randrange(len(self.shape(x)))

    def floats(self, shape: Sequence[int], scale: float = 1) -> NDArray[Any]:
        return np.asarray(self.numbers.standard_normal(shape) * scale, np.float32)

    def name(self, value: NDArray[Any]) -> str:
        name = f"v{len(self.values)}"
        self.values[name] = value
        return name

    def input(self, value: NDArray[Any]) -> str:
        name = self.name(value)
        dims = [
            (f"n{size}" if self.chance(0.7) else None) if self.chance(self.symbolic) else size
            for size in value.shape
        ]
        element = helper.np_dtype_to_tensor_dtype(value.dtype)
        self.inputs.append(helper.make_tensor_value_info(name, element, dims))
        return name

    def constant(self, value: Any) -> str:
        name = self.name(np.asarray(value))
        self.weights.append(numpy_helper.from_array(self.values[name], name))
        return name

    def operand(self, shape: Sequence[int], scale: float = 1) -> str:
        values = self.floats(shape, scale)
        if values.size > 200 and self.chance(0.3):
            values *= self.numbers.random(shape) < 0.04
        return (self.input if self.chance(0.25) else self.constant)(values)

    def nodes_of(self, operator: str, count: int, *inputs: str, **attributes: Any) -> list[str]:
        """The `count` outputs of one new node."""
        outputs = [f"v{len(self.values) + index}" for index in range(count)]
        node = helper.make_node(operator, inputs, outputs, **attributes)
        feeds = {name: self.values[name] for name in reads(node)}
        alone = helper.make_graph([node], "node", untyped(feeds), untyped(outputs))
        values = ReferenceEvaluator(model_of(alone)).run(None, feeds)
        self.nodes.append(node)
        return [self.name(np.asarray(value)) for value in values]

    def node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        return self.nodes_of(operator, 1, *inputs, **attributes)[0]

    def subgraph(self, first: int, inputs: list[str], outputs: list[str]) -> onnx.GraphProto:
        """Takes away the nodes from `first` on."""
        nodes, self.nodes = self.nodes[first:], self.nodes[:first]
        return helper.make_graph(
            nodes, f"body{len(self.values)}", untyped(inputs), untyped(outputs)
        )

    def model(self, outputs: Sequence[str]) -> onnx.ModelProto:
        """With only what `outputs` need."""
        needed, kept = set(outputs), []
        for node in reversed(self.nodes):
            if needed.intersection(node.output):
                kept.append(node)
                needed.update(reads(node))
        inputs = [value for value in self.inputs if value.name in needed]
        weights = [weight for weight in self.weights if weight.name in needed]
        return model_of(helper.make_graph(kept[::-1], "random", inputs, untyped(outputs), weights))
