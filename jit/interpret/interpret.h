/* The plain meaning of each op, independent of the compiler: the oracle of its tests. */
#pragma once

#include "jit/ir/ir.h"
#include "jit/ir/outside.h"

/* Arguments and results are row-major arrays of the function's types, of any alignment. Results are
 * written last, and only on success, so they may overlap arguments. With NULL for `world` nothing
 * cancels the run, and an extern is KILN_UNSUPPORTED. */
kiln_status ir_interpret(const ir_function *function, const void *const *arguments,
                         void *const *results, const outside *world, kiln_error *err);
