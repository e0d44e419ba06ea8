"""Random ONNX graphs, rich in what the fusions match. Each node is evaluated as it is added."""

import math
import random
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

OPSET = 20
SIZES = [1, 1, 2, 3, 3, 4, 5, 6, 7, 8, 8, 9, 12, 13, 16, 17, 24, 31, 32, 40]
MOST_ELEMENTS = 20000


class Graph:
    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        self.numbers = np.random.default_rng(seed)
        self.nodes: list[onnx.NodeProto] = []
        self.inputs: list[onnx.ValueInfoProto] = []
        self.weights: list[onnx.TensorProto] = []
        self.values: dict[str, NDArray[Any]] = {}
        self.symbolic = self.random.choice([0, 0, 0.3, 1])

        rank = self.random.choice([1, 2, 2, 3, 3, 4, 4, 4, 4, 5])
        shape = [self.size() for _ in range(rank)]
        while math.prod(shape) > MOST_ELEMENTS // 2:
            shape[self.random.choice([0, self.random.randrange(rank)])] = self.random.randint(1, 3)
        self.results = [self.input(self.floats(shape))]
        length = self.random.randint(10, 40)
        while len(self.nodes) < length:
            x = self.random.choice(self.results[-2:] * 4 + self.results)
            y = self.random.choice(STEPS)(self, x)
            if y and 0 < self.values[y].size <= MOST_ELEMENTS:
                is_tame = np.abs(self.values[y]).max() < 100
                self.results.append(y if is_tame else self.node("Tanh", y))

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

    def node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        node = helper.make_node(operator, inputs, [f"v{len(self.values)}"], **attributes)
        evaluator = ReferenceEvaluator(self.model([node], node.output, inputs))
        [value] = evaluator.run(None, {name: self.values[name] for name in inputs if name})
        self.nodes.append(node)
        return self.name(np.asarray(value))

    def model(
        self, nodes: Sequence[onnx.NodeProto], outputs: Sequence[str], free: Sequence[str] = ()
    ) -> onnx.ModelProto:
        """With the nodes that `outputs` need; `free` names all its inputs, if it is given."""
        needed, kept = set(outputs), []
        for node in reversed(nodes):
            if node.output[0] in needed:
                kept.append(node)
                needed.update(node.input)
        inputs = [onnx.ValueInfoProto(name=name) for name in set(free) if name]
        graph = helper.make_graph(
            kept[::-1],
            "random",
            inputs or [value for value in self.inputs if value.name in needed],
            [onnx.ValueInfoProto(name=name) for name in outputs],
            [] if free else [weight for weight in self.weights if weight.name in needed],
        )
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", OPSET)])


def unary(g: Graph, x: str) -> str:
    if g.chance(0.15):
        positive = g.node("Add", g.node("Abs", x), g.constant(np.float32(0.5)))
        return g.node(g.random.choice(["Log", "Sqrt", "Reciprocal"]), positive)
    if g.chance(0.1):
        return g.node("Clip", x, g.constant(np.float32(-1)), g.constant(np.float32(2)))
    if g.chance(0.1):
        return g.node("Exp", g.node("Tanh", x))
    names = [
        "Relu",
        "Relu",
        "Neg",
        "Tanh",
        "Sigmoid",
        "Erf",
        "Gelu",
        "HardSwish",
        "LeakyRelu",
        "Sin",
    ]
    return g.node(g.random.choice(names), x)


def partner(g: Graph, x: str) -> str:
    alike = [y for y in g.results if g.shape(y) == g.shape(x)]
    if alike and g.chance():
        return g.random.choice(alike)
    shape = [1 if g.chance() else size for size in g.shape(x)]
    return g.operand(shape[g.random.randint(0, len(shape)) :] if g.chance() else shape)


def binary(g: Graph, x: str) -> str:
    operands = g.random.sample([x, partner(g, x)], 2)
    return g.node(g.random.choice(["Add", "Add", "Mul", "Sub", "Max", "Min"]), *operands)


def where(g: Graph, x: str) -> str:
    condition = g.node("Greater", g.input(g.floats(g.shape(x)[g.axis(x) :])), g.operand([]))
    return g.node("Where", condition, x, partner(g, x))


def transpose(g: Graph, x: str) -> str:
    rank = len(g.shape(x))
    return g.node("Transpose", x, perm=g.random.sample(range(rank), rank))


def reshape(g: Graph, x: str) -> str:
    shape = g.shape(x)
    kept = g.random.randrange(len(shape))
    rest, sizes = math.prod(shape[kept:]), list[int]()
    while len(sizes) + kept < 4 and g.chance(0.6):
        sizes.append(g.random.choice([n for n in range(1, 65) if rest % n == 0]))
        rest //= sizes[-1]
    sizes.insert(g.random.randint(0, len(sizes)), -1)
    return g.node("Reshape", x, g.constant([0] * kept + sizes))


def take_slice(g: Graph, x: str) -> str:
    axis = g.axis(x)
    size, step = g.shape(x)[axis], g.random.choice([1, 1, 2, 3, -1])
    start = g.random.randrange(size // 2 + 1) if step > 0 else size - 1
    end = g.random.randint(start + 1, size + 1) if step > 0 else -size - 1
    return g.node("Slice", x, *(g.constant([n]) for n in (start, end, axis, step)))


def concat(g: Graph, x: str) -> str:
    axis, shape = g.axis(x), g.shape(x)
    shape[axis] = g.size()
    parts = [x, g.random.choice([y for y in g.results if g.shape(y) == g.shape(x)])]
    parts += [g.operand(shape)] if g.chance(0.3) else []
    return g.node("Concat", *g.random.sample(parts, len(parts)), axis=axis)


def pad(g: Graph, x: str) -> str:
    pads = [g.random.choice([0, 0, 1, 2]) for _ in g.shape(x) * 2]
    if g.chance(0.2):
        return g.node("Pad", x, g.constant(pads), mode="edge")
    return g.node("Pad", x, g.constant(pads), g.constant(np.float32(g.random.randint(0, 1))))


def gather(g: Graph, x: str) -> str:
    axis = g.axis(x)
    indices = g.numbers.integers(-g.shape(x)[axis], g.shape(x)[axis], g.size())
    return g.node("Gather", x, (g.input if g.chance() else g.constant)(indices), axis=axis)


def reduce(g: Graph, x: str) -> str:
    rank = len(g.shape(x))
    axes = g.random.sample(range(rank), g.random.randint(1, min(rank, 2)))
    operator = g.random.choice(["ReduceSum", "ReduceMean", "ReduceMax", "ReduceMin"])
    if len(axes) < rank and g.chance(0.3):
        return g.node(operator, x, g.constant(axes), keepdims=0)
    return g.node(g.random.choice(["Sub", "Mul"]), x, g.node(operator, x, g.constant(axes)))


def normalise(g: Graph, x: str) -> str:
    shape = g.shape(x)
    if g.chance():
        return g.node("Softmax", x, axis=-1 if g.chance() else g.axis(x))
    return g.node(
        "LayerNormalization", x, g.operand(shape[-1:]), g.operand(shape[-1:]), epsilon=0.1
    )


def matmul(g: Graph, x: str) -> str:
    shape = g.shape(x)
    batch = shape[:-2] if g.chance(0.2) else []
    if len(shape) > 1 and g.chance(0.2):
        return g.node("MatMul", g.operand([*batch, g.size(), shape[-2]], shape[-2] ** -0.5), x)
    columns = g.size() * g.random.choice([1, 1, 3])
    return g.node("MatMul", x, g.operand([*batch, shape[-1], columns], shape[-1] ** -0.5))


def attention(g: Graph, x: str) -> str | None:
    shape = g.shape(x)
    if len(shape) < 2 or math.prod(shape[:-1]) * shape[-2] > 4 * MOST_ELEMENTS:
        return None
    order = [*range(len(shape) - 2), len(shape) - 1, len(shape) - 2]
    scores = g.node("MatMul", g.node("Tanh", x), g.node("Transpose", x, perm=order))
    scores = g.node("Mul", scores, g.constant(np.float32(1 / shape[-1])))
    return g.node("MatMul", g.node("Softmax", scores), x)


def window(g: Graph, shape: list[int], plain: bool) -> dict[str, list[int]] | None:
    def each(choices: list[int], usual: int) -> list[int]:
        return [usual if plain else g.random.choice(choices) for _ in shape[2:]]

    kernel, dilations = each([1, 1, 2, 3, 3, 5], 3), each([1, 1, 1, 2], 1)
    pads = [min(n, k - 1) for _ in "ab" for n, k in zip(each([0, 1, 2], 1), kernel, strict=True)]
    if any((k - 1) * d >= n for k, d, n in zip(kernel, dilations, shape[2:], strict=True)):
        return None
    strides = each([1, 1, 2, 3], 1)
    return {"kernel_shape": kernel, "dilations": dilations, "pads": pads, "strides": strides}


def convolve(g: Graph, x: str) -> str | None:
    shape = g.shape(x)
    attributes = window(g, shape, g.chance(0.4)) if len(shape) > 2 else None
    if not attributes or shape[1] > 128:
        return None
    groups = g.random.choice([1, 1, 1, shape[1], math.gcd(shape[1], g.size())])
    filters = groups * (g.random.choice([1, 1, 2]) if groups == shape[1] > 1 else g.size())
    weights = [filters, shape[1] // groups, *attributes["kernel_shape"]]
    if filters * math.prod(shape) > 4 * MOST_ELEMENTS * shape[1]:
        return None
    inputs = [x, g.operand(weights, math.prod(weights[1:]) ** -0.5), g.operand([filters])]
    y = g.node("Conv", *inputs[: g.random.randint(2, 3)], group=groups, **attributes)
    if g.chance(0.3):
        statistics = [g.constant(np.abs(g.floats([filters])) + 0.5) for _ in range(4)]
        y = g.node("BatchNormalization", y, *statistics)
    return y


def pool(g: Graph, x: str) -> str | None:
    shape = g.shape(x)
    attributes = window(g, shape, g.chance(0.3)) if len(shape) == 4 else None
    if not attributes or math.prod(shape) > 3000:
        return None
    # The reference evaluator pads and dilates its pools wrongly.
    del attributes["dilations"]
    pads = attributes.pop("pads")
    padded = g.node("Pad", x, g.constant([0, 0, *pads[:2], 0, 0, *pads[2:]]))
    return g.node(g.random.choice(["MaxPool", "AveragePool"]), padded, **attributes)


def integer_product(g: Graph, x: str) -> str | None:
    shape = g.shape(x)
    if len(shape) < 2 or shape[-1] > 64:
        return None
    kinds = [g.random.choice([np.uint8, np.int8]) for _ in "ab"]
    a, b, *zeros = (
        g.numbers.integers(0, 256, sizes).astype(kind)
        for sizes, kind in zip([shape, [g.shape(x)[-1]] * 2, [], []], kinds * 2, strict=True)
    )
    points = [g.constant(zero) for zero in zeros] if g.chance() else []
    sums = g.node("MatMulInteger", g.input(a), (g.input if g.chance() else g.constant)(b), *points)
    scaled = g.node("Mul", g.node("Cast", sums, to=1), g.constant(np.float32(1e-5)))
    return g.node("Add", scaled, x)


def in_double(g: Graph, x: str) -> str:
    wide, size = g.node("Cast", x, to=11), g.shape(x)[-1]
    weights = g.constant(g.floats([size, g.size()], size**-0.5).astype(np.float64))
    return g.node("Cast", g.node("MatMul", wide, weights), to=1)


STEPS: list[Callable[[Graph, str], str | None]] = [
    *[unary, binary, convolve] * 4,
    *[transpose, reshape, matmul] * 2,
    *[where, take_slice, concat, pad, gather, reduce, normalise, attention, pool],
    *[integer_product, in_double],
]
