/* Rough costs of the two ways to run a function, from its ops alone. */
#pragma once

#include "cache/policy.h"
#include "jit/ir/ir.h"

/* Fills all of the case but its key. */
kiln_status estimate_costs(const ir_function *entry, policy_case *out, kiln_error *err);
