"""Products that take their steps in pairs, against NumPy's f64 and the plain kernel."""

import numpy as np
import onnx
import pytest
import tenon
from onnx_graphs import floats, one_node, parse
from products import tenon_command

from fuzz.machine import guarded

# It pairs steps on every machine.
CPU = "native-wide"


def is_paired(model, folder, *options):
    onnx.save(model, path := folder / "m.onnx")
    options = options or [f"--cpu={CPU}"]
    return "by pairs of steps" in tenon_command("compile", path, "--emit=schedule", *options).stdout


def layer(weights):
    text = f"g (float[n, {len(weights)}] x) => (float[n, ?] y) {{ y = MatMul(x, w) }}"
    return parse(text, w=np.float32(weights))


def paired(model, folder, threads=1):
    assert is_paired(model, folder)
    return tenon.compile(model, cpu=CPU, threads=threads)


@pytest.mark.parametrize(
    ("depth", "columns"), [(96, 128), (97, 250), (131, 96), (200, 144), (1100, 320)]
)
def test_any_number_of_rows_gives_the_same_rows(depth, columns, tmp_path):
    w, x = floats(depth, columns), floats(333, depth, seed=1)
    expected = np.float64(x) @ w
    one, three = (paired(layer(w), tmp_path, threads) for threads in (1, 3))
    whole = one(guarded(x))
    np.testing.assert_allclose(whole, expected, 0, 2e-6 * np.abs(expected).max())
    for rows in (*range(24), 64, 333):
        np.testing.assert_array_equal(three(guarded(x[:rows])), whole[:rows])


def powers_of_ten(count, most):
    return 10 ** np.random.default_rng(count).uniform(-most, most, count)


@pytest.mark.parametrize("kind", ["normal", "after a ReLU", "constant", "one-hot", "outliers"])
def test_the_error_is_that_of_a_plain_sum_in_any_units(kind, tmp_path):
    x, w = floats(200, 768), floats(768, 256, seed=1)
    x = {
        "normal": x,
        "after a ReLU": np.maximum(x, 0),
        "constant": np.ones_like(x),
        "one-hot": np.eye(200, 768),
        "outliers": x * np.where(np.arange(768) % 250, 1, 1e4),
    }[kind]
    rows, features, columns = (powers_of_ten(count, 6) for count in (200, 768, 256))
    x = np.float32(x * features * rows[:, None])
    w = np.float32(w / features[:, None] * columns)
    units = rows[:, None] * columns
    expected = np.float64(x) @ w / units
    errors = paired(layer(w), tmp_path)(x) / units - expected
    assert (np.linalg.norm(errors, axis=1) < 1.5e-6 * np.linalg.norm(expected, axis=1)).all()


def test_rows_that_cannot_be_scaled_take_the_plain_sum(tmp_path):
    w, x = floats(130, 128), floats(40, 130, seed=1)
    w[7], w[:, 9] = 0, 0
    x[1, 3], x[2, [3, 4]], x[3, 129], x[4, 7] = np.inf, -np.inf, np.nan, np.inf
    x[12] *= 1e30
    x[13] *= 1e-30
    x[14], x[15, 7] = 0, 1e30
    actual, expected = paired(layer(w), tmp_path)(x), tenon.compile(layer(w), optimize=False)(x)
    for own, wanted in zip(actual, expected, strict=True):
        largest = np.abs(wanted[np.isfinite(wanted)]).max(initial=0)
        np.testing.assert_allclose(own, wanted, 0, 2e-6 * largest)
    assert not actual[14].any()
    assert not actual[5:, 9].any()


@pytest.mark.parametrize(
    ("weights", "attributes"),
    [
        ((128, 40, 3, 3), {"strides": [2, 2], "pads": [1, 1, 1, 1]}),
        ((256, 24, 2, 3), {"group": 2, "dilations": [1, 2]}),
        ((128, 128, 3, 3), {"pads": [1, 1, 1, 1]}),
    ],
)
def test_convolutions(weights, attributes, tmp_path):
    x = floats(2, weights[1] * attributes.get("group", 1), 19, 22)
    inputs = [x, floats(*weights, seed=1), floats(weights[0])]
    model, _ = one_node("Conv", inputs, constants=(1, 2), **attributes)
    # The layer before makes the input channels-last.
    model.graph.node[0].input[0] = "mixed"
    model.graph.node.insert(0, onnx.helper.make_node("Conv", ["x0", "mix"], ["mixed"]))
    mix = floats(x.shape[1], x.shape[1], 1, 1) * (floats(x.shape[1], x.shape[1], 1, 1) > 0)
    model.graph.initializer.append(onnx.numpy_helper.from_array(mix, "mix"))
    expected = tenon.compile(model, optimize=False)(x)
    actual = paired(model, tmp_path, threads=2)(x)
    np.testing.assert_allclose(actual, expected, 0, 1e-5 * np.abs(expected).max())


@pytest.mark.parametrize(
    "weights",
    [
        pytest.param(np.round(floats(128, 128) * 100), id="whole numbers"),
        pytest.param(np.triu(floats(128, 128)), id="triangular"),
        pytest.param(np.exp(-(np.subtract.outer(*[np.arange(128)] * 2) ** 2) / 50), id="filters"),
        pytest.param(np.where(np.eye(128), np.inf, floats(128, 128)), id="infinite"),
        pytest.param(floats(16, 128), id="short"),
        pytest.param(floats(128, 16), id="narrow"),
    ],
)
def test_other_weights_keep_plain_sums(weights, tmp_path):
    assert not is_paired(layer(weights), tmp_path)


def test_only_a_library_for_one_suitable_cpu_has_pairs(tmp_path):
    def with_options(*options):
        return is_paired(layer(floats(128, 128)), tmp_path, "--target=x86_64", *options)

    assert with_options("--cpu=znver5")
    assert not with_options("--cpu=znver5", "--skip-step=balance")
    assert not with_options("--cpu=znver5", "-Os")
    assert not with_options("--cpu=znver5,x86-64-v3")
    assert not with_options("--cpu=x86-64-v4")
