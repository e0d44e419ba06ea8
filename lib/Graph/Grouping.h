#ifndef TENON_GRAPH_GROUPING_H
#define TENON_GRAPH_GROUPING_H

#include "Graph/Graph.h"

namespace tenon::tuned {

/// The stages of one kernel. Where there are several, they share their outer
/// loops and run block by block, so that what passes between them stays in
/// cache.
struct Group {
  struct Member {
    const Stage *stage;
    /// Its own numbers for the shared loops, outermost first.
    llvm::SmallVector<int> loops;
  };
  std::vector<Member> members;
  /// All shared loops but the last go one step at a time; that one, by blocks.
  int64_t block = 1;
  /// The buffers that nothing outside uses, and their axis for each shared
  /// loop.
  llvm::MapVector<Buffer *, llvm::SmallVector<int>> scratch;
};

/// In an order in which they can run, each at its last member's anchor.
std::vector<Group> formGroups(const Graph &graph, const Target &target);

} // namespace tenon::tuned

#endif // TENON_GRAPH_GROUPING_H
