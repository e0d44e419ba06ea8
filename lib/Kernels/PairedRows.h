// Winograd's inner product takes two steps of the depth with one
// multiplication:
//
//   a0 b0 + a1 b1 = (a0 + b1) (a1 + b0) - a0 a1 - b0 b1
//
// The last two terms are summed once for each row and once for each column. On
// a core whose adders work beside its multiply-add units, a pair and one plain
// step then take as long as two plain steps.
//
// The additions would round the smaller operand away. So the weights are
// balanced while compiling, by Graph/Transforms/Balancing.cpp, and each row of
// the left operand is copied and scaled here, by a power of two of its own.

#ifndef TENON_KERNELS_PAIREDROWS_H
#define TENON_KERNELS_PAIREDROWS_H

#include "Kernels/TileSums.h"

namespace tenon::tuned {

/// One block's rows of a balanced product, in the thread's scratch.
class PairedRows {
public:
  PairedRows(const FlatStage &stage, const TiledPlan &plan,
             const Surroundings &around);

  /// Notes that the scratch holds no block.
  void forget() const;
  /// Copies the rows from `first` up to `end` at that position of the outer
  /// loops, unless the scratch has block number `block` already.
  void hold(Scalar block, Scalar position, Scalar first, Scalar end) const;

  /// Stores the sums of `height.rows` rows from `first`, which counts from the
  /// block's start, to `sums`. Those past the block's end mean nothing.
  void multiply(const Panel &panel, Scalar first,
                const TiledPlan::Height &height, TileSums::Prefetch ahead,
                mlir::Value sums) const;
  /// Takes the plain sums instead for those of `count` rows that could not be
  /// scaled, such as one with an infinity.
  void correct(const Panel &panel, Scalar first, Scalar count,
               mlir::Value sums) const;

private:
  void copy(const NodeEmitter &nodes, llvm::ArrayRef<int> loops,
            Scalar start) const;
  void measure(Scalar start) const;
  void scale(Scalar start) const;

  const FlatStage &stage;
  const TiledPlan &plan;
  const Surroundings &around;
  int64_t lanes, depth;
  /// Of a row: its elements with the zeros after them, and all that it takes.
  int64_t length, stride;
  mlir::Value notes, rows;
};

} // namespace tenon::tuned

#endif // TENON_KERNELS_PAIREDROWS_H
