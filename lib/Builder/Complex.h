// Complex numbers in generated code. A Scalar of a complex type has the usual
// `+ - * /`, `==`, `!=`, `select` and `cast`; the rest is here.

#ifndef TENON_BUILDER_COMPLEX_H
#define TENON_BUILDER_COMPLEX_H

#include "Builder/Scalar.h"

namespace tenon {

/// Of a number or of a tensor's elements.
bool isComplex(mlir::Type type);
inline bool isComplex(mlir::Value value) { return isComplex(value.getType()); }
/// The type of a complex number's parts; any other type is its own.
mlir::Type partType(mlir::Type element);

Scalar complexOf(Scalar real, Scalar imaginary);
/// These three take real numbers too.
Scalar realPart(Scalar x);
Scalar imaginaryPart(Scalar x);
Scalar conjugate(Scalar x);

/// All take the principal value, and are written out on the parts.
namespace onComplex {
Scalar divide(Scalar a, Scalar b);
Scalar abs(Scalar z);
Scalar exp(Scalar z);
Scalar log(Scalar z);
Scalar sqrt(Scalar z);
Scalar pow(Scalar a, Scalar b);
Scalar sin(Scalar z);
Scalar cos(Scalar z);
Scalar tan(Scalar z);
Scalar asin(Scalar z);
Scalar acos(Scalar z);
Scalar atan(Scalar z);
Scalar sinh(Scalar z);
Scalar cosh(Scalar z);
Scalar tanh(Scalar z);
} // namespace onComplex

/// The angle of the point (x, y).
Scalar atan2(Scalar y, Scalar x);

} // namespace tenon

#endif // TENON_BUILDER_COMPLEX_H
