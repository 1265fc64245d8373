/* All of these write x as 2^n (1 + f), with 1 + f between sqrt(1/2) and sqrt(2). Then
 * log(1 + f) = 2 atanh s, where s = f / (2 + f). */
#include "jit/codegen/maths/coefficients.h"
#include "jit/codegen/maths/maths.h"

typedef struct log_parts {
  num n, f;
} log_parts;

static const double *ln2_for(num x) {
  return precision_of(x) == F32 ? LN2_F32 : LN2_F64;
}

/* n, in the place of a float's exponent. */
static num exponent_field(num x) {
  num offset = sub(as_bits(x), as_bits(like(x, M_SQRT1_2)));
  return bit_and(offset, -(INT64_C(1) << fraction_bits(x)));
}

/* By way of 32 bits, which every target converts in vectors. */
static num field_to_real(num field) {
  int dropped = width_of(field) - 32;
  num top = dropped ? resize_unsigned(shift_right(field, dropped), 32) : field;
  return to_real(shift_right_signed(top, fraction_bits(field) - dropped), precision_of(field));
}

static log_parts split_normal(num x) {
  num field = exponent_field(x);
  return (log_parts){field_to_real(field), sub(as_real(sub(as_bits(x), field)), 1)};
}

static log_parts split(num x) {
  num is_subnormal = lt(x, smallest_normal(x));
  log_parts p = split_normal(choose(is_subnormal, mul(x, ldexp(1, fraction_bits(x))), x));
  p.n = sub(p.n, choose(is_subnormal, like(x, fraction_bits(x)), 0));
  return p;
}

/* As 2s = f - s f, the sum starts from the exact f, and the errors of s shrink by that factor. */
static num join(log_parts p) {
  num s = divide(p.f, add(p.f, 2));
  num z = square(s);
  num small = mad(s, mad(z, polynomial(z, ATANH), negative(p.f)), p.f);
  return mad(p.n, ln2_for(s)[0], mad(p.n, ln2_for(s)[1], small));
}

/* `usual`, unless x is not a positive, finite number. */
static num with_limits(num usual, num x) {
  num not_positive = choose(eq(x, 0), like(x, -INFINITY), NAN);
  return choose(le(x, 0), not_positive, choose(lt(x, INFINITY), usual, x));
}

num log_of_normal(num x) {
  return join(split_normal(x));
}

num maths_log(num x) {
  return with_limits(join(split(x)), x);
}

/* The rounded 1 + x only chooses n. Then f = x 2^-n + (2^-n - 1), where 2^-n is formed from four
 * times itself, which is always normal. */
num maths_log1p(num x) {
  num sum = add(x, 1);
  num field = exponent_field(sum);
  num scaled = as_real(sub(as_bits(x), field));
  num f = add(scaled, mad(as_real(sub(as_bits(like(x, 4)), field)), 0.25, -1));
  return choose(eq(x, 0), x, with_limits(join((log_parts){field_to_real(field), f}), sum));
}

static pair pair_quotient(num top, pair bottom) {
  num inverse = divide(1, bottom.high);
  num high = mul(top, inverse);
  pair back = exact_product(high, bottom.high);
  num rest = sub(sub(top, back.high), mad(high, bottom.low, back.low));
  return (pair){high, mul(rest, inverse)};
}

pair log_precise(num x) {
  log_parts p = split(x);
  pair s = pair_quotient(p.f, exact_sum(like(x, 2), p.f));
  pair z = pair_product(s, s);
  pair series = exact_sum(like(x, TWO_THIRDS[0]), mul(z.high, polynomial(z.high, ATANH_PRECISE)));
  series.low = add(series.low, TWO_THIRDS[1]);
  pair twice_s = {add(s.high, s.high), add(s.low, s.low)};
  pair small = pair_sum(twice_s, pair_product(pair_product(s, z), series));
  pair sum = pair_sum((pair){mul(p.n, LN2_F64[0]), mul(p.n, LN2_F64[1])}, small);
  return (pair){with_limits(sum.high, x), sum.low};
}
