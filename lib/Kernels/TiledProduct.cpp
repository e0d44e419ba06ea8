// Every contraction is a matrix product of rows by columns over a depth, each
// of which may be several loops. A tile of a few rows by a few vectors of
// columns stays in registers for the whole depth: the left operand is broadcast
// from where it lies, and the right one comes from packed strips. A panel is
// the columns of one tile.
//
//   for each task: outer loops, a block of rows, one panel or all
//     scale the rows          if steps are paired, once for a thread's tasks
//     for each panel          its strips stay in L2; the next are prefetched
//       decode it             if its weights are narrow and the rows are many
//       for each tile of rows
//         for the depth       rows * vectors multiply-adds; TileSums.cpp
//         the epilogue, and one store

#include "Kernels/Work.h"

#include "Kernels/Iteration.h"
#include "Kernels/NodeEmitter.h"
#include "Kernels/PairedRows.h"
#include "Kernels/Vectors.h"
#include "Target/CostModel.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

#include <deque>

using namespace mlir;

namespace tenon::tuned {
namespace {

class TiledProduct : public Work {
public:
  TiledProduct(const FlatStage &stage, const TiledPlan &plan,
               const Surroundings &around)
      : stage(stage), plan(plan), around(around),
        right(stage.nodes[stage.factorLoad(1)].access), lanes(plan.micro.lanes),
        width(plan.width()), columns(stage.extent(plan.column)),
        hasWholePanels(exactQuotient(columns, width).has_value()) {}

  Dim tasks() const override {
    return stage.count(plan.outer) * plan.blocks(stage) *
           stage.count(plan.across) * panelTasks();
  }

  Dim registerTiles() const override {
    return stage.count(plan.outer) * plan.tiles(stage) *
           stage.count(plan.across) * panels();
  }

  bool hasBeginning() const override { return plan.pairSums; }

  void emitBeginning() override {
    if (plan.pairSums)
      PairedRows(stage, plan, around).forget();
  }

  void emit(Scalar firstTask, Scalar endTask) override {
    if (plan.pairSums)
      paired.emplace(stage, plan, around);
    spill = create<memref::AllocaOp>(
        MemRefType::get(plan.height * width,
                        stage.nodes[stage.reduction()].type),
        builder().getI64IntegerAttr(cost::kCacheLine));
    Scalar rowCount = stage.count(plan.rows).scalar(),
           tileCount = plan.tiles(stage).scalar();
    shortHeight = divide(rowCount, max(tileCount, 1));
    tallTiles = rowCount - shortHeight * tileCount;
    Scalar blockCount = plan.blocks(stage).scalar(),
           partCount = panelTasks().scalar();

    forLoop(firstTask, endTask, 1, [&](Scalar task) {
      Scalar rest = divide(task, partCount), part = task - rest * partCount;
      NodeEmitter nodes(stage, around, plan.column, lanes);
      for (int loop : llvm::reverse(plan.across)) {
        Scalar next = divide(rest, stage.extent(loop).scalar());
        nodes = nodes.at(loop, rest - next * stage.extent(loop).scalar());
        rest = next;
      }
      Scalar position = divide(rest, blockCount),
             block = rest - position * blockCount;
      nodes = nodes.atPosition(plan.outer, position);
      Scalar first = divide(block * tileCount, blockCount);
      Scalar end = divide((block + 1) * tileCount, blockCount);
      if (paired)
        paired->hold(rest, position, firstRowOf(first), firstRowOf(end));
      if (plan.splitsPanels)
        return emitPanel(nodes, part, first, end);
      forLoop(indexConstant(0), panels().scalar(), 1,
              [&](Scalar panel) { emitPanel(nodes, panel, first, end); });
    });
  }

private:
  /// The tile at hand.
  struct Place {
    Scalar firstRow, rowCount, firstColumn;
    /// The tiles of its block, and how many came before it.
    Scalar blockTiles, earlierTiles;
    /// Of its panel in the right operand.
    Scalar panelStart;
    /// The rows of its block that came before it.
    Scalar earlierRows;
  };

  Dim panels() const { return ceilDiv(columns, width); }
  Dim panelTasks() const { return plan.splitsPanels ? panels() : 1; }

  Scalar firstRowOf(Scalar tile) const {
    return tile * shortHeight + min(tile, tallTiles);
  }

  void emitPanel(NodeEmitter nodes, Scalar number, Scalar firstTile,
                 Scalar endTile) {
    Place place{.firstColumn = number * width,
                .blockTiles = endTile - firstTile};
    nodes = nodes.at(plan.column, place.firstColumn);
    Panel panel(stage, plan, around, nodes, place.firstColumn);
    place.panelStart = panel.start();
    Scalar copies;
    if (!plan.copyHeights.empty()) {
      copies = stage.count(plan.rows).scalar() >
               (plan.heights.empty() ? 0 : plan.heights[0].rows);
      ifThen(copies, [&] { panel.decode(); });
    }
    forLoop(firstTile, endTile, 1, [&](Scalar tile) {
      if (around.beforeTile)
        around.beforeTile();
      place.firstRow = firstRowOf(tile);
      place.earlierRows = place.firstRow - firstRowOf(firstTile);
      place.rowCount = shortHeight + toIndex(tile < tallTiles);
      place.earlierTiles = tile - firstTile;
      auto fromStrips = [&] {
        emitLowestThatFits(nodes, panel, place, plan.heights);
      };
      auto fromCopy = [&] {
        emitLowestThatFits(nodes, panel.decoded(), place, plan.copyHeights);
      };
      if (plan.copyHeights.empty())
        fromStrips();
      else if (plan.heights.empty())
        fromCopy();
      else
        ifThen(copies, fromCopy, fromStrips);
      if (paired)
        paired->correct(panel, place.earlierRows, place.rowCount, spill);
      if (plan.epilogueRows)
        finishSpilled(nodes, place);
    });
  }

  void emitLowestThatFits(const NodeEmitter &nodes, const Panel &panel,
                          const Place &place,
                          ArrayRef<TiledPlan::Height> heights) {
    const TiledPlan::Height &first = heights[0];
    if (heights.size() == 1)
      return emitTile(nodes, panel, place, first);
    ifThen(
        place.rowCount >= first.leastRows,
        [&] { emitTile(nodes, panel, place, first); },
        [&] { emitLowestThatFits(nodes, panel, place, heights.drop_front()); });
  }

  /// Each tile of the block prefetches its share of the next panel.
  TileSums::Prefetch shareOfNextPanel(const Place &place, int64_t lines) const {
    if (!lines)
      return {};
    int64_t stepElements = plan.vectors * plan.micro.rightElements(),
            consumed = plan.unrolling * stepElements;
    Dim steps = stage.count(plan.wholeDepth());
    Scalar step =
        min(divide(place.blockTiles + (consumed - 1), place.blockTiles),
            lines * cost::kCacheLine / elementBytes(right.buffer->element));
    return {place.panelStart + (steps * stepElements).scalar() +
                place.earlierTiles * step *
                    floorDiv(steps, plan.unrolling).scalar(),
            step};
  }

  /// A row past the place's last repeats the last, and stores the same results
  /// again.
  void emitTile(const NodeEmitter &nodes, const Panel &panel,
                const Place &place, const TiledPlan::Height &height) {
    TileSums::Prefetch ahead = shareOfNextPanel(place, height.prefetchLines);
    if (paired)
      return paired->multiply(panel, place.earlierRows, height, ahead, spill);
    std::vector<NodeEmitter> rows;
    for (int64_t row : llvm::seq(height.rows))
      rows.push_back(nodes.atPosition(
          plan.rows, place.firstRow + (row < height.leastRows
                                           ? indexConstant(row)
                                           : min(place.rowCount - 1, row))));
    TileSums work(stage, plan, height, around, rows, ahead);
    if (stage.nodes[stage.reduction()].sumsBlocks)
      return work.computeInBlocks(panel, spill);
    Values sums = work.compute(panel);
    if (plan.epilogueRows)
      return work.tile.store(sums, {spill, indexConstant(0)});
    for (auto [index, sum] : llvm::enumerate(sums))
      NodeEmitter::storeTogether(
          withSum(rows[index / plan.vectors], index % plan.vectors, sum));
  }

  /// The point of one vector of a row, with the reduction bound to `sum`.
  NodeEmitter::Point withSum(NodeEmitter &row, int64_t vector,
                             Scalar sum) const {
    Steps steps = row.origin();
    steps[plan.column] = vector * lanes;
    row.bind(stage.reduction(), steps, sum);
    return {&row, steps};
  }

  /// Runs the epilogue in a loop over the rows of the spilled sums.
  void finishSpilled(const NodeEmitter &nodes, const Place &place) {
    Scalar end = min(place.firstColumn + width, columns.scalar());
    auto finishRows = [&](Scalar firstRow) {
      auto finish = [&](Scalar first, int64_t count, Value mask,
                        const Values &) {
        std::deque<NodeEmitter> rows;
        std::vector<NodeEmitter::Point> points;
        for (int64_t next : llvm::seq(plan.epilogueRows)) {
          Scalar row =
              next ? min(firstRow + next, place.rowCount - 1) : firstRow;
          NodeEmitter &own = rows.emplace_back(
              nodes.atPosition(plan.rows, place.firstRow + row)
                  .at(plan.column, first));
          own.mask = mask;
          Scalar start = row * width + (first - place.firstColumn);
          for (int64_t vector : llvm::seq(count))
            points.push_back(withSum(
                own, vector, loadVector(spill, start + vector * lanes, lanes)));
        }
        NodeEmitter::storeTogether(points);
        return Values();
      };
      if (hasWholePanels)
        finish(place.firstColumn, plan.vectors, {}, {});
      else
        forVectors(place.firstColumn, end, columns, lanes, plan.vectors, {},
                   finish);
    };
    forLoop(indexConstant(0), place.rowCount, plan.epilogueRows, finishRows);
  }

  const FlatStage &stage;
  const TiledPlan &plan;
  const Surroundings &around;
  const FlatAccess &right;
  int64_t lanes, width;
  const Dim &columns;
  bool hasWholePanels;

  /// One tile's sums, on the stack.
  Value spill;
  std::optional<PairedRows> paired;
  /// The first `tallTiles` tiles have one row more than `shortHeight`.
  Scalar shortHeight, tallTiles;
};

} // namespace

std::unique_ptr<Work> makeWork(const FlatStage &stage, const TiledPlan &plan,
                               const Surroundings &around) {
  return std::make_unique<TiledProduct>(stage, plan, around);
}

} // namespace tenon::tuned
