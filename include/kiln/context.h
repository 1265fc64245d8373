/* A context holds the flags, the devices and the compilation cache. */
#ifndef KILN_CONTEXT_H
#define KILN_CONTEXT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "kiln/status.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct kiln_context kiln_context;

typedef struct kiln_context_options {
  size_t struct_size;
  /* Each is "--name=value", or "--name" for a switch. They override those in $KILN_FLAGS,
   * which override a --flag-file's, which override those in $TF_XLA_FLAGS. */
  const char *const *flags;
  size_t num_flags;
  /* Completes device names. The default is "/job:localhost/replica:0/task:0". */
  const char *base_name;
} kiln_context_options;

KILN_API kiln_status kiln_context_create(const kiln_context_options *options, kiln_context **out,
                                         kiln_error *err);
/* The last release, of the context or of what was made from it, waits for background compiles.
 * Under the async policy, let that happen before the process exits. */
KILN_API void kiln_context_release(kiln_context *context);

/* The library owns every `_info` struct, and later releases may append fields to them. */
typedef struct kiln_flag_info {
  const char *name;       /* without dashes in front: "cpu-device-count" */
  const char *value_name; /* "N", "TARGET"; NULL for a switch */
  const char *help;
} kiln_flag_info;

/* The definition of each flag in turn, in static storage. NULL past the last. */
KILN_API const kiln_flag_info *kiln_flag_at(size_t index);

/* The value that a context has for flag number `index`, written as it would be given, and in
 * *origin what set it: "default", "TF_XLA_FLAGS", "flag file", "KILN_FLAGS" or "caller". `origin`
 * may be NULL. Truncates and returns the full length as snprintf does. */
KILN_API size_t kiln_flag_value(kiln_context *context, size_t index, const char **origin,
                                char *text, size_t capacity);

/* A compact id, valid in one context. Id 0 is the first CPU device, and the default. */
typedef int32_t kiln_device_id;

typedef struct kiln_device_info {
  kiln_device_id id;
  int32_t ordinal;         /* among the devices of its type */
  const char *type;        /* "CPU", "GPU" */
  const char *name;        /* "/job:localhost/replica:0/task:0/device:CPU:0" */
  const char *description; /* the hardware, in words */
  const char *target;      /* what its code is compiled for */
  int32_t threads;         /* how many share the work of one launch */
  /* NULL except for a GPU that kiln drives: */
  const char *uuid; /* "GPU-..." or "MIG-...", as nvidia-smi has it */
  const char *cpus; /* those nearest to it, such as "0-15,32-47"; "" if that is not known */
} kiln_device_info;

/* The devices have the ids 0 to count - 1: first the CPUs, then the rest as they became known.
 * GPUs are looked for only when something asks: this call, the name of a GPU, or an id past the
 * last. That starts NVIDIA's driver, which takes time, and which a process forked afterwards cannot
 * use. */
KILN_API size_t kiln_device_count(const kiln_context *context);

/* Valid as long as the context. NULL if `id` is not one of its devices. */
KILN_API const kiln_device_info *kiln_device_at(const kiln_context *context, kiln_device_id id);

/* Finds a device by any spelling of its name: "cpu:0", "/cpu:0", "/job:localhost/device:CPU:0".
 * A name that fits several, such as "/device:CPU", finds the first. A spelling that was seen before
 * takes no lock. A GPU also goes by its UUID, bare or as a CDI name: "nvidia.com/gpu=GPU-...". If
 * there is no GPU, the failure says why. */
KILN_API kiln_status kiln_device_find(kiln_context *context, const char *name, kiln_device_id *out,
                                      kiln_error *err);

#ifdef __cplusplus
}
#endif

#endif
