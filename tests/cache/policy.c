/* The policy's verdicts, on a clock of the test's own, and the background's bounds. */
#include "cache/policy.h"

#include "cache/background.h"
#include "tests/base/threads.h"

#define MS INT64_C(1000000)

static policy *p;
static int64_t now;

static void begin(compile_policy kind) {
  now = 1000 * MS;
  assert_ok(policy_create(kind, &p, &err));
}

static policy_case case_of(uint64_t shape) {
  return (policy_case){{shape, 0}, .family = 1, .interpret_ns = MS, .compile_ns = 5 * MS};
}

/* Acts on the verdict. The interpreter takes as long as estimated. */
static verdict run(policy_case c, int64_t compile_ns) {
  verdict v = policy_decide(p, &c, now);
  if (v != VERDICT_COMPILE) {
    now += c.interpret_ns;
    policy_note_fallback(p, &c, c.interpret_ns);
  }
  if (v == VERDICT_COMPILE || v == VERDICT_BACKGROUND) {
    now += compile_ns;
    policy_note_compile(p, &c, compile_ns, now);
  }
  return v;
}

TEST(lazy_compiles_a_first_signature_at_once_and_others_on_their_second_run) {
  begin(POLICY_LAZY);
  assert_int_equal(run(case_of(1), 5 * MS), VERDICT_COMPILE);
  assert_int_equal(run(case_of(2), 5 * MS), VERDICT_TOO_NEW);
  assert_int_equal(run(case_of(2), 5 * MS), VERDICT_COMPILE);
  policy_free(p);
}

TEST(what_would_take_longer_to_interpret_is_compiled) {
  begin(POLICY_ASYNC);
  policy_case slow = case_of(1);
  slow.interpret_ns = 6 * MS;
  assert_int_equal(run(slow, 20 * MS), VERDICT_COMPILE);
  slow.key.low++;
  assert_int_equal(run(slow, 20 * MS), VERDICT_BACKGROUND); /* compiles proved dearer */
  policy_free(p);
}

TEST(a_failed_compile_moves_to_the_foreground) {
  begin(POLICY_ASYNC);
  policy_case c = case_of(1);
  policy_note_failure(p, &c);
  assert_int_equal(policy_decide(p, &c, now), VERDICT_COMPILE);
  policy_free(p);
}

static uint64_t shapes_until_the_guard_trips(int64_t compile_ns) {
  uint64_t shapes = 0;
  while (shapes < 1000 && run(case_of(shapes), compile_ns) == VERDICT_BACKGROUND) shapes++;
  return shapes;
}

TEST(the_guard_weighs_compile_time_and_not_their_number) {
  begin(POLICY_ASYNC);
  assert_int_equal(shapes_until_the_guard_trips(100 * MS), 3);
  policy_free(p);
  begin(POLICY_ASYNC);
  assert_in_range(shapes_until_the_guard_trips(2 * MS), 140, 150);
  policy_free(p);
}

TEST(the_guard_spares_other_families_and_signatures_that_earn_their_compile) {
  begin(POLICY_ASYNC);
  shapes_until_the_guard_trips(100 * MS);
  policy_case stranger = case_of(5000);
  stranger.family++;
  assert_int_equal(policy_decide(p, &stranger, now), VERDICT_BACKGROUND);
  for (int i = 0; i < 100; i++) assert_int_equal(run(case_of(99), 100 * MS), VERDICT_MEGAMORPHIC);
  assert_int_equal(run(case_of(99), 100 * MS), VERDICT_BACKGROUND);
  assert_int_equal(run(case_of(100), 100 * MS), VERDICT_MEGAMORPHIC);
  policy_free(p);
}

TEST(the_guard_recovers) {
  begin(POLICY_ASYNC);
  shapes_until_the_guard_trips(100 * MS);
  assert_int_equal(run(case_of(100), 100 * MS), VERDICT_MEGAMORPHIC);
  now += 1000 * MS;
  assert_int_equal(run(case_of(101), 100 * MS), VERDICT_BACKGROUND);
  policy_free(p);
}

TEST(a_cycle_of_more_signatures_than_are_remembered_still_compiles) {
  begin(POLICY_LAZY);
  int compiles = 0;
  for (uint64_t i = 0; i < 4000; i++) {
    now += 1000 * MS;
    compiles += run(case_of(i % 2000), 5 * MS) == VERDICT_COMPILE;
  }
  assert_true(compiles > 100);
  policy_free(p);
}

static atomic_bool may_finish;
static atomic_int finished;

static void wait_for_leave(void *state) {
  (void)state;
  while (!may_finish) sched_yield();
  finished++;
}

TEST(the_background_refuses_repeats_and_excess_and_is_waited_for) {
  background *b;
  assert_ok(background_create(2, &b, &err));
  assert_true(background_start(b, (digest){1, 0}, wait_for_leave, NULL));
  assert_false(background_start(b, (digest){1, 0}, wait_for_leave, NULL));
  assert_true(background_start(b, (digest){2, 0}, wait_for_leave, NULL));
  assert_false(background_start(b, (digest){3, 0}, wait_for_leave, NULL));
  may_finish = true;
  while (!background_start(b, (digest){3, 0}, wait_for_leave, NULL)) sched_yield();
  background_free(b);
  assert_int_equal(finished, 3);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(lazy_compiles_a_first_signature_at_once_and_others_on_their_second_run),
      cmocka_unit_test(what_would_take_longer_to_interpret_is_compiled),
      cmocka_unit_test(a_failed_compile_moves_to_the_foreground),
      cmocka_unit_test(the_guard_weighs_compile_time_and_not_their_number),
      cmocka_unit_test(the_guard_spares_other_families_and_signatures_that_earn_their_compile),
      cmocka_unit_test(the_guard_recovers),
      cmocka_unit_test(a_cycle_of_more_signatures_than_are_remembered_still_compiles),
      cmocka_unit_test(the_background_refuses_repeats_and_excess_and_is_waited_for),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
