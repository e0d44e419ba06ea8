"""Random ONNX graphs, rich in what the fusions match.

A step adds a few nodes after the float tensor `x`, or declines with None. Whatever rounds or
compares takes fresh inputs alone, since a small error before it would be a large one after.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np

from fuzz.onnx_graphs import Graph
from fuzz.onnx_quantised_steps import QUANTISED_STEPS

MOST_ELEMENTS = 20000
Step = Callable[[Graph, str], str | None]


def scalar(g: Graph, value: float) -> str:
    return g.constant(np.float32(value))


def unary(g: Graph, x: str) -> str:
    if g.chance(0.15):
        positive = g.node("Add", g.node("Abs", x), scalar(g, 0.5))
        return g.node(g.random.choice(["Log", "Sqrt", "Reciprocal"]), positive)
    if g.chance(0.1):
        return g.node("Clip", x, scalar(g, -1), scalar(g, 2))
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
        "Cos",
        "Atan",
        "Asinh",
        "Softplus",
        "Abs",
        "Elu",
        "Softsign",
        "HardSigmoid",
    ]
    return g.node(g.random.choice(names), x)


def partner(g: Graph, x: str) -> str:
    alike = [y for y in g.results if g.shape(y) == g.shape(x)]
    if alike and g.chance():
        return g.random.choice(alike)
    shape = [1 if g.chance() else size for size in g.shape(x)]
    return g.operand(shape[g.random.randint(0, len(shape)) :] if g.chance() else shape)


def binary(g: Graph, x: str) -> str:
    if g.chance(0.1):
        return g.node("Div", x, g.node("Add", g.node("Abs", partner(g, x)), scalar(g, 1)))
    if g.chance(0.05):
        return g.node("Pow", x, scalar(g, g.random.randint(2, 3)))
    if g.chance(0.1):
        return g.node("Mul", x, g.node("Sigmoid", x))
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
        fits = all(n < size for n, size in zip(pads, g.shape(x) * 2, strict=True))
        mode = g.random.choice(["edge", "reflect", "wrap"]) if fits else "edge"
        return g.node("Pad", x, g.constant(pads), mode=mode)
    return g.node("Pad", x, g.constant(pads), scalar(g, g.random.randint(0, 1)))


def gather(g: Graph, x: str) -> str:
    axis = g.axis(x)
    indices = g.numbers.integers(-g.shape(x)[axis], g.shape(x)[axis], g.size())
    return g.node("Gather", x, (g.input if g.chance() else g.constant)(indices), axis=axis)


def reduce(g: Graph, x: str) -> str:
    rank = len(g.shape(x))
    axes = g.random.sample(range(rank), g.random.randint(1, min(rank, 2)))
    operator = g.random.choice(["ReduceSum", "ReduceMean", "ReduceMax", "ReduceMin", "ReduceL1"])
    if len(axes) < rank and g.chance(0.3):
        return g.node(operator, x, g.constant(axes), keepdims=0)
    return g.node(g.random.choice(["Sub", "Mul"]), x, g.node(operator, x, g.constant(axes)))


def normalise(g: Graph, x: str) -> str:
    shape = g.shape(x)
    if len(shape) > 2 and g.chance(0.2):
        scale, bias = g.operand(shape[1:2]), g.operand(shape[1:2])
        return g.node("InstanceNormalization", x, scale, bias, epsilon=0.1)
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
    scores = g.node("Mul", scores, scalar(g, 1 / shape[-1]))
    if g.chance(0.3):
        scores = g.node("Add", scores, g.node("Trilu", g.operand([shape[-2]] * 2)))
    return g.node("MatMul", g.node("Softmax", scores), x)


def masked_attention(g: Graph, x: str) -> str | None:
    """Over more keys than queries. They come from integers, so the masked ones are finite."""
    *batch, depth = g.shape(x)
    keys = g.size() * g.random.choice([1, 3, 8])
    if not batch or math.prod(batch) * keys > 2 * MOST_ELEMENTS:
        return None
    shared = [1 if g.chance(0.3) else size for size in batch[:-1]]
    k, v = (
        g.node(
            "Mul", g.node("Cast", g.input(g.numbers.integers(-9, 9, sizes)), to=1), scalar(g, 0.1)
        )
        for sizes in ([*shared, depth, keys], [*shared, keys, g.size()])
    )
    scores = g.node("MatMul", g.node("Tanh", x), k)
    seen = np.arange(keys) <= np.arange(batch[-1])[:, None] + g.random.randrange(keys)
    mask = (g.input if g.chance() else g.constant)(seen)
    if g.chance():
        scores = g.node("Where", mask, scores, scalar(g, -np.inf))
    else:
        scores = g.node("Add", scores, g.node("Where", mask, scalar(g, 0), scalar(g, -3e38)))
    return g.node("MatMul", g.node("Softmax", scores), v)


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
    scaled = g.node("Mul", g.node("Cast", sums, to=1), scalar(g, 1e-5))
    return g.node("Add", scaled, x)


def deep_integer_product(g: Graph, x: str) -> str | None:
    """Deep enough for AVX2 to split a panel of the weights once for all rows."""
    *batch, columns = g.shape(x)
    depth = g.random.choice([256, 262, 391])
    if not batch or math.prod(batch) * depth > 20 * MOST_ELEMENTS:
        return None
    a = g.numbers.integers(0, 256, [*batch, depth]).astype(g.random.choice([np.uint8, np.int8]))
    b = g.numbers.integers(-128, 128, [depth, columns], np.int8)
    sums = g.node("Cast", g.node("MatMulInteger", g.input(a), g.constant(b)), to=1)
    return g.node("Add", g.node("Mul", sums, scalar(g, 1e-6)), x)


def in_double(g: Graph, x: str) -> str:
    wide, size = g.node("Cast", x, to=11), g.shape(x)[-1]
    weights = g.constant(g.floats([size, g.size()], size**-0.5).astype(np.float64))
    return g.node("Cast", g.node("MatMul", wide, weights), to=1)


def gemm(g: Graph, x: str) -> str:
    flat, turns = g.node("Flatten", x, axis=g.axis(x)), [int(g.chance()) for _ in "ab"]
    rows, depth = g.shape(flat)[:: 1 - 2 * turns[0]]
    columns = g.size() if depth * rows < 2000 else g.random.randint(1, 17)
    weights = g.operand([depth, columns][:: 1 - 2 * turns[1]], depth**-0.5)
    bias = g.operand(g.random.choice([[], [columns], [rows, 1]]))
    alpha, beta = (g.random.choice([1.0, 1.0, -0.5]) for _ in "ab")
    return g.node(
        "Gemm", flat, weights, bias, transA=turns[0], transB=turns[1], alpha=alpha, beta=beta
    )


def einsum(g: Graph, x: str) -> str | None:
    """Sums over any axes, with the other operand's and the result's in any order."""
    sizes = dict(zip("abcdef", g.shape(x), strict=False))
    own, fresh = list(sizes), g.random.sample("yz", g.random.randint(1, 2))
    summed = g.random.sample(own, g.random.randint(1, min(len(own), 2)))
    batch = [label for label in own if label not in summed and g.chance(0.2)]
    sizes |= {label: g.size() for label in fresh}
    other, result = summed + batch + fresh, [label for label in sizes if label not in summed]
    if max(math.prod(map(sizes.__getitem__, t)) for t in (other, result)) > MOST_ELEMENTS:
        return None
    g.random.shuffle(other)
    g.random.shuffle(result)
    scale = math.prod(sizes[label] for label in summed) ** -0.5
    weights = (g.input if g.chance() else g.constant)(g.floats([sizes[n] for n in other], scale))
    equation = f"{''.join(own)},{''.join(other)}->{''.join(result)}"
    return g.node("Einsum", x, weights, equation=equation)


def wide_layers(g: Graph, x: str) -> str | None:
    """Enough work for blocks, threads and sparse weights."""
    *batch, depth = g.shape(x)
    width = g.random.choice([64, 100, 257, 520])
    if not batch or depth > 128 or math.prod(batch) * width > 20 * MOST_ELEMENTS:
        return None
    hidden = g.node("MatMul", x, g.operand([depth, width], depth**-0.5))
    hidden = g.node(g.random.choice(["Relu", "Gelu"]), g.node("Add", hidden, g.operand([width])))
    return g.node("Add", x, g.node("MatMul", hidden, g.operand([width, depth], width**-0.5)))


def dense_layers(g: Graph, x: str) -> str | None:
    """Large enough to take their steps in pairs, on hidden features in very different units."""
    *batch, depth = g.shape(x)
    first, second = (g.random.choice([96, 127, 128, 145, 260]) for _ in "ab")
    if not batch or depth > 128 or math.prod(batch) * max(first, second) > 20 * MOST_ELEMENTS:
        return None
    units = (10 ** g.numbers.uniform(-4, 4, first)).astype(np.float32)
    hidden = g.node("MatMul", x, g.constant(g.floats([depth, first], depth**-0.5) * units))
    weights = g.floats([first, second], first**-0.5) / units[:, None]
    hidden = g.node("MatMul", g.node("Relu", hidden), g.constant(weights))
    return g.node("MatMul", hidden, g.constant(g.floats([second, depth], second**-0.5)))


def layer(
    g: Graph, x: str, filters: int, taps: Sequence[int] = (), groups: int = 1, dilation: int = 1
) -> str:
    """A convolution with constant weights, which keeps the image's size."""
    taps = taps or [1] * len(g.shape(x)[2:])
    weights = [filters, g.shape(x)[1] // groups, *taps]
    constants = g.floats(weights, math.prod(weights[1:]) ** -0.5), g.floats([filters])
    reach = [(count - 1) * dilation for count in taps]
    pads = [n // 2 for n in reach] + [n - n // 2 for n in reach]
    window = {"pads": pads, "dilations": [dilation] * len(taps)}
    return g.node("Conv", x, *map(g.constant, constants), group=groups, **window)


def residual_block(g: Graph, x: str) -> str | None:
    """Wide enough for Winograd, or with a depthwise layer and a gate, as in a mobile network."""
    shape, width = g.shape(x), g.random.choice([16, 24, 33, 48])
    if len(shape) != 4 or shape[1] > 64 or math.prod(shape) * width > 3 * MOST_ELEMENTS * shape[1]:
        return None

    y = layer(g, g.node("Relu", layer(g, x, width)), width, [3, 3], g.random.choice([1, width]))
    if g.chance(0.3):
        y = g.node("Mul", y, g.node("Sigmoid", layer(g, g.node("GlobalAveragePool", y), width)))
    return g.node("Add", x, layer(g, y, shape[1]))


def bottleneck(g: Graph, x: str) -> str | None:
    """Around a long, dilated or grouped window, for Winograd's tiles or interleaved groups."""
    shape = g.shape(x)
    groups, width = g.random.choice([(1, 32), (1, 41), (2, 24), (3, 16), (16, 2), (16, 4), (32, 3)])
    if len(shape) not in (3, 4) or shape[1] > 64 or math.prod(shape) > 400 * shape[1]:
        return None
    taps = [
        g.random.choice([1, 3, 3, 4, 5, 7, 11] if len(shape) == 3 else [1, 3, 3, 5])
        for _ in shape[2:]
    ]
    y = g.node("Relu", layer(g, x, groups * width))
    y = layer(g, y, groups * width, taps, groups, g.random.choice([1, 1, 2, 3]))
    return layer(g, g.node("Relu", y), g.size())


def dense_block(g: Graph, x: str) -> str:
    """Each concatenation starts with the parts of the last."""
    parts, axis = [g.node("Neg", x), g.node("Tanh", x)], g.axis(x)
    for _ in range(g.random.randint(1, 3)):
        joined = g.node("Concat", *parts, axis=axis)
        parts.append(g.node("ReduceMax", joined, g.constant([axis])))
    return g.node("Concat", *parts, axis=axis)


def upsample(g: Graph, x: str) -> str | None:
    shape = g.shape(x)
    if len(shape) != 4 or math.prod(shape) > 300:
        return None
    if g.chance():
        factors = [g.random.choice([1, 2, 3]) for _ in "ab"]
        return g.node(
            "Resize", x, "", g.constant(np.array([1, 1, *factors], np.float32)), mode="nearest"
        )
    kernel, strides = ([g.random.randint(1, 3) for _ in "ab"] for _ in "ab")
    weights = g.operand([shape[1], g.random.randint(1, 5), *kernel], shape[1] ** -0.5)
    return g.node("ConvTranspose", x, weights, strides=strides)


def shuffle_blocks(g: Graph, x: str) -> str | None:
    shape = g.shape(x)
    if len(shape) == 4 and shape[1] % 4 == 0:
        return g.node("DepthToSpace", x, blocksize=2, mode=g.random.choice(["DCR", "CRD"]))
    if len(shape) == 4 and shape[2] % 2 == shape[3] % 2 == 0:
        return g.node("SpaceToDepth", x, blocksize=2)
    return None


def split(g: Graph, x: str) -> str | None:
    axis = g.axis(x)
    size = g.shape(x)[axis]
    if size < 2:
        return None
    if size % 2 == 0 and g.chance():
        a, b = g.nodes_of("Split", 2, x, axis=axis, num_outputs=2)
        return g.node("Mul", a, g.node("Sigmoid", b))
    cut = g.random.randrange(1, size)
    a, b = g.nodes_of("Split", 2, x, g.constant([cut, size - cut]), axis=axis)
    return g.node("Concat", g.node("Neg", b), a, axis=axis)


def repeat(g: Graph, x: str) -> str:
    rank = len(g.shape(x))
    if rank > 4 or g.chance():
        return g.node("Tile", x, g.constant([g.random.choice([1, 1, 2]) for _ in range(rank)]))
    axis = g.random.randint(0, rank)
    sizes = [g.random.randint(1, 3), *[1] * (rank - axis)]
    return g.node("Expand", g.node("Unsqueeze", x, g.constant([axis])), g.constant(sizes))


def by_shape(g: Graph, x: str) -> str:
    """Sizes as tensors, as exporters compute them."""
    sizes = g.node("Shape", x)
    size = g.node("Gather", sizes, g.constant([g.axis(x)]))
    if g.chance():
        flat = g.node("Reshape", x, g.node("Concat", size, g.constant([-1]), axis=0))
        return g.node("Reshape", g.node("Softmax", flat), sizes)
    filled = g.node("Expand", g.node("Cast", size, to=1), sizes)
    return g.node("Div", x, g.node("Add", filled, g.node("ConstantOfShape", sizes)))


def running_sum(g: Graph, x: str) -> str:
    flags = {name: int(g.chance()) for name in ("exclusive", "reverse")}
    return g.node("CumSum", x, g.constant(np.int64(g.axis(x))), **flags)


def scatter(g: Graph, x: str) -> str:
    shape = g.shape(x)
    rows = g.numbers.permutation(shape[0])[: g.random.randint(1, shape[0]), None]
    indices = (g.input if g.chance() else g.constant)(rows)
    reduction = g.random.choice(["none", "add"])
    return g.node("ScatterND", x, indices, g.operand([len(rows), *shape[1:]]), reduction=reduction)


def select(g: Graph, x: str) -> str:
    """The values alone, which a small error in `x` changes as little."""
    axis = g.axis(x)
    k = g.constant([g.random.randint(1, g.shape(x)[axis])])
    return g.nodes_of("TopK", 2, x, k, axis=axis, largest=int(g.chance()))[0]


def fourier(g: Graph, x: str) -> str:
    length = g.constant(np.int64(g.random.choice([5, 64, 67, 90, 128])))
    signal = g.node("Unsqueeze", x, g.constant([-1]))
    return g.node("DFT", signal, length, g.constant(np.int64(g.axis(x))), onesided=int(g.chance()))


def reduce_whole(g: Graph, x: str) -> str:
    operator = g.random.choice(["ReduceMean", "ReduceMax", "ReduceMin"])
    return g.node("Sub", x, g.node(operator, g.node("Tanh", x)))


def spread(g: Graph, x: str) -> str:
    """Two reductions of one tensor, which share their pass."""
    axes = g.constant([g.axis(x)])
    return g.node("Sub", g.node("ReduceMax", x, axes), g.node("ReduceMin", x, axes))


def centre(g: Graph, x: str) -> str:
    """A difference from a mean with two readers, each of which may compute it again."""
    rank = len(g.shape(x))
    axes = g.constant(g.random.sample(range(rank), g.random.randint(1, rank)))
    centred = g.node("Sub", x, g.node("ReduceMean", x, axes))
    g.results.append(centred)
    return g.node("Mul", centred, g.node("ReduceMean", g.node("Abs", centred), axes))


def one_hot(g: Graph, x: str) -> str:
    *batch, depth = g.shape(x)
    indices = g.input(np.asarray(g.numbers.integers(-depth, depth, batch)))
    hot = g.node("OneHot", indices, g.constant(depth), g.constant(np.array([0, 1], np.float32)))
    return g.node("Add", x, hot)


def integers(g: Graph, x: str) -> str:
    kind = g.random.choice([np.int8, np.uint8, np.int16, np.uint16, np.int32, np.uint32, np.int64])
    shape = g.shape(x)[g.axis(x) :]

    def operand(low: int) -> str:
        values = g.numbers.integers(low, 100, shape if g.chance(0.7) else []).astype(kind)
        return (g.input if g.chance() else g.constant)(values)

    y = operand(-100)
    for operator in g.random.sample(["Add", "Sub", "Mul", "Max", "BitwiseXor", "Div", "Mod"], 3):
        y = g.node(operator, y, operand(1 if operator in ("Div", "Mod") else -100))
    y = g.node("Mod", y, g.constant(kind(7)))
    return g.node("Add", x, g.node("Cast", y, to=1))


def in_half(g: Graph, x: str) -> str:
    shape = g.shape(x)[g.axis(x) :]
    a, b = (g.floats(shape).astype(np.float16) for _ in "ab")
    y = g.node(g.random.choice(["Add", "Mul", "Max"]), g.input(a), g.constant(b))
    return g.node("Add", x, g.node("Cast", y, to=1))


def dequantised_weights(g: Graph, x: str) -> str:
    depth, columns = g.shape(x)[-1], g.size()
    weights, zeros = (
        g.constant(g.numbers.integers(0, 256, sizes).astype(np.uint8))
        for sizes in ([depth, columns], [columns])
    )
    scales = g.constant(g.floats([columns], 0.01 * depth**-0.5))
    return g.node("MatMul", x, g.node("DequantizeLinear", weights, scales, zeros, axis=1))


def from_constants(g: Graph, x: str) -> str:
    """Later steps on it are folded."""
    return g.node("Neg", g.constant(g.floats(g.shape(x))))


def joined_weights(g: Graph, x: str) -> str | None:
    """A product with constants that the graph itself joins, and perhaps pads."""
    if not g.shape(x):
        return None
    depth = g.shape(x)[-1]
    widths = [g.size() for _ in range(g.random.randint(2, 3))]
    parts = [g.constant(g.floats([width, depth], depth**-0.5)) for width in widths]
    weights = g.node("Transpose", g.node("Concat", *parts, axis=0))
    if g.chance():
        weights = g.node("Pad", weights, g.constant([0, 1, 0, 2]), scalar(g, 1))
    return g.node("MatMul", x, weights)


def alike(g: Graph, x: str) -> str:
    """One or two steps that keep the shape."""
    for step in g.random.choices(SHAPE_KEEPING, k=g.random.randint(1, 2)):
        x = step(g, x) or g.node("Neg", x)
    return x


def branch(g: Graph, x: str) -> str:
    bodies = {}
    for name in ("then_branch", "else_branch"):
        first = len(g.nodes)
        bodies[name] = g.subgraph(first, [], [alike(g, x)])
    return g.node("If", g.input(np.array(g.chance())), **bodies)


def loop(g: Graph, x: str) -> str:
    """Carries two tensors, which change places in each trip."""
    first = len(g.nodes)
    trip, goes, a, b = (g.name(np.array(v)) for v in (0, True, g.values[x], g.values[x]))
    kept, changed = g.node("Identity", b), g.node("Tanh", g.node("Add", alike(g, a), b))
    body = g.subgraph(first, [trip, goes, a, b], [g.node("Identity", goes), kept, changed])
    trips = (g.input if g.chance() else g.constant)(np.array(g.random.randint(0, 3)))
    return g.node("Sub", *g.nodes_of("Loop", 2, trips, g.constant(True), x, x, body=body))


SHAPE_KEEPING: list[Step] = [unary, binary, where, normalise, attention, scatter, wide_layers]
STEPS: list[Step] = [
    *[unary, binary, convolve] * 5,
    *[transpose, reshape, matmul] * 3,
    *[take_slice, concat, pad, reduce] * 2,
    *[where, gather, normalise, attention, pool, gemm, einsum, wide_layers, residual_block],
    *[upsample, shuffle_blocks, split, repeat, by_shape, running_sum, scatter],
    *[integer_product, integers, in_half, in_double, dequantised_weights],
    *QUANTISED_STEPS,
    *[masked_attention, from_constants, branch, loop],
    *[select, fourier, reduce_whole, spread],
    *[dense_layers, bottleneck, dense_block],
    *[deep_integer_product, centre, one_hot, joined_weights],
]


def random_graph(seed: int, steps: Sequence[Step] = STEPS) -> Graph:
    g = Graph(seed)
    rank = g.random.choice([1, 2, 2, 3, 3, 4, 4, 4, 4, 5])
    shape = [g.size() for _ in range(rank)]
    while math.prod(shape) > MOST_ELEMENTS // 2:
        shape[g.random.choice([0, g.random.randrange(rank)])] = g.random.randint(1, 3)
    g.results.append(g.input(g.floats(shape)))
    length = g.random.randint(10, 40)
    while len(g.nodes) < length:
        y = g.random.choice(steps)(g, g.random.choice(g.results[-2:] * 4 + g.results))
        if y and 0 < g.values[y].size <= MOST_ELEMENTS:
            is_tame = np.abs(g.values[y]).max() < 100
            g.results.append(y if is_tame else g.node("Tanh", y))
    return g
