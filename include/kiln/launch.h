/* Compiling programs and launching them. */
#ifndef KILN_LAUNCH_H
#define KILN_LAUNCH_H

#include "kiln/program.h"
#include "kiln/tensor.h"

#ifdef __cplusplus
extern "C" {
#endif

/* A program compiled for one signature and loaded on one device. Threads may launch it together. */
typedef struct kiln_executable kiln_executable;

/* How a caller arrives. */
typedef enum kiln_mode {
  KILN_MODE_LAUNCH = 0,    /* the whole function is one cluster */
  KILN_MODE_ON_DEMAND = 1, /* each op is compiled by itself */
  KILN_MODE_AUTO_JIT = 2,  /* the program is cut into clusters, and the rest is interpreted */
} kiln_mode;

/* How compiled code is launched. */
typedef enum kiln_path {
  KILN_PATH_ROLLOUT = 0, /* whichever the rollout gives the device and the mode */
  KILN_PATH_DIRECT = 1,
  KILN_PATH_PJRT = 2,
} kiln_path;

/* "launch", "on_demand", "auto_jit"; "rollout", "direct", "pjrt". NULL for an unknown value. */
KILN_API const char *kiln_mode_name(kiln_mode mode);
KILN_API const char *kiln_path_name(kiln_path path);

typedef struct kiln_compile_options {
  size_t struct_size;
  kiln_device_id device;
  /* The positions of the arguments that every launch consumes. The storage of each becomes that of
   * the result which is its alias, or else of the first free one of its type, if there is one. */
  const size_t *donated;
  size_t num_donated;
  kiln_mode mode;
  kiln_path path; /* one that is named here overrides the rollout, and never falls back */
  /* For a program with `?` dimensions: the type of each argument. kiln_run takes its inputs'. */
  const kiln_type *argument_types;
  /* Which of the device's shape functions lays out the arguments and results. */
  size_t shape_function;
  /* Dimensions whose sizes may be rounded up, so that fewer are compiled: see kiln/shapes.h. */
  const struct kiln_bucket *buckets;
  size_t num_buckets;
} kiln_compile_options;

/* Compiles `program` or finds it in the cache. Only auto_jit heeds --compile-policy here. Threads
 * and processes that ask for one signature together cause one compile. Under --require-cached a
 * miss is KILN_NOT_FOUND. The code is unloaded when the cache and every holder have let go of it.
 */
KILN_API kiln_status kiln_compile(const kiln_program *program, const kiln_compile_options *options,
                                  kiln_executable **out, kiln_error *err);
KILN_API void kiln_executable_release(kiln_executable *executable);

/* How the call that returned an executable came by it, and what it is. */
typedef struct kiln_executable_info {
  kiln_device_id device;
  const char *mode;  /* as kiln_mode_name gives it */
  const char *path;  /* "direct" or "pjrt" */
  const char *cache; /* "compiled", "memory", "disk", "shared", or "none" if the cache is off */
  size_t clusters;
  size_t kernels;         /* the distinct ones of each cluster, summed; 0 if a plugin compiled */
  size_t temporary_bytes; /* planned for each launch in flight */
  double compile_ms;      /* 0 on a hit */
  double load_ms;         /* 0 if it was already loaded */
  size_t scratch_bytes;   /* the part of `temporary_bytes` that the threads have for themselves */
} kiln_executable_info;

/* Valid as long as the executable. */
KILN_API const kiln_executable_info *kiln_executable_describe(const kiln_executable *executable);

/* Stops the launches that were given it, which then fail with KILN_CANCELLED. It does not stop a
 * compile, or a cluster that a plugin has begun. */
typedef struct kiln_cancellation kiln_cancellation;

KILN_API kiln_status kiln_cancellation_create(kiln_cancellation **out, kiln_error *err);
/* It stays cancelled. A signal handler may call this. */
KILN_API void kiln_cancel(kiln_cancellation *cancellation);
KILN_API bool kiln_is_cancelled(const kiln_cancellation *cancellation);
/* No launch may still be using it. */
KILN_API void kiln_cancellation_release(kiln_cancellation *cancellation);

/* The tensors of one launch. It grows as the options structs do, and carries the launch's options.
 *
 * Each of `outputs` is either a tensor of the result's type, which is overwritten and must not
 * share memory with an input or another output, or NULL, which is replaced by a new tensor that
 * the caller owns. A direct launch of one cluster that is given all its outputs, and inputs in its
 * layout, allocates nothing once the device has its temporaries.
 *
 * A donated input is left without storage: releasing it is all that remains to do, unless it is
 * also passed as the output that takes its storage, which updates it in place. Other inputs are
 * never written. A launch that is refused consumes nothing. One that fails after it began, as a
 * cancelled one may, consumes the donated inputs and leaves given outputs unspecified. */
typedef struct kiln_call {
  size_t struct_size;
  kiln_tensor *const *inputs;
  size_t num_inputs;
  kiln_tensor **outputs;
  size_t num_outputs;
  const kiln_cancellation *cancellation; /* may be NULL */
} kiln_call;

/* May return before the device has finished: see kiln_tensor_wait. CPU devices finish first. The
 * call's tensors may be released or passed to other launches at once.
 * In `launch` mode an executable stays on the path that it was compiled for. In the others, each
 * launch follows the rollout, as kiln_run does. */
KILN_API kiln_status kiln_launch(const kiln_executable *executable, const kiln_call *call,
                                 kiln_error *err);

/* One step of a launch, which has just ended. */
typedef struct kiln_step_info {
  const char *name;    /* a kernel's symbol, as in a perf map, or a word such as "copy" or "sort" */
  int64_t kernel;      /* its number in what kiln_emit prints of its cluster's "plan", or -1 */
  int64_t duration_ns; /* divided by the threads, if each of them was running steps */
  double operations;   /* on floats; a function such as exp counts as one */
  double bytes;        /* that it must read and write at the least */
} kiln_step_info;

/* `step` is valid for the call. Several threads may call it at once. */
typedef void kiln_profiler(void *state, const kiln_step_info *step);

/* kiln_launch, which also tells `profiler` of each step that it runs directly on a CPU. */
KILN_API kiln_status kiln_profile(const kiln_executable *executable, const kiln_call *call,
                                  kiln_profiler *profiler, void *state, kiln_error *err);

/* kiln_compile, kiln_launch and kiln_executable_release in one cheaper call, whose hits do not make
 * threads contend. Under a lazy or async --compile-policy, a miss may be interpreted instead. */
KILN_API kiln_status kiln_run(const kiln_program *program, const kiln_compile_options *options,
                              const kiln_call *call, kiln_error *err);

/* Evaluates the program op by op on the calling thread, with no compiler involved. Slow. */
KILN_API kiln_status kiln_interpret(const kiln_program *program, const kiln_call *call,
                                    kiln_error *err);

/* Prints a stage of compilation: "ir", "clusters", "dot", "plan", "llvm", "asm" or "ptx".
 * `target_name` may be one that this host cannot run; NULL means the device's own. The text is for
 * people and may change between releases, except that "ir" is always StableHLO and "dot" is
 * Graphviz's language. Give *out to kiln_text_release. */
KILN_API kiln_status kiln_emit(const kiln_program *program, const kiln_compile_options *options,
                               const char *target_name, const char *stage, char **out,
                               kiln_error *err);
KILN_API void kiln_text_release(char *text);

#ifdef __cplusplus
}
#endif

#endif
