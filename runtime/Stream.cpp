// A stream's part in a call, and all that callers do to one between calls.

#include "runtime/Stream.h"

#include "runtime/Instance.h"

using namespace tenon::runtime;

namespace {

/// The states of a stream, for a range-based loop.
struct StatesOf {
  State *begin() const { return stream.states; }
  State *end() const {
    return stream.states ? stream.states + tenon_table.state_count : nullptr;
  }
  const TenonStream &stream;
};

bool grows(const State &state) { return state.declared->axis >= 0; }

int64_t lengthOf(const State &state) {
  return state.hasValue ? state.rows().length : 0;
}

/// One allocation holds the states and then their sizes.
bool makeStates(Context &context, TenonStream &stream) {
  int64_t count = tenon_table.state_count, sizeCount = 0;
  for (int64_t index = 0; index < count; ++index)
    sizeCount += 2 * tenon_table.states[index].shape.rank;
  auto *states = static_cast<State *>(
      calloc(1, count * sizeof(State) + sizeCount * sizeof(int64_t) + 1));
  if (!states) {
    context.fail(TENON_OUT_OF_MEMORY, "there is not enough memory");
    return false;
  }
  auto *sizes = reinterpret_cast<int64_t *>(states + count);
  for (int64_t index = 0; index < count; ++index) {
    const TenonShape &shape = tenon_table.states[index].shape;
    states[index] = {.declared = &tenon_table.states[index],
                     .sizes = sizes,
                     .nextSizes = sizes + shape.rank};
    for (int slot = 0; slot < 2 * shape.rank; ++slot)
      *sizes++ = shape.sizes[slot % shape.rank];
  }
  ForkGuard guard;
  stream.states = states;
  return true;
}

/// Undoes what a call has done but not committed.
void dropChanges(TenonStream &stream) {
  stream.undoLog.rollBack();
  for (State &state : StatesOf{stream}) {
    state.change = State::Change::None;
    state.isBeingRead = false;
    state.outgrown.destroy();
  }
}

State *find(Call &call, int64_t index) {
  if (call.failed())
    return nullptr;
  if (index >= 0 && index < tenon_table.state_count)
    return &call.context->stream->states[index];
  call.context->fail(TENON_FAILED, "there is no state ", index);
  return nullptr;
}

/// Gives whether `length` can be one along which the stream grows.
bool checkLength(Call &call, int64_t length) {
  if (call.failed())
    return false;
  bool anyGrows = false;
  for (const State &state : StatesOf{*call.context->stream})
    anyGrows |= grows(state);
  if (!anyGrows)
    call.context->fail(TENON_FAILED, "no state of this library grows");
  if (length < 0)
    call.context->fail(TENON_FAILED, "the length ", length, " is negative");
  return !call.failed();
}

} // namespace

bool TenonStream::hold(Context &context) {
  if (context.holdsStream)
    return true;
  uint32_t generation = os::processGeneration(), seen = 0;
  spinUntil([&] {
    seen = holder.load();
    if (seen != generation && holder.replace(seen, generation))
      return context.holdsStream = true;
    context.pollInterrupt();
    return context.status.load() != TENON_OK;
  });
  // A fork has cut the last holder's call short.
  if (context.holdsStream && seen)
    dropChanges(*this);
  return context.holdsStream && (states || makeStates(context, *this));
}

void TenonStream::endCall(Context &context) {
  if (!context.holdsStream)
    return;
  context.holdsStream = false;
  if (context.status.load() == TENON_OK) {
    ForkGuard guard;
    undoLog.clear();
    for (State &state : StatesOf{*this})
      state.commit();
  }
  dropChanges(*this);
  holder.release(0);
}

void TenonStream::destroy() {
  for (State &state : StatesOf{*this})
    state.destroy();
  undoLog.destroy();
  free(states);
  *this = {};
}

extern "C" {

TenonStream *tenon_stream_create(TenonInstance *instance) {
  Call call(instance);
  if (call.failed())
    return nullptr;
  auto *stream = static_cast<TenonStream *>(calloc(1, sizeof(TenonStream)));
  if (stream)
    stream->instance = instance;
  else
    call.context->fail(TENON_OUT_OF_MEMORY, "there is not enough memory");
  return stream;
}

void tenon_stream_destroy(TenonStream *stream) {
  if (stream)
    stream->destroy();
  free(stream);
}

TenonStream *tenon_stream_copy(TenonStream *stream) {
  StreamCall call(stream);
  TenonStream *copy =
      call.failed() ? nullptr : tenon_stream_create(stream->instance);
  if (!copy)
    return nullptr;
  Context &context = *call.context;
  copy->reserved = stream->reserved;
  makeStates(context, *copy);
  const State *original = stream->states;
  for (State &state : StatesOf{*copy}) {
    const State &from = *original++;
    if (!from.hasValue ||
        !state.setDraft(context, from.asArray(from.value.data), from.capacity))
      continue;
    state.commit();
    if (grows(state))
      state.makeRoom(context, copy->reserved, true);
  }
  dropChanges(*copy);
  if (!call.failed())
    return copy;
  tenon_stream_destroy(copy);
  return nullptr;
}

int tenon_stream_reset(TenonStream *stream) {
  StreamCall call(stream);
  if (call.failed())
    return call.status();
  ForkGuard guard;
  for (State &state : StatesOf{*stream})
    state.hasValue = false;
  return TENON_OK;
}

int tenon_stream_reserve(TenonStream *stream, int64_t length) {
  StreamCall call(stream);
  if (!checkLength(call, length))
    return call.status();
  for (State &state : StatesOf{*stream})
    if (grows(state) && state.hasValue &&
        !state.makeRoom(*call.context, length, true))
      return call.status();
  stream->reserved = length;
  return TENON_OK;
}

int tenon_stream_truncate(TenonStream *stream, int64_t length) {
  StreamCall call(stream);
  if (!checkLength(call, length))
    return call.status();
  for (const State &state : StatesOf{*stream})
    if (grows(state) && lengthOf(state) < length)
      call.context->fail(TENON_FAILED, "state \"", state.declared->name,
                         "\" has length ", lengthOf(state),
                         ", and cannot be cut to ", length);
  ForkGuard guard;
  for (State &state : StatesOf{*stream})
    if (grows(state) && !call.failed())
      state.sizes[state.declared->axis] = length;
  return call.status();
}

int tenon_stream_length(TenonStream *stream, int64_t *length) {
  StreamCall call(stream);
  if (call.failed())
    return call.status();
  *length = 0;
  for (const State &state : StatesOf{*stream})
    if (grows(state) && lengthOf(state) > *length)
      *length = lengthOf(state);
  return TENON_OK;
}

int tenon_stream_get(TenonStream *stream, int64_t index, TenonArray *value) {
  StreamCall call(stream);
  State *state = find(call, index);
  if (!state)
    return call.status();
  const TenonShape &shape = state->declared->shape;
  const StateDetail &detail = tenon_program.states[index];
  // Before the first call, a size that an input will give counts as 1.
  for (int axis = 0; !state->hasValue && axis < shape.rank; ++axis) {
    FirstSize first = detail.firstSizes[axis];
    state->sizes[axis] = first.array >= 0   ? 1
                         : first.number < 0 ? 0
                                            : first.number;
  }
  if (!state->start(*call.context, detail.initial))
    return call.status();
  Rows rows = state->rows();
  auto *data = static_cast<char *>(malloc(rows.bytesFor(rows.length) + 1));
  if (!data) {
    call.context->fail(TENON_OUT_OF_MEMORY, "there is not enough memory for ",
                       state->asArray(nullptr));
    return call.status();
  }
  rows.copy(data, rows.length, state->value.data, state->capacity);
  if (tenon_program.device)
    tenon_program.device->fetch(data, rows.bytesFor(rows.length));
  if (call.failed()) {
    free(data);
    return call.status();
  }
  *value = {data, data, value->sizes, shape.rank, shape.type};
  for (int axis = 0; axis < shape.rank; ++axis)
    value->sizes[axis] = state->sizes[axis];
  return TENON_OK;
}

int tenon_stream_set(TenonStream *stream, int64_t index,
                     const TenonArray *value) {
  StreamCall call(stream);
  State *state = find(call, index);
  if (!state)
    return call.status();
  Context &context = *call.context;
  const TenonState &declared = *state->declared;
  if (!matches(*value, declared.shape))
    context.fail(TENON_FAILED, "state \"", declared.name, "\" is given as ",
                 *value, " but must be ", declared.shape);
  else if (!value->data && bytesOf(*value))
    context.fail(TENON_FAILED, "state \"", declared.name,
                 "\" is given as a null pointer");
  if (call.failed())
    return call.status();
  // With no rows it is as new, and the next call gives its other sizes.
  Rows rows(declared, value->sizes);
  if (rows.length == 0) {
    state->hasValue = false;
  } else if (state->setDraft(context, *value, rows.length)) {
    {
      ForkGuard guard;
      state->commit();
      state->change = State::Change::None;
    }
    state->draft.destroy();
  }
  return call.status();
}
}
