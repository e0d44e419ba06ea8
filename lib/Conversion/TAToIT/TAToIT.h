#ifndef TENON_CONVERSION_TATOIT_TATOIT_H
#define TENON_CONVERSION_TATOIT_TATOIT_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace tenon::ta {

/// Gives a tree to each operation that touches a sparse tensor, and to each
/// dense one whose result is read only where a sparse tensor has entries.
void convertToIndexTrees(mlir::func::FuncOp function);

} // namespace tenon::ta

#endif // TENON_CONVERSION_TATOIT_TATOIT_H
