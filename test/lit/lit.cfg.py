# ruff: noqa: F821
import os
import subprocess
from pathlib import Path

import lit.formats

root = Path(__file__).parents[2]
build = Path(os.environ.get("TENON_BUILD", root / "build"))
llvm_tools = subprocess.check_output(["llvm-config-22", "--bindir"], text=True).strip()

config.name = "Tenon"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir", ".ta", ".test"]
config.excludes = ["Inputs"]
config.test_source_root = str(root / "test/lit")
config.test_exec_root = str(build / "test/lit")
config.environment["PATH"] = os.pathsep.join([str(build / "bin"), llvm_tools, os.environ["PATH"]])
config.environment["TENON_CACHE_DIR"] = str(build / "test/cache")
config.substitutions.append(("%{examples}", str(root / "examples")))
config.environment["TENON_VERIFY"] = "1"
for name in ("ASAN_OPTIONS", "UBSAN_OPTIONS"):
    config.environment[name] = os.environ.get(name, "")
