/* Holds whole programs to the bounds of docs/numerics.md: decomposed functions, narrow floats and
 * complex numbers, and everything again with subnormals flushed. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "tests/jit/codegen/reference.h"
#include "tests/launcher/fixture.h"

static const double NARROW_BOUND = 0.51; /* the last rounding, and a few ULP of a wider type */

typedef struct trial {
  const maths_function *function;
  kiln_dtype dtype, part;
  bool flushes;
  int64_t count;
  void *arrays[3]; /* the operands, of which a unary function takes the first, and the result */
} trial;

static long double flushed(const trial *t, long double x) {
  bool is_subnormal = fabsl(x) < ldexpl(1, 1 - float_format_of(t->part)->bias);
  return t->flushes && is_subnormal ? copysignl(0, x) : x;
}

static long double number_at(const trial *t, int array, int64_t i) {
  return flushed(t, scalar_to_double(t->part, scalar_load(t->part, t->arrays[array], i)));
}

/* The first operand of these is an order: mostly small, and often whole. */
static scalar random_order(opcode code, kiln_dtype t) {
  double order = exp2(7 * random_fraction()) - (code == OP_POLYGAMMA);
  return scalar_from_double(t,
                            code == OP_POLYGAMMA || random_bits() & 1 ? floor(order / 4) : order);
}

static void draw(const trial *t) {
  opcode code = t->function->code;
  bool has_order = code == OP_POLYGAMMA || code == OP_ZETA;
  for (int64_t i = 0; i < t->count * (t->dtype == t->part ? 1 : 2); i++) {
    scalar x = random_argument(t->part);
    if (t->count == 1 << 16 && dtype_bits(t->part) == 16) x = (scalar)i;
    while (t->dtype != t->part && !isfinite(scalar_to_double(t->part, x)))
      x = random_argument(t->part);
    scalar_store(t->part, t->arrays[0], i, has_order ? random_order(code, t->part) : x);
    scalar_store(t->part, t->arrays[1], i, has_order ? x : random_partner(code, t->part, x));
  }
}

static void run(const trial *t) {
  const char *element = t->dtype == KILN_C64    ? "complex<f32>"
                        : t->dtype == KILN_C128 ? "complex<f64>"
                                                : kiln_dtype_name(t->dtype);
  char text[512];
  snprintf(
      text, sizeof text,
      "!t = tensor<%dx%s>\n"
      "func.func @main(%%x: !t, %%y: !t) -> !t {\n  %%z = \"%s\"%s -> !t\n  return %%z : !t\n}",
      (int)t->count, element, op_name(t->function->code),
      t->function->unary ? "(%x) : (!t)" : "(%x, %y) : (!t, !t)");
  kiln_type type = {t->dtype, 1, &t->count};
  kiln_tensor *inputs[] = {wrap(type, t->arrays[0]), wrap(type, t->arrays[1])};
  assert_ok(kiln_launch(compile(parse(text), NULL), CALL(inputs, TENSORS(wrap(type, t->arrays[2]))),
                        &err));
}

/* Where subnormals are flushed, a result near them may lose terms that were. */
static double error_of(const trial *t, long double got, long double exact, long double scale) {
  const float_format *format = float_format_of(t->part);
  if (t->flushes) scale = fmaxl(scale, ldexpl(1, 1 - format->bias + format->mantissa_bits));
  return error_in_ulp(t->part, got, flushed(t, exact), scale);
}

static double real_error(const trial *t, int64_t i) {
  const maths_function *f = t->function;
  long double x = number_at(t, 0, i), y = number_at(t, 1, i);
  return error_of(t, number_at(t, 2, i), f->unary ? f->unary(x) : f->binary(x, y),
                  f->scale ? f->scale(x, y) : 0);
}

static double complex_error(const trial *t, int64_t i) {
  long double complex exact = t->function->of_complex(
      __builtin_complex(number_at(t, 0, 2 * i), number_at(t, 0, 2 * i + 1)));
  return fmax(error_of(t, number_at(t, 2, 2 * i), creall(exact), 0),
              error_of(t, number_at(t, 2, 2 * i + 1), cimagl(exact), 0));
}

static double bound_of(const trial *t) {
  if (t->dtype == KILN_C128) return t->function->complex_bound;
  if (t->dtype == KILN_C64 || dtype_is_narrow_float(t->dtype)) return NARROW_BOUND;
  return t->dtype == KILN_F32 ? t->function->f32_bound : t->function->f64_bound;
}

/* Prints the largest error, and where it is if that is past the bound. */
static bool is_within_bound(const trial *t) {
  bool is_real = t->dtype == t->part;
  double worst = 0;
  int64_t at = 0;
  for (int64_t i = 0; i < t->count; i++) {
    double error = is_real ? real_error(t, i) : complex_error(t, i);
    if (error > worst) at = is_real ? i : 2 * i;
    worst = fmax(worst, error);
  }
  print_message("  %s in %s: %.2f ULP\n", op_name(t->function->code), kiln_dtype_name(t->dtype),
                worst);
  if (worst > bound_of(t))
    print_error("that is too much: %La at %La, %La\n", number_at(t, 2, at), number_at(t, 0, at),
                number_at(t, is_real, at + !is_real));
  return worst <= bound_of(t);
}

static bool passes(const maths_function *f, kiln_dtype dtype, bool flushes) {
  trial t = {f, dtype, dtype_part(dtype), flushes, .count = 1 << 10};
  if (is_full_test()) t.count = dtype_is_narrow_float(dtype) || f->scale ? 1 << 16 : 1 << 18;
  for (int i = 0; i < 3; i++) t.arrays[i] = test_malloc(t.count * kiln_dtype_size(dtype));
  draw(&t);
  run(&t);
  bool is_good = is_within_bound(&t);
  for (int i = 0; i < 3; i++) test_free(t.arrays[i]);
  return is_good;
}

static int count_failures(const maths_function *f, const char *flag, const kiln_dtype *types,
                          size_t count) {
  print_message("with %s:\n", flag);
  USE_CONTEXT(flag, "--no-cache");
  int failures = 0;
  for (size_t i = 0; i < count; i++)
    if (f->of_complex || !dtype_is_complex(types[i]))
      failures += !passes(f, types[i], strcmp(flag, "--flush-subnormals") == 0);
  return failures;
}

static void stays_within_its_bounds(void **state) {
  static const kiln_dtype types[] = {KILN_F32, KILN_F64, KILN_C128, KILN_C64, KILN_F16, KILN_BF16};
  const maths_function *f = *state;
  int failures = count_failures(f, "--target=host", types, COUNT_OF(types));
  failures += count_failures(f, "--flush-subnormals", types, 2);
#if defined(__x86_64__)
  if (f >= maths_functions + NUM_EMITTED_FUNCTIONS) /* without FMA */
    failures += count_failures(f, "--target=x86-64", types, 3);
#endif
  assert_int_equal(failures, 0);
}

int main(void) {
  struct CMUnitTest tests[NUM_MATHS_FUNCTIONS];
  for (size_t i = 0; i < COUNT_OF(tests); i++)
    tests[i] = (struct CMUnitTest){op_name(maths_functions[i].code), stays_within_its_bounds,
                                   set_up, tear_down, (void *)&maths_functions[i]};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
