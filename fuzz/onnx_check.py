"""Compares a random graph's tuned code with -O0 and with ONNX's reference evaluator."""

import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np
import onnx
import tenon
from numpy.typing import NDArray

from fuzz.machine import guarded, runnable_cpus
from fuzz.onnx_graphs import Graph, reads
from fuzz.onnx_steps import STEPS, Step, random_graph

Arrays = dict[str, NDArray[Any]]
Device = Literal["cpu", "vulkan"]
MOST_RESIZED = 10
NOT_FINITE = [np.nan, np.inf, -np.inf]
FAILURES = Path(__file__).parents[1] / "build/fuzz"
# Loads the operators once, and not in each process.
random_graph(0)


def difference(actual: NDArray[Any], expected: NDArray[Any], noise: float = np.inf) -> str | None:
    """To 2e-5 of the largest finite element, or of 0.01, plus ten times what rounding is known to
    do to this value, but to 1e-3 at most. NaN and infinities exactly."""
    if actual.shape != expected.shape:
        return f"shape {actual.shape}, not {expected.shape}"
    largest = np.abs(expected[np.isfinite(expected)]).max(initial=0.01)
    allowed = min(2e-5 * largest + 10 * noise, 1e-3 * largest)
    wrong = ~np.isclose(actual, expected, 0, allowed, equal_nan=True)
    if not wrong.any():
        return None
    return f"{wrong.sum()} of {wrong.size} differ: {actual[wrong][0]}, not {expected[wrong][0]}"


def rounding_noise(plain: tenon.Model, inputs: Arrays, expected: Arrays) -> dict[str, float]:
    """How far -O0 is from `expected`, on the inputs and with their last bits disturbed."""
    numbers = np.random.default_rng(0)
    disturbed = {
        name: (x * numbers.normal(1, 1e-6, x.shape)).astype(x.dtype) if x.dtype.kind == "f" else x
        for name, x in inputs.items()
    }
    runs = [plain.run(inputs), outcome(plain, disturbed)]

    def distance(run: Arrays | str, name: str) -> float:
        if isinstance(run, str) or run[name].shape != expected[name].shape:
            return np.inf
        with np.errstate(invalid="ignore"):
            return float(np.nanmax(np.abs(run[name].astype(float) - expected[name]), initial=0))

    return {name: max(distance(run, name) for run in runs) for name in expected}


def resized(model: onnx.ModelProto, inputs: Arrays, draw: random.Random) -> Iterator[Arrays]:
    """Each time with another size for one open dimension, which the graph may well refuse."""
    places = defaultdict(list)
    for value in model.graph.input:
        for axis, dim in enumerate(value.type.tensor_type.shape.dim):
            if not dim.HasField("dim_value"):
                places[dim.dim_param or (value.name, axis)].append((value.name, axis))
    for axes in draw.sample(list(places.values()), min(len(places), MOST_RESIZED)):
        old = inputs[axes[0][0]].shape[axes[0][1]]
        size, changed = draw.choice([0, 1, old - 1, old + 1, 2 * old]), dict(inputs)
        for name, axis in axes:
            shape = list(changed[name].shape)
            shape[axis] = size
            changed[name] = guarded(np.resize(inputs[name], shape))
        yield changed


def finite_parts(outputs: Arrays) -> Arrays:
    """An infinite weight times a value that rounds to about 0 is NaN or either infinity."""
    return {name: np.where(np.isfinite(x), x, np.nan) for name, x in outputs.items()}


def outcome(compiled: tenon.Model, inputs: Arrays) -> Arrays | str:
    try:
        return compiled.run(inputs)
    except tenon.Error as error:
        return str(error)


def compare(graph: Graph, outputs: list[str], seed: int, device: Device) -> str | None:
    choose = random.Random(seed).choice
    model = graph.model(outputs)
    inputs = {
        v.name: guarded(graph.values[v.name], choose([True, False])) for v in model.graph.input
    }
    cpu, threads = choose(runnable_cpus()), choose([1, 2, 3])
    options: dict[str, Any] = {"cpu": cpu, "threads": threads, "device": device}
    try:
        plain = tenon.compile(model, optimize=False)
        tuned = tenon.compile(model, **options)
        expected = {name: graph.values[name] for name in outputs}
        first = tuned.run(inputs)
        trials = [("-O0 against the reference", plain.run(inputs), expected)]
        for name, noise in rounding_noise(plain, inputs, expected).items():
            if text := difference(first[name], expected[name], noise):
                return f"{cpu} against the reference: {name}: {text}"
        if any(x.tobytes() != first[name].tobytes() for name, x in tuned.run(inputs).items()):
            return "a second run gives other bits"
        long = [name for name, y in expected.items() if y.ndim > 1 and y.shape[1] > 0]
        if long and seed % 4 == 0:
            last = tenon.compile(model, last=long, **options).run(inputs)
            # In the whole output, so that the tolerance follows from its largest element.
            for name in long:
                last[name] = np.concatenate([expected[name][:, :-1], last[name]], axis=1)
            trials.append((f"{cpu} with --last against the reference", last, expected))
        for other in resized(model, inputs, random.Random(seed)):
            shapes = {name: x.shape for name, x in other.items()}
            fast, slow = outcome(tuned, other), outcome(plain, other)
            if not isinstance(fast, str) and not isinstance(slow, str):
                trials.append((f"{cpu} against -O0, {shapes}", fast, slow))
            elif type(fast) is not type(slow):
                return f"{cpu}, {shapes}: one refuses: {fast!s:.200}, {slow!s:.200}"
        # A zero that is skipped does not turn an infinity into NaN.
        floats = [x for x in inputs.values() if x.dtype == np.float32]
        if floats and "sparse_layers" not in tuned.description:
            floats[0].flat[choose(range(floats[0].size))] = choose(NOT_FINITE)
            trials.append((f"{cpu} against -O0, not finite", tuned.run(inputs), plain.run(inputs)))
            for x in floats[1:]:
                x.flat[choose(range(x.size))] = choose([*NOT_FINITE, 0, 0])
            fast, slow = (finite_parts(compiled.run(inputs)) for compiled in (tuned, plain))
            trials.append((f"{cpu} against -O0, operands not finite", fast, slow))
    except tenon.Error as error:
        return f"{cpu}: {error}"
    for title, actual, wanted in trials:
        for name in outputs:
            if text := difference(actual[name], wanted[name]):
                return f"{title}: {name}: {text}"
    return None


def check(seed: int, steps: Sequence[Step] = STEPS, device: Device = "cpu") -> str | None:
    with np.errstate(all="ignore"):
        graph = random_graph(seed, steps)
    used = {name for node in graph.nodes for name in reads(node)}
    outputs = [name for name in graph.results[1:] if name not in used or graph.chance(0.05)]
    report = compare(graph, outputs, seed, device) if outputs else None
    if not report:
        return None
    # The earliest value that shows it alone, with only the nodes that it needs.
    for name in graph.results[1:]:
        if smaller := compare(graph, [name], seed, device):
            report, outputs = smaller, [name]
            break
    model = graph.model(outputs)
    FAILURES.mkdir(parents=True, exist_ok=True)
    onnx.save(model, FAILURES / f"{seed}.onnx")
    large = [weight for weight in model.graph.initializer if len(weight.raw_data) > 64]
    for weight in large:
        model.graph.initializer.remove(weight)
        value = onnx.helper.make_tensor_value_info(weight.name, weight.data_type, weight.dims)
        model.graph.value_info.append(value)
    return f"{report}\n{FAILURES / f'{seed}.onnx'}\n{onnx.printer.to_text(model.graph)}"
