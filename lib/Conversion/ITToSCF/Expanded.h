#ifndef TENON_CONVERSION_ITTOSCF_EXPANDED_H
#define TENON_CONVERSION_ITTOSCF_EXPANDED_H

#include "Dialect/IT/ITOps.h"

namespace tenon::it {

/// A tensor as plain values. A dense tensor is its own one array.
struct Expanded {
  mlir::RankedTensorType type;
  llvm::SmallVector<mlir::Value> sizes;
  /// Each level's positions and coordinates, then the values. Complex values
  /// are real arrays of their parts.
  llvm::SmallVector<mlir::Value> arrays;
};

llvm::SmallVector<mlir::Type> arrayTypesOf(mlir::RankedTensorType type);

/// Emits a tree in a way of its own, or gives nothing and leaves it to
/// `lowerTree`.
using TreeLowering = llvm::function_ref<std::optional<Expanded>(
    TreeOp, llvm::function_ref<Expanded(mlir::Value)> expand)>;

/// Emits a tree as an `rt.compute`. With `vectorBytes` 0 its loops are plain.
Expanded lowerTree(TreeOp tree,
                   llvm::function_ref<Expanded(mlir::Value)> expand,
                   int64_t vectorBytes);

/// Dimension d of `from` becomes dimension `permutation[d]`.
Expanded emitConversion(const Expanded &from, mlir::RankedTensorType type,
                        llvm::ArrayRef<int64_t> permutation);
void emitPrint(const Expanded &tensor);
/// For an update of an argument into the only output: the argument's own buffer
/// where the caller gave that for the output, and otherwise a copy.
mlir::Value bufferToUpdate(mlir::Value argument, mlir::RankedTensorType type,
                           mlir::ValueRange sizes);

} // namespace tenon::it

#endif // TENON_CONVERSION_ITTOSCF_EXPANDED_H
