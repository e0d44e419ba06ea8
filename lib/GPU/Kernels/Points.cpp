// A task is one point of one part, and belongs to a thread or to a subgroup:
//
//   for each step of the part's depth (lanes take turns)
//     for each result that is computed together, unrolled
//       for each step of a run, unrolled
//         sum += term
//   combine the lanes' sums
//   store the epilogue

#include "GPU/Kernels/Parts.h"

#include "Builder/Control.h"
#include "Builder/Runtime.h"
#include "GPU/Shaders/Numbers.h"
#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;

namespace tenon::gpu {
namespace {

class PointsEmitter {
public:
  PointsEmitter(Shader &shader, const Work &work, const PointsPlan &plan)
      : shader(shader), work(work), stage(work.kernel.stage), plan(plan) {}

  /// Does nothing for a task beyond the last.
  void emit(Scalar task) {
    ifThen(task < shader.count(tasksOf(work.kernel, plan)), [&] {
      Scalar part = i32(0), point = task;
      if (work.kernel.parts != 1)
        std::tie(part, point) = pairOf(digitsOf(
            shader, task, {work.kernel.parts, stage.count(plan.points)}));
      Nodes nodes = work.nodesFor(shader).at(plan.points, point);
      if (stage.reduction() < 0)
        nodes.store(nodes.origin());
      else
        reduce(nodes, part);
    });
  }

private:
  static std::pair<Scalar, Scalar> pairOf(ArrayRef<Scalar> two) {
    return {two[0], two[1]};
  }

  Scalar accumulate(Nodes &nodes, const Steps &steps, Scalar sum) const {
    const tuned::FlatNode &reduction = stage.nodes[stage.reduction()];
    if (stage.multiplication() >= 0 && reduction.reducesBy<arith::AddFOp>() &&
        sum.type() == reduction.type)
      return multiplyAdd(nodes.value(stage.factor(0), steps),
                         nodes.value(stage.factor(1), steps), sum);
    return combine(reduction, sum, nodes.value(reduction.operands[0], steps));
  }

  void reduce(const Nodes &nodes, Scalar part) {
    const tuned::FlatNode &reduction = stage.nodes[stage.reduction()];
    SmallVector<Steps> points = nodes.stepsOf(plan.together, nodes.origin());
    auto step = [&](Scalar position, Values sums) {
      Nodes inner = nodes.at(plan.depth, position);
      for (auto [point, sum] : llvm::zip(points, sums))
        for (const Steps &steps : inner.stepsOf(plan.run, point))
          sum = accumulate(inner, steps, sum);
      return sums;
    };
    Values sums(points.size(), heldConstant(reduction.identity()));
    auto [begin, end] = work.rangeOf(shader, part, stage.count(plan.depth));
    if (plan.bySubgroup)
      sums = forLoop(begin + shader.lane(), end, shader.subgroupSize(), sums,
                     step);
    else if (plan.depth.empty() && work.kernel.parts == 1)
      sums = step(begin, sums);
    else
      sums = forLoop(begin, end, 1, sums, step);

    auto deliver = [&] {
      for (auto [point, sum] : llvm::zip(points, sums))
        work.deliver(shader, nodes, point, part, sum);
    };
    if (!plan.bySubgroup)
      return deliver();
    for (Value &sum : sums)
      sum = shader.reduceInSubgroup(reduction, sum);
    ifThen(shader.lane() == 0, deliver);
  }

  Shader &shader;
  const Work &work;
  const FlatStage &stage;
  const PointsPlan &plan;
};

} // namespace

void dispatch(Dispatcher &dispatcher, const Work &work,
              const PointsPlan &plan) {
  Dim each = plan.bySubgroup ? Dim::of(callRuntime("tenon_device_subgroups", {},
                                                   builder().getIndexType()))
                             : kGroupThreads;
  dispatcher.dispatch(
      ceilDiv(tasksOf(work.kernel, plan), each), [&](Shader &shader) {
        PointsEmitter emitter(shader, work, plan);
        Scalar first = shader.group() * shader.count(each);
        if (!plan.bySubgroup)
          return emitter.emit(first + shader.thread());
        // The driver may have given this shader other subgroups than its usual.
        forLoop(shader.subgroup(), shader.count(each), shader.subgroups(),
                [&](Scalar slot) { emitter.emit(first + slot); });
      });
}

} // namespace tenon::gpu
