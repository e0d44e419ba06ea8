// Tells which stages are contractions, and which way round to compute them.

#include "Kernels/Product.h"

using namespace mlir;

namespace tenon::tuned {
namespace {

/// The load behind any widening.
int loadBehind(const Stage &stage, int number) {
  while (
      stage.nodes[number].is<arith::ExtFOp, arith::ExtSIOp, arith::ExtUIOp>())
    number = stage.nodes[number].operands[0];
  return stage.nodes[number].isPlainLoad() ? number : -1;
}

/// The share of the peak that one way round can reach, roughly.
double merit(const Stage &stage, const Product &product) {
  const Access &right = stage.nodes[product.right].access;
  const Buffer &output = *stage.output();
  auto columns = double(typical(stage.loops[product.column].extent));
  double merit =
      columns / (std::ceil(columns / 8) * 8) * (columns <= 8 ? 0.7 : 1);
  merit += 0.01 * std::min(columns, 256.0) / 256;

  SmallVector<int> rows = stage.activeLoops(false);
  llvm::erase_if(rows, [&](int loop) { return right.loops() & maskOf(loop); });
  auto reuse = double(typical(stage.count(rows)));
  auto depth = double(typical(stage.count(stage.activeLoops(true))));
  // Packing at run time, and storing lane by lane, cost in proportion.
  if (!right.buffer->constant)
    merit *= reuse / (reuse + 8) * (hasWindow(stage, right) ? 0.4 : 0.8);
  bool isInnermost = stage.stores[0].access.address().step(product.column) == 1;
  if (!isInnermost)
    merit *= output.tensor ? depth / (depth + 24) : 0.99;
  return merit;
}

} // namespace

bool hasWindow(const Stage &stage, const Access &access) {
  uint64_t reduced = maskOf(stage.activeLoops(true));
  return llvm::any_of(access.indices, [&](const Linear &index) {
    return (index.loops() & reduced) && (index.loops() & ~reduced);
  });
}

std::optional<Product> Product::of(const Stage &stage) {
  int reduction = stage.reduction();
  if (reduction < 0 || stage.onlyIfNaN)
    return std::nullopt;
  const Node &sum = stage.nodes[reduction],
             &term = stage.nodes[sum.operands[0]];
  bool isReal = sum.reducesBy<arith::AddFOp>() && term.is<arith::MulFOp>() &&
                (sum.type.isF32() || sum.type.isF64());
  bool isInteger = sum.reducesBy<arith::AddIOp>() && term.is<arith::MulIOp>() &&
                   (sum.type.isInteger(32) || sum.type.isInteger(64));
  if (!isReal && !isInteger)
    return std::nullopt;
  int a = loadBehind(stage, term.operands[0]);
  int b = loadBehind(stage, term.operands[1]);
  if (a < 0 || b < 0)
    return std::nullopt;

  // Below this, plain vector loops do as well.
  double best = 0.2;
  std::optional<Product> chosen;
  for (auto [left, right] : {std::pair(a, b), std::pair(b, a)}) {
    const Access &packed = stage.nodes[right].access;
    if (int axis = packed.buffer->stripAxis; axis >= 0)
      return Product{left, right, *packed.indices[axis].asLoop()};
    for (int loop : stage.activeLoops(false)) {
      Product product{left, right, loop};
      if (!(packed.loops() & ~stage.nodes[left].access.loops() & maskOf(loop)))
        continue;
      // Unless the other side is reused too, a window would only be copied.
      if (hasWindow(stage, packed) &&
          !(stage.nodes[left].access.loops() & ~packed.loops()))
        continue;
      if (double value = merit(stage, product); value > best) {
        best = value;
        chosen = product;
      }
    }
  }
  return chosen;
}

bool isPackedProduct(const Stage &stage) {
  return llvm::any_of(stage.inputs(),
                      [](Buffer *buffer) { return buffer->stripAxis >= 0; });
}

Dim tiledCycles(const Stage &stage, int64_t lanes) {
  constexpr int64_t kEpilogueSteps = 8, kUnits = 2;
  return floorDiv(stage.count(stage.activeLoops(false)) *
                      (stage.count(stage.activeLoops(true)) + kEpilogueSteps),
                  kUnits * lanes);
}

} // namespace tenon::tuned
