// What a physical device can do, and which of the system's is taken.

#ifndef TENON_RUNTIME_VULKAN_CANDIDATES_H
#define TENON_RUNTIME_VULKAN_CANDIDATES_H

#include "runtime/vulkan/Api.h"

namespace tenon::runtime::vulkan {

/// A chain of structures, for asking and for enabling.
struct Features {
  explicit Features(bool withMatrices);
  Features(const Features &) = delete;

  VkPhysicalDeviceFeatures2 all{};
  VkPhysicalDeviceVulkan11Features v11{};
  VkPhysicalDeviceVulkan12Features v12{};
  VkPhysicalDeviceVulkan13Features v13{};
  matrices::Features cooperative;
};

struct Candidate {
  /// Sets what is needed, and what this device has of the rest.
  void enable(Features &features) const;
  bool isSoftware() const {
    return properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU;
  }

  VkPhysicalDevice handle;
  VkPhysicalDeviceProperties properties;
  /// The first thing that it needs and does not have; or null.
  const char *lacks;
  uint32_t queueFamily, timestampBits;
  /// The usual one. A shader may be given another.
  uint32_t subgroupSize;
  /// For shaders with cooperative matrices; 0 if it cannot run them.
  uint32_t matrixSubgroupSize;
  /// Whether that has to be asked for.
  bool variesSubgroups;
  bool hasDoubles;
  uint64_t largestAllocation;
};

/// The one that TENON_VULKAN_DEVICE names, or else the best. Gives false once
/// it has failed the call.
bool chooseDevice(VkInstance instance, Candidate &chosen);

} // namespace tenon::runtime::vulkan

#endif // TENON_RUNTIME_VULKAN_CANDIDATES_H
