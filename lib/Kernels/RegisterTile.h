#ifndef TENON_KERNELS_REGISTERTILE_H
#define TENON_KERNELS_REGISTERTILE_H

#include "Builder/Control.h"
#include "Kernels/Sequences.h"

namespace tenon::tuned {

/// An element of a flat memref.
struct Address {
  mlir::Value memory;
  Scalar index;
};

/// The sums of a few rows by a few vectors of columns, which stay in registers
/// while a product goes through its depth. The sums are values, row after row,
/// that the caller's loops carry; the caller also knows where the operands lie.
class RegisterTile {
public:
  RegisterTile(const MicroKernel &micro, int64_t rows, int64_t vectors)
      : micro(micro), sequence(Sequence::of(micro)), rows(rows),
        vectors(vectors) {}

  size_t size() const { return rows * vectors; }
  /// The running sums of so many tiles.
  Values zeros(int64_t sets = 1) const;

  /// One step of the depth: loads the right vectors, then broadcasts from each
  /// row in turn and adds its products to its sums.
  void accumulate(llvm::MutableArrayRef<mlir::Value> sums,
                  llvm::function_ref<Address(int64_t row)> left,
                  llvm::function_ref<Scalar(int64_t vector)> right) const;
  /// Two steps, by Winograd's inner product: it adds `(a0 + b1) (a1 + b0)`.
  void accumulatePair(
      llvm::MutableArrayRef<mlir::Value> sums,
      llvm::function_ref<Address(int64_t row, int64_t step)> left,
      llvm::function_ref<Scalar(int64_t vector, int64_t step)> right) const;
  /// Adds up the sets of running sums, and gives one tile's.
  Values finish(llvm::ArrayRef<mlir::Value> running) const;

  // In memory the sums lie in the same order, with no gaps.
  Values load(const Address &first) const;
  void store(llvm::ArrayRef<mlir::Value> sums, const Address &first) const;

private:
  /// One row's `laneDepth` elements, in every lane.
  Scalar broadcast(const Address &first) const;

  const MicroKernel &micro;
  std::unique_ptr<Sequence> sequence;
  int64_t rows, vectors;
};

} // namespace tenon::tuned

#endif // TENON_KERNELS_REGISTERTILE_H
