/* The verifier's rules, for those that make IR a piece at a time. */
#pragma once

#include "jit/ir/ir.h"

/* What becomes of the result types that an op comes with. */
typedef enum given_types {
  GIVEN_KEPT,    /* they must agree with the inferred ones */
  GIVEN_REFINED, /* the same, and their `?` are filled in */
  GIVEN_HINTS,   /* they count only where nothing can be inferred */
} given_types;

/* Checks an op whose regions and callees are complete, fills in its defaults and makes its results.
 * There may be no `types`, and any of them may be zeroed or have a rank of -1. Runs inside
 * arena_run on the module's arena. */
kiln_status ir_infer(ir_module *module, ir_op *op, const kiln_type *types, int count,
                     given_types given, kiln_error *err);

/* As an argument's alias, it has ir_verify choose a result of the same type, if one is left. */
enum { IR_ANY_RESULT = -2 };

/* Sets has_effects and the like, in the function and its ops. Its callees have theirs. */
void ir_summarise(ir_function *function);

/* The types differ at most where one of them has a `?`. */
bool ir_types_agree(kiln_type a, kiln_type b);
