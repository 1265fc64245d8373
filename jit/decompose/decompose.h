/* Rewrites the ops that are only shorthand, for interpreter and compiler alike. */
#pragma once

#include "jit/ir/ir.h"

/* Replaces *module, and the caller's reference to it, by a module in which every op that
 * ir_op_is_decomposed names is spelt out in plain StableHLO. An op that touches a `?` stays, so
 * call this again once shapes are refined. On failure *module is as it was. */
kiln_status ir_decompose(ir_module **module, kiln_error *err);
