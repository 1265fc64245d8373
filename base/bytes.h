/* A growable byte string on the heap. Running out of memory is remembered and later writes do
 * nothing, so a writer checks once, at the end. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/status.h"

/* Zero is empty. Once anything was written, a NUL follows the last byte. */
typedef struct bytes {
  char *data;
  size_t size, capacity;
  bool failed;
} bytes;

void bytes_append(bytes *b, const void *data, size_t size);
void bytes_printf(bytes *b, const char *format, ...) PRINTF_LIKE(2);
kiln_status bytes_check(const bytes *b, kiln_error *err);
void bytes_free(bytes *b);
