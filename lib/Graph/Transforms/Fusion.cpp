// Fusion is one rewrite: a load is replaced by the stage that computes what it
// loads. That is always right; the rules here say when it repeats no work. Done
// to a reduction, it makes the consumer the reduction's epilogue.

#include "Graph/Transforms/Steps.h"

#include "Graph/Analysis/Costs.h"
#include "Graph/Analysis/Product.h"
#include "Graph/Transforms/Inlining.h"
#include "Support/Bug.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;

namespace tenon::tuned {
namespace {

/// Whether the load reads each element at most once.
bool readsOnce(const Stage &stage, int load) {
  SmallVector<int> loops = stage.parallelLoops();
  if (stage.needs(stage.reduction())[load])
    llvm::append_range(loops, stage.reductionLoops());
  const Access &access = stage.nodes[load].access;
  for (const Linear &index : access.indices) {
    SmallVector<int> order(llvm::make_first_range(index.terms));
    sortByStep(order, index);
    for (auto [outer, inner] : llvm::zip(order, llvm::drop_begin(order)))
      if (magnitudeOf(index.step(outer)) <
          magnitudeOf(index.step(inner) * stage.extent(inner)))
        return false;
  }
  return (maskOf(loops) & ~access.loops()) == 0;
}

/// Whether the stage only centres a tensor on something much smaller, as an
/// instance norm does. Each reader repeats that for less than it takes to store
/// the result.
bool isWorthRepeating(const Stage &stage) {
  if (stage.nodes.size() != 3 || !stage.nodes[2].is<arith::SubFOp>())
    return false;
  const Node &mean = stage.nodes[stage.nodes[2].operands[1]];
  SmallVector<int> sharing = stage.parallelLoops();
  llvm::erase_if(sharing,
                 [&](int loop) { return mean.access.loops() & maskOf(loop); });
  return mean.isPlainLoad() &&
         typical(stage.count(sharing)) >= cost::fusion::kLeastRecentred;
}

/// Whether fusing a reshape into a product would cut its columns into runs that
/// fill vectors badly, or leave it no product at all.
bool harmsProduct(const Stage &before, const Stage &after) {
  std::optional<Orientation> old = orientProduct(before);
  if (!old)
    return false;
  std::optional<Orientation> now = orientProduct(after);
  if (!now)
    return true;
  const Dim &columns = after.extent(now->column);
  return columns != before.extent(old->column) &&
         !exactQuotient(columns, cost::fusion::kColumnMultiple);
}

/// `x * (1 / y)`, as in x times its sigmoid, is one division.
void mergeReciprocals(Stage &stage) {
  auto isOne = [&](int number) {
    auto value = dyn_cast_or_null<FloatAttr>(stage.nodes[number].attribute);
    return value && value.getValue().isExactlyValue(1);
  };
  std::vector<bool> inTerm = stage.needs(stage.reduction());
  for (auto [number, node] : llvm::enumerate(stage.nodes))
    for (int side = 0; side < 2 && node.is<arith::MulFOp>() && !inTerm[number];
         ++side) {
      const Node &inverse = stage.nodes[node.operands[side]];
      if (!inverse.is<arith::DivFOp>() || !isOne(inverse.operands[0]))
        continue;
      // Only for 1 + exp(y), which is rounded anyway and has a finite inverse.
      const Node &divisor = stage.nodes[inverse.operands[1]];
      if (!divisor.is<arith::AddFOp>() ||
          !llvm::any_of(divisor.operands, isOne) ||
          !llvm::any_of(divisor.operands, [&](int term) {
            return stage.nodes[term].is<math::ExpOp>();
          }))
        continue;
      node.operands = {node.operands[1 - side], inverse.operands[1]};
      node.name = inverse.name;
    }
  stage.prune();
}

class Fuser {
public:
  explicit Fuser(Graph &graph) {
    for (Stage &stage : graph.stages) {
      if (stage.output()->isWhole)
        producers[stage.output()] = &stage;
      for (Buffer *input : stage.inputs())
        ++readers[input];
    }
  }

  /// Inlines the latest producer that may be inlined. Gives false if none may.
  bool step(Stage &stage) {
    Stage *best = nullptr;
    std::optional<Stage> result;
    for (auto [number, node] : llvm::enumerate(stage.nodes)) {
      Stage *producer =
          node.isPlainLoad() ? producers.lookup(node.access.buffer) : nullptr;
      if (!producer || !mayInline(*producer, stage, int(number)) ||
          (best && producer->anchor->isBeforeInBlock(best->anchor)))
        continue;
      std::optional<Stage> fused = inlined(*producer, stage, int(number));
      if (!fused || harmsProduct(*producer, *fused))
        continue;
      best = producer;
      result = std::move(fused);
    }
    if (!best)
      return false;
    for (Buffer *input : stage.inputs())
      --readers[input];
    if (!readers[best->output()])
      for (Buffer *input : best->inputs())
        --readers[input];
    stage = std::move(*result);
    for (Buffer *input : stage.inputs())
      ++readers[input];
    return true;
  }

private:
  bool mayInline(const Stage &producer, const Stage &consumer, int load) const {
    Buffer *buffer = producer.output();
    auto loadsIt = [&](const Node &node) {
      return node.access.buffer == buffer;
    };
    return !buffer->tensor &&
           (readers.lookup(buffer) == 1 || isWorthRepeating(producer)) &&
           llvm::count_if(consumer.nodes, loadsIt) == 1 &&
           producer.nodes.size() + consumer.nodes.size() <=
               size_t(cost::fusion::kMostNodes) &&
           (producer.reduction() < 0 || consumer.reduction() < 0) &&
           readsOnce(consumer, load);
  }

  DenseMap<Buffer *, Stage *> producers;
  DenseMap<Buffer *, int> readers;
};

} // namespace

void fuse(Graph &graph) {
  Fuser fuser(graph);
  for (Stage &stage : graph.stages) {
    Activity activity("at " + stage.name());
    while (fuser.step(stage)) {
    }
  }
  graph.removeDeadStages();
  llvm::for_each(graph.stages, mergeReciprocals);
}

} // namespace tenon::tuned
