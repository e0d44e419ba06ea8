"""Whole models, with all their arithmetic on the device, against the CPU."""

import numpy as np
import pytest
import tenon
import torch
from devices import on_gpu
from onnx_graphs import floats

from bench import gpu
from bench.decoding_models import LANGUAGE_MODELS, with_float_activations
from bench.models import model_path


def assert_close(actual, expected, tolerance=1e-4):
    np.testing.assert_allclose(actual, expected, 0, tolerance * abs(expected).max(), strict=True)


@pytest.mark.parametrize("name", ["resnet50", "mobilenetv2"])
def test_classifier(name):
    path, x = model_path(name), floats(1, 3, 224, 224)
    assert_close(on_gpu(path)(x), tenon.compile(path)(x))


def test_minilm():
    there, here = on_gpu(model_path("minilm")), tenon.compile(model_path("minilm"))
    for shape in [(1, 3), (2, 45)]:
        ids = np.random.default_rng(0).integers(1000, 30000, shape)
        mask = np.int64(np.arange(shape[1]) < [[shape[1]], [20]])[: shape[0]]
        assert_close(there(ids, mask, ids * 0), here(ids, mask, ids * 0))


def logits_of(model):
    """Of a prompt, and of three tokens after it."""
    stream, length, logits = model.stream(), 0, []
    for tokens in ([504, 3575, 282, 4649, 314, 7042], [30], [378], [3575]):
        length += len(tokens)
        feed = {"input_ids": np.int64([tokens]), "attention_mask": np.ones((1, length), np.int64)}
        logits.append(stream.run(feed)["logits"])
    return np.stack(logits)


def test_smollm_in_four_bits():
    options = {"state": "auto", "last": "logits"}
    exact = logits_of(tenon.compile(with_float_activations(), **options))
    assert_close(logits_of(on_gpu(with_float_activations(), **options)), exact)

    # Where activations are rounded to bytes, a code near a tie may differ, and later layers spread
    # that. So the GPU has to be about as near to the exact logits as the CPU is.
    path = LANGUAGE_MODELS["smollm2-genai"]()
    there, here = (logits_of(make(path, **options)) for make in (on_gpu, tenon.compile))
    assert np.linalg.norm(there - exact) <= 2 * np.linalg.norm(here - exact)


@pytest.mark.parametrize("name", gpu.NAMES)
def test_the_benchmark_gives_both_sides_the_same_work(tmp_path, name):
    gpu.write(tmp_path, [name], "f16")
    with torch.inference_mode():
        ours, theirs = gpu.contenders(tmp_path / f"{name}.so", "cpu").values()
        assert ours().shape == theirs().shape
        np.testing.assert_array_equal(theirs(), theirs())
