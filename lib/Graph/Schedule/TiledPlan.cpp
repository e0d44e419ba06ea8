// The choices for Kernels/TiledProduct.cpp, which sketches the loops.

#include "Graph/Schedule/Plan.h"

#include "Graph/Analysis/Costs.h"
#include "Graph/Analysis/Product.h"
#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;

namespace tenon::tuned {
namespace {

using namespace cost::tiled;

class Planner {
public:
  Planner(const FlatStage &stage, const Product &product, const Target &target)
      : stage(stage), product(product), target(target),
        left(stage.nodes[stage.factorLoad(0)].access),
        right(stage.nodes[stage.factorLoad(1)].access) {}

  TiledPlan run() {
    assignDepth();
    chooseMicroKernel();
    assignRoles();
    chooseTile();
    chooseUnrolling();
    chooseHeights();
    chooseBlocks();
    if (plan.pairSums)
      placePairedRows();
    chooseEpilogue();
    return plan;
  }

private:
  /// Of one row of the left operand.
  int64_t depthBytes() const {
    return typical(stage.count(stage.reductionLoops())) *
           elementBytes(plan.micro.left);
  }
  /// Of one vector of the right operand as it is stored.
  int64_t storedVectorBytes() const {
    return plan.micro.rightElements() * elementBytes(right.buffer->element);
  }
  /// For one step of the outer loops.
  int64_t rightBytes() const {
    return typical(stage.count(plan.wholeDepth()) * stage.count(plan.across) *
                   stage.extent(plan.column)) *
           storedVectorBytes() / plan.micro.lanes;
  }

  void assignDepth() {
    plan.isDecoded = product.isDecoded;
    plan.fieldLoop = product.fieldLoop;
    if (plan.fieldLoop >= 0)
      plan.fields = *stage.extent(plan.fieldLoop).constant();
    uint64_t blocks = stage.blockLoops();
    for (int loop : stage.reductionLoops())
      if (loop != product.laneLoop && loop != plan.fieldLoop)
        (blocks & maskOf(loop) ? plan.scaledBlocks : plan.depth)
            .push_back(loop);
    sortByStep(plan.scaledBlocks, right.address);
    sortByStep(plan.depth, right.address);
  }

  void chooseMicroKernel() {
    Type sum = stage.nodes[stage.multiplication()].type,
         element = left.buffer->element;
    int64_t laneDepth =
        product.laneLoop < 0 ? 1 : *stage.extent(product.laneLoop).constant();
    if (laneDepth != kLaneBytes) {
      plan.micro =
          MicroKernel::choose(sum, element, element, laneDepth, target);
      if ((plan.pairSums = product.pairSums)) {
        // Both steps of either operand, and the two sums that are multiplied.
        plan.micro.sequence = MicroKernel::Sequence::PairedSteps;
        plan.micro.rightRegisters = 2;
        plan.micro.spareRegisters = 4;
      }
      return;
    }
    auto isSigned = [&](int side) {
      return stage.nodes[stage.factor(side)].is<arith::ExtSIOp>();
    };
    plan.micro = MicroKernel::choose(
        sum,
        {isSigned(0), isSigned(1), product.mostPairSum,
         stage.count(plan.depth).constant().value_or(0) * plan.fields},
        target);

    // If few steps could saturate, the fast sequence serves the others.
    MicroKernel fast =
        MicroKernel::choose(sum, {isSigned(0), isSigned(1), 0, 0}, target);
    int64_t strips = target.vectorBytes == kStripBytes ? kMostVectors : 1;
    if (fast.sequence == MicroKernel::Sequence::BytesX86 &&
        product.saturation.flags &&
        product.saturation.share * double(strips) <= kMostSaturating) {
      plan.micro = fast;
      plan.saturation = product.saturation.flags;
    }
  }

  void assignRoles() {
    plan.column = product.column;
    for (int loop : stage.parallelLoops())
      if (loop != plan.column)
        (!(right.loops() & maskOf(loop)) ? plan.rows
         : left.loops() & maskOf(loop)   ? plan.outer
                                         : plan.across)
            .push_back(loop);
    sortByStep(plan.across, right.address);
    sortByStep(plan.outer, right.address);
    sortByStep(plan.rows, stage.result().address);

    // When rows span several loops, each row's address costs a division. With a
    // short depth that is noticeable, so only the innermost row loop is tiled.
    SmallVector<int> &rows = plan.rows;
    if (!plan.pairSums && rows.size() > 1 &&
        stage.extent(rows.back()).constant() >= kLongRun &&
        depthBytes() <= kShortDepth &&
        rightBytes() <= target.l2Bytes / kRereadL2Parts) {
      plan.outer.append(rows.begin(), rows.end() - 1);
      rows.erase(rows.begin(), rows.end() - 1);
    }
  }

  /// The share of the peak that a tile reaches: it needs enough sums to keep
  /// the units busy, few loads for each of them, and little padding.
  double speedOf(int64_t height, int64_t vectors) const {
    double sums = double(vectors * height);
    double speed = std::min(1.0, sums / kBusyAccumulators) *
                   (1 - kLoadPenalty * double(vectors + height) / sums);
    if (vectors * target.vectorBytes % kStripBytes)
      speed *= kSplitStrip;
    if (plan.pairSums && vectors > 2)
      speed *= cost::paired::kWideTile;
    int64_t columns = typical(stage.extent(plan.column));
    return speed * (double(columns) /
                    double(llvm::alignTo(columns, vectors * plan.micro.lanes)));
  }

  /// Tries each width with as many rows as the registers hold.
  void chooseTile() {
    bool isEven = plan.rows.size() == 1 && left.step(plan.rows[0]).isConstant();
    int64_t mostRows = plan.pairSums ? cost::paired::kMostRows
                       : isEven      ? kMostEvenRows
                                     : kMostUnevenRows;
    int64_t rows = typical(stage.count(plan.rows));
    int64_t registers = target.vectorRegisters - plan.micro.spareRegisters;
    double best = 0;
    for (int64_t vectors : llvm::seq_inclusive<int64_t>(
             1, rows == 1 && !plan.isDecoded ? kMostVectorsInOneRow
                                             : kMostVectors)) {
      // The right vectors stay in registers for all rows to use.
      int64_t forRight = plan.micro.rightRegisters * (rows == 1 ? 1 : vectors);
      if (vectors > 1 && vectors + forRight > registers)
        break;
      int64_t height = std::clamp<int64_t>(
          target.hoistsLoads
              ? (registers - vectors * plan.micro.rightRegisters) /
                    (vectors + 1)
              : registers / vectors - plan.micro.rightRegisters,
          1, std::min(rows, mostRows));
      if (double speed = speedOf(height, vectors); speed > best) {
        best = speed;
        plan.vectors = vectors;
        plan.height = height;
      }
    }
  }

  /// By a divisor, so that no steps are left over.
  void chooseUnrolling() {
    if (plan.pairSums)
      plan.unrolling = cost::paired::kSteps;
    if (plan.pairSums || plan.depth.empty() || target.prefersSmallCode ||
        target.hoistsLoads)
      return;
    const Dim &length = stage.extent(plan.depth.back());
    // A scaled block stays a loop. In straight code LLVM would put off the last
    // sums' products until they are scaled, and spill all their operands.
    bool isBlock = !plan.scaledBlocks.empty();
    plan.unrolling =
        isBlock ? std::clamp<int64_t>(typical(length) / 2, 1, kUnrolling)
                : kUnrolling;
    while (!exactQuotient(length, plan.unrolling))
      --plan.unrolling;
    if (!isBlock && plan.unrolling == 1 && length.constant() > 0 &&
        length.constant() <= kFullUnrolling)
      plan.unrolling = *length.constant();
  }

  /// The tiles of one call differ by at most one row.
  SmallVector<int64_t> heightsThatOccur() const {
    Dim count = stage.count(plan.rows);
    int64_t height = plan.height;
    if (std::optional<int64_t> known = count.constant()) {
      int64_t tiles = *plan.tiles(stage).constant(), low = *known / tiles;
      return *known % tiles ? SmallVector<int64_t>{low + 1, low}
                            : SmallVector<int64_t>{low};
    }
    // From (height - 1) * (height - 2) rows on, no tile is two rows short. A
    // multiple of so many rows, such as a batch of images, has that or none.
    int64_t factor = count.estimate(1);
    if (height > 1 &&
        factor >= std::max<int64_t>((height - 1) * (height - 2), 2) &&
        exactQuotient(count, factor))
      return {height, height - 1};
    // Otherwise any height can occur. Those in between repeat a row.
    SmallVector<int64_t> all = {height};
    for (int64_t lower :
         {height - 1, std::min(height - 2, kLowTile), int64_t(1)})
      if (lower >= 1 && lower < all.back())
        all.push_back(lower);
    // Those of a single image, or of any short text, are worth their own code.
    int64_t tiles = llvm::divideCeil(factor, height);
    if (factor > 1)
      all.append({factor / tiles, llvm::divideCeilSigned(factor, tiles)});
    else if (plan.pairSums)
      llvm::append_range(all, llvm::seq(height / 2 + 1, height));
    llvm::sort(all, std::greater());
    all.erase(llvm::unique(all), all.end());
    return all;
  }

  /// `all` has the heights that are emitted, the greatest first.
  SmallVector<TiledPlan::Height> describe(ArrayRef<int64_t> all,
                                          int64_t leastRows) const {
    SmallVector<TiledPlan::Height> heights;
    for (auto [position, rows] : llvm::enumerate(all))
      heights.push_back(
          {rows, position + 1 < all.size() ? all[position + 1] + 1 : leastRows,
           rows * plan.vectors <= kFewAccumulators ? plan.unrolling : 1,
           prefetchLines(rows)});
    return heights;
  }

  /// Whether many tiles would each split the same bytes into halfwords, so that
  /// it pays to keep a panel that is split already. With AVX-512 that is
  /// slower.
  bool splitsBytesOnce() const {
    return plan.micro.sequence == MicroKernel::Sequence::HalvesX86 &&
           target.vectorBytes == 32 && !plan.isDecoded &&
           plan.scaledBlocks.empty() && !target.prefersSmallCode &&
           stage.count(plan.depth).isConstant() &&
           typical(stage.count(plan.rows)) >= kLeastSplitRows &&
           depthBytes() >= kLeastSplitDepth;
  }

  /// A few rows decode narrow weights in registers, and more share a copy.
  void chooseHeights() {
    SmallVector<int64_t> all = heightsThatOccur();
    Dim count = stage.count(plan.rows);
    int64_t few = std::min(kMostDirectRows, plan.height);
    if (splitsBytesOnce())
      plan.copiedVectors = 2;
    if ((!plan.isDecoded && plan.copiedVectors == 1) ||
        (count.isConstant() && count.constant() <= few)) {
      plan.heights = describe(all, all.back());
      return;
    }
    // With more rows than that, only a tile of one row has no second.
    int64_t leastRows = all.back();
    if (leastRows == 1 && few > 2)
      all.pop_back();
    plan.copyHeights = describe(all, leastRows);
    plan.copyBytes = llvm::alignTo(
        *stage.count(stage.reductionLoops()).constant() * plan.width() *
            plan.copiedVectors * elementBytes(plan.micro.right),
        cost::kCacheLine);
    if (!count.isConstant() && leastRows == 1)
      plan.heights = few > 1 ? describe({few, 1}, 1) : describe({1}, 1);
  }

  /// Whether the right operand comes from memory for much of its use: it is
  /// large, or one of many, as in Winograd's products on a small image.
  bool streamsRight() const {
    const std::optional<Elements> &constant = right.buffer->constant;
    return rightBytes() > target.l2Bytes / kResidentL2Parts ||
           (constant && constant->bytes > target.l2Bytes &&
            assured(stage.count(plan.rows)) > 1 &&
            assured(stage.count(plan.rows)) <= kLeastRows);
  }

  void chooseBlocks() {
    if (plan.copyBytes || streamsRight()) {
      // The right operand is decoded or comes from memory once for each block,
      // so blocks are long, and each panel goes through a whole block while it
      // is in cache.
      plan.tilesInBlock =
          std::max(target.l2Bytes / kRowsL2Parts / depthBytes(), kLeastRows) /
          plan.height;
      plan.splitsPanels = true;
      return;
    }
    // All of the right operand stays in L2, and a block's rows in L1.
    plan.tilesInBlock = std::clamp<int64_t>(target.l1Bytes / kRowsL1Parts /
                                                (plan.height * depthBytes()),
                                            1, kMostTilesInBlock);
    int64_t tasks = assured(stage.count(plan.outer) * stage.count(plan.across) *
                            plan.blocks(stage));
    plan.splitsPanels =
        tasks < kLeastTasks && rightBytes() > target.l1Bytes / kTinyL1Parts;
  }

  /// Each row is padded to whole vectors of pairs, and has a cache line for its
  /// scale. An odd number of lines spreads the rows over the sets of L1.
  void placePairedRows() {
    int64_t lanes = plan.micro.lanes,
            padded = llvm::alignTo(*stage.count(plan.depth).constant(),
                                   cost::paired::kSteps * lanes),
            tiles = std::min(plan.tilesInBlock,
                             plan.tiles(stage).constant().value_or(INT64_MAX));
    plan.pairedStride = ((padded / lanes + 1) | 1) * lanes;
    plan.copyBytes = cost::kCacheLine + tiles * plan.height *
                                            plan.pairedStride *
                                            elementBytes(plan.micro.left);
  }

  /// Several tiles share the fetching of the next panel, but a single row is
  /// mostly alone. Weights are fetched for it even if they are few, since all
  /// the other layers' have been read since their last use.
  int64_t prefetchLines(int64_t rows) const {
    if (!target.prefetches)
      return 0;
    const std::optional<Elements> &constant = right.buffer->constant;
    int64_t bytes = constant ? constant->bytes : rightBytes();
    bool streams = rows == 1 && constant && bytes > target.l1Bytes;
    if (!streams &&
        (bytes <= target.l2Bytes / kResidentL2Parts || plan.rows.empty()))
      return 0;
    // A small image has fewer tiles.
    int64_t known = assured(stage.count(plan.rows)),
            tiles = known > 1
                        ? std::min(llvm::divideCeilSigned(known, plan.height),
                                   kPrefetchingTiles)
                        : kPrefetchingTiles;
    return llvm::divideCeil(plan.unrolling * plan.vectors * storedVectorBytes(),
                            (streams ? 1 : tiles) * cost::kCacheLine);
  }

  /// Finishing sums from their registers repeats the epilogue's code for each,
  /// so it is only for a light one that stores whole, contiguous vectors.
  void chooseEpilogue() {
    std::vector<bool> inTerm = stage.needs(stage.reduction());
    int64_t total = 0;
    for (auto [number, node] : llvm::enumerate(stage.nodes))
      total += inTerm[number] ? 0 : costOf(node);
    if (total > kLightEpilogue || target.prefersSmallCode || plan.pairSums ||
        stage.nodes[stage.reduction()].sumsBlocks)
      plan.epilogueRows = std::clamp<int64_t>(
          cost::node::kInterleaved / plan.vectors, 1, plan.height);
    else if (!exactQuotient(stage.extent(plan.column), plan.width()) ||
             stage.result().step(plan.column) != 1)
      plan.epilogueRows = 1;
  }

  const FlatStage &stage;
  const Product &product;
  const Target &target;
  const FlatAccess &left, &right;
  TiledPlan plan;
};

} // namespace

TiledPlan planTiled(const FlatStage &stage, const Product &product,
                    const Target &target) {
  return Planner(stage, product, target).run();
}

} // namespace tenon::tuned
