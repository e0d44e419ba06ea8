"""Random TOSA graphs: tuned and -O0, with static or dynamic sizes, against the reference model."""

import math
import random
import tempfile
from pathlib import Path

import numpy as np
import tenon

from fuzz.machine import runnable_cpus
from fuzz.tosa_graphs import Graph, Value, differences, run_reference, run_tenon

Image = tuple[Value, list[int]]
MOST_STEPS = 8


class Generator:
    """Grows a graph of NHWC images, in f32 or in i8 with a rescale after each wider result."""

    def __init__(self, seed: int, dynamic: bool) -> None:
        self.random = random.Random(seed)
        self.graph = Graph(seed, dynamic)
        self.element = self.random.choice(["f32", "i8"])
        self.sums = "f32" if self.element == "f32" else "i32"

    def zero(self) -> Value:
        point = self.random.choice([0, -128, 5]) if self.element == "i8" else 0
        return self.graph.constant([point], self.element)

    def weights(self, shape: list[int]) -> Value:
        limits = (-0.5, 0.5) if self.element == "f32" else ()
        return self.graph.constant(self.graph.draw(shape, self.element, *limits), self.element)

    def narrowed(self, x: Value, channels: int, shift: int) -> Value:
        if self.element == "f32":
            return x
        g, count = self.graph, self.random.choice([1, channels])
        mode = self.random.choice(["SINGLE_ROUND", "DOUBLE_ROUND"])
        return g.op(
            "rescale",
            x,
            g.constant(g.draw([count], "i32", 2**30, 2**31 - 1), "i32"),
            g.constant([30 + shift] * count, "i8"),
            g.constant([0], "i32"),
            self.zero(),
            to="i8",
            scale32=True,
            rounding_mode=f"#tosa.rounding_mode<{mode}>",
            per_channel=count > 1,
            input_unsigned=False,
            output_unsigned=False,
        )

    def window(self, x: Value, shape: list[int]) -> Image:
        g, pick = self.graph, self.random.randint
        kernel, stride, pad, steps = [], [], [], []
        for size in shape[1:3]:
            kernel.append(pick(1, min(size, 3)))
            pad += [pick(0, kernel[-1] - 1), pick(0, kernel[-1] - 1)]
            room = size + sum(pad[-2:]) - kernel[-1]
            stride.append(self.random.choice([step for step in (1, 2, 3) if room % step == 0]))
            steps.append(room // stride[-1] + 1)
        name = self.random.choice(["conv2d"] * 2 + ["depthwise_conv2d", "max_pool2d", "avg_pool2d"])
        channels = shape[3]
        if name == "max_pool2d":
            y = g.op(name, x, kernel=kernel, stride=stride, pad=pad)
        elif name == "avg_pool2d":
            zeros = self.zero(), self.zero()
            y = g.op(name, x, *zeros, kernel=kernel, stride=stride, pad=pad, acc_type=self.sums)
        else:
            if name == "conv2d":
                channels = pick(1, 35)
                weights = self.weights([channels, *kernel, shape[3]])
            else:
                channels *= pick(1, 2)
                weights = self.weights([*kernel, shape[3], channels // shape[3]])
            bias = g.constant(g.draw([channels], self.sums, -2, 2), self.sums)
            y = g.op(
                name, x, weights, bias, self.zero(), self.zero(), to=self.sums,
                pad=pad, stride=stride, dilation=[1, 1], acc_type=self.sums,
            )  # fmt: skip
            y = self.narrowed(y, channels, 11)
        return y, [shape[0], *steps, channels]

    def product(self, x: Value, shape: list[int]) -> Image:
        g, columns = self.graph, self.random.randint(1, 35)
        count = -1 if g.dynamic else math.prod(shape[:3])
        rows = g.op("reshape", x, g.shape(1, count, shape[3]))
        weights = self.weights([1, shape[3], columns])
        y = g.op("matmul", rows, weights, self.zero(), self.zero(), to=self.sums)
        shape = [*shape[:3], columns]
        return g.op("reshape", self.narrowed(y, columns, 10), g.shape(*shape)), shape

    def elementwise(self, x: Value, shape: list[int]) -> Image:
        g = self.graph
        name = self.random.choice(["add", "sub", "maximum", "minimum", "clamp"])
        if name == "clamp":
            low, high = ("-1.0", "6.0") if self.element == "f32" else ("-100", "90")
            y = g.op(name, x, min_val=f"{low} : {x.element}", max_val=f"{high} : {x.element}")
            return y, shape
        other = g.input([self.random.choice([1, size]) for size in shape], self.sums, -9, 9)
        wide = x if self.element == "f32" else g.op("cast", x, to="i32")
        return self.narrowed(g.op(name, wide, other), shape[3], 1), shape

    def movement(self, x: Value, shape: list[int]) -> Image:
        g, pick, axis = self.graph, self.random.randint, self.random.randrange(4)

        def resized(size: int) -> list[int]:
            return [*shape[:axis], size, *shape[axis + 1 :]]

        match self.random.choice(["transpose", "reverse", "concat", "pad", "slice", "reduce"]):
            case "transpose":
                order = self.random.sample(range(4), 4)
                perms = f"array<i32: {str(order)[1:-1]}>"
                return g.op("transpose", x, perms=perms), [shape[axis] for axis in order]
            case "reverse":
                return g.op("reverse", x, axis=axis), shape
            case "concat":
                other = g.input(resized(2), self.element)
                return g.op("concat", other, x, axis=axis), resized(shape[axis] + 2)
            case "pad":
                amounts = [pick(0, 1) for _ in range(8)]
                grown = np.reshape(amounts, (4, 2)).sum(1) + shape
                return g.op("pad", x, g.shape(*amounts), self.weights([1])), grown.tolist()
            case "slice":
                sizes = [pick((size + 1) // 2, size) for size in shape]
                starts = [pick(0, whole - size) for whole, size in zip(shape, sizes, strict=True)]
                return g.op("slice", x, g.shape(*starts), g.shape(*sizes)), sizes
        return g.op("reduce_max", x, axis=axis), resized(1)

    def build(self, most_steps: int) -> Graph:
        shape = [self.random.randint(1, limit) for limit in (2, 12, 12, 20)]
        images = [(self.graph.input(shape, self.element), shape)]
        steps = [self.window, self.window, self.product, self.elementwise, self.movement]
        for _ in range(min(self.random.randint(2, MOST_STEPS), most_steps)):
            images.append(self.random.choice(steps)(*self.random.choice(images[-2:])))
        for x, _ in images[-2:]:
            self.graph.output("identity", x)
        return self.graph


def compare(seed: int, most_steps: int) -> str | None:
    graph = Generator(seed, dynamic=seed % 3 == 2).build(most_steps)
    choose = random.Random(seed).choice
    with tempfile.TemporaryDirectory() as folder:
        expected = run_reference(Generator(seed, dynamic=False).build(most_steps), Path(folder))
        for option, threads in (
            (f"--cpu={choose(runnable_cpus())}", choose([1, 2, 3])),
            ("-O0", 1),
        ):
            try:
                actual = run_tenon(graph, Path(folder), option, threads=threads)
                wrong = differences(graph, actual, expected, 256)
            except (RuntimeError, tenon.Error) as error:
                wrong = str(error)
            if wrong:
                text = "\n".join(line[:240] for line in graph.text().splitlines())
                return f"{option}, {threads} threads: {wrong}\n{text}"
    return None


def check(seed: int) -> str | None:
    """Reports the shortest beginning of the graph that fails."""
    if not (report := compare(seed, MOST_STEPS)):
        return None
    return next(filter(None, (compare(seed, steps) for steps in range(1, MOST_STEPS))), report)
