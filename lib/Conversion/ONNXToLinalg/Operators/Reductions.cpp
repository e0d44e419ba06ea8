// Reductions, running totals, the softmax family and losses.
#include "Builder/Activation.h"
#include "Builder/Indexing.h"
#include "Conversion/ONNXToLinalg/Families.h"

using namespace mlir;

namespace tenon::onnx {
namespace {

using Reduction = Tensor (*)(const Tensor &, Axes);

auto reduction(Reduction function) {
  return [=](Node &node) {
    Tensor x = node.input(0);
    Integers axes = node.axisSet(1);
    if (!node.flag("noop_with_empty_axes") && axes.empty())
      axes = axisRange(0, x.rank());
    Tensor result = convert(function(widen(x), axes), x.element());
    return node.flag("keepdims", true) ? result : squeeze(result, axes);
  };
}

Tensor reduceL1(const Tensor &x, Axes axes) {
  return reduceSum(map(x, [](Scalar v) { return abs(v); }), axes);
}
Tensor reduceSumSquare(const Tensor &x, Axes axes) {
  return reduceSum(x * x, axes);
}
Tensor reduceL2(const Tensor &x, Axes axes) {
  return sqrt(reduceSumSquare(asFloat(x), axes));
}
Tensor reduceLogSum(const Tensor &x, Axes axes) {
  return log(reduceSum(asFloat(x), axes));
}

Tensor reduceLogSumExp(const Tensor &input, Axes axes) {
  Tensor x = asFloat(input);
  Tensor shift = map(reduceMax(x, axes), [](Scalar most) {
    return select(abs(most) < INFINITY, most, 0);
  });
  return log(reduceSum(exp(x - shift), axes)) + shift;
}

auto argument(Reduction extreme) {
  return [=](Node &node) {
    Tensor x = widen(node.input(0));
    int64_t axis = node.axis("axis", 0);
    requireAtMost(1, x.size(axis), "the axis has no elements");
    Tensor found =
        locate(x, extreme(x, axis), axis,
               node.flag("select_last_index") ? Tie::Last : Tie::First);
    return node.flag("keepdims", true) ? found : squeeze(found, axis);
  };
}

auto runningTotal(int identity, Scalar (*combine)(Scalar, Scalar)) {
  return [=](Node &node) {
    Tensor x = widen(node.input(0));
    requireEqual(node.input(1).count(), 1,
                 "there are {0} axes where one is needed");
    int64_t axis = normalizeAxis(node.constants(1)[0], x.rank());
    bool backward = node.flag("reverse");
    x = backward ? reverse(x, axis) : x;
    if (Dims none(x.rank(), 0); node.flag("exclusive"))
      x = slice(pad(x, replaced(none, axis, 1), none, identity), axis, 0,
                x.size(axis));
    x = scan(x, axis, combine);
    return convert(backward ? reverse(x, axis) : x, node.input(0).element());
  };
}

Tensor logCumSumExp(Node &node) {
  Tensor totals =
      scan(widen(node.input(0)), node.axis("axis", 0), [](Scalar a, Scalar b) {
        Scalar most = max(a, b);
        return select(abs(most) < INFINITY, most + log1p(exp(min(a, b) - most)),
                      most);
      });
  return convert(totals, node.input(0).element());
}

/// The largest element's term is 1. Summed apart from the others, it does not
/// swamp them, so a probability near 1 keeps its small logarithm.
Tensor logSoftmax(const Tensor &x, Axes axes) {
  Tensor most = reduceMax(x, axes);
  auto sumOf = [&](Scalar (*term)(Scalar, Scalar)) {
    return reduceSum(map(x, most, term), axes);
  };
  Tensor ones = sumOf([](Scalar v, Scalar top) { return v == top; }),
         rest = sumOf([](Scalar v, Scalar top) {
           return select(v - top == 0, 0, exp(v - top));
         });
  return x - most - map(ones, rest, [](Scalar count, Scalar sum) {
           return log1p(count - 1 + sum);
         });
}

Tensor hardmax(const Tensor &x, Axes axes) {
  Dims shape = x.shape();
  Tensor found = locate(x, reduceMax(x, axes), axes[0], Tie::First);
  return compute(
      shape, x.element(), broadcastAccess(found, shape),
      [&](Operands in, Position at) { return toIndex(in[0]) == at[axes[0]]; });
}

/// Before opset 13, all axes from `axis` on form one row.
auto overRows(Reduction function) {
  return [=](Node &node) {
    Tensor x = node.input(0), rows = widen(x);
    bool old = node.opset() < 13;
    int64_t axis = node.axis("axis", old && x.rank() > 1 ? 1 : -1);
    if (ArrayRef<Dim> shape = x.shape(); old)
      rows = reshape(rows, join<Dim>(shape.take_front(axis),
                                     product(shape.drop_front(axis))));
    return convert(reshape(function(rows, axis), x.shape()), x.element());
  };
}

Tensor negativeLogLikelihood(Node &node, const Tensor &scores) {
  Type i64 = builder().getI64Type();
  Dims shape = scores.shape();
  shape.erase(shape.begin() + 1);
  Tensor targets = convert(withShape(node.input(1), shape, "the target"), i64);
  bool ignores = node.has("ignore_index");
  int64_t ignored = node.integer("ignore_index");
  Tensor counts = mapTo(builder().getI1Type(), targets, [&](Operands in) {
    return in[0] != ignored || !ignores;
  });
  Tensor classes =
      checkedIndices(where(counts, targets, full({}, i64, 0)), scores.size(1));
  Tensor weights = convert(counts, scores.element());
  if (node.has(2))
    weights =
        weights *
        gather(widen(withShape(node.input(2), {scores.size(1)}, "the weight")),
               0, classes);
  Tensor loss = mapTo(
      scores.element(),
      {counts, squeeze(gatherElements(scores, 1, unsqueeze(classes, 1)), 1),
       weights},
      [](Operands in) { return select(in[0], -in[1] * in[2], 0); });
  StringRef mode = node.choice("reduction", {"mean", "sum", "none"});
  auto total = [&](const Tensor &x) {
    return reshape(reduceSum(x, axisRange(0, x.rank())), {});
  };
  return convert(mode == "none"  ? loss
                 : mode == "sum" ? total(loss)
                                 : total(loss) / total(weights),
                 node.input(0).element());
}

Data softmaxCrossEntropy(Node &node) {
  Tensor logs = logSoftmax(widen(node.inputOfAtLeast(0, 2)), 1);
  return {negativeLogLikelihood(node, logs),
          convert(logs, node.input(0).element())};
}

} // namespace

Lowerings reductionLowerings() {
  return {
      {"ArgMax", argument(reduceMax)},
      {"ArgMin", argument(reduceMin)},
      {"CumProd", runningTotal(1, operator*)},
      {"CumSum", runningTotal(0, operator+)},
      {"Hardmax", overRows(hardmax)},
      {"LogCumSumExp", logCumSumExp},
      {"LogSoftmax", overRows(logSoftmax)},
      {"NegativeLogLikelihoodLoss",
       [](Node &node) {
         return negativeLogLikelihood(node, widen(node.inputOfAtLeast(0, 2)));
       }},
      {"ReduceL1", reduction(reduceL1)},
      {"ReduceL2", reduction(reduceL2)},
      {"ReduceLogSum", reduction(reduceLogSum)},
      {"ReduceLogSumExp", reduction(reduceLogSumExp)},
      {"ReduceMax", reduction(reduceMax)},
      {"ReduceMean", reduction(reduceMean)},
      {"ReduceMin", reduction(reduceMin)},
      {"ReduceProd", reduction(reduceProduct)},
      {"ReduceSum", reduction(reduceSum)},
      {"ReduceSumSquare", reduction(reduceSumSquare)},
      {"Softmax", overRows(softmax)},
      {"SoftmaxCrossEntropyLoss", softmaxCrossEntropy},
  };
}

} // namespace tenon::onnx
