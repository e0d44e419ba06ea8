import os
from pathlib import Path

os.environ["TENON_CACHE_DIR"] = str(Path(__file__).parents[2] / "build/test/cache")
