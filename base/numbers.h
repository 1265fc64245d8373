/* Small integer helpers. */
#pragma once

#include <stdint.h>

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

static inline int64_t min64(int64_t a, int64_t b) {
  return a < b ? a : b;
}

static inline int64_t max64(int64_t a, int64_t b) {
  return a > b ? a : b;
}

/* The divisor is positive. */
static inline int64_t floor_div(int64_t a, int64_t b) {
  return a / b - (a % b < 0);
}

static inline int64_t ceil_div(int64_t a, int64_t b) {
  return a / b + (a % b > 0);
}

static inline int64_t round_up(int64_t a, int64_t multiple) {
  return ceil_div(a, multiple) * multiple;
}

/* Both give 1 for anything below 1. */
static inline int64_t floor_pow2(int64_t a) {
  return a > 1 ? INT64_C(1) << (63 - __builtin_clzll((uint64_t)a)) : 1;
}

static inline int64_t ceil_pow2(int64_t a) {
  return a > 1 ? 2 * floor_pow2(a - 1) : 1;
}
