#ifndef TENON_GPU_SCHEDULE_WIDENING_H
#define TENON_GPU_SCHEDULE_WIDENING_H

#include "Graph/IR/Graph.h"

namespace tenon::gpu {

/// A stage that only widens f16 or bf16 is inlined into all its readers. For a
/// shader that costs less than loading twice the bytes, and a product then
/// knows that it can give its operands to cooperative matrices.
void widenOnLoad(tuned::Graph &graph);

} // namespace tenon::gpu

#endif // TENON_GPU_SCHEDULE_WIDENING_H
