#ifndef TENON_GPU_KERNELS_SPARSEROWS_H
#define TENON_GPU_KERNELS_SPARSEROWS_H

#include "Conversion/ITToSCF/Expanded.h"
#include "GPU/Shaders/SPIRV.h"

namespace tenon::gpu {

/// Emits a tree that multiplies a CSR matrix by dense tensors, and gives
/// nothing for any other. It suits `it::TreeLowering`.
std::optional<it::Expanded>
lowerSparseRows(SPIRVCompiler &compiler, it::TreeOp tree,
                llvm::function_ref<it::Expanded(mlir::Value)> expand);

} // namespace tenon::gpu

#endif // TENON_GPU_KERNELS_SPARSEROWS_H
