// What the rest of the runtime asks of a GPU. Only a library that has one
// refers to runtime/vulkan, so no other holds that code.
//
// The program keeps all its buffers at host addresses. The device holds a
// mirror of those that its kernels use, and knows which side is up to date.

#ifndef TENON_RUNTIME_DEVICE_H
#define TENON_RUNTIME_DEVICE_H

#include <stdint.h>

namespace tenon::runtime {

struct Context;

/// `rows` runs of `rowBytes`, into a buffer of `toBytes` from `toOffset` on.
struct RowCopy {
  char *to;
  uint64_t toBytes, toOffset, toStride;
  const char *from;
  uint64_t fromStride, rowBytes, rows;

  void runOnHost() const {
    for (uint64_t row = 0; rowBytes && row < rows; ++row)
      __builtin_memcpy(to + toOffset + row * toStride, from + row * fromStride,
                       rowBytes);
  }
};

/// A function that cannot do its work fails the call that is under way.
struct Device {
  /// Waits until the device is this call's alone, up to `leave`.
  void (*enter)(Context &);
  /// Before the program runs. The first time, it opens the device.
  void (*begin)();
  /// Waits for all kernels, reads their checks, and brings the results to the
  /// host.
  void (*finish)();
  /// Undoes what was saved if the call has failed, and drops the mirrors of its
  /// memory.
  void (*end)();
  void (*leave)();

  /// The memory outlasts calls, and is new: it has no contents yet, or only on
  /// the host.
  void (*keep)(char *data, uint64_t bytes, bool isOnHost);
  /// Before such memory is freed. No call need be under way.
  void (*drop)(const char *data, uint64_t bytes);
  /// Copies on the side that is up to date.
  void (*copy)(const RowCopy &);
  /// Brings the bytes to the host.
  void (*fetch)(const char *data, uint64_t bytes);
  /// Before a state's bytes are overwritten.
  void (*save)(char *place, uint64_t bytes);
};

} // namespace tenon::runtime

#endif // TENON_RUNTIME_DEVICE_H
