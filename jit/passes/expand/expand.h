/* Expands StableHLO ops into the core graph. Calls are inlined. */
#pragma once

#include "jit/ir/ir.h"
#include "jit/passes/graph.h"

/* Fills the graph's arguments and its root scope. */
kiln_status expand_entry(graph *g, const ir_function *entry, kiln_error *err);
