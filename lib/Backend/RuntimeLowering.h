#ifndef TENON_BACKEND_RUNTIMELOWERING_H
#define TENON_BACKEND_RUNTIMELOWERING_H

#include "Backend/Weights.h"
#include "mlir/IR/BuiltinOps.h"

namespace tenon {

/// Records on each `rt.constant` its place in `weights`, and on each
/// `rt.launch` and `rt.dispatch` the position of its label in `labels`.
void numberResources(mlir::ModuleOp module, Weights &weights,
                     std::vector<std::string> &labels);

/// A launch refers to its kernel by a declaration with this before the name.
inline constexpr llvm::StringLiteral kDeclared = "declared.";

/// Replaces the `rt` operations, once `scf` is lowered, with calls of the
/// runtime in the LLVM dialect. An entry point then takes the call's context,
/// and a kernel is a TenonTask. Whatever fails returns at once.
void lowerRuntimeOps(mlir::ModuleOp module);

} // namespace tenon

#endif // TENON_BACKEND_RUNTIMELOWERING_H
