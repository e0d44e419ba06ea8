"""ResNet-50 and MiniLM through C, and through upstream's tools."""

import numpy as np
import pytest
import tenon
from onnx_graphs import floats, oracle
from products import run_c, tenon_command
from stock_mlir import run_upstream

from bench.models import model_path


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, 0, 1e-3 * np.abs(expected).max())


def test_resnet50_from_c_and_at_several_batch_sizes(tmp_path):
    path = model_path("resnet50")
    tenon_command("compile", path, "-o", tmp_path / "resnet.so")
    model, reference = tenon.load(tmp_path / "resnet.so"), oracle(str(path))
    for batch in (1, 5, 2):
        x = floats(batch, 3, 224, 224)
        [expected] = reference([x])
        assert_close(model(x), expected)
    x.tofile(tmp_path / "x.bin")
    source = r"""#include "resnet.h"
    #include <stdio.h>
    static float x[2 * 3 * 224 * 224], y[2 * 1000];
    int main(void) {
      if (fread(x, sizeof x, 1, fopen("x.bin", "rb")) != 1 || resnet_run(x, y, 2)) return 1;
      for (int i = 0; i < 2000; ++i) printf("%g\n", y[i]);
      return 0;
    }
    """
    assert_close(np.float32(run_c(tmp_path, source, "resnet.so").split()), expected.ravel())


IDS = np.int64([[101, 7592, 2088, 102], [101, 2748, 102, 0]])
INPUTS = {"resnet50": [floats(1, 3, 224, 224)], "minilm": [IDS, IDS.clip(0, 1), IDS * 0]}


@pytest.mark.parametrize("name", INPUTS)
def test_upstream_lowers_the_emitted_linalg(tmp_path, name):
    expected = oracle(str(model_path(name)))(INPUTS[name])
    assert_close(run_upstream(tmp_path, model_path(name), INPUTS[name], expected)[0], expected[0])
