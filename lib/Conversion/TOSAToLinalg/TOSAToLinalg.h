#ifndef TENON_CONVERSION_TOSATOLINALG_TOSATOLINALG_H
#define TENON_CONVERSION_TOSATOLINALG_TOSATOLINALG_H

#include "mlir/IR/BuiltinOps.h"

namespace tenon {

/// Needs calls to be inlined. Throws an error that names the operation.
void convertTOSAToLinalg(mlir::ModuleOp module);

/// The integer type that stores a quantised type; any other type itself.
mlir::Type withoutQuantisation(mlir::Type element);

} // namespace tenon

#endif // TENON_CONVERSION_TOSATOLINALG_TOSATOLINALG_H
