/* A hash table of pointers, in an arena. Entries carry their own keys and are never removed. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/arena.h"

/* Zero is an empty table. */
typedef struct table {
  struct table_slot *slots;
  size_t count, capacity;
} table;

/* The entry added under `hash` for which matches(entry, key) holds, or NULL. */
void *table_find(const table *t, uint64_t hash, bool (*matches)(const void *entry, const void *key),
                 const void *key);
void table_add(arena *a, table *t, uint64_t hash, void *entry);
