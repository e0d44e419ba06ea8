// One loop is vectorised: the one along which the accesses are cheapest. If it
// is parallel, a tile of several vectors keeps its sums in registers and shares
// its loads. If it is a reduction, several partial sums hide the latency.

#include "Graph/Schedule/Plan.h"

#include "Graph/Analysis/Costs.h"

using namespace mlir;

namespace tenon::tuned {
namespace {

using namespace cost::loops;

/// An integer such as i4 or i48, which a vector packs tighter than memory does.
bool isOddInteger(Type type) {
  return type.isInteger() && !type.isInteger(1) &&
         type.getIntOrFloatBitWidth() != elementBytes(type) * 8;
}

/// At most `limit`, and a divisor of `length` if one is over half the limit.
int64_t evenShare(const Dim &length, int64_t limit) {
  if (!length.isConstant())
    return limit;
  for (int64_t share = limit; share * 2 > limit; --share)
    if (*length.constant() % share == 0)
      return share;
  return std::clamp<int64_t>(*length.constant(), 1, limit);
}

void moveToBack(SmallVectorImpl<int> &loops, int loop) {
  llvm::erase(loops, loop);
  loops.push_back(loop);
}

class Planner {
public:
  Planner(const FlatStage &stage, const Target &target)
      : stage(stage), target(target), reduces(stage.reduction() >= 0),
        dependences(stage.dependences()),
        inTerm(stage.needs(stage.reduction())) {}

  LoopsPlan run() {
    orderLoops();
    chooseVectorLoop();
    if (plan.lanes) {
      chooseTile();
      // AVX-512's masks cost nothing.
      plan.overlapsTail = target.vectorBytes < 64 && !target.prefersSmallCode &&
                          mayRepeatResults();
    }
    if (!plan.reduced.empty() && plan.reduced.back() != plan.vectorLoop &&
        !sharesOffsets())
      plan.unrollsReduction =
          stage.extent(plan.reduced.back()).constant().value_or(INT64_MAX) <=
          kUnrolledTaps;
    if (!plan.parallel.empty())
      chooseTasks();
    else if (!plan.reduced.empty())
      chooseParts();
    return plan;
  }

private:
  /// Parallel loops follow the result through memory, and reduction loops the
  /// largest load.
  void orderLoops() {
    plan.parallel = stage.parallelLoops();
    plan.reduced = stage.reductionLoops();
    sortByStep(plan.parallel, stage.result().address);
    for (auto [number, node] : llvm::enumerate(stage.nodes))
      if (inTerm[number] && node.kind == Node::Kind::Load &&
          (!largest || std::popcount(node.access.loops()) >
                           std::popcount(largest->loops())))
        largest = &node.access;
    if (largest)
      sortByStep(plan.reduced, largest->address);
  }

  /// If a load is strided along `loop`: another loop along which it is
  /// contiguous for a whole vector, so that it can be transposed. Otherwise -1.
  int contiguousAcross(int loop, int64_t lanes) const {
    for (const FlatNode &node : stage.nodes)
      if (!reduces && node.isPlainLoad() && node.access.step(loop) != 0 &&
          !isLikelyUnit(node.access.step(loop)))
        for (const auto &[other, step] : node.access.address.terms)
          if (other != loop && step == 1 &&
              typical(stage.extent(other)) >= lanes)
            return other;
    return -1;
  }

  /// The short loop that fills the gaps between the results along `loop`, or
  /// -1.
  int interleavedWith(int loop) const {
    for (const auto &[other, step] : stage.result().address.terms)
      if (step == 1 && other != loop && stage.stores.size() == 1 &&
          stage.result().step(loop) == stage.extent(other) &&
          stage.extent(other).constant().value_or(INT64_MAX) <=
              kMostShuffledStep)
        return other;
    return -1;
  }

  /// What one result costs with vectors along `loop`.
  double costAlong(int loop, int64_t lanes) const {
    double length = double(typical(stage.extent(loop)));
    double vectorsInStep = std::ceil(length / double(lanes)) / length;
    double terms = double(typical(stage.count(plan.reduced)));
    bool isReduced = stage.loops[loop].isReduction;
    int across = contiguousAcross(loop, lanes);
    auto loadCost = [&](const FlatNode &load) {
      bool gathers = llvm::any_of(load.operands, [&](int operand) {
        return dependences[operand] & maskOf(loop);
      });
      Dim step = load.access.step(loop);
      if (!gathers && (step == 0 || isLikelyUnit(step)))
        return 1.0;
      if (!gathers && isShuffledStep(step, lanes))
        return double(2 * *step.constant() - 1);
      return !gathers && load.access.step(across) == 1
                 ? kTransposedLoad
                 : kLaneLoad * double(lanes);
    };
    // After a reduction along the vectors, the epilogue is scalar.
    double total = isReduced ? kCombiningLanes : 0;
    for (auto [number, node] : llvm::enumerate(stage.nodes)) {
      double own =
          node.kind == Node::Kind::Load ? loadCost(node) : double(costOf(node));
      total += inTerm[number] ? own * terms * vectorsInStep
               : isReduced    ? double(costOf(node))
                              : own * vectorsInStep;
    }
    for (const FlatStage::Store &store : stage.stores)
      total += isReduced                      ? 1
               : store.access.step(loop) == 1 ? vectorsInStep
               : interleavedWith(loop) >= 0
                   ? kInterleavedStore * vectorsInStep
                   : kLaneStore * double(lanes) * vectorsInStep;
    return total;
  }

  /// As many as the widest vector allows. What does not vary along the loop,
  /// such as the i64 that picks a row, stays a scalar.
  int64_t lanesAlong(int loop) const {
    int64_t widestBytes = elementBytes(stage.output()->element);
    for (auto [node, loops] : llvm::zip(stage.nodes, dependences))
      if (!node.type.isIndex() &&
          (!node.type.isInteger(64) || (loops & maskOf(loop)) ||
           node.kind == Node::Kind::Reduce))
        widestBytes = std::max(widestBytes, elementBytes(node.type));
    return std::min(target.vectorBytes / widestBytes, kMostLanes);
  }

  void chooseVectorLoop() {
    // The cost to beat is that of scalar code.
    double best = double(stage.stores.size());
    for (auto [number, node] : llvm::enumerate(stage.nodes)) {
      best += double(costOf(node) *
                     (inTerm[number] ? typical(stage.count(plan.reduced)) : 1));
      if (node.kind == Node::Kind::Load && isOddInteger(node.type))
        return;
    }
    if (isOddInteger(stage.output()->element))
      return;
    if (int loop = stage.result().stripLoop; loop >= 0) {
      // The product reads whole vectors from the strips, even past the last
      // column. With the same width here, all that it reads is written.
      plan.vectorLoop = loop;
      plan.lanes =
          stage.output()->strips->width * target.vectorBytes / kStripBytes;
      return;
    }
    for (int loop : llvm::concat<int>(plan.reduced, plan.parallel))
      if (double own = costAlong(loop, lanesAlong(loop)); own <= best) {
        best = own;
        plan.vectorLoop = loop;
        plan.lanes = lanesAlong(loop);
      }
  }

  /// Whether neighbours along `loop` load some of the same elements: weights
  /// that do not depend on it, or overlapping windows.
  bool sharesLoads(int loop) const {
    for (auto [number, node] : llvm::enumerate(stage.nodes))
      if (inTerm[number] && node.isPlainLoad() &&
          (dependences[number] & maskOf(plan.reduced)) &&
          !(dependences[number] & maskOf(loop)))
        return true;
    return !plan.reduced.empty() &&
           typical(stage.extent(plan.reduced.back())) <= kUnrolledTaps;
  }

  /// Whether the tile's points gather lane by lane at the same offsets. Those
  /// of one step already fill the general registers.
  bool sharesOffsets() const {
    if (plan.pointLoop < 0)
      return false;
    for (auto [number, node] : llvm::enumerate(stage.nodes))
      if (inTerm[number] && node.kind == Node::Kind::Load)
        for (int offset : node.operands)
          if ((dependences[offset] & maskOf(plan.vectorLoop)) &&
              !(dependences[offset] & maskOf(plan.pointLoop)))
            return true;
    return false;
  }

  /// A parallel loop, and the short reduction loop that goes along it.
  struct Slide {
    int step, tap;
  };

  /// Those of a window whose neighbours overlap, the nearest in memory first.
  /// Its vectors must run along another axis.
  SmallVector<Slide, 2> findSlides() const {
    SmallVector<Slide, 2> slides;
    if (!largest || largest->step(plan.vectorLoop) != 1)
      return slides;
    for (int tap : llvm::reverse(plan.reduced))
      for (int step : plan.parallel) {
        std::optional<Dim> stride =
            largest->step(tap) == 0
                ? std::nullopt
                : exactQuotient(largest->step(step), largest->step(tap));
        int64_t taps = stage.extent(tap).constant().value_or(0);
        if (stride && stride->constant() > 0 && stride->constant() < taps &&
            taps <= kUnrolledTaps)
          slides.push_back({step, tap});
      }
    return slides;
  }

  /// Whether to take one vector of channels down the image before the next. Its
  /// weights and the window's rows then stay in L1, where those of all channels
  /// would not. That uses little of each pixel at a time, so the image must be
  /// in L2.
  bool isBetterByColumns(const Slide &down) const {
    int64_t rowBytes = magnitudeOf(largest->step(down.tap)) *
                       elementBytes(largest->buffer->element),
            taps = typical(stage.extent(down.tap));
    return plan.parallel.size() > 2 && down.step != plan.pointLoop &&
           typical(stage.extent(plan.vectorLoop)) >=
               kLeastColumns * plan.lanes &&
           rowBytes * taps > target.l1Bytes / kWindowL1Parts &&
           rowBytes * typical(stage.extent(down.step)) <=
               target.l2Bytes / kImageL2Parts;
  }

  /// Whether a whole vector may start anywhere, and computing a result twice
  /// gives the same.
  bool mayRepeatResults() const {
    return !stage.loops[plan.vectorLoop].isReduction &&
           !exactQuotient(stage.extent(plan.vectorLoop), plan.lanes) &&
           stage.extent(plan.vectorLoop).constant().value_or(INT64_MAX) >
               plan.lanes &&
           !stage.output()->initial && !stage.output()->strips &&
           llvm::none_of(stage.nodes, [&](const FlatNode &node) {
             return node.access.buffer == stage.output() ||
                    node.access.stripLoop >= 0;
           });
  }

  /// Whether it does little but read a long run of memory.
  bool isLight() const {
    uint64_t along = maskOf(plan.vectorLoop);
    int64_t varying = 0;
    for (auto [node, loops] : llvm::zip(stage.nodes, dependences)) {
      varying += (loops & along) != 0;
      if (node.kind == Node::Kind::Load &&
          (magnitudeOf(node.access.step(plan.vectorLoop)) > 1 ||
           llvm::any_of(node.operands, [&](int offset) {
             return dependences[offset] & along;
           })))
        return false;
    }
    return varying <= kLightNodes && !stage.isFill() &&
           !target.prefersSmallCode &&
           typical(stage.extent(plan.vectorLoop)) >=
               4 * kLightVectors * plan.lanes;
  }

  void chooseTile() {
    if (stage.loops[plan.vectorLoop].isReduction) {
      plan.vectors = kPartialSums;
      return moveToBack(plan.reduced, plan.vectorLoop);
    }
    llvm::erase(plan.parallel, plan.vectorLoop);
    SmallVector<Slide, 2> slides;
    if (int loop = interleavedWith(plan.vectorLoop); loop >= 0) {
      plan.pointLoop = loop;
      plan.points = *stage.extent(loop).constant();
      plan.interleaves = true;
      moveToBack(plan.parallel, loop);
    } else if (int loop = contiguousAcross(plan.vectorLoop, plan.lanes);
               loop >= 0) {
      plan.pointLoop = loop;
      plan.points = plan.lanes;
      plan.transposes = true;
      moveToBack(plan.parallel, loop);
    } else if (reduces && !plan.parallel.empty() &&
               sharesLoads(plan.parallel.back())) {
      if (slides = findSlides(); !slides.empty()) {
        moveToBack(plan.parallel, slides[0].step);
        moveToBack(plan.reduced, slides[0].tap);
      }
      plan.pointLoop = plan.parallel.back();
      plan.points =
          evenShare(stage.extent(plan.pointLoop),
                    std::min(target.vectorRegisters / 2, kMostPoints));
    } else if (reduces || (stage.stores.size() == 1 &&
                           llvm::any_of(stage.nodes, isLongFunction))) {
      plan.vectors = evenShare(
          floorDiv(stage.extent(plan.vectorLoop), plan.lanes),
          reduces && isLight() ? 2 * kLightVectors : cost::node::kInterleaved);
    } else if (isLight()) {
      plan.vectors = kLightVectors;
    }
    plan.parallel.push_back(plan.vectorLoop);
    if (slides.size() > 1 && isBetterByColumns(slides[1]))
      for (int loop : {plan.pointLoop, slides[1].step})
        moveToBack(plan.parallel, loop);
  }

  /// Goes outwards until one loop holds a task's worth of cycles, and cuts
  /// that.
  void chooseTasks() {
    auto lengthAt = [&](size_t position) {
      return double(typical(stage.extent(plan.parallel[position])));
    };
    double stepCycles = double(typical(cyclesOf(stage, plan))) /
                        double(typical(stage.count(plan.parallel)));
    size_t cut = plan.parallel.size() - 1;
    // A tile takes several steps of its loops, so the cut is not inside those.
    auto isInsideTile = [&] {
      ArrayRef<int> outer = ArrayRef(plan.parallel).take_front(cut);
      return llvm::is_contained(outer, plan.pointLoop) ||
             llvm::is_contained(outer, plan.vectorLoop);
    };
    for (; cut > 0 && (stepCycles * lengthAt(cut) < kTask || isInsideTile());
         --cut)
      stepCycles *= lengthAt(cut);

    int loop = plan.parallel[cut];
    int64_t unit = loop == plan.vectorLoop
                       ? std::lcm(plan.lanes * plan.vectors, kTaskAlignment)
                   : loop == plan.pointLoop ? plan.points
                                            : 1;
    plan.cut = cut;
    plan.chunk = llvm::alignTo(std::clamp(kTask / stepCycles, 1.0, 1e6), unit);
  }

  void chooseParts() {
    Dim cycles = cyclesOf(stage, plan);
    const Dim &length = stage.extent(plan.reduced.front());
    if (cycles.constant().value_or(INT64_MAX) < 2 * cost::kThreadShare ||
        (plan.reduced.size() == 1 && plan.unrollsReduction))
      return;
    double stepCycles =
        std::max(double(typical(cycles)), 1.0) / double(typical(length));
    plan.parts = kMostParts;
    plan.chunk = int64_t(std::clamp(cost::kThreadShare / stepCycles, 1.0, 1e6));
  }

  const FlatStage &stage;
  const Target &target;
  bool reduces;
  std::vector<uint64_t> dependences;
  std::vector<bool> inTerm;
  /// The term's load that depends on the most loops.
  const FlatAccess *largest = nullptr;
  LoopsPlan plan;
};

} // namespace

LoopsPlan planLoops(const FlatStage &stage, const Target &target) {
  return Planner(stage, target).run();
}

} // namespace tenon::tuned
