#include "base/shared_table.h"

#include <assert.h>
#include <stdlib.h>

static void place(shared_slots *slots, uint64_t hash, void *entry) {
  size_t i = hash & slots->mask;
  while (slots->at[i].entry) i = (i + 1) & slots->mask;
  slots->at[i].hash = hash;
  atomic_store_explicit(&slots->at[i].entry, entry, memory_order_release);
}

static size_t capacity(const shared_slots *slots) {
  return slots ? slots->mask + 1 : 0;
}

kiln_status shared_table_reserve(shared_table *t, kiln_error *err) {
  shared_slots *old = t->slots;
  if (2 * t->count < capacity(old)) return KILN_OK;
  size_t count = old ? 2 * capacity(old) : 16;
  shared_slots *grown = calloc(1, sizeof *grown + count * sizeof *grown->at);
  if (!grown) return FAIL_NO_MEMORY(err);
  grown->outgrown = old;
  grown->mask = count - 1;
  for (size_t i = 0; i < capacity(old); i++)
    if (old->at[i].entry) place(grown, old->at[i].hash, old->at[i].entry);
  atomic_store_explicit(&t->slots, grown, memory_order_release);
  return KILN_OK;
}

void shared_table_add(shared_table *t, uint64_t hash, void *entry) {
  assert(2 * t->count < capacity(t->slots) && "reserve comes first");
  place(t->slots, hash, entry);
  t->count++;
}

/* Later entries of the run move back into the gap, so that no tombstones gather. */
void shared_table_remove(shared_table *t, uint64_t hash, const void *entry) {
  shared_slots *slots = t->slots;
  size_t mask = slots->mask, gap = hash & mask;
  while (slots->at[gap].entry != entry) gap = (gap + 1) & mask;
  for (size_t i = (gap + 1) & mask; slots->at[i].entry; i = (i + 1) & mask) {
    if (((i - slots->at[i].hash) & mask) < ((i - gap) & mask)) continue;
    slots->at[gap].hash = slots->at[i].hash;
    slots->at[gap].entry = slots->at[i].entry;
    gap = i;
  }
  slots->at[gap].entry = NULL;
  t->count--;
}

void shared_table_free(shared_table *t, void (*release)(void *entry)) {
  shared_slots *slots = t->slots;
  for (size_t i = 0; release && i < capacity(slots); i++)
    if (slots->at[i].entry) release(slots->at[i].entry);
  while (slots) {
    shared_slots *outgrown = slots->outgrown;
    free(slots);
    slots = outgrown;
  }
}
