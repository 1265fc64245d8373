#include "jit/codegen/maths/maths.h"

/* e^(y log a), where the exponent needs about ten more bits than the result. */
static num power_of_magnitude(num a, num y) {
  if (precision_of(a) == F32)
    return to_real(maths_exp(mul(to_real(y, F64), maths_log(to_real(a, F64)))), F32);
  pair logarithm = log_precise(a);
  pair product = exact_product(y, logarithm.high);
  num in_range = lt(magnitude(product.high), exp_limit(a));
  exp_parts e = exp_split((pair){at_most(at_least(product.high, -exp_limit(a)), exp_limit(a)),
                                 choose(in_range, mad(y, logarithm.low, product.low), 0)});
  return exp_scale(e, add(e.excess, 1));
}

static num is_whole(num x) {
  return eq(maths_round_even(x), x);
}

static num general_power(num x, num y) {
  num a = magnitude(x);
  num result = choose(bit_or(eq(a, 1), eq(y, 0)), 1, power_of_magnitude(a, y));
  num whole = is_whole(y);
  num odd = bit_and(whole, bit_not(is_whole(mul(y, 0.5))));
  result = flip_sign(result, choose(odd, sign_bit(x), 0));
  num has_no_real_power = bit_and(bit_and(lt(x, 0), gt(x, -INFINITY)), bit_not(whole));
  return choose(has_no_real_power, NAN, result);
}

num maths_pow(num x, num y) {
  LLVMValueRef constant = uniform_constant(y);
  LLVMBool inexact = false;
  double exponent = constant ? LLVMConstRealGetDouble(constant, &inexact) : NAN;
  if (exponent == 1) return x;
  if (exponent == 2) return square(x);
  if (exponent == 3) return mul(square(x), x);
  if (exponent == -1) return divide(1, x);
  if (exponent == 0.5) return choose(eq(x, -INFINITY), INFINITY, magnitude(square_root(x)));
  return general_power(x, y);
}

/* A float's bits are nearly its logarithm, so a third of them is within 4% of its cube root. */
static num estimate_cbrt(num a) {
  int dropped = width_of(a) - 32;
  num top = resize_unsigned(shift_right(as_bits(a), dropped), 32);
  double offset = ldexp(exponent_bias(a) * 2.0 / 3 - 0.033, fraction_bits(a) - dropped);
  num third = add(integer_op(LLVMUDiv, top, 3), floor(offset));
  return as_real(shift_left(resize_unsigned(third, width_of(a)), dropped));
}

/* Newton's method, in a form where nothing overflows. Each step doubles the correct bits. */
num maths_cbrt(num x) {
  num a = magnitude(x);
  num is_subnormal = lt(a, smallest_normal(a));
  num normal = choose(is_subnormal, mul(a, 0x1p54), a);
  num y = estimate_cbrt(normal);
  for (int bits = 5; bits < fraction_bits(x) + 4; bits *= 2)
    y = mad(sub(divide(normal, square(y)), y), 1.0 / 3, y);
  y = choose(is_subnormal, mul(y, 0x1p-18), y);
  return choose(bit_and(gt(a, 0), lt(a, INFINITY)), with_sign_of(y, x), x);
}
