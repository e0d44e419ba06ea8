#include "Conversion/ONNXToLinalg/Heads.h"

#include "Builder/Indexing.h"

using namespace mlir;

namespace tenon::onnx {

Tensor splitHeads(const Tensor &x, const Dim &heads) {
  return transpose(
      reshape(x, {x.size(0), x.size(1), heads, floorDiv(x.size(2), heads)}),
      {0, 2, 1, 3});
}

Tensor joinHeads(const Tensor &x) {
  return reshape(transpose(x, {0, 2, 1, 3}),
                 {x.size(0), x.size(2), x.size(1) * x.size(3)});
}

Tensor headsOf(Node &node, size_t index, StringRef attribute) {
  node.ignore(attribute);
  return node.input(index).rank() == 3
             ? splitHeads(node.input(index), node.positive(attribute, 0))
             : node.input(index, 4);
}

Tensor shareHeads(const Tensor &x, const Dim &heads) {
  if (x.size(1) == heads)
    return x;
  Dim group = floorDiv(heads, x.size(1));
  requireEqual(group * x.size(1), heads,
               "{1} heads do not divide evenly among the keys' heads");
  return reshape(broadcastTo(unsqueeze(x, 2), {x.size(0), x.size(1), group,
                                               x.size(2), x.size(3)}),
                 replaced(x.shape(), 1, heads));
}

Scalar scaleOf(Node &node, const Dim &width, bool isGiven) {
  double scale = node.real("scale", 0);
  return isGiven ? Scalar(scale)
                 : 1 / sqrt(cast(width.scalar(), builder().getF64Type()));
}

Tensor scoresOf(const Tensor &q, const Tensor &k, Scalar scale) {
  Tensor keys = withShape(k, {q.size(0), k.size(1), k.size(2), q.size(3)}, "K");
  return matmul(q, moveAxis(shareHeads(keys, q.size(1)), 3, 2),
                widenedType(q.element())) *
         scale;
}

Tensor weighValues(const Tensor &weights, const Tensor &v, Type element) {
  Tensor values = withShape(
      v, {weights.size(0), v.size(1), weights.size(3), v.size(3)}, "V");
  return convert(matmul(weights, shareHeads(convert(values, weights.element()),
                                            weights.size(1))),
                 element);
}

Tensor softCapped(Node &node, const Tensor &scores) {
  double cap = node.real("softcap", 0);
  return cap > 0 ? map(scores, [&](Scalar x) { return cap * tanh(x / cap); })
                 : scores;
}

Tensor addToScores(Node &node, size_t index, const Tensor &scores) {
  if (!node.has(index))
    return scores;
  requireBroadcast(node.input(index), scores.shape());
  return scores + node.input(index);
}

Tensor maskedSoftmax(const Tensor &scores, const Tensor &sink) {
  Tensor most = reduceMax(scores, 3);
  if (sink)
    most = map(most, sink, [](Scalar a, Scalar b) { return max(a, b); });
  most = map(most, [](Scalar x) { return select(x == -INFINITY, 0, x); });
  Tensor weights = exp(scores - most), sums = reduceSum(weights, 3);
  if (sink)
    sums = sums + exp(sink - most);
  // Any other sum is at least 1, so its inverse is finite.
  return weights *
         map(sums, [](Scalar sum) { return 1 / select(sum == 0, 1, sum); });
}

Tensor rotate(const Tensor &x, const Tensor &cos, const Tensor &sin,
              bool interleaved) {
  Dim half = cos.size(2), rotated = half * 2;
  requireAtMost(rotated, x.size(3),
                "{0} elements are to be rotated but a head has only {1}");
  auto forHeads = [&](const Tensor &angles) {
    Tensor own =
        unsqueeze(withShape(convert(angles, x.element()),
                            replaced(angles.shape(), 2, half), "a cache"),
                  1);
    requireBroadcast(own, replaced(x.shape(), 3, half));
    return own;
  };
  Tensor c = forHeads(cos), s = forHeads(sin);
  Tensor real = slice(x, 3, 0, half, interleaved ? 2 : 1),
         imaginary =
             slice(x, 3, interleaved ? 1 : half, half, interleaved ? 2 : 1);
  Tensor turned =
      reshape(stack({c * real - s * imaginary, s * real + c * imaginary},
                    interleaved ? 4 : 3),
              replaced(x.shape(), 3, rotated));
  return concat({turned, slice(x, 3, rotated, x.size(3) - rotated)}, 3);
}

Tensor anglesAt(const Tensor &cache, const Tensor &positions) {
  return gather(cache, 0, checkedIndices(positions, cache.size(0)));
}

} // namespace tenon::onnx
