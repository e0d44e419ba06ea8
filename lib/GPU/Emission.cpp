#include "GPU/Emission.h"

#include "Builder/Control.h"
#include "GPU/Kernels/Parts.h"
#include "GPU/Schedule/Costs.h"
#include "Kernels/Emission.h"
#include "Support/Bug.h"

using namespace mlir;

namespace tenon::gpu {
namespace {

using tuned::Buffer, tuned::Stage;

/// `isShared` says whether the CPU writes other parts of the result.
Use useOfResult(const Stage &stage, bool isShared) {
  Buffer *result = stage.output();
  if (result->initial || isShared || llvm::is_contained(stage.inputs(), result))
    return Use::Update;
  return result->isWhole ? Use::Write : Use::WritePart;
}

void emitStage(const Stage &stage, const StagePlan &plan, Use use,
               tuned::GraphTensors &tensors, SPIRVCompiler &compiler) {
  Activity activity("emitting the shaders of " + stage.name());
  BuilderScope scope(stage.anchor);
  SmallVector<Buffer *> read = stage.inputs();
  llvm::erase(read, stage.output());
  tensors.compute(read, stage.output(), {}, [&](ValueRange memories) {
    Bindings bindings;
    for (auto [buffer, memory] : llvm::zip(read, memories))
      bindings[buffer] = {memory, Use::Read};
    bindings[stage.output()] = {memories.back(), use};
    auto run = [&](const Kernel &kernel) {
      Dispatcher dispatcher{compiler, stage.name(), tuned::flopsOf(stage)};
      dispatchKernel(dispatcher, kernel, bindings);
    };
    if (!plan.few)
      return run(plan.kernel);
    ifThen(
        plan.rows.scalar() <= cost::kFewRows, [&] { run(*plan.few); },
        [&] { run(plan.kernel); });
  });
}

} // namespace

void emitKernels(tuned::Graph &graph, const Schedule &schedule,
                 const Target &host, SPIRVCompiler &compiler) {
  DenseSet<const Buffer *> writtenByHost;
  for (const Schedule::Placed &placed : schedule.stages)
    if (!placed.plan)
      writtenByHost.insert(placed.stage->output());
  tuned::Schedule onHost;
  if (!writtenByHost.empty())
    onHost =
        tuned::Schedule::choose(graph, host, tuned::Schedule::Joining::None);

  tuned::GraphTensors tensors;
  for (auto [number, placed] : llvm::enumerate(schedule.stages)) {
    const Stage &stage = *placed.stage;
    if (placed.plan)
      emitStage(stage, *placed.plan,
                useOfResult(stage, writtenByHost.contains(stage.output())),
                tensors, compiler);
    else
      tuned::emitKernel(onHost.groups[number], host, tensors);
  }
  tensors.handOver(graph);
}

} // namespace tenon::gpu
