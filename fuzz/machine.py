"""What this machine can run, and inputs that end at a page that cannot be read."""

import ctypes
import mmap
import platform
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

LEVELS = {
    "x86-64": set(),
    "x86-64-v2": {"sse4_2", "popcnt"},
    "x86-64-v3": {"avx2", "fma", "bmi2"},
    "x86-64-v4": {"avx512f", "avx512bw", "avx512vl", "avx512dq"},
}


@cache
def runnable_cpus() -> list[str]:
    if platform.machine() != "x86_64":
        return ["generic", "native"]
    flags = set(Path("/proc/cpuinfo").read_text().split())
    levels = [name for name, needed in LEVELS.items() if needed <= flags]
    return levels + ["native-wide"] * ("x86-64-v4" not in levels) + ["native"]


def guarded(array: NDArray[Any], at_end: bool = True) -> NDArray[Any]:
    """A copy between two guard pages, touching the one after it or the one before."""
    page = mmap.PAGESIZE
    inner = -(-array.nbytes // page) * page
    memory = mmap.mmap(-1, inner + 2 * page)
    start = ctypes.addressof(ctypes.c_char.from_buffer(memory))
    for offset in (0, page + inner):
        ctypes.CDLL(None).mprotect(ctypes.c_void_p(start + offset), ctypes.c_size_t(page), 0)
    offset = page + (inner - array.nbytes if at_end else 0)
    copy = np.frombuffer(memory, array.dtype, array.size, offset).reshape(array.shape)
    copy[...] = array
    return copy
