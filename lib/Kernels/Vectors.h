#ifndef TENON_KERNELS_VECTORS_H
#define TENON_KERNELS_VECTORS_H

#include "Builder/Scalar.h"

namespace tenon::tuned {

/// Booleans lie in memory as bytes.
mlir::Type memoryType(mlir::Type element);
Scalar loadVector(mlir::Value memory, Scalar index, int64_t lanes);
/// Keeps LLVM from moving loads across this point, which it does in clusters
/// that spill a tile's sums. It is no instruction.
void keepOrder();
Scalar lanesOf(mlir::Value vector, int64_t first, int64_t count);
void storeVector(Scalar value, mlir::Value memory, Scalar index);

/// Of as many rows as they have lanes.
void transpose(llvm::MutableArrayRef<Scalar> rows);

} // namespace tenon::tuned

#endif // TENON_KERNELS_VECTORS_H
