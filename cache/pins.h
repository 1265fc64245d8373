/* A pin keeps a counted object alive without touching its count, so that threads which use one
 * object write no cache line in common. It is a hazard pointer with a twist: whoever retires the
 * object hands a reference to each pin that is on it, so nothing waits to be reclaimed later. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

#include "base/memory.h"
#include "base/refcount.h"

enum { NUM_PINS = 256, PIN_OWNS_REFERENCE = 1 };

/* Processors fetch lines in pairs. */
typedef struct pin {
  _Atomic uintptr_t object;
  char padding[2 * CACHE_LINE - sizeof(uintptr_t)];
} pin;

/* Zero is a set with every pin free. */
typedef struct pin_set {
  pin at[NUM_PINS];
} pin_set;

/* NULL if every pin is in use. The object is safe only if it proves not to have been retired by the
 * time that this returns. */
pin *pin_place(pin_set *set, const void *object);

/* Returns the object if the caller now has a reference to release, or else NULL. */
static inline void *pin_lift(pin *p) {
  uintptr_t object = atomic_exchange(&p->object, 0);
  return object & PIN_OWNS_REFERENCE ? (void *)(object - PIN_OWNS_REFERENCE) : NULL;
}

/* For an object that can no longer be found, and to which the caller still has a reference. */
void pins_retire(pin_set *set, const void *object, refcount *holders);
