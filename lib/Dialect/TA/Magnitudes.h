// Bounds on the numbers in a program, worked out when it runs. They cost a pass
// over each operand, however many terms the operands make.

#ifndef TENON_DIALECT_TA_MAGNITUDES_H
#define TENON_DIALECT_TA_MAGNITUDES_H

#include "Dialect/TA/Computation.h"

namespace tenon::ta {

/// Of all the numbers in a set, and of both parts of complex ones.
struct Magnitudes {
  /// Doubles. Where a number may be NaN, `least` is 0 or NaN and `most` is not
  /// finite.
  Scalar least, most;
  Scalar hasNoNegative;

  Scalar areFinite() const;
  /// Whether zero divided by each is zero.
  Scalar areDivisors() const { return least > 0; }
};

class MagnitudeFinder {
public:
  /// The `unstored` tensors are never read: their bounds follow from those of
  /// their operands. Each is the result of a sum of products, or by element.
  explicit MagnitudeFinder(const llvm::DenseSet<mlir::Value> &unstored)
      : unstored(unstored) {}

  /// Of a tensor's entries, of a scalar, or of all that a value in the body of
  /// `user` can be. It builds before `user`.
  Magnitudes of(mlir::Value value, mlir::Operation *user);

private:
  Magnitudes ofResult(mlir::Operation *op);
  Magnitudes ofBodyValue(mlir::Value value, mlir::Operation *user);
  Magnitudes derive(mlir::Operation *step, mlir::Operation *user);

  const llvm::DenseSet<mlir::Value> &unstored;
  /// Of unstored tensors and values in bodies.
  llvm::DenseMap<mlir::Value, Magnitudes> known;
};

} // namespace tenon::ta

#endif // TENON_DIALECT_TA_MAGNITUDES_H
