#ifndef TENON_KERNELS_GRAPHTENSORS_H
#define TENON_KERNELS_GRAPHTENSORS_H

#include "Graph/IR/Graph.h"
#include "IR/RT/RTOps.h"

namespace tenon::tuned {

/// Ties the kernels of a graph into its block, which is still on tensors: each
/// buffer is the tensor that its latest writer left.
class GraphTensors {
public:
  /// Builds an `rt.compute`, and has `body` fill it. That gets the memory of
  /// each buffer, the read ones first, and then that of `scratch` if there is
  /// any.
  void compute(llvm::ArrayRef<Buffer *> read, llvm::ArrayRef<Buffer *> written,
               mlir::Value scratch,
               llvm::function_ref<void(mlir::ValueRange)> body);

  /// Has the users of the tensors that buffers stand for use what the graph
  /// made of them.
  void handOver(const Graph &graph) const;

private:
  mlir::Value tensorToRead(const Buffer *buffer) const;
  mlir::Value tensorToWrite(const Buffer *buffer) const;

  llvm::DenseMap<const Buffer *, mlir::Value> latest;
};

mlir::Value emptyTensor(mlir::Type element, const Dims &shape);

/// Moves each `tensor.dim` out of the body, which may use no tensors.
void hoistSizes(rt::ComputeOp compute);

} // namespace tenon::tuned

#endif // TENON_KERNELS_GRAPHTENSORS_H
