"""The fuzzer's graphs, with every shader validated."""

import os

import pytest

from fuzz import gpu_check


@pytest.mark.parametrize("seed", range(int(os.environ.get("TENON_SEEDS", 1000))))
def test_agrees_with_the_reference(validating, seed):
    assert gpu_check.check(seed) is None
