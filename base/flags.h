/* The flags' values. One table in flags/table.c defines them for every source. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/status.h"

enum { FLAG_TEXT_BYTES = 4096, MAX_FLAGS = 96 };

/* Each overrides those before it. */
typedef enum flag_origin {
  FROM_DEFAULT,
  FROM_TF_XLA_FLAGS,
  FROM_FLAG_FILE,
  FROM_KILN_FLAGS,
  FROM_CALLER,
} flag_origin;

/* In the order of the flag's choices. */
typedef enum compile_policy { POLICY_STRICT, POLICY_LAZY, POLICY_ASYNC } compile_policy;
typedef enum haste { HASTE_AUTO, HASTE_NONE, HASTE_ALL } haste;

/* TensorFlow's five switches and three lists, and kiln's additions. A list holds
 * TYPE[:ORDINAL][@PERCENT], with commas between. Modes are indexed by kiln_mode. */
typedef struct rollout_flags {
  bool use_device_api, enable_device_api_for_gpu, use_device_api_for[3];
  bool no_pjrt_fallback;
  char allow[FLAG_TEXT_BYTES], allow_for[3][FLAG_TEXT_BYTES], deny[FLAG_TEXT_BYTES];
  char key[FLAG_TEXT_BYTES]; /* "" for the job's id or the host's name */
} rollout_flags;

typedef struct cluster_flags {
  int32_t min_size, max_size;
  int32_t fuel;                                            /* how many ops may enter clusters */
  char ops[FLAG_TEXT_BYTES], exclude_ops[FLAG_TEXT_BYTES]; /* with commas between; "" for no list */
} cluster_flags;

typedef struct shared_flags {
  char url[FLAG_TEXT_BYTES]; /* "" for no shared tier. Show it only through flags_show_url */
  char key_file[FLAG_TEXT_BYTES], ca_file[FLAG_TEXT_BYTES];
  bool read_only, trust;
  int32_t timeout_ms, lease_ms, wait_ms, flush_ms;
  int64_t max_entry_bytes;
} shared_flags;

typedef struct flags {
  int32_t threads; /* for each CPU device; 0 follows the hardware */
  int32_t cpu_device_count;
  char target[FLAG_TEXT_BYTES];
  bool flush_subnormals, no_constant_folding;
  int32_t haste;
  int32_t platform_index;       /* -1 if the program is to say */
  char cublas[FLAG_TEXT_BYTES]; /* a file, "none", or "" to search for it */
  bool no_gpu_graphs, no_rank_binding;

  rollout_flags rollout;
  char pjrt_plugins[FLAG_TEXT_BYTES];     /* TYPE=FILE, with commas between */
  char pjrt_wrap[FLAG_TEXT_BYTES];        /* the plugin that kiln's own fronts; "" for none */
  char pjrt_device_type[FLAG_TEXT_BYTES]; /* of kiln's own client; "" to choose */
  cluster_flags clustering;

  bool no_cache, no_disk_cache, require_cached;
  int64_t memory_cache_max_bytes;
  int32_t memory_cache_max_mappings;

  char cache_dir[FLAG_TEXT_BYTES];          /* "" for the default */
  char cache_device_types[FLAG_TEXT_BYTES]; /* "CPU,GPU"; "" for all */
  int64_t cache_max_bytes;
  int32_t cache_max_files;
  int32_t cache_lease_ms;
  bool cache_read_only, cache_trust_dir;
  shared_flags shared;

  int32_t compile_policy;
  int32_t background_compiles;

  bool explain_misses, perf_map;
  char trace[FLAG_TEXT_BYTES]; /* "" for none */

  int32_t mode; /* a kiln_mode, for the command */
  char flag_file[FLAG_TEXT_BYTES];
  uint8_t origins[MAX_FLAGS]; /* a flag_origin for each flag, in the table's order */
} flags;

/* Reads every source. `settings` are the caller's. */
kiln_status flags_read(const char *const *settings, size_t count, flags *out, kiln_error *err);

/* Applies more of the caller's settings, which may change only `values->rollout`. After a failure
 * some may have been applied. */
kiln_status flags_update_rollout(flags *values, const char *const *settings, size_t count,
                                 kiln_error *err);

/* For a value that proved wrong only in use: if the message begins with a flag that the caller did
 * not set, this puts the flag's source before it. */
void flags_blame_source(const flags *values, kiln_error *err);

/* Writes a URL without its user and password, as snprintf does. */
size_t flags_show_url(const char *url, char *text, size_t capacity);

/* As kiln_flag_value. */
size_t flags_format(const flags *values, size_t index, const char **origin, char *text,
                    size_t capacity);
