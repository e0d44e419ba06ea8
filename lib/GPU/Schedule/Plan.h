// What is decided for a stage on the GPU. A plan holds for every device: it
// stays within the limits that Vulkan guarantees, and leaves the size of a
// subgroup open.

#ifndef TENON_GPU_SCHEDULE_PLAN_H
#define TENON_GPU_SCHEDULE_PLAN_H

#include "Graph/IR/Stage.h"

#include <optional>
#include <variant>

namespace tenon::gpu {

using tuned::FlatStage;
/// Outermost first.
using Loops = llvm::SmallVector<int>;

/// A stage in which each thread, or each subgroup, computes its own results:
/// maps, reductions, depthwise convolutions, and products with few rows.
struct PointsPlan {
  /// The parallel loops that number the tasks, and those that a task unrolls.
  Loops points, together;
  /// The reduction loops that a task counts through, and those that it unrolls.
  Loops depth, run;
  /// Whether the lanes of a subgroup take turns along the depth.
  bool bySubgroup = false;
};

/// A sum of products, in which each workgroup takes a tile of the results and
/// brings its operands through shared memory.
struct ProductPlan {
  /// The steps of the depth that are in shared memory at a time.
  static constexpr int64_t kDepth = 16;

  struct Side {
    /// The kernel's stage, with the depth split for this operand's runs.
    FlatStage stage;
    int node;
    /// The parallel loops that only this operand has; a *line* is one step of
    /// them.
    Loops own;
    Loops depth, run;
    /// The lines of a tile.
    int64_t tile;
    /// Whether neighbouring threads load along the depth, or else across it.
    bool isAlongDepth;
    /// Whether each of its numbers is an f16.
    bool isHalf;
  };
  /// The result is contiguous along the columns.
  Side rows, columns;
  Loops batch;
  /// Whether there are variants with cooperative matrices.
  bool triesMatrices = false;
};

/// Attention in one pass: a workgroup takes some queries that have the same
/// keys, and goes through those in blocks.
struct AttentionPlan {
  /// The loops on which keys or values depend, and the other ones of the score.
  Loops heads, rows;
  /// The loop along a value.
  int width;
  /// The loops of the score's sum: counted, and unrolled.
  Loops inner, run;
  int64_t queries;
};

struct Kernel {
  /// With its loops split as the plan needs them.
  FlatStage stage;
  std::variant<PointsPlan, ProductPlan, AttentionPlan> plan;
  /// Where the results alone would leave the device idle, the depth is cut into
  /// so many parts, and a second kernel combines their sums.
  Dim parts = 1;
};

struct StagePlan {
  Kernel kernel;
  /// Takes its place in a call in which `rows` is at most `cost::kFewRows`.
  std::optional<Kernel> few;
  Dim rows;
};

StagePlan planStage(const tuned::Stage &stage);
/// For the kernel that combines the parts of another, and is never cut itself.
Kernel planCombining(FlatStage stage);

/// The threads that work, or for `bySubgroup` the subgroups.
Dim tasksOf(const Kernel &kernel, const PointsPlan &plan);
/// The workgroups for one part.
Dim groupsOf(const FlatStage &stage, const ProductPlan &plan);
Dim groupsOf(const FlatStage &stage, const AttentionPlan &plan);

} // namespace tenon::gpu

#endif // TENON_GPU_SCHEDULE_PLAN_H
