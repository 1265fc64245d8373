/* The gamma function's family, and a Bessel function. Every element takes the same path: a fixed
 * number of steps of a recurrence, each applied where it is wanted, and then a polynomial. */
#include <math.h>

#include "base/numbers.h"
#include "jit/decompose/coefficients.h"
#include "jit/decompose/rules.h"

static const double ASYMPTOTIC = 5.5; /* where the series in 1 / a take over */

static term is_whole(term x) {
  return eq(x, unary(FLOOR, x));
}

/* The distance from the nearest integer, with its sign. It is exact. */
static term fraction_of(term x) {
  return sub(x, unary(ROUND_NEAREST_EVEN, x));
}

/* sin(pi r) / pi, where |r| <= 1/2. */
static term sine_over_pi(term r) {
  term z = square(r);
  return add(mul(mul(r, z), term_polynomial(z, SINC)), r);
}

/* Gamma(a + 1) = a Gamma(a) leads to 2 + t, so both zeros of lgamma keep their relative accuracy.
 */
static term lgamma_of_positive(term a) {
  term n = unary(ROUND_NEAREST_EVEN, a), t = sub(a, n);
  term product = choose(eq(n, 0), add(square(a), a), choose(eq(n, 1), a, 1));
  for (int k = 2; k < ASYMPTOTIC - 1; k++) product = mul(product, choose(gt(n, k), add(t, k), 1));
  term is_large = ge(a, ASYMPTOTIC);
  term logarithm = unary(LOG, choose(is_large, a, product));
  term steps = choose(lt(n, 2), unary(NEGATE, logarithm), logarithm);
  term small = add(mul(t, term_polynomial(t, LGAMMA)), steps);

  term r = divide(1, a);
  term rest = add(mul(r, term_polynomial(square(r), STIRLING)), (logl(2 * M_PIl) - 1) / 2);
  return choose(is_large, add(mul(sub(a, 0.5), sub(logarithm, 1)), rest), small);
}

/* Gamma(x) Gamma(1 - x) = pi / sin(pi x). Near zero, Gamma(x) is 1 / x on both sides. */
term special_lgamma(term x) {
  term a = unary(ABS, x), usual = lgamma_of_positive(a);
  term sine = sine_over_pi(unary(ABS, fraction_of(x)));
  term reflected = unary(NEGATE, add(unary(LOG, mul(a, sine)), usual));
  term negative = choose(is_whole(x), INFINITY, reflected);
  return choose(lt(x, -0x1p-60), negative, usual);
}

/* digamma(a + 1) = digamma(a) + 1 / a leads to between 1 and 2, where the zero is factored out. */
static term digamma_of_positive(term a) {
  const double *root = precision_of_term(a) == F32 ? DIGAMMA_ROOT_F32 : DIGAMMA_ROOT_F64;
  term n = unary(FLOOR, a), b = add(sub(a, n), 1);
  term sum = divide(mul(sub(sub(b, root[0]), root[1]), term_polynomial(b, DIGAMMA)), b);
  term top = choose(eq(n, 0), like(a, -1), 0);
  term bottom = choose(eq(n, 0), a, 1);
  for (int k = 1; k < ASYMPTOTIC - 1; k++) { /* the reciprocals are added as one fraction */
    term wanted = gt(n, k), step = choose(wanted, sub(a, k), 1);
    top = add(mul(top, step), choose(wanted, bottom, 0));
    bottom = mul(bottom, step);
  }
  term r = divide(1, a);
  term tail = mul(r, add(mul(r, term_polynomial(square(r), DIGAMMA_TAIL)), 0.5));
  return choose(ge(a, ASYMPTOTIC), sub(unary(LOG, a), tail), add(sum, divide(top, bottom)));
}

/* digamma(x) = digamma(1 - x) - pi cot(pi x). At a pole it has no sign, and is NaN. */
term special_digamma(term x) {
  term reflects = le(x, 0), r = fraction_of(x);
  term usual = digamma_of_positive(choose(reflects, sub(1, x), x));
  term cosine = mul(sine_over_pi(sub(0.5, unary(ABS, r))), M_PI);
  term reflected = choose(eq(r, 0), NAN, sub(usual, divide(cosine, sine_over_pi(r))));
  return choose(reflects, reflected, usual);
}

/* (q + k)^-s, made up for the rounding of q + k, which s would magnify. */
static term shifted_power(term s, term q, int k) {
  term a = add(q, k), power = binary(POWER, a, unary(NEGATE, s));
  if (!k) return power;
  term lost = choose(gt(q, k), sub(k, sub(a, q)), sub(q, sub(a, k)));
  return choose(gt(power, 0), sub(power, mul(power, divide(mul(s, lost), a))), power);
}

/* For q > 0, in f64: the first few terms, and the Euler-Maclaurin formula for the others. */
static term zeta_series(term s, term q, precision wanted) {
  int direct = wanted == F32 ? 4 : 8;
  int corrections = wanted == F32 ? 6 : COUNT_OF(EULER_MACLAURIN);
  term a = add(q, direct), r = divide(1, a), rr = square(r);
  term series = like(a, EULER_MACLAURIN[corrections - 1]);
  for (int k = corrections - 1; k; k--)
    series =
        add(mul(series, mul(mul(add(s, 2 * k - 1), add(s, 2 * k)), rr)), EULER_MACLAURIN[k - 1]);
  term weight = add(divide(1, sub(s, 1)), mul(r, add(mul(mul(s, r), series), 0.5)));
  term power = shifted_power(sub(s, 1), q, direct);
  term sum = choose(eq(power, 0), 0, mul(power, weight));
  for (int k = direct; k--;) sum = add(sum, shifted_power(s, q, k));
  return sum;
}

static term is_even(term x) {
  return is_whole(mul(x, 0.5));
}

/* Adds the terms in which q + k is negative, where s is whole. They are seldom there, and cost
 * twice as much as all the others, so they are computed only if some element has them. */
static term with_negative_terms(term sum, term s, term q, precision wanted) {
  ir_builder *b = s.builder;
  term any = term_reduce(OP_OR, lt(q, 0), dims_except(b, type_of(q).rank, -1));
  ir_region arms[2];
  ir_begin_region(b, NULL, 0);
  term sign = choose(is_even(s), like(s, 1), -1);
  /* The sum began at a rounded q - floor q, and its first term matters most. */
  term whole = unary(FLOOR, q), first = sub(q, whole), lost = sub(q, add(first, whole));
  term all = mul(sum, sub(1, divide(mul(s, lost), first)));
  all = add(all, mul(sign, zeta_series(s, sub(unary(CEIL, q), q), wanted)));
  all = choose(lt(q, 0), sub(all, mul(sign, zeta_series(s, sub(1, q), wanted))), sum);
  arms[0] = ir_end_region(b, &all.value, 1);
  ir_begin_region(b, NULL, 0);
  arms[1] = ir_end_region(b, &sum.value, 1);
  return term_emit(
      b, (ir_op){.code = OP_IF, IR_OPERANDS(any.value), .num_regions = 2, .regions = arms});
}

/* The sum of (q + k)^-s over all k >= 0, in f64. An f32 power is computed in f64 anyway. */
static term hurwitz_zeta(term s, term q, precision wanted) {
  term first_positive = choose(lt(q, 0), sub(q, unary(FLOOR, q)), q);
  term sum = with_negative_terms(zeta_series(s, first_positive, wanted), s, q, wanted);
  term at_pole = choose(is_even(s), like(s, INFINITY), NAN);
  term reflected = choose(is_whole(s), choose(is_whole(q), at_pole, sum), NAN);
  return choose(gt(s, 1), choose(le(q, 0), reflected, sum),
                choose(eq(s, 1), like(s, INFINITY), NAN));
}

term special_zeta(term s, term q) {
  term sum =
      hurwitz_zeta(term_convert(s, KILN_F64), term_convert(q, KILN_F64), precision_of_term(q));
  return term_convert(sum, dtype_of(q));
}

/* (-1)^(n + 1) n! in f64, for whole n >= 0. An index past the table finds its last entry. */
static term signed_factorial(term n) {
  double values[172];
  long double product = -1;
  for (int k = 0; k < (int)COUNT_OF(values); k++) {
    values[k] = (double)product;
    product *= -(k + 1);
  }
  kiln_type type = {KILN_F64, 1, (int64_t[]){COUNT_OF(values)}};
  ir_value *entries = ir_emit_constant(n.builder, type, values, false);
  ir_indexing by_element = {.collapsed_dims = IR_LIST(0),
                            .index_map = IR_LIST(0),
                            .index_vector_dim = type_of(n).rank,
                            .slice_sizes = IR_LIST(1)};
  return term_emit(n.builder, (ir_op){.code = OP_GATHER,
                                      IR_OPERANDS(entries, term_convert(n, KILN_I32).value),
                                      .indexing = by_element});
}

term special_polygamma(term n, term x) {
  term s = add(term_convert(n, KILN_F64), 1);
  term zeta = hurwitz_zeta(s, term_convert(x, KILN_F64), precision_of_term(x));
  term derivative = term_convert(mul(signed_factorial(n), zeta), dtype_of(x));
  return choose(eq(n, 0), special_digamma(x), choose(both(gt(n, 0), is_whole(n)), derivative, NAN));
}

term special_bessel_i1e(term x) {
  term a = unary(ABS, x);
  term small =
      mul(mul(a, term_polynomial(square(a), BESSEL_I1)), unary(EXPONENTIAL, unary(NEGATE, a)));
  term large = divide(term_polynomial(divide(1, a), BESSEL_I1_TAIL), unary(SQRT, a));
  return times_sign_of(choose(gt(a, 8), large, small), x);
}
