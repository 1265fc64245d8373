/* Checks on what callers of the API pass. */
#pragma once

#include <stddef.h>
#include <string.h>

#include "base/status.h"

/* Returns from the calling function, whose error is `err`, if a pointer is NULL. */
#define REQUIRE(pointer)                                                                           \
  do {                                                                                             \
    if (!(pointer)) return FAIL(err, KILN_INVALID_ARGUMENT, "%s is NULL", #pointer);               \
  } while (0)

kiln_status options_convert(const void *given, void *out, size_t size, kiln_error *err);

/* Copies a struct that starts with `struct_size` into this release's form of it, of `size` bytes.
 * Fields that the caller's lacks are zero, and those that this release lacks must be. */
static inline kiln_status options_read(const void *given, void *out, size_t size, kiln_error *err) {
  if (!given)
    memset(out, 0, size);
  else if (*(const size_t *)given == size)
    memcpy(out, given, size);
  else
    return options_convert(given, out, size, err);
  return KILN_OK;
}

/* The other way: fills a caller's struct of `size` bytes from this release's, of `known_size`. */
static inline void info_write(void *out, size_t size, const void *known, size_t known_size) {
  memset(out, 0, size);
  memcpy(out, known, size < known_size ? size : known_size);
}
