// The planner orders chains of products. These rewrites keep a division from
// cutting such a chain in two, and order a semiring's chain, which it does not.

#include "Frontend/TA/Expressions.h"

#include <cfloat>

using namespace mlir;

namespace tenon::ta {

using syntax::Expression;
using Kind = Expression::Kind;

/// What is left of a quotient without all its divisors.
template <typename AnyExpression>
static AnyExpression &dividendOf(AnyExpression &quotient) {
  return quotient.kind == Kind::Divide ? dividendOf(quotient.operands[0])
                                       : quotient;
}

bool Evaluator::keepsZeros(const Expression &divisor) {
  return divisor.kind == Kind::Number && divisor.number >= FLT_MIN &&
         divisor.number <= FLT_MAX;
}

bool Evaluator::hasIntegers(const Expression &part) const {
  if (!part.namesVariable())
    return part.givesCoordinate() || part.kind >= Kind::Compare ||
           part.text.starts_with("arg") ||
           llvm::any_of(part.operands, [&](const Expression &operand) {
             return hasIntegers(operand);
           });
  auto found = emitter.variables.find(part.text);
  return found == emitter.variables.end() ||
         isa<IntegerType>(getElementTypeOrSelf(found->second.value));
}

bool Evaluator::readsSparse(const Expression &expression) const {
  bool found = false;
  expression.walk([&](const Expression &access) {
    auto tensor = emitter.variables.find(access.text);
    found |= access.kind == Kind::Access &&
             (tensor != emitter.variables.end()
                  ? isSparse(tensor->second.value)
                  : emitter.program.settings.formats.contains(access.text));
  });
  return found;
}

/// Whether `product` is of two tensors, and is added to a dense one. The sum
/// then has an entry everywhere, whichever the product has.
bool Evaluator::isBesideDense(const Expression &product,
                              const Expression &other) const {
  auto isAccess = [](const Expression &part) {
    return part.kind == Kind::Access;
  };
  return product.kind == Kind::Multiply &&
         llvm::all_of(product.operands, isAccess) && isAccess(other) &&
         !readsSparse(other);
}

/// Its labels, less those that its products sum.
LabelSet Evaluator::labelsLeft(const Expression &expression, LabelSet outside) {
  bool multiplies = expression.kind == Kind::Multiply;
  if (!multiplies && expression.kind != Kind::Add &&
      expression.kind != Kind::Subtract)
    return labelsOf(expression);
  const Expression &x = expression.operands[0], &y = expression.operands[1];
  if (!multiplies)
    return labelsLeft(x, outside) | labelsLeft(y, outside);
  LabelSet ofX = labelsLeft(x, outside | labelsOf(y)),
           ofY = labelsLeft(y, outside | labelsOf(x));
  return (ofX | ofY) & ~(ofX & ofY & ~outside);
}

/// A dividend must know where it has terms. Dense factors have no say in that,
/// so the sparse ones find it alone, and the whole product is free to use dense
/// temporaries. That pays where dense labels make the product far dearer.
std::optional<Term> Evaluator::sumBesidePattern(const Expression &product,
                                                LabelSet outside,
                                                LabelSet summed) {
  SmallVector<const Expression *> sparse;
  LabelSet all = 0, repeated = 0, listed = 0;
  std::function<bool(const Expression &)> gather = [&](const Expression &part) {
    if (part.kind == Kind::Multiply)
      return llvm::all_of(part.operands, gather);
    LabelSet own = labelsOf(part);
    repeated |= all & own;
    all |= own;
    if (readsSparse(part)) {
      sparse.push_back(&part);
      listed |= own;
    }
    return part.kind == Kind::Number ||
           (part.namesVariable() && !hasComputedSubscript(part));
  };
  if (!gather(product) || sparse.empty() || all == listed)
    return std::nullopt;
  LabelSet kept = all & ~summed & (outside | ~repeated);
  if (llvm::popcount(kept & listed) > 1)
    return std::nullopt;
  // A sum along each row of one tensor knows it anyway.
  const Expression &first = *sparse[0];
  Format format = formatOf(emitter.variables.at(first.text).type());
  if (sparse.size() == 1 && int64_t(first.operands.size()) == format.rank &&
      labelsOf(first.operands[format.levels[0].dimension]) & kept)
    return std::nullopt;

  Term sum =
      terms.sum(evaluate(product, outside, false, summed), summed, false);
  kept = setOf(sum.labels);
  Expression pattern = first;
  for (const Expression *factor : llvm::drop_begin(sparse))
    pattern = {Kind::Multiply, product.place, "*", {pattern, *factor}};
  sum = terms.mask(sum, evaluateSum(pattern, kept, true), true, false);
  for (unsigned label : listOf(all & ~listed & ~kept))
    sum = terms.mask(sum,
                     Term::ofScalar(cast(Scalar(terms.sizes[label]),
                                         builder().getI64Type())),
                     false, false);
  return sum;
}

/// `A[i,j] * B[j,k] / s[j]` as `(A[i,j] / s[j]) * B[j,k]`, where the quotient
/// is summed further or is a factor itself. A division that comes last stays
/// there, after all the sums, since it is then made once for each result.
std::optional<Term> Evaluator::divideFactor(const Expression &quotient,
                                            LabelSet outside, bool exact,
                                            LabelSet summed) {
  const Expression &divisor = quotient.operands[1];
  LabelSet own = labelsOf(divisor);
  Kind dividend = quotient.operands[0].kind;
  LabelSet left = labelsLeft(divisor, outside | labelsOf(quotient.operands[0]));
  bool isFactor = llvm::is_contained(factors, &quotient),
       comesLast = !(left & summed) && !isFactor;
  if (!comesLast && dividendOf(quotient).kind == Kind::Multiply)
    dividend = Kind::Multiply;
  if (dividend != Kind::Multiply && (dividend != Kind::Access || comesLast))
    return std::nullopt;
  // Integers would be truncated at another place.
  if (hasIntegers(quotient.operands[0]))
    return std::nullopt;
  if (comesLast) {
    const Expression &product = quotient.operands[0];
    std::optional<Term> sum;
    if (!exact && !keepsZeros(divisor)) {
      sum = sumBesidePattern(product, outside | own, summed);
      exact = true;
    }
    if (!sum)
      sum = terms.sum(evaluate(product, outside | own, exact, summed), summed,
                      exact);
    return terms.divide(*sum,
                        evaluate(divisor, outside | labelsOf(product), false));
  }

  Expression product = quotient.operands[0], *smallest = nullptr;
  int count = 0;
  std::function<void(Expression &)> search = [&](Expression &part) {
    if (part.kind == Kind::Multiply)
      return void(llvm::for_each(part.operands, search));
    count += labelsOf(part) != 0;
    if (part.kind == Kind::Access && !(own & ~labelsOf(part)) &&
        (!smallest || part.operands.size() < smallest->operands.size()))
      smallest = &part;
  };
  search(dividendOf(product));
  auto over = [&](Expression above) -> Expression {
    return {Kind::Divide, quotient.place, quotient.text, {above, divisor}};
  };
  if (!smallest) {
    // No factor has its label, so its reciprocal is a factor of its own.
    auto found = emitter.variables.find(divisor.text);
    if (divisor.kind != Kind::Access || llvm::popcount(own) != 1 ||
        found == emitter.variables.end() || isSparse(found->second.value) ||
        !getElementTypeOrSelf(found->second.value).isF64())
      return std::nullopt;
    Expression one{.kind = Kind::Number, .place = quotient.place, .number = 1};
    return evaluate({Kind::Multiply, quotient.place, "*", {product, over(one)}},
                    outside | (own & ~summed), exact, summed);
  }
  if (smallest == &product)
    return std::nullopt;
  *smallest = over(*smallest);
  size_t outer = factors.size();
  if (isFactor)
    factors.push_back(&product);
  // A dense temporary would multiply its zeros by what a zero divisor gives.
  exact |= count > 2 && !keepsZeros(divisor);
  Term regrouped = evaluate(product, outside | (own & ~summed), exact, summed);
  factors.truncate(outer);
  return regrouped;
}

/// Whether the order of a chain of these makes no difference.
static bool associates(const Expression &product) {
  if (product.kind != Kind::Semiring || product.givesCoordinate())
    return false;
  if (product.reduction == Reduction::Add)
    return product.pairing == Pairing::Mul;
  return llvm::is_contained({Reduction::Min, Reduction::Max},
                            product.reduction) &&
         llvm::is_contained({Pairing::Add, Pairing::Min, Pairing::Max},
                            *product.pairing);
}

/// `A[i,j] @(min,+) B[j,k] @(min,+) x[k]` from the right, where the first
/// product then has fewer labels.
std::optional<Term> Evaluator::reassociate(const Expression &product,
                                           LabelSet outside, bool exact) {
  const Expression &left = product.operands[0], &z = product.operands[1];
  if (!associates(product) || !associates(left) || left.isParenthesised ||
      left.reduction != product.reduction || left.pairing != product.pairing ||
      hasIntegers(product))
    return std::nullopt;
  const Expression &x = left.operands[0], &y = left.operands[1];
  LabelSet ofX = labelsOf(x), ofY = labelsOf(y), ofZ = labelsOf(z);
  if (llvm::popcount((ofY | ofZ) & ~(ofY & ofZ & ~ofX & ~outside)) >=
          llvm::popcount((ofX | ofY) & (ofZ | outside)) ||
      !(ofY & ofZ & ~ofX & ~outside))
    return std::nullopt;
  Expression inner = product, outer = left;
  inner.operands[0] = y;
  outer.operands[1] = inner;
  return evaluate(outer, outside, exact);
}

} // namespace tenon::ta
