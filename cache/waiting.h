/* Waiting by the monotonic clock. */
#pragma once

#include <pthread.h>

#include "base/clock.h"
#include "cache/store.h"

/* False if the deadline came first. */
static inline bool wait_until(pthread_cond_t *change, pthread_mutex_t *lock, int64_t deadline_ns) {
  struct timespec until = timespec_of(deadline_ns);
  return pthread_cond_clockwait(change, lock, CLOCK_MONOTONIC, &until) == 0;
}

/* From half of `ns` to one and a half, so that ranks which start together drift apart. */
static inline int64_t with_jitter(int64_t ns) {
  return ns / 2 + (int64_t)(store_unique_number() % (uint64_t)(ns + 1));
}
