// Activation functions that several operators share.
#ifndef TENON_BUILDER_ACTIVATION_H
#define TENON_BUILDER_ACTIVATION_H

#include "Builder/Scalar.h"
#include "mlir/Dialect/Math/IR/Math.h"

namespace tenon {

inline Scalar expm1(Scalar x) { return apply<mlir::math::ExpM1Op>(x); }
inline Scalar log1p(Scalar x) { return apply<mlir::math::Log1pOp>(x); }

inline Scalar sigmoid(Scalar x) { return 1 / (1 + exp(-x)); }
/// `log(1 + exp(x))`, in a form that cannot overflow.
inline Scalar softplus(Scalar x) { return max(x, 0) + log1p(exp(-abs(x))); }
inline Scalar softsign(Scalar x) { return x / (1 + abs(x)); }
inline Scalar leakyRelu(Scalar x, Scalar slope) {
  return select(x < 0, x * slope, x);
}
inline Scalar elu(Scalar x, double alpha) {
  return select(x < 0, alpha * expm1(x), x);
}
inline Scalar hardSigmoid(Scalar x, double alpha, double beta) {
  return clamp(x * alpha + beta, 0, 1);
}

} // namespace tenon

#endif // TENON_BUILDER_ACTIVATION_H
