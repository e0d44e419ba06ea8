// What the runtime and the code that the compiler generates share.

#ifndef TENON_RUNTIME_CONTEXT_H
#define TENON_RUNTIME_CONTEXT_H

#include "runtime/Memory.h"
#include "tenon/abi.h"

namespace tenon::runtime {

struct Context;

/// Appends to a message, which it cuts short rather than overrun.
struct Message {
  char text[1024];
  size_t length;

  Message &operator<<(const char *part);
  Message &operator<<(int64_t number);
  /// As "f32[2, 3]".
  Message &operator<<(const TenonArray &array);
  Message &operator<<(const TenonShape &shape);
};

/// The state of one call. It owns all the call's memory, so that a failure
/// needs no clean-up.
struct Context {
  // Generated code reads these three at their offsets.
  Atomic<int32_t> status;
  int32_t threads;
  const char *weights;

  TenonInstance *instance;
  const TenonArray *inputs;
  const TenonArray *outputs;
  int inputCount, outputCount;
  /// Whether the outputs' buffers came without their sizes.
  bool trustsOutputs;
  bool holdsVariables;
  /// What the program gave for each output.
  TenonArray *results;
  alignas(64) MemoryPool memory;
  Message message;

  /// The first failure of a call is kept: it alone gets the real message.
  template <typename... Parts> void fail(int code, const Parts &...parts) {
    if (!status.replace(TENON_OK, code))
      return;
    message.length = 0;
    ((message << parts), ...);
  }
  /// Fails the call and gives null where the memory cannot be had.
  void *allocate(uint64_t bytes);
  template <typename T> T *allocateArray(int64_t count) {
    return static_cast<T *>(allocate(count * sizeof(T)));
  }
};

/// The program as it was compiled for one CPU.
struct Variant {
  const char *cpu;
  uint64_t features;
  /// For each entry point, its body and the part that gives its outputs' sizes.
  struct Functions {
    void (*run)(Context *), (*shapes)(Context *);
  } const *functions;
};

struct Program {
  /// Best first.
  const Variant *variants;
  int64_t variantCount;
  const char *weights;
  /// Where not 0, the weights are in a file beside the library, which ends in
  /// `weightsStamp`.
  int64_t externalBytes;
  uint64_t weightsStamp;
};

/// The number of bytes; saturates rather than wraps.
uint64_t bytesOf(const TenonArray &array);
bool overlaps(const void *data, uint64_t bytes, const TenonArray &array);

} // namespace tenon::runtime

struct TenonInstance {
  const TenonPool *pool;
  tenon::runtime::Atomic<int> threads;
  TenonKernelTime *profile;
  tenon::runtime::Atomic<tenon::runtime::Context *> idle[32];
  tenon::runtime::SpinLock variablesLock;
  void **variables;
  int64_t variableCount;
};

extern "C" {
extern const tenon::runtime::Program tenon_program;
/// The exported table, under a name that no other library can stand in for.
extern const TenonLibrary tenon_table;
}

#endif // TENON_RUNTIME_CONTEXT_H
