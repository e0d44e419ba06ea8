// The generic calling convention, which the others go through.

#include "runtime/Invocation.h"

#include "runtime/ElementTypes.h"
#include "runtime/SparseInputs.h"
#include "runtime/StateViews.h"

namespace tenon::runtime {
namespace {

/// Callers write a scalar as [1] too, and ONNX Runtime takes that.
bool standsForScalar(const TenonArray &array, const TenonShape &shape) {
  bool isSingle = array.type == shape.type && shape.rank == 0 && array.rank > 0;
  for (int axis = 0; isSingle && axis < array.rank; ++axis)
    isSingle = array.sizes[axis] == 1;
  return isSingle;
}

/// Compares a named dimension with the first input that has the same name.
/// The compiler stores each name once, so their addresses can be compared.
void checkSharedSize(Context &context, const TenonEntry &entry,
                     const TenonValue &value, const char *name, int64_t size) {
  const TenonArray *array = context.inputs;
  for (const TenonValue *other = entry.inputs; other <= &value; ++other)
    for (int index = 0; index < other->array_count; ++index, ++array)
      for (int axis = 0; axis < other->arrays[index].rank; ++axis) {
        if (other->arrays[index].names[axis] != name)
          continue;
        if (array->sizes[axis] != size)
          context.fail(TENON_FAILED, "dimension \"", name, "\" is ",
                       array->sizes[axis], " in input \"", other->name,
                       "\" but ", size, " in input \"", value.name, "\"");
        return;
      }
}

void checkInputs(Context &context, const TenonEntry &entry, bool needsData) {
  const TenonArray *next = context.inputs;
  forEachArray(entry.inputs, entry.input_count,
               [&](const TenonValue &value, const TenonShape &shape) {
                 const TenonArray &array = *next++;
                 if (context.status.load())
                   return;
                 if (!matches(array, shape) && !standsForScalar(array, shape))
                   return context.fail(TENON_FAILED, "input \"", value.name,
                                       "\" is ", array, " but must be ", shape);
                 if (int64_t(bytesOf(array)) < 0)
                   return context.fail(
                       TENON_FAILED, "input \"", value.name,
                       "\" has more elements than memory can hold");
                 if (needsData && !array.data && bytesOf(array))
                   return context.fail(TENON_FAILED, "input \"", value.name,
                                       "\" is a null pointer");
                 for (int axis = 0; axis < shape.rank; ++axis)
                   if (*shape.names[axis])
                     checkSharedSize(context, entry, value, shape.names[axis],
                                     array.sizes[axis]);
               });
}

/// Gives whether the program may run.
bool begin(Call &call, const TenonEntry &entry, const TenonArray *inputs,
           const TenonArray *outputs, bool needsData) {
  if (call.failed())
    return false;
  Context &context = *call.context;
  context.inputs = inputs;
  context.outputs = outputs;
  context.inputCount = countArrays(entry.inputs, entry.input_count);
  context.outputCount = countArrays(entry.outputs, entry.output_count);
  checkInputs(context, entry, needsData);

  int64_t sizeCount = 0;
  forEachArray(
      entry.outputs, entry.output_count,
      [&](auto &, const TenonShape &shape) { sizeCount += shape.rank; });
  context.results = static_cast<TenonArray *>(context.allocate(
      context.outputCount * sizeof(TenonArray) + sizeCount * sizeof(int64_t)));
  if (call.failed())
    return false;
  TenonArray *result = context.results;
  auto *sizes = reinterpret_cast<int64_t *>(result + context.outputCount);
  forEachArray(entry.outputs, entry.output_count,
               [&](auto &, const TenonShape &shape) {
                 *result++ = {nullptr, nullptr, sizes, shape.rank, shape.type};
                 for (int axis = 0; axis < shape.rank; ++axis)
                   *sizes++ = shape.sizes[axis];
               });
  return true;
}

void describe(TenonArray &output, const TenonArray &result) {
  output.rank = result.rank;
  output.type = result.type;
  for (int axis = 0; output.sizes && axis < result.rank; ++axis)
    output.sizes[axis] = result.sizes[axis];
}

bool isUnsized(const Context &context, const TenonArray &output) {
  return context.trustsOutputs && !output.sizes;
}

void checkBuffers(Context &context, const TenonEntry &entry) {
  int index = 0;
  forEachArray(entry.outputs, entry.output_count,
               [&](const TenonValue &value, auto &) {
                 const TenonArray &output = context.outputs[index];
                 const TenonArray &result = context.results[index++];
                 if (isUnsized(context, output)) {
                   if (!output.data && bytesOf(result))
                     context.fail(TENON_FAILED, "the buffer for output \"",
                                  value.name, "\" is a null pointer");
                 } else if (output.data &&
                            !matches(output, {result.sizes, nullptr,
                                              result.rank, result.type})) {
                   context.fail(TENON_FAILED, "output \"", value.name, "\" is ",
                                result, " but its buffer is ", output);
                 }
               });
}

/// Makes each result safe to hand over: the caller's to own where it gave no
/// buffer, and clear of the buffers that are about to be written.
void separate(Context &context) {
  for (int index = 0; index < context.outputCount; ++index) {
    const TenonArray &output = context.outputs[index];
    TenonArray &result = context.results[index];
    uint64_t bytes = bytesOf(result);
    void *copy = nullptr;
    if (!output.data && !isUnsized(context, output)) {
      result.allocated = context.memory.detach(result.data, bytes);
      if (!result.allocated && !(copy = result.allocated = malloc(bytes + 1)))
        return context.fail(TENON_OUT_OF_MEMORY,
                            "there is not enough memory for ", result);
    } else if (result.data != output.data) {
      for (int other = 0; other < context.outputCount && !copy; ++other) {
        TenonArray written = context.results[other];
        written.data = context.outputs[other].data;
        if (written.data && overlaps(result.data, bytes, written) &&
            !(copy = context.allocate(bytes)))
          return;
      }
    }
    if (copy)
      result.data = bytes ? memcpy(copy, result.data, bytes) : copy;
  }
}

/// Checks the inputs, and runs the entry's body or the part that gives sizes.
bool run(Call &call, int64_t entryIndex, const TenonArray *inputs,
         const TenonArray *outputs, bool givesData) {
  const TenonEntry &entry = tenon_table.entries[entryIndex];
  if (!begin(call, entry, inputs, outputs, givesData))
    return false;
  Context &context = *call.context;
  const EntryFunctions &functions = call.variant->functions[entryIndex];
  if (!givesData) {
    functions.shapes(&context);
    return !call.failed();
  }
  if (tenon_program.device)
    tenon_program.device->begin();
  if (tenon_program.tidyInputs && !call.failed())
    tenon_program.tidyInputs(&context, &entry);
  if (tenon_table.state_count && !call.failed())
    viewStates(context);
  if (!call.failed())
    functions.run(&context);
  if (!call.failed())
    collectStates(context);
  return !call.failed();
}

/// The same for arrays as the caller sees them, which on a stream are fewer.
bool runAsCalled(Call &call, int64_t entry, const TenonArray *inputs,
                 const TenonArray *outputs, bool givesData) {
  if (!call.isOnStream())
    return run(call, entry, inputs, outputs, givesData);
  Context &context = *call.context;
  AllArrays all = withStates(context, entry, inputs, outputs);
  if (!run(call, entry, all.inputs, all.outputs, givesData))
    return false;
  leaveOutStates(context, outputs);
  return true;
}

} // namespace

int countArrays(const TenonValue *values, int count) {
  int arrays = 0;
  for (int index = 0; index < count; ++index)
    arrays += values[index].array_count;
  return arrays;
}

const TenonEntry &entryAsCalled(const Call &call, int64_t entry) {
  return (call.isOnStream() ? tenon_table.stream_entries
                            : tenon_table.entries)[entry];
}

void invoke(Call &call, int64_t entry, const TenonArray *inputs,
            TenonArray *outputs) {
  if (call.failed() || !runAsCalled(call, entry, inputs, outputs, true))
    return;
  Context &context = *call.context;
  checkBuffers(context, entryAsCalled(call, entry));
  if (tenon_program.device && !call.failed())
    tenon_program.device->finish();
  if (!call.failed())
    separate(context);

  for (int index = 0; index < context.outputCount; ++index) {
    TenonArray &output = outputs[index], &result = context.results[index];
    if (call.failed()) {
      free(result.allocated);
      continue;
    }
    describe(output, result);
    output.allocated = result.allocated;
    if (result.allocated)
      output.data = result.data;
    else if (result.data != output.data && bytesOf(result))
      memcpy(output.data, result.data, bytesOf(result));
  }
}

void inferShapes(Call &call, int64_t entry, const TenonArray *inputs,
                 TenonArray *outputs) {
  if (call.failed() || !runAsCalled(call, entry, inputs, outputs, false))
    return;
  Context &context = *call.context;
  for (int index = 0; index < context.outputCount; ++index) {
    const TenonArray &result = context.results[index];
    describe(outputs[index], result);
    for (int axis = 0; axis < result.rank; ++axis)
      if (result.sizes[axis] < 0)
        context.fail(TENON_SHAPE_UNKNOWN,
                     "the size of an output depends on the data");
  }
}

extern "C" {

void tenon_tidy_inputs(Context *context, const TenonEntry *entry) {
  tidySparseInputs(*context, *entry);
}

int tenon_call(TenonInstance *instance, const TenonArray *inputs,
               TenonArray *outputs, int64_t entry) {
  Call call(instance);
  invoke(call, entry, inputs, outputs);
  return call.status();
}

int tenon_output_shapes(const TenonArray *inputs, TenonArray *outputs,
                        int64_t entry) {
  Call call(nullptr);
  inferShapes(call, entry, inputs, outputs);
  return call.status();
}

int tenon_stream_call(TenonStream *stream, int64_t entry,
                      const TenonArray *inputs, TenonArray *outputs) {
  StreamCall call(stream);
  invoke(call, entry, inputs, outputs);
  return call.status();
}

int tenon_stream_output_shapes(TenonStream *stream, int64_t entry,
                               const TenonArray *inputs, TenonArray *outputs) {
  StreamCall call(stream);
  inferShapes(call, entry, inputs, outputs);
  return call.status();
}
}

} // namespace tenon::runtime
