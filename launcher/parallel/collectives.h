/* What the collectives compute. */
#pragma once

#include "launcher/parallel/replica.h"

/* Does this replica's part of the op, as a server of externs would. */
kiln_status collective_run(const replica *r, const ir_op *op, void *const *buffers,
                           const invocation *call, kiln_error *err);

/* Compiles ahead the combiners that running the program on this grid will need. */
kiln_status collectives_compile(process_grid grid, const kiln_program *program, kiln_error *err);
