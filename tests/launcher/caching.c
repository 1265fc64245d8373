/* What compiles, what hits, and when code goes away. */
#include <stdio.h>
#include <stdlib.h>

#include "tests/base/threads.h"
#include "tests/launcher/fixture.h"

static const kiln_executable_info *visit(const char *text, const kiln_compile_options *options) {
  return kiln_executable_describe(compile(parse(text), options));
}

TEST(a_second_device_loads_without_compiling) {
  const kiln_executable_info *cold = visit(ADD_PROGRAM, NULL), *warm = visit(ADD_PROGRAM, NULL),
                             *beside = visit(ADD_PROGRAM, ON_DEVICE(1));
  assert_string_equal(cold->cache, "compiled");
  assert_true(cold->compile_ms > 0 && cold->load_ms > 0);
  assert_int_equal(cold->kernels, 1);
  assert_string_equal(warm->cache, "memory");
  assert_true(warm->compile_ms == 0 && warm->load_ms == 0);
  assert_string_equal(beside->cache, "memory");
  assert_true(beside->compile_ms == 0 && beside->load_ms > 0 && beside->device == 1);
}

TEST(without_a_cache_every_call_compiles) {
  USE_CONTEXT("--no-cache");
  for (int i = 0; i < 2; i++) {
    const kiln_executable_info *info = visit(ADD_PROGRAM, NULL);
    assert_string_equal(info->cache, "none");
    assert_true(info->compile_ms > 0 && info->load_ms > 0);
  }
}

TEST(donations_enter_the_key_but_not_their_order) {
  const char *plain = SUM_AND_DIFFERENCE("");
  const char *aliased = SUM_AND_DIFFERENCE(" {tf.aliasing_output = 1 : i32}");
  assert_string_equal(visit(plain, NULL)->cache, "compiled");
  assert_string_equal(visit(plain, DONATING(0))->cache, "compiled");
  assert_string_equal(visit(plain, DONATING(1))->cache, "compiled");
  assert_string_equal(visit(plain, DONATING(0, 1))->cache, "compiled");
  assert_string_equal(visit(plain, DONATING(1, 0))->cache, "memory");
  assert_string_equal(visit(aliased, DONATING(0))->cache, "compiled");
}

TEST(programs_that_differ_in_names_share_code_and_keep_their_names) {
  visit(SUM_AND_DIFFERENCE(" loc(\"first\")"), NULL);
  kiln_executable *e = compile(parse(SUM_AND_DIFFERENCE(" loc(\"second\")")), NULL);
  assert_string_equal(kiln_executable_describe(e)->cache, "memory");
  kiln_tensor *none[2] = {0};
  assert_refused(kiln_launch(e, CALL(none, none), &err), KILN_INVALID_ARGUMENT, "(second)");
}

typedef struct compiler {
  const kiln_program *program;
  kiln_device_id device;
  bool succeeded, compiled;
} compiler;

static void *compile_in_thread(void *item) {
  compiler *c = item;
  kiln_executable *e;
  c->succeeded = kiln_compile(c->program, ON_DEVICE(c->device), &e, NULL) == KILN_OK;
  c->compiled = c->succeeded && !strcmp(kiln_executable_describe(e)->cache, "compiled");
  kiln_executable_release(e);
  return NULL;
}

TEST(threads_cause_one_compile_for_each_signature) {
  compiler compilers[12];
  for (int i = 0; i < 12; i++)
    compilers[i] =
        (compiler){.program = parse(i % 3 ? CUBE_PROGRAM : ADD_PROGRAM), .device = i % 2};
  RUN_TOGETHER(compile_in_thread, compilers);
  int compiles = 0;
  for (int i = 0; i < 12; i++) {
    assert_true(compilers[i].succeeded);
    compiles += compilers[i].compiled;
  }
  assert_int_equal(compiles, 2);
}

/* Executable memory that no file backs. */
static size_t generated_code_bytes(void) {
  FILE *maps = fopen("/proc/self/maps", "r");
  if (!maps) stop("cannot read ", "/proc/self/maps", __FILE__, __LINE__);
  size_t total = 0;
  for (char line[1000], *rest; fgets(line, sizeof line, maps);) {
    size_t begin = strtoull(line, &rest, 16), end = strtoull(rest + 1, &rest, 16);
    if (rest[3] == 'x' && !strpbrk(rest, "/[")) total += end - begin;
  }
  fclose(maps);
  return total;
}

TEST(code_is_unloaded_when_its_last_holder_lets_go) {
  size_t before = generated_code_bytes();
  for (int cached = 0; cached < 2; cached++) {
    USE_CONTEXT(cached ? "--no-cache=false" : "--no-cache");
    kiln_executable *e;
    assert_ok(kiln_compile(parse(ADD_PROGRAM), NULL, &e, &err));
    assert_true(generated_code_bytes() > before);
    kiln_executable_release(e);
    assert_int_equal(generated_code_bytes() > before, cached);
  }
  release_everything();
  assert_int_equal(generated_code_bytes(), before);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      WITH_CONTEXT(a_second_device_loads_without_compiling),
      WITH_CONTEXT(without_a_cache_every_call_compiles),
      WITH_CONTEXT(donations_enter_the_key_but_not_their_order),
      WITH_CONTEXT(programs_that_differ_in_names_share_code_and_keep_their_names),
      WITH_CONTEXT(threads_cause_one_compile_for_each_signature),
      WITH_CONTEXT(code_is_unloaded_when_its_last_holder_lets_go),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
