#ifndef TENON_KERNELS_PANEL_H
#define TENON_KERNELS_PANEL_H

#include "Kernels/NodeEmitter.h"

#include <vector>

namespace tenon::tuned {

/// The right operand of one tile's columns, at some point of the depth. It
/// gives the vectors that a register tile multiplies: as they lie in their
/// strips, decoded from narrow weights there, or from a decoded copy.
class Panel {
public:
  /// `nodes` has the counters of the loops around the rows and the depth.
  Panel(const FlatStage &stage, const TiledPlan &plan,
        const Surroundings &around, const NodeEmitter &nodes,
        Scalar firstColumn);

  /// The copy in the thread's scratch, which `decode` writes.
  Panel decoded() const;
  void decode() const;

  /// At `counter` of one more loop of the depth.
  Panel at(int loop, Scalar counter) const;
  /// Computes now what the decoding needs and `inner` loops do not change, such
  /// as a block's scales.
  void hoistOutOf(llvm::ArrayRef<int> inner);

  /// Vector `number`, so many steps on along the last loop of the depth, and
  /// from that field of its bytes.
  Scalar vector(int64_t number, int64_t step, int64_t field);
  /// Whether `TiledPlan::saturation` flags that step for any vector.
  Scalar maySaturate(int64_t step) const;
  /// That vector's part of `TiledPlan::pairSums`.
  Scalar pairSums(int64_t number) const;
  /// Fetches so many cache lines of the right operand from `position` on.
  void prefetch(Scalar position, int64_t lines) const;
  /// For the nodes that run with that vector's columns.
  NodeEmitter &nodesOf(int64_t number) { return columns[number]; }
  /// Of the first strip, in elements.
  Scalar start() const { return starts[0]; }

private:
  Dim stepOf(int loop) const;
  /// The elements that `vector` gives.
  int64_t vectorLength() const {
    return plan->micro.rightElements() * (isCopy ? plan->copiedVectors : 1);
  }
  bool evaluatesNodes() const {
    return plan->isDecoded && !isCopy && plan->micro.laneDepth == 1;
  }
  void decodeInto(const Panel &copy, llvm::ArrayRef<int> loops);

  const FlatStage *stage;
  const TiledPlan *plan;
  const Surroundings *around;
  const FlatAccess *right;
  bool isCopy = false;
  mlir::Value memory;
  /// Where each vector starts, and how far the depth has moved them all.
  llvm::SmallVector<Scalar> starts;
  Scalar offset;
  std::vector<NodeEmitter> columns;
};

} // namespace tenon::tuned

#endif // TENON_KERNELS_PANEL_H
