"""Operators on every pair of extreme numbers give exactly what they do at -O0."""

import numpy as np
import onnx
import pytest
import tenon
from devices import on_gpu
from onnx_graphs import parse

INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
FLOATS = {"float16": "float16", "float32": "float", "float64": "double"}
ANY = ["Add", "Sub", "Mul", "Min", "Max", "Less", "LessOrEqual", "Equal"]


def extremes(dtype):
    if dtype in FLOATS:
        limits = np.finfo(dtype)
        whole = 2.0**limits.nmant
        sizes = [0, 0.5 - limits.epsneg / 2, 0.5, 1, 1.5, 2.5, whole - 0.5, whole + 1, limits.max]
        return np.array([*sizes, *np.negative(sizes), np.inf, -np.inf, np.nan], dtype)
    limits = np.iinfo(dtype)
    middles = [0, limits.min, limits.max, limits.max // 2, 7, limits.bits, 2**24, 2**31, 2**53]
    near = {middle + step for middle in middles for step in (-7, -2, -1, 0, 1, 2, 3)}
    return np.array(sorted(x for x in near if limits.min <= x <= limits.max), dtype)


def assert_as_plain(dtype, calls, x, z):
    kind = FLOATS.get(dtype, dtype)
    body = "  ".join(f"y{index} = {call}" for index, call in enumerate(calls))
    outputs = ", ".join(f"y{index}" for index in range(len(calls)))
    model = parse(f"g ({kind}[n] x, {kind}[n] z) => ({outputs}) {{ {body} }}")
    results = on_gpu(model)(x, z), tenon.compile(model, optimize=False)(x, z)
    for call, actual, expected in zip(calls, *results, strict=True):
        np.testing.assert_array_equal(actual, expected, call, strict=True)
        # The least or greatest of 0 and -0 may be either.
        if not call.startswith(("Min", "Max", "Relu")):
            zeros = expected == 0
            assert (np.signbit(actual) == np.signbit(expected))[zeros].all(), call


def pairs(dtype):
    return [axis.ravel() for axis in np.meshgrid(extremes(dtype), extremes(dtype))]


def casts(*dtypes):
    codes = [onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype)) for dtype in dtypes]
    return [f"Cast<to = {code}>(x)" for code in codes]


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integers(dtype):
    binary = [*ANY, "Div", "Mod", "Mod<fmod = 1>", "BitwiseAnd", "BitwiseXor"]
    unary = ["Abs", "Sign", "BitwiseNot"]
    if dtype.startswith("u"):
        binary += [f'BitShift<direction = "{side}">' for side in ("LEFT", "RIGHT")]
    else:
        unary.append("Neg")
    calls = [f"{name}(x, z)" for name in binary] + [f"{name}(x)" for name in unary]
    x, z = pairs(dtype)
    assert_as_plain(dtype, calls + casts(*INTEGERS, *FLOATS, "bool"), x[z != 0], z[z != 0])


@pytest.mark.parametrize("dtype", FLOATS)
def test_floats(dtype):
    unary = ["Abs", "Neg", "Sign", "Floor", "Ceil", "Round", "Relu", "IsNaN", "IsInf"]
    calls = [f"{name}(x, z)" for name in [*ANY, "Mod<fmod = 1>"]] + [f"{name}(x)" for name in unary]
    assert_as_plain(dtype, calls + casts(*INTEGERS, *FLOATS, "bool"), *pairs(dtype))
