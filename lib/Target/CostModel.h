// Every number by which the graph's steps and the schedule choose between
// alternatives. None of them affects what a program computes, beyond rounding.
//
// Each comment ends with the unit and the origin:
//   tuned     set by timing the benchmarks on one Zen 3, with AVX2
//   derived   follows from the stated arithmetic on caches or registers
//   assumed   a guess that has not been timed against others
//   bound     limits the compiler's time or the library's size

#ifndef TENON_TARGET_COSTMODEL_H
#define TENON_TARGET_COSTMODEL_H

#include <cstdint>

namespace tenon::cost {

/// What an open size is taken to be, unless `--typical` says. Elements;
/// assumed.
inline constexpr int64_t kOpenSize = 256;

/// Bytes; derived: that of current x86-64 and most AArch64 cores.
inline constexpr int64_t kCacheLine = 64;
/// Vector operations that a core starts in one cycle; derived from the same.
inline constexpr int64_t kVectorUnits = 2;
/// Less work than this is not handed to another thread. Cycles; tuned.
inline constexpr int64_t kThreadShare = 6000;

/// What one node of a stage takes, where an addition or a load takes 1.
namespace node {
/// A division or a square root. Additions; assumed.
inline constexpr int64_t kDivision = 6;
/// exp, tanh and the like. Additions; derived from the inline polynomials.
inline constexpr int64_t kFunction = 16;
/// Such a function is computed on this many vectors at once, since one chain of
/// dependent operations cannot keep a core busy. Vectors; tuned.
inline constexpr int64_t kInterleaved = 4;
} // namespace node

/// Evaluating stages of constants at compile time.
namespace folding {
/// What all folds of a block may produce together: the first number, plus the
/// second for each element of the block's constants. Elements; bound.
inline constexpr int64_t kFreeElements = 1 << 25, kFoldsOfEachWeight = 16;
/// By how much one result may exceed its inputs. Elements; bound.
inline constexpr double kMostGrowth = 1 << 18;
/// Longer work is left to the kernels, which are much faster at it. The second
/// is for f32 products, which have a loop of their own. Iterations; bound.
inline constexpr double kMostIterations = 1 << 26, kMostProducts = 1 << 29;
} // namespace folding

/// Weights that are stored narrower than they are computed with.
namespace narrow {
/// So few floats, such as a bias, are widened while compiling. Elements; bound.
inline constexpr int64_t kFewElements = 4096;
/// A decoder gives at most so many elements for each that it reads. Elements;
/// derived: the bits of a byte.
inline constexpr int64_t kMostFields = 8;
/// A dequantisation is repeated in each reader if it is no longer. Nodes;
/// derived: codes, zero point and scale, each loaded, converted and applied.
inline constexpr size_t kMostNodes = 12;
/// Weights that are less their zero point take 16 bits, so only so many are
/// stored that way. Elements; bound.
inline constexpr int64_t kMostCentred = 1 << 18;
/// Shorter blocks are summed as floats. Steps; derived: scaling a block's sum
/// takes as long as multiplying so many bytes.
inline constexpr int64_t kLeastBlock = 16;
/// The integers whose scales are merged in one requantisation. Terms; bound.
inline constexpr size_t kMostTerms = 4;
/// A shorter function of a code is computed and not looked up. Additions;
/// derived: eight lanes' look-ups, one by one, take that long.
inline constexpr int64_t kLeastTabulated = 30;
/// A sum over no more has room for a bias of 24 bits. Steps; derived.
inline constexpr int64_t kMostBiasedDepth = 1 << 14;
/// `--weights` leaves smaller tensors as they are. Elements; assumed.
inline constexpr int64_t kLeastCompressed = 1 << 14;
/// 4-bit weights that share a scale. Elements; assumed: what exporters use.
inline constexpr int64_t kBlock = 32;
} // namespace narrow

namespace fusion {
/// The size of a fused stage. Nodes; bound.
inline constexpr int64_t kMostNodes = 160;
/// A fused reshape may split a product's columns only into multiples of this.
/// Elements; derived: one strip of f32.
inline constexpr int64_t kColumnMultiple = 16;
/// Where so many elements share a mean, each reader subtracts it again. Fewer
/// are stored, and read back from L1. Elements; derived: 8 kB of f32.
inline constexpr int64_t kLeastRecentred = 2048;
} // namespace fusion

/// Which operand of a product gives the vectors, and along which loop. A speed
/// is a share of the peak. The choice must be the same for all targets.
namespace orientation {
/// The vector that columns are padded to. Lanes; derived: f32 in AVX2.
inline constexpr double kLanes = 8;
/// Of a tile that is one vector wide. Speed; tuned.
inline constexpr double kOneVector = 0.7;
/// Breaks ties for more columns, in full at `kManyColumns`. Speed, and
/// elements; assumed.
inline constexpr double kWidthBonus = 0.01, kManyColumns = 256;
/// Packing an operand during the call costs as much as so many rows. Rows;
/// tuned.
inline constexpr double kPackingRows = 8;
/// What is left beyond that, for a plain operand and for a sliding window.
/// Speed; tuned.
inline constexpr double kPackedInCall = 0.8, kWindowPackedInCall = 0.4;
/// Storing a result lane by lane costs as much as so much more depth. Steps;
/// tuned.
inline constexpr double kStridedStoreSteps = 24;
/// Breaks ties for the row-major layout, where the result's is still free.
/// Speed; assumed.
inline constexpr double kOtherLayout = 0.99;
/// Below this, vector loops do as well as register tiles. Speed; tuned.
inline constexpr double kLeastSpeed = 0.2;
} // namespace orientation

namespace winograd {
/// Fetching one weight from memory. Multiply-adds; tuned.
inline constexpr double kWeightFromMemory = 10;
/// Fetching and arithmetic overlap: 1 in so many of the shorter still shows,
/// where that is the fetching and where it is the arithmetic. Ratio; tuned.
inline constexpr double kFetchingHidden = 3, kArithmeticHidden = 2;
/// Transforming one element of a tile. Multiply-adds; tuned, on one Zen 5.
inline constexpr double kTransformedElement = 12;
/// Of the input and of the result. Channels; derived: one vector of f32.
inline constexpr double kLeastChannels = 8;
/// A layer along one axis with more weights counts only on a length that is
/// fixed or given. Elements; assumed: such layers mostly run on short
/// sequences, and their enlarged weights would take much of a model's memory.
inline constexpr double kWideLine = 1 << 19;
/// What it may cost beside the direct convolution. Ratio; tuned.
inline constexpr double kMostCost = 0.85;
/// The output transform repeats the epilogue for each of a tile's points, so it
/// takes only that of a short stage. Nodes; bound.
inline constexpr int64_t kMostFusedNodes = 20;
/// With a multiple of this many channels, a tile's points would crowd into few
/// sets of L1, so a cache line is left between them. Channels; derived: 512
/// bytes, an eighth of one way.
inline constexpr int64_t kConflictingChannels = 128;
} // namespace winograd

namespace layout {
/// Constants are rearranged only for an innermost loop this long. Steps;
/// derived: the narrowest vector of f32.
inline constexpr int64_t kLeastRun = 4;
} // namespace layout

/// Products with constant weights that are mostly zeros. Cycles are those of
/// AVX2; other targets scale alike, and all must decide alike.
namespace sparse {
/// Denser weights are not considered. Share of nonzeros; tuned.
inline constexpr double kMostDensity = 0.5;
/// The rows that are computed together, and the same where there are few.
/// Vectors; derived: half of 16 registers, and tuned.
inline constexpr int64_t kBandVectors = 8, kShortBandVectors = 2;
/// A band of wider vectors has fewer, or a short sentence would be one task.
/// Bytes; tuned.
inline constexpr int64_t kMostBandBytes = 256;
/// The vector that the choice assumes. Lanes; derived: f32 in AVX2.
inline constexpr int64_t kLanes = 8;
/// The depth that is transposed at once, so that it stays near L1. Steps;
/// tuned.
inline constexpr int64_t kBlockDepth = 384;
/// Each task transposes the left operand again, so a task is wide. Columns;
/// tuned.
inline constexpr int64_t kTaskColumns = 512;
/// A task's columns are a multiple of this. Columns; derived: a cache line of
/// f32.
inline constexpr int64_t kColumnMultiple = 16;
/// For one vector of rows: a nonzero, and a transposed element. Cycles; tuned.
inline constexpr double kNonzero = 1.1, kTransposed = 4;
/// Starting one column of one block. Cycles; tuned.
inline constexpr double kColumnStart = 40;
/// What it may cost beside the dense product. Ratio; tuned.
inline constexpr double kMostCost = 0.85;
} // namespace sparse

/// Copying a product's left operand so that its depth is contiguous.
namespace packing {
/// The copy pays from this depth and this many columns on. Steps; tuned.
inline constexpr int64_t kLeastDepth = 32, kLeastColumns = 48;
/// A stride up to this uses enough of each cache line as it is. Elements;
/// assumed.
inline constexpr int64_t kNearStride = 4;
} // namespace packing

/// Stages that run together, block by block.
namespace group {
/// LLVM's time is not linear in the length of a kernel. Stages, and the sum of
/// their nodes' costs; bound.
inline constexpr int64_t kMostMembers = 16, kMostCost = 4096;
/// What a block gives each product. Rows; derived: four tiles of six.
inline constexpr int64_t kLeastRows = 24;
/// What a block takes of a loop that is contiguous in memory, if it has as many
/// steps of others. Steps; derived: four vectors of AVX-512.
inline constexpr int64_t kLeastRun = 64;
/// Each block reads a packed operand again, so that must fit in 1 of so many
/// parts of L2. Parts; tuned.
inline constexpr int64_t kOperandL2Parts = 3;
/// The same for the largest buffer of the smallest block. Parts; tuned.
inline constexpr int64_t kBlockL2Parts = 2;
/// A buffer of a block should take 1 of so many parts of L1. Parts; derived:
/// two inputs and a result then fit, with room to spare.
inline constexpr int64_t kBlockL1Parts = 4;
/// With fewer, threads would stand idle. Blocks; tuned.
inline constexpr int64_t kLeastBlocks = 6;
/// Fewer blocks do no harm if one is too small to be worth threads: this many
/// times L1, with a product in the group and without. Ratio; tuned.
inline constexpr int64_t kSmallWithProduct = 1, kSmallWithoutProduct = 2;
/// A block may grow by this much to divide its loop evenly. Percent; assumed.
inline constexpr int64_t kMostStretch = 50;
/// The next block's part of a buffer is prefetched if it takes at most 1 of so
/// many parts of L2. Parts; tuned.
inline constexpr int64_t kPrefetchL2Parts = 4;
/// A tile of vector loops prefetches at most so much of a stream. Cache lines;
/// derived: four vectors of AVX-512.
inline constexpr int64_t kMostPrefetchedLines = 4;
/// An access that spans more than so many blocks is no single run of memory.
/// Blocks; assumed, to admit sliding windows.
inline constexpr int64_t kWidestWindow = 8;
} // namespace group

/// Stages that go down an image together, band by band.
namespace chain {
/// Stages, with the borders of pads; bound.
inline constexpr size_t kMostMembers = 48;
/// The rows of the result in a unit. Rows; bound.
inline constexpr int64_t kMostUnit = 32;
/// A buffer that takes more than 1 of so many parts of L2 is worth cutting into
/// bands. Parts; tuned, on one Zen 5.
inline constexpr int64_t kLargeL2Parts = 2;
/// The largest window should take 1 of so many parts of L2. Parts; tuned, on
/// one Zen 5.
inline constexpr int64_t kBandL2Parts = 4;
/// The same of L1, in a chain without a product. Parts; assumed.
inline constexpr int64_t kBandL1Parts = 2;
/// Smaller images, such as single channels, are not taken one by one. Elements;
/// assumed.
inline constexpr int64_t kLeastImage = 1024;
/// With fewer, the windows would be as large as the buffers. Bands; derived.
inline constexpr int64_t kLeastBands = 2;
/// What each further thread may repeat of a reduction. Percent; assumed.
inline constexpr int64_t kMostHalo = 13;
/// Inputs that differ by no more, as by their padding, count as equally small.
/// Percent; assumed.
inline constexpr int64_t kEqualInputs = 25;
} // namespace chain

/// Products whose right operand is packed into strips beforehand.
namespace tiled {
/// Finishing and storing a sum costs as much as so much more depth. Steps;
/// assumed.
inline constexpr int64_t kEpilogueSteps = 8;
/// An epilogue that costs more runs in a loop over the tile's rows, to keep the
/// code short. Additions; tuned.
inline constexpr int64_t kLightEpilogue = 8;
/// Where rows span several loops, each row's address costs a division. That
/// shows beside a depth this short, so tiles then keep to the innermost of
/// those loops, if it has so many steps. Bytes, and steps; tuned.
inline constexpr int64_t kShortDepth = 640, kLongRun = 24;
/// That reads the right operand more often, so it must fit in 1 of so many
/// parts of L2. Parts; tuned.
inline constexpr int64_t kRereadL2Parts = 2;
/// A tile's height where its rows are evenly spaced, and where each needs a
/// general register of its own. Rows; derived from x86-64's 16 of those.
inline constexpr int64_t kMostEvenRows = 12, kMostUnevenRows = 8;
/// A tile's width, and that of a tile of one row, which needs no registers for
/// the right operand. Vectors; tuned.
inline constexpr int64_t kMostVectors = 4, kMostVectorsInOneRow = 8;
/// Where the rows are open, tiles are emitted for the full height, one less,
/// this, and 1. Rows; assumed.
inline constexpr int64_t kLowTile = 4;
/// With fewer, multiply-adds wait for each other. Accumulators; derived: two
/// units with a latency of four cycles.
inline constexpr double kBusyAccumulators = 8;
/// Up to so many, each unrolled step gets a set of its own. Accumulators;
/// tuned.
inline constexpr int64_t kFewAccumulators = 2;
/// What one load for each multiply-add would take away. Share of the peak;
/// tuned.
inline constexpr double kLoadPenalty = 0.2;
/// A panel that ends inside a strip shares cache lines with the next. Share of
/// the peak; tuned.
inline constexpr double kSplitStrip = 0.97;
/// The innermost depth is unrolled by its largest divisor up to the first, or
/// else in full up to the second. Steps; tuned.
inline constexpr int64_t kUnrolling = 4, kFullUnrolling = 7;
/// A right operand within 1 of so many parts of L2 stays there; a larger one is
/// prefetched. Parts; tuned.
inline constexpr int64_t kResidentL2Parts = 4;
/// Beside a resident one, a block's rows take 1 of so many parts of L1, in at
/// most so many tiles. Parts, and tiles; tuned.
inline constexpr int64_t kRowsL1Parts = 3, kMostTilesInBlock = 8;
/// With fewer tasks than this, each panel becomes a task of its own, unless the
/// right operand fits in 1 of so many parts of L1. Tasks, and parts; tuned.
inline constexpr int64_t kLeastTasks = 8, kTinyL1Parts = 2;
/// A larger right operand comes from memory once for each block, so a block's
/// rows take 1 of so many parts of L2, and are at least so many. Parts, and
/// rows; tuned.
inline constexpr int64_t kRowsL2Parts = 2, kLeastRows = 144;
/// So many tiles fetch the next panel between them. Tiles; tuned.
inline constexpr int64_t kPrefetchingTiles = 4;
/// Up to so many rows decode narrow weights in registers. More share one
/// decoded panel. Rows; derived: decoding 4 bits takes as long as four rows.
inline constexpr int64_t kMostDirectRows = 4;
/// From so many rows and so much depth on, tiles that take bytes in halves
/// share one panel that is split already. Rows, and bytes; assumed: splitting
/// and storing it costs what three tiles save.
inline constexpr int64_t kLeastSplitRows = 24, kLeastSplitDepth = 256;
/// The steps that may be taken twice before the exact sequence for all is
/// faster. Share of the steps; tuned, with AVX2 on one Zen 5.
inline constexpr double kMostSaturating = 0.3;
/// What one core reads of weights that are not in its caches. Bytes in a cycle;
/// assumed.
inline constexpr int64_t kStreamedBytes = 16;
} // namespace tiled

/// Tiled products that take steps in pairs. Costs are for one row, with
/// AVX-512.
namespace paired {
/// A pair and one plain step. Steps; derived: that gives the adders as much to
/// do as the multiply-add units.
inline constexpr int64_t kSteps = 3;
/// Fewer rows wait for their weights. Rows; assumed.
inline constexpr int64_t kLeastRows = 8;
/// One step of one column, without pairs and with. Cycles; tuned, on one Zen 5.
inline constexpr double kPlain = 1.0 / 32, kPaired = 0.72 / 32;
/// Scaling a row, each of its elements, and each of its results. Cycles; tuned,
/// on one Zen 5.
inline constexpr double kRow = 15, kElement = 0.25, kColumn = 0.27;
/// A tile's height. Rows; tuned, on one Zen 5.
inline constexpr int64_t kMostRows = 10;
/// A tile of more than two vectors waits for L2. Share of the peak; tuned, on
/// one Zen 5.
inline constexpr double kWideTile = 0.96;
/// Weights are dense enough if no more than the second number are smaller than
/// the first, beside their row and column. Ratio, and share; assumed: of normal
/// ones, 1 in 80 is.
inline constexpr double kSmall = 1.0 / 64, kMostSmall = 0.15;
} // namespace paired

/// Products that pack both operands during the call, block by block.
namespace blocked {
/// A smaller product has its right operand packed whole. Multiply-adds; tuned.
inline constexpr double kLeastProducts = 1 << 21;
/// A tile has so many rows, and one vector for each so many registers. Rows,
/// and registers; derived: a quarter of the registers is left for operands.
inline constexpr int64_t kHeight = 6, kRegistersForVector = 8;
/// The depth of a block. Bytes; derived: a tile's packed rows then take 12 kB
/// of L1.
inline constexpr int64_t kDepth = 2048;
/// The packed right block takes 1 of so many parts of L2. Parts; tuned.
inline constexpr int64_t kRightL2Parts = 2;
/// A block's rows. The right block is packed again for each block of rows,
/// which then costs little. Tiles; tuned.
inline constexpr int64_t kMostTiles = 96;
/// A block's columns, where the depth is short. Columns; bound, of the lists of
/// offsets on the stack.
inline constexpr int64_t kMostColumns = 512;
/// Of the depth. Steps; tuned.
inline constexpr int64_t kUnrolling = 4;
/// Rows are cut finer to even out the threads' shares, up to so many tasks for
/// each. Tasks; tuned.
inline constexpr int64_t kMostTasksOfThread = 4;
/// Reading an operand's element out of order costs as much as storing so many
/// results out of order. Ratio; tuned.
inline constexpr int64_t kOperandOrderWeight = 4;
} // namespace blocked

namespace attention {
/// The stages that become one. Stages; bound.
inline constexpr size_t kMostStages = 12;
/// Of a head's keys, and of its values. Elements; bound, of the code and
/// scratch.
inline constexpr int64_t kMostWidth = 512;
/// A task's queries, and the keys that they take at once. Rows, and keys;
/// derived: for heads of 64, the operands of either product then fit 40 kB.
inline constexpr int64_t kBlockRows = 64, kBlockKeys = 48;
/// Queries that fill no more of a vector are taken one by one. Percent;
/// derived: one takes a tenth as long as a vector of 16.
inline constexpr int64_t kFewRowsPercent = 63;
/// There, the queries that share a pass over the keys, and the keys that they
/// take at once. Rows, and keys; derived: these keys and values take 32 kB.
inline constexpr int64_t kSharingRows = 16, kStreamedKeys = 64;
/// With fewer tasks for each thread, the keys are shared out too, in parts no
/// shorter than the second number. Tasks, and keys; assumed.
inline constexpr int64_t kTasksOfThread = 2, kLeastPart = 128;
/// A score's softmax costs as much as so much more width. Steps; derived from
/// the inline exp.
inline constexpr int64_t kSoftmaxSteps = 24;
} // namespace attention

/// All other stages. Costs are for one vector.
namespace loops {
/// Narrow elements would fill more, but widen in arithmetic. Lanes; assumed.
inline constexpr int64_t kMostLanes = 16;
/// A load that is read along another loop and transposed. Additions; assumed.
inline constexpr double kTransposedLoad = 4;
/// Each lane of a strided or gathered load, and of a strided store. Additions;
/// assumed.
inline constexpr double kLaneLoad = 1.5, kLaneStore = 2;
/// A load with a step up to this takes as many whole vectors, and shuffles
/// them. Elements; assumed.
inline constexpr int64_t kMostShuffledStep = 4;
/// A store whose lanes alternate with a few others'. Additions; assumed.
inline constexpr double kInterleavedStore = 3;
/// Combining a vector's lanes at the end of a reduction. Additions; assumed.
inline constexpr double kCombiningLanes = 8;
/// A reduction along the vectors keeps so many partial results. Vectors;
/// derived: the latency of an addition.
inline constexpr int64_t kPartialSums = 4;
/// Neighbouring points that share their loads, within half the registers.
/// Points; tuned.
inline constexpr int64_t kMostPoints = 8;
/// A stage of no more nodes takes so many vectors at once, which keeps more
/// loads in flight. Nodes, and vectors; tuned.
inline constexpr int64_t kLightNodes = 4, kLightVectors = 4;
/// An innermost reduction this short, such as a window's row, is unrolled.
/// Steps; assumed: the widest common window.
inline constexpr int64_t kUnrolledTaps = 7;
/// A window goes down the image one vector of channels at a time if there are
/// so many, its rows take more than 1 of so many parts of L1, and the image no
/// more than 1 of so many of L2. Vectors, and parts; tuned, on one Zen 5.
inline constexpr int64_t kLeastColumns = 4, kWindowL1Parts = 2,
                         kImageL2Parts = 1;
/// A task is about this long, so that finding its place costs little. Cycles;
/// tuned.
inline constexpr int64_t kTask = 2000;
/// Tasks cut the vector loop at multiples of this, so that two threads do not
/// write one cache line. Elements; derived, for f32.
inline constexpr int64_t kTaskAlignment = 16;
/// A reduction to one number is cut into at most so many parts. Their number
/// follows from the sizes alone, so the result does not depend on the threads.
/// Parts; assumed.
inline constexpr int64_t kMostParts = 64;
} // namespace loops

/// Loops that are not stages, when they are shared among threads.
namespace plain {
/// Scalar operations that a core gets through. Operations; assumed.
inline constexpr double kOperationsInCycle = 3;
/// Of a loop whose length depends on the data. Trips; assumed.
inline constexpr double kUnknownTrips = 4;
} // namespace plain

} // namespace tenon::cost

#endif // TENON_TARGET_COSTMODEL_H
