#ifndef TENON_GRAPH_SCHEDULE_GROUP_H
#define TENON_GRAPH_SCHEDULE_GROUP_H

#include "Graph/Schedule/Bands.h"

namespace tenon::tuned {

/// The stages of one kernel. Where there are several, they share their outer
/// loops and run block by block, so that what passes between them stays in
/// cache. A task is then one block. Or they are a chain, and have `bands`.
struct Group {
  struct Member {
    const Stage *stage;
    /// Its own numbers for the shared loops, outermost first.
    llvm::SmallVector<int> loops;
    /// For one block of the stage.
    Plan plan;
  };

  /// A buffer that only this group uses need hold only one block for each
  /// thread.
  struct Scratch {
    /// Its axis for each shared loop.
    llvm::SmallVector<int> axes;
    /// The same buffer with those axes cut to one block.
    Buffer *block;
  };

  /// An access whose part for the next block is fetched during this one.
  struct Stream {
    size_t member;
    /// A load, or -1 for the member's result.
    int node;
    /// Where vector loops fetch it, the cache lines for each of their tiles.
    int64_t lines = 0;
  };

  std::vector<Member> members;
  /// All shared loops but the last go one step at a time; that one goes so
  /// many.
  Dim blockSteps = 1;
  llvm::MapVector<Buffer *, Scratch> scratch;
  llvm::SmallVector<Stream> prefetched;
  /// A chain has these in place of shared loops and scratch.
  std::optional<Bands> bands;
  /// About how long all of it takes on one core.
  Dim cycles;

  bool sharesLoops() const { return !members.front().loops.empty(); }
  /// The scratch buffers or the windows: each whole buffer, and the part of it
  /// that a thread holds.
  llvm::SmallVector<std::pair<Buffer *, Buffer *>> privateParts() const;
  /// The extent of the last shared loop.
  const Dim &blockedExtent() const;
  /// A member's stage for one block, on the scratch buffers. The block starts
  /// at `starts` of the shared loops, and has `length` steps of the last.
  Stage blockOf(const Member &member, llvm::ArrayRef<Dim> starts,
                const Dim &length) const;
  /// In elements, from a stream's part for one block to that for the next.
  Dim strideOf(const Stream &stream) const;
  /// Its first source, or its first and last. Profiles show this.
  std::string name() const;
};

/// Whether the stage needs a kernel to itself. These products have their own
/// blocks, or would decode their weights again for each of a group's. Strips
/// are read only once all are written.
bool runsAlone(const Stage &stage);

/// The access that a stream follows, in its member's stage or a block of that.
const Access &accessOf(const Stage &stage, const Group::Stream &stream);
/// From the first element that an access reaches to the last.
Dim spanOf(const Stage &stage, const Access &access);

} // namespace tenon::tuned

#endif // TENON_GRAPH_SCHEDULE_GROUP_H
