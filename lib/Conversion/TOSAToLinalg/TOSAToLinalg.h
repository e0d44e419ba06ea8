#ifndef TENON_CONVERSION_TOSATOLINALG_TOSATOLINALG_H
#define TENON_CONVERSION_TOSATOLINALG_TOSATOLINALG_H

#include "mlir/IR/BuiltinOps.h"

namespace tenon {

void convertTOSAToLinalg(mlir::ModuleOp module);

} // namespace tenon

#endif // TENON_CONVERSION_TOSATOLINALG_TOSATOLINALG_H
