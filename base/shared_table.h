/* A hash table of pointers that any number of threads read with no lock while one changes it.
 * Entries carry their own keys. A reader may miss an entry during a change, so a miss is confirmed
 * under the lock that orders the writers. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/status.h"

typedef struct shared_slots {
  struct shared_slots *outgrown; /* kept, since a reader may still be there */
  size_t mask;
  struct shared_slot {
    _Atomic uint64_t hash;
    void *_Atomic entry;
  } at[];
} shared_slots;

/* Zero is an empty table. */
typedef struct shared_table {
  shared_slots *_Atomic slots;
  size_t count; /* for the writer */
} shared_table;

/* The entry added under `hash` for which matches(entry, key) holds, or NULL. */
static inline void *shared_table_find(const shared_table *t, uint64_t hash,
                                      bool (*matches)(const void *entry, const void *key),
                                      const void *key) {
  const shared_slots *slots = atomic_load_explicit(&t->slots, memory_order_acquire);
  if (!slots) return NULL;
  for (size_t i = hash & slots->mask;; i = (i + 1) & slots->mask) {
    void *entry = atomic_load_explicit(&slots->at[i].entry, memory_order_acquire);
    if (!entry || (slots->at[i].hash == hash && matches(entry, key))) return entry;
  }
}

/* Makes room for one shared_table_add, which then cannot fail. */
kiln_status shared_table_reserve(shared_table *t, kiln_error *err);
void shared_table_add(shared_table *t, uint64_t hash, void *entry);
/* The entry is in the table. Readers that began earlier may still come upon it. */
void shared_table_remove(shared_table *t, uint64_t hash, const void *entry);

/* Gives each entry to `release`, unless that is NULL. */
void shared_table_free(shared_table *t, void (*release)(void *entry));
