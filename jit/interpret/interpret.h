/* The plain meaning of each op, independent of the compiler: the oracle of its tests. */
#pragma once

#include "jit/ir/ir.h"

/* Arguments and results are row-major arrays of the function's types, of any alignment. */
kiln_status interpret(const ir_function *function, const void *const *arguments,
                      void *const *results, kiln_error *err);
