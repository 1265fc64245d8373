/* Expands StableHLO ops into the core graph. Calls are inlined. */
#pragma once

#include "jit/ir/ir.h"
#include "jit/passes/graph.h"

/* Fills the graph's arguments and its root scope. */
kiln_status expand_entry(graph *g, const ir_function *entry, kiln_error *err);

/* Whether the region of a fold, scatter, sort or map is one expression. Any other is run in a loop,
 * on one element at a time. */
bool region_is_expression(const ir_region *region);
