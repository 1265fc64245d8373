/* Reporting failure: the function that finds it describes it, and callers add context. */
#pragma once

#include "kiln/status.h"

#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

/* Returns from the calling function if `call` fails. */
#define TRY(call)                                                                                  \
  do {                                                                                             \
    kiln_status try_status = (call);                                                               \
    if (try_status != KILN_OK) return try_status;                                                  \
  } while (0)

/* Both accept NULL for `err`. */
void error_set(kiln_error *err, kiln_status status, const char *format, ...) PRINTF_LIKE(3);
/* Puts "context: " before the message. */
void error_prefix(kiln_error *err, const char *format, ...) PRINTF_LIKE(2);

/* Describes a failure and yields its status. A macro, so that analysers see which status. */
#define FAIL(err, status, ...) (error_set(err, status, __VA_ARGS__), status)
#define FAIL_NO_MEMORY(err) FAIL(err, KILN_OUT_OF_MEMORY, "out of memory")
