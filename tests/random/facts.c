/* Running error analysis. Its bounds are the tolerances of the test. */
#include "tests/random/generator.h"

double epsilon_of(kiln_dtype dtype) {
  return dtype == KILN_F32 ? 0x1p-23 : 0x1p-52;
}

double error_of(facts f) {
  return f.error + (f.relative_error > 0 ? f.relative_error * f.bound : 0);
}

bool satisfies(const value *v, need n) {
  facts f = v->facts;
  if (!is_inexact(v->dtype)) return true;
  if (is_exotic_float(v->dtype) && n == TAME) n = SMALL;
  switch (n) {
  case ANYTHING: return true;
  case EXACT: return error_of(f) == 0;
  case BITWISE: return f.bitwise;
  case TAME: return f.bound <= 64 && error_of(f) <= 1e-4;
  case SMALL: return f.integral && f.bound <= SMALL_BOUND && error_of(f) == 0;
  }
  return false;
}

bool is_accurate(facts f) {
  return error_of(f) <= 1e-3;
}

facts exactly(double number) {
  return (facts){fabs(number), .integral = number == floor(number), .bitwise = true};
}

facts either(facts a, facts b) {
  return (facts){fmax(a.bound, b.bound), fmax(a.error, b.error),
                 fmax(a.relative_error, b.relative_error), a.integral && b.integral,
                 a.bitwise && b.bitwise};
}

/* Each rounding may move each of the two evaluations by half an epsilon. Integers that the type
 * holds are never rounded. */
static facts rounded(kiln_dtype dtype, facts f, int64_t roundings) {
  if (f.integral && f.error == 0 && f.bound <= 2 / epsilon_of(dtype)) return f;
  double error = f.error + (double)roundings * epsilon_of(dtype) * (f.bound + f.error);
  return (facts){.bound = f.bound + error, .error = error};
}

facts sum_facts(kiln_dtype dtype, facts a, facts b) {
  facts sum = {a.bound + b.bound, error_of(a) + error_of(b), 0, a.integral && b.integral,
               a.bitwise && b.bitwise};
  return rounded(dtype, sum, 1);
}

facts product_facts(kiln_dtype dtype, facts a, facts b) {
  facts product = {a.bound * b.bound, a.bound * error_of(b) + b.bound * error_of(a), 0,
                   a.integral && b.integral, a.bitwise && b.bitwise};
  return rounded(dtype, product, 1);
}

facts total_facts(kiln_dtype dtype, facts term, int64_t count) {
  double n = (double)max64(count, 1);
  return rounded(dtype, (facts){n * term.bound, n * error_of(term), .integral = term.integral},
                 max64(count, 1));
}

facts converted_facts(const value *v, kiln_dtype to) {
  if (v->dtype == KILN_BOOL) return exactly(1);
  if (!is_inexact(v->dtype)) return exactly(ldexp(1, 8 * (int)kiln_dtype_size(v->dtype)));
  facts f = v->facts;
  if (f.bound > 1e30) return (facts){INFINITY, error_of(f) * 2, .integral = f.integral};
  if (to == KILN_F64 || v->dtype != KILN_F64 || (f.integral && f.bound <= 0x1p23)) return f;
  f.bound *= 1 + epsilon_of(to);
  if (error_of(f) > 0) f.error += epsilon_of(to) * f.bound;
  return f;
}
