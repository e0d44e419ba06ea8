#include "runtime/vulkan/Heap.h"

#include "runtime/vulkan/Gpu.h"

namespace tenon::runtime::vulkan {
namespace {

/// Chunks double in size, between these.
constexpr uint64_t kSmallestChunk = 1 << 20, kLargestSpareChunk = 256 << 20;

uint64_t rounded(uint64_t bytes) {
  return (bytes + Heap::kUnit - 1) / Heap::kUnit * Heap::kUnit;
}

/// The first type among the bits of `allowed` that has all of `flags`; or -1.
int memoryType(uint32_t allowed, VkMemoryPropertyFlags flags) {
  for (uint32_t type = 0; type < gpu.memory.memoryTypeCount; ++type)
    if ((allowed >> type & 1) &&
        (gpu.memory.memoryTypes[type].propertyFlags & flags) == flags)
      return int(type);
  return -1;
}

/// Vulkan promises a type of each kind. The host reads a cached one far sooner.
uint32_t memoryType(uint32_t allowed, bool isShared) {
  constexpr VkMemoryPropertyFlags kShared =
      VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT |
      VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
  if (!isShared)
    return memoryType(
        allowed, VkMemoryPropertyFlags(VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT));
  int cached =
      memoryType(allowed, kShared | VK_MEMORY_PROPERTY_HOST_CACHED_BIT);
  return cached >= 0 ? cached : memoryType(allowed, kShared);
}

} // namespace

VkResult Heap::create(Chunk &chunk) const {
  if (chunk.bytes > gpu.chosen.largestAllocation)
    return VK_ERROR_OUT_OF_DEVICE_MEMORY;
  VkBufferCreateInfo buffer = {.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                               .size = chunk.bytes,
                               .usage =
                                   VK_BUFFER_USAGE_STORAGE_BUFFER_BIT |
                                   VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT};
  VkResult result =
      gpu.vk.CreateBuffer(gpu.device, &buffer, nullptr, &chunk.buffer);
  if (result < 0)
    return result;
  VkMemoryRequirements needs;
  gpu.vk.GetBufferMemoryRequirements(gpu.device, chunk.buffer, &needs);
  VkMemoryAllocateFlagsInfo flags = {
      .sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_FLAGS_INFO,
      .flags = VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT};
  VkMemoryAllocateInfo memory = {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, &flags,
                                 needs.size,
                                 memoryType(needs.memoryTypeBits, isShared)};
  uint32_t heap = gpu.memory.memoryTypes[memory.memoryTypeIndex].heapIndex;
  result =
      needs.size > gpu.memory.memoryHeaps[heap].size
          ? VK_ERROR_OUT_OF_DEVICE_MEMORY
          : gpu.vk.AllocateMemory(gpu.device, &memory, nullptr, &chunk.memory);
  if (result < 0)
    chunk.memory = VK_NULL_HANDLE;
  else
    result = gpu.vk.BindBufferMemory(gpu.device, chunk.buffer, chunk.memory, 0);
  if (result >= 0 && isShared)
    result = gpu.vk.MapMemory(gpu.device, chunk.memory, 0, VK_WHOLE_SIZE, 0,
                              reinterpret_cast<void **>(&chunk.mapped));
  if (result < 0) {
    discard(chunk);
    return result;
  }
  VkBufferDeviceAddressInfo address = {
      .sType = VK_STRUCTURE_TYPE_BUFFER_DEVICE_ADDRESS_INFO,
      .buffer = chunk.buffer};
  chunk.address = gpu.vk.GetBufferDeviceAddress(gpu.device, &address);
  return result;
}

void Heap::discard(const Chunk &chunk) {
  gpu.vk.DestroyBuffer(gpu.device, chunk.buffer, nullptr);
  gpu.vk.FreeMemory(gpu.device, chunk.memory, nullptr);
}

bool Heap::grow(uint64_t bytes) {
  if (!chunks.reserve(chunks.size() + 1) || !gaps.reserve(gaps.size() + 1))
    return false;
  uint64_t roomy = nextBytes > kSmallestChunk ? nextBytes : kSmallestChunk;
  Chunk chunk = {.bytes = roomy};
  VkResult result = bytes < roomy ? create(chunk) : VK_ERROR_UNKNOWN;
  if (result < 0)
    result = create(chunk = {.bytes = bytes});
  if (result == VK_ERROR_OUT_OF_DEVICE_MEMORY)
    return gpu.fail(TENON_OUT_OF_MEMORY, "there is not enough memory on ",
                    gpu.name(), " for ", int64_t(bytes), " more bytes");
  if (!gpu.check(result, "allocating memory"))
    return false;
  chunks.append(chunk);
  release(chunk.address, chunk.bytes);
  nextBytes = 2 * roomy < kLargestSpareChunk ? 2 * roomy : kLargestSpareChunk;
  return true;
}

uint64_t Heap::allocate(uint64_t bytes) {
  bytes = rounded(bytes);
  do {
    Gap *best = nullptr;
    for (Gap &gap : gaps)
      if (gap.bytes >= bytes && (!best || gap.bytes < best->bytes))
        best = &gap;
    if (!best)
      continue;
    uint64_t address = best->address;
    best->address += bytes;
    if (!(best->bytes -= bytes))
      gaps.erase(best);
    return address;
  } while (grow(bytes));
  return 0;
}

const Heap::Chunk *Heap::chunkOf(uint64_t address) const {
  const Chunk *chunk = chunks.begin();
  while (address - chunk->address >= chunk->bytes)
    ++chunk;
  return chunk;
}

void Heap::release(uint64_t address, uint64_t bytes) {
  bytes = rounded(bytes);
  const Chunk &chunk = *chunkOf(address);
  Gap *next = gaps.partitionPoint(
      [&](const Gap &gap) { return gap.address < address; });
  if (next != gaps.end() && next->address == address + bytes &&
      next->address != chunk.address + chunk.bytes) {
    bytes += next->bytes;
    gaps.erase(next);
  }
  if (next != gaps.begin() && address != chunk.address &&
      next[-1].address + next[-1].bytes == address)
    next[-1].bytes += bytes;
  else
    gaps.insert(next, {address, bytes});
}

char *Heap::onHost(uint64_t address) const {
  const Chunk &chunk = *chunkOf(address);
  return chunk.mapped + (address - chunk.address);
}

void Heap::reset() {
  uint64_t total = 0;
  gaps.clear();
  for (const Chunk &chunk : chunks) {
    total += chunk.bytes;
    release(chunk.address, chunk.bytes);
  }
  if (chunks.size() < 2 || total > gpu.chosen.largestAllocation)
    return;
  trim();
  nextBytes = total;
}

void Heap::trim() {
  for (Gap *gap = gaps.begin(); gap != gaps.end();) {
    const Chunk *chunk = chunkOf(gap->address);
    if (gap->bytes != chunk->bytes) {
      ++gap;
      continue;
    }
    discard(*chunk);
    chunks.erase(const_cast<Chunk *>(chunk));
    gaps.erase(gap);
  }
}

void Heap::destroy() {
  for (const Chunk &chunk : chunks)
    discard(chunk);
  chunks.destroy();
  gaps.destroy();
  nextBytes = 0;
}

} // namespace tenon::runtime::vulkan
