// The cost model of the tensor algebra. Every choice of an order, a fusion, a
// method or a format is weighed in its one unit, a step of a plain loop.

#ifndef TENON_PLANNER_COSTS_H
#define TENON_PLANNER_COSTS_H

#include <cstddef>

namespace tenon::planner {

/// For a size that nothing is known about: a label that a sparse level stores
/// is taken to be long, and any other short.
inline constexpr double kLongLabel = 4096, kShortLabel = 32;
/// Likewise, the entries in a row, and the coordinates to an entry of a vector.
inline constexpr double kEntriesInRow = 16;

/// For each visit of a loop: the end of a list, which no processor foresees,
/// and adding up the lanes of a vector.
inline constexpr double kListEnd = 4, kSumLanes = 3;
/// For each step: of two lists that are merged, in each of them; reading an
/// operand; reading one across its rows; adding to memory and not a register.
inline constexpr double kMergeStep = 2, kLoad = 0.25, kStrided = 2,
                        kAddToMemory = 2;
/// Searching a long list for a coordinate of a short one: at least, and for
/// each halving of the list.
inline constexpr int kSearch = 24, kHalving = 5;
/// The share of a row's additions that a mask lets through.
inline constexpr double kPastMask = 0.125;
/// The elements in a vector, and in all those that hold a part of a row.
inline constexpr double kLanes = 8, kRowInRegisters = 32;

/// For each entry: storing it in a sparse tensor; transposing compressed rows;
/// any other change of format, which sorts.
inline constexpr double kStoreSparse = 6, kTranspose = 8, kSort = 32;
/// For each element that a dense tensor passes through memory.
inline constexpr double kStoreDense = 0.5;
/// For each term of a dense product, in Linalg's register tiles.
inline constexpr double kTiledTerm = 1.0 / 24;

/// A tensor is worth storing sparse with more than so many elements to an
/// entry.
inline constexpr double kSparseFrom = (kStoreSparse + kMergeStep) / kStoreDense;

/// How many times cheaper an intersection has to look apart from its consumer.
inline constexpr double kLeastFilterGain = 2;

/// How many levels of producers can sit inside a consumer's loops. Each level
/// multiplies the plans to weigh.
inline constexpr int kDeepestProducer = 3;
/// Past these, ordering the loops or merging the operands of one statement
/// costs more than an intermediate tensor does.
inline constexpr size_t kMostLabels = 7, kMostInputs = 12;

} // namespace tenon::planner

#endif // TENON_PLANNER_COSTS_H
