#ifndef TENON_RUNTIME_VULKAN_PIPELINES_H
#define TENON_RUNTIME_VULKAN_PIPELINES_H

#include "runtime/Shaders.h"
#include "runtime/vulkan/Api.h"
#include "runtime/vulkan/List.h"

namespace tenon::runtime::vulkan {

/// The driver's code for each shader that has been used.
class Pipelines {
public:
  bool open();
  void close();
  /// Compiles it on first use. `kernel` names it in a message.
  VkPipeline of(const ShaderHeader *shader, int64_t kernel);

  /// All have the same: one push constant, the address of their arguments.
  VkPipelineLayout layout;

private:
  struct Entry {
    const ShaderHeader *shader;
    VkPipeline pipeline;
  };
  VkPipeline compile(const ShaderVariant &variant) const;

  /// By the shaders' addresses.
  List<Entry> entries;
};

inline const Slot *slotsOf(const ShaderHeader *shader) {
  return reinterpret_cast<const Slot *>(shader + 1);
}

} // namespace tenon::runtime::vulkan

#endif // TENON_RUNTIME_VULKAN_PIPELINES_H
