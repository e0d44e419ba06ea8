#ifndef TENON_RUNTIME_VULKAN_QUEUE_H
#define TENON_RUNTIME_VULKAN_QUEUE_H

#include "runtime/vulkan/Hazards.h"
#include "runtime/vulkan/Heap.h"
#include "runtime/vulkan/Pipelines.h"
#include "runtime/vulkan/Recordings.h"

namespace tenon::runtime::vulkan {

/// Collects a call's kernels into a batch, which runs only when the host needs
/// a result or the batch is full. Copies are kernels too, also those to and
/// from the host, so a batch whose offsets change is still replayed.
class Queue {
public:
  struct Launch {
    const ShaderHeader *shader;
    /// One for each slot, with the device's addresses.
    const uint64_t *arguments;
    const Reach *reaches;
    uint32_t reachCount;
    int64_t groups, kernel, flops;
  };

  bool open();
  void close();

  bool add(const Launch &launch);
  /// In bytes, between addresses of the device.
  bool copy(uint64_t to, uint64_t toStride, uint64_t from, uint64_t fromStride,
            uint64_t rowBytes, uint64_t rows);
  /// Takes the bytes now.
  bool upload(uint64_t to, const char *from, uint64_t bytes);
  /// The bytes arrive when the batch has run.
  bool download(char *to, uint64_t from, uint64_t bytes);
  /// When the batch has run, fails the call unless this 32-bit word was 0.
  bool check(uint64_t flag, const char *message);
  bool hasChecks() const { return checkCount; }
  bool hasDownloads() const { return deliveries.size() > checkCount; }
  /// Runs the batch, and waits for it. Gives false only if it could not run.
  bool flush();

  /// An address that may stand for a buffer with no elements.
  uint64_t anyAddress() const { return deviceArguments; }

private:
  /// What is done with staged bytes once the batch has run.
  struct Delivery {
    const char *staged;
    char *to;
    uint64_t bytes;
    /// Of a check, which has no `to`.
    const char *message;
  };
  struct Timing {
    int64_t kernel, flops;
  };

  /// Flushes unless the batch has room for one more kernel.
  bool makeRoom(uint32_t slotCount, uint64_t stagedBytes);
  /// Gives the address of the bytes, or 0.
  uint64_t stage(uint64_t bytes);
  bool receive(uint64_t from, const Delivery &delivery);
  void addTimes(const uint64_t *ticks) const;

  Pipelines pipelines;
  Recordings recordings;
  Hazards hazards;
  List<Command> commands;
  List<Timing> timings;
  List<Delivery> deliveries;
  uint64_t checkCount;

  /// The host writes the arguments, and a batch's first kernel copies them to
  /// the device, where every workgroup reads them.
  Heap sharedArguments, ownArguments;
  uint64_t hostArguments, deviceArguments, *words, wordCount;
  Heap staging;
  uint64_t stagedBytes;
};

extern Queue queue;

} // namespace tenon::runtime::vulkan

#endif // TENON_RUNTIME_VULKAN_QUEUE_H
