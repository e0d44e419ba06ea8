#ifndef TENON_TRANSFORMS_NORMALISATION_H
#define TENON_TRANSFORMS_NORMALISATION_H

#include "mlir/IR/BuiltinOps.h"

namespace tenon {

/// Prepares Linalg on tensors for either path. Afterwards functions take and
/// return only tensors, checks are `rt.check`s, and sizes are computed from
/// where they originate.
void normalise(mlir::ModuleOp module);

} // namespace tenon

#endif // TENON_TRANSFORMS_NORMALISATION_H
