#include "Kernels/TileSums.h"

#include "Builder/Memory.h"
#include "IR/RT/RTOps.h"
#include "Kernels/Math.h"
#include "Kernels/Vectors.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace tenon::tuned {

TileSums::TileSums(const FlatStage &stage, const TiledPlan &plan,
                   const TiledPlan::Height &height, const Surroundings &around,
                   ArrayRef<NodeEmitter> rows, Prefetch ahead)
    : tile(plan.micro, height.rows, plan.vectors), stage(stage), plan(plan),
      height(height), around(around),
      left(stage.nodes[stage.factorLoad(0)].access), rows(rows), ahead(ahead) {
  Value memory = around.memoryOf(left.buffer);
  for (NodeEmitter row : rows) {
    for (int loop : stage.reductionLoops())
      row = row.at(loop, indexConstant(0));
    Scalar bytes =
        row.address(left, row.origin()) * elementBytes(plan.micro.left);
    rowMemories.push_back(create<rt::ViewOp>(
        memory.getType(), memory, bytes.value(), indexConstant(0).value()));
  }
}

Values TileSums::nest(ArrayRef<int> loops, Cursor cursor, const Values &carried,
                      Body body) const {
  if (loops.empty())
    return body(cursor, carried);
  cursor.panel.hoistOutOf(loops);
  int loop = loops.front();
  auto iteration = [&](Scalar counter, const Values &values) {
    Cursor inner{cursor.leftOffset + counter * left.step(loop).scalar(),
                 cursor.panel.at(loop, counter)};
    for (const NodeEmitter &row : cursor.rows)
      inner.rows.push_back(row.at(loop, counter));
    return nest(loops.drop_front(), std::move(inner), values, body);
  };
  int64_t step =
      !plan.depth.empty() && loop == plan.depth.back() ? plan.unrolling : 1;
  if (stage.extent(loop) == step)
    return iteration(indexConstant(0), carried);
  return forLoop(indexConstant(0), stage.extent(loop).scalar(), step, carried,
                 iteration);
}

/// Keeps the bits of `mask` in each pair of bytes.
static Scalar masked(Scalar bytes, int64_t mask) {
  auto pairs = VectorType::get(bytes.lanes() / 2, builder().getI16Type());
  return bytes &
         create<vector::BitCastOp>(bytes.type(), constant(mask, pairs).value())
             .getResult();
}

Values TileSums::addStep(Cursor &cursor, int64_t step, int64_t field,
                         const Values &sums) const {
  Dim further = (step ? left.step(plan.depth.back()) * step : 0) +
                left.step(plan.fieldLoop) * field;
  auto add = [&](Values values, int64_t mask = -1) {
    tile.accumulate(
        values,
        [&](int64_t row) -> Address {
          return {rowMemories[row], cursor.leftOffset + further.scalar()};
        },
        [&](int64_t vector) {
          Scalar elements = cursor.panel.vector(vector, step, field);
          return mask == -1 ? elements : masked(elements, mask);
        });
    return values;
  };
  if (!plan.saturation)
    return add(sums);
  return ifElse(
      cursor.panel.maySaturate(step), [&] { return add(add(sums, 255), ~255); },
      [&] { return add(sums); });
}

/// The position to prefetch, which the loops carry if there is one.
Values TileSums::firstPosition() const {
  return height.prefetchLines ? Values{ahead.start} : Values();
}

/// Goes through `plan.depth` from `cursor`, and moves `position` on.
Values TileSums::multiply(const Cursor &start, Values &position) const {
  // With one or two accumulators, each multiply-add waits for the last. So each
  // unrolled step may get its own, and they are added at the end.
  Values carried = tile.zeros(height.accumulatorSets);
  size_t count = carried.size();
  carried.append(position);

  auto iteration = [&](Cursor &cursor, Values values) {
    for (int64_t step : llvm::seq(plan.unrolling)) {
      MutableArrayRef sums = MutableArrayRef(values).slice(
          step % height.accumulatorSets * tile.size(), tile.size());
      for (int64_t field : llvm::seq(plan.fields))
        llvm::copy(addStep(cursor, step, field, Values(sums)), sums.begin());
    }
    cursor.panel.prefetch(values.back(), height.prefetchLines);
    if (height.prefetchLines)
      values.back() = values.back() + ahead.step;
    return values;
  };
  carried =
      nest(plan.depth, {start.leftOffset, start.panel}, carried, iteration);
  position.assign(carried.begin() + count, carried.end());
  return tile.finish(ArrayRef(carried).take_front(count));
}

Values TileSums::compute(const Panel &panel) const {
  Values position = firstPosition();
  return multiply({indexConstant(0), panel}, position);
}

/// A block's scale or offset for one vector of sums. Its parts that belong to
/// the row or to the columns alone are computed only once.
Scalar TileSums::parameter(int number, NodeEmitter &row,
                           NodeEmitter &columns) const {
  if (!row.dependsOn(number, maskOf(plan.column)))
    return row.value(number, row.origin());
  if (!row.dependsOn(number, maskOf(plan.rows)))
    return columns.value(number, columns.origin());
  const FlatNode &node = stage.nodes[number];
  return applyOperation(node,
                        llvm::map_to_vector(node.operands,
                                            [&](int operand) {
                                              return parameter(operand, row,
                                                               columns);
                                            }),
                        plan.micro.lanes);
}

/// The scales and offsets lie apart from the codes, in runs too short for the
/// processor to follow by itself.
void TileSums::prefetchParameters(Cursor &cursor) const {
  std::vector<bool> inTerm = stage.needs(stage.reduction()),
                    inProduct = stage.needs(stage.multiplication());
  for (auto [number, node] : llvm::enumerate(stage.nodes)) {
    if (!inTerm[number] || inProduct[number] || !node.isPlainLoad() ||
        !node.access.buffer->constant || node.access.step(plan.column) == 0)
      continue;
    for (int64_t vector : llvm::seq(plan.vectors)) {
      NodeEmitter &columns = cursor.panel.nodesOf(vector);
      Steps inNextPanel = columns.origin();
      inNextPanel[plan.column] = plan.width();
      prefetch(around.memoryOf(node.access.buffer),
               columns.address(node.access, inNextPanel));
    }
  }
}

void TileSums::computeInBlocks(const Panel &panel, Value totals) const {
  const FlatNode &total = stage.nodes[stage.reduction()];
  int scale = stage.nodes[total.operands[0]].operands[1],
      offset = stage.blockOffset();
  int64_t lanes = plan.micro.lanes;
  tile.store(Values(tile.size(), constant(0, withLanes(total.type, lanes))),
             {totals, indexConstant(0)});
  auto block = [&](Cursor &cursor, Values position) {
    if (height.prefetchLines && height.rows == 1)
      prefetchParameters(cursor);
    Values sums = multiply(cursor, position);
    keepOrder();
    for (auto [index, value] : llvm::enumerate(sums)) {
      NodeEmitter &row = cursor.rows[index / plan.vectors],
                  &columns = cursor.panel.nodesOf(index % plan.vectors);
      Scalar sum = value, place = indexConstant(int64_t(index) * lanes);
      if (offset >= 0)
        sum = sum + parameter(stage.nodes[offset].operands[1], row, columns);
      storeVector(multiplyAdd(cast(sum, total.type),
                              splat(parameter(scale, row, columns), lanes),
                              loadVector(totals, place, lanes)),
                  totals, place);
    }
    return position;
  };
  nest(plan.scaledBlocks, {indexConstant(0), panel, rows.vec()},
       firstPosition(), block);
}

} // namespace tenon::tuned
