/* How each float type lays out its bits, and exact conversions between those bits and doubles. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "kiln/types.h"

/* Which bit patterns are not numbers. */
typedef enum float_specials {
  SPECIALS_IEEE,           /* the top exponent holds the infinities and the NaNs */
  SPECIALS_NAN_ALL_ONES,   /* no infinity; NaN has every exponent and mantissa bit set */
  SPECIALS_NAN_MINUS_ZERO, /* no infinity and no -0, whose bits are the only NaN */
  SPECIALS_NONE,           /* every pattern is a finite number */
} float_specials;

/* From the top: the sign, the exponent, the mantissa. An exponent field of 0 means a subnormal. */
typedef struct float_format {
  int exponent_bits, mantissa_bits, bias;
  float_specials specials;
  bool is_scale;    /* f8e8m0fnu: no sign, no zero and no subnormals, only 2^(field - bias) */
  uint64_t largest; /* the bits of the largest finite number */
  /* What infinity becomes, and any number that rounds past `largest`: infinity, or else NaN, or
   * else `largest`. The sign bit is or-ed in. */
  uint64_t overflow;
  uint64_t nan; /* what NaN becomes: a quiet NaN, or else `largest`. The sign bit is or-ed in */
} float_format;

/* `t` is a float type. */
const float_format *float_format_of(kiln_dtype t);

/* 0 for a scale. */
static inline uint64_t float_sign_bit(const float_format *f) {
  return (uint64_t)!f->is_scale << (f->exponent_bits + f->mantissa_bits);
}

/* Both are for formats of fewer than 32 bits, and keep a NaN's sign but not its payload. Encoding
 * rounds to nearest, ties to even. A scale takes ties up, gives NaN for what is not positive, and
 * gives its least value for anything smaller. */
double float_decode(const float_format *f, uint64_t bits);
uint64_t float_encode(const float_format *f, double value);
