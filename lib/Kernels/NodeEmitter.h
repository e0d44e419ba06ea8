#ifndef TENON_KERNELS_NODEEMITTER_H
#define TENON_KERNELS_NODEEMITTER_H

#include "Kernels/Work.h"

#include <map>

namespace tenon::tuned {

/// A point of a tile: for each loop, how far it is from the tile's origin.
using Steps = llvm::SmallVector<int64_t, 8>;

/// Emits the nodes of a flat stage at points around an origin, as vectors along
/// one loop. It remembers each value, so none is computed twice. Inside a
/// nested region use a copy, since the values made there are not visible after
/// it.
class NodeEmitter {
public:
  /// With 0 lanes everything is scalar.
  NodeEmitter(const FlatStage &stage, const Surroundings &around,
              int vectorLoop, int64_t lanes);

  /// A copy whose origin is at `counter` of one more loop.
  NodeEmitter at(int loop, Scalar counter) const;
  /// The same for several loops, by one position that counts through them all.
  NodeEmitter atPosition(llvm::ArrayRef<int> loops, Scalar position) const;
  Steps origin() const { return Steps(stage->loops.size()); }

  /// A scalar where the node is the same in all lanes.
  Scalar value(int node, const Steps &steps);
  /// Gives a node a value from outside, as a reduction needs.
  void bind(int node, const Steps &steps, Scalar value);
  /// Computes and stores the stage's results.
  void store(const Steps &steps);
  /// The same for points that are neighbours in memory, and whose lanes are as
  /// many elements apart as there are points.
  void storeInterleaved(llvm::ArrayRef<Steps> points);
  /// Of the first lane, in elements.
  Scalar address(const FlatAccess &access, const Steps &steps);
  bool dependsOn(int node, uint64_t loops) const {
    return (*dependences)[node] & loops;
  }

  struct Point {
    NodeEmitter *nodes;
    Steps steps;
  };
  llvm::SmallVector<Point> pointsAt(llvm::ArrayRef<Steps> points);
  /// Computes the long functions of the term, or else of the epilogue, on all
  /// points at once. One chain of dependent operations cannot keep a core busy.
  static void computeFunctions(llvm::ArrayRef<Point> points, bool ofTerm);
  /// As `store` for each, with the functions computed that way.
  static void storeTogether(llvm::ArrayRef<Point> points);

  /// The lanes that exist; null for all.
  mlir::Value mask;
  /// A loop along which the tile has as many points as lanes, or -1. A load
  /// that is contiguous along it is read as a square and transposed.
  int transposedLoop = -1;

private:
  using Key = std::pair<int, Steps>;
  Key keyOf(int node, const Steps &steps) const;
  Scalar evaluate(const Linear &index, const Steps &steps, int without = -1);
  Scalar compute(int number, const Steps &steps);
  Scalar compareWithCounter(const FlatNode &node, const Steps &steps);
  Scalar load(int number, const Steps &steps);
  void loadTransposed(int number, Steps steps);
  Scalar laneOffsets(const Dim &step) const;
  mlir::Value maskOrAll() const;

  const FlatStage *stage;
  const Surroundings *around;
  int vectorLoop;
  int64_t lanes;
  std::shared_ptr<std::vector<uint64_t>> dependences;
  llvm::SmallVector<Scalar> counters;
  std::map<Key, Scalar> known;
  /// The value of each index at the origin.
  llvm::SmallDenseMap<const Linear *, Scalar> bases;
};

} // namespace tenon::tuned

#endif // TENON_KERNELS_NODEEMITTER_H
