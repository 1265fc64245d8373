/* The flags' values. One table in flags.c defines them for every source. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/status.h"

enum { FLAG_TEXT_BYTES = 256 };

typedef struct flags {
  int32_t threads; /* for each CPU device; 0 follows the hardware */
  int32_t cpu_device_count;
  bool no_cache;
  char target[FLAG_TEXT_BYTES];
} flags;

/* The defaults, overridden by $KILN_FLAGS, overridden by `settings`. */
kiln_status flags_read(const char *const *settings, size_t count, flags *out, kiln_error *err);
