/* From the public description of an op to the IR. */
#pragma once

#include "jit/ir/builder.h"
#include "kiln/builder.h"

/* This release's form of the caller's struct, whose pointers it checks. */
kiln_status op_description_read(const kiln_context *context, const kiln_op *given, kiln_op *out,
                                kiln_error *err);

/* Inside ir_build. `op` has been through the function above. */
const ir_op *op_description_append(ir_builder *b, const kiln_op *op, ir_value *const *operands,
                                   int count);

/* Readies a module that was built around "main", or else frees it. */
kiln_status built_entry(ir_module **module, const ir_function **entry, kiln_error *err);
