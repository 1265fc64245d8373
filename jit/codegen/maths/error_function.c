#include "jit/codegen/maths/coefficients.h"
#include "jit/codegen/maths/maths.h"

/* e^(-a^2) (1 + p) / (1 + 7a/4), where p stays below 0.2, so that its errors matter little. The
 * exponential would magnify the rounding of a^2, so that is kept exact. */
static num erfc_of_magnitude(num x) {
  num a = at_most(magnitude(x), sqrt(exp_limit(x)));
  pair z = exact_product(a, a);
  exp_parts e = exp_split((pair){negative(z.high), negative(z.low)});
  num t = divide(a, add(a, 3));
  num p = mul(t, polynomial(t, ERFC));
  num top = add(add(mad(e.excess, p, p), e.excess), 1);
  return exp_scale(e, divide(top, mad(a, 1.75, 1)));
}

num maths_erfc(num x) {
  num tail = erfc_of_magnitude(x);
  return choose(lt(x, 0), sub(2, tail), tail);
}

/* In f32, one short polynomial for log erfc serves the whole range. */
num maths_erf(num x) {
  if (precision_of(x) == F32) {
    num a = at_most(magnitude(x), 4);
    num minus_a = negative(a);
    num log_erfc = mad(minus_a, polynomial(a, LOG_ERFC), minus_a);
    return with_sign_of(magnitude(expm1_in_range(log_erfc)), x);
  }
  num z = square(x);
  num near_zero = mad(x, polynomial(z, ERF), x);
  return choose(lt(z, 1), near_zero, with_sign_of(sub(1, erfc_of_magnitude(x)), x));
}

/* In terms of w = -log(1 - x^2), the function is nearly linear at first, and later nearly sqrt w.
 */
num maths_erf_inv(num x) {
  num a = magnitude(x);
  num gap = x.unit->target->has_fma ? mad(negative(a), a, 1) : mul(sub(1, a), add(1, a));
  num w = magnitude(log_of_normal(gap));
  num centre = mad(a, mad(w, polynomial(w, ERF_INV), 1 / M_2_SQRTPI - 1), a);
  num s = square_root(w);
  num tail = add(s, polynomial(s, ERF_INV_TAIL));
  num beyond = choose(eq(a, 1), like(x, INFINITY), NAN);
  return with_sign_of(choose(lt(a, 1), choose(lt(w, 4), centre, tail), beyond), x);
}
