// Reductions and contractions. Sums of narrow floats are kept in f32.
#ifndef TENON_BUILDER_REDUCE_H
#define TENON_BUILDER_REDUCE_H

#include "Builder/Compute.h"

namespace tenon {

using Axes = llvm::ArrayRef<int64_t>;

/// All of these leave each reduced axis in place, with size 1.
Tensor reduce(const Tensor &x, Axes axes, Scalar identity,
              llvm::function_ref<Scalar(Scalar, Scalar)> combine);
Tensor reduceSum(const Tensor &x, Axes axes);
Tensor reduceProduct(const Tensor &x, Axes axes);
Tensor reduceMean(const Tensor &x, Axes axes);
/// These two pass a NaN on.
Tensor reduceMax(const Tensor &x, Axes axes);
Tensor reduceMin(const Tensor &x, Axes axes);

enum class Tie { First, Last };
/// The i64 position along `axis` where `x` equals `extreme`, which is a
/// reduction of it. A NaN counts as equal.
Tensor locate(const Tensor &x, const Tensor &extreme, int64_t axis, Tie tie);

/// Ends the call unless `test` holds for every element.
void requireAll(const Tensor &x, llvm::function_ref<Scalar(Scalar)> test,
                const llvm::Twine &message);

Tensor softmax(const Tensor &x, Axes axes);

/// The sum of products over the `reduced` loops, which follow those of `shape`.
/// Each factor is first extended to `accumulator`, the result's type.
Tensor contract(const Dims &shape, const Dims &reduced, mlir::Type accumulator,
                llvm::ArrayRef<Access> factors);
/// As NumPy's, for every rank; the result has the type `accumulator`.
Tensor matmul(const Tensor &a, const Tensor &b, mlir::Type accumulator);
/// The result has the operands' type.
Tensor matmul(const Tensor &a, const Tensor &b);

} // namespace tenon

#endif // TENON_BUILDER_REDUCE_H
