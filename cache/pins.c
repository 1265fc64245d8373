#include "cache/pins.h"

#include <stddef.h>

pin *pin_place(pin_set *set, const void *object) {
  static atomic_uint threads;
  static _Thread_local unsigned favourite; /* 0 until the thread first comes */
  if (!favourite) favourite = ++threads;
  for (int tries = 0; tries < NUM_PINS; tries++, favourite++) {
    pin *p = &set->at[favourite % NUM_PINS];
    uintptr_t none = 0;
    if (atomic_compare_exchange_strong(&p->object, &none, (uintptr_t)object)) return p;
  }
  return NULL;
}

void pins_retire(pin_set *set, const void *object, refcount *holders) {
  for (pin *p = set->at; p < set->at + NUM_PINS; p++) {
    uintptr_t pinned = (uintptr_t)object;
    if (p->object != pinned) continue;
    refcount_retain(holders);
    if (!atomic_compare_exchange_strong(&p->object, &pinned, pinned + PIN_OWNS_REFERENCE))
      refcount_release(holders);
  }
}
