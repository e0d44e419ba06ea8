// The functions and conditions that work by element.

#include "Frontend/TA/Expressions.h"

#include "mlir/Dialect/Math/IR/Math.h"

#include <cmath>

using namespace mlir;

namespace tenon::ta {
namespace {

using syntax::Expression;
using Kind = Expression::Kind;
using Unary = Scalar (*)(Scalar);

struct Function {
  std::string_view name;
  /// The second is null where it takes no complex number.
  Unary onReal, onComplex;
  bool keepsZero;
  /// Whether an integer stays one, and whether a complex number gives a real.
  bool takesIntegers = false, givesReal = false;
};

constexpr Function kFunctions[] = {
    {"abs", abs, onComplex::abs, true, true, true},
    {"real", realPart, realPart, true, true, true},
    {"imag", imaginaryPart, imaginaryPart, true, true, true},
    {"conj", conjugate, conjugate, true, true},
    {"floor", floor, nullptr, true, true},
    {"ceil", ceil, nullptr, true, true},
    {"sqrt", sqrt, onComplex::sqrt, true},
    {"exp", exp, onComplex::exp, false},
    {"log", log, onComplex::log, false},
    {"sin", apply<math::SinOp>, onComplex::sin, true},
    {"cos", apply<math::CosOp>, onComplex::cos, false},
    {"tan", apply<math::TanOp>, onComplex::tan, true},
    {"asin", apply<math::AsinOp>, onComplex::asin, true},
    {"acos", apply<math::AcosOp>, onComplex::acos, false},
    {"atan", apply<math::AtanOp>, onComplex::atan, true},
    {"sinh", apply<math::SinhOp>, onComplex::sinh, true},
    {"cosh", apply<math::CoshOp>, onComplex::cosh, false},
    {"tanh", tanh, onComplex::tanh, true}};

/// Has the divisor's sign, as in Python.
Scalar modulo(Scalar a, Scalar b) {
  Scalar rest = safeRemainder(a, b);
  return select(rest != 0 && (rest < 0) != (b < 0), rest + b, rest);
}

Scalar wholePower(Scalar base, int64_t exponent) {
  if (exponent <= 1)
    return exponent ? base : constant(1, base.type());
  Scalar root = wholePower(base, exponent / 2);
  return exponent % 2 ? root * root * base : root * root;
}

} // namespace

void Evaluator::checkReal(const Term &x, Place place,
                          std::string_view what) const {
  if (x.isComplex())
    source.refuse(place, what,
                  " cannot take a complex value; use real, imag or abs");
}

void Evaluator::checkOperands(const Expression &call, size_t count,
                              bool takesLabels) const {
  if (call.operands.size() != count || (call.labels && !takesLabels))
    source.refuse(call.place, call.text, " takes ", count,
                  count == 1 ? " operand" : " operands");
}

Term Evaluator::power(Term base, Term exponent) {
  if (base.isNumber() && exponent.isNumber())
    return Term::ofNumber(std::pow(base.number, exponent.number));
  auto general = [](Scalar a, Scalar b) {
    return isComplex(a.type()) ? onComplex::pow(a, b) : pow(a, b);
  };
  if (!exponent.isNumber())
    return terms.map(base,
                     isa<IntegerType>(commonType(base, exponent))
                         ? inexact(exponent)
                         : exponent,
                     general, false);
  double number = exponent.number;
  // Each squaring doubles the rounding error of a real number.
  double most = isa<FloatType>(base.type) ? 4 : 64;
  if (number == std::trunc(number) && number >= 0 && number <= most)
    return terms.map(
        base, base.type,
        [=](Scalar x) { return wholePower(x, int64_t(number)); }, number > 0);
  base = inexact(base);
  return terms.map(
      base, base.type,
      [=](Scalar x) { return general(x, constant(number, x.type())); },
      number > 0);
}

std::optional<Term> Evaluator::evaluateFunction(const Expression &call,
                                                LabelSet outside, bool exact) {
  const std::string &name = call.text;
  auto operands = [&](size_t count, bool isExact, bool takesComplex) {
    checkOperands(call, count);
    SmallVector<Term> all;
    for (const Expression &operand : call.operands) {
      all.push_back(evaluate(operand, outside, isExact));
      if (!takesComplex)
        checkReal(all.back(), operand.place, name);
    }
    return all;
  };
  for (const Function &function : kFunctions) {
    if (name != function.name)
      continue;
    Term x = operands(1, exact && function.keepsZero, function.onComplex)[0];
    if (x.isNumber() || !function.takesIntegers)
      x = inexact(x);
    return terms.map(x, function.givesReal ? partType(x.type) : x.type,
                     x.isComplex() ? function.onComplex : function.onReal,
                     function.keepsZero);
  }
  if (name == "min" || name == "max") {
    SmallVector<Term> in = operands(2, exact, false);
    return terms.extremum(name == "min" ? Pairing::Min : Pairing::Max, in[0],
                          in[1]);
  }
  if (name == "where") {
    SmallVector<Term> in = operands(3, exact, true);
    return terms.where(in[0], in[1], in[2]);
  }
  if (name == "pow") {
    SmallVector<Term> in = operands(2, exact, true);
    return power(in[0], in[1]);
  }
  if (name != "mod" && name != "atan2" && name != "complex")
    return std::nullopt;
  SmallVector<Term> in = operands(2, exact, false);
  if (name == "mod")
    return terms.mask(terms.map(in[0], in[1], modulo, false),
                      in[0].isNumber() ? inexact(in[0]) : in[0], true, false);
  if (isa<IntegerType>(commonType(in[0], in[1])))
    in[0] = inexact(in[0]);
  if (name == "atan2")
    return terms.map(in[0], in[1], atan2, true);
  Type type = ComplexType::get(commonType(in[0], in[1]));
  return terms.map(
      converted(in[0], type), converted(in[1], type),
      [](Scalar a, Scalar b) { return complexOf(realPart(a), realPart(b)); },
      true);
}

Term Evaluator::evaluateCondition(const Expression &condition,
                                  LabelSet outside) {
  if (condition.kind == Kind::Compare && condition.text == "==")
    if (std::optional<Term> diagonal = diagonalOf(condition))
      return *diagonal;
  // Only values count here, so neither operand's entries need be exact.
  Term x = evaluate(condition.operands[0], outside, false);
  if (condition.kind == Kind::Not)
    return terms.negation(x);
  Term y = evaluate(condition.operands[1], outside, false);
  if (condition.kind == Kind::And)
    return terms.multiply(terms.isNonzero(x), terms.isNonzero(y));
  if (condition.kind == Kind::Or)
    return terms.isNonzero(terms.add(terms.isNonzero(x), terms.isNonzero(y)));
  const std::string &test = condition.text;
  if (test == "==" || test == "!=")
    return test == "==" ? terms.compare(x, y, operator==)
                        : terms.compare(x, y, operator!=);
  checkReal(x.isComplex() ? x : y, condition.place,
            concatenate("'", test, "'"));
  if (test[0] == '>')
    std::swap(x, y);
  return test.size() == 1 ? terms.compare(x, y, operator<)
                          : terms.compare(x, y, operator<=);
}

} // namespace tenon::ta
