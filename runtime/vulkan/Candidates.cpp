#include "runtime/vulkan/Candidates.h"

#include "runtime/Shaders.h"
#include "runtime/vulkan/Gpu.h"

namespace tenon::runtime::vulkan {
namespace {

template <typename Visit> void forEachNeeded(Features &features, Visit visit) {
#define TENON_NEED(part, name) visit(features.part.name, #name)
  TENON_NEED(all.features, shaderInt64);
  TENON_NEED(all.features, shaderInt16);
  TENON_NEED(v11, storageBuffer16BitAccess);
  TENON_NEED(v12, shaderInt8);
  TENON_NEED(v12, storageBuffer8BitAccess);
  TENON_NEED(v12, bufferDeviceAddress);
  TENON_NEED(v12, shaderSubgroupExtendedTypes);
  TENON_NEED(v13, subgroupSizeControl);
  TENON_NEED(v13, computeFullSubgroups);
#undef TENON_NEED
}

bool hasExtension(VkPhysicalDevice device, const char *name) {
  uint32_t count = 0;
  gpu.vk.EnumerateDeviceExtensionProperties(device, nullptr, &count, nullptr);
  auto *all = gpu.call->allocateArray<VkExtensionProperties>(count);
  if (!all || gpu.vk.EnumerateDeviceExtensionProperties(device, nullptr, &count,
                                                        all) < 0)
    return false;
  for (uint32_t index = 0; index < count; ++index)
    if (!memcmp(all[index].extensionName, name, strlen(name) + 1))
      return true;
  return false;
}

bool findQueue(Candidate &device) {
  VkQueueFamilyProperties families[16];
  uint32_t count = 16;
  gpu.vk.GetPhysicalDeviceQueueFamilyProperties(device.handle, &count,
                                                families);
  for (uint32_t index = 0; index < count; ++index)
    if (families[index].queueFlags & VK_QUEUE_COMPUTE_BIT) {
      device.queueFamily = index;
      device.timestampBits = families[index].timestampValidBits;
      return true;
    }
  return false;
}

Candidate examine(VkPhysicalDevice handle) {
  Candidate device = {handle};
  gpu.vk.GetPhysicalDeviceProperties(handle, &device.properties);
  auto need = [&](bool holds, const char *name) {
    if (!holds && !device.lacks)
      device.lacks = name;
  };
  need(device.properties.apiVersion >= VK_API_VERSION_1_3, "Vulkan 1.3");
  need(findQueue(device), "a queue that computes");
  if (device.lacks)
    return device;

  VkPhysicalDeviceVulkan13Properties v13 = {
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_PROPERTIES};
  VkPhysicalDeviceVulkan12Properties v12 = {
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_PROPERTIES, &v13};
  VkPhysicalDeviceVulkan11Properties v11 = {
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_PROPERTIES, &v12};
  VkPhysicalDeviceProperties2 all = {
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, &v11};
  gpu.vk.GetPhysicalDeviceProperties2(handle, &all);
  Features features(hasExtension(handle, matrices::kExtension));
  gpu.vk.GetPhysicalDeviceFeatures2(handle, &features.all);

  forEachNeeded(features, need);
  need(v12.shaderSignedZeroInfNanPreserveFloat32,
       "shaderSignedZeroInfNanPreserveFloat32");
  need(v11.subgroupSupportedOperations & VK_SUBGROUP_FEATURE_ARITHMETIC_BIT,
       "arithmetic in subgroups");
  need(v11.subgroupSupportedOperations & VK_SUBGROUP_FEATURE_SHUFFLE_BIT,
       "shuffles in subgroups");
  need(v13.minSubgroupSize >= 4, "subgroups of at least 4 threads");

  device.subgroupSize = v11.subgroupSize;
  device.largestAllocation = v11.maxMemoryAllocationSize < v13.maxBufferSize
                                 ? v11.maxMemoryAllocationSize
                                 : v13.maxBufferSize;
  device.hasDoubles = features.all.features.shaderFloat64 &&
                      v12.shaderSignedZeroInfNanPreserveFloat64;
  uint32_t size = kGroupThreads / kMatrixSubgroups;
  size = v13.maxSubgroupSize < size ? v13.maxSubgroupSize : size;
  device.variesSubgroups = v13.minSubgroupSize != v13.maxSubgroupSize;
  if (features.cooperative.isSupported && features.v12.shaderFloat16 &&
      features.v12.vulkanMemoryModel && size >= v13.minSubgroupSize &&
      v12.shaderSignedZeroInfNanPreserveFloat16 &&
      (!device.variesSubgroups ||
       v13.requiredSubgroupSizeStages & VK_SHADER_STAGE_COMPUTE_BIT))
    device.matrixSubgroupSize = size;
  return device;
}

/// A GPU that lacks something still comes before a software device, since it is
/// better to say so than to be a hundred times slower in silence.
int meritOf(const Candidate &device) {
  VkPhysicalDeviceType type = device.properties.deviceType;
  return !device.isSoftware() * 8 + !device.lacks * 4 +
         (type == VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU) * 2 +
         (type == VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU);
}

/// `wanted` is a device's number, or a part of its name in any case.
bool isNamed(const char *wanted, uint32_t number, const char *name) {
  if (wanted[0] >= '0' && wanted[0] <= '9' && !wanted[1])
    return uint32_t(wanted[0] - '0') == number;
  auto lower = [](char c) { return c >= 'A' && c <= 'Z' ? c + 32 : c; };
  for (; *name; ++name) {
    size_t length = 0;
    while (wanted[length] && lower(wanted[length]) == lower(name[length]))
      ++length;
    if (!wanted[length])
      return true;
  }
  return false;
}

} // namespace

Features::Features(bool withMatrices) {
  all = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2, &v11};
  v11 = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_FEATURES, &v12};
  v12 = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES, &v13};
  v13 = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_FEATURES,
         withMatrices ? &cooperative : nullptr};
}

void Candidate::enable(Features &features) const {
  forEachNeeded(features, [](VkBool32 &flag, const char *) { flag = true; });
  features.all.features.shaderFloat64 = hasDoubles;
  features.cooperative.isSupported = features.v12.shaderFloat16 =
      features.v12.vulkanMemoryModel = matrixSubgroupSize != 0;
}

bool chooseDevice(VkInstance instance, Candidate &chosen) {
  VkPhysicalDevice handles[32];
  uint32_t count = 32;
  if (gpu.vk.EnumeratePhysicalDevices(instance, &count, handles) < 0 || !count)
    return gpu.fail(TENON_NO_DEVICE, "Vulkan finds no device; is the driver of "
                                     "a GPU installed?");
  const char *wanted = os::environmentVariable("TENON_VULKAN_DEVICE");
  Message all = {};
  chosen.handle = nullptr;
  for (uint32_t number = 0; number < count; ++number) {
    Candidate device = examine(handles[number]);
    const char *name = device.properties.deviceName;
    all << (number ? ", " : "") << int64_t(number) << ": " << name;
    if ((!wanted || isNamed(wanted, number, name)) &&
        (!chosen.handle || meritOf(device) > meritOf(chosen)))
      chosen = device;
  }
  if (!chosen.handle)
    return gpu.fail(TENON_NO_DEVICE, "TENON_VULKAN_DEVICE is \"", wanted,
                    "\", but the devices are ", all.text);
  if (chosen.lacks)
    return gpu.fail(TENON_NO_DEVICE, chosen.properties.deviceName, " lacks ",
                    chosen.lacks, "; TENON_VULKAN_DEVICE chooses among ",
                    all.text);
  return !gpu.hasFailed();
}

} // namespace tenon::runtime::vulkan
