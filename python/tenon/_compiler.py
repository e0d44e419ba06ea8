"""Starts the compiler, which is a program inside the package."""

import json
import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tenon._errors import Error

PROGRAM = Path(os.environ.get("TENON_COMPILER") or Path(__file__).parent / "bin" / "tenon")


def run(arguments: Sequence[str]) -> str:
    """Gives what it prints, or raises its message."""
    try:
        result = subprocess.run(
            [PROGRAM, *arguments],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="backslashreplace",
            check=False,
        )
    except (OSError, ValueError) as error:
        raise Error(f"cannot start the compiler: {error}") from None
    if result.returncode < 0:
        raise Error(f"the compiler was ended by signal {-result.returncode}\n{result.stderr}")
    if result.returncode:
        raise Error(result.stderr.strip())
    return result.stdout


def compile_to_cache(arguments: Sequence[str]) -> dict[str, Any]:
    """Gives `library`, its path, or else `fix`, the inputs whose values it needs first."""
    answer: dict[str, Any] = json.loads(run(["compile", "--to-cache", *arguments]))
    return answer


def main() -> None:
    """The `tenon` command."""
    os.execv(PROGRAM, ["tenon", *sys.argv[1:]])
