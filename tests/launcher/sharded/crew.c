#include "launcher/pjrt/sharded/crew.h"

#include <sched.h>

#include "tests/base/check.h"

enum { SIZE = 3 };

static const kiln_cancellation never;
static const invocation plain = {.cancellation = &never};

typedef struct tally {
  crew_pool crews;
  atomic_int steps[SIZE];
} tally;

static kiln_status count_step(void *state, int position, const invocation *call, kiln_error *err) {
  (void)call;
  (void)err;
  ((tally *)state)->steps[position]++;
  return KILN_OK;
}

static kiln_status run_again(void *state, int position, const invocation *call, kiln_error *err) {
  tally *t = state;
  return crew_run(&t->crews, (process_grid){1, position + 1}, call, count_step, t, err);
}

TEST(runs_overlap_and_nest) {
  enum { ROUNDS = 20 };
  tally t = {.crews = CREW_POOL_INITIALIZER};
  for (int round = 0; round < ROUNDS; round++)
    assert_ok(crew_run(&t.crews, (process_grid){1, SIZE}, &plain, run_again, &t, &err));
  for (int i = 0; i < SIZE; i++) assert_int_equal(t.steps[i], ROUNDS * (SIZE - i));
  crew_pool_close(&t.crews);
}

static kiln_status fail_last(void *state, int position, const invocation *call, kiln_error *err) {
  (void)state;
  if (position == SIZE - 1) return FAIL(err, KILN_EXTERNAL, "the last one failed");
  while (!kiln_is_cancelled(call->cancellation)) sched_yield();
  return invocation_check_cancelled(call, err);
}

TEST(a_failure_cancels_the_others_and_leaves_the_crew_fit) {
  tally t = {.crews = CREW_POOL_INITIALIZER};
  process_grid grid = {1, SIZE};
  assert_refused(crew_run(&t.crews, grid, &plain, fail_last, NULL, &err), KILN_EXTERNAL,
                 "the last one failed");
  assert_ok(crew_run(&t.crews, grid, &plain, count_step, &t, &err));
  for (int i = 0; i < SIZE; i++) assert_int_equal(t.steps[i], 1);
  assert_refused(crew_run(&t.crews, (process_grid){1, 257}, &plain, count_step, &t, &err),
                 KILN_UNSUPPORTED, "at most 256 devices");
  crew_pool_close(&t.crews);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(runs_overlap_and_nest),
      cmocka_unit_test(a_failure_cancels_the_others_and_leaves_the_crew_fit),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
