"""Random chains of windowed layers on images large enough to run in several bands.

ONNX's reference evaluator would take minutes on these, so ONNX Runtime is the oracle.
"""

import random
from typing import Any

import numpy as np
import onnx
import onnxruntime
import tenon
from onnx import helper, numpy_helper

from fuzz.machine import guarded, runnable_cpus
from fuzz.onnx_check import FAILURES, NOT_FINITE, difference


class Chain:
    """`last` is the latest tensor, and `channels` its width."""

    def __init__(self, seed: int) -> None:
        self.random, self.numbers = random.Random(seed), np.random.default_rng(seed)
        self.nodes: list[onnx.NodeProto] = []
        self.weights: list[onnx.TensorProto] = []
        self.last, self.channels = "x", self.width()
        self.shape = [self.random.choice([1, 1, 2, 3]), self.channels]
        self.shape += [self.random.choice([96, 97, 130, 203]), self.random.choice([64, 111, 160])]
        self.halvings = 0
        for _ in range(self.random.randint(1, 4)):
            self.random.choice(LAYERS)(self)

    def width(self) -> int:
        return self.random.choice([3, 8, 16, 24, 32])

    def constant(self, value: Any) -> str:
        self.weights.append(numpy_helper.from_array(np.asarray(value), f"w{len(self.weights)}"))
        return self.weights[-1].name

    def node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        self.last = f"v{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [self.last], **attributes))
        return self.last

    def window(self, size: int) -> dict[str, Any]:
        stride = self.random.choice([1, 1, 2, 3]) if self.halvings < 2 else 1
        self.halvings += stride > 1
        pads = [self.random.randrange(size) for _ in range(4)]
        return {"strides": [stride] * 2, "pads": self.random.choice([pads, [size // 2] * 4])}

    def convolve(self, filters: int, size: int, group: int = 1, **window: Any) -> str:
        shape = filters, self.channels // group, size, size
        weights = self.numbers.standard_normal(shape) / np.sqrt(np.prod(shape[1:]))
        operands = [weights, self.numbers.standard_normal(filters)]
        names = [self.constant(x.astype(np.float32)) for x in operands]
        self.channels = filters
        self.node("Conv", self.last, *names, group=group, **(window or {"pads": [size // 2] * 4}))
        return self.node(self.random.choice(["LeakyRelu", "Tanh", "Identity"]), self.last)

    def model(self, is_open: bool) -> onnx.ModelProto:
        shape: list[int | str] = ["n", self.shape[1], "h", "w"] if is_open else [*self.shape]
        x = helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, shape)
        y = onnx.ValueInfoProto(name=self.last)
        graph = helper.make_graph(self.nodes, "chain", [x], [y], self.weights)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=10)


def convolution(c: Chain) -> None:
    size = c.random.choice([1, 2, 3, 3, 5])
    c.convolve(c.width(), size, **c.window(size), dilations=[c.random.choice([1, 1, 2]), 1])


def residual(c: Chain) -> None:
    x, channels = c.last, c.channels
    c.convolve(c.width(), 3)
    c.node("Add", c.convolve(channels, 3), x)


def inverted_residual(c: Chain) -> None:
    x, channels, size = c.last, c.channels, c.random.choice([3, 5])
    c.convolve(channels * 3, 1)
    adds = c.random.random() < 0.5
    c.convolve(c.channels, size, c.channels, **({} if adds else c.window(size)))
    c.convolve(channels, 1)
    if adds:
        c.node("Add", c.last, x)


def grouped(c: Chain) -> None:
    groups, width = c.random.choice([(16, 2), (16, 4), (3, 16)])
    c.convolve(groups * width, 1)
    c.convolve(c.channels, 3, groups, **c.window(3))
    c.convolve(c.width(), 1)


def pool(c: Chain) -> None:
    size = c.random.choice([2, 3])
    operator = c.random.choice(["MaxPool", "AveragePool"])
    c.node(operator, c.last, kernel_shape=[size] * 2, **c.window(size))


def dense(c: Chain) -> None:
    x, channels = c.last, c.channels
    c.node("Concat", x, c.convolve(8, 3), axis=1)
    c.channels += channels


def upsample(c: Chain) -> None:
    if c.halvings:
        c.halvings -= 1
        c.node("Resize", c.last, "", c.constant(np.array([1, 1, 2, 2], np.float32)))
    c.convolve(c.width(), 3)


LAYERS = [convolution, convolution, residual, inverted_residual, grouped, pool, dense, upsample]


def compare(chain: Chain, model: onnx.ModelProto, is_open: bool) -> str | None:
    cpu, threads = chain.random.choice(runnable_cpus()), chain.random.choice([1, 2, 3, 7])
    tuned = tenon.compile(model, cpu=cpu, threads=threads)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    oracle = onnxruntime.InferenceSession(model.SerializeToString(), options)
    others = [[2, chain.shape[1], 50, 700], [1, chain.shape[1], 99, 61]] if is_open else []
    for shape in [*others, chain.shape]:
        feed = {"x": guarded(chain.numbers.standard_normal(shape, np.float32))}
        if text := difference(tuned.run(feed)[chain.last], oracle.run(None, feed)[0]):
            return f"{cpu}, {threads} threads, {shape}: {text}"
    for _ in range(3):
        feed["x"].flat[chain.random.randrange(feed["x"].size)] = chain.random.choice(NOT_FINITE)
    plain = tenon.compile(model, optimize=False)
    text = difference(tuned.run(feed)[chain.last], plain.run(feed)[chain.last])
    return text and f"{cpu}, {threads} threads, against -O0, not finite: {text}"


def check(seed: int) -> str | None:
    chain = Chain(seed)
    is_open = chain.random.random() < 0.5
    model = chain.model(is_open)
    try:
        report = compare(chain, model, is_open)
    except tenon.Error as error:
        report = str(error)
    if not report:
        return None
    FAILURES.mkdir(parents=True, exist_ok=True)
    onnx.save(model, path := FAILURES / f"chain{seed}.onnx")
    return f"{report}\n{path}"
