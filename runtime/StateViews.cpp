// One function serves both a stream and a caller who passes the state in and
// out. Where it would change a state in place it asks for that first, and for
// such a caller the runtime then copies the input to the output's memory.

#include "runtime/StateViews.h"

#include "runtime/Invocation.h"

namespace tenon::runtime {
namespace {

/// Visits `(index, detail)` for each state that is an input.
template <typename Visit> void forEachInputState(Visit visit) {
  for (int64_t index = 0; index < tenon_table.state_count; ++index)
    if (tenon_program.states[index].inputArray >= 0)
      visit(index, tenon_program.states[index]);
}

/// Spreads the caller's arrays over `count`, around the places of the states.
/// Those are left with no rank.
TenonArray *spread(Context &context, const TenonArray *given, int count,
                   int64_t StateDetail::*place) {
  auto *all = context.allocateArray<TenonArray>(count);
  if (!all)
    return nullptr;
  memset(all, 0, count * sizeof(TenonArray));
  forEachInputState([&](int64_t, const StateDetail &detail) {
    if (detail.*place >= 0)
      all[detail.*place].rank = -1;
  });
  for (TenonArray *array = all; array < all + count; ++array)
    if (array->rank == 0)
      *array = *given++;
  return all;
}

/// An input of the wrong rank counts for nothing here, and is refused later.
bool startState(Context &context, State &state, const StateDetail &detail,
                const TenonArray *inputs) {
  for (int axis = 0; axis < state.declared->shape.rank; ++axis) {
    auto [array, number] = detail.firstSizes[axis];
    if (number < 0) {
      context.fail(
          TENON_FAILED, "state \"", state.declared->name,
          "\" has no value yet, and no input gives its size along axis ", axis,
          "; set it first");
      return false;
    }
    if (array >= 0)
      number = number < inputs[array].rank ? inputs[array].sizes[number] : 0;
    state.sizes[axis] = number < 0 ? 0 : number;
  }
  return state.start(context, detail.initial) &&
         (state.declared->axis < 0 ||
          state.makeRoom(context, context.stream->reserved, true));
}

void takeNewValue(Context &context, const StateView &view,
                  const TenonArray &result) {
  State &state = *view.held;
  if (view.isKept)
    return;
  if (!matches(result, state.declared->shape))
    return context.fail(TENON_FAILED, "the new value of state \"",
                        state.declared->name, "\" is ", result, " but must be ",
                        state.declared->shape);
  bool isSame =
      result.data == state.value.data &&
      !memcmp(result.sizes, state.sizes, result.rank * sizeof(int64_t));
  if (!view.isInPlace && !isSame) {
    state.setDraft(context, result, Rows(*state.declared, result.sizes).length);
    return;
  }
  state.change = State::Change::InPlace;
  for (int axis = 0; axis < result.rank; ++axis)
    state.nextSizes[axis] = result.sizes[axis];
}

/// Null once it has failed the call.
State *variable(Context &context, int64_t index) {
  if (index < 0 || index >= tenon_table.state_count ||
      tenon_table.states[index].input >= 0) {
    context.fail(TENON_FAILED, "there is no variable ", index);
    return nullptr;
  }
  return context.stream->hold(context) ? &context.stream->states[index]
                                       : nullptr;
}

} // namespace

AllArrays withStates(Context &context, int64_t entryIndex,
                     const TenonArray *inputs, const TenonArray *outputs) {
  const TenonEntry &entry = tenon_table.entries[entryIndex];
  TenonArray *allInputs =
      spread(context, inputs, countArrays(entry.inputs, entry.input_count),
             &StateDetail::inputArray);
  TenonArray *allOutputs =
      spread(context, outputs, countArrays(entry.outputs, entry.output_count),
             &StateDetail::outputArray);
  forEachInputState([&](int64_t index, const StateDetail &detail) {
    State &state = context.stream->states[index];
    if (context.status.load() ||
        (!state.hasValue && !startState(context, state, detail, allInputs)))
      return;
    allInputs[detail.inputArray] = state.asArray(state.value.data);
    if (detail.outputArray < 0)
      return;
    // A new value of the same size is computed straight into the draft.
    TenonArray &output = allOutputs[detail.outputArray];
    output = state.asArray(state.draft.data);
    if (state.draft.bytes < bytesOf(output))
      output.data = nullptr;
  });
  return {allInputs, allOutputs};
}

void leaveOutStates(Context &context, const TenonArray *outputs) {
  forEachInputState([&](int64_t, const StateDetail &detail) {
    if (detail.outputArray >= 0)
      context.results[detail.outputArray].rank = -1;
  });
  int kept = 0;
  for (int index = 0; index < context.outputCount; ++index)
    if (context.results[index].rank >= 0)
      context.results[kept++] = context.results[index];
  context.outputCount = kept;
  context.outputs = outputs;
}

void viewStates(Context &context) {
  int64_t count = tenon_table.state_count;
  if (!count || !(context.states = context.allocateArray<StateView>(count)))
    return;
  memset(context.states, 0, count * sizeof(StateView));
  forEachInputState([&](int64_t index, const StateDetail &detail) {
    const TenonArray &input = context.inputs[detail.inputArray];
    int64_t length = Rows(tenon_table.states[index], input.sizes).length;
    State *held =
        context.isOnStream() ? context.stream->states + index : nullptr;
    context.states[index] = {static_cast<char *>(input.data),
                             held ? held->capacity : length,
                             length,
                             held,
                             false,
                             false};
  });
}

void collectStates(Context &context) {
  forEachInputState([&](int64_t index, const StateDetail &detail) {
    if (detail.outputArray < 0 || context.status.load())
      return;
    const StateView &view = context.states[index];
    TenonArray &result = context.results[detail.outputArray];
    if (view.isInPlace) {
      result.data = view.data;
      for (int axis = 0; axis < result.rank; ++axis)
        result.sizes[axis] =
            axis == tenon_table.states[index].axis
                ? view.length
                : context.inputs[detail.inputArray].sizes[axis];
    }
    if (view.held)
      takeNewValue(context, view, result);
  });
}

// What generated code calls. lib/Transforms/StateUpdates.cpp shows how.
extern "C" {

void *tenon_state_data(Context *context, int64_t index) {
  StateView &view = context->states[index];
  if (view.held)
    view.held->isBeingRead = true;
  return view.data;
}

int64_t tenon_state_capacity(Context *context, int64_t index) {
  return context->states[index].capacity;
}

/// Appends `count` rows to each block. From here on the state's memory holds
/// its new value, and may be written.
void tenon_state_append(Context *context, int64_t index, const char *rows,
                        int64_t count) {
  StateView &view = context->states[index];
  const StateDetail &detail = tenon_program.states[index];
  Rows layout(tenon_table.states[index],
              context->inputs[detail.inputArray].sizes);
  int64_t length;
  if (count < 0 || __builtin_add_overflow(view.length, count, &length))
    return context->fail(TENON_FAILED, "state \"",
                         tenon_table.states[index].name, "\" cannot grow by ",
                         count);
  if (view.held) {
    // A value that was set or replaced since `reserve` has no room yet.
    int64_t reserved = context->stream->reserved;
    bool reserves = count && view.capacity < reserved && length <= reserved;
    if (!view.held->makeRoom(*context, reserves ? reserved : length, reserves))
      return;
    view.data = view.held->value.data;
    view.capacity = view.held->capacity;
  } else {
    auto *output = static_cast<char *>(
        context->allocateOutput(detail.outputArray, layout.bytesFor(length)));
    if (!output)
      return;
    layout.copy(output, length, view.data, view.capacity);
    view.data = output;
    view.capacity = length;
  }
  layout.length = count;
  layout.copy(view.data, view.capacity, rows, count, view.length);
  view.length = length;
  view.isInPlace = true;
}

/// The same with nothing to append.
void tenon_state_update(Context *context, int64_t index) {
  tenon_state_append(context, index, nullptr, 0);
}

void tenon_state_keep(Context *context, int64_t index) {
  context->states[index].isKept = true;
}

/// Comes before each write to the state's memory.
void tenon_state_save(Context *context, int64_t index, uint64_t offset,
                      int64_t bytes) {
  const StateView &view = context->states[index];
  if (!view.held || bytes <= 0)
    return;
  Rows old = view.held->rows();
  uint64_t all = old.bytesFor(view.capacity);
  if (offset >= all || uint64_t(bytes) > all - offset)
    return context->fail(TENON_FAILED, "a write lies outside state \"",
                         view.held->declared->name, "\"");
  // Rows that this call has appended need no undoing.
  uint64_t blockBytes = view.capacity * old.rowBytes, at = offset % blockBytes;
  if (at >= old.length * old.rowBytes && at + bytes <= blockBytes)
    return;
  if (tenon_program.device)
    tenon_program.device->save(view.data + offset, bytes);
  else if (!context->stream->undoLog.save(view.data + offset, bytes))
    context->fail(TENON_OUT_OF_MEMORY, "there is not enough memory");
}

/// Comes after the last write. A bufferizer is free to write to a copy.
void tenon_state_written(Context *context, int64_t index, const char *result) {
  const StateView &view = context->states[index];
  Rows rows(tenon_table.states[index],
            context->inputs[tenon_program.states[index].inputArray].sizes);
  rows.length = view.length;
  if (result != view.data)
    rows.copy(view.data, view.capacity, result, view.capacity);
}

/// The value that the call sees, which it only reads.
void *tenon_variable(Context *context, int64_t index) {
  State *state = variable(*context, index);
  if (state && state->change == State::Change::Drafted)
    return state->draft.data;
  return state && state->start(*context, tenon_program.states[index].initial)
             ? state->value.data
             : nullptr;
}

/// Memory that the call must fill with the whole new value.
void *tenon_variable_to_write(Context *context, int64_t index) {
  State *state = variable(*context, index);
  return state && state->fitDraft(*context, state->rows().bytesFor(1))
             ? state->draft.data
             : nullptr;
}
}

} // namespace tenon::runtime
