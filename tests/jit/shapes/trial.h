/* Tries a polymorphic function at a size, and tests the padding check against the interpreter. */
#pragma once

#include "jit/ir/ir.h"

/* Every `?` is `size`, and so is each of the first `num_sizes` arguments, which become constants.
 */
typedef struct trial {
  const ir_function *function;
  int num_sizes;
  int64_t size, padded_size;
} trial;

/* Refines and interprets at `size`. */
kiln_status trial_run(trial t, kiln_error *err);

/* Returns what ir_check_padding does. If that allows padding, the test fails unless the results at
 * the two sizes really agree, on random elements and random padding. */
kiln_status trial_pad(trial t, kiln_error *err);
