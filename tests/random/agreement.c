/* Compiled code agrees with the interpreter on random programs, and with itself on any number of
 * threads. Integers must be equal. Floats must be within the error that the generator derived for
 * them, which for most is none.
 *
 * KILN_RANDOM_SEED is the first seed and KILN_RANDOM_COUNT the number of programs. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/types.h"
#include "launcher/core/context.h"
#include "tests/base/check.h"
#include "tests/random/execution.h"

enum { DEFAULT_COUNT = 500, FULL_COUNT = 10000, MAX_FAILURES = 10 };

/* One target, with the default number of threads and with one. */
typedef struct machine {
  const char *flag;
  kiln_context *threaded, *serial;
} machine;

/* An index counts the parts of complex numbers. */
static uint64_t bits_at(const value *v, const void *data, int64_t i) {
  uint64_t bits = 0;
  size_t size = kiln_dtype_size(dtype_part(v->dtype));
  memcpy(&bits, (const char *)data + i * size, size);
  return v->dtype == KILN_BOOL ? bits != 0 : bits;
}

static double float_at(const value *v, const void *data, int64_t i) {
  return scalar_to_double(dtype_part(v->dtype), bits_at(v, data, i));
}

static program_options options_for(uint64_t seed) {
  return (program_options){.seed = seed, .is_exotic = seed % 5 < 2};
}

static bool agree_at(const value *v, const void *actual, const void *expected, int64_t i) {
  if (bits_at(v, actual, i) == bits_at(v, expected, i)) return true;
  if (!dtype_is_float(dtype_part(v->dtype)) || v->facts.bitwise) return false;
  double x = float_at(v, actual, i), y = float_at(v, expected, i);
  if (!isfinite(x) || !isfinite(y)) return isnan(x) && isnan(y);
  return fabs(x - y) <= v->facts.error + v->facts.relative_error * fabs(y);
}

static void describe(const value *v, const void *actual, const void *expected, int64_t i,
                     kiln_error *err) {
  size_t length = (size_t)snprintf(err->message, sizeof err->message,
                                   "%s : %s, element %" PRId64 ": ", v->name, v->type, i);
  char *rest = err->message + length;
  if (dtype_is_float(dtype_part(v->dtype)))
    snprintf(rest, sizeof err->message - length, "%.17g compiled, %.17g interpreted, within %.3g",
             float_at(v, actual, i), float_at(v, expected, i),
             v->facts.error + v->facts.relative_error * fabs(float_at(v, expected, i)));
  else
    snprintf(rest, sizeof err->message - length,
             "0x%" PRIx64 " compiled, 0x%" PRIx64 " interpreted", bits_at(v, actual, i),
             bits_at(v, expected, i));
}

static bool agree(const program *p, const outcome *actual, const outcome *expected,
                  kiln_error *err) {
  for (int r = 0; r < p->num_results; r++) {
    int64_t count = elements_of(p->results[r]->shape) << dtype_is_complex(p->results[r]->dtype);
    for (int64_t i = 0; i < count; i++) {
      if (agree_at(p->results[r], actual->results[r], expected->results[r], i)) continue;
      describe(p->results[r], actual->results[r], expected->results[r], i, err);
      return false;
    }
  }
  return true;
}

static bool have_equal_bits(const program *p, const outcome *a, const outcome *b, kiln_error *err) {
  for (int r = 0; r < p->num_results; r++) {
    if (memcmp(a->results[r], b->results[r], bytes_of(p->results[r])) == 0) continue;
    snprintf(err->message, sizeof err->message, "%s changes with --threads=1", p->results[r]->name);
    return false;
  }
  return true;
}

static bool passes(const machine *m, const program *p, uint64_t seed, kiln_error *err) {
  outcome expected = {0}, actual = {0}, serial = {0};
  bool ok = execute(p, (execution){m->threaded, true, seed}, &expected, err) == KILN_OK &&
            execute(p, (execution){m->threaded, false, seed}, &actual, err) == KILN_OK &&
            agree(p, &actual, &expected, err);
  /* Small programs seldom reach the thread pool. */
  if (ok && (p->is_large || seed % 7 == 0))
    ok = execute(p, (execution){m->serial, false, seed}, &serial, err) == KILN_OK &&
         have_equal_bits(p, &actual, &serial, err);
  outcome_free(&expected);
  outcome_free(&actual);
  outcome_free(&serial);
  return ok;
}

typedef struct path {
  char text[512];
} path;

/* Each program is saved before it runs, so that a crash leaves it behind too. */
static path save(const program *p, const machine *m, uint64_t seed) {
  const char *folder = getenv("TMPDIR");
  path file;
  snprintf(file.text, sizeof file.text, "%s/kiln-random-%d-%" PRIu64 ".mlir",
           folder ? folder : "/tmp", (int)getpid(), seed);
  FILE *out = fopen(file.text, "w");
  if (!out) stop("cannot write ", file.text, __FILE__, __LINE__);
  fprintf(out, "// KILN_RANDOM_SEED=%" PRIu64 " KILN_RANDOM_COUNT=1, %s\n%s", seed, m->flag,
          p->text);
  fclose(out);
  return file;
}

/* Removes the program's file if it passes. */
static bool trial(const machine *m, program_options options, path *file, kiln_error *err) {
  program p = program_generate(options);
  *file = save(&p, m, options.seed);
  bool ok = passes(m, &p, options.seed, err);
  program_free(&p);
  if (ok) unlink(file->text);
  return ok;
}

/* Reports the shortest prefix of the program that still fails. */
static void shrink(const machine *m, uint64_t seed) {
  program_options options = options_for(seed);
  program whole = program_generate(options);
  program_free(&whole);
  path file;
  kiln_error err;
  for (options.max_steps = 1; options.max_steps < whole.num_steps; options.max_steps++)
    if (!trial(m, options, &file, &err)) break;
  options.return_all = true;
  if (!trial(m, options, &file, &err))
    print_error("  with every value returned, the first to differ: %s\n", err.message);
  options.return_all = false;
  if (!trial(m, options, &file, &err))
    print_error("  in %s, the first %d of %d steps: %s\n", file.text, options.max_steps,
                whole.num_steps, err.message);
}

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

static uint64_t setting(const char *name, uint64_t fallback) {
  const char *text = getenv(name);
  if (!text || !*text) return fallback;
  char *end;
  uint64_t number = strtoull(text, &end, 10);
  if (*end) stop("not a number: ", name, __FILE__, __LINE__);
  return number;
}

static uint64_t program_count(void) {
  return setting("KILN_RANDOM_COUNT", setting("KILN_TEST_FULL", 0) ? FULL_COUNT : DEFAULT_COUNT);
}

TEST(compiled_code_agrees_with_the_interpreter) {
  uint64_t first = setting("KILN_RANDOM_SEED", 0);
  uint64_t count = program_count();
  machine machines[] = {open_machine("--target=host"),
                        open_machine("--target=x86-64"),
                        open_machine("--target=x86-64-v3"),
                        open_machine("--target=x86-64-v4"),
                        open_lookalike("the registers of AVX-512", 64, 32),
                        open_lookalike("the registers of NEON", 16, 32)};
  print_message("A crash leaves its program in $TMPDIR/kiln-random-%d-SEED.mlir\n", (int)getpid());
  int failures = 0;
  for (uint64_t seed = first; seed - first < count && failures < MAX_FAILURES; seed++) {
    const machine *m = &machines[seed % COUNT_OF(machines)];
    path file;
    kiln_error err;
    if (trial(m, options_for(seed), &file, &err)) continue;
    failures++;
    print_error("seed %" PRIu64 ", %s: %s\n", seed, m->flag, err.message);
    shrink(m, seed);
  }
  for (size_t i = 0; i < COUNT_OF(machines); i++) {
    kiln_context_release(machines[i].threaded);
    kiln_context_release(machines[i].serial);
  }
  assert_int_equal(failures, 0);
}

TEST(programs_compile_for_processors_that_may_be_absent) {
  kiln_context *context;
  assert_ok(open_context("--target=host", false, &context, &err));
  uint64_t first = setting("KILN_RANDOM_SEED", 0);
  for (uint64_t seed = first; seed - first < program_count() / 4; seed++) {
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
    assert_ok(execute(&p, (execution){context, true, seed}, &right, &err));
    assert_ok(execute(&p, (execution){context, true, seed}, &wrong, &err));
    kiln_error err;
    assert_true(agree(&p, &wrong, &right, &err));
    const value *v = p.results[0];
    if (bytes_of(v)) {
      double x = dtype_is_float(v->dtype) ? float_at(v, right.results[0], 0) : 0;
      double spoilt = isfinite(x) ? x + 0.02 + fabs(x) * 1e-6 : 0;
      if (v->dtype == KILN_F32) *(float *)wrong.results[0] = (float)spoilt;
      if (v->dtype == KILN_F64) *(double *)wrong.results[0] = spoilt;
      if (!dtype_is_float(v->dtype)) *(char *)wrong.results[0] ^= 1;
      assert_false(agree(&p, &wrong, &right, &err));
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
      cmocka_unit_test(programs_compile_for_processors_that_may_be_absent),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
