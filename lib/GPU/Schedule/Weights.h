#ifndef TENON_GPU_SCHEDULE_WEIGHTS_H
#define TENON_GPU_SCHEDULE_WEIGHTS_H

#include "Graph/IR/Graph.h"

namespace tenon::gpu {

/// The graph's last step for a GPU. It stores each product's weights with one
/// column's depth contiguous, in the order of the other operand, and codes of 4
/// or 2 bits several to a byte. Tiles and single rows read that form alike.
void orderWeights(tuned::Graph &graph);

} // namespace tenon::gpu

#endif // TENON_GPU_SCHEDULE_WEIGHTS_H
