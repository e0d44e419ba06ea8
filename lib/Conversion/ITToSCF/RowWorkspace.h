#ifndef TENON_CONVERSION_ITTOSCF_ROWWORKSPACE_H
#define TENON_CONVERSION_ITTOSCF_ROWWORKSPACE_H

#include "Conversion/ITToSCF/Levels.h"
#include "Dialect/IT/Tree.h"

namespace tenon::it {

/// A row of entries that arrive in any order: for each slot a value, or a block
/// of them, and a byte that says it is in use, and a list of the coordinates in
/// use. A coordinate is its own slot, unless the row is far longer than the
/// operands have entries; then a hash table gives the slots, and memory follows
/// the entries.
///
/// A row that is filled only once, with few terms, must not cost its length. It
/// is lazy: its slots are never initialised, and in place of the byte each has
/// its place in the list, and is in use if the list agrees.
///
/// A copy of real numbers that is only looked into needs no bytes either, which
/// halves its loads. A free slot holds the NaN whose bits are all set.
class RowWorkspace : public Level {
public:
  /// Allocates for all workers. No more than `entries` distinct coordinates
  /// are ever added, unless that is null. `terms` is null but for a row that is
  /// filled once, and then about their number.
  RowWorkspace(WorkspaceOp op, Scalar entries, Scalar workers, mlir::Type index,
               Scalar terms);
  void release() const;

  /// Inside a kernel: one worker's row.
  RowWorkspace forWorker(Scalar worker) const;
  /// Once for each worker, before its first use.
  void initialise() const;
  /// Keeps its entries for a later kernel.
  void suspend() const;
  /// At the start of each kernel that uses it.
  void resume() const;
  /// Code that counts a result's entries needs less than all. For a `Count`
  /// the list holds, for each slot, the number of the last row that used it,
  /// so nothing has to be cleared; its steps give made-up coordinates.
  enum class Keeps { Count, Coordinates, Values };
  void setKeeps(Keeps what) { keeps = what; }

  Scalar isUnusual() const { return isHashed || isLazy; }
  /// For code that runs only where it is neither hashed nor lazy.
  void setKnownUsual(bool known) { isKnownUsual = known; }

  /// Where a term goes in an entry's block.
  struct InBlock {
    Scalar offset;
    Lanes lanes;
    /// False where an earlier term has just listed the entry.
    Scalar mayBeNew;
  };
  void add(Scalar coordinate, Scalar value, const InBlock &place) const;
  /// Of a row that can gather: a vector of terms for distinct coordinates.
  void addLanes(llvm::ArrayRef<Scalar> coordinates, Scalar terms) const;
  /// Of an empty row with a reduction. A usual one takes the terms that `add`
  /// brings with no list, and then makes that from its bytes, in order.
  void fillAtOnce(llvm::function_ref<void()> add);
  void addAll(const RowWorkspace &other) const;
  /// With `vectorBytes` 0, by the runtime alone. A sorted row is only listed,
  /// never looked into.
  void sort(int64_t vectorBytes) const;
  /// Frees an entry's slot, and leaves it in the list.
  void vacate(Scalar slot) const;
  /// With `isVacated`, all the slots have been freed already.
  void clear(bool isVacated = false) const;
  /// Goes down to an entry, whether it is in the list or not, or in its block.
  Cursor find(const Cursor &parent, Scalar coordinate) const override;
  bool canGather() const { return isKnownUsual && block.empty(); }
  /// The entries at these coordinates, and their flags, as vectors.
  Element gather(llvm::ArrayRef<Scalar> coordinates) const;
  /// What a missing entry reads as.
  Scalar identity(int64_t lanes = 0) const;
  Scalar valueAt(Scalar position, const Lanes &lanes) const {
    return values.load(position, lanes);
  }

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
  Scalar lazy() const { return isLazy && ta::flag(!isKnownUsual); }
  Scalar isListed(Scalar slot, Scalar coordinate) const;
  void enlistLazily(Scalar slot, Scalar coordinate) const;
  void enlist(Scalar slot, Scalar coordinate) const;
  void resetBlock(Scalar slot) const;
  Scalar bitsOf(Scalar value) const;
  Scalar freeMark() const;

  std::optional<Reduction> reduction;
  llvm::ArrayRef<int64_t> block;
  int64_t blockSize;
  bool marksValues;

  Keeps keeps = Keeps::Values;
  bool isKnownUsual = false, defersList = false;
  Scalar size, isHashed, isLazy, slots, placeCount, keyCount, bitWords;
  Buffer values, used, places, list, keys, bits;
  Variable count, rowNumber;
};

} // namespace tenon::it

#endif // TENON_CONVERSION_ITTOSCF_ROWWORKSPACE_H
