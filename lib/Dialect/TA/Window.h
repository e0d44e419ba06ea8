#ifndef TENON_DIALECT_TA_WINDOW_H
#define TENON_DIALECT_TA_WINDOW_H

#include "Dialect/TA/Element.h"

namespace tenon::ta {

/// The part of a tensor that the subscripts of `ta.slice` or `ta.set` name.
struct Window {
  explicit Window(mlir::ValueRange subscripts);

  struct Axis {
    /// Which of the distinct labels it has, or -1 for one position.
    int label = -1;
    mlir::Value position;
    int64_t begin = 0, step = 1;
    Scalar length;
  };

  /// Whether the tensor's `coordinates` lie in it, and each label's there.
  std::pair<Scalar, llvm::SmallVector<Scalar>>
  locate(llvm::ArrayRef<Scalar> coordinates) const;

  llvm::SmallVector<Axis> axes;
  /// Of the distinct labels.
  llvm::SmallVector<mlir::Value> lengths;
};

} // namespace tenon::ta

#endif // TENON_DIALECT_TA_WINDOW_H
