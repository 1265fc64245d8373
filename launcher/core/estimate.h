/* Rough costs of a function, from its ops alone. */
#pragma once

#include "cache/policy.h"
#include "jit/ir/ir.h"

/* Of the two ways to run it. Fills all of the case but its key. */
kiln_status estimate_costs(const ir_function *entry, policy_case *out, kiln_error *err);

typedef struct arithmetic {
  double flops, transcendentals;
} arithmetic;

/* As it is written, and as XLA counts: a loop's body once, and every branch. */
kiln_status estimate_arithmetic(const ir_function *entry, arithmetic *out, kiln_error *err);
