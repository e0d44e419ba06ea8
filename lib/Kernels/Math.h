#ifndef TENON_KERNELS_MATH_H
#define TENON_KERNELS_MATH_H

#include "Kernels/Stage.h"

namespace tenon::tuned {

/// Emits an Apply node on scalars, or on vectors of `lanes`. For f32 and
/// narrower, exp, log, tanh and erf are inline, within 1e-6 of the true value,
/// relatively; exp gives 0 for results below 2e-38. NaN and infinities keep
/// their meaning.
Scalar applyOperation(const Node &node, llvm::ArrayRef<Scalar> operands,
                      int64_t lanes);

/// Operations in one round of the loops, roughly.
int64_t costOf(const Node &node);
inline constexpr int64_t kLongFunction = 16;

/// The start of a reduction, and one step of it.
mlir::TypedAttr identityOf(const Node &reduction);
Scalar combine(const Node &reduction, Scalar a, Scalar b);

} // namespace tenon::tuned

#endif // TENON_KERNELS_MATH_H
