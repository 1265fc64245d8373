/* Clocks, for the benchmarks that time themselves. */
#pragma once

#include <time.h>

static inline double clock_us(clockid_t clock) {
  struct timespec now;
  clock_gettime(clock, &now);
  return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}

static inline double now_us(void) {
  return clock_us(CLOCK_MONOTONIC);
}
