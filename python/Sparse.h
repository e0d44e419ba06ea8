#ifndef TENON_PYTHON_SPARSE_H
#define TENON_PYTHON_SPARSE_H

#include <nanobind/nanobind.h>

namespace tenon {

/// Adds the functions that pack, list, read and write tensors in any format.
void bindSparse(nanobind::module_ &module);

} // namespace tenon

#endif // TENON_PYTHON_SPARSE_H
