#ifndef TENON_GPU_SCHEDULE_SCHEDULE_H
#define TENON_GPU_SCHEDULE_SCHEDULE_H

#include "GPU/Schedule/Plan.h"
#include "Graph/IR/Graph.h"
#include "IR/RT/RTOps.h"

namespace tenon::gpu {

/// Where each stage of a graph runs, and how.
struct Schedule {
  struct Placed {
    const tuned::Stage *stage;
    /// None on the CPU.
    std::optional<StagePlan> plan;
    /// Why no shader can compute it. It is empty for a stage that is on the CPU
    /// only because the host needs its integers, for a size or a check.
    std::string refusal;
  };
  /// In the graph's order.
  std::vector<Placed> stages;

  static Schedule choose(const tuned::Graph &graph);
  /// docs/gpu.md explains the text.
  void print(llvm::raw_ostream &out) const;
};

/// The checks of which the device can take care: all that uses `flag`, an i32
/// that is read from a tensor or a buffer, if they only require it to be 0.
/// Otherwise none.
llvm::SmallVector<rt::CheckOp> checksOf(mlir::Value flag);

} // namespace tenon::gpu

#endif // TENON_GPU_SCHEDULE_SCHEDULE_H
