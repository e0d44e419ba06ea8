#include "GPU/Kernels/Tile.h"

#include "GPU/Shaders/Numbers.h"
#include "Kernels/Iteration.h"

using namespace mlir;

namespace tenon::gpu {

using tuned::divide;

Tile::Tile(Shader &shader, const Work &work, const ProductPlan &plan)
    : shader(shader), work(work), plan(plan),
      place(digitsOf(
          shader, shader.group(),
          {work.kernel.parts, work.kernel.stage.count(plan.batch),
           ceilDiv(work.kernel.stage.count(plan.rows.own), plan.rows.tile),
           ceilDiv(work.kernel.stage.count(plan.columns.own),
                   plan.columns.tile)})),
      rows(operandFor(plan.rows, place[2])),
      columns(operandFor(plan.columns, place[3])) {
  const FlatStage &stage = work.kernel.stage;
  depth = work.rangeOf(shader, place[0], stage.count(stage.reductionLoops()),
                       kDepth);
  type = heldType(stage.nodes[stage.reduction()].type);
}

Tile::Operand Tile::operandFor(const ProductPlan::Side &side,
                               Scalar number) const {
  int64_t slices = kGroupThreads / side.tile;
  SmallVector<Scalar> digits = digitsOf(
      shader, shader.thread(),
      side.isAlongDepth ? Dims{side.tile, slices} : Dims{slices, side.tile});
  Scalar line = digits[!side.isAlongDepth], slice = digits[side.isAlongDepth];
  // A line beyond the last repeats that one, and its results are dropped.
  Scalar first = number * side.tile,
         last = shader.count(side.stage.count(side.own) - 1);
  return {side, first, line, slice * (kDepth / slices),
          Nodes(shader, side.stage, work.bindings)
              .at(plan.batch, place[1])
              .at(side.own, min(first + line, last))};
}

Values Tile::fetch(const Operand &operand, Scalar block) const {
  const ProductPlan::Side &side = operand.side;
  int64_t run = *side.stage.count(side.run).constant();
  Scalar last = shader.count(side.stage.count(side.depth) - 1);
  Values numbers;
  for (int64_t offset = 0; offset < operand.steps(); offset += run) {
    Scalar step = block + operand.firstStep + offset;
    Nodes nodes = operand.nodes.at(side.depth, min(divide(step, run), last));
    for (const Steps &steps : nodes.stepsOf(side.run, nodes.origin()))
      numbers.push_back(
          select(step < depth.end, nodes.value(side.node, steps), 0));
  }
  return numbers;
}

Values
Tile::forBlocks(Values sums,
                function_ref<void(ArrayRef<Value>, ArrayRef<Value>)> stage,
                function_ref<Values(Values)> multiply) const {
  auto fetchBoth = [&](Scalar block) {
    Values numbers = fetch(rows, block);
    numbers.append(fetch(columns, block));
    return numbers;
  };
  size_t count = sums.size();
  // With no depth, an operand has no element that could be loaded.
  sums.append(ifElse(
      depth.begin < depth.end, [&] { return fetchBoth(depth.begin); },
      [&] {
        return Values(rows.steps() + columns.steps(), constant(0, type));
      }));
  sums = forLoop(depth.begin, depth.end, kDepth, sums,
                 [&](Scalar block, Values now) {
                   ArrayRef<Value> numbers = ArrayRef(now).drop_front(count);
                   stage(numbers.take_front(rows.steps()),
                         numbers.drop_front(rows.steps()));
                   shader.barrier();
                   Values next = fetchBoth(block + kDepth);
                   now.truncate(count);
                   now = multiply(now);
                   shader.barrier();
                   now.append(next);
                   return now;
                 });
  sums.truncate(count);
  return sums;
}

void Tile::deliver(function_ref<Scalar(Scalar, Scalar)> sumAt) const {
  const FlatStage &stage = work.kernel.stage;
  int64_t stride = kGroupThreads / plan.columns.tile;
  SmallVector<Scalar> digits =
      digitsOf(shader, shader.thread(), {stride, plan.columns.tile});
  Scalar column = digits[1], line = columns.firstLine + column;
  ifThen(line < shader.count(stage.count(plan.columns.own)), [&] {
    Nodes nodes = work.nodesFor(shader)
                      .at(plan.batch, place[1])
                      .at(plan.columns.own, line);
    Scalar left = shader.count(stage.count(plan.rows.own)) - rows.firstLine;
    forLoop(digits[0], min(left, plan.rows.tile), stride, [&](Scalar row) {
      work.deliver(shader, nodes.at(plan.rows.own, rows.firstLine + row),
                   nodes.origin(), place[0], sumAt(row, column));
    });
  });
}

} // namespace tenon::gpu
