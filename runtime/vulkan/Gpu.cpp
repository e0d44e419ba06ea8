#include "runtime/vulkan/Gpu.h"

#include "runtime/vulkan/List.h"

namespace tenon::runtime::vulkan {

Gpu gpu;

namespace {

bool createInstance(PFN_vkGetInstanceProcAddr find) {
  VkApplicationInfo application = {.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO,
                                   .pEngineName = "Tenon",
                                   .apiVersion = VK_API_VERSION_1_3};
  VkInstanceCreateInfo info = {.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                               .pApplicationInfo = &application};
  auto create = PFN_vkCreateInstance(find(nullptr, "vkCreateInstance"));
  VkInstance instance;
  VkResult result = create(&info, nullptr, &instance);
  if (result == VK_ERROR_INCOMPATIBLE_DRIVER)
    return gpu.fail(TENON_NO_DEVICE,
                    "Vulkan finds no driver; is that of a GPU installed?");
  if (result == VK_ERROR_INITIALIZATION_FAILED)
    return gpu.fail(TENON_NO_DEVICE, "Vulkan's driver failed to start");
  if (!gpu.check(result, "starting Vulkan"))
    return false;
  gpu.instance = instance;
#define TENON_FIND(name)                                                       \
  if (!(gpu.vk.name = PFN_vk##name(find(instance, "vk" #name))))               \
    return gpu.fail(TENON_NO_DEVICE,                                           \
                    "the Vulkan loader is too old: it lacks vk" #name);
  TENON_VULKAN_FUNCTIONS(TENON_FIND)
#undef TENON_FIND
  return true;
}

void listShapes(matrices::ListFunction list) {
  using namespace matrices;
  constexpr uint32_t kMost = 128;
  Properties all[kMost];
  uint32_t count = kMost;
  if (!list || list(gpu.chosen.handle, &count, all) < 0)
    return;
  for (const Properties *shape = all; shape < all + count; ++shape)
    if (shape->leftType == kFloat16 && shape->rightType == kFloat16 &&
        shape->addedType == kFloat32 && shape->resultType == kFloat32 &&
        shape->scope == kSubgroupScope && !shape->saturates &&
        gpu.shapeCount < int(sizeof gpu.shapes / sizeof *gpu.shapes))
      gpu.shapes[gpu.shapeCount++] = {.rows = shape->rows,
                                      .columns = shape->columns,
                                      .depth = shape->depth};
}

bool createDevice() {
  bool withMatrices = gpu.chosen.matrixSubgroupSize;
  Features features(withMatrices);
  gpu.chosen.enable(features);
  float priority = 1;
  VkDeviceQueueCreateInfo queue = {
      .sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
      .queueFamilyIndex = gpu.chosen.queueFamily,
      .queueCount = 1,
      .pQueuePriorities = &priority};
  const char *extension = matrices::kExtension;
  VkDeviceCreateInfo info = {.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                             .pNext = &features.all,
                             .queueCreateInfoCount = 1,
                             .pQueueCreateInfos = &queue,
                             .enabledExtensionCount = withMatrices,
                             .ppEnabledExtensionNames = &extension};
  VkDevice device;
  if (!gpu.check(
          gpu.vk.CreateDevice(gpu.chosen.handle, &info, nullptr, &device),
          "opening the device"))
    return false;
  gpu.device = device;
  gpu.vk.GetDeviceQueue(device, queue.queueFamilyIndex, 0, &gpu.queue);
  gpu.vk.GetPhysicalDeviceMemoryProperties(gpu.chosen.handle, &gpu.memory);
  return true;
}

} // namespace

void failForHostMemory() {
  if (gpu.call)
    gpu.fail(TENON_OUT_OF_MEMORY, "there is not enough memory");
}

bool Gpu::open() {
  auto find = PFN_vkGetInstanceProcAddr(os::findVulkan());
  if (!find)
    return fail(TENON_NO_DEVICE,
                "the library is for a GPU, and can open no Vulkan loader "
                "(libvulkan.so.1 or vulkan-1.dll): none is installed, or the "
                "program is linked with -static");
  if (!createInstance(find) || !chooseDevice(instance, chosen) ||
      !createDevice())
    return false;
  if (chosen.matrixSubgroupSize)
    listShapes(matrices::ListFunction(
        reinterpret_cast<void *>(find(instance, matrices::kListName))));
  return true;
}

void Gpu::close() {
  if (device)
    vk.DestroyDevice(device, nullptr);
  if (instance && vk.DestroyInstance)
    vk.DestroyInstance(instance, nullptr);
  *this = {call};
}

bool Gpu::check(VkResult result, const char *doing) {
  if (result >= 0)
    return true;
  if (result == VK_ERROR_OUT_OF_HOST_MEMORY ||
      result == VK_ERROR_OUT_OF_DEVICE_MEMORY)
    return fail(TENON_OUT_OF_MEMORY, "there is not enough memory on the ",
                result == VK_ERROR_OUT_OF_HOST_MEMORY ? "host" : "device",
                " while ", doing);
  if (result != VK_ERROR_DEVICE_LOST)
    return fail(device ? TENON_FAILED : TENON_NO_DEVICE, "Vulkan gave error ",
                int64_t(result), " while ", doing);
  isLost = true;
  return fail(TENON_DEVICE_LOST, name(), " was lost while ", doing,
              "; it may have been reset, or a kernel took too long");
}

bool Gpu::hasMatrices(const ShaderVariant &variant) const {
  for (const ShaderVariant *shape = shapes; shape < shapes + shapeCount;
       ++shape)
    if (shape->rows == variant.rows && shape->columns == variant.columns &&
        shape->depth == variant.depth)
      return true;
  return false;
}

} // namespace tenon::runtime::vulkan
