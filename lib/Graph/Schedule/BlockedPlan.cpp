// The choices for Kernels/BlockedProduct.cpp, which sketches the loops.

#include "Graph/Schedule/Plan.h"

#include "Graph/Analysis/Costs.h"

using namespace mlir;

namespace tenon::tuned {

int64_t BlockedPlan::line() const {
  return cost::kCacheLine / elementBytes(micro.sum);
}

int64_t blockedVectors(const Target &target) {
  return std::max<int64_t>(
      target.vectorRegisters / cost::blocked::kRegistersForVector, 1);
}

int64_t blockedHeight(const Target &target) {
  // Each row then has a register for its left element too.
  int64_t vectors = blockedVectors(target),
          forRow = vectors + target.hoistsLoads;
  return std::min(cost::blocked::kHeight,
                  (target.vectorRegisters - vectors - 1) / forRow);
}

BlockedPlan planBlocked(const FlatStage &stage, const Target &target) {
  using namespace cost::blocked;
  const FlatAccess &left = stage.nodes[stage.factorLoad(0)].access,
                   &right = stage.nodes[stage.factorLoad(1)].access;
  Type type = stage.nodes[stage.reduction()].type;
  BlockedPlan plan{
      .micro = MicroKernel::choose(type, left.buffer->element,
                                   right.buffer->element, 1, target),
      .height = blockedHeight(target),
      .vectors = blockedVectors(target),
      .unrolling =
          target.hoistsLoads || target.prefersSmallCode ? 1 : kUnrolling,
      .mostDepth = kDepth / elementBytes(type),
      .mostTiles = kMostTiles,
      .mostColumns = kMostColumns,
      .mostRight = target.l2Bytes / kRightL2Parts / elementBytes(type)};

  for (int loop : stage.parallelLoops())
    (!(right.loops() & maskOf(loop)) ? plan.rows
     : left.loops() & maskOf(loop)   ? plan.outer
                                     : plan.columns)
        .push_back(loop);
  for (SmallVector<int> *loops : {&plan.outer, &plan.rows, &plan.columns})
    sortByStep(*loops, stage.result().address);

  // Half of a wide tile would be idle, so a few columns get a taller one.
  if (plan.vectors >= 4 &&
      2 * typical(stage.count(plan.columns)) <= plan.width()) {
    plan.vectors /= 2;
    plan.height += 2;
  }

  // The depth follows the left operand through memory if that is contiguous
  // along it, and otherwise the right one.
  plan.depth = stage.reductionLoops();
  sortByStep(plan.depth, left.address);
  if (contiguousLoop(left, plan.depth.back()) >= 0)
    plan.splitLoop = contiguousLoop(right, ArrayRef(plan.depth).drop_back());
  else
    sortByStep(plan.depth, right.address);
  plan.copiesRows = plan.depth.size() == 1 && left.step(plan.depth[0]) == 1;
  return plan;
}

} // namespace tenon::tuned
