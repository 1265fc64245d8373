/* A program's interface as bytes: all that a caller can learn of it without its ops. Fresh and
 * cached programs alike read theirs from this form. */
#pragma once

#include "jit/ir/ir.h"
#include "kiln/program.h"

typedef struct interface_header {
  digest program; /* ir_digest's */
  uint64_t num_arguments, num_results, num_dims;
  uint32_t is_static, has_externs;
} interface_header;

kiln_status interface_write(const ir_function *entry, bytes *out, kiln_error *err);

/* NULL unless the bytes are long enough for the counts in their header. */
const interface_header *interface_open(const bytes *interface);

/* For one that opened. Fills `values` with the arguments and then the results, and returns the
 * function's name; all point into the interface. NULL if it is malformed. */
const char *interface_read(const bytes *interface, kiln_value_info *values);
