#pragma once

#include "jit/ir/ir.h"

/* As ir_print, for a reader that knows only StableHLO: each op of CHLO is a custom call to its own
 * name. The text describes the module, and cannot be run. */
kiln_status ir_print_without_chlo(const ir_module *module, bytes *out, kiln_error *err);
