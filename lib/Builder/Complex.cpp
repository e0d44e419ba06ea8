#include "Builder/Complex.h"

#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/TypeUtilities.h"

#include <cmath>

using namespace mlir;

namespace tenon {

bool isComplex(Type type) {
  return isa<ComplexType>(getElementTypeOrSelf(type));
}

Type partType(Type element) {
  auto complex = dyn_cast<ComplexType>(element);
  return complex ? complex.getElementType() : element;
}

Scalar complexOf(Scalar real, Scalar imaginary) {
  Type part = real.isLiteral() ? imaginary.type() : real.type();
  builder().getContext()->loadDialect<complex::ComplexDialect>();
  return create<complex::CreateOp>(ComplexType::get(part),
                                   real.withType(part).value(),
                                   imaginary.withType(part).value())
      .getResult();
}

template <typename Op> static Scalar partOf(Scalar z) {
  builder().getContext()->loadDialect<complex::ComplexDialect>();
  return createOrFold<Op>(partType(z.type()), z.value());
}

Scalar realPart(Scalar x) {
  return isComplex(x.type()) ? partOf<complex::ReOp>(x) : x;
}

Scalar imaginaryPart(Scalar x) {
  return isComplex(x.type()) ? partOf<complex::ImOp>(x) : constant(0, x.type());
}

Scalar conjugate(Scalar x) {
  if (!isComplex(x.type()))
    return x;
  builder().getContext()->loadDialect<complex::ComplexDialect>();
  return apply<complex::ConjOp>(x);
}

Scalar atan2(Scalar y, Scalar x) {
  return createOrFold<math::Atan2Op>(y.value(), x.value());
}

static Scalar timesI(Scalar z) {
  return complexOf(-imaginaryPart(z), realPart(z));
}

static Scalar overI(Scalar z) {
  return complexOf(imaginaryPart(z), -realPart(z));
}

/// Smith's method: dividing by the larger part first keeps squares from
/// overflowing.
Scalar onComplex::divide(Scalar a, Scalar b) {
  Scalar p = realPart(a), q = imaginaryPart(a);
  Scalar r = realPart(b), s = imaginaryPart(b);
  Scalar isWide = tenon::abs(r) >= tenon::abs(s);
  Scalar large = select(isWide, r, s), small = select(isWide, s, r);
  Scalar ratio = select(small == 0, 0, small / large);
  Scalar scale = large + small * ratio;
  return complexOf(select(isWide, p + q * ratio, p * ratio + q) / scale,
                   select(isWide, q - p * ratio, q * ratio - p) / scale);
}

Scalar onComplex::abs(Scalar z) {
  Scalar x = tenon::abs(realPart(z)), y = tenon::abs(imaginaryPart(z));
  Scalar large = max(x, y), ratio = min(x, y) / large;
  return select(x == INFINITY || y == INFINITY, INFINITY,
                select(large == 0, 0, large * tenon::sqrt(1 + ratio * ratio)));
}

Scalar onComplex::exp(Scalar z) {
  Scalar length = tenon::exp(realPart(z)), angle = imaginaryPart(z);
  return complexOf(
      length * apply<math::CosOp>(angle),
      select(angle == 0, angle, length * apply<math::SinOp>(angle)));
}

Scalar onComplex::log(Scalar z) {
  return complexOf(tenon::log(onComplex::abs(z)),
                   atan2(imaginaryPart(z), realPart(z)));
}

/// The larger part comes from a sum that does not cancel.
Scalar onComplex::sqrt(Scalar z) {
  Scalar x = realPart(z), y = imaginaryPart(z);
  Scalar large = tenon::sqrt(tenon::abs(x) * 0.5 + onComplex::abs(z) * 0.5);
  Scalar small = select(large == 0, 0, tenon::abs(y) / (large * 2));
  Scalar height = select(x >= 0, small, large);
  // The sign of a zero says which side of the cut it is on.
  Scalar isBelow = y < 0 || 1 / y < 0;
  return complexOf(select(x >= 0, large, small),
                   select(isBelow, -height, height));
}

Scalar onComplex::pow(Scalar a, Scalar b) {
  return select(b == 0, 1,
                select(a == 0 && realPart(b) > 0, 0,
                       onComplex::exp(b * onComplex::log(a))));
}

Scalar onComplex::sinh(Scalar z) {
  Scalar x = realPart(z), y = imaginaryPart(z);
  return complexOf(apply<math::SinhOp>(x) * apply<math::CosOp>(y),
                   apply<math::CoshOp>(x) * apply<math::SinOp>(y));
}

Scalar onComplex::cosh(Scalar z) {
  Scalar x = realPart(z), y = imaginaryPart(z);
  return complexOf(apply<math::CoshOp>(x) * apply<math::CosOp>(y),
                   apply<math::SinhOp>(x) * apply<math::SinOp>(y));
}

/// Kahan's form. Beyond 20 the real part is 1 in any precision, and the
/// squares would soon overflow.
Scalar onComplex::tanh(Scalar z) {
  Scalar s = apply<math::SinhOp>(clamp(realPart(z), -20, 20));
  Scalar t = apply<math::TanOp>(imaginaryPart(z)), beta = 1 + t * t;
  Scalar scale = 1 + beta * s * s;
  return complexOf(beta * s * tenon::sqrt(1 + s * s) / scale, t / scale);
}

Scalar onComplex::sin(Scalar z) { return overI(sinh(timesI(z))); }
Scalar onComplex::cos(Scalar z) { return cosh(timesI(z)); }
Scalar onComplex::tan(Scalar z) { return overI(onComplex::tanh(timesI(z))); }

/// The roots of 1 - z and 1 + z, from which Kahan builds the arcsine and the
/// arccosine. The imaginary part's zero keeps its sign, and so the cut's side.
static std::pair<Scalar, Scalar> rootsBesideOne(Scalar z) {
  Scalar x = realPart(z), y = imaginaryPart(z);
  return {onComplex::sqrt(complexOf(1 - x, -y)),
          onComplex::sqrt(complexOf(1 + x, y))};
}

static Scalar imaginaryOfArcsine(Scalar less, Scalar more) {
  return apply<math::AsinhOp>(realPart(less) * imaginaryPart(more) -
                              imaginaryPart(less) * realPart(more));
}

Scalar onComplex::asin(Scalar z) {
  auto [less, more] = rootsBesideOne(z);
  Scalar cosine = realPart(less) * realPart(more) -
                  imaginaryPart(less) * imaginaryPart(more);
  return complexOf(atan2(realPart(z), cosine), imaginaryOfArcsine(less, more));
}

Scalar onComplex::acos(Scalar z) {
  auto [less, more] = rootsBesideOne(z);
  return complexOf(2 * atan2(realPart(less), realPart(more)),
                   -imaginaryOfArcsine(less, more));
}

/// The angles at which z is seen from the poles at i and -i, and the logarithm
/// of the ratio of its distances from them.
Scalar onComplex::atan(Scalar z) {
  Scalar x = realPart(z), y = imaginaryPart(z), height = tenon::abs(y);
  Scalar nearer = onComplex::abs(complexOf(x, 1 - height));
  Scalar size = apply<math::Log1pOp>(height / nearer * 4 / nearer) / 4;
  return complexOf((atan2(x, 1 - y) + atan2(x, 1 + y)) / 2,
                   select(y < 0, -size, size));
}

} // namespace tenon
