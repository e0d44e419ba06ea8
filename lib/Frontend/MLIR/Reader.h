#ifndef TENON_FRONTEND_MLIR_READER_H
#define TENON_FRONTEND_MLIR_READER_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"

namespace tenon {

/// Reads and verifies text or bytecode. Throws errors with their places.
mlir::OwningOpRef<mlir::ModuleOp> readMLIR(const std::string &path,
                                           mlir::MLIRContext *context);

} // namespace tenon

#endif // TENON_FRONTEND_MLIR_READER_H
