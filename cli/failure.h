/* The command reports its own failures as the library does. The status decides the exit code. */
#pragma once

#include <stdio.h>

#include "kiln/kiln.h"

/* Returns from the calling function if `call` fails. */
#define TRY(call)                                                                                  \
  do {                                                                                             \
    kiln_status tried = (call);                                                                    \
    if (tried != KILN_OK) return tried;                                                            \
  } while (0)

void describe_failure(kiln_error *err, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Describes a failure and yields its status. */
#define FAIL(err, code, ...) (describe_failure(err, __VA_ARGS__), (err)->status = (code))
#define FAIL_NO_MEMORY(err) FAIL(err, KILN_OUT_OF_MEMORY, "out of memory")
#define FAIL_USAGE(err, ...) FAIL(err, KILN_INVALID_ARGUMENT, __VA_ARGS__)
#define FAIL_IO(err, ...) FAIL(err, KILN_IO_ERROR, __VA_ARGS__)

void print_failure(const kiln_error *err);

/* Yields `status`. If that is a failure, its message now starts with "subject: ". */
static inline kiln_status about(const char *subject, kiln_status status, kiln_error *err) {
  if (status != KILN_OK) describe_failure(err, "%s: %s", subject, err->message);
  return status;
}
