#ifndef TENON_PYTHON_NUMPY_H
#define TENON_PYTHON_NUMPY_H

#include "tenon/abi.h"

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

namespace tenon {

/// How NumPy holds a type; those that it lacks travel as integers.
nanobind::dlpack::dtype storageOf(int type);

/// Must come before `toNumPy`.
void importNumPy();

/// A NumPy array on the same memory, which `owner` keeps alive.
nanobind::object toNumPy(const TenonArray &array, nanobind::capsule owner);

} // namespace tenon

#endif // TENON_PYTHON_NUMPY_H
