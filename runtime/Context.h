// The state of a call, and of the instance that it runs in.

#ifndef TENON_RUNTIME_CONTEXT_H
#define TENON_RUNTIME_CONTEXT_H

#include "runtime/IdleContexts.h"
#include "runtime/Memory.h"
#include "runtime/Program.h"
#include "runtime/Stream.h"

namespace tenon::runtime {

/// Appends to a message, which it cuts short rather than overrun.
struct Message {
  char text[kMessageBytes];
  size_t length;

  Message &operator<<(const char *part);
  Message &operator<<(int64_t number);
  /// As "f32[2, 3]".
  Message &operator<<(const TenonArray &array);
  Message &operator<<(const TenonShape &shape);
};

/// The state of one call. It owns all the call's memory, so that a failure
/// needs no clean-up.
struct Context : ContextHead {
  TenonInstance *instance;
  const TenonArray *inputs;
  const TenonArray *outputs;
  int inputCount, outputCount;
  /// Whether the outputs' buffers came without their sizes.
  bool trustsOutputs;
  /// The caller's stream, or else the instance's own, which has only variables.
  TenonStream *stream;
  bool holdsStream;
  /// One for each state, in a library that has any.
  StateView *states;
  /// What the call's random draws follow from. It is made on first need.
  bool hasRandomKey;
  uint64_t randomKey;
  /// By the coarse clock. `nextPoll` is 0 until the call's first poll.
  int64_t nextPoll, idleSince;
  /// What the program gave for each output.
  TenonArray *results;
  /// What `free` takes for the context itself.
  void *allocated;
  alignas(kAlignment) MemoryPool memory;
  Message message;

  /// The first failure of a call is kept: it alone gets the real message.
  template <typename... Parts> void fail(int code, const Parts &...parts) {
    if (!status.replace(TENON_OK, code))
      return;
    message.length = 0;
    ((message << parts), ...);
  }
  bool isOnStream() const;
  /// Fails the call if the host wants it stopped. Only on the calling thread.
  void pollInterrupt();
  /// Fails the call and gives null where the memory cannot be had.
  void *allocate(uint64_t bytes);
  /// The caller's own buffer, where it fits and writing it harms no input.
  void *allocateOutput(int64_t index, uint64_t bytes);
  /// Whether the memory is an output's or a state's, which the program treats
  /// as its own.
  bool outlastsRelease(const void *data) const;
  template <typename T> T *allocateArray(int64_t count) {
    return static_cast<T *>(allocate(count * sizeof(T)));
  }
};

/// The number of bytes; saturates rather than wraps.
uint64_t bytesOf(const TenonArray &array);
bool matches(const TenonArray &array, const TenonShape &shape);
bool overlaps(const void *data, uint64_t bytes, const TenonArray &array);

} // namespace tenon::runtime

struct TenonInstance {
  /// Frees all that it holds.
  void destroy();

  const TenonPool *pool;
  tenon::runtime::Atomic<int> threads, isSeeded;
  tenon::runtime::Atomic<uint64_t> nextRandomKey;
  tenon::runtime::Atomic<int (*)()> isInterruptWanted;
  TenonKernelTime *profile;
  tenon::runtime::IdleContexts contexts;
  TenonStream variables;
};

#endif // TENON_RUNTIME_CONTEXT_H
