#include "Builder/HalfBits.h"

using namespace mlir;

namespace tenon {
namespace {

Scalar bitsOf(Scalar x) {
  return bitcast(x, builder().getIntegerType(
                        x.elementType().getIntOrFloatBitWidth(), false));
}
Scalar floatOf(Scalar bits) { return bitcast(bits, builder().getF32Type()); }
Scalar toFloat(Scalar x) { return cast(x, builder().getF32Type()); }

// These round toward zero, and set the last bit if that lost anything. A later
// rounding to nearest then gives what it would have of the number itself.

Scalar doubleToOddFloat(Scalar x) {
  Scalar near = toFloat(x), back = cast(near, x.elementType());
  Scalar bits = bitsOf(near);
  return select(back == x, near,
                floatOf(select(abs(back) > abs(x), bits - 1, bits) | 1));
}

Scalar integerToOddFloat(Scalar x) {
  if (x.elementType().getIntOrFloatBitWidth() <= 24)
    return toFloat(x);
  Type f64 = builder().getF64Type();
  Scalar wide =
      cast(x, builder().getIntegerType(64, false)).asUnsigned(x.isUnsigned());
  constexpr int64_t kTail = (1 << 11) - 1;
  Scalar odd = (wide | ((wide & kTail) + kTail)) & ~kTail;
  Scalar isExact = abs(cast(wide, f64)) < 0x1p53;
  return doubleToOddFloat(
      cast(select(isExact, wide, odd).asUnsigned(x.isUnsigned()), f64));
}

} // namespace

Scalar floatOfHalfBits(Scalar half, Type type) {
  Scalar bits = cast(half.asUnsigned(), builder().getIntegerType(32, false));
  if (type.isBF16())
    return floatOf(bits << 16);
  // A subnormal one is its fraction times 2^-24. No f32 on the way is
  // subnormal, which would be slow.
  Scalar size = bits & 0x7fff, normal = (size << 13) + (112 << 23);
  Scalar small = bitsOf(toFloat(size.asUnsigned(false)) * 0x1p-24);
  Scalar wide = select(size < 0x400, small,
                       select(size < 0x7c00, normal, normal | 0x7f800000));
  return floatOf(wide | (bits ^ size) << 16);
}

Scalar nearestHalfBits(Scalar x, Type type) {
  x = !x.isFloat()              ? integerToOddFloat(x)
      : x.elementType().isF64() ? doubleToOddFloat(x)
                                : x;
  Scalar bits = bitsOf(x), rounded;
  if (type.isBF16()) {
    rounded =
        select(isNaN(x), bits | 0x400000, bits + (bits >> 16 & 1) + 0x7fff) >>
        16;
  } else {
    Scalar size = bits & 0x7fffffff;
    Scalar normal = (size - (112 << 23) + (size >> 13 & 1) + 0xfff) >> 13;
    // Beside 0.5, an f32's last bit is worth 2^-24, so the sum rounds to that.
    Scalar small = bitsOf(floatOf(size) + 0.5) - 0x3f000000;
    rounded = select(isNaN(x), (size >> 13 & 0x3ff) | 0x7e00,
                     select(size < 113 << 23, small, min(normal, 0x7c00))) |
              (bits ^ size) >> 16;
  }
  return cast(rounded, builder().getI16Type());
}

} // namespace tenon
