#ifndef TENON_GPU_SHADERS_DISPATCH_H
#define TENON_GPU_SHADERS_DISPATCH_H

#include "GPU/Shaders/SPIRV.h"

namespace tenon::gpu {

/// Builds the code of one thread.
using ShaderBody = llvm::function_ref<void(Shader &)>;

/// Gives the words of runtime/Shaders.h for a kernel. It has a variant for each
/// of `shapes`, and a last one without cooperative matrices.
mlir::ElementsAttr compileKernel(SPIRVCompiler &compiler, Arguments &arguments,
                                 ShaderBody body,
                                 llvm::ArrayRef<MatrixShape> shapes = {});

/// Builds the `rt.dispatch`es of one piece of work, inside an `rt.compute`.
struct Dispatcher {
  /// Its first kernel is given the `flops`.
  void dispatch(const Dim &groups, ShaderBody body,
                llvm::ArrayRef<MatrixShape> shapes = {});

  SPIRVCompiler &compiler;
  std::string label;
  Dim flops;
};

/// Memory for what passes between the kernels that `body` dispatches.
void withScratch(mlir::Type element, const Dim &count,
                 llvm::function_ref<void(mlir::Value)> body);

} // namespace tenon::gpu

#endif // TENON_GPU_SHADERS_DISPATCH_H
