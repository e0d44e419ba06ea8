#include "GPU/Shaders/Functions.h"

#include "Builder/Control.h"
#include "mlir/Dialect/Math/IR/Math.h"

#include <cmath>

using namespace mlir;

namespace tenon::gpu {
namespace {

Type unsignedType(unsigned bits) {
  return builder().getIntegerType(bits, false);
}

Scalar withSignOf(Scalar x, Scalar sign) {
  return create<math::CopySignOp>(x.value(), sign.value()).getResult();
}

Scalar horner(Scalar x, ArrayRef<double> ascending) {
  Scalar sum = constant(ascending.back(), x.type());
  for (double coefficient : llvm::reverse(ascending.drop_back()))
    sum = multiplyAdd(sum, x, coefficient);
  return sum;
}

/// The fraction of `|x| / 2π` in 64 bits, for `|x|` of at least 1/2. That is
/// Payne and Hanek's way: of 1/2π only 96 bits matter, which the exponent
/// picks.
Scalar turnsOf(Scalar x) {
  // 2^224 / 2π, the lowest word first.
  constexpr int64_t kWords[] = {0x7f9458ea, 0x4f10e410, 0x36d8a566, 0x7d4d3770,
                                0x7f09d5f4, 0x9391054a, 0x28be60db, 0};
  Type u64 = unsignedType(64);
  Scalar bits = bitcast(abs(x), unsignedType(32));
  Scalar distance = 278 - max(bits >> 23, 126), first = distance >> 5;
  SmallVector<Scalar> words;
  for (int index : llvm::seq(4)) {
    Scalar word = constant(kWords[index], unsignedType(32));
    for (int start : llvm::seq(1, 5))
      word = select(first == start, kWords[start + index], word);
    words.push_back(cast(word.asUnsigned(), u64));
  }
  Scalar mantissa = cast((bits & 0x7fffff) | 0x800000, u64);
  auto times = [&](int index) {
    Scalar pair = words[index] | words[index + 1] << 32;
    return mantissa * (pair >> cast(distance & 31, u64) & 0xffffffff);
  };
  return (times(0) >> 32) + times(1) + (times(2) << 32);
}

/// A number as a sum whose first part has 12 bits, so that products of such
/// parts are exact.
struct Split {
  Split(Scalar large, Scalar small) {
    high = bitcast(bitcast(large + small, unsignedType(32)) & 0xfffff000,
                   large.type());
    low = (large - high) + small;
  }
  Scalar high, low;
};

/// log 2, with 9 bits in the first part.
constexpr double kLog2High = 0.693359375, kLog2Low = -2.12194440e-4;

/// Of a positive, finite f32, to about 34 bits.
Split splitLogarithm(Scalar x) {
  Type f32 = x.type();
  Scalar isTiny = x < 0x1p-126, zero = constant(0, f32);
  Scalar bits = bitcast(select(isTiny, x * 0x1p23, x), builder().getI32Type());
  Scalar exponent = (bits - 0x3f3504f3) >> 23;
  Scalar r = bitcast(bits - (exponent << 23), f32) - 1,
         n = cast(select(isTiny, exponent - 23, exponent), f32);
  // log(1 + r) is twice the area tangent of s = r / (r + 2).
  Split divisor(zero + 2, r);
  Scalar inverse = 1 / (r + 2), head = Split(r * inverse, zero).high;
  Scalar rest = ((r - head * divisor.high) - head * divisor.low) * inverse;
  Scalar s = head + rest, square = s * s;
  Scalar tail =
      s * square * horner(square, {2. / 3, 2. / 5, 2. / 7, 2. / 9, 2. / 11});
  Scalar whole = n * kLog2High, sum = whole + head * 2;
  return {sum, ((whole - sum) + head * 2) + rest * 2 + n * kLog2Low + tail};
}

/// `exp(high + low)`, where `high` is exact and `low` far smaller.
Scalar splitExp(Scalar high, Scalar low) {
  Scalar k = roundEven((high + low) * M_LOG2E);
  Scalar t = (high - k * kLog2High) + (low - k * kLog2Low);
  Scalar grown = multiplyAdd(t * t,
                             horner(t, {1. / 2, 1. / 6, 1. / 24, 1. / 120,
                                        1. / 720, 1. / 5040, 1. / 40320}),
                             t) +
                 1;
  // In two steps, since 2^k itself may not be an f32.
  Scalar all = cast(k, builder().getI32Type()), half = all >> 1;
  for (Scalar part : {half, all - half})
    grown = grown * bitcast((part + 127) << 23, high.type());
  return grown;
}

} // namespace

std::pair<Scalar, Scalar> sineAndCosine(Scalar x) {
  Scalar turns = turnsOf(x), quadrant = (turns + (int64_t(1) << 61)) >> 62;
  Scalar isSmall = abs(x) < M_PI_4;
  Scalar rest = cast((turns - (quadrant << 62)).asUnsigned(false), x.type());
  Scalar r = select(isSmall, abs(x), rest * (M_PI * 0x1p-63)), square = r * r;
  Scalar sine = multiplyAdd(
      r * square, horner(square, {-1. / 6, 1. / 120, -1. / 5040, 1. / 362880}),
      r);
  Scalar cosine = horner(
      square, {1, -1. / 2, 1. / 24, -1. / 720, 1. / 40320, -1. / 3628800});

  Scalar quarters = select(isSmall, 0, cast(quadrant, builder().getI32Type()));
  auto sineAfter = [&](Scalar steps) {
    Scalar size = select((steps & 1) != 0, cosine, sine);
    return select(abs(x) < INFINITY, select((steps & 2) != 0, -size, size),
                  NAN);
  };
  return {sineAfter(quarters) * withSignOf(constant(1, x.type()), x),
          sineAfter(quarters + 1)};
}

Scalar power(Scalar x, Scalar y) {
  Scalar a = abs(x), zero = constant(0, x.type());
  Split log = splitLogarithm(a), factor(y, zero);
  Scalar rough = y * select(a == 0, -INFINITY,
                            select(a < INFINITY, log.high + log.low, a));
  Scalar size =
      splitExp(factor.high * log.high, factor.low * log.high + y * log.low);
  size = select(abs(rough) < 110, size,
                select(rough > 0, INFINITY, select(rough < 0, 0, rough)));
  // Whole powers of whole numbers are whole.
  Scalar isWhole = floor(y) == y;
  size = select(isWhole && y > 0 && floor(a) == a, roundEven(size), size);
  size = select(y == 0 || (a == 1 && !isNaN(y)) || x == 1, 1, size);
  Scalar isOdd = isWhole && floor(y * 0.5) != y * 0.5;
  return select(isOdd, withSignOf(size, x),
                select(!isWhole && x < 0 && x > -INFINITY, NAN, size));
}

Scalar floatRemainder(Scalar x, Scalar y) {
  unsigned width = x.type().getIntOrFloatBitWidth(),
           fraction = x.type().isF64() ? 52 : 23;
  Type u64 = unsignedType(64);
  // A number is its mantissa times a power of two, which its exponent gives.
  auto partsOf = [&](Scalar number) {
    Scalar bits = cast(bitcast(abs(number), unsignedType(width)), u64);
    Scalar exponent = max(bits >> fraction, 1);
    return std::pair(bits - ((exponent - 1) << fraction), exponent);
  };
  auto [dividend, high] = partsOf(x);
  auto [mantissa, low] = partsOf(y);
  Scalar divisor = max(mantissa, 1);
  // Long division, by as many bits at a time as 64 have room for.
  Scalar rest = whileLoop(
      {dividend % divisor, high - min(low, high)},
      [](const Values &now) { return Scalar(now[1]) != 0; },
      [&](const Values &now) -> Values {
        Scalar left(now[1], true), step = min(left, 63 - fraction);
        return {(Scalar(now[0], true) << step) % divisor, left - step};
      })[0];
  Scalar unit = bitcast(cast(low << fraction, unsignedType(width)), x.type());
  Scalar size = cast(rest, x.type()) * std::ldexp(1, -int(fraction)) * unit;
  return select(
      abs(x) < abs(y), x,
      select(abs(x) < INFINITY && abs(y) > 0, withSignOf(size, x), NAN));
}

Scalar integerPower(Scalar x, Scalar y) {
  // Only 1 and -1 have an inverse, and their powers depend on the last bit.
  Scalar one = constant(1, x.type());
  Scalar result = whileLoop(
      {one, x, select(y < 0, y & 1, y)},
      [](const Values &now) { return Scalar(now[2]) != 0; },
      [](const Values &now) -> Values {
        Scalar product = now[0], base = now[1], left = now[2];
        return {select((left & 1) != 0, product * base, product), base * base,
                left >> 1};
      })[0];
  return select(y < 0 && x != 1 && x != -1, 0, result);
}

} // namespace tenon::gpu
