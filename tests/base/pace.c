/* Launches are made up here, so nothing depends on a clock. */
#include "base/pace.h"

#include "tests/base/check.h"

enum { WORK = 100, LAUNCHES = 20000 };

/* How many of the launches ran alone, if each takes so long in that way and with threads. */
static int launches_alone(pace *p, int64_t alone_ns, int64_t shared_ns) {
  int count = 0;
  for (int i = 0; i < LAUNCHES; i++) {
    bool is_alone = pace_is_alone(p);
    pace_record(p, (lap){is_alone, is_alone ? alone_ns : shared_ns, .steps = 1, .work = WORK});
    count += is_alone;
  }
  return count;
}

TEST(threads_that_help_are_tried_without_once) {
  assert_in_range(launches_alone(&(pace){0}, 100000, 60000), 1, 20);
}

TEST(threads_that_plainly_help_are_never_doubted) {
  assert_int_equal(launches_alone(&(pace){0}, 40000, 20000), 0);
}

TEST(long_steps_keep_their_threads) {
  assert_int_equal(launches_alone(&(pace){0}, 3000000, 5000000), 0);
}

TEST(threads_that_hinder_are_dropped_until_they_help_again) {
  pace p = {0};
  assert_in_range(launches_alone(&p, 100000, 150000), LAUNCHES * 95 / 100, LAUNCHES - 1);
  assert_in_range(launches_alone(&p, 100000, 60000), 0, LAUNCHES / 20);
  assert_false(pace_is_alone(&p));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(threads_that_help_are_tried_without_once),
      cmocka_unit_test(threads_that_plainly_help_are_never_doubted),
      cmocka_unit_test(long_steps_keep_their_threads),
      cmocka_unit_test(threads_that_hinder_are_dropped_until_they_help_again),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
