#ifndef TENON_TRANSFORMS_INLINING_H
#define TENON_TRANSFORMS_INLINING_H

#include "mlir/IR/BuiltinOps.h"

namespace tenon {

/// Inlines every call and leaves only the public functions, each one block.
/// Throws for recursion and for calls of functions that have no body.
void inlineCalls(mlir::ModuleOp module);

} // namespace tenon

#endif // TENON_TRANSFORMS_INLINING_H
