// What the generated code of a library for a GPU calls.
// lib/GPU/Coherence.cpp says where.

#include "runtime/vulkan/Gpu.h"
#include "runtime/vulkan/Mirrors.h"
#include "runtime/vulkan/Queue.h"

using namespace tenon::runtime;
using namespace tenon::runtime::vulkan;

namespace {

/// A shader may load so many bytes at once from the start of a buffer.
constexpr uint64_t kVectorBytes = 16;

bool checkCount(int64_t count, int64_t kernel) {
  return (count >= -kLargestCount && count <= kLargestCount) ||
         gpu.fail(TENON_FAILED, tenon_table.kernel_names[kernel],
                  ": a size of ", count,
                  " is too large for the GPU, whose kernels count in 32 bits");
}

} // namespace

extern "C" {

/// Queues a kernel. `given` has a word for each of the shader's slots, and a
/// second for each buffer.
void tenon_device_dispatch(Context *context, const ShaderHeader *shader,
                           const int64_t *given, int64_t groups, int64_t kernel,
                           int64_t flops) {
  if (groups <= 0 || !checkCount(groups, kernel))
    return;
  uint32_t count = shader->slotCount, reachCount = 0;
  auto *arguments =
      static_cast<uint64_t *>(__builtin_alloca(count * sizeof(uint64_t)));
  auto *reaches = static_cast<Reach *>(__builtin_alloca(count * sizeof(Reach)));
  for (uint32_t index = 0; index < count; ++index) {
    const Slot &slot = slotsOf(shader)[index];
    int64_t word = *given++;
    if (slot.kind == Slot::Kind::Count && !checkCount(word, kernel))
      return;
    arguments[index] = word;
    if (slot.kind != Slot::Kind::Buffer)
      continue;
    int64_t bytes = *given++;
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    const auto *data = reinterpret_cast<const char *>(word);
    if (!checkCount(bytes / slot.elementBytes, kernel) ||
        !(arguments[index] =
              mirrors.onDevice(data, bytes, slot.use, kVectorBytes)))
      return;
    reaches[reachCount++] = {arguments[index], uint64_t(bytes), slot.use};
  }
  queue.add({shader, arguments, reaches, reachCount, groups, kernel, flops});
  mirrors.settle();
  context->pollInterrupt();
}

/// How many subgroups a workgroup usually has.
int64_t tenon_device_subgroups(Context *) {
  return kGroupThreads / gpu.chosen.subgroupSize;
}

/// The host is about to read the bytes, or to write some if `writes`.
void tenon_device_fetch(Context *, const char *data, int64_t bytes,
                        int64_t writes) {
  mirrors.toHost(data, bytes, writes);
}

/// Comes after those. Code that `reads` may count on checks of what it reads,
/// so it waits for them too.
void tenon_device_wait(Context *, int64_t reads) {
  if (queue.hasDownloads() || (reads && queue.hasChecks()))
    queue.flush();
}

/// Fails the call, by its end, unless the flag is 0.
void tenon_device_check(Context *, const char *flag, const char *message) {
  if (uint64_t address =
          mirrors.onDevice(flag, sizeof(uint32_t), Use::Read, kVectorBytes))
    queue.check(address, message);
  mirrors.settle();
}

void tenon_device_copy(Context *, char *to, const char *from, int64_t bytes) {
  mirrors.copy({to, uint64_t(bytes), 0, 0, from, 0, uint64_t(bytes), 1});
}

void tenon_device_forget(Context *context, const char *data, int64_t bytes) {
  if (!context->outlastsRelease(data))
    mirrors.forget(data, bytes);
}
}
