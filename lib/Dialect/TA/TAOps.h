#ifndef TENON_DIALECT_TA_TAOPS_H
#define TENON_DIALECT_TA_TAOPS_H

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/IR/TensorEncoding.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"
#include "runtime/Format.h"

#include "Dialect/TA/TADialect.h.inc"
#include "Dialect/TA/TAEnums.h.inc"

#define GET_ATTRDEF_CLASSES
#include "Dialect/TA/TAAttrs.h.inc"

#define GET_TYPEDEF_CLASSES
#include "Dialect/TA/TATypes.h.inc"

#define GET_OP_CLASSES
#include "Dialect/TA/TAOps.h.inc"

namespace tenon::ta {

/// On a function: the front end has checked its sizes and subscripts.
inline constexpr llvm::StringLiteral kChecked = "ta.checked";
/// On an operation: the compiler chose its result's format, which therefore
/// adds no entry that matters and may be changed or fused away.
inline constexpr llvm::StringLiteral kIntermediate = "ta.intermediate";

/// On an operation: nothing depends on which entries its sparse result has, so
/// it may as well store zeros.
inline constexpr llvm::StringLiteral kLoose = "ta.loose";
/// On an operation, an f64: how many entries its sparse result is expected to
/// have.
inline constexpr llvm::StringLiteral kEntries = "ta.entries";
/// On an operation: its sparse result's last level has one entry in each list.
inline constexpr llvm::StringLiteral kSelection = "ta.selection";
/// On an operation: few of its dense result's elements are read, so it is best
/// computed where they are.
inline constexpr llvm::StringLiteral kSampled = "ta.sampled";

bool isSparse(mlir::Type type);
inline bool isSparse(mlir::Value value) { return isSparse(value.getType()); }
/// All dense levels for a dense tensor.
Format formatOf(mlir::Type tensor);
/// 0 for a dense tensor.
unsigned indexWidthOf(mlir::Type tensor);
mlir::RankedTensorType tensorType(llvm::ArrayRef<int64_t> shape,
                                  mlir::Type element, const Format &format,
                                  unsigned indexWidth);
/// The same shape and elements, and unless it is given the same index width.
mlir::RankedTensorType withFormat(mlir::Type tensor, const Format &format,
                                  unsigned indexWidth = 0);

/// A dense complex tensor as a real one, with the parts along a last axis.
mlir::RankedTensorType partsTypeOf(mlir::Type tensor);

/// Checks a region of `(value, flag)` pairs that yields one such pair.
mlir::LogicalResult verifyElementBody(mlir::Operation *op, mlir::Region &body,
                                      mlir::TypeRange inputs,
                                      mlir::Type result);

} // namespace tenon::ta

#endif // TENON_DIALECT_TA_TAOPS_H
