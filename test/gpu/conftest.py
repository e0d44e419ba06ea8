import os
from pathlib import Path

import pytest
from devices import shaders_in, silent_layers, validate  # noqa: F401
from tenon import _loader

os.environ["TENON_CACHE_DIR"] = str(Path(__file__).parents[2] / "build/test/cache")


@pytest.fixture
def validating(monkeypatch):
    """Gives the shaders of each library that is loaded to `spirv-val`."""

    def load(library, entry, function=_loader.Function):
        for shader in shaders_in(library):
            validate(shader)
        return function(library, entry)

    monkeypatch.setattr(_loader, "Function", load)
