#include "runtime/Context.h"

#include "runtime/ElementTypes.h"

namespace tenon::runtime {

Message &Message::operator<<(const char *part) {
  while (*part && length + 1 < sizeof text)
    text[length++] = *part++;
  text[length] = 0;
  return *this;
}

Message &Message::operator<<(int64_t number) {
  char digits[24] = {}, *first = digits + sizeof digits - 1;
  uint64_t rest = number < 0 ? -uint64_t(number) : number;
  do
    *--first = char('0' + rest % 10);
  while (rest /= 10);
  return *this << (number < 0 ? "-" : "") << first;
}

Message &Message::operator<<(const TenonArray &array) {
  *this << elementInfo(array.type).name << "[";
  for (int axis = 0; axis < array.rank; ++axis)
    *this << (axis ? ", " : "") << array.sizes[axis];
  return *this << "]";
}

Message &Message::operator<<(const TenonShape &shape) {
  *this << elementInfo(shape.type).name << "[";
  for (int axis = 0; axis < shape.rank; ++axis) {
    *this << (axis ? ", " : "");
    if (shape.sizes[axis] >= 0)
      *this << shape.sizes[axis];
    else
      *this << (*shape.names[axis] ? shape.names[axis] : "?");
  }
  return *this << "]";
}

bool Context::isOnStream() const { return stream != &instance->variables; }

void Context::pollInterrupt() {
  constexpr int64_t kPollNanoseconds = 100'000'000;
  int (*isWanted)() = instance->isInterruptWanted.load();
  if (!isWanted || os::coarseNanoseconds() < nextPoll ||
      status.load() != TENON_OK)
    return;
  // A system of one thread has no such clock, and asks at each poll.
  if ((nextPoll || !kHasThreads) && isWanted())
    fail(TENON_INTERRUPTED, "the call was interrupted");
  nextPoll = kHasThreads ? os::coarseNanoseconds() + kPollNanoseconds : 0;
}

void *Context::allocate(uint64_t bytes) {
  void *data = memory.allocate(bytes);
  // Generated code saturates sizes, so beyond this the number means nothing.
  constexpr uint64_t kBeyondAnyMemory = uint64_t(1) << 48;
  if (!data && int64_t(bytes) < 0)
    fail(TENON_OUT_OF_MEMORY, "a tensor has a negative size, or more elements "
                              "than memory can hold");
  else if (!data && bytes >= kBeyondAnyMemory)
    fail(TENON_OUT_OF_MEMORY, "there is not enough memory for 256 TB or more");
  else if (!data)
    fail(TENON_OUT_OF_MEMORY, "there is not enough memory for ", int64_t(bytes),
         kHasHeap ? " bytes" : " bytes in the arena; see --arena");
  return data;
}

void *Context::allocateOutput(int64_t index, uint64_t bytes) {
  const TenonArray &output = outputs[index];
  bool usable = output.data && bytes &&
                ((trustsOutputs && !output.sizes) || bytesOf(output) == bytes);
  for (int input = 0; usable && input < inputCount; ++input)
    usable = !overlaps(output.data, bytes, inputs[input]);
  return usable ? output.data : allocate(bytes);
}

bool Context::outlastsRelease(const void *data) const {
  for (int index = 0; index < outputCount; ++index)
    if (data == outputs[index].data)
      return true;
  for (int64_t index = 0; states && index < tenon_table.state_count; ++index)
    if (data == states[index].data)
      return true;
  return false;
}

uint64_t bytesOf(const TenonArray &array) {
  uint64_t bytes = elementInfo(array.type).bytes;
  for (int axis = 0; axis < array.rank; ++axis)
    if (__builtin_mul_overflow(bytes, uint64_t(array.sizes[axis]), &bytes))
      bytes = UINT64_MAX;
  return bytes;
}

bool matches(const TenonArray &array, const TenonShape &shape) {
  if (array.type != shape.type || array.rank != shape.rank)
    return false;
  for (int axis = 0; axis < shape.rank; ++axis)
    if (array.sizes[axis] < 0 ||
        (shape.sizes[axis] >= 0 && array.sizes[axis] != shape.sizes[axis]))
      return false;
  return true;
}

bool overlaps(const void *data, uint64_t bytes, const TenonArray &array) {
  auto begin = uintptr_t(data), other = uintptr_t(array.data);
  return begin < other + bytesOf(array) && other < begin + bytes;
}

} // namespace tenon::runtime
