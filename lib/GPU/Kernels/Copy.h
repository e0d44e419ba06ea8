#ifndef TENON_GPU_KERNELS_COPY_H
#define TENON_GPU_KERNELS_COPY_H

#include "mlir/IR/BuiltinAttributes.h"

namespace tenon::gpu {

/// The kernel with which the runtime copies; it takes runtime::CopyArguments.
mlir::ElementsAttr compileCopyKernel(mlir::MLIRContext *context);

} // namespace tenon::gpu

#endif // TENON_GPU_KERNELS_COPY_H
