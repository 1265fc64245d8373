#include "base/table.h"

typedef struct table_slot {
  uint64_t hash;
  void *entry;
} table_slot;

void *table_find(const table *t, uint64_t hash, bool (*matches)(const void *entry, const void *key),
                 const void *key) {
  if (!t->count) return NULL;
  size_t mask = t->capacity - 1;
  for (size_t i = hash & mask; t->slots[i].entry; i = (i + 1) & mask)
    if (t->slots[i].hash == hash && matches(t->slots[i].entry, key)) return t->slots[i].entry;
  return NULL;
}

static void place(table *t, table_slot slot) {
  size_t mask = t->capacity - 1, i = slot.hash & mask;
  while (t->slots[i].entry) i = (i + 1) & mask;
  t->slots[i] = slot;
  t->count++;
}

void table_add(arena *a, table *t, uint64_t hash, void *entry) {
  if (2 * t->count >= t->capacity) {
    table grown = {.capacity = t->capacity ? 2 * t->capacity : 16};
    grown.slots = NEW_ARRAY(a, table_slot, grown.capacity);
    for (size_t i = 0; i < t->capacity; i++)
      if (t->slots[i].entry) place(&grown, t->slots[i]);
    *t = grown;
  }
  place(t, (table_slot){hash, entry});
}
