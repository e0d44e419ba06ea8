// The device's part in a call. Calls take turns, since they share one arena and
// one queue.

#include "runtime/vulkan/Gpu.h"
#include "runtime/vulkan/Mirrors.h"
#include "runtime/vulkan/Queue.h"

namespace tenon::runtime::vulkan {
namespace {

/// A lock that its thread may take again, as copying a stream does.
struct Turn {
  void take() {
    const void *self = os::threadMessage();
    auto generation = int(os::processGeneration());
    // An older generation's holder did not survive the fork.
    if (holder.load() != generation || owner.load() != self) {
      for (int seen; (seen = holder.load()) == generation ||
                     !holder.replace(seen, generation);) {
        sleepers.add(1);
        os::sleepWhile(holder, generation);
        sleepers.add(-1);
      }
      owner.store(self);
      depth = 0;
    }
    ++depth;
  }

  void give() {
    if (--depth)
      return;
    owner.store(nullptr);
    holder.store(0);
    if (sleepers.load())
      os::wakeAll(holder);
  }

  Atomic<int> holder, sleepers;
  Atomic<const void *> owner;
  int depth;
} turn;

/// A state's bytes before the call overwrote them.
struct Saved {
  char *place, *copy;
  uint64_t bytes;
};
List<Saved> saved;

/// The process's generation when the device was opened, or 0.
uint32_t openedIn;
bool isRunning;

/// A driver's threads and mappings do not pass to the child of a fork.
bool isForked() { return openedIn && openedIn != os::processGeneration(); }

void closeDevice() {
  if (gpu.device) {
    mirrors.destroy();
    queue.close();
  }
  saved.destroy();
  gpu.close();
  openedIn = 0;
}

void unload(bool mayBeExit) {
  if (!mayBeExit && !isForked())
    closeDevice();
}

void enter(Context &context) {
  turn.take();
  if (turn.depth == 1)
    gpu.call = &context;
  if (isForked())
    context.fail(TENON_NO_DEVICE,
                 "the GPU was opened before this process was forked; start it "
                 "anew, as multiprocessing's \"spawn\" does");
  else if (gpu.isLost)
    context.fail(TENON_DEVICE_LOST, gpu.name(),
                 " was lost in an earlier call; load the library again");
  else if (isRunning)
    context.fail(TENON_FAILED,
                 "a library for a GPU was called from within its own call");
}

void begin() {
  isRunning = true;
  if (openedIn)
    return;
  openedIn = os::processGeneration();
  os::atUnload(unload);
  if (gpu.open() && queue.open())
    return;
  // The mirrors stay, since a stream may have been set already.
  if (gpu.device)
    queue.close();
  gpu.close();
  openedIn = 0;
}

void finish() {
  const Context &context = *gpu.call;
  for (int index = 0; index < context.outputCount; ++index)
    mirrors.toHost(static_cast<const char *>(context.results[index].data),
                   bytesOf(context.results[index]), false);
  queue.flush();
}

bool copyBytes(char *to, const char *from, uint64_t bytes) {
  return mirrors.copy({to, bytes, 0, 0, from, 0, bytes, 1});
}

void end() {
  if (turn.depth > 1 || isForked())
    return;
  isRunning = false;
  if (gpu.hasFailed() && !gpu.isLost)
    for (const Saved *old = saved.end(); old-- != saved.begin();)
      gpu.isLost |= !copyBytes(old->place, old->copy, old->bytes);
  saved.clear();
  // Even a failed call's batch runs, since it may move a state that has grown.
  if (queue.flush())
    mirrors.endCall();
}

void leave() {
  if (turn.depth == 1 && !isForked()) {
    if (!gpu.isLost)
      mirrors.trim();
    gpu.call = nullptr;
  }
  turn.give();
}

void drop(const char *data, uint64_t bytes) {
  if (!bytes)
    return;
  turn.take();
  if (!isForked())
    mirrors.drop(data, bytes);
  leave();
}

void fetch(const char *data, uint64_t bytes) {
  if (mirrors.toHost(data, bytes, false))
    queue.flush();
}

void save(char *place, uint64_t bytes) {
  auto *copy = static_cast<char *>(gpu.call->allocate(bytes));
  if (copy && copyBytes(copy, place, bytes))
    saved.append({place, copy, bytes});
}

} // namespace
} // namespace tenon::runtime::vulkan

using namespace tenon::runtime;

const Device tenon_vulkan = {
    .enter = vulkan::enter,
    .begin = vulkan::begin,
    .finish = vulkan::finish,
    .end = vulkan::end,
    .leave = vulkan::leave,
    .keep = [](char *data, uint64_t bytes,
               bool isOnHost) { vulkan::mirrors.keep(data, bytes, isOnHost); },
    .drop = vulkan::drop,
    .copy = [](const RowCopy &copy) { vulkan::mirrors.copy(copy); },
    .fetch = vulkan::fetch,
    .save = vulkan::save};
