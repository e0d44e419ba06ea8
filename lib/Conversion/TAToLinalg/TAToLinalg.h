#ifndef TENON_CONVERSION_TATOLINALG_TATOLINALG_H
#define TENON_CONVERSION_TATOLINALG_TATOLINALG_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace tenon::ta {

/// Lowers the operations that touch no sparse tensor to Linalg.
void convertToLinalg(mlir::func::FuncOp function);

} // namespace tenon::ta

#endif // TENON_CONVERSION_TATOLINALG_TATOLINALG_H
