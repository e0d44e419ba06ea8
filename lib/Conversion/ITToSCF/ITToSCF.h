#ifndef TENON_CONVERSION_ITTOSCF_ITTOSCF_H
#define TENON_CONVERSION_ITTOSCF_ITTOSCF_H

#include "Conversion/ITToSCF/Expanded.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace tenon::it {

/// Emits each tree as loops, lowers printing and the clock, and expands every
/// sparse value into its sizes and arrays: in signatures, calls and loops too.
/// With `vectorBytes` 0 the loops are plain.
void convertToSCF(mlir::func::FuncOp function, int64_t vectorBytes,
                  TreeLowering special = nullptr);

} // namespace tenon::it

#endif // TENON_CONVERSION_ITTOSCF_ITTOSCF_H
