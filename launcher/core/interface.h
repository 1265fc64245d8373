/* A program's interface as bytes: all that a caller can learn of it without its ops. Fresh and
 * cached programs alike read theirs from this form. */
#pragma once

#include "jit/ir/ir.h"
#include "kiln/program.h"

/* What a PJRT client must tell of an argument or result. */
typedef struct value_labels {
  const char *memory;   /* its mhlo.memory_kind */
  const char *sharding; /* as HLO writes it, in a program that was partitioned */
  bool is_donor;        /* it is an argument that is given away, even if it has no alias */
} value_labels;

typedef struct interface_header {
  digest program; /* ir_digest's */
  uint64_t num_arguments, num_results, num_dims;
  uint64_t num_token_arguments, num_token_results, labels_size;
  uint32_t is_static, has_externs;
} interface_header;

/* `labels` are as source_read gives them, or empty. */
kiln_status interface_write(const ir_function *entry, const bytes *labels, bytes *out,
                            kiln_error *err);

/* NULL unless the bytes are long enough for the counts in their header. */
const interface_header *interface_open(const bytes *interface);

/* For one that opened. Fills `values` with the arguments and then the results, and returns the
 * function's name; all point into the interface. NULL if it is malformed. */
const char *interface_read(const bytes *interface, kiln_value_info *values);
/* Likewise. The places of the tokens among the arguments, and then among the results. */
const int64_t *interface_tokens(const bytes *interface);
/* Likewise. Returns the module's name. A label that the interface lacks is "". */
const char *interface_read_labels(const bytes *interface, value_labels *values);
