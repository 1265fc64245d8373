/* Arithmetic on floats, and conversions.
 *
 * Values are computed as doubles and then rounded to their type. For a sum, a product, a quotient
 * or a root that gives the correctly rounded result, since a double has more than twice the digits.
 * The scheduler has set the host's rounding direction to the instruction's. */
#include <float.h>
#include <math.h>
#include <string.h>

#include "base/float_format.h"
#include "base/hash.h"
#include "tests/gpu/simulator/machine.h"

static const float_format *format_of(ptx_type half) {
  return float_format_of(half == F16 ? KILN_F16 : KILN_BF16);
}

static inline uint64_t sign_bit(ptx_type t) {
  return UINT64_C(1) << (width_of(t) - 1);
}

static inline uint64_t flushed(ptx_type t, uint64_t bits) {
  uint64_t exponent = t == F32 ? 0x7f800000 : t == F16 ? 0x7c00 : UINT64_MAX;
  return bits & exponent ? bits : bits & sign_bit(t);
}

__attribute__((always_inline)) static inline double value_of(ptx_type t, uint32_t suffixes,
                                                             uint64_t bits) {
  if (suffixes & FTZ) bits = flushed(t, bits);
  float single;
  double wide;
  memcpy(&single, &bits, sizeof single);
  memcpy(&wide, &bits, sizeof wide);
  return t == F32 ? single : t == F64 ? wide : float_decode(format_of(t), (uint16_t)bits);
}

static uint64_t half_bits(ptx_type t, uint32_t suffixes, double x) {
  uint64_t nearest = float_encode(format_of(t), x);
  if (!(suffixes & (RZ | RM | RP))) return nearest;
  double size = fabs(float_decode(format_of(t), nearest));
  bool rounds_outwards = suffixes & (signbit(x) ? RM : RP);
  return rounds_outwards ? nearest + (size < fabs(x)) : nearest - (size > fabs(x));
}

/* Only f64 keeps the sign and payload of a NaN. */
__attribute__((always_inline)) static inline uint64_t bits_of(ptx_type t, uint32_t suffixes,
                                                              double x) {
  if (suffixes & SAT) x = x > 1 ? 1 : x > 0 ? x : 0;
  uint64_t wide;
  memcpy(&wide, &x, sizeof wide);
  if (t == F64) return wide;
  if (isnan(x)) return sign_bit(t) - 1;
  float single = (float)x;
  uint32_t word;
  memcpy(&word, &single, sizeof word);
  uint64_t bits = t == F32 ? word : half_bits(t, suffixes, x);
  return suffixes & FTZ ? flushed(t, bits) : bits;
}

uint64_t ptx_atomic_sum(ptx_type t, bool flushes, uint64_t a, uint64_t b) {
  uint32_t suffixes = flushes ? FTZ : 0;
  return bits_of(t, suffixes, value_of(t, suffixes, a) + value_of(t, suffixes, b));
}

static double fused(ptx_type t, double a, double b, double c) {
  if (t == F32) return fmaf((float)a, (float)b, (float)c);
  if (t == F64) return fma(a, b, c);
  /* The product is exact. What the sum loses must still break a tie. */
  double product = a * b, sum = product + c, part = sum - product;
  double lost = (product - (sum - part)) + (c - part);
  return isfinite(sum) && lost != 0 && sum == (float)sum ? nextafter(sum, lost * INFINITY) : sum;
}

static inline int float_order(double a, double b) {
  return a < b ? LESS : a == b ? EQUAL : a > b ? GREATER : UNORDERED;
}

/* -0 is less than +0, and a NaN loses to a number unless the instruction says .NaN. */
static inline double extreme(const instruction *in, double a, double b) {
  if (isnan(a) || isnan(b)) return in->suffixes & KEEP_NAN ? NAN : isnan(a) ? b : a;
  int order = a == b ? (signbit(a) ? LESS : GREATER) : float_order(a, b);
  return order == in->form->variant ? a : b;
}

/* Hardware's approximations are off by an ULP or two, in a way that only NVIDIA knows. */
static double roughly(double x) {
  if (!isnormal(x) || x == (float)x) return x;
  uint64_t noise = hash_mix(0, bits_of(F64, 0, x)) % 3;
  return x * (1 + ((double)noise - 1) * FLT_EPSILON / 2);
}

/* It multiplies by the reciprocal, which it takes for zero if that is subnormal. */
static double rough_quotient(double a, double b) {
  return a * (fabs(b) > 0x1p126 ? copysign(0, b) : (float)(1 / b));
}

#define VALUE(source) value_of(in->type, in->suffixes, source)
#define ARITHMETIC(name, ...) LANEWISE(name, bits_of(in->type, in->suffixes, __VA_ARGS__))
#define APPROXIMATE(name, ...) ARITHMETIC(name, roughly(__VA_ARGS__))
#define SIGNED_VALUE(source, index) (in->negated >> (index) & 1 ? -VALUE(source) : VALUE(source))

/* clang-format off */
ARITHMETIC(add, VALUE(a) + VALUE(b))
ARITHMETIC(subtract, VALUE(a) - VALUE(b))
ARITHMETIC(multiply, VALUE(a) * VALUE(b))
ARITHMETIC(multiply_add, fused(in->type, SIGNED_VALUE(a, 0), VALUE(b), SIGNED_VALUE(c, 2)))
ARITHMETIC(divide, VALUE(a) / VALUE(b))
ARITHMETIC(reciprocal, 1 / VALUE(a))
ARITHMETIC(root, sqrt(VALUE(a)))
ARITHMETIC(pick, extreme(in, VALUE(a), VALUE(b)))
ARITHMETIC(negate, isnan(VALUE(a)) ? VALUE(a) : -VALUE(a))
ARITHMETIC(magnitude, isnan(VALUE(a)) ? VALUE(a) : fabs(VALUE(a)))
ARITHMETIC(divide_roughly, rough_quotient(VALUE(a), VALUE(b)))
APPROXIMATE(divide_fully, VALUE(a) / VALUE(b))
APPROXIMATE(rough_reciprocal, 1 / VALUE(a))
APPROXIMATE(rough_root, sqrt(VALUE(a)))
APPROXIMATE(rough_reciprocal_root, 1 / sqrt(VALUE(a)))
APPROXIMATE(rough_power, exp2(VALUE(a)))
LANEWISE(copy_sign, (a & sign_bit(in->type)) | (b & ~sign_bit(in->type)))
LANEWISE(compare, (float_order(VALUE(a), VALUE(b)) & in->form->variant) != 0)
/* clang-format on */

void ptx_fused(warp *w, const instruction *in, lane_set lanes) {
  multiply_add(w, in, lanes);
}

/* A long double holds every integer and float exactly, so a conversion rounds only once. */
static uint64_t clamped(ptx_type t, long double x) {
  uint64_t most = UINT64_MAX >> (64 - width_of(t) + is_signed_type(t));
  int64_t least = is_signed_type(t) ? -(int64_t)most - 1 : 0;
  return x >= most    ? most
         : x <= least ? (uint64_t)least
         : x < 0      ? (uint64_t)(int64_t)x
                      : (uint64_t)x;
}

static long double integer_value(ptx_type t, uint64_t bits) {
  bits = extended(t, bits);
  return is_signed_type(t) ? (long double)(int64_t)bits : (long double)bits;
}

static uint64_t from_integer(const instruction *in, uint64_t bits) {
  ptx_type to = in->type, from = in->second_type;
  if (!is_float_type(to) && !(in->suffixes & SAT)) return extended(to, extended(from, bits));
  long double exact = integer_value(from, bits);
  if (!is_float_type(to)) return clamped(to, exact);
  double x = to == F32 ? (float)exact : (double)exact;
  if (width_of(to) == 16 && x != exact && x == (float)x) x = nextafter(x, x < exact ? 1e30 : -1e30);
  return bits_of(to, in->suffixes, x);
}

static uint64_t from_float(const instruction *in, ptx_type to, uint64_t bits) {
  ptx_type from = in->second_type;
  double x = value_of(from, from == F32 ? in->suffixes : 0, bits);
  if (in->suffixes & INTEGRAL) x = nearbyint(x);
  if (is_float_type(to)) return bits_of(to, to == F32 ? in->suffixes : in->suffixes & ~FTZ, x);
  if (!isnan(x)) return clamped(to, x);
  return from == F64 || width_of(to) == 64 ? extended(to, sign_bit(to)) : 0;
}

static ptx_type half_of(ptx_type pair) {
  return pair == F16X2 ? F16 : BF16;
}

LANEWISE(convert,
         is_float_type(in->second_type) ? from_float(in, in->type, a) : from_integer(in, a))
LANEWISE(convert_pair,
         from_float(in, half_of(in->type), a) << 16 | from_float(in, half_of(in->type), b))

const char *ptx_conversion_flaw(const instruction *in) {
  ptx_type to = in->type, from = in->second_type;
  bool rounds = in->suffixes & ROUNDING, is_integral = in->suffixes & INTEGRAL;
  if (from < U8 || from > F64) return "it cannot convert from that type";
  if (in->suffixes & FTZ && to != F32 && from != F32) return ".ftz needs an f32";
  if (is_float_type(from) && !is_float_type(to))
    return is_integral ? NULL : "it needs a rounding to an integer";
  if (is_integral) return from == to && is_float_type(to) ? NULL : "it cannot round to an integer";
  if (is_float_type(from) && is_float_type(to) && width_of(to) == 16 && width_of(from) == 16)
    return NULL;
  bool loses = is_float_type(to) && (!is_float_type(from) || to > F64 || to < from);
  return rounds == loses ? NULL : loses ? "it needs a rounding" : "it takes no rounding";
}

#define COMPARISON(name, outcomes)                                                                 \
  {"setp." name, "Paa", FLOATS, compare, FTZ, .variant = (outcomes)}

/* An f64 takes neither .ftz nor .sat, and a half rounds only to nearest. */
#define OPERATION(name, operands, run, needs)                                                      \
  {name, operands, 1 << F32, run, ROUNDING | FTZ | SAT, .needed = (needs)},                        \
      {name, operands, 1 << F64, run, ROUNDING, .needed = (needs)}, {                              \
    name, operands, HALVES, run, RN | FTZ | SAT, .needed = (needs)                                 \
  }

const form float_forms[] = {
    OPERATION("add", "Aaa", add, 0),
    OPERATION("sub", "Aaa", subtract, 0),
    OPERATION("mul", "Aaa", multiply, 0),
    OPERATION("fma", "Aaaa", multiply_add, ROUNDING),
    {"div", "Aaa", REALS, divide, ROUNDING | FTZ, .needed = ROUNDING},
    {"rcp", "Aa", REALS, reciprocal, ROUNDING | FTZ, .needed = ROUNDING},
    {"sqrt", "Aa", REALS, root, ROUNDING | FTZ, .needed = ROUNDING},
    {"min", "Aaa", FLOATS & ~(1 << F64), pick, FTZ | KEEP_NAN, .variant = LESS},
    {"max", "Aaa", FLOATS & ~(1 << F64), pick, FTZ | KEEP_NAN, .variant = GREATER},
    {"min", "Aaa", 1 << F64, pick, .variant = LESS},
    {"max", "Aaa", 1 << F64, pick, .variant = GREATER},
    {"neg", "Aa", FLOATS, negate, .allowed = FTZ},
    {"abs", "Aa", FLOATS, magnitude, .allowed = FTZ},
    {"copysign", "Aaa", REALS, .run = copy_sign},
    {"div.approx", "Aaa", 1 << F32, divide_roughly, .allowed = FTZ},
    {"div.full", "Aaa", 1 << F32, divide_fully, .allowed = FTZ},
    {"rcp.approx", "Aa", 1 << F32, rough_reciprocal, .allowed = FTZ},
    {"sqrt.approx", "Aa", 1 << F32, rough_root, .allowed = FTZ},
    {"rsqrt.approx", "Aa", 1 << F32, rough_reciprocal_root, .allowed = FTZ},
    {"ex2.approx", "Aa", 1 << F32, rough_power, .allowed = FTZ},
    COMPARISON("eq", EQUAL),
    COMPARISON("ne", LESS | GREATER),
    COMPARISON("lt", LESS),
    COMPARISON("le", LESS | EQUAL),
    COMPARISON("gt", GREATER),
    COMPARISON("ge", GREATER | EQUAL),
    COMPARISON("num", LESS | EQUAL | GREATER),
    COMPARISON("equ", UNORDERED | EQUAL),
    COMPARISON("neu", UNORDERED | LESS | GREATER),
    COMPARISON("ltu", UNORDERED | LESS),
    COMPARISON("leu", UNORDERED | LESS | EQUAL),
    COMPARISON("gtu", UNORDERED | GREATER),
    COMPARISON("geu", UNORDERED | GREATER | EQUAL),
    COMPARISON("nan", UNORDERED),
    {"cvt", "As", INTEGERS | 1 << U8 | 1 << S8 | FLOATS, convert,
     .allowed = ROUNDING | INTEGRAL | FTZ | SAT},
    {"cvt", "Ass", 1 << F16X2 | 1 << BF16X2, convert_pair, .allowed = RN | RZ},
    {0},
};
