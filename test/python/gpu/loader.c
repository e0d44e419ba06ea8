// Stands in for Vulkan's loader, and passes each call on to the real one. A
// test reads its counters, and sets its faults, through ctypes.

#include <dlfcn.h>
#include <string.h>
#define VK_NO_PROTOTYPES
#include <vulkan/vulkan_core.h>

int submissions, recordings, allocations, groups;
int submissionFault, allocationFault, lacksInt64, lacksFloat64, mostGroups;
/// Lists the device twice: as software, and then as a GPU.
int showsGpu;

static PFN_vkGetInstanceProcAddr find;
static VkInstance latest;
static int described;
#define REAL(name) ((PFN_##name)find(latest, #name))

static VkResult submit(VkQueue queue, uint32_t count, const VkSubmitInfo *all,
                       VkFence fence) {
  ++submissions;
  return submissionFault ? submissionFault
                         : REAL(vkQueueSubmit)(queue, count, all, fence);
}

static VkResult begin(VkCommandBuffer buffer,
                      const VkCommandBufferBeginInfo *info) {
  ++recordings;
  return REAL(vkBeginCommandBuffer)(buffer, info);
}

static void dispatch(VkCommandBuffer buffer, uint32_t x, uint32_t y,
                     uint32_t z) {
  groups = (int)x > groups ? (int)x : groups;
  REAL(vkCmdDispatch)(buffer, x, y, z);
}

static VkResult allocate(VkDevice device, const VkMemoryAllocateInfo *info,
                         const VkAllocationCallbacks *own,
                         VkDeviceMemory *memory) {
  ++allocations;
  return allocationFault ? allocationFault
                         : REAL(vkAllocateMemory)(device, info, own, memory);
}

static VkResult list(VkInstance instance, uint32_t *count,
                     VkPhysicalDevice *devices) {
  VkResult result = REAL(vkEnumeratePhysicalDevices)(instance, count, devices);
  devices[1] = devices[0];
  *count = 1 + showsGpu;
  described = 0;
  return result;
}

static void describe(VkPhysicalDevice device, VkPhysicalDeviceProperties *all) {
  REAL(vkGetPhysicalDeviceProperties)(device, all);
  int isGpu = described++;
  all->deviceType = isGpu ? VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU
                          : VK_PHYSICAL_DEVICE_TYPE_CPU;
  strcpy(all->deviceName, isGpu ? "Mock GPU" : "Mock software");
  if (mostGroups)
    all->limits.maxComputeWorkGroupCount[0] = mostGroups;
}

static void features(VkPhysicalDevice device, VkPhysicalDeviceFeatures2 *all) {
  REAL(vkGetPhysicalDeviceFeatures2)(device, all);
  all->features.shaderInt64 &= !lacksInt64;
  all->features.shaderFloat64 &= !lacksFloat64;
}

PFN_vkVoidFunction vkGetInstanceProcAddr(VkInstance instance,
                                         const char *name) {
  find = (PFN_vkGetInstanceProcAddr)dlsym(dlopen(REAL_LOADER, RTLD_NOW),
                                          "vkGetInstanceProcAddr");
  latest = instance;
#define REPLACE(real, own)                                                     \
  if (!strcmp(name, #real))                                                    \
    return (PFN_vkVoidFunction)(own);
  REPLACE(vkQueueSubmit, submit)
  REPLACE(vkBeginCommandBuffer, begin)
  REPLACE(vkCmdDispatch, dispatch)
  REPLACE(vkAllocateMemory, allocate)
  REPLACE(vkEnumeratePhysicalDevices, list)
  REPLACE(vkGetPhysicalDeviceProperties, describe)
  REPLACE(vkGetPhysicalDeviceFeatures2, features)
  return find(instance, name);
}
