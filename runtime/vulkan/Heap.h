#ifndef TENON_RUNTIME_VULKAN_HEAP_H
#define TENON_RUNTIME_VULKAN_HEAP_H

#include "runtime/vulkan/Api.h"
#include "runtime/vulkan/List.h"

namespace tenon::runtime::vulkan {

/// Memory that shaders reach by address, cut from a few large chunks. All zeros
/// is an empty heap in the device's own memory.
class Heap {
public:
  /// Sizes and addresses are multiples of this, so a shader may load a whole
  /// vector of which only the start belongs to a buffer.
  static constexpr uint64_t kUnit = 256;

  /// Gives 0 once it has failed the call.
  uint64_t allocate(uint64_t bytes);
  void release(uint64_t address, uint64_t bytes);
  /// Where the host sees an address, with `isShared`.
  char *onHost(uint64_t address) const;

  // These need the queue to be idle.

  /// Releases everything. If that took several chunks, one takes their place.
  void reset();
  /// Frees the chunks of which nothing is in use.
  void trim();
  void destroy();

  /// Whether it lies in the host's memory.
  bool isShared;

private:
  struct Chunk {
    VkBuffer buffer;
    VkDeviceMemory memory;
    uint64_t address, bytes;
    char *mapped;
  };
  struct Gap {
    uint64_t address, bytes;
  };

  VkResult create(Chunk &chunk) const;
  static void discard(const Chunk &chunk);
  bool grow(uint64_t bytes);
  const Chunk *chunkOf(uint64_t address) const;

  List<Chunk> chunks;
  /// By address. None spans two chunks.
  List<Gap> gaps;
  /// What the next chunk should hold.
  uint64_t nextBytes;
};

} // namespace tenon::runtime::vulkan

#endif // TENON_RUNTIME_VULKAN_HEAP_H
