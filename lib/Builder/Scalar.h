#ifndef TENON_BUILDER_SCALAR_H
#define TENON_BUILDER_SCALAR_H

#include "Builder/Scope.h"

#include <concepts>
#include <optional>

namespace tenon {

/// A number in generated code, or a vector of them, with the operators of a
/// number. A literal takes its neighbour's type, and a scalar beside a vector
/// is broadcast; otherwise operands must have one type. Constants fold.
class Scalar {
public:
  Scalar() = default;
  Scalar(mlir::Value value, bool isUnsigned = false)
      : ssa(value), unsignedness(isUnsigned) {}
  Scalar(mlir::OpResult value) : ssa(value) {}
  Scalar(mlir::BlockArgument value) : ssa(value) {}
  template <typename T>
  Scalar(mlir::detail::TypedValue<T> value) : ssa(value) {}
  template <std::integral T>
  Scalar(T literal)
      : kind(Kind::Integer), integer(literal), real(double(literal)) {}
  template <std::floating_point T>
  Scalar(T literal) : kind(Kind::Real), real(literal) {}

  /// A literal with no neighbour is an index or an f64.
  mlir::Value value() const;
  operator mlir::Value() const { return value(); }
  bool isNull() const { return kind == Kind::Value && !ssa; }
  bool isLiteral() const { return kind != Kind::Value; }

  /// The signless type, a vector type for a vector.
  mlir::Type type() const;
  mlir::Type elementType() const;
  /// 0 for a scalar.
  int64_t lanes() const;
  bool isFloat() const { return isa<mlir::FloatType>(elementType()); }
  /// Booleans are unsigned.
  bool isUnsigned() const;
  Scalar asUnsigned(bool isUnsigned = true) const {
    return {value(), isUnsigned};
  }
  std::optional<int64_t> constantInteger() const;

  /// A literal becomes a constant of `type`, which may be an unsigned integer
  /// type; any other value is left as it is.
  Scalar withType(mlir::Type type) const;

private:
  enum class Kind { Value, Integer, Real };
  Kind kind = Kind::Value;
  mlir::Value ssa;
  bool unsignedness = false;
  int64_t integer = 0;
  double real = 0;
};

/// A constant of `type`, which may be a vector or an unsigned integer type.
inline Scalar constant(Scalar literal, mlir::Type type) {
  return literal.withType(type);
}
Scalar indexConstant(int64_t value);

/// `ui8` and `si8` become `i8`; vectors and other types are kept.
mlir::Type signless(mlir::Type type);
/// A vector of `element`, or `element` itself for 0 lanes.
mlir::Type withLanes(mlir::Type element, int64_t lanes);
/// Leaves a vector as it is, and so a scalar for 0 lanes.
Scalar splat(Scalar x, int64_t lanes);

/// Converts by value, as C does, to an element type that may be unsigned. To
/// `i1` it is `x != 0`. A float outside an integer type's range gives poison.
Scalar cast(Scalar x, mlir::Type element);
Scalar bitcast(Scalar x, mlir::Type element);
Scalar toIndex(Scalar x);

Scalar operator+(Scalar a, Scalar b);
Scalar operator-(Scalar a, Scalar b);
Scalar operator*(Scalar a, Scalar b);
/// Integer division truncates, and its divisor must be neither 0 nor, for the
/// lowest dividend, -1. `safeDivide` has no such cases.
Scalar operator/(Scalar a, Scalar b);
/// Has the dividend's sign, as in C.
Scalar operator%(Scalar a, Scalar b);
Scalar operator-(Scalar x);
/// Both give 0 for an integer divisor of 0, and wrap on overflow.
Scalar safeDivide(Scalar a, Scalar b);
Scalar safeRemainder(Scalar a, Scalar b);

Scalar operator&(Scalar a, Scalar b);
Scalar operator|(Scalar a, Scalar b);
Scalar operator^(Scalar a, Scalar b);
Scalar operator~(Scalar x);
/// Both sides are always evaluated. They are templates so that a plain
/// `mlir::Value` keeps its test for null.
template <std::same_as<Scalar> S> S operator&&(S a, Scalar b) { return a & b; }
template <std::same_as<Scalar> S> S operator||(S a, Scalar b) { return a | b; }
template <std::same_as<Scalar> S> S operator!(S x) { return ~x; }
Scalar operator<<(Scalar a, Scalar b);
Scalar operator>>(Scalar a, Scalar b);

/// With a NaN only `!=` holds.
Scalar operator==(Scalar a, Scalar b);
Scalar operator!=(Scalar a, Scalar b);
Scalar operator<(Scalar a, Scalar b);
Scalar operator<=(Scalar a, Scalar b);
Scalar operator>(Scalar a, Scalar b);
Scalar operator>=(Scalar a, Scalar b);

Scalar select(Scalar condition, Scalar a, Scalar b);
/// These pass a NaN on.
Scalar min(Scalar a, Scalar b);
Scalar max(Scalar a, Scalar b);
Scalar clamp(Scalar x, Scalar low, Scalar high);
Scalar abs(Scalar x);
/// `a * b + c`, rounded once where the target can.
Scalar multiplyAdd(Scalar a, Scalar b, Scalar c);
Scalar pow(Scalar a, Scalar b);
Scalar isNaN(Scalar x);

/// An operation of `math` or `arith` on one operand: `apply<math::SinOp>(x)`.
template <typename Op> Scalar apply(Scalar x) {
  return {createOrFold<Op>(x.value()), x.isUnsigned()};
}
Scalar exp(Scalar x);
Scalar log(Scalar x);
Scalar sqrt(Scalar x);
Scalar tanh(Scalar x);
Scalar erf(Scalar x);
Scalar floor(Scalar x);
Scalar ceil(Scalar x);
Scalar roundEven(Scalar x);

} // namespace tenon

#endif // TENON_BUILDER_SCALAR_H
