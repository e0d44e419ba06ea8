#include "Kernels/PairedRows.h"

#include "IR/RT/RTOps.h"
#include "Kernels/Iteration.h"
#include "Kernels/Vectors.h"
#include "Target/CostModel.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace tenon::tuned {
namespace {

using cost::paired::kSteps;

/// What the scratch says before its rows.
constexpr int64_t kBlock = 0, kHasPlainRows = 1;
/// What follows each row: its true sums are `sum * factor + offset`. The factor
/// of a row that is not scaled is NaN.
constexpr int64_t kFactor = 0, kOffset = 1;

Value viewOf(Type element, Value memory, Scalar bytes) {
  return create<rt::ViewOp>(MemRefType::get(ShapedType::kDynamic, element),
                            memory, bytes.value(), indexConstant(0).value());
}

/// The sums of two vectors' lanes, as one vector of two.
Scalar sumsOfLanes(Scalar a, Scalar b) {
  int64_t lanes = a.lanes();
  SmallVector<int64_t> alternating;
  for (int64_t lane : llvm::seq(lanes))
    alternating.append({lane, lanes + lane});
  Scalar both =
      create<vector::ShuffleOp>(a.value(), b.value(), alternating).getResult();
  for (int64_t half = lanes; half > 1; half /= 2) {
    Scalar low = lanesOf(both, 0, half);
    both = low + lanesOf(both, half, half);
  }
  return both;
}

/// Of three vectors' elements, from that one on.
Scalar everyThird(ArrayRef<Value> parts, int64_t first) {
  int64_t lanes = Scalar(parts[0]).lanes();
  SmallVector<int64_t> early, late;
  for (int64_t lane : llvm::seq(lanes)) {
    int64_t place = first + 3 * lane;
    early.push_back(place < 2 * lanes ? place : 0);
    late.push_back(place < 2 * lanes ? lane : place - lanes);
  }
  return create<vector::ShuffleOp>(
             create<vector::ShuffleOp>(parts[0], parts[1], early), parts[2],
             late)
      .getResult();
}

} // namespace

PairedRows::PairedRows(const FlatStage &stage, const TiledPlan &plan,
                       const Surroundings &around)
    : stage(stage), plan(plan), around(around), lanes(plan.micro.lanes),
      depth(*stage.count(plan.depth).constant()),
      length(llvm::alignTo(depth, kSteps * lanes)), stride(plan.pairedStride),
      notes(
          viewOf(builder().getI64Type(), around.scratch, around.scratchOffset)),
      rows(viewOf(plan.micro.sum, around.scratch,
                  around.scratchOffset + cost::kCacheLine)) {}

void PairedRows::forget() const {
  storeVector(constant(-1, builder().getI64Type()), notes, kBlock);
}

void PairedRows::hold(Scalar block, Scalar position, Scalar first,
                      Scalar end) const {
  block = cast(block, builder().getI64Type());
  ifThen(loadVector(notes, kBlock, 0) != block, [&] {
    storeVector(block, notes, kBlock);
    storeVector(constant(0, block.type()), notes, kHasPlainRows);
    NodeEmitter nodes = NodeEmitter(stage, around, plan.depth.back(), lanes)
                            .atPosition(plan.outer, position);
    // Each pass is a row behind the last, so that none waits for its results.
    Scalar count = end - first;
    forLoop(indexConstant(0), count + 2, 1, [&](Scalar row) {
      Scalar start = row * stride;
      ifThen(row < count, [&] {
        for (int64_t place = depth / lanes * lanes; place < length;
             place += lanes)
          storeVector(constant(0, withLanes(plan.micro.sum, lanes)), rows,
                      start + place);
        copy(nodes.atPosition(plan.rows, first + row), plan.depth, start);
      });
      ifThen(row >= 1 && row <= count, [&] { measure(start - stride); });
      ifThen(row >= 2, [&] { scale(start - 2 * stride); });
    });
  });
}

/// A partial vector is stored whole. The next run overwrites its zeros.
void PairedRows::copy(const NodeEmitter &nodes, ArrayRef<int> loops,
                      Scalar start) const {
  int loop = loops.front();
  const Dim &extent = stage.extent(loop);
  if (loops.size() > 1)
    return shortLoop(indexConstant(0), extent.scalar(), 1, [&](Scalar step) {
      copy(nodes.at(loop, step), loops.drop_front(),
           start + step * stage.count(loops.drop_front()).scalar());
    });
  forVectors(indexConstant(0), extent.scalar(), extent, lanes, kSteps, {},
             [&](Scalar first, int64_t count, Value mask, const Values &) {
               NodeEmitter own = nodes.at(loop, first);
               own.mask = mask;
               for (Steps steps = own.origin(); steps[loop] < count * lanes;
                    steps[loop] += lanes)
                 storeVector(own.value(stage.factor(0), steps), rows,
                             start + first + steps[loop]);
               return Values();
             });
}

/// Leaves the sum of squares as the row's factor, and that of the products
/// within its pairs as the offset.
void PairedRows::measure(Scalar start) const {
  Scalar zero = constant(0, withLanes(plan.micro.sum, lanes));
  Values sums =
      forLoop(start, start + length, kSteps * lanes, Values(kSteps + 1, zero),
              [&](Scalar place, Values sums) {
                Values parts;
                for (int64_t part : llvm::seq(kSteps)) {
                  Scalar x = loadVector(rows, place + part * lanes, lanes);
                  parts.push_back(x);
                  sums[part] = multiplyAdd(x, x, sums[part]);
                }
                Scalar firsts = everyThird(parts, 0);
                sums.back() =
                    multiplyAdd(firsts, everyThird(parts, 1), sums.back());
                return sums;
              });
  storeVector(sumsOfLanes(Scalar(sums[0]) + sums[1] + sums[2], sums.back()),
              rows, start + (length + kFactor));
}

/// Brings the row's mean square to between 1/2 and 2.
void PairedRows::scale(Scalar start) const {
  Type real = plan.micro.sum;
  Scalar meanSquare = loadVector(rows, start + (length + kFactor), 0) *
                      (1.0 / double(depth)),
         pairs = loadVector(rows, start + (length + kOffset), 0);
  auto end = [&](Scalar factor, Scalar offset) {
    storeVector(factor.withType(real), rows, start + (length + kFactor));
    storeVector(offset.withType(real), rows, start + (length + kOffset));
  };
  ifThen(
      meanSquare > 0x1p-80 && meanSquare < 0x1p80,
      [&] {
        Scalar bits = bitcast(meanSquare, builder().getI32Type()),
               half = ((bits >> 23) + 128) >> 1,
               scale = bitcast((254 - half) << 23, real);
        end(bitcast(half << 23, real), -pairs * scale);
        forLoop(start, start + length, kSteps * lanes, [&](Scalar first) {
          for (int64_t part : llvm::seq(kSteps))
            storeVector(loadVector(rows, first + part * lanes, lanes) * scale,
                        rows, first + part * lanes);
        });
      },
      [&] {
        // Rows of zeros are too common to leave to `correct`.
        Values total = forLoop(
            start, start + length, lanes, {constant(0, withLanes(real, lanes))},
            [&](Scalar place, Values sum) -> Values {
              return {abs(loadVector(rows, place, lanes)) + sum[0]};
            });
        ifThen(
            Scalar(create<vector::ReductionOp>(vector::CombiningKind::ADD,
                                               total[0])
                       .getResult()) == 0,
            [&] { end(0, 0); },
            [&] {
              end(NAN, 0);
              storeVector(constant(1, builder().getI64Type()), notes,
                          kHasPlainRows);
            });
      });
}

void PairedRows::multiply(const Panel &panel, Scalar first,
                          const TiledPlan::Height &height,
                          TileSums::Prefetch ahead, Value sums) const {
  RegisterTile tile(plan.micro, height.rows, plan.vectors);
  Value own = viewOf(plan.micro.sum, rows, first * (stride * sizeof(float)));
  Values columns, carried;
  for (int64_t vector : llvm::seq(plan.vectors))
    columns.push_back(-panel.pairSums(vector));
  for (int64_t row = 0; row < height.rows; ++row)
    carried.append(columns);

  // A pair if there are two steps or three, then a plain step if there is one.
  auto addSteps = [&](Scalar step, int64_t count, MutableArrayRef<Value> sums) {
    Panel here = panel.at(plan.depth.back(), step);
    auto left = [&](int64_t row, int64_t further) -> Address {
      return {own, step + (row * stride + further)};
    };
    if (count > 1)
      tile.accumulatePair(sums, left, [&](int64_t vector, int64_t further) {
        return here.vector(vector, further, 0);
      });
    if (count % 2)
      tile.accumulate(
          sums, [&](int64_t row) { return left(row, count - 1); },
          [&](int64_t vector) { return here.vector(vector, count - 1, 0); });
  };
  if (height.prefetchLines)
    carried.push_back(ahead.start);
  int64_t whole = depth / kSteps * kSteps;
  carried = forLoop(indexConstant(0), whole, kSteps, carried,
                    [&](Scalar step, Values sums) {
                      addSteps(step, kSteps, sums);
                      panel.prefetch(sums.back(), height.prefetchLines);
                      if (height.prefetchLines)
                        sums.back() = sums.back() + ahead.step;
                      return sums;
                    });
  addSteps(indexConstant(whole), depth - whole, carried);

  for (int64_t row : llvm::seq(height.rows)) {
    keepOrder();
    Scalar factor = loadVector(own, row * stride + length + kFactor, 0),
           offset = loadVector(own, row * stride + length + kOffset, 0);
    for (int64_t vector : llvm::seq(plan.vectors)) {
      int64_t index = row * plan.vectors + vector;
      storeVector(multiplyAdd(carried[index], splat(factor, lanes),
                              splat(offset, lanes)),
                  sums, index * lanes);
    }
  }
}

void PairedRows::correct(const Panel &panel, Scalar first, Scalar count,
                         Value sums) const {
  RegisterTile tile(plan.micro, 1, plan.vectors);
  auto correctRow = [&](Scalar row) {
    Scalar start = (first + row) * stride;
    ifThen(isNaN(loadVector(rows, start + (length + kFactor), 0)), [&] {
      Values plain = forLoop(
          indexConstant(0), depth, 1, tile.zeros(),
          [&](Scalar step, Values running) {
            Panel here = panel.at(plan.depth.back(), step);
            tile.accumulate(
                running,
                [&](int64_t) -> Address { return {rows, start + step}; },
                [&](int64_t vector) { return here.vector(vector, 0, 0); });
            return running;
          });
      tile.store(plain, {sums, row * plan.width()});
    });
  };
  ifThen(loadVector(notes, kHasPlainRows, 0) != 0,
         [&] { shortLoop(indexConstant(0), count, 1, correctRow); });
}

} // namespace tenon::tuned
