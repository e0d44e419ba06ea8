#ifndef TENON_DRIVER_ALGEBRA_H
#define TENON_DRIVER_ALGEBRA_H

#include "Driver/Options.h"
#include "mlir/IR/BuiltinOps.h"

namespace tenon {

/// Lowers the `ta` and `it` dialects as far as `last`, at most Linalg.
void lowerAlgebra(mlir::ModuleOp module, const Options &options, Level last);

/// Makes each step of that a pass of `tenon-opt`.
void registerAlgebraPasses();

} // namespace tenon

#endif // TENON_DRIVER_ALGEBRA_H
