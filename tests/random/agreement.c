/* Code compiled for CPUs agrees with the interpreter on random programs, and with itself on any
 * number of threads. */
#include <math.h>

#include "base/types.h"
#include "launcher/core/context.h"
#include "tests/base/check.h"
#include "tests/random/trial.h"

enum { DEFAULT_COUNT = 500, FULL_COUNT = 10000 };

/* The threaded context reuses the kernels of earlier programs, and the serial one does not. */
static kiln_status open_context(const char *flag, bool is_serial, kiln_context **out,
                                kiln_error *err) {
  const char *settings[] = {flag, is_serial ? "--no-cache" : "--no-disk-cache", "--threads=1"};
  kiln_context_options options = {sizeof options, settings, .num_flags = is_serial ? 3 : 2};
  return kiln_context_create(&options, out, err);
}

static bool runs_here(const char *flag) {
  static const char nothing[] = "func.func @main() {\n  return\n}";
  kiln_context *context;
  kiln_program *empty;
  kiln_executable *executable;
  assert_ok(open_context(flag, true, &context, &err));
  assert_ok(kiln_program_create(context, nothing, strlen(nothing), NULL, &empty, &err));
  bool runs = kiln_compile(empty, NULL, &executable, NULL) == KILN_OK;
  kiln_executable_release(executable);
  kiln_program_release(empty);
  kiln_context_release(context);
  return runs;
}

/* A target that this CPU cannot run is replaced by the host, so that a seed means the same target
 * wherever that exists. */
static machine open_machine(const char *flag) {
  machine m = {.flag = flag};
  if (!runs_here(flag)) {
    print_message("%s does not run here\n", flag);
    m.flag = "--target=host";
  }
  assert_ok(open_context(m.flag, false, &m.threaded, &err));
  assert_ok(open_context(m.flag, true, &m.serial, &err));
  return m;
}

/* The loops and tiles of another processor, in this one's instructions. LLVM splits the vectors. */
static machine open_lookalike(const char *description, int vector_bytes, int vector_registers) {
  machine m = open_machine("--target=host");
  m.flag = description;
  m.threaded->target.vector_bytes = m.serial->target.vector_bytes = vector_bytes;
  m.threaded->target.vector_registers = m.serial->target.vector_registers = vector_registers;
  return m;
}

static void assert_agreement(machine *machines, size_t count, seeds range) {
  int failures = count_disagreements(machines, count, range);
  for (size_t i = 0; i < count; i++) {
    kiln_context_release(machines[i].threaded);
    kiln_context_release(machines[i].serial);
  }
  assert_int_equal(failures, 0);
}

/* Small programs would seldom have a hasty kernel of their own accord. */
TEST(hasty_code_agrees_with_the_interpreter) {
  machine hasty = open_machine("--haste=all");
  assert_agreement(&hasty, 1, seeds_to_try(DEFAULT_COUNT / 4, FULL_COUNT / 4));
}

TEST(compiled_code_agrees_with_the_interpreter) {
  machine machines[] = {open_machine("--target=host"),
                        open_machine("--target=x86-64"),
                        open_machine("--target=x86-64-v3"),
                        open_machine("--target=x86-64-v4"),
                        open_lookalike("the registers of AVX-512", 64, 32),
                        open_lookalike("the registers of NEON", 16, 32)};
  assert_agreement(machines, COUNT_OF(machines), seeds_to_try(DEFAULT_COUNT, FULL_COUNT));
}

TEST(programs_compile_for_processors_that_may_be_absent) {
  kiln_context *context;
  assert_ok(open_context("--target=host", false, &context, &err));
  seeds range = seeds_to_try(DEFAULT_COUNT, FULL_COUNT);
  for (uint64_t seed = range.first; seed - range.first < range.count / 4; seed++) {
    program p = program_generate(options_for(seed));
    kiln_program *parsed;
    char *assembly;
    assert_ok(kiln_program_create(context, p.text, strlen(p.text), NULL, &parsed, &err));
    assert_ok(kiln_emit(parsed, NULL, seed % 2 ? "aarch64" : "x86-64-v4", "asm", &assembly, &err));
    kiln_text_release(assembly);
    kiln_program_release(parsed);
    program_free(&p);
  }
  kiln_context_release(context);
}

/* The comparison can fail, and the tolerances are tight enough to show an error of 0.02. */
TEST(a_wrong_element_is_noticed) {
  kiln_context *context;
  assert_ok(open_context("--target=host", false, &context, &err));
  for (uint64_t seed = 0; seed < 30; seed++) {
    program p = program_generate((program_options){.seed = seed});
    outcome right, wrong;
    assert_ok(execute(&p, (execution){context, true, .seed = seed}, &right, &err));
    assert_ok(execute(&p, (execution){context, true, .seed = seed}, &wrong, &err));
    kiln_error err;
    assert_true(outcomes_agree(&p, &wrong, &right, &err));
    const value *v = p.results[0];
    if (bytes_of(v)) {
      double x = dtype_is_float(v->dtype) ? float_at(v, right.results[0], 0) : 0;
      double spoilt = isfinite(x) ? x + 0.02 + fabs(x) * 1e-6 : 0;
      if (v->dtype == KILN_F32) *(float *)wrong.results[0] = (float)spoilt;
      if (v->dtype == KILN_F64) *(double *)wrong.results[0] = spoilt;
      if (!dtype_is_float(v->dtype)) *(char *)wrong.results[0] ^= 1;
      assert_false(outcomes_agree(&p, &wrong, &right, &err));
    }
    outcome_free(&right);
    outcome_free(&wrong);
    program_free(&p);
  }
  kiln_context_release(context);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_wrong_element_is_noticed),
      cmocka_unit_test(compiled_code_agrees_with_the_interpreter),
      cmocka_unit_test(hasty_code_agrees_with_the_interpreter),
      cmocka_unit_test(programs_compile_for_processors_that_may_be_absent),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
