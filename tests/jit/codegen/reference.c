#include "tests/jit/codegen/reference.h"

#include <float.h>
#include <math.h>

static long double logistic(long double x) {
  return 1 / (1 + expl(-x));
}

static long double rsqrt(long double x) {
  return 1 / sqrtl(x);
}

/* Newton's method: on erf, or in the tail on log erfc, which is nearly a parabola. */
static long double erf_inv(long double x) {
  long double a = fabsl(x);
  if (!(a < 1)) return a == 1 ? x * INFINITY : NAN;
  long double y = a < 0.5 ? a : sqrtl(-logl(1 - a));
  for (int i = 0; i < 6; i++) {
    long double slope = M_2_SQRTPIl * expl(-y * y);
    long double tail = erfcl(y);
    y += (a < 0.5 ? a - erfl(y) : logl(tail / (1 - a)) * tail) / slope;
  }
  return copysignl(y, x);
}

/* B(2), B(4) and so on. */
static const long double bernoulli[] = {1.0L / 6,  -1.0L / 30,     1.0L / 42, -1.0L / 30,
                                        5.0L / 66, -691.0L / 2730, 7.0L / 6,  -3617.0L / 510};
enum { SUMMED = 24 }; /* terms, before an asymptotic series takes over */

static long double digamma_tail(long double a) {
  long double sum = 0;
  for (int k = COUNT_OF(bernoulli); k; k--) sum = (sum + bernoulli[k - 1] / (2 * k)) / (a * a);
  return sum;
}

/* As the difference from its zero, so that nothing cancels there. */
static long double digamma(long double x) {
  if (x <= 0) return x == floorl(x) ? NAN : digamma(1 - x) - M_PIl / tanl(M_PIl * (x - rintl(x)));
  if (isinf(x)) return x;
  long double root = 0x1.762d86356be3fp+0, rest = 9.549995429965697e-17L, gap = x - root - rest;
  root += rest;
  long double a = x + SUMMED, b = root + SUMMED, sum = 0.5L / (a * b);
  for (int k = SUMMED; k--;) sum += 1 / ((x + k) * (root + k));
  return gap * sum + log1pl(gap / b) + (digamma_tail(b) - digamma_tail(a));
}

static long double zeta(long double s, long double q) {
  if (!(s > 1) || isnan(q)) return s == 1 ? INFINITY : NAN;
  if (q <= 0) {
    bool is_even = s / 2 == floorl(s / 2);
    if (s != floorl(s) || q == floorl(q)) return is_even ? INFINITY : NAN;
    long double sign = is_even ? 1 : -1;
    return zeta(s, q - floorl(q)) + sign * zeta(s, ceill(q) - q) - sign * zeta(s, 1 - q);
  }
  long double a = q + SUMMED, term = powl(a, 1 - s), sum = term / (s - 1) + term / (2 * a);
  for (int k = 1; k <= (int)COUNT_OF(bernoulli) && term > 0; k++) {
    term *= (s + (2 * k - 2)) * (k > 1 ? s + (2 * k - 3) : 1) / (a * a * (2 * k) * (2 * k - 1));
    sum += term * bernoulli[k - 1];
  }
  for (int k = SUMMED; k--;) sum += powl(q + k, -s);
  return sum;
}

static long double polygamma(long double n, long double x) {
  if (n < 0 || n != floorl(n)) return NAN;
  return n == 0 ? digamma(x) : powl(-1, n + 1) * tgammal(n + 1) * zeta(n + 1, x);
}

static long double bessel_i1e(long double x) {
  long double a = fabsl(x), sum = 0, term = a < 30 ? a / 2 * expl(-a) : 1 / sqrtl(2 * M_PIl * a);
  for (int k = 1; k < 60; k++) {
    sum += term;
    term *= a < 30 ? a * a / (4 * k * (k + 1)) : ((2 * k - 1) * (2 * k - 1) - 4) / (8 * k * a);
  }
  return copysignl(sum, x);
}

/* Below zero, these functions are differences, and have zeros between their poles. */

static long double lgamma_scale(long double x, long double y) {
  (void)y;
  return x < 0 ? fmaxl(1, lgammal(-x)) : 0;
}

static long double zeta_scale(long double s, long double q) {
  return q < 0 ? powl(fabsl(q - rintl(q)), -s) : 0;
}

static long double polygamma_scale(long double n, long double x) {
  if (n == 0) return x < 0 ? 1 + log1pl(-x) : 0;
  return tgammal(n + 1) * fmaxl(zeta_scale(n + 1, x), DBL_MIN / DBL_EPSILON); /* zeta underflows */
}

static long double digamma_scale(long double x, long double y) {
  (void)y;
  return polygamma_scale(0, x);
}

const maths_function maths_functions[] = {
    {OP_ATAN2, 2, 2, .binary = atan2l},
    {OP_CBRT, 1.5, 1.5, .unary = cbrtl},
    {OP_COSINE, 1.5, 1.5, .unary = cosl},
    {OP_ERF, 2, 1.5, .unary = erfl},
    {OP_ERF_INV, 2.5, 2.5, .unary = erf_inv},
    {OP_ERFC, 3, 3, .unary = erfcl},
    {OP_EXPONENTIAL, 1.5, 1.5, .unary = expl},
    {OP_EXPONENTIAL_MINUS_ONE, 2, 2, .unary = expm1l},
    {OP_LOG, 1.5, 1.5, .unary = logl},
    {OP_LOG_PLUS_ONE, 2, 2, .unary = log1pl},
    {OP_LOGISTIC, 2.5, 2.5, .unary = logistic},
    {OP_POWER, 1, 1.5, .binary = powl},
    {OP_REMAINDER, 0, 0, .binary = fmodl},
    {OP_RSQRT, 1.5, 1.5, .unary = rsqrt},
    {OP_SINE, 1.5, 1.5, .unary = sinl},
    {OP_TAN, 1, 2.5, .unary = tanl},
    {OP_TANH, 2.5, 3, .unary = tanhl},

    {OP_ACOS, 3, 3, .unary = acosl, .of_complex = cacosl, .complex_bound = 6},
    {OP_ACOSH, 3, 3, .unary = acoshl, .of_complex = cacoshl, .complex_bound = 6},
    {OP_ASIN, 3, 3, .unary = asinl, .of_complex = casinl, .complex_bound = 6},
    {OP_ASINH, 3, 3, .unary = asinhl, .of_complex = casinhl, .complex_bound = 6},
    {OP_ATAN, 2, 2, .unary = atanl, .of_complex = catanl, .complex_bound = 6},
    {OP_ATANH, 3, 3, .unary = atanhl, .of_complex = catanhl, .complex_bound = 6},
    {OP_BESSEL_I1E, 5, 5, .unary = bessel_i1e},
    {OP_COSH, 27, 3, .unary = coshl, .of_complex = ccoshl, .complex_bound = 6},
    {OP_DIGAMMA, 5, 6, .unary = digamma, .scale = digamma_scale},
    {OP_EXP2, 1, 1.5, .unary = exp2l},
    {OP_LGAMMA, 7, 8, .unary = lgammal, .scale = lgamma_scale},
    {OP_LOG2, 2.5, 2.5, .unary = log2l},
    {OP_POLYGAMMA, 6, 10, .binary = polygamma, .scale = polygamma_scale},
    {OP_SINH, 27, 3, .unary = sinhl, .of_complex = csinhl, .complex_bound = 6},
    {OP_ZETA, 1, 7, .binary = zeta, .scale = zeta_scale},
};

static double between(double low, double high) {
  return low + (high - low) * random_fraction();
}

static double random_sign(void) {
  return random_bits() & 1 ? 1 : -1;
}

/* Where e^x leaves the type's range. */
static double exp_range(kiln_dtype t) {
  return t == KILN_F64 ? 746 : 105;
}

double hardest_angle(kiln_dtype t) {
  return t == KILN_F32 ? 0x1.f37c8ap+95 : 0x1.6ac5b262ca1ffp+849;
}

scalar random_argument(kiln_dtype t) {
  double x = 0;
  switch (random_bits() % 8) {
  case 0:
  case 1: return random_bits() >> (64 - dtype_bits(t));
  case 2: x = between(0, 1); break;
  case 3: x = between(0, 4); break;
  case 4: x = exp2(between(-12, 30)); break;
  case 5: x = between(0, random_bits() & 1 ? exp_range(t) : sqrt(exp_range(t))); break;
  case 6: x = 1 + random_sign() * exp2(between(-dtype_bits(t), 0)); break;
  default: x = (double)(floor(exp2(between(0, 26))) * M_PI_2l); break;
  }
  return scalar_from_double(t, random_sign() * x);
}

/* Unrelated operands seldom give a result in range, or a quotient of moderate size. */
scalar random_partner(opcode code, kiln_dtype t, scalar first) {
  if (random_bits() & 1) return random_argument(t);
  double x = fabs(scalar_to_double(t, first));
  double y = code == OP_POWER ? between(0, exp_range(t)) / log(x)
                              : x * exp2(code == OP_ATAN2 ? between(-3, 3) : between(-60, 2));
  return scalar_from_double(t, random_sign() * y);
}

double error_in_ulp(kiln_dtype t, long double got, long double exact, long double scale) {
  if (isnan(exact) || isnan(got)) return isnan(exact) && isnan(got) ? 0 : INFINITY;
  if (!signbit(exact) != !signbit(got) && scale == 0) return INFINITY;
  const float_format *format = float_format_of(t);
  long double top = ldexpl(1, format->bias + 1);
  got = copysignl(fminl(fabsl(got), top), got);
  exact = copysignl(fminl(fabsl(exact), top), exact);
  int64_t exponent =
      min64(max64(ilogbl(fmaxl(fabsl(exact), scale)), 1 - format->bias), format->bias);
  return (double)ldexpl(fabsl(got - exact), format->mantissa_bits - (int)exponent);
}
