// Fourier transforms, as matrix products in f64, and their windows.
#include "Builder/Activation.h"
#include "Builder/Control.h"
#include "Builder/Indexing.h"
#include "Conversion/ONNXToLinalg/Families.h"

#include <numbers>

using namespace mlir;

namespace tenon::onnx {
namespace {

constexpr double kTurn = 2 * std::numbers::pi;

Scalar real(Scalar x) { return cast(x, builder().getF64Type()); }

/// `[length, 2]`.
Tensor rootsOfUnity(const Dim &length, bool inverse) {
  return generate({length, 2}, builder().getF64Type(), [&](Position at) {
    Scalar angle =
        real(at[0]) * (inverse ? kTurn : -kTurn) / real(length.scalar());
    return select(at[1] == 0, apply<math::CosOp>(angle),
                  apply<math::SinOp>(angle));
  });
}

Tensor inOneStep(const Tensor &x, const Dim &length, bool inverse,
                 bool onesided = false) {
  Type f64 = builder().getF64Type();
  Dim bins = floorDiv(length, 2) + 1;
  bool toReal = inverse && onesided;
  Dim used = min(x.size(-2), toReal ? bins : length),
      outputs = onesided && !inverse ? bins : length;
  Scalar n = max(length, 1).scalar();
  Tensor roots = rootsOfUnity(max(length, 1), inverse);
  Tensor matrix = generate(
      {used, x.size(-1), outputs, toReal ? 1 : 2}, f64, [&](Position at) {
        Scalar entry = roots.at({at[0] * at[2] % n, at[1] ^ at[3]});
        entry = select(at[1] > at[3], -entry, entry);
        // Each bin but the two ends also stands for its mirror image.
        if (toReal)
          entry = select(at[0] == 0 || at[0] * 2 == n, entry, entry * 2);
        return inverse ? entry / real(n) : entry;
      });
  ArrayRef<Dim> batch = ArrayRef(x.shape()).drop_back(2);
  Dim depth = used * x.size(-1);
  Tensor y = matmul(
      reshape(convert(slice(x, -2, 0, used), f64), join<Dim>(batch, depth)),
      reshape(matrix, {depth, outputs * matrix.size(3)}));
  return reshape(y, join<Dim>(batch, outputs, matrix.size(3)));
}

/// The largest divisor up to the square root.
Dim middleDivisor(const Dim &number) {
  if (std::optional<int64_t> known = number.constant()) {
    auto divisor = int64_t(std::sqrt(*known));
    while (*known % divisor)
      --divisor;
    return divisor;
  }
  Scalar n = max(number, 1).scalar();
  Values found = whileLoop(
      {toIndex(cast(sqrt(real(n)), builder().getI64Type()))},
      [&](Values divisor) { return n % divisor[0] != 0; },
      [](Values divisor) -> Values { return {Scalar(divisor[0]) - 1}; });
  return max(Dim::of(found[0]), 1);
}

/// One step of Cooley and Tukey's: the samples as a matrix are transformed down
/// its columns, turned, and transformed along its rows.
Tensor inTwoSteps(const Tensor &x, const Dim &length, bool inverse,
                  bool onesided) {
  Type f64 = builder().getF64Type();
  ArrayRef<Dim> batch = ArrayRef(x.shape()).drop_back(2);
  Dim rows = middleDivisor(length), columns = floorDiv(length, rows),
      bins = floorDiv(length, 2) + 1, count = product(batch);
  bool toReal = inverse && onesided;
  Tensor given = slice(x, -2, 0, min(x.size(-2), toReal ? bins : length));
  given = reshape(convert(given, f64), {count, given.size(-2), x.size(-1)});
  given = pad(given, {0, 0, 0}, {0, length - given.size(1), 2 - x.size(-1)}, 0);
  Tensor matrix = generate({count, columns, rows, 2}, f64, [&](Position at) {
    Scalar sample = at[2] * columns.scalar() + at[1];
    Scalar isMirrored = sample >= bins.scalar() && toReal;
    Scalar part = given.at(
        {at[0], select(isMirrored, length.scalar() - sample, sample), at[3]});
    return select(isMirrored && at[3] == 1, -part, part);
  });
  Tensor half = inOneStep(matrix, rows, inverse),
         roots = rootsOfUnity(length, inverse);
  Tensor turned = generate({count, rows, columns, 2}, f64, [&](Position at) {
    auto term = [&](int64_t part) {
      return half.at({at[0], at[2], at[1], indexConstant(part)}) *
             roots.at({at[1] * at[2], at[3] ^ part});
    };
    return term(0) + select(at[3] == 0, -term(1), term(1));
  });
  Tensor y = reshape(moveAxis(inOneStep(turned, columns, inverse), 1, 2),
                     join<Dim>(batch, length, 2));
  return toReal ? slice(y, -1, 0, 1) : onesided ? slice(y, -2, 0, bins) : y;
}

/// `x` is `[..., samples, 1 or 2]`, the last axis holding real and imaginary
/// parts. It is cut or filled with zeros to `length`.
Tensor fourier(const Tensor &x, const Dim &length, bool inverse,
               bool onesided) {
  requireAtMost(1, length, "the transform has length {1}");
  requireAtMost(length, INT32_MAX,
                "the transform has length {0}, and the limit is {1}");
  requireAtMost(x.size(-1), 2,
                "the last axis has size {0}, and has to have 1 or 2");
  constexpr int64_t kShort = 512;
  return length.constant().value_or(INT64_MAX) <= kShort
             ? inOneStep(x, length, inverse, onesided)
             : inTwoSteps(x, length, inverse, onesided);
}

Tensor dft(Node &node) {
  Tensor x = node.inputOfAtLeast(0, 2);
  if (node.has(2))
    requireEqual(node.input(2).count(), 1,
                 "there are {0} axes where one is needed");
  int64_t axis = node.has(2) ? normalizeAxis(node.constants(2)[0], x.rank())
                             : node.axis("axis", node.opset() < 20 ? 1 : -2);
  if (axis == x.rank() - 1)
    fail(
        "the last axis holds the parts of a number, and cannot be transformed");
  bool inverse = node.flag("inverse"), onesided = node.flag("onesided");
  Dim length = node.has(1)           ? node.dim(1)
               : inverse && onesided ? (x.size(axis) - 1) * 2
                                     : x.size(axis);
  return convert(
      moveAxis(fourier(moveAxis(x, axis, -2), length, inverse, onesided), -2,
               axis),
      x.element());
}

Tensor stft(Node &node) {
  Tensor signal = node.input(0).rank() == 2 ? unsqueeze(node.input(0), 2)
                                            : node.input(0, 3);
  Dim step = node.dim(1), length = node.has(3)   ? node.dim(3)
                                   : node.has(2) ? node.input(2, 1).size(0)
                                                 : signal.size(1);
  requireAtMost(1, min(step, length),
                "the frames' step and length have to be positive");
  requireAtMost(length, signal.size(1),
                "a frame has length {0} but the signal only {1}");
  Dim frames = floorDiv(signal.size(1) - length, step) + 1;
  Tensor framed = generate({signal.size(0), frames, length, signal.size(2)},
                           builder().getF64Type(), [&](Position at) {
                             return signal.at(
                                 {at[0], at[1] * step.scalar() + at[2], at[3]});
                           });
  if (node.has(2))
    framed = framed *
             unsqueeze(convert(withShape(node.input(2), {length}, "the window"),
                               framed.element()),
                       1);
  return convert(fourier(framed, length, false, node.flag("onesided", true)),
                 signal.element());
}

Tensor cosineWindow(Node &node, double a0, double a1, double a2) {
  Dim size = asSize(node.dim(0)),
      period = node.flag("periodic", true) ? size : size - 1;
  Tensor window = generate({size}, builder().getF64Type(), [&](Position at) {
    Scalar angle = real(at[0]) * kTurn / real(period.scalar());
    return a0 - a1 * apply<math::CosOp>(angle) +
           a2 * apply<math::CosOp>(2 * angle);
  });
  return convert(window, node.type("output_datatype", builder().getF32Type()));
}

Tensor hammingWindow(Node &node) {
  bool old = node.opset() < 29;
  return cosineWindow(node, node.real("alpha", old ? 25.0 / 46 : 0.54),
                      node.real("beta", old ? 21.0 / 46 : 0.46), 0);
}

Tensor melWeightMatrix(Node &node) {
  Dims sizes = asShape({node.dim(0), node.dim(1)});
  // The mel scale, but for a constant factor.
  auto mel = [&](size_t index) {
    return log1p(real(onlyElement(node.input(index))) / 700);
  };
  Scalar low = mel(3), step = (mel(4) - low) / real((sizes[0] + 2).scalar());
  Tensor edges =
      generate({sizes[0] + 2}, builder().getF64Type(), [&](Position at) {
        return floor(real((sizes[1] + 1).scalar()) * 700 *
                     expm1(low + real(at[0]) * step) /
                     real(node.dim(2).scalar()));
      });
  Tensor triangles = generate(
      {floorDiv(sizes[1], 2) + 1, sizes[0]}, edges.element(), [&](Position at) {
        Scalar bin = real(at[0]), left = edges.at(at[1]),
               peak = edges.at(at[1] + 1), right = edges.at(at[1] + 2);
        return select(bin == peak, 1,
                      select(bin <= left || bin >= right, 0,
                             select(bin < peak, (bin - left) / (peak - left),
                                    (right - bin) / (right - peak))));
      });
  return convert(triangles,
                 node.type("output_datatype", builder().getF32Type()));
}

} // namespace

Lowerings signalLowerings() {
  return {
      {"BlackmanWindow",
       [](Node &node) { return cosineWindow(node, 0.42, 0.5, 0.08); }},
      {"DFT", dft},
      {"HammingWindow", hammingWindow},
      {"HannWindow",
       [](Node &node) { return cosineWindow(node, 0.5, 0.5, 0); }},
      {"MelWeightMatrix", melWeightMatrix},
      {"STFT", stft},
  };
}

} // namespace tenon::onnx
