// The planner orders chains of products. These rewrites keep a division or a
// sum from cutting such a chain in two.

#include "Frontend/TA/Expressions.h"

using namespace mlir;

namespace tenon::ta {

using syntax::Expression;
using Kind = Expression::Kind;

/// `A[i,j] * B[j,k] / s[j]` as `(A[i,j] / s[j]) * B[j,k]`, where the quotient
/// is summed further or is a factor itself. A division that comes last stays
/// there, after all the sums, since it is then made once for each result.
std::optional<Term> Evaluator::divideFactor(const Expression &quotient,
                                            LabelSet outside, bool exact,
                                            LabelSet summed) {
  const Expression &divisor = quotient.operands[1];
  LabelSet own = labelsOf(divisor);
  Kind dividend = quotient.operands[0].kind;
  bool comesLast = !(own & summed) && !llvm::is_contained(factors, &quotient);
  if (dividend != Kind::Multiply && (dividend != Kind::Access || comesLast))
    return std::nullopt;
  // Integers would be truncated at another place.
  std::function<bool(const Expression &)> hasIntegers =
      [&](const Expression &part) {
        if (!part.namesVariable())
          return part.givesCoordinate() || part.kind >= Kind::Compare ||
                 part.text.starts_with("arg") ||
                 llvm::any_of(part.operands, hasIntegers);
        auto found = emitter.variables.find(part.text);
        return found == emitter.variables.end() ||
               isa<IntegerType>(getElementTypeOrSelf(found->second.value));
      };
  if (hasIntegers(quotient.operands[0]))
    return std::nullopt;
  if (comesLast) {
    Term sum =
        terms.sum(evaluate(quotient.operands[0], outside | own, true, summed),
                  summed, true);
    return terms.divide(
        sum,
        evaluate(divisor, outside | labelsOf(quotient.operands[0]), false));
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
  search(product);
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
  // A dense temporary would multiply its zeros by what a zero divisor gives.
  return evaluate(product, outside | (own & ~summed), exact || count > 2,
                  summed);
}

/// `(A[i,j] + u[i] * v[j]) * x[j]` as two products, where the sum of a sparse
/// tensor and a broadcast would be dense and larger than any of its operands.
std::optional<Term> Evaluator::distribute(const Expression &product,
                                          LabelSet outside) {
  for (int side : {0, 1}) {
    const Expression &sum = product.operands[side],
                     &other = product.operands[1 - side];
    if (sum.kind != Kind::Add && sum.kind != Kind::Subtract)
      continue;
    LabelSet ofOther = labelsOf(other),
             own = labelsOf(sum) & (outside | ofOther);
    LabelSet shared = own & ofOther & ~outside;
    bool hasSparse = false, hasDense = false;
    SmallVector<bool> spans;
    for (const Expression &term : sum.operands) {
      bool isSpanned = false;
      term.walk([&](const Expression &part) {
        auto found = emitter.variables.find(part.text);
        if (part.kind == Kind::Access && found != emitter.variables.end() &&
            part.operands.size() > 1 && (labelsOf(part) & own) == own) {
          isSpanned = true;
          (isSparse(found->second.value) ? hasSparse : hasDense) = true;
        }
      });
      spans.push_back(isSpanned);
    }
    if (!shared || llvm::popcount(own) < 2 || !hasSparse || hasDense ||
        (spans[0] && spans[1]))
      continue;
    Term a = evaluate(sum.operands[0], outside | ofOther, false);
    Term b = evaluate(sum.operands[1], outside | ofOther, false);
    Term z = evaluate(other, outside | labelsOf(sum), false);
    // A label that the other factor has summed away is not this product's.
    shared &= (setOf(a.labels) | setOf(b.labels)) & setOf(z.labels);
    Type type = commonType({.type = commonType(a, b)}, z);
    if (z.fills || z.isNumber() || isa<IntegerType>(commonType(a, b)))
      return terms.contract(sum.kind == Kind::Add ? terms.add(a, b)
                                                  : terms.subtract(a, b),
                            z, shared, false);
    z = terms.asLeaf(converted(z, type), false);
    z.isFresh = false;
    a = terms.contract(converted(a, type), z, shared, false);
    b = terms.contract(converted(b, type), z, shared, false);
    return sum.kind == Kind::Add ? terms.add(a, b) : terms.subtract(a, b);
  }
  return std::nullopt;
}

} // namespace tenon::ta
