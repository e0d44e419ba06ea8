// A contraction of two operands that are known only at run time, in any order
// of axes. Each block is packed straight from where it lies, through a list of
// offsets, so no transposed copy passes through memory. Block sizes follow from
// the sizes of the call.
//
//   for each task: outer loops, a block of rows, a block of columns
//     for each block of the depth
//       pack the right operand's block            it stays in L2
//       for each tile of rows
//         pack the left operand's rows            they stay in L1
//         for each panel of columns
//           add to the tile's sums, in registers
//           after the last block, the epilogue and one store

#include "Kernels/Work.h"

#include "Builder/Memory.h"
#include "Graph/Analysis/Costs.h"
#include "IR/RT/RTOps.h"
#include "Kernels/Iteration.h"
#include "Kernels/NodeEmitter.h"
#include "Kernels/RegisterTile.h"
#include "Kernels/Vectors.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace tenon::tuned {
namespace {

class BlockedProduct : public Work {
public:
  BlockedProduct(const FlatStage &stage, const BlockedPlan &plan,
                 const Surroundings &around)
      : stage(stage), plan(plan), around(around),
        left(stage.nodes[stage.factorLoad(0)].access),
        right(stage.nodes[stage.factorLoad(1)].access), type(plan.micro.sum),
        lanes(plan.micro.lanes), line(plan.line()), workers(workerCount()) {}

  Dim tasks() const override {
    return stage.count(plan.outer) * rowBlocks() * columnBlocks();
  }

  void emit(Scalar firstTask, Scalar endTask) override {
    placeBuffers();
    Scalar across = columnBlocks().scalar(), down = rowBlocks().scalar();
    Scalar tileCount = tiles().scalar(), panelCount = panels().scalar();
    Scalar blocks = depthBlocks().scalar(), step = blockDepth().scalar();
    // A spare cache line after each panel keeps them from sharing cache sets.
    // With one block of depth, all tiles can use the same place for their sums.
    panelStride = step * plan.width() + line;
    sumStride = toIndex(blocks > 1) * (plan.height * plan.width());

    forLoop(firstTask, endTask, 1, [&](Scalar task) {
      SmallVector<Scalar> place =
          digitsOf(task, {stage.count(plan.outer).scalar(), down, across});
      auto share = [](Scalar part, Scalar parts, Scalar whole) {
        return std::pair(divide(part * whole, parts),
                         divide((part + 1) * whole, parts));
      };
      auto [firstTile, lastTile] = share(place[1], down, tileCount);
      auto [firstPanel, lastPanel] = share(place[2], across, panelCount);
      Block block{.origin = countersOf(place[0], plan.outer),
                  .panels = lastPanel - firstPanel};
      block.vectorCount =
          min(lastPanel * plan.vectors, columnVectors().scalar()) -
          firstPanel * plan.vectors;
      listColumns(block, firstPanel * plan.vectors);

      forLoop(indexConstant(0), blocks, 1, [&](Scalar number) {
        block.isFirst = number == 0;
        block.isLast = number + 1 == blocks;
        listDepth(block, number * step,
                  min((number + 1) * step, paddedDepth().scalar()));
        packRight(block);
        forLoop(firstTile, lastTile, 1, [&](Scalar tile) {
          emitRows(block, tile * plan.height,
                   (tile - firstTile) * block.panels);
        });
      });
    });
  }

private:
  /// One for each loop of the stage; null where it is not known.
  using Counters = SmallVector<Scalar>;

  struct Block {
    /// Of the outer loops.
    Counters origin;
    /// How many it has of each. The last two are the lengths of the lists of
    /// offsets.
    Scalar panels, vectorCount, steps, leftLines;
    /// Among the blocks of the depth.
    Scalar isFirst, isLast;
  };

  Dim tiles() const { return ceilDiv(stage.count(plan.rows), plan.height); }
  /// A run is one pass of the innermost column loop. No vector spans two.
  Dim vectorsInRun() const {
    return ceilDiv(stage.extent(plan.columns.back()), lanes);
  }
  Dim columnVectors() const {
    return stage.count(ArrayRef(plan.columns).drop_back()) * vectorsInRun();
  }
  Dim panels() const { return ceilDiv(columnVectors(), plan.vectors); }

  Dims depthExtents() const {
    Dims extents;
    for (int loop : plan.depth)
      extents.push_back(loop == plan.splitLoop
                            ? ceilDiv(stage.extent(loop), line)
                            : stage.extent(loop));
    if (plan.splitLoop >= 0)
      extents.push_back(line);
    return extents;
  }
  Dim paddedDepth() const { return product(depthExtents()); }
  Dim depthBlocks() const {
    return max(ceilDiv(paddedDepth(), plan.mostDepth), 1);
  }
  Dim blockDepth() const {
    return max(ceilDiv(paddedDepth(), depthBlocks() * line), 1) * line;
  }

  Dim columnBlocks() const {
    return ceilDiv(panels(),
                   min(floorDiv(plan.mostRight / plan.width(), blockDepth()),
                       plan.mostColumns / plan.width()));
  }
  /// As many as `mostTiles` needs, or more if the tasks then share out evenly
  /// among the threads.
  Dim rowBlocks() const {
    Dim others = stage.count(plan.outer) * columnBlocks();
    Dim rounds = ceilDiv(others * ceilDiv(tiles(), plan.mostTiles), workers);
    return min(
        max(ceilDiv(tiles(), plan.mostTiles),
            ceilDiv(min(rounds, cost::blocked::kMostTasksOfThread) * workers,
                    others)),
        tiles());
  }

  void placeBuffers() {
    int64_t taken = 0;
    auto take = [&](int64_t elements) -> Value {
      Scalar bytes = around.scratchOffset + taken * elementBytes(type);
      taken += elements;
      return create<rt::ViewOp>(MemRefType::get(ShapedType::kDynamic, type),
                                around.scratch, bytes.value(),
                                indexConstant(elements).value());
    };
    packedRight = take(plan.rightScratch());
    packedLeft = take(plan.leftScratch());
    sums = take(plan.sumScratch());
    auto list = [](int64_t count) -> Value {
      return create<memref::AllocaOp>(
          MemRefType::get(count, builder().getIndexType()));
    };
    leftOffsets = list(plan.mostDepth);
    leftLines = list(plan.mostDepth);
    rightOffsets = list(plan.mostDepth);
    columnOffsets = list(plan.mostColumns / lanes);
    for (size_t count = plan.columns.size(); columnCounters.size() < count;)
      columnCounters.push_back(list(plan.mostColumns / lanes));
  }

  Counters countersOf(Scalar position, ArrayRef<int> loops) const {
    Counters counters(stage.loops.size());
    for (auto [loop, counter] :
         llvm::zip(loops, delinearise(position, stage, loops)))
      counters[loop] = counter;
    return counters;
  }

  /// The counters of the row or column loops at `position`. They count in the
  /// result's order, unless the depth is so long beside the `other` side that
  /// reading `operand` in its own order matters more.
  Counters inBestOrder(Scalar position, ArrayRef<int> loops,
                       const FlatAccess &operand, ArrayRef<int> other) const {
    SmallVector<int> own(loops);
    sortByStep(own, operand.address);
    if (ArrayRef(own) == loops)
      return countersOf(position, loops);
    auto take = [&](ArrayRef<int> order) {
      Counters all = countersOf(position, order);
      return llvm::map_to_vector<6>(
          loops, [&](int loop) { return all[loop].value(); });
    };
    Values chosen =
        ifElse((cost::blocked::kOperandOrderWeight * stage.count(plan.depth))
                       .scalar() >= stage.count(other).scalar(),
               [&] { return take(own); }, [&] { return take(loops); });
    Counters counters(stage.loops.size());
    for (auto [loop, counter] : llvm::zip(loops, chosen))
      counters[loop] = counter;
    return counters;
  }

  static Scalar offsetOf(const FlatAccess &access, const Counters &counters) {
    Scalar offset = indexConstant(0);
    for (const auto &[loop, step] : access.address.terms)
      if (!counters[loop].isNull())
        offset = offset + counters[loop] * step.scalar();
    return offset;
  }
  static Scalar startOf(const FlatAccess &access, const Block &block) {
    return access.address.offset.scalar() + offsetOf(access, block.origin);
  }

  /// Lists the counters and the right operand's offset for each vector of the
  /// block. A vector past the last repeats the last, and is not stored.
  void listColumns(const Block &block, Scalar first) {
    int column = plan.columns.back();
    Scalar inRun = vectorsInRun().scalar();
    forLoop(indexConstant(0), block.panels * plan.vectors, 1,
            [&](Scalar vector) {
              Scalar number = first + min(vector, block.vectorCount - 1),
                     run = divide(number, inRun);
              Counters counters = inBestOrder(
                  run, ArrayRef(plan.columns).drop_back(), right, plan.rows);
              counters[column] = (number - run * inRun) * lanes;
              for (auto [loop, list] : llvm::zip(plan.columns, columnCounters))
                storeVector(counters[loop], list, vector);
              storeVector(startOf(right, block) + offsetOf(right, counters),
                          columnOffsets, vector);
            });
  }

  Scalar lanesIn(Scalar vector) const {
    return exactQuotient(stage.extent(plan.columns.back()), lanes)
               ? indexConstant(lanes)
               : min(stage.extent(plan.columns.back()).scalar() -
                         loadVector(columnCounters.back(), vector, 0),
                     lanes);
  }

  /// Lists both operands' offsets for the steps `[first, last)` of the depth,
  /// but not for those that only pad the split loop to whole cache lines.
  void listDepth(Block &block, Scalar first, Scalar last) {
    SmallVector<Scalar> radices;
    for (const Dim &radix : depthExtents())
      radices.push_back(radix.scalar());
    Values counts = forLoop(
        first, last, 1, {indexConstant(0), indexConstant(0)},
        [&](Scalar position, Values count) -> Values {
          SmallVector<Scalar> digits = digitsOf(position, radices);
          Counters counters(stage.loops.size());
          for (auto [loop, digit] : llvm::zip(plan.depth, digits))
            counters[loop] = digit;
          Scalar exists = indexConstant(1);
          if (plan.splitLoop >= 0) {
            counters[plan.splitLoop] =
                counters[plan.splitLoop] * line + digits.back();
            exists = toIndex(counters[plan.splitLoop] <
                             stage.extent(plan.splitLoop).scalar());
          }
          storeVector(offsetOf(left, counters), leftOffsets, count[0]);
          storeVector(offsetOf(right, counters), rightOffsets, count[0]);
          storeVector(offsetOf(left, counters), leftLines, count[1]);
          int unit = contiguousLoop(left, plan.depth);
          Scalar startsLine =
              unit < 0 ? exists
                       : exists & toIndex((counters[unit] & (line - 1)) == 0);
          return {exists + count[0], startsLine + count[1]};
        });
    block.steps = counts[0];
    block.leftLines = counts[1];
  }

  void packRight(const Block &block) {
    Dim stride = right.step(plan.columns.back());
    auto copy = [&](Scalar vector, Scalar firstStep, Scalar lastStep) {
      Scalar column = loadVector(columnOffsets, vector, 0),
             count = lanesIn(vector),
             place = divide(vector, plan.vectors) * panelStride +
                     (vector & (plan.vectors - 1)) * lanes;
      auto copySteps = [&](bool isWhole) {
        forLoop(firstStep, lastStep, 1, [&](Scalar step) {
          Scalar start = column + loadVector(rightOffsets, step, 0);
          storeVector(
              isWhole && stride == 1
                  ? loadVector(around.memoryOf(right.buffer), start, lanes)
                  : gather(start, stride, isWhole ? lanes : count),
              packedRight, place + step * plan.width());
        });
      };
      ifThen(
          count == lanes, [&] { copySteps(true); }, [&] { copySteps(false); });
    };
    // The copy follows the operand through memory: all steps of one vector if
    // the depth is contiguous, and otherwise a few steps of all vectors. If an
    // outer column loop is the contiguous one, it takes every run's first
    // vector, then the second.
    Scalar steps =
        contiguousLoop(right, plan.depth) >= 0 ? plan.mostDepth : line;
    Scalar count = block.panels * plan.vectors, zero = indexConstant(0);
    Scalar skip = contiguousLoop(right, ArrayRef(plan.columns).drop_back()) >= 0
                      ? min(vectorsInRun().scalar(), count)
                      : indexConstant(1);
    forLoop(zero, block.steps, steps, [&](Scalar first) {
      forLoop(zero, skip, 1, [&](Scalar start) {
        forLoop(start, count, skip, [&](Scalar vector) {
          copy(vector, first, min(first + steps, block.steps));
        });
      });
    });
  }

  /// Lanes from `count` on repeat the last.
  Scalar gather(Scalar start, const Dim &stride, Scalar count) const {
    Values elements;
    for (int64_t lane : llvm::seq(lanes))
      elements.push_back(loadVector(
          around.memoryOf(right.buffer),
          start + min(count - indexConstant(1), lane) * stride.scalar(), 0));
    return create<vector::FromElementsOp>(withLanes(type, lanes), elements)
        .getResult();
  }

  Scalar leftPlace(int64_t row, Scalar step) const {
    return plan.copiesRows ? step + row * (plan.mostDepth + line)
                           : step * plan.height + row;
  }

  void packLeft(const Block &block, ArrayRef<Scalar> starts) const {
    auto copy = [&](Scalar first, Scalar end, int64_t width) {
      forLoop(first, end, std::max<int64_t>(width, 1), [&](Scalar step) {
        Scalar offset = loadVector(leftOffsets, step, 0);
        for (auto [row, start] : llvm::enumerate(starts))
          storeVector(
              loadVector(around.memoryOf(left.buffer), start + offset, width),
              packedLeft, leftPlace(int64_t(row), step));
      });
    };
    if (plan.copiesRows) {
      Scalar inVectors = block.steps & -lanes;
      copy(indexConstant(0), inVectors, lanes);
      return copy(inVectors, block.steps, 0);
    }
    // Rows that lie side by side are one vector at each step.
    Scalar areAdjacent = constant(int(contiguousLoop(left, plan.rows) >= 0),
                                  builder().getI1Type());
    for (auto [row, start] : llvm::enumerate(starts))
      areAdjacent = areAdjacent && start == starts[0] + int64_t(row);
    auto copyAcross = [&] {
      forLoop(indexConstant(0), block.steps, 1, [&](Scalar step) {
        storeVector(loadVector(around.memoryOf(left.buffer),
                               starts[0] + loadVector(leftOffsets, step, 0),
                               plan.height),
                    packedLeft, leftPlace(0, step));
      });
    };
    ifThen(areAdjacent, copyAcross,
           [&] { copy(indexConstant(0), block.steps, 0); });
  }

  /// Packs one tile of rows, and multiplies it by each panel. A row past the
  /// last repeats the last, and is not stored.
  void emitRows(const Block &block, Scalar firstRow, Scalar firstSums) {
    Scalar count = min(stage.count(plan.rows).scalar() - firstRow, plan.height);
    std::vector<Counters> lines;
    SmallVector<Scalar> starts;
    for (int64_t row : llvm::seq(plan.height)) {
      lines.push_back(inBestOrder(firstRow + min(count - 1, row), plan.rows,
                                  left, plan.columns));
      starts.push_back(startOf(left, block) + offsetOf(left, lines.back()));
    }
    packLeft(block, starts);

    // The next tile's rows are fetched meanwhile, a part with each panel.
    SmallVector<Scalar> nextStarts;
    for (int64_t row : llvm::seq(plan.height))
      if (contiguousLoop(left, plan.rows) < 0 || row % (plan.height - 1) == 0)
        nextStarts.push_back(
            startOf(left, block) +
            offsetOf(left, inBestOrder(firstRow + plan.height + row, plan.rows,
                                       left, plan.columns)));
    Scalar part = divide(block.leftLines + block.panels - 1, block.panels);

    forLoop(indexConstant(0), block.panels, 1, [&](Scalar panel) {
      forLoop(panel * part, min((panel + 1) * part, block.leftLines), 1,
              [&](Scalar index) {
                Scalar offset = loadVector(leftLines, index, 0);
                for (Scalar start : nextStarts)
                  prefetch(around.memoryOf(left.buffer), start + offset);
              });
      Scalar kept = (firstSums + panel) * sumStride;
      multiply(block, panel, kept, count, plan.height);
      ifThen(block.isLast, [&] {
        Scalar first = panel * plan.vectors;
        forLoop(first, min(first + plan.vectors, block.vectorCount), 1,
                [&](Scalar vector) {
                  finish(block, lines, count, vector,
                         kept + (vector - first) * lanes);
                });
      });
    });
  }

  /// Adds a block's products to the sums at `kept`, in the lowest tile that has
  /// `count` rows.
  void multiply(const Block &block, Scalar panel, Scalar kept, Scalar count,
                int64_t height) {
    auto emitTile = [&] {
      RegisterTile tile(plan.micro, height, plan.vectors);
      Values zeros = tile.zeros();
      Values own = ifElse(
          block.isFirst, [&] { return zeros; },
          [&] { return tile.load({sums, kept}); });
      auto run = [&](Scalar from, Scalar to, int64_t steps) {
        own = forLoop(from, to, steps, own, [&](Scalar step, Values carried) {
          for (int64_t next : llvm::seq(steps))
            addStep(tile, carried, panel, step + next);
          return carried;
        });
      };
      Scalar unrolled = block.steps & -plan.unrolling;
      run(indexConstant(0), unrolled, plan.unrolling);
      run(unrolled, block.steps, 1);
      tile.store(own, {sums, kept});
    };
    if (height <= 2)
      return emitTile();
    ifThen(count > height - 2, emitTile,
           [&] { multiply(block, panel, kept, count, height - 2); });
  }

  void addStep(const RegisterTile &tile, Values &carried, Scalar panel,
               Scalar step) const {
    tile.accumulate(
        carried,
        [&](int64_t row) -> Address {
          return {packedLeft, leftPlace(row, step)};
        },
        [&](int64_t vector) {
          return loadVector(packedRight,
                            panel * panelStride + step * plan.width() +
                                vector * lanes,
                            lanes);
        });
  }

  /// Runs the epilogue on one vector of columns, for each of `count` rows.
  void finish(const Block &block, ArrayRef<Counters> lines, Scalar count,
              Scalar vector, Scalar kept) const {
    NodeEmitter nodes(stage, around, plan.columns.back(), lanes);
    for (int loop : plan.outer)
      nodes = nodes.at(loop, block.origin[loop]);
    for (auto [loop, list] : llvm::zip(plan.columns, columnCounters))
      nodes = nodes.at(loop, loadVector(list, vector, 0));
    Scalar present = lanesIn(vector);
    ifThen(
        present == lanes, [&] { storeRows(nodes, lines, count, kept); },
        [&] {
          nodes.mask = firstLanes(present, lanes);
          storeRows(nodes, lines, count, kept);
        });
  }

  /// Each row's code is nested in the test for the row before it, so that it
  /// can reuse that row's address arithmetic.
  void storeRows(const NodeEmitter &nodes, ArrayRef<Counters> lines,
                 Scalar count, Scalar kept) const {
    NodeEmitter point = nodes;
    for (int loop : plan.rows)
      point = point.at(loop, lines[0][loop]);
    point.bind(stage.reduction(), point.origin(),
               loadVector(sums, kept, lanes));
    point.store(point.origin());
    // Prefetches the same row of the next tile. The processor cannot follow so
    // many streams by itself.
    if (const FlatAccess &result = stage.result(); !plan.rows.empty())
      prefetch(around.memoryOf(result.buffer),
               point.address(result, point.origin()) +
                   (result.step(plan.rows.back()) * plan.height).scalar());
    if (lines.size() > 1)
      ifThen(count > 1, [&] {
        storeRows(nodes, lines.drop_front(), count - 1, kept + plan.width());
      });
  }

  const FlatStage &stage;
  const BlockedPlan &plan;
  const Surroundings &around;
  const FlatAccess &left, &right;
  Type type;
  int64_t lanes, line;
  Dim workers;

  /// In the thread's scratch.
  Value packedLeft, packedRight, sums;
  /// For each step of a block's depth, and for each vector of its columns.
  Value leftOffsets, rightOffsets, columnOffsets;
  /// The left offsets that start a cache line.
  Value leftLines;
  Values columnCounters;
  Scalar panelStride, sumStride;
};

} // namespace

std::unique_ptr<Work> makeWork(const FlatStage &stage, const BlockedPlan &plan,
                               const Surroundings &around) {
  return std::make_unique<BlockedProduct>(stage, plan, around);
}

} // namespace tenon::tuned
