/* Runs with no code at hand: the interpreter, and the policy that chooses it over a compile. */
#pragma once

#include "launcher/core/signature.h"

/* kiln_run, for a signature that was not ready in memory. */
kiln_status run_by_policy(const signature *s, const kiln_call *call, kiln_error *err);
