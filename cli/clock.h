/* Wall time. */
#pragma once

#include <stdint.h>
#include <time.h>

static inline int64_t now_ns(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

static inline double us_since(int64_t start_ns) {
  return (double)(now_ns() - start_ns) / 1e3;
}

static inline double ms_since(int64_t start_ns) {
  return us_since(start_ns) / 1e3;
}
