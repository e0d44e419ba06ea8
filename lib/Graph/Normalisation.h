#ifndef TENON_GRAPH_NORMALISATION_H
#define TENON_GRAPH_NORMALISATION_H

#include "mlir/IR/BuiltinOps.h"

namespace tenon {

/// Prepares Linalg on tensors for either path. Afterwards functions take and
/// return only tensors, checks are `rt.check`s, arithmetic on tensors is in
/// Linalg, and sizes are computed from where they originate.
void normalise(mlir::ModuleOp module);

/// Linalg assumes that its operands' sizes agree, and that slices and indices
/// are in range. For operations that a user wrote, this checks it.
void checkAssumptions(mlir::ModuleOp module);

} // namespace tenon

#endif // TENON_GRAPH_NORMALISATION_H
