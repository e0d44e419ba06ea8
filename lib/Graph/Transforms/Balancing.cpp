// Prepares a product for Winograd's inner product, which Kernels/PairedRows.h
// describes. That adds weights to inputs, so both must be of one magnitude. The
// weights get a power of two for each step of the depth and one for each
// column, which leave them near 1; the first move to the left operand, and the
// second to the epilogue. That changes no bit of a plain sum, and makes the
// pairs' error independent of the units of any feature or result.

#include "Graph/Transforms/Steps.h"

#include "Graph/Analysis/Costs.h"
#include "Graph/IR/Formula.h"
#include "Support/Parallel.h"

#include <random>

using namespace mlir;

namespace tenon::tuned {
namespace {

using namespace cost::paired;

constexpr int64_t kWidth = kStripBytes / sizeof(float);
/// Scales stay within so many octaves of 1, so that their products are normal.
constexpr int kMostOctaves = 60;

MutableArrayRef<float> floatsOf(const Elements &elements) {
  return {reinterpret_cast<float *>(elements.mutableData()),
          elements.bytes / sizeof(float)};
}

/// The weights of one left operand, as [strip, depth, column].
struct Matrix {
  ArrayRef<float> weights;
  int64_t depth;
  // The results, of which the last two have an element for each column.
  MutableArrayRef<float> balanced, depthScales, columnScales, pairSums;

  /// Gives false if pairs would lose accuracy that such weights are chosen for.
  bool balance() const {
    if (!scaleDepth())
      return false;
    std::atomic<int64_t> small = 0;
    forEachInParallel(strips(),
                      [&](int64_t strip) { small += scaleColumns(strip); });
    // In a filter bank or a permutation, a result must not see the rounding
    // errors of the large inputs that it leaves out.
    auto used = [](ArrayRef<float> scales) {
      return double(std::ssize(scales) - llvm::count(scales, 0));
    };
    return double(small) <= kMostSmall * used(depthScales) * used(columnScales);
  }

private:
  int64_t strips() const { return std::ssize(weights) / depth / kWidth; }
  int64_t startOf(int64_t strip, int64_t step) const {
    return (strip * depth + step) * kWidth;
  }

  /// By the mean of each step's exponents, which the columns' own magnitudes
  /// shift alike for all steps. Gives false unless the weights are finite, and
  /// not all whole numbers, whose sums are expected to be exact.
  bool scaleDepth() const {
    // Signs at random keep the products within a pair from adding up, as they
    // would after a ReLU.
    std::minstd_rand signs;
    int32_t highest = 0, fractions = 0;
    for (auto [step, scale] : llvm::enumerate(depthScales)) {
      int64_t total = 0, count = 0;
      for (int64_t strip : llvm::seq(strips()))
        for (float weight : weights.slice(startOf(strip, step), kWidth)) {
          int32_t exponent = std::bit_cast<int32_t>(weight) >> 23 & 255;
          highest = std::max(highest, exponent);
          total += exponent;
          count += weight != 0;
          fractions |= std::abs(weight) + 0x1p23f - 0x1p23f != std::abs(weight);
        }
      int octave = count ? int(llvm::divideNearest(total, count)) - 127 : 0;
      scale = count ? std::ldexp(signs() >> 15 & 1 ? -1.f : 1.f,
                                 std::max(octave, -kMostOctaves))
                    : 0;
    }
    return fractions && highest < 127 + kMostOctaves;
  }

  /// By their root mean square. Gives how many weights are small beside that.
  int64_t scaleColumns(int64_t strip) const {
    std::array<double, kWidth> squares{}, pairs{};
    std::array<float, kWidth> inverses;
    for (int64_t step : llvm::seq(depth)) {
      float inverse = depthScales[step] ? 1 / depthScales[step] : 0;
      const float *from = &weights[startOf(strip, step)];
      float *to = &balanced[startOf(strip, step)];
      for (int64_t column = 0; column < kWidth; ++column) {
        to[column] = from[column] * inverse;
        squares[column] += double(to[column]) * to[column];
      }
    }
    for (auto [column, total] : llvm::enumerate(squares)) {
      int octave =
          total ? int(std::lround(std::log2(total / double(depth)) / 2)) : 0;
      inverses[column] = std::ldexp(1.f, -std::max(octave, -kMostOctaves));
      columnScales[strip * kWidth + column] = total ? 1 / inverses[column] : 0;
    }
    int64_t small = 0;
    for (int64_t step : llvm::seq(depth)) {
      float *own = &balanced[startOf(strip, step)];
      for (int64_t column = 0; column < kWidth; ++column) {
        own[column] *= inverses[column];
        small += depthScales[step] != 0 && squares[column] != 0 &&
                 std::abs(own[column]) < kSmall;
      }
      if (step % kSteps == 1)
        for (int64_t column = 0; column < kWidth; ++column)
          pairs[column] += double(own[column - kWidth]) * own[column];
    }
    llvm::copy(pairs, &pairSums[strip * kWidth]);
    return small;
  }
};

/// Whether the multiplications that pairs save outweigh balancing each row.
bool pays(const Stage &stage) {
  FlatStage flat = FlatStage::of(stage);
  const FlatAccess &left = flat.nodes[flat.factorLoad(0)].access,
                   &right = flat.nodes[flat.factorLoad(1)].access;
  SmallVector<int> depth = flat.reductionLoops(), rows, columns;
  sortByStep(depth, right.address);
  for (int loop : flat.parallelLoops())
    if (!(left.loops() & right.loops() & maskOf(loop)))
      (right.loops() & maskOf(loop) ? columns : rows).push_back(loop);
  if (left.step(depth.back()) != 1 || typical(flat.count(rows)) < kLeastRows)
    return false;
  // Pairs need panels of two strips or three, so they may pad more columns.
  int64_t run = typical(flat.extent(depth.back())),
          count = typical(flat.extent(stage.product->column));
  double padding = double(std::min(llvm::alignTo(count, 2 * kWidth),
                                   llvm::alignTo(count, 3 * kWidth))) /
                   double(llvm::alignTo(count, kWidth));
  auto steps = double(typical(flat.count(depth))),
       copied = steps * double(llvm::alignTo(run, kWidth)) / double(run),
       width = double(typical(flat.count(columns)));
  return (kPlain - kPaired * padding) * steps * width >
         kRow + kElement * copied + kColumn * width;
}

void balance(Graph &graph, Stage &stage) {
  Access weights = stage.right();
  Buffer &right = *weights.buffer;
  // The axes are those that the left operand has too, then other columns, the
  // depth, and the columns along the strips.
  int firstOfDepth = right.strips->before;
  Access depthScales{graph.addBuffer(right.element, {})},
      columnScales{graph.addBuffer(right.element, {})};
  int64_t matrices = 1, depth = 1;
  for (auto [axis, index, size] :
       llvm::enumerate(weights.indices, right.shape)) {
    bool isColumn = int(axis) == right.strips->axis,
         isDepth = !isColumn && int(axis) >= firstOfDepth,
         isShared = !isDepth && (index.loops() & stage.left().loops());
    if (isShared && product(columnScales.buffer->shape) != matrices)
      return;
    if (isDepth || isShared) {
      (isDepth ? depth : matrices) *= *size.constant();
      depthScales.buffer->shape.push_back(size);
      depthScales.indices.push_back(index);
    }
    if (!isDepth) {
      columnScales.buffer->shape.push_back(
          isColumn ? ceilDiv(size, kWidth) * kWidth : size);
      columnScales.indices.push_back(index);
    }
  }

  Elements balanced = Elements::allocate(right.constant->bytes),
           byStep = Elements::allocate(matrices * depth * sizeof(float)),
           byColumn = Elements::allocate(balanced.bytes / depth),
           pairSums = Elements::allocate(byColumn.bytes);
  for (int64_t matrix : llvm::seq(matrices)) {
    auto own = [&](const Elements &all) {
      size_t length = floatsOf(all).size() / matrices;
      return floatsOf(all).slice(matrix * length, length);
    };
    if (!Matrix{own(*right.constant), depth, own(balanced), own(byStep),
                own(byColumn), own(pairSums)}
             .balance())
      return;
  }
  right.constant = balanced;
  depthScales.buffer->constant = byStep;
  columnScales.buffer->constant = byColumn;
  stage.product->pairSums =
      graph.addBuffer(right.element, columnScales.buffer->shape);
  stage.product->pairSums->constant = pairSums;

  int old = stage.reduction();
  Node sum = stage.nodes[old];
  sum.isBalanced = true;
  Formula left = load(stage, Access(stage.left())) * load(stage, depthScales);
  sum.operands = {(left * load(stage, weights)).node};
  stage.replace(
      old, (Formula{&stage, stage.add(sum)} * load(stage, columnScales)).node);
}

} // namespace

void balanceProducts(Graph &graph) {
  if (!graph.preferences.pairsProducts)
    return;
  // An embedding table may lie in a product's strips.
  DenseMap<const char *, int> readers;
  for (const Stage &stage : graph.stages)
    for (Buffer *input : stage.inputs())
      if (input->constant)
        ++readers[input->constant->data];
  for (Stage &stage : graph.stages) {
    if (!stage.isProduct(Product::Packing::Strips) || stage.onlyIfNaN ||
        !stage.hasPlainFactors())
      continue;
    const Node &sum = stage.nodes[stage.reduction()];
    Buffer *weights = stage.right().buffer;
    if (sum.type.isF32() && !sum.hasLocalError && weights->constant &&
        readers[weights->constant->data] == 1 && pays(stage))
      balance(graph, stage);
  }
}

} // namespace tenon::tuned
