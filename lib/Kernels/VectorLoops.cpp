// Any stage, as nested loops around a small tile of vectors.
//
//   for each task: the outer parallel loops, a chunk of the next
//     for the other parallel loops, a tile at a time
//       for the reduction loops      the tile's sums stay in registers
//       the epilogue, and the stores
//
// A reduction to one number has no parallel loop. Its tasks each reduce a part,
// and an ending combines those and runs the epilogue.

#include "Kernels/Work.h"

#include "IR/RT/RTOps.h"
#include "Kernels/Iteration.h"
#include "Kernels/Math.h"
#include "Kernels/NodeEmitter.h"
#include "Kernels/Vectors.h"
#include "Target/CostModel.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace tenon::tuned {
namespace {

class VectorLoops : public Work {
public:
  VectorLoops(const FlatStage &stage, const LoopsPlan &plan,
              const Surroundings &around)
      : stage(stage), plan(plan), around(around), lanes(plan.lanes),
        reduction(stage.reduction()) {}

  Dim tasks() const override {
    if (hasEnding())
      return max(ceilDiv(stage.extent(plan.reduced.front()), partLength()), 1);
    return plan.parallel.empty() ? 1 : stage.count(outerLoops()) * chunks();
  }

  void emitAll() override { emitNest(start(), 0, {}); }

  void emit(Scalar firstTask, Scalar endTask) override {
    if (hasEnding())
      return forLoop(firstTask, endTask, 1,
                     [&](Scalar task) { emitPart(task); });
    if (plan.parallel.empty())
      return emitAll();
    forLoop(firstTask, endTask, 1, [&](Scalar task) {
      NodeEmitter nodes = start();
      Scalar chunk = task;
      if (plan.cut > 0) {
        Scalar position = task.asUnsigned() / chunks().scalar();
        chunk = task - position * chunks().scalar();
        nodes = nodes.atPosition(outerLoops(), position);
      }
      Scalar first = chunk * plan.chunk;
      emitLoop(nodes, plan.cut, {}, first,
               min(first + plan.chunk, cutExtent().scalar()));
    });
  }

  bool hasEnding() const override { return plan.parts > 1; }

  void emitEnding() override {
    const FlatNode &node = stage.nodes[reduction];
    auto part = [&, memory = partResults()](Scalar task) {
      return cast(loadVector(memory, task, 0), node.type);
    };
    Values total = forLoop(1, tasks().scalar(), 1, {part(indexConstant(0))},
                           [&](Scalar task, Values sofar) -> Values {
                             return {combine(node, sofar[0], part(task))};
                           });
    NodeEmitter nodes = start();
    nodes.bind(reduction, nodes.origin(), total[0]);
    nodes.store(nodes.origin());
  }

private:
  /// Of the first reduction loop.
  struct Range {
    Scalar begin, end;
  };

  Dim partLength() const {
    int loop = plan.reduced.front();
    int64_t unit = loop == plan.vectorLoop ? lanes * plan.vectors : 1;
    return ceilDiv(max(ceilDiv(stage.extent(loop), plan.parts), plan.chunk),
                   unit) *
           unit;
  }

  /// All threads write to the first one's scratch.
  Value partResults() const {
    return create<rt::ViewOp>(
        MemRefType::get(plan.parts, memoryType(stage.nodes[reduction].type)),
        around.scratch, indexConstant(0).value(), ValueRange());
  }

  void emitPart(Scalar task) {
    NodeEmitter nodes = start();
    Scalar length = partLength().scalar(), begin = task * length,
           end =
               min(begin + length, stage.extent(plan.reduced.front()).scalar());
    reduce(nodes, nodes.origin(), Range{begin, end});
    storeVector(cast(nodes.value(reduction, nodes.origin()),
                     memoryType(stage.nodes[reduction].type)),
                partResults(), task);
  }

  /// Of the tile at hand, which is smaller than the plan's at a loop's end.
  struct Shape {
    int64_t vectors = 1, points = 1;
  };

  NodeEmitter start() const { return {stage, around, plan.vectorLoop, lanes}; }
  ArrayRef<int> outerLoops() const {
    return ArrayRef(plan.parallel).take_front(plan.cut);
  }
  const Dim &cutExtent() const { return stage.extent(plan.parallel[plan.cut]); }
  Dim chunks() const { return ceilDiv(cutExtent(), plan.chunk); }
  bool reducesLanes() const {
    return lanes && stage.loops[plan.vectorLoop].isReduction;
  }

  /// The parallel loops from position `level` on, in full.
  void emitNest(const NodeEmitter &nodes, size_t level, Shape shape) {
    if (level == plan.parallel.size())
      return emitTile(nodes, shape);
    emitLoop(nodes, level, shape, indexConstant(0),
             stage.extent(plan.parallel[level]).scalar());
  }

  void emitLoop(NodeEmitter nodes, size_t level, Shape shape, Scalar begin,
                Scalar end) {
    int loop = plan.parallel[level];
    bool isVector = loop == plan.vectorLoop;
    int64_t count = isVector                 ? plan.vectors
                    : loop == plan.pointLoop ? plan.points
                                             : 1;
    auto tiles = [&] {
      forVectors(
          begin, end, stage.extent(loop), isVector ? lanes : 0, count, {},
          [&](Scalar first, int64_t size, Value mask, const Values &) {
            NodeEmitter inner = nodes.at(loop, first);
            if (isVector)
              inner.mask = mask;
            if (isVector || loop == plan.pointLoop)
              (isVector ? shape.vectors : shape.points) = size;
            emitNest(inner, level + 1, shape);
            return Values();
          },
          plan.overlapsTail);
    };
    if (level + 1 < plan.parallel.size() || plan.pointLoop >= 0)
      return tiles();
    // LLVM cannot tell that the stores leave the loads alone, so what is the
    // same all along the innermost loop is computed here.
    ifThen(begin < end, [&] {
      for (int node : llvm::seq<int>(stage.nodes.size()))
        if (node > reduction &&
            !nodes.dependsOn(node, maskOf(loop) | maskOf(plan.reduced)))
          nodes.value(node, nodes.origin());
      tiles();
    });
  }

  /// Comes before each tile of so many vectors.
  void lookAhead(int64_t vectors) const {
    if (plan.looksAhead && vectors == plan.vectors)
      around.beforeTile();
  }

  void emitTile(NodeEmitter nodes, Shape shape) {
    if (reduction < 0)
      lookAhead(shape.vectors);
    if (plan.transposes && shape.points == lanes)
      nodes.transposedLoop = plan.pointLoop;
    SmallVector<Steps> points;
    for (int64_t point : llvm::seq(shape.points))
      for (int64_t vector : llvm::seq(shape.vectors)) {
        Steps &steps = points.emplace_back(nodes.origin());
        if (point)
          steps[plan.pointLoop] = point;
        if (vector)
          steps[plan.vectorLoop] = vector * lanes;
      }
    if (reduction >= 0)
      reduce(nodes, points);
    if (plan.interleaves)
      return nodes.storeInterleaved(points);
    NodeEmitter::storeTogether(nodes.pointsAt(points));
  }

  /// Binds the Reduce node at each point.
  void reduce(NodeEmitter &nodes, ArrayRef<Steps> points,
              std::optional<Range> range = {}) {
    // Parts of the term that are the same in every iteration are computed
    // before the loops. A tile of several points has no registers for that.
    if (points.size() == 1)
      for (auto [number, isInTerm] : llvm::enumerate(stage.needs(reduction)))
        if (isInTerm && int(number) != reduction &&
            !nodes.dependsOn(int(number), maskOf(plan.reduced)))
          nodes.value(int(number), points[0]);
    Scalar identity =
        create<arith::ConstantOp>(stage.nodes[reduction].identity())
            .getResult();
    Values sums(reducesLanes() ? plan.vectors : points.size(),
                splat(identity, lanes));
    sums = accumulate(nodes, plan.reduced, points, sums, range);
    if (reducesLanes())
      sums = {combineLanes(sums)};
    for (auto [steps, sum] : llvm::zip(points, sums))
      nodes.bind(reduction, steps, sum);
  }

  /// Halves the vectors, then their lanes, until one scalar is left.
  Scalar combineLanes(Values sums) const {
    const FlatNode &node = stage.nodes[reduction];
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

  Value addTerm(NodeEmitter &nodes, const Steps &steps, Scalar sum) const {
    const FlatNode &node = stage.nodes[reduction],
                   &term = stage.nodes[node.operands[0]];
    Scalar next;
    if (node.reducesBy<arith::AddFOp>() && term.is<arith::MulFOp>()) {
      Scalar factor = splat(nodes.value(term.operands[0], steps), lanes);
      next = multiplyAdd(
          factor, splat(nodes.value(term.operands[1], steps), lanes), sum);
    } else {
      next = combine(node, sum, nodes.value(node.operands[0], steps));
    }
    return nodes.mask && reducesLanes() ? select(nodes.mask, next, sum) : next;
  }

  /// Adds the terms of all steps of `loops` to each point's sum.
  Values accumulate(NodeEmitter nodes, ArrayRef<int> loops,
                    ArrayRef<Steps> points, Values sums,
                    std::optional<Range> range = {}) {
    if (loops.empty()) {
      lookAhead(std::ssize(points));
      if (points.size() <= cost::node::kInterleaved && plan.pointLoop < 0)
        NodeEmitter::computeFunctions(nodes.pointsAt(points), true);
      for (auto [steps, sum] : llvm::zip(points, sums))
        sum = addTerm(nodes, steps, sum);
      return sums;
    }
    int loop = loops.front();
    const Dim &extent = stage.extent(loop);
    auto [begin, end] =
        range ? *range : Range{indexConstant(0), extent.scalar()};
    if (loop == plan.vectorLoop)
      return forVectors(
          begin, end, extent, lanes, plan.vectors, sums,
          [&](Scalar first, int64_t count, Value mask, Values sums) {
            NodeEmitter inner = nodes.at(loop, first);
            inner.mask = mask;
            lookAhead(count);
            SmallVector<Steps> vectors(count, points[0]);
            for (int64_t index : llvm::seq(count))
              vectors[index][loop] += index * lanes;
            NodeEmitter::computeFunctions(inner.pointsAt(vectors), true);
            for (auto [steps, sum] : llvm::zip(vectors, sums))
              sum = addTerm(inner, steps, sum);
            return sums;
          });
    if (loops.size() > 1 || !plan.unrollsReduction)
      return forLoop(begin, end, 1, sums, [&](Scalar counter, Values sums) {
        return accumulate(nodes.at(loop, counter), loops.drop_front(), points,
                          std::move(sums));
      });
    // One point takes all its terms before the next starts. Overlapping windows
    // then need each loaded vector for only a short while, and none is spilled.
    nodes = nodes.at(loop, begin);
    for (auto [point, sum] : llvm::zip(points, sums)) {
      keepOrder();
      for (Steps steps = point; steps[loop] < *extent.constant(); ++steps[loop])
        sum = addTerm(nodes, steps, sum);
    }
    return sums;
  }

  const FlatStage &stage;
  const LoopsPlan &plan;
  const Surroundings &around;
  int64_t lanes;
  int reduction;
};

} // namespace

std::unique_ptr<Work> makeWork(const FlatStage &stage, const LoopsPlan &plan,
                               const Surroundings &around) {
  return std::make_unique<VectorLoops>(stage, plan, around);
}

} // namespace tenon::tuned
