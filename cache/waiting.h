/* Sleeping and waiting by the monotonic clock. */
#pragma once

#include <pthread.h>

#include "base/clock.h"
#include "cache/store.h"

#define NS_PER_MS INT64_C(1000000)

static inline struct timespec timespec_of(int64_t ns) {
  return (struct timespec){ns / (1000 * NS_PER_MS), ns % (1000 * NS_PER_MS)};
}

/* A signal may cut it short. */
static inline void sleep_ns(int64_t ns) {
  struct timespec span = timespec_of(ns);
  nanosleep(&span, NULL);
}

/* False if the deadline came first. */
static inline bool wait_until(pthread_cond_t *change, pthread_mutex_t *lock, int64_t deadline_ns) {
  struct timespec until = timespec_of(deadline_ns);
  return pthread_cond_clockwait(change, lock, CLOCK_MONOTONIC, &until) == 0;
}

/* From half of `ns` to one and a half, so that ranks which start together drift apart. */
static inline int64_t with_jitter(int64_t ns) {
  return ns / 2 + (int64_t)(store_unique_number() % (uint64_t)(ns + 1));
}
