// Storage formats. The compiler, the hosts and the runtime share this file, so
// it is freestanding.

#ifndef TENON_RUNTIME_FORMAT_H
#define TENON_RUNTIME_FORMAT_H

#include <stdint.h>

namespace tenon {

/// The highest rank of a tensor that has a format.
inline constexpr int kMaxLevels = 32;

enum class LevelKind : int64_t {
  /// `D`: every coordinate, and no arrays.
  Dense,
  /// `CU`: the children of position p are positions[p] to positions[p + 1].
  Compressed,
  /// `CN`: as `CU`, with a coordinate repeated for each child.
  Repeating,
  /// `S`: one coordinate for each position of the level above.
  Singleton,
  /// ELL: as many coordinates for each row, padded at the end with -1.
  Slots,
  /// BCSR: as `CU`, over rows of blocks and columns of blocks.
  Blocks
};

struct Format {
  struct Level {
    LevelKind kind;
    /// The dimension of the tensor that this level stores.
    int64_t dimension;

    bool hasPositions() const {
      return kind == LevelKind::Compressed || kind == LevelKind::Repeating ||
             kind == LevelKind::Blocks;
    }
    bool hasCoordinates() const { return kind != LevelKind::Dense; }
  };

  int64_t rank = 0;
  int64_t blockRows = 1, blockColumns = 1;
  Level levels[kMaxLevels] = {};

  static Format dense(int64_t rank);
  /// Reads a name such as `BCSR(2, 3)` or a list such as `D, CU`. In a list
  /// `D:1` says that the level stores dimension 1. Gives null, or the cause of
  /// a refusal.
  static const char *parse(const char *text, int64_t rank, Format &format);

  const Level *begin() const { return levels; }
  const Level *end() const { return levels + rank; }

  /// One past the last level that is not dense.
  int64_t sparseDepth() const;
  bool isDense() const { return sparseDepth() == 0; }
  /// Whether entries can be appended one by one, in storage order.
  bool isAppendable() const;
  /// Whether it stores no entry but those that it is given.
  bool isExact() const;
  /// Whether a level shares its positions with the next.
  bool repeats(int64_t level) const {
    return level + 1 < rank && levels[level + 1].kind == LevelKind::Singleton;
  }
  /// The shape, each level's positions and coordinates, and the values.
  int arrayCount() const;
  bool operator==(const Format &other) const;
};

} // namespace tenon

#endif // TENON_RUNTIME_FORMAT_H
