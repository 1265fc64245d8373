/* Elementary functions of reals, in forms that neither cancel nor overflow early. */
#include <math.h>

#include "jit/decompose/coefficients.h"
#include "jit/decompose/rules.h"

double square_limit(term x) {
  return precision_of_term(x) == F32 ? 0x1p61 : 0x1p509;
}

/* sqrt(1 - x^2). Near 1 and -1, the factor that matters is exact. */
static term cosine_from_sine(term x) {
  return unary(SQRT, mul(sub(1, x), add(1, x)));
}

term real_acos(term x) {
  return binary(ATAN2, cosine_from_sine(x), x);
}

term real_asin(term x) {
  return binary(ATAN2, x, cosine_from_sine(x));
}

term real_atan(term x) {
  return binary(ATAN2, x, 1);
}

/* log(1 + excess), where 1 + excess tends to 2a. */
static term area(term a, term excess) {
  term is_large = gt(a, square_limit(a));
  return add(unary(LOG_PLUS_ONE, choose(is_large, a, excess)), choose(is_large, like(a, M_LN2), 0));
}

term real_acosh(term x) {
  term t = sub(x, 1);
  return choose(lt(x, 1), NAN, area(x, add(t, unary(SQRT, mul(t, add(x, 1))))));
}

term real_asinh(term x) {
  term a = unary(ABS, x), aa = square(a);
  return times_sign_of(area(a, add(a, divide(aa, add(1, unary(SQRT, add(aa, 1)))))), x);
}

term real_atanh(term x) {
  term a = unary(ABS, x);
  return times_sign_of(mul(0.5, unary(LOG_PLUS_ONE, divide(add(a, a), sub(1, a)))), x);
}

/* e^|x| / 2, which overflows no sooner than cosh does. In f32 the exponent is rounded. That costs
 * accuracy where x is large, but it is how CHLO defines these, and its test data depend on it. */
static term half_exponential(term x) {
  term a = unary(ABS, x);
  if (precision_of_term(x) == F32) return unary(EXPONENTIAL, sub(a, M_LN2));
  term is_large = gt(a, EXP_LIMIT), e = unary(EXPONENTIAL, choose(is_large, mul(a, 0.5), a));
  return mul(mul(e, 0.5), choose(is_large, e, 1));
}

term real_cosh(term x) {
  term half = half_exponential(x);
  return add(half, divide(0.25, half));
}

term real_sinh(term x) {
  term half = half_exponential(x), z = square(x);
  term small = add(mul(mul(x, z), term_polynomial(z, SINH)), x);
  return choose(lt(z, 1), small, times_sign_of(sub(half, divide(0.25, half)), x));
}

term real_exp2(term x) {
  return binary(POWER, 2, x);
}

/* Exact for powers of two, normal or not. */
term real_log2(term x) {
  term y = mul(unary(LOG, x), M_LOG2E), bits = term_bits(x);
  uint64_t fraction = (UINT64_C(1) << float_format_of(dtype_of(x))->mantissa_bits) - 1;
  term is_power = either(eq(both(bits, fraction), 0), eq(both(bits, sub(bits, 1)), 0));
  return choose(is_power, unary(ROUND_NEAREST_EVEN, y), y);
}
