#ifndef TENON_KERNELS_TILE_H
#define TENON_KERNELS_TILE_H

#include "Kernels/Stage.h"

#include <map>

namespace tenon::tuned {

/// How many vectors a long function is computed on at once.
inline constexpr int64_t kInterleaved = 4;

/// How far each loop is from a tile's origin.
using Steps = llvm::SmallVector<int64_t, 8>;

/// Emits the nodes of a flat stage at points around an origin, as vectors along
/// one loop, and each of them once. A copy serves for a nested region.
class Tile {
public:
  /// With 0 lanes everything is scalar.
  Tile(const Stage &stage, int vectorLoop, int64_t lanes);

  /// The same with one more loop's counter known.
  Tile at(int loop, Scalar counter) const;
  Steps origin() const { return Steps(stage->loops.size()); }

  /// A scalar where the node is the same in all lanes.
  Scalar value(int node, const Steps &steps);
  void bind(int node, const Steps &steps, Scalar value);
  void store(const Steps &steps);
  /// Of the first lane, in elements.
  Scalar address(const Access &access, const Steps &steps);
  bool dependsOn(int node, uint64_t loops) const {
    return (*dependences)[node] & loops;
  }

  struct Point {
    Tile *tile;
    Steps steps;
  };
  /// As `store` for each, but long functions are computed on several at once,
  /// since one chain of dependent operations cannot keep a core busy.
  static void storeTogether(llvm::ArrayRef<Point> points);

  /// The lanes that exist; null for all.
  mlir::Value mask;
  /// A loop along which the tile has as many points as lanes, so that what is
  /// contiguous that way can be loaded whole and transposed.
  int crossLoop = -1;

private:
  using Key = std::pair<int, Steps>;
  Key keyOf(int node, const Steps &steps) const;
  Scalar compute(int number, const Steps &steps);
  Scalar load(int number, const Steps &steps);
  void loadTransposed(int number, Steps steps);
  Scalar laneOffsets(const Dim &step) const;
  mlir::Value maskOrAll() const;

  const Stage *stage;
  int vectorLoop;
  int64_t lanes;
  std::shared_ptr<std::vector<uint64_t>> dependences;
  llvm::SmallVector<Scalar> counters;
  std::map<Key, Scalar> known;
  llvm::SmallDenseMap<const Access *, Scalar> bases;
};

/// Whether a step is 1 unless a dynamic size turns out to be broadcast.
bool isLikelyUnit(const Dim &step);

} // namespace tenon::tuned

#endif // TENON_KERNELS_TILE_H
