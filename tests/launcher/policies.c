/* When kiln_run compiles, and when it interprets. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "launcher/core/estimate.h"
#include "launcher/core/program.h"
#include "tests/base/threads.h"
#include "tests/launcher/fixture.h"

static void run_doubling(int length) {
  kiln_type type = {KILN_F32, 1, (const int64_t[]){length}};
  kiln_tensor *inputs[] = {filled(type, 3)}, *outputs[] = {filled(type, 0)};
  assert_ok(kiln_run(parse(doubling(length)), NULL, CALL(inputs, outputs), &err));
  assert_true(is_filled(outputs[0], 6));
}

static policy_case case_of(const char *text) {
  const ir_function *entry;
  policy_case c = {0};
  assert_ok(program_function(parse(text), &entry, &err));
  assert_ok(estimate_costs(entry, &c, &err));
  return c;
}

/* Holds up every compile until it is opened. */
static atomic_bool gate_is_open;
static atomic_int at_the_gate;

static void wait_at_the_gate(void *state, const kiln_event_info *miss) {
  (void)state, (void)miss;
  for (at_the_gate++; !gate_is_open;) sched_yield();
}

static void close_the_gate(void) {
  gate_is_open = false;
  at_the_gate = 0;
  assert_ok(kiln_listen(context, KILN_EVENT_BIT(KILN_EVENT_MISS), wait_at_the_gate, NULL, &err));
}

TEST(strict_is_the_default) {
  run_doubling(1);
  run_doubling(2);
  assert_true(COUNT(COMPILE) == 2 && COUNT(FALLBACK) == 0);
}

TEST(lazy_shapes_a_b_b_a_compile_fall_back_compile_and_hit) {
  USE_CONTEXT("--compile-policy=lazy");
  static const struct {
    int length, compiles, fallbacks, hits;
  } steps[] = {{1, 1, 0, 0}, {2, 1, 1, 0}, {2, 2, 1, 0}, {1, 2, 1, 1}};
  for (size_t i = 0; i < COUNT_OF(steps); i++) {
    run_doubling(steps[i].length);
    assert_int_equal(COUNT(COMPILE), steps[i].compiles);
    assert_int_equal(COUNT(FALLBACK), steps[i].fallbacks);
    assert_int_equal(COUNT(MEMORY_HIT), steps[i].hits);
  }
  assert_string_equal(tier_of(doubling(3), NULL), "compiled");
}

TEST(async_interprets_until_its_bounded_pool_has_compiled) {
  USE_CONTEXT("--compile-policy=async", "--background-compiles=2");
  close_the_gate();
  for (int i = 0; i < 8; i++) run_doubling(1 + i / 2);
  while (at_the_gate < 2) sched_yield();
  assert_true(COUNT(FALLBACK) == 8 && COUNT(COMPILE) == 0);
  gate_is_open = true;
  assert_string_equal(tier_of(doubling(1), NULL), "memory");
  assert_string_equal(tier_of(doubling(2), NULL), "memory");
  run_doubling(1);
  assert_true(COUNT(FALLBACK) == 8 && COUNT(COMPILE) == 2);
}

TEST(a_background_compile_outlives_its_program_and_reaches_the_disk) {
  USE_CONTEXT("--compile-policy=async");
  run_doubling(4);
  release_everything();
  USE_CONTEXT("--compile-policy=async");
  run_doubling(4);
  assert_true(COUNT(DISK_HIT) == 1 && COUNT(FALLBACK) == 0 && COUNT(PARSE) == 0);
}

/* It stands for the destructors that LLVM registers during a compile. */
static void expect_no_compile_under_way(void) {
  if (COUNT(STORE) != 1) _exit(1);
  release_everything();
}

TEST(a_process_that_exits_without_releasing_finishes_its_background_compile) {
  release_everything();
  fflush(NULL);
  pid_t child = fork();
  if (!child) {
    USE_CONTEXT("--compile-policy=async");
    run_doubling(4);
    atexit(expect_no_compile_under_way);
    exit(0);
  }
  int status;
  assert_true(waitpid(child, &status, 0) == child && status == 0);
  USE_CONTEXT("--compile-policy=async");
  assert_string_equal(tier_of(doubling(4), NULL), "disk");
}

TEST(a_fallback_donates_as_compiled_code_does) {
  USE_CONTEXT("--compile-policy=async");
  kiln_tensor *inputs[] = {filled(f32x8, 5), filled(f32x8, 2)}, *outputs[] = {inputs[0], NULL};
  kiln_program *program = parse(SUM_AND_DIFFERENCE(""));
  assert_refused(kiln_run(program, DONATING(0, 0), CALL(inputs, outputs), &err),
                 KILN_INVALID_ARGUMENT, "twice");
  assert_ok(kiln_run(program, DONATING(0, 1), CALL(inputs, outputs), &err));
  assert_int_equal(COUNT(FALLBACK), 1);
  assert_true(is_filled(outputs[0], 7) && is_filled(adopt(outputs[1]), 3));
  assert_int_not_equal(kiln_tensor_wait(inputs[1], NULL), KILN_OK);
}

TEST(heavy_work_is_never_interpreted) {
  USE_CONTEXT("--compile-policy=async");
  kiln_tensor *inputs[] = {filled(matrix, 1)}, *outputs[] = {filled(matrix, 0)};
  assert_ok(kiln_run(parse(CUBE_PROGRAM), NULL, CALL(inputs, outputs), &err));
  assert_true(COUNT(COMPILE) == 1 && COUNT(FALLBACK) == 0);
}

TEST(a_loop_is_never_interpreted) {
  policy_case c = case_of("func.func @main(%x: tensor<i1>) -> tensor<i1> {\n"
                          "  %0 = stablehlo.while(%y = %x) : tensor<i1>\n"
                          "  cond { stablehlo.return %y : tensor<i1> }\n"
                          "  do { stablehlo.return %y : tensor<i1> }\n"
                          "  return %0 : tensor<i1>\n}");
  assert_true(c.interpret_ns > 1000 * c.compile_ns);
}

TEST(the_guard_stops_a_family_in_debt_but_not_its_hits_or_other_families) {
  USE_CONTEXT("--compile-policy=lazy");
  run_doubling(1);
  policy_case family = case_of(doubling(100));
  assert_int_not_equal(family.family, case_of(SUM_AND_DIFFERENCE("")).family);
  policy_note_compile(context->policy, &family, INT64_C(1000) * POLICY_ALLOWANCE_NS, clock_ns());
  for (int i = 0; i < 5; i++) run_doubling(2);
  run_doubling(1);
  assert_true(COUNT(COMPILE) == 1 && COUNT(FALLBACK) == 5 && COUNT(MEMORY_HIT) == 1);
}

TEST(a_background_failure_is_reported_by_a_later_run_and_not_compiled_again) {
  USE_CONTEXT("--compile-policy=async");
  strcpy(context->target.triple, "none");
  kiln_program *program = parse(doubling(8));
  kiln_tensor *inputs[] = {filled(f32x8, 1)}, *outputs[] = {filled(f32x8, 0)};
  while (kiln_run(program, NULL, CALL(inputs, outputs), NULL) == KILN_OK) sched_yield();
  assert_refused(kiln_run(program, NULL, CALL(inputs, outputs), &err), KILN_UNSUPPORTED, "none");
  assert_true(COUNT(FALLBACK) > 0);
  assert_int_equal(COUNT(MISS), 1);
}

typedef struct runner {
  kiln_program *programs[6];
  kiln_tensor *inputs[6], *outputs[6];
  int wrong;
} runner;

static void *run_all(void *item) {
  runner *r = item;
  for (size_t i = 0; i < 600; i++) {
    size_t n = i % COUNT_OF(r->programs);
    kiln_call call = {sizeof call, &r->inputs[n], 1, &r->outputs[n], 1, NULL};
    r->wrong += kiln_run(r->programs[n], NULL, &call, NULL) || !is_filled(r->outputs[n], 2);
  }
  return NULL;
}

TEST(threads_race_the_background_and_nothing_compiles_twice) {
  USE_CONTEXT("--compile-policy=async");
  runner runners[4] = {0};
  for (size_t n = 0; n < COUNT_OF(runners->programs); n++) {
    kiln_program *program = parse(doubling((int)n + 1));
    kiln_type type = kiln_program_argument(program, 0)->type;
    for (runner *r = runners; r < runners + COUNT_OF(runners); r++) {
      r->programs[n] = program;
      r->inputs[n] = filled(type, 1);
      r->outputs[n] = filled(type, 0);
    }
  }
  RUN_TOGETHER(run_all, runners);
  for (size_t i = 0; i < COUNT_OF(runners); i++) assert_int_equal(runners[i].wrong, 0);
  for (size_t n = 0; n < COUNT_OF(runners->programs); n++) compile(runners->programs[n], NULL);
  assert_int_equal(COUNT(COMPILE), COUNT_OF(runners->programs));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      WITH_CONTEXT(strict_is_the_default),
      WITH_CONTEXT(lazy_shapes_a_b_b_a_compile_fall_back_compile_and_hit),
      WITH_CONTEXT(async_interprets_until_its_bounded_pool_has_compiled),
      WITH_CONTEXT(a_background_compile_outlives_its_program_and_reaches_the_disk),
      WITH_CONTEXT(a_process_that_exits_without_releasing_finishes_its_background_compile),
      WITH_CONTEXT(a_fallback_donates_as_compiled_code_does),
      WITH_CONTEXT(heavy_work_is_never_interpreted),
      WITH_CONTEXT(a_loop_is_never_interpreted),
      WITH_CONTEXT(the_guard_stops_a_family_in_debt_but_not_its_hits_or_other_families),
      WITH_CONTEXT(a_background_failure_is_reported_by_a_later_run_and_not_compiled_again),
      WITH_CONTEXT(threads_race_the_background_and_nothing_compiles_twice),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
