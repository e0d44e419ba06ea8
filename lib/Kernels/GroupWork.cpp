// A group's task is one block, and runs each member on it in turn.

#include "Kernels/GroupWork.h"

#include "IR/RT/RTOps.h"
#include "Kernels/Iteration.h"
#include "Kernels/Lookahead.h"
#include "Kernels/Vectors.h"
#include "Target/CostModel.h"

#include <deque>

using namespace mlir;

namespace tenon::tuned {
namespace {

/// In whole cache lines, so that threads share none.
Dim bytesOf(const Buffer &buffer) {
  return ceilDiv(product(buffer.shape) * elementBytes(buffer.element),
                 cost::kCacheLine) *
         cost::kCacheLine;
}

class GroupWork : public Work {
public:
  GroupWork(const Group &group, const Surroundings &around)
      : group(group), first(group.members[0]), around(around) {}

  Dim tasks() const override {
    return group.sharesLoops() ? first.stage->count(outerLoops()) * blocks()
                               : 1;
  }

  void emit(Scalar firstTask, Scalar endTask) override {
    Surroundings inner = withPrivateParts(group, around);
    forLoop(firstTask, endTask, 1,
            [&](Scalar task) { emitMembers(stagesFor(task), inner); });
  }

private:
  ArrayRef<int> outerLoops() const { return ArrayRef(first.loops).drop_back(); }
  Dim blocks() const {
    return ceilDiv(group.blockedExtent(), group.blockSteps);
  }

  /// Each member's stage, narrowed to one block.
  std::vector<Stage> stagesFor(Scalar task) const {
    Dims starts;
    Dim length;
    if (group.sharesLoops()) {
      Scalar count = blocks().scalar(), position = task.asUnsigned() / count;
      for (Scalar counter : delinearise(position, *first.stage, outerLoops()))
        starts.push_back(Dim::of(counter.value()));
      Scalar start = (task - position * count) * group.blockSteps.scalar();
      starts.push_back(Dim::of(start.value()));
      length = blockLength(group.blockedExtent(), start, group.blockSteps);
    }
    std::vector<Stage> stages;
    for (const Group::Member &member : group.members)
      stages.push_back(group.blockOf(member, starts, length));
    return stages;
  }

  void emitMembers(ArrayRef<Stage> stages, Surroundings inner) const {
    std::deque<FlatStage> flat;
    std::vector<std::unique_ptr<Work>> works;
    Dim tiles;
    for (auto [member, stage] : llvm::zip(group.members, stages)) {
      works.push_back(Work::of(flat.emplace_back(FlatStage::of(stage)),
                               member.plan, inner));
      tiles += works.back()->registerTiles();
    }
    if (!group.prefetched.empty())
      inner.beforeTile = [lookahead = Lookahead(group, stages, tiles, inner)] {
        lookahead.advance();
      };
    for (std::unique_ptr<Work> &work : works)
      work->emitAll();
  }

  const Group &group;
  const Group::Member &first;
  const Surroundings &around;
};

} // namespace

std::unique_ptr<Work> makeGroupWork(const Group &group,
                                    const Surroundings &around) {
  return std::make_unique<GroupWork>(group, around);
}

Dim scratchBytesOf(const Group &group) {
  // The members take turns at what follows the private parts.
  int64_t most = 0;
  for (const Group::Member &member : group.members)
    most = std::max(most, scratchBytesOf(member.plan));
  Dim bytes = most;
  for (auto [whole, part] : group.privateParts())
    bytes += bytesOf(*part);
  return bytes;
}

Surroundings withPrivateParts(const Group &group, Surroundings around) {
  for (auto [whole, part] : group.privateParts()) {
    around.memories[part] =
        flatView(around.scratch, around.scratchOffset, *part);
    around.scratchOffset = around.scratchOffset + bytesOf(*part).scalar();
  }
  return around;
}

Value flatView(Value memory, Scalar bytes, const Buffer &buffer) {
  return create<rt::ViewOp>(
      MemRefType::get(ShapedType::kDynamic, memoryType(buffer.element)), memory,
      bytes.value(), product(buffer.storedShape()).scalar().value());
}

Scalar isNeeded(const Stage &stage, const Surroundings &around) {
  if (!stage.onlyIfNaN)
    return constant(true, builder().getI1Type());
  return isNaN(
      loadVector(around.memoryOf(stage.onlyIfNaN), indexConstant(0), 0));
}

void scheduledParallel(Scalar count, Scalar grain, StringRef label,
                       function_ref<void(Scalar, Scalar, Scalar)> body,
                       Value flops) {
  parallel(
      count, grain, label,
      [&](Scalar begin, Scalar end, Scalar worker) {
        builder().getInsertionBlock()->getParentOp()->setAttr(
            rt::kScheduled, builder().getUnitAttr());
        body(begin, end, worker);
      },
      flops);
}

} // namespace tenon::tuned
