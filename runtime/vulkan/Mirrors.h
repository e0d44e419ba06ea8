#ifndef TENON_RUNTIME_VULKAN_MIRRORS_H
#define TENON_RUNTIME_VULKAN_MIRRORS_H

#include "runtime/Device.h"
#include "runtime/Shaders.h"
#include "runtime/vulkan/Heap.h"

namespace tenon::runtime::vulkan {

/// The device's copies of the host's buffers. Bytes move only when the side
/// that needs them is out of date, so what passes from kernel to kernel never
/// touches its host memory, and a weight is uploaded once.
class Mirrors {
public:
  /// Gives the address at which a kernel finds the bytes, or 0. It is a
  /// multiple of `alignment`, and holds until `settle`.
  uint64_t onDevice(const char *data, uint64_t bytes, Use use,
                    uint64_t alignment);
  /// Once the kernel is queued.
  void settle();
  /// Queues what brings the bytes to the host. If that `writes` them, the
  /// device's are out of date.
  bool toHost(const char *data, uint64_t bytes, bool writes);
  /// The call has no more use for the bytes.
  void forget(const char *data, uint64_t bytes);

  // As in Device.
  void keep(char *data, uint64_t bytes, bool isOnHost);
  void drop(const char *data, uint64_t bytes);
  bool copy(const RowCopy &copy);

  // These need the queue to be idle.
  void endCall();
  /// Frees the memory that states have left.
  void trim() { lasting.heap.trim(); }
  void destroy();

private:
  struct Mirror {
    char *host;
    uint64_t bytes;
    /// 0 until a kernel uses it.
    uint64_t address;
    /// Which sides are up to date. With neither, it has no contents yet.
    bool isOnHost, isOnDevice;
  };
  /// Mirrors that do not overlap, by their host addresses.
  struct Table {
    /// The first that overlaps the bytes; or null.
    Mirror *find(const char *data, uint64_t bytes) const;
    Mirror *add(const Mirror &mirror);
    void remove(Mirror *mirror);

    List<Mirror> mirrors;
    Heap heap;
  };

  /// The table in which these bytes have their mirror, or would get it.
  Table &tableOf(const char *data, uint64_t bytes);
  static bool download(Mirror &mirror);
  bool retire(Table &table, const char *data, uint64_t bytes);

  /// Weights and states; and the memory of one call, whose heap is the arena.
  Table lasting, passing;
  /// Those that others have displaced, but that the next kernel may still read.
  struct Retired {
    Heap *heap;
    uint64_t address, bytes;
  };
  List<Retired> retired;
};

extern Mirrors mirrors;

} // namespace tenon::runtime::vulkan

#endif // TENON_RUNTIME_VULKAN_MIRRORS_H
