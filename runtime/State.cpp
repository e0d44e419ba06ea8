#include "runtime/State.h"

#include "runtime/Context.h"
#include "runtime/ElementTypes.h"

namespace tenon::runtime {
namespace {

uint64_t times(uint64_t a, uint64_t b) {
  return __builtin_mul_overflow(a, b, &a) ? UINT64_MAX : a;
}

bool failForMemory(Context &context, const State &state) {
  context.fail(TENON_OUT_OF_MEMORY, "there is not enough memory for state \"",
               state.declared->name, "\"");
  return false;
}

} // namespace

Rows::Rows(const TenonState &state, const int64_t *sizes)
    : rowBytes(elementInfo(state.shape.type).bytes) {
  for (int axis = 0; axis < state.shape.rank; ++axis)
    if (axis < state.axis)
      blocks = times(blocks, sizes[axis]);
    else if (axis == state.axis)
      length = sizes[axis];
    else
      rowBytes = times(rowBytes, sizes[axis]);
}

uint64_t Rows::bytesFor(int64_t capacity) const {
  return times(times(blocks, rowBytes), capacity);
}

void Rows::copy(char *to, int64_t toCapacity, const void *from,
                int64_t fromCapacity, int64_t toRow) const {
  RowCopy copy = {.to = to,
                  .toBytes = bytesFor(toCapacity),
                  .toOffset = toRow * rowBytes,
                  .toStride = toCapacity * rowBytes,
                  .from = static_cast<const char *>(from),
                  .fromStride = fromCapacity * rowBytes,
                  .rowBytes = length * rowBytes,
                  .rows = blocks};
  tenon_program.device ? tenon_program.device->copy(copy) : copy.runOnHost();
}

bool State::start(Context &context, const char *initial) {
  if (hasValue)
    return true;
  Rows first = rows();
  uint64_t bytes = first.bytesFor(first.length);
  if (!value.fit(bytes))
    return failForMemory(context, *this);
  initial ? memcpy(value.data, initial, bytes) : memset(value.data, 0, bytes);
  if (tenon_program.device)
    tenon_program.device->keep(value.data, value.bytes, bytes != 0);
  // After a reset the memory may have room for many rows.
  capacity = first.length || !first.bytesFor(1)
                 ? first.length
                 : int64_t(value.bytes / first.bytesFor(1));
  bool isFixed = true;
  for (int axis = 0; axis < declared->shape.rank; ++axis)
    isFixed &= declared->shape.sizes[axis] >= 0;
  ForkGuard guard;
  hasValue = isFixed;
  return true;
}

bool State::makeRoom(Context &context, int64_t length, bool isExact) {
  Rows held = rows();
  if (length > capacity) {
    // Doubling keeps the copies few, and room that is never written is free.
    int64_t room = isExact || length > INT32_MAX ? length : 2 * length;
    Storage old = value, larger = Storage::allocate(held.bytesFor(room));
    if (!larger.data)
      larger = Storage::allocate(held.bytesFor(room = length));
    if (!larger.data)
      return failForMemory(context, *this);
    held.copy(larger.data, room, value.data, capacity);
    if (context.status.load() != TENON_OK) {
      larger.destroy();
      return false;
    }
    {
      ForkGuard guard;
      value = larger;
      capacity = room;
    }
    isBeingRead ? void(outgrown = old) : old.destroy();
  }
  bool touches =
      isExact && length > held.length && held.rowBytes && !tenon_program.device;
  for (uint64_t block = 0; touches && block < held.blocks; ++block)
    memset(value.data + (block * capacity + held.length) * held.rowBytes, 0,
           (length - held.length) * held.rowBytes);
  return true;
}

bool State::fitDraft(Context &context, uint64_t bytes) {
  if (!draft.fit(bytes))
    return failForMemory(context, *this);
  change = Change::Drafted;
  return true;
}

bool State::setDraft(Context &context, const TenonArray &next,
                     int64_t nextCapacity) {
  Rows given(*declared, next.sizes);
  if (!fitDraft(context, given.bytesFor(given.length)))
    return false;
  if (next.data != draft.data)
    given.copy(draft.data, given.length, next.data, nextCapacity);
  for (int axis = 0; axis < next.rank; ++axis)
    nextSizes[axis] = next.sizes[axis];
  return context.status.load() == TENON_OK;
}

void State::commit() {
  if (change == Change::None)
    return;
  hasValue = true;
  for (int axis = 0; axis < declared->shape.rank; ++axis)
    sizes[axis] = nextSizes[axis];
  if (change == Change::InPlace)
    return;
  Storage old = value;
  value = draft;
  draft = old;
  capacity = rows().length;
}

void State::destroy() {
  value.destroy();
  draft.destroy();
  outgrown.destroy();
}

} // namespace tenon::runtime
