// A sum of a sparse tensor and a broadcast is dense, and larger than any of its
// operands. As a factor it is multiplied out:
//
//   d[i] * (A[i,j] - u[i] * v[j]) * x[j]
//   d[i] * ((A[i,j] - u[i] * v[j]) * x[j])
//   d[i] * (A[i,j] * x[j] - u[i] * v[j] * x[j])
//
// So is a sum of sparse tensors beside a vector, whose merge would cost more
// than both products. Their difference stays, since its digits may cancel.

#include "Frontend/TA/Expressions.h"

#include <cmath>
#include <list>

using namespace mlir;

namespace tenon::ta {

using syntax::Expression;
using Kind = Expression::Kind;

/// The search for a sum's neighbours is cubic.
static constexpr size_t kMostAroundSum = 16;

static bool isSum(const Expression &expression) {
  return expression.kind == Kind::Add || expression.kind == Kind::Subtract;
}

static Expression productOf(ArrayRef<Expression> factors, Place place) {
  Expression product = factors[0];
  for (const Expression &factor : factors.drop_front())
    product = {Kind::Multiply, place, "*", {product, factor}};
  return product;
}

/// `2 * (X + Y)` and `(X + Y) / 2` as sums, or else the expression itself.
Expression Evaluator::withScaleInside(const Expression &scaled) {
  bool divides = scaled.kind == Kind::Divide;
  if ((!divides && scaled.kind != Kind::Multiply) ||
      llvm::none_of(scaled.operands, isSum) || hasIntegers(scaled))
    return scaled;
  int side = !divides && !labelsOf(scaled.operands[0]);
  const Expression &scale = scaled.operands[1 - side];
  Expression sum = scaled.operands[side];
  if (!isSum(sum) ||
      (scale.kind == Kind::Number
           ? !std::isnormal(scale.number)
           : divides || !scale.namesVariable() || labelsOf(scale)))
    return scaled;
  for (Expression &term : sum.operands) {
    Expression own = scaled;
    own.operands[side] = term;
    term = withScaleInside(own);
  }
  return sum;
}

/// The terms by which `sum` is better multiplied one by one, or none.
Evaluator::Split Evaluator::splitBeside(const Expression &sum,
                                        const Expression &other,
                                        LabelSet outside) {
  if (!isSum(sum))
    return {};
  LabelSet ofOther = labelsOf(other), own = labelsOf(sum) & (outside | ofOther);
  if (!(own & ofOther & ~outside) || llvm::popcount(own) < 2)
    return {};
  auto spans = [&](const Expression &term, bool isListed) {
    bool found = false;
    term.walk([&](const Expression &part) {
      auto tensor = emitter.variables.find(part.text);
      bool isDiagonal = part.kind == Kind::Compare && part.text == "==" &&
                        llvm::any_of(part.operands, [&](auto &side) {
                          return isCoordinate(side);
                        });
      bool isMatrix = part.kind == Kind::Access && part.operands.size() > 1 &&
                      tensor != emitter.variables.end();
      found |= (isMatrix ? isSparse(tensor->second.value) == isListed
                         : isDiagonal && isListed) &&
               (labelsOf(part) & own) == own;
    });
    return found;
  };
  if (!spans(sum, true) || spans(sum, false))
    return {};

  bool isVector = llvm::has_single_bit(ofOther) && !readsSparse(other);
  Split split;
  std::function<void(const Expression &, bool)> add =
      [&](const Expression &part, bool isNegated) {
        if (isSum(part) &&
            (!spans(part.operands[0], true) || !spans(part.operands[1], true) ||
             (isVector && part.kind == Kind::Add))) {
          add(part.operands[0], isNegated);
          return add(part.operands[1],
                     isNegated != (part.kind == Kind::Subtract));
        }
        split.terms.push_back(&part);
        split.areNegated.push_back(isNegated);
      };
  add(sum, false);
  return split.terms.size() > 1 ? split : Split();
}

/// Has such a sum first meet the factors that are reached from one of its
/// summed labels, whichever side leaves fewer labels.
std::optional<Term> Evaluator::groupAroundSum(const Expression &product,
                                              LabelSet outside, bool exact,
                                              LabelSet summed) {
  SmallVector<const Expression *> all;
  std::list<Expression> reciprocals;
  bool isNegated = false, hasNegation = false;
  std::function<void(const Expression &)> flatten =
      [&](const Expression &part) {
        if (part.kind == Kind::Divide && isSum(part.operands[0]) &&
            part.operands[1].kind == Kind::Access &&
            !readsSparse(part.operands[1]) && !hasIntegers(part)) {
          Expression &reciprocal = reciprocals.emplace_back(part);
          reciprocal.operands[0] = {
              .kind = Kind::Number, .place = part.place, .number = 1};
          return all.append({&part.operands[0], &reciprocal});
        }
        if (part.kind == Kind::Negate) {
          hasNegation = true;
          isNegated = !isNegated;
        } else if (part.kind != Kind::Multiply ||
                   (part.isParenthesised && &part != &product)) {
          return all.push_back(&part);
        }
        llvm::for_each(part.operands, flatten);
      };
  flatten(product);
  if (all.size() + hasNegation < 3 || all.size() > kMostAroundSum)
    return std::nullopt;

  std::optional<Expression> best;
  int fewest = INT_MAX;
  for (const Expression *sum : all) {
    LabelSet own = isSum(*sum) ? labelsOf(*sum) : 0;
    for (unsigned label : listOf(own & ~outside)) {
      LabelSet reached = setOf(label), needed = outside;
      auto isNear = [&](const Expression *factor) {
        LabelSet has = labelsOf(*factor);
        return has & reached && !(has & own & ~setOf(label)) && factor != sum;
      };
      for (size_t round = 0; round < all.size(); ++round)
        for (const Expression *factor : all)
          reached |= isNear(factor) ? labelsOf(*factor) & ~outside : 0;
      std::vector<Expression> near, rest;
      for (const Expression *factor : all)
        if (factor != sum)
          (isNear(factor) ? near : rest).push_back(*factor);
      for (const Expression &factor : rest)
        needed |= labelsOf(factor);
      // Integers would wrap in another type.
      if (near.empty() || llvm::any_of(all, [&](const Expression *factor) {
            return !isSum(*factor) && hasIntegers(*factor);
          }))
        continue;
      Expression other = productOf(near, product.place);
      other.isParenthesised = true;
      int left = llvm::popcount((own | labelsOf(other)) & needed);
      if (left > fewest || splitBeside(*sum, other, needed).terms.empty())
        continue;
      fewest = left;
      rest.push_back(productOf({*sum, other}, product.place));
      rest.back().isParenthesised = true;
      best = productOf(rest, product.place);
    }
  }
  if (!best)
    return std::nullopt;
  Term term = evaluate(*best, outside, exact, summed);
  return isNegated ? terms.negate(term) : term;
}

std::optional<Term> Evaluator::distribute(const Expression &product,
                                          LabelSet outside, bool exact) {
  for (int side : {0, 1}) {
    const Expression &written = product.operands[side],
                     &other = product.operands[1 - side];
    if (!isSum(written) && llvm::none_of(written.operands, isSum))
      continue;
    Expression sum = withScaleInside(written);
    Split split = splitBeside(sum, other, outside);
    if (split.terms.empty())
      continue;
    LabelSet ofOther = labelsOf(other),
             shared = labelsOf(sum) & ofOther & ~outside;
    size_t outer = factors.size();
    factors.append(split.terms);
    bool listed = std::exchange(listsDiagonals, true);
    SmallVector<Term> all = llvm::map_to_vector(split.terms, [&](auto *part) {
      return evaluate(*part, outside | ofOther, exact);
    });
    listsDiagonals = listed;
    factors.truncate(outer);
    Term z = evaluate(other, outside | labelsOf(sum), exact);
    auto total = [&] {
      Term sofar = all[0];
      for (auto [term, negated] :
           llvm::drop_begin(llvm::zip(all, split.areNegated)))
        sofar = negated ? terms.subtract(sofar, term) : terms.add(sofar, term);
      return sofar;
    };
    Term common = all[0];
    LabelSet left = 0;
    for (const Term &term : all) {
      if (!common.isNumber() || !term.isNumber())
        common = {.type = commonType(common, term)};
      left |= setOf(term.labels);
    }
    // A label that the other factor has summed away is not this product's.
    shared &= left & setOf(z.labels);
    if (z.fills || z.isNumber() || isa<IntegerType>(common.type))
      return terms.contract(total(), z, shared, exact);
    Type type = commonType(common, z);
    z = terms.asLeaf(converted(z, type), exact);
    z.isFresh = false;
    for (Term &term : all)
      term = terms.contract(converted(term, type), z, shared, exact);
    return total();
  }
  return std::nullopt;
}

} // namespace tenon::ta
