#ifndef TENON_PYTHON_MAPS_H
#define TENON_PYTHON_MAPS_H

#include "tenon/abi.h"

#include <nanobind/nanobind.h>

namespace tenon {

/// Whether the output is ZipMap's: a map of f32 for each row, with integers or
/// the library's own strings as keys.
bool isZipped(const TenonValue &output);

/// Its dictionaries. In Python, making them would take longer than most models
/// that end in them.
nanobind::list zipRows(const TenonValue &output, const TenonArray &keys,
                       const TenonArray &rows);

} // namespace tenon

#endif // TENON_PYTHON_MAPS_H
