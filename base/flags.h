/* The flags' values. One table in flags.c defines them for every source. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/status.h"

enum { FLAG_TEXT_BYTES = 4096 };

/* In the order of the flag's choices. */
typedef enum compile_policy { POLICY_STRICT, POLICY_LAZY, POLICY_ASYNC } compile_policy;

typedef struct flags {
  int32_t threads; /* for each CPU device; 0 follows the hardware */
  int32_t cpu_device_count;
  char target[FLAG_TEXT_BYTES];

  bool no_cache, no_disk_cache, require_cached;
  int64_t memory_cache_max_bytes;
  int32_t memory_cache_max_mappings;

  char cache_dir[FLAG_TEXT_BYTES];          /* "" for the default */
  char cache_device_types[FLAG_TEXT_BYTES]; /* "CPU,GPU"; "" for all */
  int64_t cache_max_bytes;
  int32_t cache_max_files;
  int32_t cache_lease_ms;
  bool cache_read_only, cache_trust_dir;

  int32_t compile_policy;
  int32_t background_compiles;

  bool explain_misses;
  char trace[FLAG_TEXT_BYTES]; /* "" for none */
} flags;

/* The defaults, overridden by $KILN_FLAGS, overridden by `settings`. */
kiln_status flags_read(const char *const *settings, size_t count, flags *out, kiln_error *err);
