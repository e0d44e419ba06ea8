// How one stage runs on one target: the kernel, the role of each loop, the tile
// and the blocks. A plan is plain numbers. Choosing one builds no IR, and an
// emitter in lib/Kernels chooses nothing more. Lists of loops are those of the
// flat stage, outermost first.

#ifndef TENON_GRAPH_SCHEDULE_PLAN_H
#define TENON_GRAPH_SCHEDULE_PLAN_H

#include "Graph/IR/Stage.h"
#include "Graph/Schedule/MicroKernel.h"

#include <array>
#include <variant>

namespace tenon::tuned {

/// Any stage: elementwise work, transposes, gathers, reductions of rows or
/// columns, pools and depthwise convolutions.
struct LoopsPlan {
  llvm::SmallVector<int> parallel, reduced;
  /// The loop along the vectors, which is the last of its list. For scalar code
  /// it is -1, and there are 0 lanes.
  int vectorLoop = -1;
  int64_t lanes = 0;
  /// A tile has `vectors` along that loop, at each of `points` neighbouring
  /// steps of `pointLoop`, which may be -1.
  int64_t vectors = 1;
  int pointLoop = -1;
  int64_t points = 1;
  /// Whether a load that is contiguous along `pointLoop` is read that way, as a
  /// square that is transposed in registers.
  bool transposes = false;
  /// Whether the tile has all of `pointLoop`, and its points' lanes alternate
  /// in the result, as complex numbers' parts do. They are shuffled together.
  bool interleaves = false;
  /// Whether a last, partial vector is moved back to be whole, and so computes
  /// some results again. Masked loads and stores are slower.
  bool overlapsTail = false;
  /// Whether its tiles prefetch the streams of its group.
  bool looksAhead = false;
  /// Whether the last of `reduced` is unrolled in full.
  bool unrollsReduction = false;
  /// A task takes one step of each of the first `cut` parallel loops, `chunk`
  /// steps of the next, and all of the others.
  size_t cut = 0;
  int64_t chunk = 1;
  /// Without parallel loops, up to so many tasks share the first of `reduced`,
  /// in runs of at least `chunk` steps. Their results are combined at the end.
  int64_t parts = 1;
};

/// A product whose right operand is in strips.
struct TiledPlan {
  /// One height for which a register tile is emitted.
  struct Height {
    /// It serves tiles of `leastRows` up to `rows`.
    int64_t rows, leastRows;
    /// Unrolled steps take turns among so many sets of sums.
    int64_t accumulatorSets;
    /// The cache lines of the next panel that each unrolled iteration
    /// prefetches.
    int64_t prefetchLines;
  };

  MicroKernel micro;
  /// Both operands depend on `outer`, only the left on `rows`, and only the
  /// right on `across` and on `column`, which the vectors run along. `depth`
  /// leaves out the loops within a lane and a byte. Where the stage sums scaled
  /// blocks, it is that of one, and `scaledBlocks` count them.
  llvm::SmallVector<int> outer, rows, across, scaledBlocks, depth;
  int column = -1;
  /// The loop through the codes in a byte, or -1, and its length.
  int fieldLoop = -1;
  int64_t fields = 1;
  /// As in `Product`.
  bool isDecoded = false;
  /// Where it is set, the sequence could saturate in the steps that this flags.
  /// They are taken twice, with the even bytes and with the odd ones.
  Buffer *saturation = nullptr;
  /// As in `Product`. Where it is set, a block's rows are copied to `copyBytes`
  /// of scratch, after one cache line and `pairedStride` elements apart.
  Buffer *pairSums = nullptr;
  int64_t pairedStride = 0;
  /// A full tile, in rows and vectors. Its width is that of a panel.
  int64_t height = 1, vectors = 1;
  /// Rows are shared out evenly, so tiles may be lower. Each takes the last of
  /// `heights` that is high enough. Where there are more rows than the first of
  /// those has, and `copyHeights`, each panel is decoded into `copyBytes` of
  /// scratch, and these read that.
  llvm::SmallVector<Height> heights, copyHeights;
  int64_t copyBytes = 0;
  /// With 2, decoding splits each vector of bytes as the sequence takes it.
  int64_t copiedVectors = 1;
  /// Of the last loop of the depth.
  int64_t unrolling = 1;
  /// A task is one block of at most so many tiles of rows, and either one panel
  /// or all of them.
  int64_t tilesInBlock = 1;
  bool splitsPanels = false;
  /// The sums go through the stack to a loop that finishes so many rows at a
  /// time. With 0 they are finished straight from their registers.
  int64_t epilogueRows = 0;

  int64_t width() const { return vectors * micro.lanes; }
  llvm::SmallVector<int> wholeDepth() const {
    return llvm::to_vector(llvm::concat<const int>(scaledBlocks, depth));
  }
  Dim tiles(const FlatStage &stage) const {
    return ceilDiv(stage.count(rows), height);
  }
  Dim blocks(const FlatStage &stage) const {
    return ceilDiv(tiles(stage), tilesInBlock);
  }
};

/// A product that packs both operands itself. These are the limits of a block;
/// its sizes follow from those of the call.
struct BlockedPlan {
  MicroKernel micro;
  /// Both operands depend on `outer`, only the left on `rows`, and only the
  /// right on `columns`. Vectors run along the last of those.
  llvm::SmallVector<int> outer, rows, columns, depth;
  /// Where the operands are contiguous along different loops of the depth, the
  /// right one's. It is walked a cache line at a time, inside all the others.
  int splitLoop = -1;
  /// Whether the whole depth is one run of the left operand. Its packed rows
  /// then lie one after another, and are copied as vectors.
  bool copiesRows = false;
  /// A full tile, in rows and vectors. Its width is that of a panel.
  int64_t height, vectors;
  /// Of the depth.
  int64_t unrolling;
  /// A block's steps of the depth, tiles of rows and columns, and the elements
  /// of its right operand.
  int64_t mostDepth, mostTiles, mostColumns, mostRight;

  int64_t width() const { return vectors * micro.lanes; }
  /// The elements of a cache line.
  int64_t line() const;

  // Each thread's scratch, in elements. Each panel is padded by a cache line.
  int64_t rightScratch() const {
    return mostRight + mostColumns / width() * line();
  }
  int64_t leftScratch() const { return (mostDepth + line()) * height; }
  /// Sums are kept only where the depth has several blocks. Each of those is
  /// over half of `mostDepth`, which bounds the columns.
  int64_t sumScratch() const {
    return mostTiles * height * (2 * mostRight / mostDepth);
  }
};

/// A product with sparse weights, whose vectors run along a band of rows.
struct SparsePlan {
  /// The code for bands of up to `rows`, with its two stages of vector loops.
  struct Band {
    int64_t rows;
    LoopsPlan transposing, epilogue;
  };

  /// Bands are cut from `row`; the other row loops are `outer`.
  llvm::SmallVector<int> outer, depth;
  int row = -1, column = -1;
  int64_t lanes = 0;
  /// A few rows, as of a short text, should not pay for a full band.
  Band full, few;
  /// A task is one band, and at most so many columns.
  int64_t taskColumns = 0;
  /// A block of the depth, in steps of its first loop.
  int64_t blockSteps = 0;

  // Both take the stage narrowed to one task, and the first also to one block.
  // Their scratch buffers have the band's rows innermost.

  /// Copies the left operand to `transposed`, as [depth, rows].
  FlatStage transposingStage(FlatStage block, Buffer *transposed,
                             int64_t rows) const;
  /// The epilogue, on `sums` as [columns, rows].
  FlatStage epilogueStage(FlatStage task, Buffer *sums, int64_t rows) const;
};

/// Attention, with one schedule for many queries and one for a few. Where their
/// number is open, the call chooses.
struct AttentionPlan {
  /// The stages of vector loops around the products of many queries.
  enum Part { Queries, Keys, Mask, Scores, Values, Epilogue, kParts };

  /// Where one task's arrays start in its thread's scratch. In elements.
  struct Scratch {
    /// For many queries, each has those innermost: [depth, rows], [keys, rows]
    /// and [columns, rows]. `block` holds the keys or the values at hand.
    int64_t queries, scores, sums, block, state;
    /// For a few, each task's results, if others have the rest of its keys.
    int64_t slots, slotLength;
    int64_t length;
  };

  MicroKernel micro;
  /// Keys or values depend on `outer`. Neither does on `rows`, whose last is
  /// the longest. `depth` is that of the scores, and `column` that of the
  /// values.
  llvm::SmallVector<int> outer, rows, depth;
  int keys = -1, column = -1;
  /// Up to so many steps of the last row loop are a few.
  int64_t fewRows = 0;
  /// A full tile of either product: keys or columns, by vectors of queries.
  int64_t height = 0, vectors = 0;
  /// Null for a part that has nothing to do.
  std::array<std::optional<LoopsPlan>, kParts> parts;
  Scratch scratch;

  /// Takes the stage narrowed to one block of rows and one of keys.
  std::optional<FlatStage> stageOf(Part part, FlatStage block,
                                   Buffer *memory) const;
  /// For a few queries: the elements of one's vectors, and of its running
  /// state.
  int64_t queryLength(const FlatStage &stage) const;
  int64_t stateLength(const FlatStage &stage) const;
};

using Plan =
    std::variant<LoopsPlan, TiledPlan, BlockedPlan, SparsePlan, AttentionPlan>;

/// The kernel follows from how the operands were packed.
Plan choosePlan(const FlatStage &stage, const std::optional<Product> &product,
                const Target &target);

LoopsPlan planLoops(const FlatStage &stage, const Target &target);
TiledPlan planTiled(const FlatStage &stage, const Product &product,
                    const Target &target);
/// The register tile of a product whose operands are not packed beforehand.
int64_t blockedHeight(const Target &target);
int64_t blockedVectors(const Target &target);
BlockedPlan planBlocked(const FlatStage &stage, const Target &target);
SparsePlan planSparse(const FlatStage &stage, const Product &product,
                      const Target &target);

AttentionPlan planAttention(const FlatStage &stage, const Target &target);

/// About how many cycles the stage takes on one core.
Dim cyclesOf(const FlatStage &stage, const Plan &plan);
/// The bytes that each thread needs for itself.
int64_t scratchBytesOf(const Plan &plan);

/// Throws a `Bug` unless the plan gives each of the stage's loops one role.
void verifyPlan(const FlatStage &stage, const Plan &plan);

} // namespace tenon::tuned

#endif // TENON_GRAPH_SCHEDULE_PLAN_H
