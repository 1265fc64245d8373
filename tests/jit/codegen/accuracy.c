/* Holds the emitter's maths functions to the bounds of docs/numerics.md, on every target. */
#include <math.h>

#include "tests/jit/codegen/reference.h"

typedef struct samples {
  size_t count;
  scalar *operands[MAX_OPERANDS], *results, *scalar_results;
  long double *exact;
} samples;

static void draw(samples *s, const maths_function *f, kiln_dtype t) {
  for (size_t i = 0; i < s->count; i++) {
    s->operands[0][i] = i ? random_argument(t) : scalar_from_double(t, hardest_angle(t));
    s->operands[1][i] = random_partner(f->code, t, s->operands[0][i]);
    double x = scalar_to_double(t, s->operands[0][i]);
    double y = scalar_to_double(t, s->operands[1][i]);
    s->exact[i] = f->unary ? f->unary(x) : f->binary(x, y);
  }
}

/* Returns the largest error. A vector must give the bits that a scalar does. */
static double check_on(const target *on, const maths_function *f, kiln_dtype t, samples *s) {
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
    double error = error_in_ulp(t, scalar_to_double(t, got), s->exact[i], 0);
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
  const maths_function *f = *state;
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
  struct CMUnitTest tests[NUM_EMITTED_FUNCTIONS];
  for (size_t i = 0; i < COUNT_OF(tests); i++)
    tests[i] = (struct CMUnitTest){.name = op_name(maths_functions[i].code),
                                   .test_func = stays_within_its_bound,
                                   .initial_state = (void *)&maths_functions[i]};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
