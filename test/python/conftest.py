import os
from pathlib import Path

BUILD = Path(__file__).parents[2] / "build"
COMPILER = Path(os.environ.get("TENON_COMPILER", BUILD / "bin/tenon"))

os.environ["PATH"] = f"{COMPILER.parent}{os.pathsep}{os.environ['PATH']}"
os.environ["PYTHONPATH"] = str(BUILD / "python")
os.environ["TENON_CACHE_DIR"] = str(BUILD / "test/cache")
# Debian's MLIR has no assertions, so misuse of it shows only in the verifier.
os.environ["TENON_VERIFY"] = "1"
