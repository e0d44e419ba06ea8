#ifndef TENON_RUNTIME_VULKAN_LIST_H
#define TENON_RUNTIME_VULKAN_LIST_H

#include "runtime/Libc.h"

namespace tenon::runtime::vulkan {

/// Fails the call that is under way.
void failForHostMemory();

/// An array of plain values that grows. All zeros is an empty one.
template <typename T> class List {
public:
  T *begin() const { return items; }
  T *end() const { return items + count; }
  uint64_t size() const { return count; }

  /// Gives false once it has failed the call.
  bool reserve(uint64_t wanted) {
    if (wanted <= capacity)
      return true;
    auto *larger = static_cast<T *>(malloc(2 * wanted * sizeof(T)));
    if (!larger)
      return failForHostMemory(), false;
    if (count)
      memcpy(larger, items, count * sizeof(T));
    free(items);
    items = larger;
    capacity = 2 * wanted;
    return true;
  }

  /// These give the new item, or null once they have failed the call.
  T *insert(const T *before, const T &item) {
    uint64_t index = before - items;
    if (!reserve(count + 1))
      return nullptr;
    memmove(items + index + 1, items + index, (count++ - index) * sizeof(T));
    return &(items[index] = item);
  }
  T *append(const T &item) { return insert(end(), item); }

  void erase(T *item) {
    memmove(item, item + 1, (end() - item - 1) * sizeof(T));
    --count;
  }
  void clear() { count = 0; }
  void destroy() {
    free(items);
    *this = {};
  }

  /// In a list that is sorted so: the first item that is not `isBefore`.
  template <typename Test> T *partitionPoint(Test isBefore) const {
    T *low = begin(), *high = end();
    while (low < high)
      if (T *middle = low + (high - low) / 2; isBefore(*middle))
        low = middle + 1;
      else
        high = middle;
    return low;
  }

private:
  T *items;
  uint64_t count, capacity;
};

} // namespace tenon::runtime::vulkan

#endif // TENON_RUNTIME_VULKAN_LIST_H
