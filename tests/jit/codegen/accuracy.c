/* Holds the maths functions to the bounds of docs/numerics.md, against libm in long double. */
#include <math.h>

#include "tests/jit/codegen/harness.h"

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

typedef struct function {
  opcode code;
  double f32_bound, f64_bound; /* in ULP */
  long double (*unary)(long double);
  long double (*binary)(long double, long double);
} function;

static const function functions[] = {
    {OP_ATAN2, 2, 2, NULL, atan2l},          {OP_CBRT, 1.5, 1.5, cbrtl, NULL},
    {OP_COSINE, 1.5, 1.5, cosl, NULL},       {OP_ERF, 2, 1.5, erfl, NULL},
    {OP_ERF_INV, 2.5, 2.5, erf_inv, NULL},   {OP_ERFC, 3, 3, erfcl, NULL},
    {OP_EXPONENTIAL, 1.5, 1.5, expl, NULL},  {OP_EXPONENTIAL_MINUS_ONE, 2, 2, expm1l, NULL},
    {OP_LOG, 1.5, 1.5, logl, NULL},          {OP_LOG_PLUS_ONE, 2, 2, log1pl, NULL},
    {OP_LOGISTIC, 2.5, 2.5, logistic, NULL}, {OP_POWER, 1, 1.5, NULL, powl},
    {OP_REMAINDER, 0, 0, NULL, fmodl},       {OP_RSQRT, 1.5, 1.5, rsqrt, NULL},
    {OP_SINE, 1.5, 1.5, sinl, NULL},         {OP_TAN, 1, 2.5, tanl, NULL},
    {OP_TANH, 2.5, 3, tanhl, NULL},
};

static double between(double low, double high) {
  return low + (high - low) * random_fraction();
}

static double random_sign(void) {
  return random_bits() & 1 ? 1 : -1;
}

/* Where e^x leaves the type's range. */
static double exp_range(kiln_dtype t) {
  return t == KILN_F32 ? 105 : 746;
}

/* The floats that come closest to a multiple of pi/2. */
static double hardest_angle(kiln_dtype t) {
  return t == KILN_F32 ? 0x1.f37c8ap+95 : 0x1.6ac5b262ca1ffp+849;
}

static scalar random_argument(kiln_dtype t) {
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
static scalar random_partner(opcode code, kiln_dtype t, scalar first) {
  if (random_bits() & 1) return random_argument(t);
  double x = fabs(scalar_to_double(t, first));
  double y = code == OP_POWER ? between(0, exp_range(t)) / log(x)
                              : x * exp2(code == OP_ATAN2 ? between(-3, 3) : between(-60, 2));
  return scalar_from_double(t, random_sign() * y);
}

/* A ULP is the spacing of floats at the exact value. Infinity counts as the float after the last.
 */
static double error_in_ulp(kiln_dtype t, scalar result, long double exact) {
  long double got = scalar_to_double(t, result);
  if (isnan(exact) || isnan(got)) return isnan(exact) && isnan(got) ? 0 : INFINITY;
  if (!signbit(exact) != !signbit(got)) return INFINITY;
  int digits = t == KILN_F32 ? 24 : 53;
  int top = t == KILN_F32 ? 128 : 1024;
  got = fminl(fabsl(got), ldexpl(1, top));
  exact = fminl(fabsl(exact), ldexpl(1, top));
  int exponent = (int)min64(max64(ilogbl(exact), 2 - top), top - 1);
  return (double)ldexpl(fabsl(got - exact), digits - 1 - exponent);
}

typedef struct samples {
  size_t count;
  scalar *operands[MAX_OPERANDS], *results, *scalar_results;
  long double *exact;
} samples;

static void draw(samples *s, const function *f, kiln_dtype t) {
  for (size_t i = 0; i < s->count; i++) {
    s->operands[0][i] = i ? random_argument(t) : scalar_from_double(t, hardest_angle(t));
    s->operands[1][i] = random_partner(f->code, t, s->operands[0][i]);
    double x = scalar_to_double(t, s->operands[0][i]);
    double y = scalar_to_double(t, s->operands[1][i]);
    s->exact[i] = f->unary ? f->unary(x) : f->binary(x, y);
  }
}

/* Returns the largest error. A vector must give the bits that a scalar does. */
static double check_on(const target *on, const function *f, kiln_dtype t, samples *s) {
  op_case c = {.op = {.code = f->code, .operand = t, .result = t}, .target = on, .lanes = 1};
  case_run(&c, s->operands, s->scalar_results, s->count);
  c.lanes = 8;
  case_run(&c, s->operands, s->results, s->count);
  double worst = 0;
  size_t at = 0;
  for (size_t i = 0; i < s->count; i++) {
    scalar got = s->results[i];
    if (got != s->scalar_results[i] && !(is_nan(t, got) && is_nan(t, s->scalar_results[i])))
      fail_msg("%s differs from a scalar at %a", case_name(&c),
               scalar_to_double(t, s->operands[0][i]));
    double error = error_in_ulp(t, got, s->exact[i]);
    if (error > worst) at = i;
    worst = fmax(worst, error);
  }
  if (worst > (t == KILN_F32 ? f->f32_bound : f->f64_bound))
    fail_msg("%s is %.2f ULP off at %a, %a: %a for %La", case_name(&c), worst,
             scalar_to_double(t, s->operands[0][at]), scalar_to_double(t, s->operands[1][at]),
             scalar_to_double(t, s->results[at]), s->exact[at]);
  return worst;
}

static void stays_within_its_bound(void **state) {
  const function *f = *state;
  size_t count = is_full_test() ? 1 << 21 : 1 << 14;
  scalar *memory = test_calloc(4 * count, sizeof(scalar));
  samples s = {count,
               {memory, memory + count},
               memory + 2 * count,
               memory + 3 * count,
               test_calloc(count, sizeof(long double))};
  target targets[MAX_TARGETS];
  int num_targets = runnable_targets(targets);
  for (kiln_dtype t = KILN_F32; t <= KILN_F64; t++) {
    draw(&s, f, t);
    double worst[2] = {0, 0};
    for (const target *on = targets; on < targets + num_targets; on++)
      worst[on->has_fma] = fmax(worst[on->has_fma], check_on(on, f, t, &s));
    print_message("%s in %s: %.2f ULP with FMA, %.2f without\n", op_name(f->code),
                  kiln_dtype_name(t), worst[1], worst[0]);
  }
  test_free(s.exact);
  test_free(memory);
}

int main(void) {
  struct CMUnitTest tests[COUNT_OF(functions)];
  for (size_t i = 0; i < COUNT_OF(functions); i++)
    tests[i] = (struct CMUnitTest){.name = op_name(functions[i].code),
                                   .test_func = stays_within_its_bound,
                                   .initial_state = (void *)&functions[i]};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
