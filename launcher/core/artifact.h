/* An artifact's format: everything needed to launch a signature, as versioned bytes that hold no
 * device ordinal, address or name. */
#pragma once

#include "base/bytes.h"
#include "base/plan.h"
#include "cache/cache.h"
#include "jit/llvm/loader.h"

typedef struct artifact_contents {
  plan plan;
  size_t num_arguments, num_results;
  const int32_t *fates; /* for each argument, as signature_pair_donations gives them */
} artifact_contents;

/* `objects` has one for each kernel of the plan. */
kiln_status artifact_pack(const artifact_contents *contents, const bytes *objects, artifact *out,
                          kiln_error *err);

/* Checks the version, and that every index stays in range. The contents point into `source`. */
kiln_status artifact_unpack(const artifact *source, artifact_contents *out, kiln_error *err);

/* For an artifact that unpacked. */
kernel_object artifact_object(const artifact *source, size_t kernel);
