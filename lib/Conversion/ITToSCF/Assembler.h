#ifndef TENON_CONVERSION_ITTOSCF_ASSEMBLER_H
#define TENON_CONVERSION_ITTOSCF_ASSEMBLER_H

#include "Conversion/ITToSCF/Memory.h"
#include "Dialect/IT/Tree.h"

namespace tenon::it {

/// Builds a sparse result from entries that come in storage order, in two runs
/// of the same loops. The first counts what each chunk appends to each level;
/// the second starts each chunk at the sum of the counts before it, and writes.
/// A position is kept only once something has been written under it.
class Assembler {
public:
  /// How far the loops have come down the result's levels.
  struct Place {
    int64_t level = 0;
    Scalar position;
    /// Whether the loops come to every position of the level above.
    bool isExhaustive = true;
  };
  /// Null for a subscript whose loop has not been entered.
  using Coordinates = llvm::function_ref<Scalar(const Subscript &)>;

  Assembler(Access target, mlir::ValueRange sizes, Scalar chunks);

  void beginChunk(Scalar chunk);
  /// Goes down the levels whose coordinates are known, around `body`.
  void descend(Place place, Coordinates coordinates,
               llvm::function_ref<void(Place)> body);
  /// With `adds`, to what the dense levels at the end already hold.
  void write(const Place &place, Scalar value, const Lanes &lanes, bool adds);
  /// Whether all that is left is a last level that lists the label, to which a
  /// run of entries can be appended at once.
  bool takesRuns(const Place &place, mlir::Value label) const;
  /// Gives the run's first position.
  Scalar reserveRun(Scalar length);
  /// In the second run: where the next chunk starts in the last level.
  Scalar endOfChunk() const { return chunkEnd; }
  void writeRun(Scalar position, Scalar coordinates, Scalar value,
                const Lanes &lanes) const;
  /// For a matrix of compressed rows whose entries were appended as runs.
  void endRow(Scalar row, Scalar position) const;
  /// A flag that the first run works out for each chunk, and the second reads.
  /// The first level must be dense.
  Scalar remembered(llvm::function_ref<Scalar()> find) const;
  void endChunk(Scalar chunk);

  bool isCounting() const { return !values.value(); }
  /// Between the runs. Dense levels at the end are zeroed unless `writesAll`.
  void allocate(bool writesAll);
  /// After both: each level's arrays, then the values.
  llvm::SmallVector<mlir::Value> finish();

private:
  struct LevelState {
    Buffer positions, coordinates;
    /// The next free position.
    Variable cursor;
    /// Whether the end of every parent's segment is written, or only the ends
    /// of those that are not empty.
    std::optional<bool> closesAll;
  };

  void descendDense(Place place, Coordinates coordinates,
                    llvm::function_ref<void(Place)> body);
  void append(Place place, int64_t last, Coordinates coordinates,
              llvm::function_ref<void(Place)> body);
  Scalar levelSize(int64_t level) const {
    return sizes[format.levels[level].dimension];
  }
  /// Where a chunk's count for a level is kept.
  Scalar countAt(Scalar chunk, int64_t level) const {
    return chunk * format.rank + level;
  }

  Format format;
  mlir::Type element, index;
  llvm::SmallVector<Subscript, 4> subscripts;
  llvm::SmallVector<mlir::Value> sizes;
  Scalar chunks, currentChunk, chunkEnd;
  Buffer counts, values;
  llvm::SmallVector<LevelState> levels;
  Variable isWritten;
};

} // namespace tenon::it

#endif // TENON_CONVERSION_ITTOSCF_ASSEMBLER_H
