/* The compile policy at work: a run whose code is not at hand may be interpreted instead. */
#pragma once

#include "launcher/core/signature.h"

typedef struct policy_outcome {
  verdict verdict;
  cache_hold hold; /* for VERDICT_COMPILE */
  policy_case policy_case;
} policy_outcome;

/* Gets the code of a signature that was not ready in memory, unless the policy puts that off. */
kiln_status obtain_by_policy(const signature *s, policy_outcome *out, kiln_error *err);

/* For one that it put off. */
kiln_status interpret_instead(const signature *s, const policy_outcome *outcome,
                              const invocation *call, kiln_error *err);
