/* Something about each of some values, which may belong to many functions. */
#pragma once

#include "base/table.h"
#include "jit/ir/ir.h"

/* `fact` is not NULL, and the value has none yet. */
void value_table_add(arena *a, table *t, const ir_value *value, const void *fact);
/* NULL if it has none. */
const void *value_table_find(const table *t, const ir_value *value);

/* For a table that is only a set. Returns whether the value is new to it. */
bool value_table_mark(arena *a, table *t, const ir_value *value);
