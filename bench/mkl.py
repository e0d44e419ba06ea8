"""MKL's inspector-executor sparse routines. Its Python wrappers rebuild the handle in each call."""

import ctypes
import os
import sys
from ctypes import byref, c_double, c_int, c_void_p
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse

# Its threads otherwise spin for 200 ms, well into the next contender's turn.
os.environ["KMP_BLOCKTIME"] = "20"
_library = ctypes.CDLL(str(next(Path(sys.prefix, "lib").glob("libmkl_rt.so*"))))
_PLAIN, _ROW_MAJOR, _CALLS = 10, 101, 1_000_000


class _Description(ctypes.Structure):
    _fields_ = [("type", c_int), ("mode", c_int), ("diagonal", c_int)]


_GENERAL = _Description(20, 40, 50)


def _call(name: str, *arguments: Any) -> None:
    passed = [c_void_p(x.ctypes.data) if isinstance(x, np.ndarray) else x for x in arguments]
    if status := getattr(_library, f"mkl_sparse_{name}")(*passed):
        raise RuntimeError(f"mkl_sparse_{name} gave the status {status}")


def set_num_threads(count: int) -> None:
    _library.MKL_Set_Num_Threads(count)


class Matrix:
    """Of a CSR matrix in double with 32-bit indices."""

    def __init__(self, matrix: Any = None) -> None:
        self.handle, self.matrix = c_void_p(), matrix
        if matrix is not None:
            arrays = matrix.indptr, matrix.indptr[1:], matrix.indices, matrix.data
            _call("d_create_csr", byref(self.handle), 0, *matrix.shape, *arrays)

    def __del__(self) -> None:
        _library.mkl_sparse_destroy(self.handle)

    def optimise_for(self, x: Any) -> None:
        if x.ndim == 1:
            _call("set_mv_hint", self.handle, _PLAIN, _GENERAL, _CALLS)
        else:
            _call("set_mm_hint", self.handle, _PLAIN, _GENERAL, _ROW_MAJOR, x.shape[1], _CALLS)
        _call("optimize", self.handle)

    def times_dense(self, x: Any) -> Any:
        y = np.empty((self.matrix.shape[0], *x.shape[1:]))
        first = _PLAIN, c_double(1), self.handle, _GENERAL
        if x.ndim == 1:
            _call("d_mv", *first, x, c_double(0), y)
        else:
            _call("d_mm", *first, _ROW_MAJOR, x, x.shape[1], x.shape[1], c_double(0), y, x.shape[1])
        return y

    def times(self, other: "Matrix") -> "Matrix":
        result = Matrix()
        _call("spmm", _PLAIN, self.handle, other.handle, byref(result.handle))
        _call("order", result.handle)
        return result

    def plus(self, other: "Matrix") -> "Matrix":
        result = Matrix()
        _call("d_add", _PLAIN, self.handle, c_double(1), other.handle, byref(result.handle))
        _call("order", result.handle)
        return result

    def to_scipy(self) -> Any:
        base, rows, columns = c_int(), c_int(), c_int()
        starts, ends, indices = (ctypes.POINTER(c_int)() for _ in range(3))
        values = ctypes.POINTER(c_double)()
        _call(
            "d_export_csr",
            self.handle,
            *map(byref, (base, rows, columns, starts, ends, indices, values)),
        )
        positions = np.append(0, np.ctypeslib.as_array(ends, (rows.value,)))
        arrays = [np.ctypeslib.as_array(array, (positions[-1],)) for array in (values, indices)]
        return scipy.sparse.csr_array((*arrays, positions), (rows.value, columns.value), copy=True)
