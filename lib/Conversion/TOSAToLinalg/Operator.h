#ifndef TENON_CONVERSION_TOSATOLINALG_OPERATOR_H
#define TENON_CONVERSION_TOSATOLINALG_OPERATOR_H

#include "Builder/Reduce.h"
#include "Builder/Reshape.h"
#include "Support/Error.h"
#include "mlir/Dialect/Tosa/IR/TosaOps.h"

namespace tenon::tosa_lowering {

/// A TOSA operation, with what its operands have been lowered to.
struct Operator {
  mlir::Operation *op;
  /// For each operand, one of the two is set.
  Tensors tensors;
  llvm::SmallVector<Dims, 2> shapes;

  /// Throws unless it has this rank.
  const Tensor &input(size_t index, int64_t rank = -1) const;
  /// Throws unless it has this many entries.
  const Dims &shape(size_t index, int64_t length) const;
  /// The result's element type, as `computedType` gives it.
  mlir::Type resultType() const;

  int64_t integer(llvm::StringRef name) const;
  bool flag(llvm::StringRef name) const;
  llvm::ArrayRef<int64_t> integers(llvm::StringRef name, size_t length) const;
  int64_t axis() const {
    return normalizeAxis(integer("axis"), input(0).rank());
  }
  bool ignoresNaN() const;
  /// Requires it to be 0 unless the tensor that it is for has 8-bit integers.
  Scalar zeroPoint(size_t index) const;
};

/// Whether the source declares unsigned elements for a tensor.
bool isUnsigned(mlir::Value tensor);

/// Integers are signless, with i4 in an i8 and i48 in an i64.
mlir::Type computedType(mlir::Type element);

/// A constant in the type that `computedType` gives for it.
Tensor constantIn(mlir::ElementsAttr values, mlir::Type type);

/// Each family adds its operators, by their names without "tosa.".
using Lowerings = llvm::StringMap<std::function<Tensors(const Operator &)>>;
void addElementwise(Lowerings &lowerings);
void addWindows(Lowerings &lowerings);
void addReductions(Lowerings &lowerings);
void addMovement(Lowerings &lowerings);

/// The value of a shape operator.
Dims lowerShape(const Operator &node);

/// `value * multiplier >> shift`, rounded, on i64.
Scalar applyScale(Scalar value, Scalar multiplier, Scalar shift,
                  bool roundsTwice);
/// Holds an integer to the range of a narrower type, and converts to that.
Scalar saturate(Scalar x, mlir::Type element, bool isUnsigned = false);
/// The larger or the smaller. An ignored NaN comes out only if both are.
Scalar extreme(bool isLarger, bool ignoresNaN, Scalar a, Scalar b);

} // namespace tenon::tosa_lowering

#endif // TENON_CONVERSION_TOSATOLINALG_OPERATOR_H
