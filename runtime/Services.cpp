// The functions that generated code calls.

#include "runtime/Context.h"
#include "runtime/ThreadPool.h"

using namespace tenon::runtime;

extern "C" {

/// `{0}` to `{9}` in the message print `values`.
void tenon_fail(Context *context, int64_t status, const char *message,
                const int64_t *values, int64_t count) {
  Message text;
  text.length = text.text[0] = 0;
  for (const char *next = message; *next; ++next) {
    if (*next == '{' && next[1] >= '0' && next[1] < '0' + count &&
        next[2] == '}') {
      text << values[next[1] - '0'];
      next += 2;
    } else {
      const char letter[] = {*next, 0};
      text << letter;
    }
  }
  context->fail(int(status), text.text);
}

void *tenon_allocate(Context *context, uint64_t bytes) {
  return context->allocate(bytes);
}

void tenon_release(Context *context, void *data) {
  for (int index = 0; index < context->outputCount; ++index)
    if (data == context->outputs[index].data)
      return;
  context->memory.release(data);
}

/// The caller's own buffer, where it fits and writing it harms no input.
void *tenon_allocate_output(Context *context, int64_t index, uint64_t bytes) {
  const TenonArray &output = context->outputs[index];
  bool usable =
      output.data && bytes &&
      ((context->trustsOutputs && !output.sizes) || bytesOf(output) == bytes);
  for (int input = 0; usable && input < context->inputCount; ++input)
    usable = !overlaps(output.data, bytes, context->inputs[input]);
  return usable ? output.data : context->allocate(bytes);
}

void *tenon_input(Context *context, int64_t index) {
  return context->inputs[index].data;
}

int64_t tenon_input_size(Context *context, int64_t index, int64_t axis) {
  return context->inputs[index].sizes[axis];
}

void tenon_set_output(Context *context, int64_t index, void *data) {
  context->results[index].data = data;
}

void tenon_set_output_size(Context *context, int64_t index, int64_t axis,
                           int64_t size) {
  context->results[index].sizes[axis] = size;
}

void tenon_launch(Context *context, TenonTask task, void *argument,
                  int64_t count, int64_t grain, int64_t kernel, int64_t flops) {
  if (count <= 0)
    return;
  TenonInstance &instance = *context->instance;
  int64_t start = instance.profile ? nanoseconds() : 0;
  grain = grain < 1 ? 1 : grain;
  if (count <= grain || context->threads == 1)
    task(argument, 0, count, 0);
  else
    (instance.pool ? instance.pool->run : runOnPool)(task, argument, count,
                                                     grain, context->threads);
  if (instance.profile) {
    TenonKernelTime &time = instance.profile[kernel];
    ++time.launches;
    time.nanoseconds += nanoseconds() - start;
    time.flops += flops;
  }
}

/// Memory that the instance keeps between calls, at first a copy of `initial`.
/// Calls that use variables run one after another.
void *tenon_variable(Context *context, int64_t index, const void *initial,
                     uint64_t bytes) {
  TenonInstance &instance = *context->instance;
  if (!context->holdsVariables)
    instance.variablesLock.lock();
  context->holdsVariables = true;
  if (index >= instance.variableCount) {
    if (void *grown =
            realloc(instance.variables, (index + 1) * sizeof(void *))) {
      instance.variables = static_cast<void **>(grown);
      while (instance.variableCount <= index)
        instance.variables[instance.variableCount++] = nullptr;
    }
  }
  if (index < instance.variableCount) {
    void *&variable = instance.variables[index];
    if (!variable && (variable = malloc(bytes + 1)))
      memcpy(variable, initial, bytes);
    if (variable)
      return variable;
  }
  context->fail(TENON_OUT_OF_MEMORY,
                "there is not enough memory for a variable");
  return nullptr;
}
}
