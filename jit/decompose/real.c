/* Elementary functions of reals, in forms that neither cancel nor overflow early. */
#include <math.h>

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

/* Near overflow, e^a is taken as the square of e^(a/2). The compiler drops what is not used. */
hyperbolic hyperbolic_of(term x) {
  term a = unary(ABS, x);
  term is_large = gt(a, precision_of_term(x) == F32 ? 88 : 709);
  term excess = unary(EXPONENTIAL_MINUS_ONE, choose(is_large, mul(a, 0.5), a));
  term e = add(excess, 1), half = mul(e, 0.5);
  term share = divide(mul(excess, 0.5), e); /* (1 - e^-a) / 2 */
  return (hyperbolic){.sinh =
                          times_sign_of(choose(is_large, half, add(mul(excess, 0.5), share)), x),
                      .cosh = choose(is_large, half, add(mul(excess, share), 1)),
                      .scale = choose(is_large, e, 1)};
}

term real_cosh(term x) {
  hyperbolic h = hyperbolic_of(x);
  return mul(h.cosh, h.scale);
}

term real_sinh(term x) {
  hyperbolic h = hyperbolic_of(x);
  return mul(h.sinh, h.scale);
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
