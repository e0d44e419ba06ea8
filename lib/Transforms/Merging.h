#ifndef TENON_TRANSFORMS_MERGING_H
#define TENON_TRANSFORMS_MERGING_H

#include "mlir/IR/BuiltinOps.h"

namespace tenon {

/// Merges equal operations that have no effects, and erases dead ones.
/// Upstream's `cse` leaves regions out of its hash, so it compares each
/// `tensor.generate` of one size with all the others.
void mergeEqualOperations(mlir::ModuleOp module);

} // namespace tenon

#endif // TENON_TRANSFORMS_MERGING_H
