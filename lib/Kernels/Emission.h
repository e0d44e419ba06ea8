#ifndef TENON_KERNELS_EMISSION_H
#define TENON_KERNELS_EMISSION_H

#include "Graph/Schedule/Schedule.h"
#include "Kernels/GraphTensors.h"

namespace tenon::tuned {

/// Adds a kernel for each group to the graph's block, and has the block's other
/// operations use their results. The imported operations are then dead.
void emitKernels(const Graph &graph, const Schedule &schedule,
                 const Target &target);
/// One of those kernels.
void emitKernel(const Group &group, const Target &target,
                GraphTensors &tensors);

/// The operations that are really done, for profiles.
Dim flopsOf(const Stage &stage);

} // namespace tenon::tuned

#endif // TENON_KERNELS_EMISSION_H
