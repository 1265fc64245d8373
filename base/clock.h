/* The monotonic clock. */
#pragma once

#include <stdint.h>
#include <time.h>

#define NS_PER_MS INT64_C(1000000)

static inline int64_t clock_ns(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

static inline double clock_ms_since(int64_t start_ns) {
  return (double)(clock_ns() - start_ns) * 1e-6;
}

static inline struct timespec timespec_of(int64_t ns) {
  return (struct timespec){ns / (1000 * NS_PER_MS), ns % (1000 * NS_PER_MS)};
}

/* A signal may cut it short. */
static inline void sleep_ns(int64_t ns) {
  struct timespec span = timespec_of(ns);
  nanosleep(&span, NULL);
}
