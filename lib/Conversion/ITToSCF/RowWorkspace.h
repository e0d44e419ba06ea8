#ifndef TENON_CONVERSION_ITTOSCF_ROWWORKSPACE_H
#define TENON_CONVERSION_ITTOSCF_ROWWORKSPACE_H

#include "Conversion/ITToSCF/Levels.h"
#include "Dialect/IT/Tree.h"

namespace tenon::it {

/// A row of entries that arrive in any order: for each slot a value and a byte
/// that says it is in use, and a list of the coordinates in use. A coordinate
/// is its own slot, unless the row is far longer than the operands have
/// entries; then a hash table gives the slots, and memory follows the entries.
class RowWorkspace : public Level {
public:
  /// Allocates for all workers. No more than `entries` distinct coordinates
  /// are ever added, unless that is null.
  RowWorkspace(WorkspaceOp op, Scalar entries, Scalar workers,
               mlir::Type index);
  void release() const;

  /// Inside a kernel: one worker's row.
  RowWorkspace forWorker(Scalar worker) const;
  /// Once for each worker, before its first use.
  void initialise() const;
  /// Before each run of rows.
  void resume() const;
  /// Code that counts a result's entries needs less than all. For a `Count`
  /// the list holds, for each slot, the number of the last row that used it,
  /// so nothing has to be cleared; its steps give made-up coordinates.
  enum class Keeps { Count, Coordinates, Values };
  void setKeeps(Keeps what) { keeps = what; }

  Scalar hashes() const { return isHashed; }
  /// For code that runs only where it does not hash.
  void setKnownDirect(bool known) { isKnownDirect = known; }

  void add(Scalar coordinate, Scalar value) const;
  /// With `vectorBytes` 0, by the runtime alone.
  void sort(int64_t vectorBytes) const;
  void clear() const;
  /// The entry of a coordinate, whether it is in the list or not.
  Cursor lookUp(Scalar coordinate) const;
  /// What a missing entry reads as.
  Scalar identity() const;
  Scalar valueAt(Scalar slot) const { return values.load(slot); }

  Range steps(const Cursor &) const override {
    return {indexConstant(0), count.get()};
  }
  Scalar coordinateAt(Scalar step) const override {
    return keeps == Keeps::Count ? step : list.loadIndex(step);
  }
  Scalar positionAt(const Cursor &, Scalar step) const override {
    return slotOf(coordinateAt(step), false);
  }
  Scalar positionsBefore(Scalar parent) const override { return parent; }

private:
  Scalar slotOf(Scalar coordinate, bool claims) const;
  void sortByRank(int64_t lanes, int64_t longest) const;

  std::optional<Reduction> reduction;
  Keeps keeps = Keeps::Values;
  bool isKnownDirect = false;
  Scalar size, isHashed, slots, keyCount, bitWords;
  Buffer values, used, list, keys, bits;
  Variable count, rowNumber;
};

} // namespace tenon::it

#endif // TENON_CONVERSION_ITTOSCF_ROWWORKSPACE_H
