/* The table through which a loader calls any library that Tenon compiled.
 * docs/c-interface.md explains it. Fields are only ever appended, each time
 * with a new version. */
#ifndef TENON_ABI_H
#define TENON_ABI_H

#include <stdint.h>

#define TENON_ABI_VERSION 4
/* Every shared library exports a TenonLibrary under this name. */
#define TENON_LIBRARY_SYMBOL "tenon_library"

enum TenonStatus {
  TENON_OK = 0,
  TENON_FAILED = 1, /* a wrong shape, an index out of range, ... */
  TENON_OUT_OF_MEMORY = 2,
  TENON_UNSUPPORTED_CPU = 3,
  TENON_INDEX_OVERFLOW = 4, /* a sparse result needs 64-bit indices */
  TENON_SHAPE_UNKNOWN = 5,  /* an output's size depends on the data */
  TENON_INTERRUPTED = 6,    /* see `set_interrupt` */
  TENON_NO_DEVICE = 7,      /* no Vulkan, or no GPU that has what it needs */
  TENON_DEVICE_LOST = 8     /* the GPU has failed, for good */
};

/* Elements narrower than a byte take one byte each. */
enum TenonType {
  TENON_BOOL = 1,
  TENON_I8,
  TENON_I16,
  TENON_I32,
  TENON_I64,
  TENON_U8,
  TENON_U16,
  TENON_U32,
  TENON_U64,
  TENON_F16,
  TENON_BF16,
  TENON_F32,
  TENON_F64,
  TENON_I4, /* sign-extended to the byte */
  TENON_U4,
  TENON_I2,
  TENON_U2,
  TENON_F8E4M3FN,
  TENON_F8E4M3FNUZ,
  TENON_F8E5M2,
  TENON_F8E5M2FNUZ,
  TENON_F8E8M0,
  TENON_F4E2M1,
  TENON_I48,   /* sign-extended to 64 bits */
  TENON_LABEL, /* a 64-bit index into the value's `labels` */
  TENON_C64,   /* complex: the real part, then the imaginary, as floats */
  TENON_C128   /* the same as doubles */
};

/* A value is passed as a run of arrays. */
enum TenonKind {
  TENON_TENSOR = 0,        /* the elements */
  TENON_SPARSE,            /* as `format` says */
  TENON_SEQUENCE,          /* all elements, flat; i64[count, rank] of sizes */
  TENON_OPTIONAL,          /* bool[] that says it is there; a tensor */
  TENON_OPTIONAL_SEQUENCE, /* bool[]; a sequence */
  TENON_MAP                /* keys[n]; values[..., n], a map for each row */
};

/* Contiguous, in row-major order. For an output the caller provides room for
 * `rank` sizes, and either sets `data` and `sizes` to a buffer of the right
 * shape, or sets `data` to null and later releases `allocated`: with the
 * library's `release`, or on Linux and macOS with free. */
typedef struct TenonArray {
  void *data;
  void *allocated;
  int64_t *sizes;
  int32_t rank;
  int32_t type;
} TenonArray;

typedef struct TenonShape {
  const int64_t *sizes;     /* -1 where dynamic */
  const char *const *names; /* of the dimensions; empty where there is none */
  int32_t rank;
  int32_t type;
} TenonShape;

typedef struct TenonValue {
  const char *name;
  const char *format; /* of a sparse tensor, otherwise empty */
  TenonShape shape;   /* of the whole, or of one element of a container */
  const TenonShape *arrays;
  const char *const *labels;
  int64_t label_count;
  int32_t array_count;
  int32_t kind;
} TenonValue;

/* Runs task(argument, begin, end, worker) over [0, count), in chunks that are
 * multiples of `grain`, with `worker` below `threads`. */
typedef void (*TenonTask)(void *argument, int64_t begin, int64_t end,
                          int64_t worker);
typedef struct TenonPool {
  void (*run)(TenonTask task, void *argument, int64_t count, int64_t grain,
              int32_t threads);
  /* May be null. Gives the `allocated` of an earlier output that nobody needs
   * now and that has about `bytes`, never fewer; or else null. */
  void *(*reuse)(uint64_t bytes);
} TenonPool;

typedef struct TenonKernelTime {
  int64_t launches, nanoseconds, flops;
} TenonKernelTime;

/* Holds a library's variables, its seed and idle memory. Null is the library's
 * own. */
typedef struct TenonInstance TenonInstance;

typedef struct TenonEntry {
  const char *name;
  const TenonValue *inputs;
  const TenonValue *outputs;
  int32_t input_count;
  int32_t output_count;
  /* Both take the arrays of all values in order, and return a TenonStatus. */
  int (*call)(TenonInstance *, const TenonArray *inputs, TenonArray *outputs);
  int (*output_shapes)(const TenonArray *inputs, TenonArray *outputs);
} TenonEntry;

/* A tensor that lasts from call to call: one that `--state` names, or a TOSA
 * variable. */
typedef struct TenonState {
  const char *name;
  TenonShape shape;
  /* Its places among the first entry's inputs and outputs, or -1. */
  int32_t input;
  int32_t output;
  int64_t axis; /* along which it grows, or -1 */
} TenonState;

/* Holds one value for each of a library's states. */
typedef struct TenonStream TenonStream;

typedef struct TenonLibrary {
  int32_t version;
  int32_t entry_count;
  const TenonEntry *entries;
  const char *name;
  const char *description; /* JSON: operations, weights, CPU */
  const char *const *kernel_names;
  int64_t kernel_count;
  /* `pool` may be null, for the library's own threads. */
  TenonInstance *(*create)(const TenonPool *pool);
  void (*destroy)(TenonInstance *);
  /* 0 restores the default. */
  void (*set_num_threads)(TenonInstance *, int32_t threads);
  /* Adds to `times`, one for each kernel, until it is set to null. */
  void (*set_profile)(TenonInstance *, TenonKernelTime *times);
  /* The message of this thread's latest failed call. */
  const char *(*last_error)(void);

  /* From version 2 on. */

  /* Makes the draws of the calls that follow repeatable. With null, as at
   * first, they cannot be foreseen. */
  void (*set_seed)(TenonInstance *, const uint64_t *seed);
  /* A long call runs `is_wanted` on its caller's thread ten times a second, and
   * ends with TENON_INTERRUPTED once that is not 0. May be null. */
  void (*set_interrupt)(TenonInstance *, int (*is_wanted)(void));

  /* From version 3 on. With no states, all that follows them is null. */

  int64_t state_count;
  const TenonState *states;
  /* `entries` without the inputs and outputs that a stream holds, and without
   * their two functions. */
  const TenonEntry *stream_entries;
  /* Both give null where they fail. The instance must outlive the stream. */
  TenonStream *(*stream_create)(TenonInstance *);
  TenonStream *(*stream_copy)(TenonStream *);
  void (*stream_destroy)(TenonStream *);
  /* The rest return a TenonStatus, and change nothing where they fail. */
  int (*stream_call)(TenonStream *, int64_t entry, const TenonArray *inputs,
                     TenonArray *outputs);
  int (*stream_output_shapes)(TenonStream *, int64_t entry,
                              const TenonArray *inputs, TenonArray *outputs);
  /* Makes it as new, but keeps its memory. */
  int (*stream_reset)(TenonStream *);
  /* For all states that grow: makes room for `length` positions; drops those
   * from `length` on; gives the length of the longest. */
  int (*stream_reserve)(TenonStream *, int64_t length);
  int (*stream_truncate)(TenonStream *, int64_t length);
  int (*stream_length)(TenonStream *, int64_t *length);
  /* Both copy. For `stream_get` the caller provides room for the sizes, and
   * later releases `allocated`. */
  int (*stream_get)(TenonStream *, int64_t state, TenonArray *value);
  int (*stream_set)(TenonStream *, int64_t state, const TenonArray *value);

  /* From version 4 on. */

  /* Takes the `allocated` of a result, or null. */
  void (*release)(void *allocated);
} TenonLibrary;

#endif /* TENON_ABI_H */
