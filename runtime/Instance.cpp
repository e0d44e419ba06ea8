// What outlives a call: instances, the choice of code for this CPU, mapped
// weights, and each thread's latest error.

#include "runtime/Instance.h"

#include "runtime/CpuFeatures.h"
#include "runtime/ThreadPool.h"

void *__dso_handle = &__dso_handle; // NOLINT(bugprone-reserved-identifier)

namespace tenon::runtime {
namespace {

TenonInstance ownInstance;
const Variant *chosen;
uint64_t missingFeatures;
const char *weights;
char weightsPath[4096];
/// One more than the key. There are few keys, so it is made on first need.
Atomic<unsigned> errorKey;

void setLastError(const char *text) {
  if (unsigned key; !errorKey.load() && !pthread_key_create(&key, free))
    if (!errorKey.replace(0, key + 1))
      pthread_key_delete(key);
  if (!errorKey.load())
    return;
  unsigned key = errorKey.load() - 1;
  // One buffer for good, so that a pointer to an earlier message stays valid.
  void *buffer = pthread_getspecific(key);
  if (buffer || (buffer = malloc(sizeof(Message::text))))
    pthread_setspecific(key, memcpy(buffer, text, strlen(text) + 1));
}

void mapWeights() {
  LibcSymbolInfo self;
  if (!dladdr(&ownInstance, &self))
    return;
  snprintf(weightsPath, sizeof weightsPath, "%s.weights", self.file);
  int file = open(weightsPath, kReadOnlyCloseOnExec);
  if (file < 0)
    return;
  int64_t bytes = tenon_program.externalBytes;
  if (lseek(file, 0, kSeekEnd) == bytes) {
    auto *data = static_cast<char *>(
        mmap(nullptr, bytes, kProtectRead, kMapPrivate, file, 0));
    if (!mappingFailed(data) &&
        memcmp(data + bytes - 8, &tenon_program.weightsStamp, 8))
      munmap(data, bytes);
    else if (!mappingFailed(data))
      weights = data;
  }
  close(file);
}

[[gnu::constructor]] void load() {
  uint64_t present = detectCpuFeatures();
  for (int64_t index = 0; !chosen && index < tenon_program.variantCount;
       ++index) {
    missingFeatures = tenon_program.variants[index].features & ~present;
    if (!missingFeatures)
      chosen = &tenon_program.variants[index];
  }
  if (tenon_program.externalBytes)
    mapWeights();
  else
    weights = tenon_program.weights;
}

void destroy(Context *context) {
  if (context)
    context->memory.destroy();
  free(context);
}

void clear(TenonInstance &instance) {
  for (Atomic<Context *> &slot : instance.idle)
    destroy(slot.exchange(nullptr));
  while (instance.variableCount)
    free(instance.variables[--instance.variableCount]);
  free(instance.variables);
  instance.variables = nullptr;
}

[[gnu::destructor]] void unload() {
  clear(ownInstance);
  if (unsigned key = errorKey.exchange(0)) {
    free(pthread_getspecific(key - 1));
    pthread_key_delete(key - 1);
  }
  if (tenon_program.externalBytes && weights)
    munmap(const_cast<char *>(weights), tenon_program.externalBytes);
  // Drops the handler for fork, whose code is about to go.
  __cxa_finalize(&__dso_handle);
}

void refuseCpu(Context &context) {
  context.fail(TENON_UNSUPPORTED_CPU, "the library was compiled for ",
               tenon_program.variants[tenon_program.variantCount - 1].cpu,
               ", and this CPU lacks");
  uint64_t missing = missingFeatures;
  for (const CpuFeature &feature : kCpuFeatures) {
    if (missing & 1)
      context.message << " " << feature.name;
    missing >>= 1;
  }
  context.message << "; compile it again with a lower --cpu, or a list of them";
}

} // namespace

Call::Call(TenonInstance *instance) : context(nullptr) {
  instance = instance ? instance : &ownInstance;
  for (Atomic<Context *> &slot : instance->idle)
    if (slot.load() && (context = slot.exchange(nullptr)))
      break;
  if (void *memory; !context && !posix_memalign(&memory, 64, sizeof(Context)))
    context = static_cast<Context *>(memset(memory, 0, sizeof(Context)));
  if (!context)
    return;
  int threads = instance->threads.load();
  context->status.release(TENON_OK);
  context->threads = threads ? threads : defaultThreads();
  context->weights = weights;
  context->instance = instance;
  context->memory.reuse = instance->pool ? instance->pool->reuse : nullptr;
  context->trustsOutputs = false;
  if (!chosen)
    refuseCpu(*context);
  else if (!weights)
    context->fail(TENON_FAILED, weightsPath,
                  ": this file of weights is missing, or was written with "
                  "another library");
  else
    variant = chosen;
}

Call::~Call() {
  if (failed())
    setLastError(context ? context->message.text
                         : "there is not enough memory");
  if (!context)
    return;
  if (context->holdsVariables)
    context->instance->variablesLock.unlock();
  context->holdsVariables = false;
  context->memory.endCall();
  for (Atomic<Context *> &slot : context->instance->idle)
    if (slot.replace(nullptr, context))
      return;
  destroy(context);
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
    clear(*instance);
  free(instance);
}

void tenon_set_num_threads(TenonInstance *instance, int32_t threads) {
  threads = threads < 0 ? 0 : threads > kMaxThreads ? kMaxThreads : threads;
  (instance ? instance : &ownInstance)->threads.store(threads);
}

void tenon_set_profile(TenonInstance *instance, TenonKernelTime *times) {
  (instance ? instance : &ownInstance)->profile = times;
}

const char *tenon_last_error() {
  unsigned key = errorKey.load();
  void *text = key ? pthread_getspecific(key - 1) : nullptr;
  return text ? static_cast<const char *>(text) : "";
}
}

} // namespace tenon::runtime
