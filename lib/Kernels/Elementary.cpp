// Each function reduces its argument to a short range, and has a polynomial for
// that. The coefficients are fits at Chebyshev's points or by Lawson's method.
// Nothing counts on a fused multiply-add, which not every target has.

#include "Kernels/Elementary.h"

#include "Builder/Control.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

#include <cmath>

using namespace mlir;

namespace tenon::tuned {
namespace {

bool isDouble(Scalar x) { return x.elementType().isF64(); }
Scalar toDouble(Scalar x) { return cast(x, builder().getF64Type()); }

Scalar bitsOf(Scalar x) {
  return bitcast(x, builder().getIntegerType(isDouble(x) ? 64 : 32, false));
}

Scalar withSignOf(Scalar x, Scalar sign) {
  return create<math::CopySignOp>(x.value(), sign.value()).getResult();
}

/// In pairs of terms, which halves the chain of dependent operations.
Scalar polynomial(Scalar x, ArrayRef<double> ascending) {
  Scalar square = x * x, sum;
  for (size_t pairs = (ascending.size() + 1) / 2; pairs--;) {
    ArrayRef<double> terms = ascending.drop_front(2 * pairs);
    Scalar pair = terms.size() > 1 ? multiplyAdd(x, terms[1], terms[0])
                                   : constant(terms[0], x.type());
    sum = sum.isNull() ? pair : multiplyAdd(sum, square, pair);
  }
  return sum;
}

Scalar polynomial(Scalar x, ArrayRef<double> single, ArrayRef<double> twice) {
  return polynomial(x, isDouble(x) ? twice : single);
}

/// `x + x^3 P(x^2)`.
Scalar oddPolynomial(Scalar x, ArrayRef<double> single,
                     ArrayRef<double> twice) {
  Scalar square = x * x;
  return x * multiplyAdd(square, polynomial(square, single, twice), 1);
}

/// `x = n log 2 + rest`.
struct Octaves {
  /// `2^(n-1)`. At the low end its bits are those of 0, and at the high end
  /// twice it overflows by itself.
  Scalar halfScale, rest;

  explicit Octaves(Scalar x) {
    bool wide = isDouble(x);
    x = atMost(atLeast(x, wide ? -708.5 : -87.5), wide ? 710.0 : 89.0);
    // Adding this rounds to an integer, and leaves an exponent in the low bits.
    double rounder = wide ? 0x1.8p52 + 1022 : 0x1.8p23 + 126;
    Scalar biased = multiplyAdd(x, M_LOG2E, rounder), n = biased - rounder;
    rest = multiplyAdd(n, wide ? -0x1.62e42ffp-1 : -0.693359375, x);
    rest = multiplyAdd(n, wide ? 0x1.718432a1b0e26p-35 : 2.12194440e-4, rest);
    halfScale = bitcast(bitsOf(biased) << (wide ? 52 : 23), x.elementType());
  }
};

/// Up to half of log 2.
Scalar smallExpm1(Scalar r) {
  return multiplyAdd(
      r * r,
      polynomial(
          r, {0.5, 0.166665767, 0.0416665542, 0.00836323288, 0.00139262508},
          {0.5000000000000001, 0.16666666666666669, 0.041666666666623824,
           0.008333333333330039, 0.0013888888917367081, 0.00019841269863171557,
           2.4801521057868204e-05, 2.7557268276905696e-06,
           2.7620201591031547e-07, 2.5100472505694996e-08}),
      r);
}

Scalar inlineExp(Scalar x) {
  auto [halfScale, r] = Octaves(x);
  if (isDouble(x))
    return halfScale * multiplyAdd(smallExpm1(r), 2, 2);
  // By Horner's rule. Several vectors are computed at once, and pairs of terms
  // would take more registers than AVX2 has.
  Scalar sum = constant(2 * 0.00829028359, r.type());
  for (double term : {0.0418980973, 0.166676376, 0.499991483, 0.999999707, 1.0})
    sum = multiplyAdd(sum, r, 2 * term);
  return halfScale * sum;
}

Scalar inlineExpm1(Scalar x) {
  auto [halfScale, r] = Octaves(x);
  Scalar small = smallExpm1(r);
  return select(halfScale == 0.5, withSignOf(small, x),
                multiplyAdd(halfScale, small, halfScale - 0.5) * 2);
}

Scalar inlineExp2(Scalar x) {
  bool wide = isDouble(x);
  x = atMost(atLeast(x, wide ? -1022 : -126), wide ? 1024 : 128);
  double rounder = wide ? 0x1.8p52 + 1022 : 0x1.8p23 + 126;
  Scalar biased = x + rounder;
  return bitcast(bitsOf(biased) << (wide ? 52 : 23), x.elementType()) *
         multiplyAdd(smallExpm1((x - (biased - rounder)) * M_LN2), 2, 2);
}

/// `n` and `r` in `x = 2^n (1 + r)`, with `1 + r` between sqrt(1/2) and
/// sqrt(2).
std::pair<Scalar, Scalar> octavesOfDouble(Scalar x) {
  // AVX2 can neither shift a signed i64 nor convert one.
  constexpr int64_t kOne = 0x3ff0000000000000, kRoot = 0x3fe6a09e667f3bcd,
                    kTwoTo52 = 0x4330000000000000;
  Type type = x.elementType();
  Scalar isTiny = x < 0x1p-1022;
  Scalar bits = bitsOf(select(isTiny, x * 0x1p52, x)) + (kOne - kRoot);
  Scalar n = bitcast(bits >> 52 | kTwoTo52, type) - (0x1p52 + 1023);
  return {select(isTiny, n - 52, n),
          bitcast((bits & 0xfffffffffffff) + kRoot, type) - 1};
}

/// `join` gets that `n`, and `log(1 + r)`.
Scalar logarithm(Scalar x, function_ref<Scalar(Scalar, Scalar)> join) {
  Type type = x.elementType();
  Scalar result;
  if (isDouble(x)) {
    auto [n, r] = octavesOfDouble(x);
    Scalar s = r / (r + 2), square = s * s;
    Scalar tail =
        square * polynomial(square, {0.666666666666667, 0.3999999999989889,
                                     0.28571428626253836, 0.22222211089379496,
                                     0.1818289243253687, 0.15331611722055008,
                                     0.14617807153417325});
    result = join(n, multiplyAdd(s, tail - r, r));
  } else {
    Scalar isTiny = x < 0x1p-126;
    Scalar bits = bitsOf(select(isTiny, x * 0x1p23, x)).asUnsigned(false);
    Scalar exponent = (bits - 0x3f3504f3) >> 23;
    Scalar r = bitcast(bits - (exponent << 23), type) - 1;
    Scalar tail =
        polynomial(r, {-0.499999916, 0.333339502, -0.250017553, 0.199620721,
                       -0.165705082, 0.149179737, -0.143075216, 0.0873484271});
    result = join(cast(select(isTiny, exponent - 23, exponent), type),
                  multiplyAdd(r * r, tail, r));
  }
  result = select(x < INFINITY, result, x);
  return select(x == 0, -INFINITY, select(x < 0, NAN, result));
}

Scalar inlineLog(Scalar x) {
  return logarithm(
      x, [](Scalar n, Scalar rest) { return multiplyAdd(n, M_LN2, rest); });
}
Scalar inlineLog2(Scalar x) {
  return logarithm(
      x, [](Scalar n, Scalar rest) { return multiplyAdd(rest, M_LOG2E, n); });
}
Scalar inlineLog10(Scalar x) { return inlineLog(x) * M_LOG10E; }

/// Adds back what rounding `1 + x` has lost.
Scalar inlineLog1p(Scalar x) {
  Scalar sum = x + 1, lost = (x - (sum - 1)) / sum;
  return select(sum == 1, x,
                inlineLog(sum) + select(abs(lost) < INFINITY, lost, 0));
}

/// In f64, so that the result is rounded once. Whole powers are then exact.
Scalar singlePower(Scalar x, Scalar y) {
  Scalar size = cast(inlineExp(toDouble(y) * inlineLog(toDouble(abs(x)))),
                     x.elementType());
  size = select(y == 0 || (abs(x) == 1 && !isNaN(y)) || x == 1, 1, size);
  // Every larger f32 is even.
  Scalar held = select(abs(y) < 0x1p24, y, 0),
         whole = cast(held, builder().getI32Type());
  Scalar isWhole = cast(whole, x.elementType()) == held;
  return select(isWhole, select((whole & 1) != 0, withSignOf(size, x), size),
                select(x < 0 && x > -INFINITY, NAN, size));
}

/// With one step of Newton's method.
Scalar inlineCbrt(Scalar x) {
  Scalar a = abs(x), root = inlineExp(inlineLog(a) / 3);
  root = root - (root - a / (root * root)) / 3;
  return select(a > 0 && a < INFINITY, withSignOf(root, x), x);
}

/// An odd function that reaches 1 by `limit`, as x P(x^2) / Q(x^2).
Scalar saturating(Scalar x, double limit, ArrayRef<double> p,
                  ArrayRef<double> q) {
  x = atMost(atLeast(x, -limit), limit);
  Scalar square = x * x;
  Scalar ratio = x * polynomial(square, p) / polynomial(square, q);
  return atMost(atLeast(ratio, -1), 1);
}

// The limits lie past the fitted ranges, where the ratios exceed 1, so that
// large arguments give exactly 1.
Scalar inlineErf(Scalar x) {
  if (!isDouble(x))
    return saturating(x, 4.25,
                      {1.12837914, 0.191550325, 0.0528754529, 0.00380816354,
                       0.000284688017, 2.02591112e-06},
                      {1, 0.503089731, 0.114559634, 0.0150550934, 0.0011707267,
                       3.78318482e-05});
  Scalar a = atMost(abs(x), 6), square = a * a;
  Scalar near =
      a * polynomial(square, {1.1283791670955126, -0.37612638903183543,
                              0.11283791670945006, -0.02686617064323777,
                              0.0052239776071164225, -0.0008548325975389692,
                              0.00012055294904839707, -1.492473690741966e-05,
                              1.6447424703317362e-06, -1.6208483801871705e-07,
                              1.3720064546777686e-08, -7.795898827002142e-10});
  Scalar far =
      1 - inlineExp(-square) *
              polynomial((a - 2) / (a + 2),
                         {0.25539567631050575, -0.4271858474139579,
                          0.24165819424246987, -0.07897858101585253,
                          0.00373289240349224, 0.006997461747753573,
                          -0.0008471431980760424, -0.0009819773208131022,
                          4.3554202452705896e-05, 0.00017436697232946864,
                          2.754312818566672e-05, -2.7647305443610053e-05,
                          -1.4067532694582058e-05, 1.820143195975009e-06,
                          3.917059299925389e-06});
  return withSignOf(select(a < 1, near, far), x);
}

Scalar inlineTanh(Scalar x) {
  if (!isDouble(x))
    return saturating(
        x, 10.5, {1, 0.133797194, 0.00349403622, 2.05835071e-05, 1.3319105e-08},
        {1, 0.467130346, 0.0258710796, 0.000328309549, 7.76203357e-07});
  Scalar grown = inlineExpm1(atMost(abs(x), 20) * 2);
  return withSignOf(grown / (grown + 2), x);
}

/// `near` gets `exp(|x|) - 1`. That overflows before half of it does, so large
/// arguments go through its square root.
Scalar hyperbolic(Scalar x, function_ref<Scalar(Scalar)> near) {
  Scalar a = abs(x), isLarge = a > 80,
         grown = inlineExpm1(select(isLarge, a * 0.5, a)), root = grown + 1;
  return select(isLarge, root * 0.5 * root, near(grown));
}

Scalar inlineSinh(Scalar x) {
  return withSignOf(
      hyperbolic(x, [](Scalar e) { return (e + e / (e + 1)) * 0.5; }), x);
}
Scalar inlineCosh(Scalar x) {
  return hyperbolic(x, [](Scalar e) { return (e + 1) * 0.5 + 0.5 / (e + 1); });
}

/// `log(1 + near)`, or `log(2 a)` where the square of `a` swamps 1.
Scalar inverseHyperbolic(Scalar a, Scalar near) {
  Scalar isLarge = a > 0x1p28,
         result = inlineLog1p(select(isLarge, a - 1, near));
  return select(isLarge, result + M_LN2, result);
}

Scalar inlineAsinh(Scalar x) {
  Scalar a = abs(x), square = a * a;
  return withSignOf(inverseHyperbolic(a, a + square / (1 + sqrt(square + 1))),
                    x);
}
Scalar inlineAcosh(Scalar x) {
  Scalar t = x - 1;
  return select(t < 0, NAN, inverseHyperbolic(x, t + sqrt(t * (t + 2))));
}
Scalar inlineAtanh(Scalar x) {
  Scalar a = abs(x);
  return withSignOf(inlineLog1p(a * 2 / (1 - a)) * 0.5, x);
}

/// `x = n step + rest`, for a step of π or half of it, with `n` a whole number
/// plus `shift`. An f32 is reduced in f64. `n` times each part of π but the
/// last is exact, while `x` is below `kLargestAngle`.
struct Turns {
  Scalar rest;
  /// The sign bit, where the whole number is odd.
  Scalar parity;

  Turns(Scalar x, double halfTurnsInStep, double shift) {
    constexpr double kRounder = 0x1.8p52;
    Scalar wide = toDouble(x);
    double steps = M_1_PI / halfTurnsInStep;
    Scalar biased = shift != 0 ? multiplyAdd(wide, steps, -shift) + kRounder
                               : multiplyAdd(wide, steps, kRounder);
    Scalar n = biased - kRounder;
    if (shift != 0)
      n = n + shift;
    constexpr double kTwoParts[] = {0x1.921fb54p+1, 0x1.10b4611a62633p-29},
                     kFourParts[] = {0x1.921fb54p+1, 0x1.10b4612p-29,
                                     -0x1.676733ap-59, -0x1.d1fc8f8cbb5bfp-88};
    for (double part : isDouble(x) ? ArrayRef(kFourParts) : ArrayRef(kTwoParts))
      wide = multiplyAdd(n, -part * halfTurnsInStep, wide);
    rest = cast(wide, x.elementType());
    parity = cast(bitsOf(biased),
                  builder().getIntegerType(isDouble(x) ? 64 : 32, false))
             << (isDouble(x) ? 63 : 31);
  }

  Scalar negatedIfOdd(Scalar y) const {
    return bitcast(bitsOf(y) ^ parity, y.elementType());
  }
};
constexpr double kLargestAngle = 0x1p24;

/// Up to half of π.
Scalar smallSine(Scalar r) {
  return oddPolynomial(
      r, {-0.16666666, 0.00833324208, -0.000198227322, 2.63473272e-06},
      {-0.16666666666666666, 0.008333333333333316, -0.00019841269841254955,
       2.755731921915843e-06, -2.5052107616384595e-08, 1.6058977272815506e-10,
       -7.643969031052769e-13, 2.731428986122616e-15});
}

/// Up to a quarter of π.
Scalar smallCosine(Scalar r) {
  Scalar square = r * r;
  return multiplyAdd(
      square,
      polynomial(square, {-0.5, 0.0416666506, -0.00138875886, 2.44637212e-05},
                 {-0.5, 0.04166666666666664, -0.0013888888888880767,
                  2.480158729368715e-05, -2.755731556415141e-07,
                  2.0875886390883725e-09, -1.1367978191553177e-11}),
      1);
}

/// `quick`, but `Op` of libm in each lane where `isHard`.
template <typename Op>
Scalar exceptWhere(Scalar isHard, ArrayRef<Scalar> operands, Scalar quick) {
  auto replacing = [&](Scalar condition, Scalar kept,
                       function_ref<Value()> other) -> Scalar {
    return ifElse(
        condition, [&]() -> Values { return {other()}; },
        [&]() -> Values { return {kept}; })[0];
  };
  auto slow = [&](function_ref<Value(Scalar)> pick) -> Value {
    return create<Op>(TypeRange(quick.elementType()),
                      llvm::map_to_vector(operands, pick));
  };
  if (!quick.lanes())
    return replacing(isHard, quick,
                     [&] { return slow([](Scalar x) { return x.value(); }); });
  Value any =
      create<vector::ReductionOp>(vector::CombiningKind::OR, isHard.value());
  return replacing(any, quick, [&] {
    Scalar flags = cast(isHard, builder().getI8Type());
    return forLoop(
        0, quick.lanes(), 1, {quick}, [&](Scalar lane, Values y) -> Values {
          OpFoldResult place = lane.value();
          auto pick = [&](Scalar x) -> Value {
            return create<vector::ExtractOp>(x.value(), place);
          };
          return {replacing(Scalar(pick(flags)) != 0, y[0], [&]() -> Value {
            return create<vector::InsertOp>(slow(pick), y[0], place);
          })};
        })[0];
  });
}

template <typename Op> Scalar unlessHuge(Scalar x, Scalar quick) {
  return exceptWhere<Op>(abs(x) > kLargestAngle, x, quick);
}

/// Exact in f64, while the quotient has at most 29 bits.
Scalar singleRemainder(Scalar x, Scalar y) {
  Scalar quotient = toDouble(x) / toDouble(y),
         isEasy = abs(quotient) < 0x1p29 && abs(y) < INFINITY;
  Scalar whole =
      toDouble(cast(select(isEasy, quotient, 0), builder().getI32Type()));
  Scalar rest = cast(toDouble(x) - whole * toDouble(y), x.elementType());
  return exceptWhere<arith::RemFOp>(!isEasy, {x, y}, withSignOf(rest, x));
}

/// A number as the sum of two f64, of which `high` is the larger.
struct Pair {
  Scalar high, low;

  /// Exact, if `a` is 0 or at least as large as `b`.
  static Pair sum(Scalar a, Scalar b) {
    Scalar high = a + b;
    return {high, (a - high) + b};
  }
  /// The same sum with 26 bits in `high`, so that products of those are exact.
  Pair shortened() const {
    Scalar cut =
        bitcast(bitsOf(high + low) & -(int64_t(1) << 27), high.elementType());
    return {cut, (high - cut) + low};
  }
};

/// `exp(y log |x|)`, with the logarithm and the product held as pairs, so that
/// the result is in effect rounded once. The series are Taylor's.
Scalar doublePower(Scalar x, Scalar y) {
  constexpr double kLog2High = 0x1.62e42ffp-1,
                   kLog2Low = -0x1.718432a1b0e26p-35;
  Scalar zero = constant(0, x.type());
  auto [n, r] = octavesOfDouble(abs(x));
  // log(1 + r) is twice the area tangent of s = r / (r + 2).
  Pair divisor = Pair::sum(zero + 2, r).shortened();
  Scalar inverse = 1 / (r + 2), head = Pair{r * inverse, zero}.shortened().high;
  Scalar rest = ((r - head * divisor.high) - head * divisor.low) * inverse;
  Scalar s = head + rest, square = s * s;
  Scalar tail =
      s * square *
      polynomial(square, {2. / 3, 2. / 5, 2. / 7, 2. / 9, 2. / 11, 2. / 13,
                          2. / 15, 2. / 17, 2. / 19, 2. / 21, 2. / 23});
  Pair log = Pair::sum(n * kLog2High, head * 2);
  log = Pair{log.high, log.low + rest * 2 + n * kLog2Low + tail}.shortened();

  Pair factor = Pair{y, zero}.shortened();
  Scalar product = factor.high * log.high;
  Scalar biased = multiplyAdd(product, M_LOG2E, 0x1.8p52 + 1023),
         k = biased - (0x1.8p52 + 1023);
  Pair t = Pair{product - k * kLog2High,
                factor.low * log.high + y * log.low - k * kLog2Low}
               .shortened();
  Scalar whole = t.high + t.low;
  Scalar small =
      t.low * (1 + t.high + t.low * 0.5) +
      whole * whole * whole *
          polynomial(whole,
                     {1. / 6, 1. / 24, 1. / 120, 1. / 720, 1. / 5040,
                      1. / 40320, 1. / 362880, 1. / 3628800, 1. / 39916800,
                      1. / 479001600, 1. / 6227020800, 1. / 87178291200});
  Pair grown = Pair::sum(t.high, t.high * t.high * 0.5),
       all = Pair::sum(zero + 1, grown.high);
  Scalar size = (all.high + (all.low + grown.low + small)) *
                bitcast(bitsOf(biased) << 52, x.elementType());

  Scalar rounded = abs(y) + 0x1p52, isWhole = rounded - 0x1p52 == abs(y);
  size = select(x == 0, 0, size);
  size =
      select(isWhole && (bitsOf(rounded) & 1) != 0, withSignOf(size, x), size);
  // The tail's rounding error is multiplied by y.
  Scalar isEasy =
      abs(x) < INFINITY && abs(y) < 0x1p51 &&
      select(x == 0, y > 0,
             abs(product) < 700 && abs(y * tail) < 1 && (x > 0 || isWhole));
  return exceptWhere<math::PowFOp>(!isEasy, {x, y}, size);
}

/// A sine must not round past 1, of which an arcsine would be NaN.
Scalar sineOf(const Turns &turns) {
  return turns.negatedIfOdd(atMost(atLeast(smallSine(turns.rest), -1), 1));
}

Scalar inlineSin(Scalar x) {
  return unlessHuge<math::SinOp>(x, select(x == 0, x, sineOf(Turns(x, 1, 0))));
}
Scalar inlineCos(Scalar x) {
  return unlessHuge<math::CosOp>(x,
                                 select(x == 0, 1, sineOf(Turns(x, 1, -0.5))));
}
Scalar inlineTan(Scalar x) {
  Turns turns(x, 0.5, 0);
  Scalar isOdd = turns.parity != 0, sine = smallSine(turns.rest),
         cosine = smallCosine(turns.rest);
  return unlessHuge<math::TanOp>(
      x, select(x == 0, x,
                select(isOdd, -cosine, sine) / select(isOdd, sine, cosine)));
}

/// Up to 1.
Scalar smallArctangent(Scalar t) {
  return oddPolynomial(
      t,
      {-0.333333231, 0.199986812, -0.142570449, 0.108657591, -0.0800968172,
       0.0489143215, -0.0200267476, 0.00386673891},
      {-0.33333333333333315, 0.1999999999998641, -0.14285714284072867,
       0.11111111032045885, -0.0909090706749639, 0.07692275905014771,
       -0.06666332509211019, 0.05879865489802981, -0.05249518584337663,
       0.04705209153071265, -0.04165211802350559, 0.03536066107263382,
       -0.027590832895856107, 0.01880522404364234, -0.01059534604369583,
       0.004642163938026353, -0.0014627303082646208, 0.00029221739308086863,
       -2.7633793313601145e-05});
}

Scalar inlineAtan(Scalar x) {
  Scalar a = abs(x), angle = smallArctangent(select(a > 1, 1 / a, a));
  return withSignOf(select(a > 1, M_PI_2 - angle, angle), x);
}

Scalar inlineAtan2(Scalar y, Scalar x) {
  Scalar up = abs(y), across = abs(x), isSteep = up > across;
  Scalar ratio = select(isSteep, across, up) / select(isSteep, up, across);
  Scalar angle = smallArctangent(
      select(up == across, cast(up != 0, x.elementType()), ratio));
  angle = select(isSteep, M_PI_2 - angle, angle);
  return withSignOf(
      select(bitsOf(x).asUnsigned(false) < 0, M_PI - angle, angle), y);
}

/// The arcsine of `a` up to 1/2, and beyond that half its arccosine.
Scalar foldedArcsine(Scalar a) {
  Scalar square = select(a > 0.5, (1 - a) * 0.5, a * a),
         root = select(a > 0.5, sqrt(square), a);
  return multiplyAdd(
      root * square,
      polynomial(
          square,
          {0.166666724, 0.0749885507, 0.0450013801, 0.0265545422, 0.0380850236},
          {0.1666666666666665, 0.07500000000020764, 0.044642857103423646,
           0.03038194736709848, 0.02237204763174451, 0.017355259955786323,
           0.013929652902326633, 0.011875494382636922, 0.0078029494773533175,
           0.01603551434914882, -0.010749050339697808, 0.028169218060881414}),
      root);
}

Scalar inlineAsin(Scalar x) {
  Scalar angle = foldedArcsine(abs(x));
  return withSignOf(select(abs(x) > 0.5, M_PI_2 - angle * 2, angle), x);
}
Scalar inlineAcos(Scalar x) {
  Scalar angle = foldedArcsine(abs(x));
  return select(
      x > 0.5, angle * 2,
      select(x < -0.5, M_PI - angle * 2, M_PI_2 - withSignOf(angle, x)));
}

constexpr std::pair<llvm::StringLiteral, Scalar (*)(Scalar)> kFunctions[] = {
    {"math.acos", inlineAcos},   {"math.acosh", inlineAcosh},
    {"math.asin", inlineAsin},   {"math.asinh", inlineAsinh},
    {"math.atan", inlineAtan},   {"math.atanh", inlineAtanh},
    {"math.cbrt", inlineCbrt},   {"math.cos", inlineCos},
    {"math.cosh", inlineCosh},   {"math.erf", inlineErf},
    {"math.exp", inlineExp},     {"math.exp2", inlineExp2},
    {"math.expm1", inlineExpm1}, {"math.log", inlineLog},
    {"math.log10", inlineLog10}, {"math.log1p", inlineLog1p},
    {"math.log2", inlineLog2},   {"math.sin", inlineSin},
    {"math.sinh", inlineSinh},   {"math.tan", inlineTan},
    {"math.tanh", inlineTanh}};

} // namespace

Scalar inlineFunction(const NodeBase &node, ArrayRef<Scalar> operands) {
  auto operand = [&](int number) {
    Scalar x =
        splat(operands[number], operands[operands.size() - 1 - number].lanes());
    return isDouble(x) ? x : cast(x, builder().getF32Type());
  };
  for (auto [name, function] : kFunctions)
    if (node.name->getStringRef() == name)
      return cast(function(operand(0)), node.type);
  auto function = node.is<math::Atan2Op>() ? inlineAtan2
                  : node.is<math::PowFOp>()
                      ? (node.type.isF64() ? doublePower : singlePower)
                  : node.is<arith::RemFOp>() && !node.type.isF64()
                      ? singleRemainder
                      : nullptr;
  if (!function)
    return {};
  Scalar first = operand(0), second = operand(1);
  return cast(function(first, second), node.type);
}

} // namespace tenon::tuned
