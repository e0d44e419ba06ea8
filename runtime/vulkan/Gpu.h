#ifndef TENON_RUNTIME_VULKAN_GPU_H
#define TENON_RUNTIME_VULKAN_GPU_H

#include "runtime/Context.h"
#include "runtime/Shaders.h"
#include "runtime/vulkan/Candidates.h"

namespace tenon::runtime::vulkan {

/// The library's Vulkan device. All zeros is one that is not open. Here and in
/// the rest of this folder, a function that gives false or null has failed the
/// call.
struct Gpu {
  bool open();
  void close();

  template <typename... Parts> bool fail(int status, const Parts &...parts) {
    call->fail(status, parts...);
    return false;
  }
  bool hasFailed() const { return call->status.load() != TENON_OK; }
  /// `doing` completes "while ...".
  bool check(VkResult result, const char *doing);
  const char *name() const { return chosen.properties.deviceName; }
  bool hasMatrices(const ShaderVariant &variant) const;

  /// The one that has the device to itself.
  Context *call;
  Api vk;
  VkInstance instance;
  Candidate chosen;
  VkPhysicalDeviceMemoryProperties memory;
  VkDevice device;
  VkQueue queue;
  /// The shapes of its cooperative matrices, f16 into f32.
  ShaderVariant shapes[16];
  int shapeCount;
  /// Once work that was queued cannot be done, no mirror can be trusted.
  bool isLost;
};

extern Gpu gpu;

} // namespace tenon::runtime::vulkan

#endif // TENON_RUNTIME_VULKAN_GPU_H
