/* Counts the holders of an object that threads share. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

/* Starts at 1, for the object's maker. */
typedef atomic_size_t refcount;

static inline void refcount_retain(refcount *count) {
  atomic_fetch_add_explicit(count, 1, memory_order_relaxed);
}

/* True for the last holder, who frees the object. */
static inline bool refcount_release(refcount *count) {
  return atomic_fetch_sub_explicit(count, 1, memory_order_acq_rel) == 1;
}
