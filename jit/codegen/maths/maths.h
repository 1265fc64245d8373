/* The maths functions on f32 and f64, as plain arithmetic with no library behind it.
 * docs/numerics.md gives their error bounds. */
#pragma once

#include <math.h>

#include "jit/codegen/maths/pair.h"

/* rounding.c */
num maths_floor(num x);
num maths_ceil(num x);
num maths_round_even(num x);
num maths_round_away(num x);
num maths_remainder(num x, num y);
num maths_reduce_precision(num x, int exponent_width, int fraction_width);

/* exponential.c */
num maths_exp(num x);
num maths_expm1(num x);
num maths_logistic(num x);
num maths_tanh(num x);

/* logarithm.c */
num maths_log(num x);
num maths_log1p(num x);

/* power.c */
num maths_pow(num x, num y);
num maths_cbrt(num x);

/* trigonometric.c */
num maths_sin(num x);
num maths_cos(num x);
num maths_tan(num x);
num maths_atan2(num y, num x);

/* error_function.c */
num maths_erf(num x);
num maths_erfc(num x);
num maths_erf_inv(num x);

/* The steps that these files share. */

/* Adding this to a much smaller float rounds it to an integer, which the low bits of the sum then
 * hold in two's complement. */
static inline double rounder(num x) {
  return ldexp(1.5, fraction_bits(x));
}

static inline double smallest_normal(num x) {
  return ldexp(1, 1 - exponent_bias(x));
}

/* e^x = 2^n (1 + excess). */
typedef struct exp_parts {
  num excess;
  num exponent; /* n + 2 * exponent_bias, in the low bits */
} exp_parts;

/* The largest magnitude that exp_split takes: well past where e^x becomes 0 or infinite. */
static inline double exp_limit(num x) {
  return floor(2 * exponent_bias(x) * M_LN2);
}

/* `x.low` is small, or has no value. */
exp_parts exp_split(pair x);
/* 2^n y, where y is near 1. */
num exp_scale(exp_parts e, num y);
/* For x from about -exponent_bias * log 2 up to where e^x overflows. Zero loses its sign. */
num expm1_in_range(num x);

/* For a positive, normal x. */
num log_of_normal(num x);
/* Of an f64, to about 64 bits. */
pair log_precise(num x);
