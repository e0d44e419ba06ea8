#ifndef TENON_KERNELS_LOOKAHEAD_H
#define TENON_KERNELS_LOOKAHEAD_H

#include "Builder/Memory.h"
#include "Graph/Schedule/Group.h"
#include "Kernels/Work.h"

namespace tenon::tuned {

/// While a group works on one block, prefetches the next block's part of each
/// of its streams, a little before each register tile.
class Lookahead {
public:
  /// `blocks` are the members' stages for the block at hand, and these run so
  /// many `tiles` in all.
  Lookahead(const Group &group, llvm::ArrayRef<Stage> blocks, const Dim &tiles,
            const Surroundings &around);

  /// Emits one tile's share.
  void advance() const;

private:
  /// In elements.
  struct Run {
    mlir::Value memory;
    Dim start, length;
    int64_t line;
    /// Each tile fetches `lines` cache lines, or `share` elements if that is 0.
    int64_t lines;
    Scalar share;
  };

  llvm::SmallVector<Run, 2> runs;
  Variable tilesDone;
};

} // namespace tenon::tuned

#endif // TENON_KERNELS_LOOKAHEAD_H
