"""ONNX's own cases, judged as on the CPU."""

import functools

import pytest
import tenon.backend
import test_onnx_conformance as conformance


@pytest.fixture(autouse=True)
def on_the_gpu(validating, monkeypatch):
    run = functools.partial(tenon.backend.run_model, device="VULKAN")
    monkeypatch.setattr(tenon.backend, "run_model", run)


@pytest.mark.parametrize(
    ("variant", "name"),
    [(v, n) for v in conformance.VARIANTS for n in conformance.CASES if conformance.chosen(v, n)],
)
def test_case(variant, name):
    conformance.test_case(variant, name)
