// The functions that generated code calls. Those on states are in
// StateViews.cpp.

#include "runtime/Context.h"
#include "runtime/ThreadPool.h"

using namespace tenon::runtime;

namespace {

/// Runs a long kernel in slices, between which the call can be interrupted.
struct SlicedKernel {
  /// The items in a slice: some tens of milliseconds of work. That is 2^31
  /// operations or, for a kernel that does not count them, 2^14 grains.
  static int64_t sliceOf(int64_t count, int64_t grain, int64_t flops) {
    int64_t grains = (count - 1) / grain + 1;
    int64_t slices = (flops > 0 ? flops >> 31 : grains >> 14) + 1;
    return slices == 1 ? count : ((grains - 1) / slices + 1) * grain;
  }

  static void run(void *self, int64_t begin, int64_t end, int64_t worker) {
    auto &[context, task, argument, slice] = *static_cast<SlicedKernel *>(self);
    while (begin < end && context->status.load() == TENON_OK) {
      int64_t next = end - begin > slice ? begin + slice : end;
      task(argument, begin, next, worker);
      begin = next;
      // Worker 0 is the calling thread.
      if (worker == 0)
        context->pollInterrupt();
    }
  }

  Context *context;
  TenonTask task;
  void *argument;
  int64_t slice;
};

} // namespace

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
  if (!context->outlastsRelease(data))
    context->memory.release(data);
}

void *tenon_allocate_output(Context *context, int64_t index, uint64_t bytes) {
  return context->allocateOutput(index, bytes);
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
  int64_t start = instance.profile ? os::nanoseconds() : 0;
  grain = grain < 1 ? 1 : grain;
  SlicedKernel sliced = {context, task, argument, count};
  // With one thread, the compiler has made each kernel one piece.
  if (kHasThreads && instance.isInterruptWanted.load() && count > grain &&
      (sliced.slice = SlicedKernel::sliceOf(count, grain, flops)) < count) {
    task = SlicedKernel::run;
    argument = &sliced;
  }
  if (!kHasThreads || count <= grain || context->threads == 1)
    task(argument, 0, count, 0);
  else
    (instance.pool ? instance.pool->run : runOnPool)(task, argument, count,
                                                     grain, context->threads);
  if (instance.profile) {
    TenonKernelTime &time = instance.profile[kernel];
    ++time.launches;
    time.nanoseconds += os::nanoseconds() - start;
    time.flops += flops;
  }
  context->pollInterrupt();
}

void tenon_poll_interrupt(Context *context) { context->pollInterrupt(); }

/// The same throughout a call. Without a seed it comes from the system, so no
/// state is shared between threads or copied by a fork.
uint64_t tenon_random_key(Context *context) {
  if (context->hasRandomKey)
    return context->randomKey;
  context->hasRandomKey = true;
  // The step of SplitMix64, whose finaliser the generated code applies.
  constexpr uint64_t kStep = 0x9e3779b97f4a7c15;
  if (context->instance->isSeeded.load())
    return context->randomKey = context->instance->nextRandomKey.add(kStep);
  if (!os::drawRandom(context->randomKey))
    context->fail(TENON_FAILED,
                  "the system gives no random numbers; set a seed");
  return context->randomKey;
}
}
