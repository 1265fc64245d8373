#include "tests/random/trial.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/types.h"
#include "tests/base/check.h"

enum { MAX_FAILURES = 10 };

/* An index counts the parts of complex numbers. */
static uint64_t bits_at(const value *v, const void *data, int64_t i) {
  uint64_t bits = 0;
  size_t size = kiln_dtype_size(dtype_part(v->dtype));
  memcpy(&bits, (const char *)data + i * size, size);
  return v->dtype == KILN_BOOL ? bits != 0 : bits;
}

double float_at(const value *v, const void *data, int64_t i) {
  return scalar_to_double(dtype_part(v->dtype), bits_at(v, data, i));
}

program_options options_for(uint64_t seed) {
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

bool outcomes_agree(const program *p, const outcome *actual, const outcome *expected,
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
    snprintf(err->message, sizeof err->message, "%s changes when it runs again",
             p->results[r]->name);
    return false;
  }
  return true;
}

static bool passes(const machine *m, const program *p, uint64_t seed, kiln_error *err) {
  outcome expected = {0}, actual = {0}, serial = {0};
  bool ok = execute(p, (execution){m->threaded, true, .seed = seed}, &expected, err) == KILN_OK &&
            execute(p, (execution){m->threaded, false, seed, m->device}, &actual, err) == KILN_OK &&
            outcomes_agree(p, &actual, &expected, err);
  /* Small programs seldom reach the thread pool. */
  if (ok && (p->is_large || seed % 7 == 0))
    ok = execute(p, (execution){m->serial, false, seed, m->device}, &serial, err) == KILN_OK &&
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

static uint64_t setting(const char *name, uint64_t fallback) {
  const char *text = getenv(name);
  if (!text || !*text) return fallback;
  char *end;
  uint64_t number = strtoull(text, &end, 10);
  if (*end) stop("not a number: ", name, __FILE__, __LINE__);
  return number;
}

seeds seeds_to_try(uint64_t usual_count, uint64_t full_count) {
  uint64_t count = setting("KILN_TEST_FULL", 0) ? full_count : usual_count;
  count = setting("KILN_RANDOM_COUNT", count);
  return (seeds){setting("KILN_RANDOM_SEED", 0), count, count};
}

static bool is_large(uint64_t seed) {
  program p = program_generate(options_for(seed));
  program_free(&p);
  return p.is_large;
}

int count_disagreements(const machine *machines, size_t num_machines, seeds range) {
  print_message("A crash leaves its program in $TMPDIR/kiln-random-%d-SEED.mlir\n", (int)getpid());
  int failures = 0;
  for (uint64_t i = 0; i < range.count && failures < MAX_FAILURES; i++) {
    uint64_t seed = range.first + i;
    if (i >= range.count_with_large && is_large(seed)) continue;
    const machine *m = &machines[seed % num_machines];
    path file;
    kiln_error err;
    if (trial(m, options_for(seed), &file, &err)) continue;
    failures++;
    print_error("seed %" PRIu64 ", %s: %s\n", seed, m->flag, err.message);
    shrink(m, seed);
  }
  return failures;
}
