#include "runtime/Storage.h"

#include "runtime/Aligned.h"
#include "runtime/Program.h"

namespace tenon::runtime {

static Storage allocateOnHost(uint64_t bytes) {
  constexpr uint64_t kLeastMapped = 1 << 16;
  if (bytes > kLargestAllocation)
    return {};
  if (!kManagesPages || bytes < kLeastMapped) {
    auto [allocated, data] = Aligned::allocate(bytes + 1);
    return {data, data ? bytes : 0, allocated};
  }
  char *data = os::mapPages(bytes);
  if (!data)
    return {};
  // A huge page would make the unused room after each head's rows resident.
  os::advise(data, bytes, os::Advice::NoHugePages);
  return {data, bytes, nullptr};
}

Storage Storage::allocate(uint64_t bytes) {
  Storage storage = allocateOnHost(bytes);
  if (tenon_program.device)
    tenon_program.device->keep(storage.data, storage.bytes, false);
  return storage;
}

bool Storage::fit(uint64_t wanted) {
  if (data && bytes >= wanted)
    return true;
  // What has grown once tends to grow again.
  Storage other = allocate(wanted < 2 * bytes ? 2 * bytes : wanted);
  if (!other.data)
    return false;
  Storage old = *this;
  {
    ForkGuard guard;
    *this = other;
  }
  old.destroy();
  return true;
}

void Storage::destroy() {
  Storage old = *this;
  *this = {};
  if (tenon_program.device)
    tenon_program.device->drop(old.data, old.bytes);
  if (kManagesPages && old.data && !old.allocated)
    os::unmapPages(old.data, old.bytes);
  else
    free(old.allocated);
}

/// Stands just before the bytes that it describes.
struct UndoLog::Record {
  char *place;
  uint64_t bytes, previous;
};

UndoLog::Record *UndoLog::latestRecord() const {
  return latest ? reinterpret_cast<Record *>(storage.data + latest) - 1
                : nullptr;
}

bool UndoLog::save(char *place, uint64_t bytes) {
  uint64_t used = latest ? latest + latestRecord()->bytes : 0;
  uint64_t start = (used + 7) / 8 * 8 + sizeof(Record);
  if (start + bytes > storage.bytes) {
    Storage old = storage, larger = Storage::allocate(2 * (start + bytes));
    if (!larger.data)
      return false;
    if (used)
      memcpy(larger.data, old.data, used);
    {
      ForkGuard guard;
      storage = larger;
    }
    old.destroy();
  }
  // A scatter saves element by element, and neighbours share one record.
  if (Record *last = latestRecord();
      last && last->place + last->bytes == place) {
    memcpy(storage.data + used, place, bytes);
    last->bytes += bytes;
    return true;
  }
  reinterpret_cast<Record *>(storage.data + start)[-1] = {place, bytes, latest};
  memcpy(storage.data + start, place, bytes);
  latest = start;
  return true;
}

void UndoLog::rollBack() {
  for (; Record *record = latestRecord(); latest = record->previous)
    memcpy(record->place, record + 1, record->bytes);
}

} // namespace tenon::runtime
