// Turns each group into an rt.compute, which gives it its buffers' memory,
// around one rt.parallel, which shares out its tasks.

#include "Kernels/Emission.h"

#include "Kernels/GroupWork.h"
#include "Kernels/Iteration.h"
#include "Support/Bug.h"
#include "Target/CostModel.h"

using namespace mlir;

namespace tenon::tuned {

Dim flopsOf(const Stage &stage) {
  std::vector<bool> inTerm = stage.needs(stage.reduction());
  int64_t term = 0, epilogue = 0;
  for (auto [number, node] : llvm::enumerate(stage.nodes))
    (inTerm[number] ? term : epilogue) += node.name.has_value();
  SmallVector<int> parallel = stage.parallelLoops();
  if (stage.isProduct(Product::Packing::Sparse)) {
    int column = stage.product->column;
    llvm::erase(parallel, column);
    return stage.count(parallel) *
           (stage.right().buffer->sparse->values->shape[0] * 2 +
            stage.extent(column) * epilogue);
  }
  if (stage.isAttention()) {
    uint64_t scored = stage.dependences()[stage.factor(0)];
    Dim products = stage.count(parallel);
    llvm::erase_if(parallel,
                   [&](int loop) { return !(scored & maskOf(loop)); });
    return (products +
            stage.count(parallel) * stage.count(stage.innerLoops())) *
           stage.count(stage.reductionLoops()) * 2;
  }
  // Widening the operands is a part of a register tile's multiply-add.
  if (stage.isProduct(Product::Packing::Strips))
    term = 2;
  return stage.count(parallel) *
         (stage.count(stage.reductionLoops()) * term + epilogue);
}

static void emitTasks(const Group &group, const Dim &scratchBytes,
                      Surroundings &around) {
  const Group::Member &first = group.members[0];
  std::optional<FlatStage> alone;
  if (group.members.size() == 1)
    alone = FlatStage::of(*first.stage);
  std::unique_ptr<Work> work = alone ? Work::of(*alone, first.plan, around)
                               : group.bands ? makeChainWork(group, around)
                                             : makeGroupWork(group, around);

  Scalar tasks = work->tasks().scalar();
  if (alone)
    tasks = select(isNeeded(*first.stage, around), tasks, 0);
  // The fewest tasks that a thread takes. Too little work for two stays on
  // one.
  Scalar cycles = max(group.cycles.scalar(), 1);
  Scalar grain = select(cycles < 2 * cost::kThreadShare, tasks,
                        (tasks * cost::kThreadShare).asUnsigned() / cycles + 1);
  Dim flops;
  for (const Group::Member &member : group.members)
    if (alone || !member.stage->onlyIfNaN)
      flops += flopsOf(*member.stage);
  if (work->hasBeginning())
    scheduledParallel(workerCount().scalar(), workerCount().scalar(),
                      group.name(), [&](Scalar begin, Scalar end, Scalar) {
                        shortLoop(begin, end, 1, [&](Scalar worker) {
                          around.scratchOffset = worker * scratchBytes.scalar();
                          work->emitBeginning();
                        });
                      });
  scheduledParallel(
      tasks, grain, group.name(),
      [&](Scalar begin, Scalar end, Scalar worker) {
        around.scratchOffset = worker * scratchBytes.scalar();
        work->emit(begin, end);
      },
      flops.scalar());
  if (work->hasEnding())
    scheduledParallel(min(tasks, 1), indexConstant(1), group.name(),
                      [&](Scalar, Scalar, Scalar) { work->emitEnding(); });
}

void emitKernel(const Group &group, const Target &target,
                GraphTensors &tensors) {
  Activity activity("emitting the kernel of " + group.name());
  BuilderScope scope(group.members.back().stage->anchor);
  SetVector<Buffer *> read, written;
  for (const Group::Member &member : group.members) {
    read.insert_range(member.stage->inputs());
    if (const auto *tiled = std::get_if<TiledPlan>(&member.plan);
        tiled && tiled->saturation)
      read.insert(tiled->saturation);
    if (const auto &product = member.stage->product;
        product && product->pairSums)
      read.insert(product->pairSums);
    written.insert(member.stage->output());
  }
  read.set_subtract(written);
  for (auto [whole, part] : group.privateParts())
    written.remove(whole);

  Dim scratchBytes = scratchBytesOf(group);
  Value scratch =
      scratchBytes == 0
          ? Value()
          : emptyTensor(builder().getI8Type(), {workerCount(), scratchBytes});
  tensors.compute(
      read.getArrayRef(), written.getArrayRef(), scratch,
      [&](ValueRange memories) {
        Surroundings around{target, DenseMap<const Buffer *, Value>()};
        for (auto [buffer, memory] :
             llvm::zip(llvm::concat<Buffer *const>(read, written), memories))
          around.memories[buffer] = flatView(memory, indexConstant(0), *buffer);
        if (scratch)
          around.scratch = memories.back();
        emitTasks(group, scratchBytes, around);
      });
}

void emitKernels(const Graph &graph, const Schedule &schedule,
                 const Target &target) {
  GraphTensors tensors;
  for (const Group &group : schedule.groups)
    emitKernel(group, target, tensors);
  tensors.handOver(graph);
}

} // namespace tenon::tuned
