#include "runtime/vulkan/Mirrors.h"

#include "runtime/vulkan/Gpu.h"
#include "runtime/vulkan/Queue.h"

namespace tenon::runtime::vulkan {

Mirrors mirrors;

static bool isWeight(const char *data) {
  return uintptr_t(data) - uintptr_t(gpu.call->weights) <
         uint64_t(tenon_program.weightBytes);
}

Mirrors::Mirror *Mirrors::Table::find(const char *data, uint64_t bytes) const {
  Mirror *first = mirrors.partitionPoint(
      [&](const Mirror &mirror) { return mirror.host + mirror.bytes <= data; });
  return bytes && first != mirrors.end() && first->host < data + bytes
             ? first
             : nullptr;
}

Mirrors::Mirror *Mirrors::Table::add(const Mirror &mirror) {
  return mirrors.insert(mirrors.partitionPoint([&](const Mirror &other) {
    return other.host < mirror.host;
  }),
                        mirror);
}

void Mirrors::Table::remove(Mirror *mirror) {
  if (mirror->address)
    heap.release(mirror->address, mirror->bytes);
  mirrors.erase(mirror);
}

Mirrors::Table &Mirrors::tableOf(const char *data, uint64_t bytes) {
  return isWeight(data) || lasting.find(data, bytes) ? lasting : passing;
}

bool Mirrors::download(Mirror &mirror) {
  if (mirror.isOnDevice && !mirror.isOnHost)
    return mirror.isOnHost =
               queue.download(mirror.host, mirror.address, mirror.bytes);
  return true;
}

/// Makes way for a mirror of these bytes, as inputs that overlap may need.
bool Mirrors::retire(Table &table, const char *data, uint64_t bytes) {
  while (Mirror *old = table.find(data, bytes)) {
    if (!download(*old) || (queue.hasDownloads() && !queue.flush()) ||
        (old->address &&
         !retired.append({&table.heap, old->address, old->bytes})))
      return false;
    table.mirrors.erase(old);
  }
  return true;
}

uint64_t Mirrors::onDevice(const char *data, uint64_t bytes, Use use,
                           uint64_t alignment) {
  if (!bytes)
    return queue.anyAddress();
  Table &table = tableOf(data, bytes);
  Mirror *mirror = table.find(data, bytes);
  // The first of the kernels that write a buffer's parts finds no mirror.
  bool hasContents = mirror || use != Use::WritePart;
  if (!mirror || data < mirror->host ||
      data + bytes > mirror->host + mirror->bytes ||
      (data - mirror->host) % alignment)
    if (!retire(table, data, bytes) ||
        !(mirror =
              table.add({const_cast<char *>(data), bytes, 0, hasContents})))
      return 0;
  if (!mirror->address &&
      !(mirror->address = table.heap.allocate(mirror->bytes)))
    return 0;

  bool replacesAll = use == Use::Write && bytes == mirror->bytes;
  if (mirror->isOnHost && !mirror->isOnDevice && !replacesAll &&
      !queue.upload(mirror->address, mirror->host, mirror->bytes))
    return 0;
  mirror->isOnDevice = true;
  mirror->isOnHost &= use == Use::Read;
  return mirror->address + (data - mirror->host);
}

void Mirrors::settle() {
  for (const Retired &old : retired)
    old.heap->release(old.address, old.bytes);
  retired.clear();
}

bool Mirrors::toHost(const char *data, uint64_t bytes, bool writes) {
  if (isWeight(data))
    return true;
  Table &table = tableOf(data, bytes);
  const char *end = data + bytes;
  while (Mirror *mirror = data < end ? table.find(data, end - data) : nullptr) {
    if (!download(*mirror))
      return false;
    data = mirror->host + mirror->bytes;
    if (writes) {
      mirror->isOnHost = true;
      mirror->isOnDevice = false;
    }
  }
  return true;
}

void Mirrors::forget(const char *data, uint64_t bytes) {
  while (Mirror *mirror = passing.find(data, bytes))
    passing.remove(mirror);
}

void Mirrors::keep(char *data, uint64_t bytes, bool isOnHost) {
  Mirror *known = lasting.find(data, bytes);
  if (known)
    *known = {data, bytes, known->address, isOnHost};
  else if (bytes)
    lasting.add({data, bytes, 0, isOnHost});
}

void Mirrors::drop(const char *data, uint64_t bytes) {
  if (Mirror *mirror = lasting.find(data, bytes))
    lasting.remove(mirror);
}

bool Mirrors::copy(const RowCopy &copy) {
  if (!copy.rowBytes || !copy.rows)
    return true;
  uint64_t fromBytes = (copy.rows - 1) * copy.fromStride + copy.rowBytes;
  bool isWhole = copy.rows * copy.rowBytes == copy.toBytes;
  const Mirror *source =
                   tableOf(copy.from, fromBytes).find(copy.from, fromBytes),
               *target =
                   tableOf(copy.to, copy.toBytes).find(copy.to, copy.toBytes);
  if (!(source && source->isOnDevice && !source->isOnHost) &&
      !(target && target->isOnDevice)) {
    toHost(copy.to, copy.toBytes, true);
    copy.runOnHost();
    return true;
  }
  uint64_t from = onDevice(copy.from, fromBytes, Use::Read, 1);
  uint64_t to = from ? onDevice(copy.to, copy.toBytes,
                                isWhole ? Use::Write : Use::Update, 1)
                     : 0;
  bool isQueued = to && queue.copy(to + copy.toOffset, copy.toStride, from,
                                   copy.fromStride, copy.rowBytes, copy.rows);
  settle();
  return isQueued;
}

void Mirrors::endCall() {
  settle();
  passing.mirrors.clear();
  passing.heap.reset();
}

void Mirrors::destroy() {
  retired.destroy();
  lasting.mirrors.destroy();
  lasting.heap.destroy();
  passing.mirrors.destroy();
  passing.heap.destroy();
}

} // namespace tenon::runtime::vulkan
