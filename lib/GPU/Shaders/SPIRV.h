#ifndef TENON_GPU_SHADERS_SPIRV_H
#define TENON_GPU_SHADERS_SPIRV_H

#include "GPU/Shaders/Shader.h"

namespace tenon::gpu {

/// Turns shaders into SPIR-V 1.6 for Vulkan 1.3. Equal ones, as a model's
/// layers give, are converted once.
class SPIRVCompiler {
public:
  /// A runtime::ShaderVariant, and then its code.
  const std::vector<uint32_t> &compile(Shader &shader);

private:
  struct Compiled {
    mlir::OwningOpRef<mlir::ModuleOp> source;
    std::vector<uint32_t> words;
  };
  std::multimap<size_t, Compiled> known;
};

} // namespace tenon::gpu

#endif // TENON_GPU_SHADERS_SPIRV_H
