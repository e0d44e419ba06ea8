// One loop is vectorised: the one along which the accesses are cheapest. If it
// is parallel, a tile of several vectors keeps its sums in registers and shares
// its loads; if it is a reduction, several partial sums hide the latency.

#include "Kernels/VectorLoops.h"

#include "Kernels/Iteration.h"
#include "Kernels/Math.h"
#include "Kernels/Tile.h"
#include "Kernels/Vectors.h"

using namespace mlir;

namespace tenon::tuned {
namespace {

/// A thread's item is about this long, so that finding it costs little.
constexpr int64_t kItemCycles = 2000;
constexpr int64_t kUnrolledTaps = 7;

class VectorLoops : public Work {
public:
  VectorLoops(Stage flat, const Target &target)
      : stage(std::move(flat)), reduction(stage.reduction()),
        nest(stage.activeLoops(false)), reduced(stage.activeLoops(true)),
        dependences(stage.dependences()), inTerm(stage.needs(reduction)) {
    sortByStep(nest, stage.stores[0].access.indices[0]);
    for (auto [number, node] : llvm::enumerate(stage.nodes))
      if (inTerm[number] && node.kind == Node::Kind::Load &&
          (!streamed || std::popcount(node.access.loops()) >
                            std::popcount(streamed->loops())))
        streamed = &node.access.indices[0];
    if (streamed)
      sortByStep(reduced, *streamed);
    chooseVectorLoop(target);
    chooseUnrolling(target);
    chooseItems();
  }

  Dim items() const override {
    if (nest.empty())
      return 1;
    return stage.count(ArrayRef(nest).take_front(cut)) * chunks();
  }

  Dim cycles() const override {
    int64_t inner = 0, outer = int64_t(stage.stores.size());
    for (auto [number, node] : llvm::enumerate(stage.nodes))
      (inTerm[number] ? inner : outer) += costOf(node);
    return floorDiv(stage.count(nest) * (stage.count(reduced) * inner + outer),
                    2 * std::max<int64_t>(lanes, 1));
  }

  void emitAll() override { emitNest(Tile(stage, vectorLoop, lanes), 0, {}); }

  void emit(Scalar begin, Scalar end) override {
    if (nest.empty())
      return emitAll();
    forLoop(begin, end, 1, [&](Scalar item) {
      Tile tile(stage, vectorLoop, lanes);
      Scalar part = item;
      if (cut > 0) {
        Scalar outer = item.asUnsigned() / chunks().scalar();
        part = item - outer * chunks().scalar();
        ArrayRef<int> loops = ArrayRef(nest).take_front(cut);
        for (auto [loop, counter] :
             llvm::zip(loops, delinearise(outer, stage, loops)))
          tile = tile.at(loop, counter);
      }
      Scalar first = part * chunk;
      emitLoop(tile, cut, {}, first,
               min(first + chunk, extent(nest[cut]).scalar()));
    });
  }

private:
  /// How many vectors or points a tile has along its two loops.
  struct Shape {
    int64_t vectors = 1, points = 1;
  };

  const Dim &extent(int loop) const { return stage.loops[loop].extent; }
  Dim chunks() const { return ceilDiv(extent(nest[cut]), chunk); }
  bool reducesLanes() const {
    return lanes && stage.loops[vectorLoop].isReduction;
  }

  /// A loop along which a load that is strided along `loop` is contiguous.
  int crossLoopFor(int loop, int64_t width) const {
    for (const Node &node : stage.nodes)
      if (reduction < 0 && node.isPlainLoad() &&
          node.access.indices[0].step(loop) != 0 &&
          !isLikelyUnit(node.access.indices[0].step(loop)))
        for (const auto &[other, step] : node.access.indices[0].terms)
          if (other != loop && step == 1 && typical(extent(other)) >= width)
            return other;
    return -1;
  }

  /// For one point of the parallel loops.
  double costAlong(int loop, int64_t width) const {
    double length = double(typical(extent(loop)));
    double share = std::ceil(length / double(width)) / length;
    double terms = double(typical(stage.count(reduced)));
    bool isReduced = stage.loops[loop].isReduction;
    int cross = crossLoopFor(loop, width);
    auto accessCost = [&](const Access &access, bool gathers) {
      Dim step = access.indices[0].step(loop);
      if (!gathers && (step == 0 || isLikelyUnit(step)))
        return 1.0;
      return !gathers && access.indices[0].step(cross) == 1
                 ? 4.0
                 : 1.5 * double(width);
    };
    double total = isReduced ? 8 : 0;
    for (auto [number, node] : llvm::enumerate(stage.nodes)) {
      double cost = double(costOf(node));
      if (node.kind == Node::Kind::Load)
        cost = accessCost(node.access,
                          llvm::any_of(node.operands, [&](int operand) {
                            return dependences[operand] & maskOf(loop);
                          }));
      total += inTerm[number] ? cost * terms * share
               : isReduced    ? double(costOf(node))
                              : cost * share;
    }
    for (const Store &store : stage.stores)
      total += isReduced ? 1
               : store.access.indices[0].step(loop) == 1
                   ? share
                   : 2.0 * double(width) * share;
    return total;
  }

  void chooseVectorLoop(const Target &target) {
    int64_t bytes = 1;
    double best = double(stage.stores.size());
    for (auto [number, node] : llvm::enumerate(stage.nodes)) {
      if (!node.type.isIndex())
        bytes = std::max(bytes, elementBytes(node.type));
      best += double(costOf(node) *
                     (inTerm[number] ? typical(stage.count(reduced)) : 1));
      // Such integers are not laid out in a vector as they are in memory.
      if (node.kind == Node::Kind::Load && isOddInteger(node.type))
        return;
    }
    if (isOddInteger(stage.output()->element))
      return;
    int64_t width = std::min<int64_t>(target.vectorBytes / bytes, 16);
    if (int strip = stage.stores[0].access.stripLoop; strip >= 0) {
      // As wide as the vectors that will read it, so that those are all
      // written.
      vectorLoop = strip;
      lanes = stage.output()->stripWidth() * target.vectorBytes / kStripBytes;
      return;
    }
    for (int loop : llvm::concat<int>(reduced, nest))
      if (double cost = costAlong(loop, width); cost <= best) {
        best = cost;
        vectorLoop = loop;
        lanes = width;
      }
  }

  static bool isOddInteger(Type type) {
    return type.isInteger() && !type.isInteger(1) &&
           type.getIntOrFloatBitWidth() != elementBytes(type) * 8;
  }

  void chooseUnrolling(const Target &target) {
    if (!lanes)
      return;
    int64_t accumulators = target.vectorRegisters / 2;
    if (reducesLanes()) {
      full.vectors = 4;
      reduced.erase(llvm::find(reduced, vectorLoop));
      reduced.push_back(vectorLoop);
      return;
    }
    nest.erase(llvm::find(nest, vectorLoop));
    if ((unrolledLoop = crossLoopFor(vectorLoop, lanes)) >= 0) {
      full.points = lanes;
      nest.erase(llvm::find(nest, unrolledLoop));
      nest.push_back(unrolledLoop);
    } else if (reduction >= 0 && !nest.empty() && isShared(nest.back())) {
      unrolledLoop = nest.back();
      full.points =
          evenShare(extent(unrolledLoop), std::min<int64_t>(accumulators, 8));
    } else if (reduction >= 0 ||
               llvm::any_of(stage.nodes, [](const Node &node) {
                 return costOf(node) >= kLongFunction;
               })) {
      full.vectors =
          evenShare(floorDiv(extent(vectorLoop), lanes), kInterleaved);
    }
    nest.push_back(vectorLoop);
  }

  /// Whether neighbours along `loop` load some of the same elements.
  bool isShared(int loop) const {
    for (auto [number, node] : llvm::enumerate(stage.nodes))
      if (inTerm[number] && node.isPlainLoad() &&
          (dependences[number] & maskOf(reduced)) &&
          !(dependences[number] & maskOf(loop)))
        return true;
    return !reduced.empty() && typical(extent(reduced.back())) <= kUnrolledTaps;
  }

  /// At most `limit`, and a divisor of `length` if a large one is.
  static int64_t evenShare(const Dim &length, int64_t limit) {
    if (!length.isConstant())
      return limit;
    for (int64_t share = limit; share * 2 > limit; --share)
      if (*length.constant() % share == 0)
        return share;
    return std::clamp<int64_t>(*length.constant(), 1, limit);
  }

  int64_t bundleOf(int loop) const {
    return loop == vectorLoop     ? lanes * full.vectors
           : loop == unrolledLoop ? full.points
                                  : 1;
  }

  /// Loops outside `cut` are flattened; it is cut in chunks; the rest run
  /// whole.
  void chooseItems() {
    if (nest.empty())
      return;
    double step =
        double(typical(cycles())) / double(typical(stage.count(nest)));
    cut = nest.size() - 1;
    for (; cut > 0 && step * double(typical(extent(nest[cut]))) < kItemCycles;
         --cut)
      step *= double(typical(extent(nest[cut])));
    // The tile's own loops cannot be flattened.
    if (unrolledLoop >= 0 && cut + 1 == nest.size())
      step *= double(typical(extent(nest[cut--])));
    // Two threads should not write to one cache line.
    int64_t unit = bundleOf(nest[cut]);
    unit = nest[cut] == vectorLoop ? std::lcm<int64_t>(unit, 16) : unit;
    chunk = llvm::alignTo(std::clamp(kItemCycles / step, 1.0, 1e6), unit);
  }

  void emitNest(const Tile &tile, size_t depth, Shape shape) {
    if (depth == nest.size())
      return emitTile(tile, shape);
    emitLoop(tile, depth, shape, indexConstant(0),
             extent(nest[depth]).scalar());
  }

  void emitLoop(const Tile &tile, size_t depth, Shape shape, Scalar begin,
                Scalar end) {
    int loop = nest[depth];
    bool isVector = loop == vectorLoop;
    int64_t count = isVector               ? full.vectors
                    : loop == unrolledLoop ? full.points
                                           : 1;
    forBundles(begin, end, extent(loop), isVector ? lanes : 0, count, {},
               [&](Scalar first, int64_t size, Value mask, const Values &) {
                 Tile inner = tile.at(loop, first);
                 if (isVector)
                   inner.mask = mask;
                 if (isVector || loop == unrolledLoop)
                   (isVector ? shape.vectors : shape.points) = size;
                 emitNest(inner, depth + 1, shape);
                 return Values();
               });
  }

  void emitTile(Tile tile, Shape shape) {
    if (reduction < 0 && unrolledLoop >= 0 && shape.points == lanes)
      tile.crossLoop = unrolledLoop;
    SmallVector<Steps> points;
    for (int64_t point : llvm::seq(shape.points))
      for (int64_t vector : llvm::seq(shape.vectors)) {
        Steps &steps = points.emplace_back(tile.origin());
        if (point)
          steps[unrolledLoop] = point;
        if (vector)
          steps[vectorLoop] = vector * lanes;
      }
    if (reduction >= 0)
      reduce(tile, points);
    std::vector<Tile::Point> all;
    for (const Steps &steps : points)
      all.push_back({&tile, steps});
    Tile::storeTogether(all);
  }

  void reduce(Tile &tile, ArrayRef<Steps> points) {
    const Node &node = stage.nodes[reduction];
    // What no round changes is computed once, if there are registers for it.
    for (int number = 0; number < reduction && points.size() == 1; ++number)
      if (inTerm[number] && !(dependences[number] & maskOf(reduced)))
        tile.value(number, points[0]);
    Scalar identity = create<arith::ConstantOp>(identityOf(node)).getResult();
    Values sums(reducesLanes() ? full.vectors : points.size(),
                splat(identity, lanes));
    sums = accumulate(tile, 0, points, sums);
    if (reducesLanes())
      sums = {reduceLanes(sums)};
    for (auto [steps, sum] : llvm::zip(points, sums))
      tile.bind(reduction, steps, sum);
  }

  Scalar reduceLanes(Values sums) const {
    const Node &node = stage.nodes[reduction];
    for (size_t half = sums.size() / 2; half; half /= 2)
      for (size_t index : llvm::seq(half))
        sums[index] = combine(node, sums[index], sums[index + half]);
    Value sum = sums[0];
    for (int64_t half = lanes / 2; half; half /= 2) {
      Scalar low = lanesOf(sum, 0, half);
      sum = combine(node, low, lanesOf(sum, half, half));
    }
    return create<vector::ExtractOp>(sum, 0).getResult();
  }

  Value addTerm(Tile &tile, const Steps &steps, Scalar sum) const {
    const Node &node = stage.nodes[reduction],
               &term = stage.nodes[node.operands[0]];
    Scalar next;
    if (node.reducesBy<arith::AddFOp>() && term.is<arith::MulFOp>()) {
      Scalar factor = splat(tile.value(term.operands[0], steps), lanes);
      next = multiplyAdd(
          factor, splat(tile.value(term.operands[1], steps), lanes), sum);
    } else {
      next = combine(node, sum, tile.value(node.operands[0], steps));
    }
    return tile.mask && reducesLanes() ? select(tile.mask, next, sum) : next;
  }

  Values accumulate(Tile tile, size_t depth, ArrayRef<Steps> points,
                    Values sums) {
    if (depth == reduced.size()) {
      for (auto [steps, sum] : llvm::zip(points, sums))
        sum = addTerm(tile, steps, sum);
      return sums;
    }
    int loop = reduced[depth];
    Scalar zero = indexConstant(0), length = extent(loop).scalar();
    if (loop == vectorLoop)
      return forBundles(
          zero, length, extent(loop), lanes, full.vectors, sums,
          [&](Scalar first, int64_t count, Value mask, Values sums) {
            Tile inner = tile.at(loop, first);
            inner.mask = mask;
            Steps steps = points[0];
            for (int64_t index = 0; index < count;
                 ++index, steps[loop] += lanes)
              sums[index] = addTerm(inner, steps, sums[index]);
            return sums;
          });
    std::optional<int64_t> taps = extent(loop).constant();
    if (depth + 1 < reduced.size() || !taps || taps > kUnrolledTaps)
      return forLoop(zero, length, 1, sums, [&](Scalar counter, Values sums) {
        return accumulate(tile.at(loop, counter), depth + 1, points,
                          std::move(sums));
      });
    // Point by point, so that a window's loads are soon dead.
    tile = tile.at(loop, zero);
    for (auto [point, sum] : llvm::zip(points, sums)) {
      keepOrder();
      for (Steps steps = point; steps[loop] < *taps; ++steps[loop])
        sum = addTerm(tile, steps, sum);
    }
    return sums;
  }

  Stage stage;
  int reduction;
  /// The parallel loops and the reduced ones, outermost first.
  SmallVector<int> nest, reduced;
  std::vector<uint64_t> dependences;
  std::vector<bool> inTerm;
  /// The reduction's load that depends on the most loops.
  const Linear *streamed = nullptr;
  int vectorLoop = -1, unrolledLoop = -1;
  int64_t lanes = 0;
  Shape full;
  size_t cut = 0;
  int64_t chunk = 1;
};

} // namespace

std::unique_ptr<Work> planVectorLoops(Stage stage, const Target &target) {
  return std::make_unique<VectorLoops>(std::move(stage), target);
}

} // namespace tenon::tuned
