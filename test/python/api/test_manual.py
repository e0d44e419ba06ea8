"""Runs the examples in the README and in the pages on calling Tenon, and follows all links."""

import re
import sys

import pytest
from products import ROOT, SAMPLES, run

PAGES = [
    "README.md",
    "docs/command-line.md",
    "docs/gpu.md",
    "docs/python.md",
    "docs/java.md",
    "docs/npu.md",
    "docs/state.md",
    "docs/targets.md",
    "docs/onnxruntime.md",
]
BLOCKS = [
    pytest.param(language, code, id=f"{page}-{language}")
    for page in PAGES
    for language, code in re.findall(
        r"```(sh test|python|java)\n(.*?)```", (ROOT / page).read_text(), re.S
    )
]


@pytest.mark.parametrize(("language", "code"), BLOCKS)
def test_example(tmp_path, language, code):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    (tmp_path / "Main.java").write_text(code)
    commands = {
        "sh test": ["sh", "-ec", code],
        "python": [sys.executable, "-c", code],
        "java": ["java", "-ea", "-cp", ROOT / "build/dist/tenon.jar", "Main.java"],
    }
    run(*commands[language], cwd=tmp_path)


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name
)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`]*`", "", page.read_text(), flags=re.S)
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_inference_and_a_solver_on_two_dask_workers():
    digits, residual = run(sys.executable, ROOT / "examples/python/on_dask.py").stdout.splitlines()
    assert digits == f"digits: {SAMPLES.with_suffix('.txt').read_text().strip()}"
    assert float(residual.split()[-1]) < 1e-8
