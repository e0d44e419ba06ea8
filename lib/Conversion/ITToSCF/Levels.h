// What generated code can do with each kind of storage level.

#ifndef TENON_CONVERSION_ITTOSCF_LEVELS_H
#define TENON_CONVERSION_ITTOSCF_LEVELS_H

#include "Conversion/ITToSCF/Memory.h"
#include "runtime/Format.h"

namespace tenon::it {

/// How far the loops have come down the levels of one access.
struct Cursor {
  /// The next level.
  int64_t level = 0;
  /// In the level above. Where that repeats a coordinate, its run ends at
  /// `end`.
  Scalar position, end;
  /// Whether the coordinates so far are stored.
  Scalar present;
  /// Whether the position is in the arrays even where they are not.
  bool isReadable = false;
  /// Whether it has just taken a step in a merge of lists.
  bool isMerged = false;
};

struct Range {
  Scalar begin, end;
};

/// A level either locates any coordinate at once, or lists its coordinates, in
/// ascending order, over a range of steps.
class Level {
public:
  virtual ~Level() = default;

  /// The position of a coordinate; null for a level that lists.
  virtual Scalar locate(Scalar parent, Scalar coordinate) const { return {}; }
  virtual bool lists() const { return true; }
  virtual Range steps(const Cursor &parent) const = 0;
  virtual Scalar coordinateAt(Scalar step) const = 0;
  virtual Scalar positionAt(const Cursor &parent, Scalar step) const {
    return step;
  }
  /// The coordinates, where each step is a position and has a valid one.
  virtual Buffer list() const { return {}; }
  /// Where each of its lists starts, if an array says so.
  virtual Buffer starts() const { return {}; }
  /// How many lists there are; null if it does not say.
  virtual Scalar listCount() const { return {}; }
  /// From each multiple of this on, so many steps have consecutive coordinates
  /// and positions.
  virtual int64_t blockWidth() const { return 1; }
  /// The coordinate and the position at step `block * blockWidth()`.
  virtual std::pair<Scalar, Scalar> startOfBlock(const Cursor &parent,
                                                 Scalar block) const {
    return {coordinateAt(block), positionAt(parent, block)};
  }
  /// Whether consecutive steps can have the same coordinate.
  virtual bool repeats() const { return false; }
  /// The coordinate some steps on, perhaps under a later parent; null where
  /// that is not cheap to find.
  virtual Scalar coordinateAhead(Scalar step, int64_t steps) const {
    return {};
  }
  /// About how many positions lie under the parents before this one, which may
  /// be one past the last.
  virtual Scalar positionsBefore(Scalar parent) const = 0;

  /// Empty where the parent is not present.
  Range stepsIfPresent(const Cursor &parent) const;
  /// The first step at `coordinate` or beyond.
  Scalar seek(Range range, Scalar coordinate) const;
  /// Goes down to a coordinate, by search if it must.
  virtual Cursor find(const Cursor &parent, Scalar coordinate) const;
};

/// A tensor's arrays inside a kernel.
struct StoredTensor {
  /// `arrays` are each level's positions and coordinates, then the values.
  /// The `element` type is needed where it is complex.
  StoredTensor(const Format &format, llvm::ArrayRef<mlir::Value> sizes,
               llvm::ArrayRef<mlir::Value> arrays, mlir::Type element = {});

  /// Has the first level, a compressed one of this size, find a coordinate in a
  /// table. Gives that table, for the caller to release.
  Buffer tabulateFirstLevel(Scalar size);

  llvm::SmallVector<std::shared_ptr<Level>> levels;
  Buffer values;
};

} // namespace tenon::it

#endif // TENON_CONVERSION_ITTOSCF_LEVELS_H
