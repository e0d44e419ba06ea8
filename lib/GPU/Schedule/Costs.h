// The thresholds of the GPU's plans. They follow from the sizes of common GPUs,
// and have not been tuned on one.

#ifndef TENON_GPU_SCHEDULE_COSTS_H
#define TENON_GPU_SCHEDULE_COSTS_H

#include <cstdint>

namespace tenon::gpu::cost {

/// The workgroups that keep a large GPU busy: two for each of its cores.
inline constexpr int64_t kBusyGroups = 256;
/// The lanes that choices count on. Kernels are right for any number.
inline constexpr int64_t kUsualLanes = 32;

/// A product or attention with at most so many rows takes each by itself.
inline constexpr int64_t kFewRows = 4;
/// A tile pays from this depth on.
inline constexpr int64_t kLeastTiledDepth = 8;
/// The lines of a tile along one side. 64 x 64 f32 fill the shared memory that
/// every device has, and give each thread 32 sums.
inline constexpr int64_t kSmallestTile = 16, kLargestTile = 64;

/// The most steps of a reduction that one thread unrolls, and the most results
/// that it computes together.
inline constexpr int64_t kMostUnrolled = 9, kMostTogether = 4;
/// The most queries that share one pass over the keys.
inline constexpr int64_t kMostQueries = 8;

/// The steps of the depth that make a part worth a second kernel: for a thread,
/// a subgroup, a tile, and a workgroup of attention.
inline constexpr int64_t kThreadPart = 64, kSubgroupPart = 4096,
                         kTilePart = 256, kKeysPart = 256;
inline constexpr int64_t kMostParts = 1024;
/// No part is longer. That bounds a sum's rounding error and the time of one
/// thread; Mesa's software device stops a thread's loops after 65,535 rounds.
inline constexpr int64_t kLongestPart = 16384;

/// The entries of a CSR matrix that other threads take from a long row.
inline constexpr int64_t kEntriesPart = 1024;
/// The threads that share a row of a CSR matrix times a vector. No subgroup is
/// smaller.
inline constexpr int64_t kRowTeam = 4;

} // namespace tenon::gpu::cost

#endif // TENON_GPU_SCHEDULE_COSTS_H
