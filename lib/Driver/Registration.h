#ifndef TENON_DRIVER_REGISTRATION_H
#define TENON_DRIVER_REGISTRATION_H

#include "mlir/IR/DialectRegistry.h"

namespace tenon {

/// Every dialect that a source may hold or the pipeline may produce.
void registerDialects(mlir::DialectRegistry &registry);
/// Upstream's passes and Tenon's own, under their flags in tenon-opt.
void registerPasses();

/// Registers both, and loads the dialects that the compiler builds in.
void loadDialects(mlir::MLIRContext &context);

/// With those dialects. Several threads may use it, but it starts none.
std::unique_ptr<mlir::MLIRContext> makeContext();

} // namespace tenon

#endif // TENON_DRIVER_REGISTRATION_H
