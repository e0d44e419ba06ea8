#ifndef TENON_DIALECT_TA_SKIPPEDZEROS_H
#define TENON_DIALECT_TA_SKIPPEDZEROS_H

#include "Dialect/TA/Computation.h"

namespace tenon::ta {

/// A value that a zero is multiplied or divided by, where the result is taken
/// to be zero.
struct Assumption {
  /// An operand of an operation in the body.
  mlir::OpOperand *value;
  bool isDivisor;
};

struct SkippedZeros {
  llvm::SmallVector<Assumption> assumptions;
  /// Whether the sign of one of the zeros can reach a result that is not zero.
  bool showsSigns = false;
};

/// Rewrites a body whose `inputs` were dense and are now sparse, so that it
/// takes their missing entries as stored zeros. With `dropsZeros`, it then has
/// no entry where such a zero would only make zero.
SkippedZeros readMissingAsZeros(mlir::Block &body,
                                llvm::ArrayRef<unsigned> inputs,
                                bool dropsZeros);

/// For a minimum or maximum whose body has dropped zeros: builds the operation
/// that gives its result with those zeros counted again.
mlir::Operation *withDroppedZeros(ReduceOp extremum);

} // namespace tenon::ta

#endif // TENON_DIALECT_TA_SKIPPEDZEROS_H
