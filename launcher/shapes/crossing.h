/* Takes the tensors of one call across a boundary and back. */
#pragma once

#include "launcher/shapes/boundary.h"

typedef struct crossing {
  const boundary *boundary;
  device *device;
  /* As signature_pair_donations gives them for the outer program and then for the inner, whose
   * types may pair up differently. NULL if nothing is donated. The crossing's owner frees it. */
  int32_t *fates;
} crossing;

kiln_status crossing_prepare(const boundary *b, const kiln_compile_options *options, crossing *out,
                             kiln_error *err);

/* `step` runs the inner program. */
kiln_status crossing_launch(const crossing *c, const invocation *call, invocation_step *step,
                            const void *state, kiln_error *err);
