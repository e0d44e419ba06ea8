#include "GPU/Kernels/Parts.h"

#include "Builder/Control.h"
#include "GPU/Shaders/Numbers.h"
#include "Graph/Analysis/Costs.h"

using namespace mlir;

namespace tenon::gpu {

using tuned::Linear;

Work::Range Work::rangeOf(Shader &shader, Scalar part, const Dim &steps,
                          int64_t unit) const {
  Scalar all = shader.count(steps);
  if (kernel.parts == 1)
    return {i32(0), all};
  Scalar share =
      shader.count(ceilDiv(ceilDiv(steps, kernel.parts), unit) * unit);
  return {part * share, min((part + 1) * share, all)};
}

Loops Work::pointLoops() const {
  Loops loops = kernel.stage.parallelLoops();
  tuned::sortByStep(loops, kernel.stage.result().address);
  return loops;
}

Linear Work::pointIndex() const {
  Linear index;
  for (int loop : pointLoops())
    index = index * kernel.stage.extent(loop) + Linear::loop(loop);
  return index;
}

Scalar Work::placeOf(Shader &shader, const Nodes &nodes, const Steps &steps,
                     Scalar part) const {
  return nodes.position(pointIndex(), steps) + part * shader.count(points());
}

void Work::finish(Nodes nodes, const Steps &steps, Scalar sum) const {
  int reduction = kernel.stage.reduction();
  nodes.bind(reduction, steps,
             roundedTo(kernel.stage.nodes[reduction].type, sum));
  nodes.store(steps);
}

void Work::deliver(Shader &shader, const Nodes &nodes, const Steps &steps,
                   Scalar part, Scalar sum) const {
  ifThen(
      shader.count(kernel.parts) == 1, [&] { finish(nodes, steps, sum); },
      [&] {
        nodes.memoryOf(partials).store(sum,
                                       placeOf(shader, nodes, steps, part));
      });
}

/// The stage with a reduction over the parts' sums in place of its own.
static FlatStage combining(const Work &work) {
  FlatStage stage = work.kernel.stage;
  for (int loop : stage.reductionLoops())
    stage.loops[loop].extent = 1;
  Linear part = stage.addLoop(work.kernel.parts, true);
  int old = stage.reduction();
  tuned::FlatNode sum = stage.nodes[old];
  sum.operands = {
      stage.load({work.partials, work.pointIndex() + part * work.points()})};
  stage.replace(old, stage.add(sum));
  stage.mergeLoops(stage.parallelLoops());
  return stage;
}

static void dispatchOne(Dispatcher &dispatcher, const Work &work) {
  std::visit([&](const auto &plan) { dispatch(dispatcher, work, plan); },
             work.kernel.plan);
}

void dispatchKernel(Dispatcher &dispatcher, const Kernel &kernel,
                    const Bindings &bindings) {
  Work work{kernel, bindings};
  if (kernel.parts == 1)
    return dispatchOne(dispatcher, work);

  const FlatStage &stage = kernel.stage;
  Dim isCut = min(kernel.parts - 1, 1);
  tuned::Buffer partials{
      heldType(stage.nodes[stage.reduction()].type),
      {isCut * (stage.isAttention() ? 3 : 1) * kernel.parts * work.points()}};
  work.partials = &partials;
  withScratch(partials.element, partials.shape[0], [&](Value memory) {
    work.bindings[&partials] = {memory, Use::Write};
    dispatchOne(dispatcher, work);
    work.bindings[&partials] = {memory, Use::Read};
    ifThen(kernel.parts.scalar() > 1, [&] {
      if (stage.isAttention())
        return combineAttention(dispatcher, work);
      Kernel second = planCombining(combining(work));
      dispatchOne(dispatcher, {second, work.bindings});
    });
  });
}

} // namespace tenon::gpu
