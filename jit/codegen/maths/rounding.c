/* The functions whose results are exact. */
#include "jit/codegen/maths/flow.h"
#include "jit/codegen/maths/maths.h"
#include "jit/llvm/targets.h"

/* Without them, LLVM's rounding intrinsics call libm. */
static bool has_rounding_instructions(num x) {
  return !target_is_x86(x.unit->target) || target_has_feature(x.unit->target, "sse4.1");
}

num maths_round_even(num x) {
  if (has_rounding_instructions(x)) return intrinsic("llvm.roundeven", x);
  double all_whole = ldexp(1, fraction_bits(x));
  num a = magnitude(x);
  return with_sign_of(choose(lt(a, all_whole), sub(add(a, all_whole), all_whole), a), x);
}

num maths_floor(num x) {
  if (has_rounding_instructions(x)) return intrinsic("llvm.floor", x);
  num nearest = maths_round_even(x);
  return sub(nearest, choose(gt(nearest, x), like(x, 1), 0));
}

num maths_ceil(num x) {
  if (has_rounding_instructions(x)) return intrinsic("llvm.ceil", x);
  return negative(maths_floor(negative(x)));
}

/* Adding a whole half would carry the float just below one half up to 1. */
num maths_round_away(num x) {
  double nearly_half = 0.5 - ldexp(1, -fraction_bits(x) - 2);
  return with_sign_of(maths_floor(add(magnitude(x), nearly_half)), x);
}

/* A finite f64 that is not negative, as significand * 2^(exponent - 1075). */
typedef struct unpacked {
  num significand, exponent;
} unpacked;

static unpacked unpack(num a) {
  num exponent = at_least(shift_right(as_bits(a), 52), 1);
  return (unpacked){sub(as_bits(a), shift_left(sub(exponent, 1), 52)), exponent};
}

/* Long division of the significands, bringing down 11 bits at a time. */
static num remainder_of_any(const num *arguments) {
  num x = arguments[0];
  num a = magnitude(to_real(x, F64));
  num b = magnitude(to_real(arguments[1], F64));
  unpacked top = unpack(a);
  unpacked bottom = unpack(b);
  num divisor = at_least(bottom.significand, 1);
  num distance = at_least(sub(top.exponent, bottom.exponent), 0);

  repeat division = repeat_begin(x.unit);
  num rest = repeat_variable(&division, top.significand);
  num to_go = repeat_variable(&division, distance);
  num step = at_most(to_go, 11);
  rest = repeat_update(rest, integer_op(LLVMURem, shift_left(rest, step), divisor));
  to_go = repeat_update(to_go, sub(to_go, step));
  repeat_while(&division, gt(to_go, 0));

  num r = mul(mul(to_real(rest, F64), 0x1p-52), as_real(shift_left(bottom.exponent, 52)));
  r = choose(bit_and(lt(a, INFINITY), gt(b, 0)), choose(lt(a, b), a, r), NAN);
  return with_sign_of(to_real(r, precision_of(x)), x);
}

/* a - q b is exact for the nearest integer q, if q is small enough to be found by dividing. */
num maths_remainder(num x, num y) {
  num a = magnitude(x);
  num b = magnitude(y);
  num quotient = divide(a, b);
  pair multiple = exact_product(sub(add(quotient, rounder(x)), rounder(x)), b);
  num r = sub(sub(a, multiple.high), multiple.low);
  num usual = with_sign_of(choose(lt(r, 0), add(r, b), r), x);
  num is_usual = bit_and(lt(quotient, ldexp(1, fraction_bits(x) - 2)),
                         lt(add(a, b), ldexp(1, exponent_bias(x) - 1)));
  if (x.unit->flushes_subnormals) /* r is a multiple of b's last place, and must keep its sign */
    is_usual = bit_and(is_usual, ge(b, ldexp(smallest_normal(x), fraction_bits(x))));
  static const fallback any = {"remainder_of_any", 2, remainder_of_any};
  return fall_back(usual, bit_not(is_usual), &any, (num[]){x, y});
}

num maths_reduce_precision(num x, int exponent_width, int fraction_width) {
  num y = x;
  if (fraction_width < fraction_bits(x)) {
    int dropped = fraction_bits(x) - fraction_width;
    int64_t last_kept = INT64_C(1) << dropped;
    num ties_to_even = add(bit_and(shift_right(as_bits(x), dropped), 1), (last_kept >> 1) - 1);
    y = as_real(bit_and(add(as_bits(x), ties_to_even), -last_kept));
  }
  if (exponent_width < width_of(x) - 1 - fraction_bits(x)) {
    int bias = (1 << (exponent_width - 1)) - 1;
    num a = magnitude(y);
    num in_range = choose(lt(a, ldexp(1, 1 - bias)), 0, a);
    y = with_sign_of(choose(ge(a, ldexp(1, bias + 1)), INFINITY, in_range), x);
  }
  return choose(ne(x, x), fraction_width ? x : like(x, INFINITY), y); /* a NaN needs a fraction */
}
