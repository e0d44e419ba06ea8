// The choices for Kernels/SparseProduct.cpp, which sketches the loops.

#include "Graph/Schedule/Plan.h"

#include "Graph/Analysis/Costs.h"
#include "Graph/Schedule/BlockLength.h"

using namespace mlir;

namespace tenon::tuned {

FlatStage SparsePlan::transposingStage(FlatStage block, Buffer *transposed,
                                       int64_t rows) const {
  int left = block.factorLoad(0);
  block.loops[column].extent = 1;
  SmallVector<Linear> counters = block.counters();
  Linear position;
  for (int loop : depth) {
    position = position * block.extent(loop) + counters[loop];
    block.loops[loop].isReduction = false;
  }
  block.stores = {{{transposed, position * rows + counters[row]}, left}};
  block.prune();
  return block;
}

FlatStage SparsePlan::epilogueStage(FlatStage task, Buffer *sums,
                                    int64_t rows) const {
  for (int loop : depth)
    task.loops[loop].extent = 1;
  SmallVector<Linear> counters = task.counters();
  int sum = task.load({sums, counters[column] * rows + counters[row]});
  task.replace(task.reduction(), sum);
  return task;
}

SparsePlan planSparse(const FlatStage &stage, const Product &product,
                      const Target &target) {
  using namespace cost::sparse;
  const FlatAccess &weights = stage.nodes[stage.factorLoad(1)].access;
  Type type = weights.buffer->element;
  SparsePlan plan{.outer = stage.parallelLoops(),
                  .depth = stage.reductionLoops(),
                  .column = product.column,
                  .lanes = target.vectorBytes / elementBytes(type)};
  llvm::erase(plan.outer, plan.column);
  sortByStep(plan.outer, stage.result().address);
  sortByStep(plan.depth, weights.address);
  plan.row = plan.outer.pop_back_val();
  plan.full.rows =
      std::min(kBandVectors, kMostBandBytes / target.vectorBytes) * plan.lanes;
  plan.few.rows = kShortBandVectors * plan.lanes;

  int64_t columns = *stage.extent(plan.column).constant();
  plan.taskColumns = llvm::alignTo(
      llvm::divideCeil(columns, llvm::divideCeil(columns, kTaskColumns)),
      kColumnMultiple);
  plan.blockSteps = weights.buffer->sparse->blockDepth /
                    *stage.count(ArrayRef(plan.depth).drop_front()).constant();

  // The two inner stages are planned for any one task and block.
  AnyBlock any(type.getContext());
  auto narrow = [&](FlatStage &part, int loop, int64_t steps) {
    part.narrow(loop, 0, any.length(part.extent(loop), steps));
  };
  FlatStage task = stage;
  for (int loop : plan.outer)
    narrow(task, loop, 1);
  narrow(task, plan.row, plan.full.rows);
  narrow(task, plan.column, plan.taskColumns);
  FlatStage block = task;
  narrow(block, plan.depth[0], plan.blockSteps);
  Buffer scratch{type};
  for (SparsePlan::Band *band : {&plan.full, &plan.few}) {
    band->transposing =
        planLoops(plan.transposingStage(block, &scratch, band->rows), target);
    band->epilogue =
        planLoops(plan.epilogueStage(task, &scratch, band->rows), target);
  }
  return plan;
}

} // namespace tenon::tuned
