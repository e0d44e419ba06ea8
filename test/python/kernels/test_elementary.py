"""The inline functions against long doubles, within the bounds that docs/limits.md states."""

import numpy as np
import pytest
import scipy.special
import tenon

from fuzz.machine import runnable_cpus

CPUS = [runnable_cpus()[0], "native"]
BOUNDS = {"f32": (np.float32, 1e-6), "f64": (np.float64, 1e-15)}
CIRCULAR = ["sin", "cos", "tan", "sinh", "cosh", "tanh"]
OTHERS = ["exp", "exp2", "expm1", "log", "log2", "log10", "log1p", "cbrt"]
UNARY = {
    **{name: getattr(np, name) for name in CIRCULAR + OTHERS},
    **{f"a{name}": getattr(np, f"arc{name}") for name in CIRCULAR},
    "erf": lambda x: scipy.special.erf(x.astype(float)),
}
BINARY = {"math.atan2": np.arctan2, "math.powf": np.power, "arith.remf": np.fmod}


def source(folder, operations, arity, element):
    tensor = f"tensor<?x{element}>"
    operands = ", ".join(f"%x{index}" for index in range(arity))
    parameters = ", ".join(f"%x{index}: {tensor}" for index in range(arity))
    types = ", ".join([tensor] * len(operations))
    lines = [f"%{i} = {name} {operands} : {tensor}" for i, name in enumerate(operations)]
    results = ", ".join(f"%{i}" for i in range(len(operations)))
    body = "\n".join([*lines, f"return {results} : {types}"])
    (folder / "f.mlir").write_text(f"func.func @f({parameters}) -> ({types}) {{\n{body}\n}}")
    return folder / "f.mlir"


def compiled(folder, operations, arity, element, cpu):
    return tenon.compile(source(folder, operations, arity, element), cpu=cpu)


def arguments(dtype):
    limits, numbers = np.finfo(dtype), np.random.default_rng(0)
    near_one = np.geomspace(limits.eps, 1, 3000)
    parts = [
        np.geomspace(float(limits.smallest_subnormal), float(limits.max) / 2, 30_000),
        *(numbers.uniform(0, high, 20_000) for high in (1, 7, 100, 712, 3e7)),
        np.arange(1, 20_000) * (np.pi / 2),
        numbers.integers(1, 10**7, 20_000) * (np.pi / 2),
        *(1 - near_one, 1 + near_one),
        [0, 0.5, 1, 2, limits.max, np.inf, np.nan],
    ]
    x = np.concatenate(parts).astype(dtype)
    return numbers.permutation(np.concatenate([x, -x]))


def pairs(dtype):
    some = np.array([0, 1e-30, 0.5, 1, 2, 3, 7.5, 10, 2**24 + 2, 1e30, np.inf, np.nan], dtype)
    grid = np.meshgrid(*[np.concatenate([some, -some])] * 2)
    drawn = arguments(dtype)[:100_000].reshape(2, -1)
    return [np.concatenate([a.ravel(), b]) for a, b in zip(grid, drawn, strict=True)]


def assert_near(actual, exact, bound, name):
    expected = exact.astype(actual.dtype)
    # Subnormal results have a fixed step, and exponentials give 0 in their place.
    limits = np.finfo(actual.dtype)
    floor = 2 * limits.tiny if name in ("math.exp", "math.exp2") else limits.smallest_subnormal
    np.testing.assert_allclose(actual, expected, bound, floor * (bound > 0), err_msg=name)
    np.testing.assert_array_equal(
        np.signbit(actual[expected == 0]), np.signbit(expected[expected == 0]), name
    )


@pytest.mark.parametrize("cpu", CPUS)
@pytest.mark.parametrize("element", BOUNDS)
def test_functions_of_one_number(tmp_path, element, cpu):
    dtype, bound = BOUNDS[element]
    x, names = arguments(dtype), [f"math.{name}" for name in UNARY]
    results = compiled(tmp_path, names, 1, element, cpu)(x)
    with np.errstate(all="ignore"):
        for name, function, actual in zip(names, UNARY.values(), results, strict=True):
            assert_near(actual, function(x.astype(np.longdouble)), bound, name)


@pytest.mark.parametrize("cpu", CPUS)
@pytest.mark.parametrize("element", BOUNDS)
def test_functions_of_two(tmp_path, element, cpu):
    dtype, bound = BOUNDS[element]
    x, y = pairs(dtype)
    results = compiled(tmp_path, list(BINARY), 2, element, cpu)(x, y)
    with np.errstate(all="ignore"):
        for (name, function), actual in zip(BINARY.items(), results, strict=True):
            exact = function(x.astype(np.longdouble), y.astype(np.longdouble))
            assert_near(actual, exact, 0 if name == "arith.remf" else bound, name)


def test_whole_powers_are_exact(tmp_path):
    x, y = (a.ravel() for a in np.meshgrid(np.arange(-15, 16), np.arange(7)))
    power = compiled(tmp_path, ["math.powf"], 2, "f32", "native")
    assert power(x.astype("f"), y.astype("f")).tolist() == (x**y).tolist()


@pytest.mark.parametrize("cpu", CPUS)
def test_powers_that_f64_can_hold_are_exact(tmp_path, cpu):
    held = [(x, y) for x in range(-3000, 3000) for y in range(54) if abs(x) ** y < 2**53]
    x, y = np.array(held, float).T
    exact = np.array([x**y for x, y in held], float)
    power = compiled(tmp_path, ["math.powf"], 2, "f64", cpu)
    np.testing.assert_array_equal(power(x, y), exact)
    np.testing.assert_array_equal(power(x / 64, y), exact / 64**y)
    np.testing.assert_array_equal(power(x**4, np.full_like(x, 0.75)), abs(x) ** 3)
