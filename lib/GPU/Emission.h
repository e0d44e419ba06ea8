#ifndef TENON_GPU_EMISSION_H
#define TENON_GPU_EMISSION_H

#include "GPU/Schedule/Schedule.h"
#include "GPU/Shaders/SPIRV.h"
#include "Target/Target.h"

namespace tenon::gpu {

/// Adds the kernels of each stage to the graph's block, for the GPU or for
/// `host`, and has the block's other operations use their results.
void emitKernels(tuned::Graph &graph, const Schedule &schedule,
                 const Target &host, SPIRVCompiler &compiler);

} // namespace tenon::gpu

#endif // TENON_GPU_EMISSION_H
