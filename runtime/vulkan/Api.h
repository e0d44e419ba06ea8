// The part of Vulkan that the runtime uses. All of it is found by name, so a
// library links against nothing.

#ifndef TENON_RUNTIME_VULKAN_API_H
#define TENON_RUNTIME_VULKAN_API_H

#define VK_NO_PROTOTYPES
#include <vulkan/vulkan_core.h>

// clang-format off
#define TENON_VULKAN_FUNCTIONS(X)                                              \
  X(DestroyInstance) X(EnumeratePhysicalDevices)                               \
  X(EnumerateDeviceExtensionProperties) X(GetPhysicalDeviceFeatures2)          \
  X(GetPhysicalDeviceProperties) X(GetPhysicalDeviceProperties2)               \
  X(GetPhysicalDeviceMemoryProperties)                                         \
  X(GetPhysicalDeviceQueueFamilyProperties) X(CreateDevice) X(DestroyDevice)   \
  X(GetDeviceQueue) X(CreateBuffer) X(DestroyBuffer)                           \
  X(GetBufferMemoryRequirements) X(AllocateMemory) X(FreeMemory)               \
  X(BindBufferMemory) X(MapMemory) X(GetBufferDeviceAddress)                   \
  X(CreateShaderModule) X(DestroyShaderModule) X(CreatePipelineLayout)         \
  X(DestroyPipelineLayout) X(CreateComputePipelines) X(DestroyPipeline)        \
  X(CreateCommandPool) X(DestroyCommandPool) X(AllocateCommandBuffers)         \
  X(BeginCommandBuffer) X(EndCommandBuffer) X(CmdBindPipeline)                 \
  X(CmdPushConstants) X(CmdDispatch) X(CmdPipelineBarrier)                     \
  X(CreateQueryPool) X(DestroyQueryPool) X(CmdResetQueryPool)                  \
  X(CmdWriteTimestamp) X(GetQueryPoolResults) X(CreateFence) X(DestroyFence)   \
  X(ResetFences) X(WaitForFences) X(QueueSubmit)
// clang-format on

namespace tenon::runtime::vulkan {

struct Api {
#define TENON_DECLARE(name) PFN_vk##name name;
  TENON_VULKAN_FUNCTIONS(TENON_DECLARE)
#undef TENON_DECLARE
};

/// VK_KHR_cooperative_matrix, which Debian 12's headers do not have yet.
namespace matrices {

inline constexpr char kExtension[] = "VK_KHR_cooperative_matrix";
inline constexpr int32_t kFloat16 = 0, kFloat32 = 1, kSubgroupScope = 3;

struct Features {
  int32_t sType = 1000506000;
  void *pNext = nullptr;
  VkBool32 isSupported = 0, checksBounds = 0;
};

struct Properties {
  int32_t sType = 1000506001;
  void *pNext = nullptr;
  uint32_t rows, columns, depth;
  int32_t leftType, rightType, addedType, resultType;
  VkBool32 saturates;
  int32_t scope;
};

inline constexpr char kListName[] =
    "vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR";
using ListFunction = VkResult (*)(VkPhysicalDevice, uint32_t *, Properties *);

} // namespace matrices
} // namespace tenon::runtime::vulkan

#endif // TENON_RUNTIME_VULKAN_API_H
