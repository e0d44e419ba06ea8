// Tensors whose every element is given by a formula: one `linalg.generic` each.
#ifndef TENON_BUILDER_COMPUTE_H
#define TENON_BUILDER_COMPUTE_H

#include "Builder/Tensor.h"

namespace tenon {

using Subscripts = llvm::SmallVector<mlir::AffineExpr, 4>;

/// The counter of a loop, for use in subscripts.
mlir::AffineExpr loop(int64_t number);
/// Those of loops `begin` up to `end`.
Subscripts loops(int64_t begin, int64_t end);

/// A tensor, and which of its elements each iteration reads.
struct Access {
  Tensor tensor;
  Subscripts subscripts;
};

using Operands = llvm::ArrayRef<Scalar>;

/// One loop for each axis of `shape`. The body gets stored elements, and what
/// it gives is cast to the storage of `element`.
Tensor compute(const Dims &shape, mlir::Type element,
               llvm::ArrayRef<Access> inputs,
               llvm::function_ref<Scalar(Operands, Position)> body);

/// One loop for each axis of `initial`, then one for each of `reduced`. The
/// body gets the running value first.
Tensor accumulate(const Tensor &initial, const Dims &reduced,
                  llvm::ArrayRef<Access> inputs,
                  llvm::function_ref<Scalar(Scalar, Operands, Position)> body);

/// The body reads other tensors with `Tensor::at`.
Tensor generate(const Dims &shape, mlir::Type element,
                llvm::function_ref<Scalar(Position)> body);
/// The same, but known if it is small and all that the body reads is known.
Tensor generateFrom(llvm::ArrayRef<Tensor> sources, const Dims &shape,
                    mlir::Type element,
                    llvm::function_ref<Scalar(Position)> body);

/// Elementwise, broadcasting as NumPy does. The body sees floats narrower than
/// f32 as f32, and what it gives is converted to `element`.
Tensor mapTo(mlir::Type element, llvm::ArrayRef<Tensor> inputs,
             llvm::function_ref<Scalar(Operands)> body);
/// These give the element type of their first operand.
Tensor map(const Tensor &x, llvm::function_ref<Scalar(Scalar)> body);
Tensor map(const Tensor &a, const Tensor &b,
           llvm::function_ref<Scalar(Scalar, Scalar)> body);

Tensor convert(const Tensor &x, mlir::Type element, Narrowing narrowing = {});
/// Converts to `widenedType`, for work that takes several steps.
Tensor widen(const Tensor &x);
/// The same for floats; anything else becomes f64.
Tensor asFloat(const Tensor &x);

Tensor operator+(const Tensor &a, const Tensor &b);
Tensor operator-(const Tensor &a, const Tensor &b);
Tensor operator*(const Tensor &a, const Tensor &b);
/// Integers divide as in `safeDivide`.
Tensor operator/(const Tensor &a, const Tensor &b);
Tensor operator+(const Tensor &a, Scalar b);
Tensor operator*(const Tensor &a, Scalar b);
Tensor operator/(const Tensor &a, Scalar b);
Tensor where(const Tensor &condition, const Tensor &a, const Tensor &b);
Tensor exp(const Tensor &x);
Tensor log(const Tensor &x);
Tensor sqrt(const Tensor &x);

} // namespace tenon

#endif // TENON_BUILDER_COMPUTE_H
