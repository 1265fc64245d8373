#include "jit/shapes/value_table.h"

typedef struct value_entry {
  const ir_value *value;
  const void *fact;
} value_entry;

static uint64_t hash_value(const ir_value *value) {
  return hash_mix(0, (uintptr_t)value);
}

static bool is_entry_of(const void *entry, const void *value) {
  return ((const value_entry *)entry)->value == value;
}

void value_table_add(arena *a, table *t, const ir_value *value, const void *fact) {
  value_entry *entry = NEW(a, value_entry);
  *entry = (value_entry){value, fact};
  table_add(a, t, hash_value(value), entry);
}

const void *value_table_find(const table *t, const ir_value *value) {
  const value_entry *entry = table_find(t, hash_value(value), is_entry_of, value);
  return entry ? entry->fact : NULL;
}

bool value_table_mark(arena *a, table *t, const ir_value *value) {
  if (value_table_find(t, value)) return false;
  value_table_add(a, t, value, value);
  return true;
}
