// Which labels each part of an expression sums over.

#include "Frontend/TA/Expressions.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

namespace tenon::ta {

using syntax::Expression;
using Kind = Expression::Kind;

Term Evaluator::evaluateSum(const Expression &expression, LabelSet kept,
                            bool exact) {
  return evaluateTerms(expression, kept, ~kept, exact);
}

Term Evaluator::evaluateTerms(const Expression &expression, LabelSet outside,
                              LabelSet summed, bool exact) {
  auto term = [&](const Expression &part) {
    return terms.sum(evaluate(part, outside, exact, summed), summed, exact);
  };
  if (expression.kind != Kind::Add && expression.kind != Kind::Subtract)
    return term(expression);
  const Expression &first = expression.operands[0];
  Term x = first.isParenthesised ? term(first)
                                 : evaluateTerms(first, outside, summed, exact);
  Term y = term(expression.operands[1]);
  return expression.kind == Kind::Add ? terms.add(x, y) : terms.subtract(x, y);
}

Term Evaluator::evaluateProduct(const Expression &expression, LabelSet outside,
                                bool exact, LabelSet summed) {
  const Expression &left = expression.operands[0],
                   &right = expression.operands[1];
  bool isPaired = expression.pairing.has_value(),
       divides = expression.kind == Kind::Divide;
  bool multiplies = expression.kind == Kind::Multiply;
  std::optional<Term> regrouped =
      divides      ? divideFactor(expression, outside, exact, summed)
      : multiplies ? groupAroundSum(expression, outside, exact, summed)
                   : reassociate(expression, outside, exact);
  if (!regrouped && multiplies)
    regrouped = distribute(expression, outside, exact);
  if (regrouped)
    return *regrouped;
  LabelSet ofLeft = labelsOf(left), ofRight = labelsOf(right);
  size_t outer = factors.size();
  if (multiplies && ofLeft && ofRight)
    factors.append({&left, &right});
  Term x = evaluate(left, outside | ofRight,
                    exact || isPaired || (divides && !keepsZeros(right)));
  Term y = evaluate(right, outside | ofLeft, isPaired || (exact && !divides));
  factors.truncate(outer);
  LabelSet shared = setOf(x.labels) & setOf(y.labels) & ~outside;
  summed &= setOf(x.labels) | setOf(y.labels);
  if (divides)
    return terms.divide(x, y);
  if (multiplies)
    return terms.contract(x, y, shared | summed, exact);
  if (expression.givesCoordinate()) {
    Term pairs = pairCoordinates(expression, x, y);
    return expression.kind == Kind::Pairwise ? pairs
           : shared ? terms.reduce(expression.reduction, pairs, shared, exact)
                    : terms.semiring(expression.reduction, Pairing::First,
                                     pairs, pairs, 0, exact);
  }
  if (llvm::is_contained({Reduction::Min, Reduction::Max},
                         expression.reduction) ||
      expression.pairing == Pairing::Min || expression.pairing == Pairing::Max)
    checkReal(x.isComplex() ? x : y, expression.place, "min or max");
  if (expression.kind == Kind::Semiring)
    return terms.semiring(expression.reduction, *expression.pairing, x, y,
                          shared, exact);
  return isPaired ? terms.pairwise(*expression.pairing, x, y)
                  : terms.multiply(x, y);
}

/// Where both have an entry, the first (`i`) or last (`j`) label of one of
/// them.
Term Evaluator::pairCoordinates(const Expression &product, Term x, Term y) {
  const Labels &own = product.text.starts_with("first") ? x.labels : y.labels;
  if (own.empty() || x.isNumber() || y.isNumber())
    source.refuse(product.place, product.text, " needs tensors with labels");
  unsigned label = product.text.ends_with('i') ? own.front() : own.back();
  Term pairs = terms.mask(
      terms.mask(coordinateAt(label, terms.coordinate(label)), x, true, false),
      y, true, false);
  pairs.fills = pairs.isUntyped = false;
  return pairs;
}

Term Evaluator::evaluate(const Expression &expression, LabelSet outside,
                         bool exact, LabelSet summed) {
  auto operand = [&](int index) {
    const Expression &term = expression.operands[index];
    return evaluate(term, outside,
                    exact &&
                        !isBesideDense(term, expression.operands[1 - index]));
  };
  emitter.program.countTerm(expression.place);
  switch (expression.kind) {
  case Kind::Number:
    return Term::ofNumber(expression.number, expression.integer);
  case Kind::Imaginary: {
    Term number = Term::ofScalar(
        complexOf(0, constant(expression.number, builder().getF64Type())));
    number.isUntyped = true;
    return number;
  }
  case Kind::Name:
  case Kind::Access:
    return read(expression, exact);
  case Kind::Call:
    return evaluateCall(expression, outside, exact);
  case Kind::Negate:
    return terms.negate(
        evaluate(expression.operands[0], outside, exact, summed));
  case Kind::Add:
  case Kind::Subtract: {
    Term x = operand(0), y = operand(1);
    return expression.kind == Kind::Add ? terms.add(x, y)
                                        : terms.subtract(x, y);
  }
  case Kind::Multiply:
  case Kind::Divide:
  case Kind::Pairwise:
  case Kind::Semiring:
    return evaluateProduct(expression, outside, exact, summed);
  case Kind::String:
    source.refuse(expression.place,
                  "a string can only name a file, in read(\"...\")");
  default:
    return evaluateCondition(expression, outside);
  }
}

Term Evaluator::evaluateTranspose(const Expression &call, LabelSet outside,
                                  bool exact) {
  Labels order;
  for (const syntax::Name &name :
       call.labels.value_or(std::vector<syntax::Name>()))
    order.push_back(labelNamed(name.text, name.place));
  Term x = evaluate(call.operands[0], outside | setOf(order), exact);
  if (!std::ranges::is_permutation(order, x.labels))
    source.refuse(
        call.place,
        "transpose takes its operand's labels, each once, in the new order: "
        "transpose(A[i, j], {j, i})");
  x.labels = order;
  return x;
}

Term Evaluator::evaluateCall(const Expression &call, LabelSet outside,
                             bool exact) {
  const std::string &name = call.text;
  if (emitter.program.find(name)) {
    std::vector<Variable> results = emitter.emitCall(call);
    if (results.size() != 1 || !results[0].sizes.empty())
      source.refuse(call.place,
                    "a call inside an expression must give one scalar; "
                    "assign the results of '",
                    name, "' first");
    Value value = results[0].value;
    return Term::ofScalar(results[0].isTensor()
                              ? create<tensor::ExtractOp>(value, ValueRange())
                              : value);
  }
  auto matches = [&](std::string_view wanted, size_t count,
                     bool takesLabels = false) {
    if (name == wanted)
      checkOperands(call, count, takesLabels);
    return name == wanted;
  };
  if (call.reduces())
    return evaluateReduction(call, outside, exact);
  if (matches("transpose", 1, true))
    return evaluateTranspose(call, outside, exact);
  if (std::optional<Term> value = evaluateFunction(call, outside, exact))
    return *value;
  if (name == "stored")
    source.refuse(call.place, "stored(...) is the whole operand of a "
                              "reduction, as in MAX(stored(A[i, j]), {j})");
  if (matches("getTime", 0))
    return Term::ofScalar(create<TimeOp>(builder().getF64Type()).getResult());
  if (matches("size", 1)) {
    const Expression &operand = call.operands[0];
    auto label = emitter.labels.find(operand.text);
    if (operand.kind != Kind::Name || label == emitter.labels.end() ||
        !label->second.end)
      source.refuse(operand.place,
                    "size takes a declared label that has a size");
    auto range =
        create<IndexLabelOp>(builder().getType<LabelType>(), label->second.end,
                             label->second.begin, label->second.step);
    return Term::ofScalar(cast(lengthOf(range), builder().getF64Type()));
  }
  if (call.readsFile() || name == "random")
    source.refuse(call.place, name,
                  "(...) fills a whole tensor, as in A[i, j] = ", name,
                  "(...);");
  source.refuse(call.place, "there is no function '", name, "'");
}

} // namespace tenon::ta
