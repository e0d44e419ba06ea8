// Instances and their settings, and the start and the end of a call.

#include "runtime/Instance.h"

#include "runtime/Cores.h"
#include "runtime/Loading.h"

void TenonInstance::destroy() {
  contexts.destroy();
  if (tenon_table.state_count)
    variables.destroy();
}

namespace tenon::runtime {
namespace {

constexpr char kNoMemory[] = "there is not enough memory";

TenonInstance &orOwn(TenonInstance *instance) {
  return instance ? *instance : ownInstance;
}

} // namespace

Call::Call(TenonInstance *given) {
  TenonInstance &instance = orOwn(given);
  context = instance.contexts.take();
  if (!context)
    return;
  int threads = instance.threads.load();
  context->status.release(TENON_OK);
  context->threads = threads ? threads : defaultThreads();
  context->instance = &instance;
  context->memory.reuse = instance.pool ? instance.pool->reuse : nullptr;
  context->trustsOutputs = context->hasRandomKey = false;
  context->nextPoll = 0;
  context->stream = &instance.variables;
  context->states = nullptr;
  variant = attachProgram(*context);
  if (tenon_program.device)
    tenon_program.device->enter(*context);
}

Call::~Call() {
  if (char *kept = failed() ? os::threadMessage() : nullptr) {
    const char *text = context ? context->message.text : kNoMemory;
    memcpy(kept, text, strlen(text) + 1);
  }
  if (!context)
    return;
  const Device *device = tenon_program.device;
  if (device)
    device->end();
  if (tenon_table.state_count)
    context->stream->endCall(*context);
  if (device)
    device->leave();
  context->memory.endCall();
  context->instance->contexts.putBack(context);
}

StreamCall::StreamCall(TenonStream *stream)
    : Call(stream ? stream->instance : nullptr) {
  if (failed())
    return;
  if (!stream) {
    context->fail(TENON_FAILED, "the stream is a null pointer");
    return;
  }
  context->stream = stream;
  stream->hold(*context);
}

extern "C" {

TenonInstance *tenon_create(const TenonPool *pool) {
  auto *instance =
      static_cast<TenonInstance *>(calloc(1, sizeof(TenonInstance)));
  if (instance)
    instance->pool = pool;
  return instance;
}

void tenon_destroy(TenonInstance *instance) {
  if (instance)
    instance->destroy();
  free(instance);
}

void tenon_set_num_threads(TenonInstance *instance, int32_t threads) {
  threads = threads < 0 ? 0 : threads > kMaxThreads ? kMaxThreads : threads;
  orOwn(instance).threads.store(threads);
}

void tenon_set_profile(TenonInstance *instance, TenonKernelTime *times) {
  orOwn(instance).profile = times;
}

const char *tenon_last_error() {
  const char *kept = os::threadMessage();
  return kept ? kept : kNoMemory;
}

void tenon_free(void *allocated) { free(allocated); }

void tenon_set_seed(TenonInstance *instance, const uint64_t *seed) {
  if (seed)
    orOwn(instance).nextRandomKey.store(*seed);
  orOwn(instance).isSeeded.store(seed != nullptr);
}

void tenon_set_interrupt(TenonInstance *instance, int (*isWanted)()) {
  orOwn(instance).isInterruptWanted.store(isWanted);
}
}

} // namespace tenon::runtime
