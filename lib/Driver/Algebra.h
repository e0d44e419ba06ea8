#ifndef TENON_DRIVER_ALGEBRA_H
#define TENON_DRIVER_ALGEBRA_H

#include "Conversion/ITToSCF/Expanded.h"
#include "Driver/Options.h"
#include "mlir/IR/BuiltinOps.h"

namespace tenon {

/// Turns the `ta` dialect's sparse operations into index trees and, if `last`
/// is beyond those, its dense ones into Linalg. No target is involved.
void lowerAlgebra(mlir::ModuleOp module, const Options &options, Level last);

/// Emits the index trees as loops for one target's vectors, or as plain loops
/// for 0 bytes, and expands each sparse value into its arrays. `special` may
/// be null.
void lowerTrees(mlir::ModuleOp module, int64_t vectorBytes,
                it::TreeLowering special);
bool hasTrees(mlir::ModuleOp module);

/// Makes each of those steps a pass of `tenon-opt`.
void registerAlgebraPasses();

} // namespace tenon

#endif // TENON_DRIVER_ALGEBRA_H
