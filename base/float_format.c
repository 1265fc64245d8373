#include "base/float_format.h"

#include <math.h>

#define BIT(n) (UINT64_C(1) << (n))
#define ONES(n) (BIT(n) - 1)

#define IEEE(e, m)                                                                                 \
  {e,                                                                                              \
   m,                                                                                              \
   (int)ONES((e) - 1),                                                                             \
   SPECIALS_IEEE,                                                                                  \
   .largest = (ONES(e) << (m)) - 1,                                                                \
   .overflow = ONES(e) << (m),                                                                     \
   .nan = ONES((e) + 1) << ((m) - 1)}
#define NAN_ALL_ONES(e, m, bias, scale)                                                            \
  {e,                                                                                              \
   m,                                                                                              \
   bias,                                                                                           \
   SPECIALS_NAN_ALL_ONES,                                                                          \
   scale,                                                                                          \
   .largest = ONES((e) + (m)) - 1,                                                                 \
   .overflow = ONES((e) + (m)),                                                                    \
   .nan = ONES((e) + (m))}
#define NAN_MINUS_ZERO(e, m, bias)                                                                 \
  {e,                                                                                              \
   m,                                                                                              \
   bias,                                                                                           \
   SPECIALS_NAN_MINUS_ZERO,                                                                        \
   .largest = ONES((e) + (m)),                                                                     \
   .overflow = BIT((e) + (m)),                                                                     \
   .nan = BIT((e) + (m))}
#define FINITE(e, m, bias)                                                                         \
  {e,                                                                                              \
   m,                                                                                              \
   bias,                                                                                           \
   SPECIALS_NONE,                                                                                  \
   .largest = ONES((e) + (m)),                                                                     \
   .overflow = ONES((e) + (m)),                                                                    \
   .nan = ONES((e) + (m))}

static const float_format formats[] = {
    [KILN_F64] = IEEE(11, 52),
    [KILN_F32] = IEEE(8, 23),
    [KILN_F16] = IEEE(5, 10),
    [KILN_BF16] = IEEE(8, 7),
    [KILN_F8E3M4] = IEEE(3, 4),
    [KILN_F8E4M3] = IEEE(4, 3),
    [KILN_F8E5M2] = IEEE(5, 2),
    [KILN_F8E4M3FN] = NAN_ALL_ONES(4, 3, 7, false),
    [KILN_F8E8M0FNU] = NAN_ALL_ONES(8, 0, 127, true),
    [KILN_F8E4M3B11FNUZ] = NAN_MINUS_ZERO(4, 3, 11),
    [KILN_F8E4M3FNUZ] = NAN_MINUS_ZERO(4, 3, 8),
    [KILN_F8E5M2FNUZ] = NAN_MINUS_ZERO(5, 2, 16),
    [KILN_F6E2M3FN] = FINITE(2, 3, 1),
    [KILN_F6E3M2FN] = FINITE(3, 2, 3),
    [KILN_F4E2M1FN] = FINITE(2, 1, 1),
};

const float_format *float_format_of(kiln_dtype t) {
  return &formats[t];
}

static double decode_magnitude(const float_format *f, uint64_t bits) {
  if (bits > f->largest)
    return f->specials == SPECIALS_IEEE && bits == f->overflow ? INFINITY : NAN;
  int field = (int)(bits >> f->mantissa_bits);
  bool is_normal = field || f->is_scale;
  uint64_t digits = (bits & ONES(f->mantissa_bits)) | (uint64_t)is_normal << f->mantissa_bits;
  return ldexp((double)digits, field + !is_normal - f->bias - f->mantissa_bits);
}

double float_decode(const float_format *f, uint64_t bits) {
  uint64_t sign = bits & float_sign_bit(f);
  bool is_lone_nan = f->specials == SPECIALS_NAN_MINUS_ZERO && bits == f->nan;
  return copysign(is_lone_nan ? NAN : decode_magnitude(f, bits ^ sign), sign ? -1 : 1);
}

/* Whatever the thread's rounding direction. */
static int64_t round_to_even(double x) {
  int64_t whole = (int64_t)x;
  double fraction = x - (double)whole;
  return whole + (fraction > 0.5 || (fraction == 0.5 && whole % 2));
}

/* A carry out of the mantissa steps the exponent, as it should. */
static uint64_t encode_magnitude(const float_format *f, double x) {
  if (isinf(x)) return f->overflow;
  int least_exponent = !f->is_scale - f->bias;
  int exponent = x == 0 || ilogb(x) < least_exponent ? least_exponent : ilogb(x);
  int64_t digits = round_to_even(ldexp(x, f->mantissa_bits - exponent));
  int64_t bits = (exponent + f->bias - 1) * (int64_t)BIT(f->mantissa_bits) + digits;
  return bits < 0 ? 0 : (uint64_t)bits > f->largest ? f->overflow : (uint64_t)bits;
}

uint64_t float_encode(const float_format *f, double value) {
  uint64_t sign = signbit(value) ? float_sign_bit(f) : 0;
  if (isnan(value) || (f->is_scale && value <= 0)) return sign | f->nan;
  uint64_t magnitude = encode_magnitude(f, fabs(value));
  return !magnitude && f->specials == SPECIALS_NAN_MINUS_ZERO ? 0 : sign | magnitude;
}
