/* All of these write x as n log 2 + r with |r| <= log(2)/2, so that e^x = 2^n e^r. */
#include "jit/codegen/maths/coefficients.h"
#include "jit/codegen/maths/maths.h"

typedef struct reduced {
  num r;
  num exponent; /* n + bias, in the low bits */
} reduced;

static reduced reduce(num x, int bias) {
  const double *ln2 = precision_of(x) == F32 ? LN2_F32 : LN2_F64;
  num shifted = mad(x, M_LOG2E, rounder(x) + bias);
  num n = sub(shifted, rounder(x) + bias);
  return (reduced){mad(n, -ln2[1], mad(n, -ln2[0], x)), as_bits(shifted)};
}

/* The float with this biased exponent. For 0 it is zero. */
static num power_of_two(num exponent) {
  return as_real(shift_left(exponent, fraction_bits(exponent)));
}

static num expm1_of_small(num r) {
  return mad(square(r), polynomial(r, EXPM1), r);
}

exp_parts exp_split(pair x) {
  reduced red = reduce(x.high, 2 * exponent_bias(x.high));
  return (exp_parts){expm1_of_small(x.low.value ? add(red.r, x.low) : red.r), red.exponent};
}

/* 2^n as a product of two normal floats, so that only the last multiplication can overflow or
 * round to a subnormal. At -exp_limit they are zero, so e^-inf never meets a slow subnormal. */
typedef struct factors {
  num first, second;
} factors;

static factors factors_of(num exponent) {
  num half = shift_right(exponent, 1);
  return (factors){power_of_two(half), power_of_two(sub(exponent, half))};
}

num exp_scale(exp_parts e, num y) {
  factors f = factors_of(e.exponent);
  return mul(mul(y, f.first), f.second);
}

num maths_exp(num x) {
  exp_parts e = exp_split((pair){.high = at_most(at_least(x, -exp_limit(x)), exp_limit(x))});
  factors f = factors_of(e.exponent);
  return mul(mad(e.excess, f.first, f.first), f.second);
}

num expm1_in_range(num x) {
  reduced red = reduce(x, exponent_bias(x));
  num scale = power_of_two(red.exponent);
  return mad(scale, expm1_of_small(red.r), sub(scale, 1));
}

/* Finds half of the result, because 2^n can overflow where e^x does not. */
num maths_expm1(num x) {
  double overflow = ceil((exponent_bias(x) + 1) * M_LN2);
  reduced red = reduce(at_most(at_least(x, -40), overflow), exponent_bias(x) - 1);
  num scale = power_of_two(red.exponent);
  num half = mad(scale, expm1_of_small(red.r), sub(scale, 0.5));
  return choose(lt(magnitude(x), 0x1p-60), x, add(half, half));
}

/* The last two divide anyway, so they take the exponential as a quotient too: e^r = (b + r) / b,
 * where b = r / (e^r - 1). That needs less than half the terms. */

/* e^x / (e^x + 1). Both sides are scaled up, so that only the quotient can be subnormal. */
num maths_logistic(num x) {
  int headroom = fraction_bits(x) + 3;
  int bias = exponent_bias(x) + headroom;
  reduced red = reduce(at_most(at_least(x, -bias * M_LN2), 40), bias);
  num z = square(red.r);
  num b = mad(z, polynomial(z, BERNOULLI), mad(red.r, -0.5, 1));
  num top = mul(power_of_two(red.exponent), add(b, red.r));
  return divide(top, mad(b, ldexp(1, headroom), top));
}

/* (e^2a - 1) / (e^2a + 1), with r and b halved. Errors in `top` fade as it grows, so an f32
 * needs only one part of log 2, and the quotient never passes 1. */
num maths_tanh(num x) {
  num a = at_most(magnitude(x), 20);
  num shifted = mad(a, 2 * M_LOG2E, rounder(x) + exponent_bias(x));
  num n = sub(shifted, rounder(x) + exponent_bias(x));
  num r = precision_of(x) == F32 ? mad(n, -M_LN2 / 2, a)
                                 : mad(n, -LN2_F64[1] / 2, mad(n, -LN2_F64[0] / 2, a));
  num z = square(r);
  num b = mad(z, polynomial(z, HALF_BERNOULLI), mad(r, -0.5, 0.5));
  num scale = power_of_two(as_bits(shifted));
  num top = mad(sub(scale, 1), b, mul(scale, r));
  return with_sign_of(divide(top, mad(b, 2, top)), x);
}
