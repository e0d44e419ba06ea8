"""Libraries for Windows, which reach the software device through Wine."""

import pytest
from calling import assert_runs_on
from systems import SYSTEMS, Windows
from trials import TRIALS


@pytest.mark.parametrize("name", TRIALS)
@pytest.mark.parametrize("suffix", [".dll", ".a"])
def test_agrees_with_this_machine(tmp_path, monkeypatch, suffix, name):
    monkeypatch.setitem(SYSTEMS, "windows", Windows("x86_64-windows", suffix, has_display=True))
    trial = TRIALS[name]()
    trial.options.append("--device=vulkan")
    assert_runs_on("windows", tmp_path, trial)
