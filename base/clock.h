/* The monotonic clock. */
#pragma once

#include <stdint.h>
#include <time.h>

static inline int64_t clock_ns(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

static inline double clock_ms_since(int64_t start_ns) {
  return (double)(clock_ns() - start_ns) * 1e-6;
}
