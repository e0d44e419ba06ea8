#ifndef TENON_BACKEND_OUTLINING_H
#define TENON_BACKEND_OUTLINING_H

#include "mlir/IR/BuiltinOps.h"

namespace tenon {

/// Makes each `rt.parallel` an `rt.launch` of a function. Equal ones share it.
void outlineKernels(mlir::ModuleOp module);

/// Runs each `rt.parallel` in place, on one thread.
void serialiseKernels(mlir::ModuleOp module);

} // namespace tenon

#endif // TENON_BACKEND_OUTLINING_H
