#ifndef TENON_TRANSFORMS_ASSUMPTIONS_H
#define TENON_TRANSFORMS_ASSUMPTIONS_H

#include "mlir/IR/BuiltinOps.h"

namespace tenon {

/// Upstream's operations assume that sizes agree, that indices are in range and
/// that divisors are not zero. For those that a user wrote, this makes sure of
/// it. Arithmetic on whole tensors becomes Linalg on the way.
void checkAssumptions(mlir::ModuleOp module);

} // namespace tenon

#endif // TENON_TRANSFORMS_ASSUMPTIONS_H
