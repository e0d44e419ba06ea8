// All that the runtime and the code that the compiler generates share beside
// tenon/abi.h. The compiler takes its layouts and its prototypes from here, so
// this file includes nothing of libc.

#ifndef TENON_RUNTIME_PROGRAM_H
#define TENON_RUNTIME_PROGRAM_H

#include "runtime/Atomic.h"
#include "runtime/Device.h"
#include "tenon/abi.h"

namespace tenon::runtime {

struct Context;

/// The start of a Context, which generated code reads directly.
struct ContextHead {
  Atomic<int32_t> status;
  int32_t threads;
  const char *weights;
};

/// An entry point's body, and the part of it that gives its outputs' sizes.
struct EntryFunctions {
  void (*run)(Context *);
  void (*shapes)(Context *);
};

/// The program as it was compiled for one CPU.
struct Variant {
  const char *cpu;
  uint64_t features;
  const EntryFunctions *functions;
};

/// Where a state that has no value yet gets its size along one axis.
struct FirstSize {
  /// One of the first entry's input arrays, or -1.
  int64_t array;
  /// That array's axis, or else the size itself. -1 where nothing tells it.
  int64_t number;
};

/// What the runtime knows of a state beyond its TenonState.
struct StateDetail {
  /// Among the first entry's arrays, or -1.
  int64_t inputArray, outputArray;
  const FirstSize *firstSizes;
  /// Its first elements; null for zeros.
  const char *initial;
};

/// Weights in a file beside the library.
struct WeightsFile {
  /// Null where the file is missing, or is another library's.
  char *data;
  char path[4096];
};

/// What the runtime itself takes of a static arena, at most.
namespace arena {
/// For a call's context, and for a stream.
inline constexpr int64_t kContextBytes = 320;
/// For each of a stream's states, beside its elements and sizes.
inline constexpr int64_t kStateBytes = 160;
/// For each allocation: its headers, and the padding of its end.
inline constexpr int64_t kBlockBytes = 48;
} // namespace arena

struct Program {
  /// Best first.
  const Variant *variants;
  int64_t variantCount;
  const char *weights;
  /// Where not null, the weights are in this file, of `externalBytes`, which
  /// ends in `weightsStamp`.
  const WeightsFile *weightsFile;
  int64_t externalBytes;
  uint64_t weightsStamp;
  const StateDetail *states;
  /// `tenon_tidy_inputs` if any input is sparse. Otherwise that code stays out.
  void (*tidyInputs)(Context *, const TenonEntry *);
  /// All the memory of a library for a system with no heap.
  char *arena;
  int64_t arenaBytes;
  /// `tenon_vulkan` in a library for a GPU, and otherwise null.
  const Device *device;
  int64_t weightBytes;
  /// For a GPU: where the shader that copies lies among the weights. Its time
  /// goes to the last kernel of a profile.
  int64_t copyShader;
};

} // namespace tenon::runtime

extern "C" {
// The compiler defines these.
extern const tenon::runtime::Program tenon_program;
/// The exported table, under a name that no other library can stand in for.
extern const TenonLibrary tenon_table;

// The runtime defines these, for the table and the exported functions.
extern tenon::runtime::WeightsFile tenon_weights_file;
extern const tenon::runtime::Device tenon_vulkan;
void tenon_tidy_inputs(tenon::runtime::Context *context,
                       const TenonEntry *entry);
int tenon_call(TenonInstance *instance, const TenonArray *inputs,
               TenonArray *outputs, int64_t entry);
int tenon_output_shapes(const TenonArray *inputs, TenonArray *outputs,
                        int64_t entry);
int tenon_call_plain(int64_t entry, const int64_t *words,
                     const int64_t *choices, const int64_t *open);
int tenon_plain_shapes(int64_t entry, const int64_t *words,
                       const int64_t *choices, int64_t sizeCount);
void tenon_call_memref(int64_t entry, const int64_t *words, int64_t *results);
TenonInstance *tenon_create(const TenonPool *pool);
void tenon_destroy(TenonInstance *instance);
void tenon_set_num_threads(TenonInstance *instance, int32_t threads);
void tenon_set_profile(TenonInstance *instance, TenonKernelTime *times);
const char *tenon_last_error();
void tenon_free(void *allocated);
void tenon_set_seed(TenonInstance *instance, const uint64_t *seed);
void tenon_set_interrupt(TenonInstance *instance, int (*isWanted)());

TenonStream *tenon_stream_create(TenonInstance *instance);
TenonStream *tenon_stream_copy(TenonStream *stream);
void tenon_stream_destroy(TenonStream *stream);
int tenon_stream_call(TenonStream *stream, int64_t entry,
                      const TenonArray *inputs, TenonArray *outputs);
int tenon_stream_output_shapes(TenonStream *stream, int64_t entry,
                               const TenonArray *inputs, TenonArray *outputs);
int tenon_stream_call_plain(int64_t entry, const int64_t *words,
                            const int64_t *choices, const int64_t *open);
int tenon_stream_plain_shapes(int64_t entry, const int64_t *words,
                              const int64_t *choices, int64_t sizeCount);
int tenon_stream_reset(TenonStream *stream);
int tenon_stream_reserve(TenonStream *stream, int64_t length);
int tenon_stream_truncate(TenonStream *stream, int64_t length);
int tenon_stream_length(TenonStream *stream, int64_t *length);
int tenon_stream_get(TenonStream *stream, int64_t state, TenonArray *value);
int tenon_stream_set(TenonStream *stream, int64_t state,
                     const TenonArray *value);
}

#endif // TENON_RUNTIME_PROGRAM_H
