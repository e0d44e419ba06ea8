#ifndef TENON_GPU_KERNELS_PARTS_H
#define TENON_GPU_KERNELS_PARTS_H

#include "GPU/Kernels/Nodes.h"
#include "GPU/Shaders/Dispatch.h"

namespace tenon::gpu {

/// A kernel whose depth may be cut into parts, and where their sums go.
struct Work {
  /// The steps from `begin` to `end` that `part` takes of so many, in multiples
  /// of `unit`.
  struct Range {
    Scalar begin, end;
  };
  Range rangeOf(Shader &shader, Scalar part, const Dim &steps,
                int64_t unit = 1) const;

  /// Stores the results that follow from a whole sum, or else a part's sum.
  void deliver(Shader &shader, const Nodes &nodes, const Steps &steps,
               Scalar part, Scalar sum) const;
  /// The first of those.
  void finish(Nodes nodes, const Steps &steps, Scalar sum) const;
  /// In `partials`: the place of a point's sum in that part.
  Scalar placeOf(Shader &shader, const Nodes &nodes, const Steps &steps,
                 Scalar part) const;
  Nodes nodesFor(Shader &shader) const {
    return {shader, kernel.stage, bindings};
  }
  Dim points() const {
    return kernel.stage.count(kernel.stage.parallelLoops());
  }
  /// The parallel loops as the result lies in memory, which numbers the points.
  Loops pointLoops() const;
  tuned::Linear pointIndex() const;

  const Kernel &kernel;
  Bindings bindings;
  /// [planes, parts, points]. Attention has three planes and a sum one.
  tuned::Buffer *partials = nullptr;
};

/// Dispatches a kernel, and the one that combines its parts.
void dispatchKernel(Dispatcher &dispatcher, const Kernel &kernel,
                    const Bindings &bindings);

// Each of these dispatches one kernel.
void dispatch(Dispatcher &dispatcher, const Work &work, const PointsPlan &plan);
void dispatch(Dispatcher &dispatcher, const Work &work,
              const ProductPlan &plan);
void dispatch(Dispatcher &dispatcher, const Work &work,
              const AttentionPlan &plan);
void combineAttention(Dispatcher &dispatcher, const Work &work);

} // namespace tenon::gpu

#endif // TENON_GPU_KERNELS_PARTS_H
