/* Elementary functions of complex numbers. Each part of a result is accurate by itself, and the
 * sign of a zero chooses the side of a branch cut. */
#include <math.h>

#include "jit/decompose/rules.h"

typedef struct parts {
  term x, y;
} parts;

static parts parts_of(term z) {
  return (parts){unary(REAL, z), unary(IMAG, z)};
}

static term joined(term x, term y) {
  return binary(COMPLEX, x, y);
}

/* An odd function that commutes with conj has f(iz) / i = swapped(f(swapped z)). */
static term swapped(term z) {
  return joined(unary(IMAG, z), unary(REAL, z));
}

static term modulus(term x, term y) {
  return unary(ABS, joined(x, y));
}

term complex_conj(term z) {
  return joined(unary(REAL, z), unary(NEGATE, unary(IMAG, z)));
}

/* z lies on an ellipse with foci -1 and 1, whose half axis A is the mean distance to them. Then
 * asin z = atan2(x, sqrt(A^2 - x^2)) + i acosh A, and this gives the root and the acosh. Of A - x
 * and A - 1, one is plain / 2 and the other is y^2 flat / 2; neither form cancels. */
static parts ellipse_of(parts z) {
  term x = unary(ABS, z.x), y = unary(ABS, z.y);
  term far = modulus(add(x, 1), y), near = modulus(sub(x, 1), y);
  term axis = mul(add(far, near), 0.5);
  term outer = add(far, add(x, 1)), inner = add(near, unary(ABS, sub(x, 1)));
  term plain = add(divide(square(y), outer), inner), flat = add(divide(1, outer), divide(1, inner));

  term past_focus = gt(x, 1), before_focus = lt(x, 1);
  term root = mul(choose(past_focus, y, 1),
                  unary(SQRT, mul(choose(past_focus, flat, plain), mul(add(axis, x), 0.5))));
  term factor = choose(before_focus, flat, plain), scale = choose(before_focus, y, 1);
  term minor_axis = mul(scale, unary(SQRT, mul(factor, mul(add(axis, 1), 0.5))));
  term excess = add(mul(square(scale), mul(factor, 0.5)), minor_axis);

  /* Far out, A is |z| and acosh A is log 2|z|. */
  term is_large = either(gt(x, square_limit(x)), gt(y, square_limit(x)));
  term half = modulus(mul(x, 0.5), mul(y, 0.5));
  term area = add(unary(LOG_PLUS_ONE, choose(is_large, half, excess)),
                  choose(is_large, like(x, 2 * M_LN2), 0));
  return (parts){choose(is_large, y, root), area};
}

term complex_asin_kernel(term z) {
  parts w = ellipse_of(parts_of(z));
  return joined(w.x, w.y);
}

term complex_asin(term z) {
  parts p = parts_of(z), w = ellipse_of(p);
  return joined(binary(ATAN2, p.x, w.x), times_sign_of(w.y, p.y));
}

term complex_acos(term z) {
  parts p = parts_of(z), w = ellipse_of(p);
  return joined(binary(ATAN2, w.x, p.x), times_sign_of(unary(NEGATE, w.y), p.y));
}

term complex_acosh(term z) {
  parts p = parts_of(z), w = ellipse_of(p);
  return joined(w.y, times_sign_of(binary(ATAN2, w.x, p.x), p.y));
}

term complex_asinh(term z) {
  return swapped(complex_asin(swapped(z)));
}

/* The real part is log(1 + 4x / |1 - z|^2) / 4, in which the 1 is lost beside the pole. */
term complex_atanh(term z) {
  parts p = parts_of(z);
  term x = unary(ABS, p.x), y = unary(ABS, p.y), gap = sub(1, x);
  term distance = modulus(mul(gap, 0.5), mul(y, 0.5)); /* half of it, which cannot overflow */
  term at_pole = lt(distance, 1 / square_limit(x));
  term usual = mul(unary(LOG_PLUS_ONE, divide(divide(x, distance), distance)), 0.25);
  term real = choose(at_pole, mul(sub(M_LN2, unary(LOG, y)), 0.5), usual);
  term imag = mul(binary(ATAN2, add(y, y), sub(mul(gap, add(1, x)), square(y))), 0.5);
  term is_large = either(gt(x, square_limit(x)), gt(y, square_limit(x)));
  return joined(times_sign_of(choose(eq(distance, INFINITY), 0, real), p.x),
                times_sign_of(choose(is_large, M_PI_2, imag), p.y));
}

term complex_atan(term z) {
  return swapped(complex_atanh(swapped(z)));
}

/* sinh x and cosh x, each as a product with `scale`. The factors stay finite for much longer. */
typedef struct hyperbolic {
  term sinh, cosh, scale;
} hyperbolic;

/* Near overflow, e^a is taken as the square of e^(a/2). */
static hyperbolic hyperbolic_of(term x) {
  term a = unary(ABS, x);
  term is_large = gt(a, EXP_LIMIT);
  term excess = unary(EXPONENTIAL_MINUS_ONE, choose(is_large, mul(a, 0.5), a));
  term e = add(excess, 1), half = mul(e, 0.5);
  term share = divide(mul(excess, 0.5), e); /* (1 - e^-a) / 2 */
  return (hyperbolic){.sinh =
                          times_sign_of(choose(is_large, half, add(mul(excess, 0.5), share)), x),
                      .cosh = choose(is_large, half, add(mul(excess, share), 1)),
                      .scale = choose(is_large, e, 1)};
}

/* scale * (a cos y + i b sin y), which stays real on the real axis even if b is infinite. */
static term turned(term a, term b, term scale, term y) {
  term imag = mul(mul(b, unary(SINE, y)), scale);
  return joined(mul(mul(a, unary(COSINE, y)), scale), choose(eq(y, 0), times_sign_of(y, b), imag));
}

term complex_cosh(term z) {
  hyperbolic h = hyperbolic_of(unary(REAL, z));
  return turned(h.cosh, h.sinh, h.scale, unary(IMAG, z));
}

term complex_sinh(term z) {
  hyperbolic h = hyperbolic_of(unary(REAL, z));
  return turned(h.sinh, h.cosh, h.scale, unary(IMAG, z));
}

term complex_exp2(term z) {
  term size = real_exp2(unary(REAL, z));
  return turned(size, size, like(size, 1), mul(unary(IMAG, z), M_LN2));
}

term complex_log2(term z) {
  parts w = parts_of(unary(LOG, z));
  return joined(mul(w.x, M_LOG2E), mul(w.y, M_LOG2E));
}
