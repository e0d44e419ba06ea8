#ifndef TENON_RUNTIME_VULKAN_HAZARDS_H
#define TENON_RUNTIME_VULKAN_HAZARDS_H

#include "runtime/Shaders.h"

namespace tenon::runtime::vulkan {

/// The device's memory that one kernel reaches through one buffer.
struct Reach {
  uint64_t address, bytes;
  Use use;
};

/// What the kernels since the last barrier have reached. Kernels that do not
/// meet run side by side. All zeros is the state after a barrier.
class Hazards {
public:
  /// Adds a kernel, and gives whether a barrier has to come before it.
  bool add(const Reach *reaches, uint32_t count) {
    bool waits = isFull;
    for (const Reach *now = reaches; now < reaches + count; ++now)
      for (const Reach *old = earlier; old < earlier + size; ++old)
        waits |= conflict(*old, *now);
    if (waits)
      size = 0;
    isFull = size + count > kMost;
    for (uint32_t index = 0; !isFull && index < count; ++index)
      earlier[size++] = reaches[index];
    return waits;
  }

  void clear() { size = isFull = false; }

private:
  static bool conflict(const Reach &a, const Reach &b) {
    bool areApart =
        a.use == b.use &&
        (a.use == Use::Read || (a.use == Use::WritePart &&
                                a.address == b.address && a.bytes == b.bytes));
    return !areApart && a.address < b.address + b.bytes &&
           b.address < a.address + a.bytes;
  }

  static constexpr uint32_t kMost = 64;
  Reach earlier[kMost];
  uint32_t size;
  /// Whether a kernel did not fit, so that the next has to wait.
  bool isFull;
};

} // namespace tenon::runtime::vulkan

#endif // TENON_RUNTIME_VULKAN_HAZARDS_H
