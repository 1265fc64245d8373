/* One maker for each entry among real processes. Unless a test shortens it, the timeout is an hour,
 * so a takeover that needed it would hang the test. */
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"
#include "tests/base/threads.h"
#include "tests/cache/file_faults.h"
#include "tests/cache/sandbox.h"

enum { CROWD = 32, SHORT_TIMEOUT_MS = 1000 };

/* Shared by all the processes of a test. */
static struct board {
  atomic_int arrived, makers, waiters;
  atomic_int latest_maker; /* a pid */
  atomic_int may_finish;   /* makers up to this number */
  atomic_int hanging;      /* makers up to this number do not renew */
  atomic_bool fails;
} *board;

static disk_options options;

static int set_up(void **state) {
  *board = (struct board){0};
  file_faults_set((file_faults){0});
  int result = sandbox_create(state);
  options = usual_options();
  return result;
}

static void sleep_ms(int ms) {
  usleep(1000 * (useconds_t)ms);
}

static void await(const atomic_int *count, int least) {
  while (*count < least) sleep_ms(1);
}

/* This process has examined a holder's record, or is a maker itself. */
static void arrive(void) {
  static atomic_int last_pid;
  if (atomic_exchange(&last_pid, getpid()) != getpid()) board->arrived++;
}

static int obtain(int number) {
  disk *d;
  if (disk_open(&options, &d, NULL) != KILN_OK) return 1;
  store_entry entry;
  lease held;
  if (store_get_or_lease(disk_store(d), key_of(number), NULL, &entry, &held)) {
    consume(&entry, number);
  } else {
    board->latest_maker = getpid();
    arrive();
    for (int place = ++board->makers; place > board->may_finish; sleep_ms(1))
      if (place > board->hanging) lease_renew(&held);
    if (!board->fails) put(d, number);
  }
  board->waiters += held.has_waited;
  lease_release(&held);
  disk_close(d);
  return heard.warnings;
}

static pid_t crowd[CROWD];

/* Returns once one is making the entry and the rest are waiting for it. */
static void start_crowd(void) {
  heard = (news){0};
  int arrived = board->arrived;
  for (int i = 0; i < CROWD; i++) crowd[i] = spawn(obtain, 1);
  await(&board->arrived, arrived + CROWD);
  await(&board->makers, 1);
}

static void finish_crowd(int makers, int killed) {
  board->may_finish = INT_MAX;
  for (int i = 0; i < CROWD; i++) {
    int outcome = outcome_of(crowd[i]);
    if (outcome == -SIGKILL)
      killed--;
    else
      assert_int_equal(outcome, 0);
  }
  assert_int_equal(killed, 0);
  assert_int_equal(board->makers, makers);
  assert_int_equal(count_files(path_to("cache/v1/work")), 0);
}

TEST(a_crowd_makes_an_entry_once) {
  start_crowd();
  sleep_ms(100);
  finish_crowd(1, 0);
  assert_in_range(board->waiters, 1, CROWD - 1);
}

TEST(each_killed_holder_is_replaced_at_once_by_one_other) {
  start_crowd();
  for (int killed = 1; killed <= 3; killed++) {
    assert_int_equal(kill(board->latest_maker, SIGKILL), 0);
    await(&board->makers, killed + 1);
    sleep_ms(100);
  }
  finish_crowd(4, 3);
}

static void assert_replaced_after_the_timeout(int64_t start_ns) {
  await(&board->makers, 2);
  assert_true(clock_ms_since(start_ns) >= SHORT_TIMEOUT_MS);
}

TEST(a_hung_holder_is_replaced_and_may_still_finish) {
  board->hanging = 1;
  options.lease_timeout_ms = SHORT_TIMEOUT_MS;
  int64_t start_ns = clock_ns();
  start_crowd();
  assert_replaced_after_the_timeout(start_ns);
  finish_crowd(2, 0);
}

TEST(a_stopped_holder_is_replaced_and_its_waiters_do_not_need_it) {
  options.lease_timeout_ms = SHORT_TIMEOUT_MS;
  pid_t stopped = spawn(obtain, 1);
  await(&board->makers, 1);
  assert_int_equal(kill(stopped, SIGSTOP), 0);
  int64_t start_ns = clock_ns();
  start_crowd();
  assert_replaced_after_the_timeout(start_ns);
  finish_crowd(2, 0);
  assert_int_equal(kill(stopped, SIGCONT), 0);
  assert_int_equal(outcome_of(stopped), 0);
}

static void take_nested_leases(disk *d, lease *outer, lease *inner) {
  store_entry entry;
  assert_false(store_get_or_lease(disk_store(d), key_of(1), NULL, &entry, outer));
  disk_store(d)->lease_timeout_ms = options.lease_timeout_ms;
  assert_false(store_get_or_lease(disk_store(d), key_of(2), outer, &entry, inner));
}

TEST(a_holder_that_hangs_with_two_leases_is_waited_for_once) {
  lease hung[2], heir[2];
  disk *stuck = open_disk(options), *d = open_disk(options);
  take_nested_leases(stuck, &hung[0], &hung[1]);
  disk_store(d)->lease_timeout_ms = 50; /* for the outer lease alone */
  take_nested_leases(d, &heir[0], &heir[1]);
  assert_true(heir[0].turn == 1 && heir[1].turn == 1);
  for (int i = 0; i < 2; i++) {
    lease_release(&heir[i]);
    lease_release(&hung[i]);
  }
  disk_close(stuck);
  disk_close(d);
}

TEST(a_holder_that_renews_outlasts_the_timeout) {
  options.lease_timeout_ms = SHORT_TIMEOUT_MS;
  start_crowd();
  sleep_ms(2 * SHORT_TIMEOUT_MS);
  finish_crowd(1, 0);
}

static path record_path(void) {
  return path_to("cache/v1/work/%s.0.lease", strrchr(entry_path(1).text, '/') + 1);
}

/* Gives its record another boot and host name, and a time from a clock that is far behind. */
static pid_t start_holder_on_another_host(void) {
  pid_t holder = spawn(obtain, 1);
  await(&board->makers, 1);
  int fd = open(record_path().text, O_WRONLY);
  if (fd < 0) stop("no record at ", record_path().text, __FILE__, __LINE__);
  assert_int_equal(pwrite(fd, "elsewhere entire", 16, 16), 16);
  close(fd);
  set_age(record_path(), 1000000);
  return holder;
}

TEST(another_hosts_lock_that_cannot_be_seen_is_not_taken_for_death) {
  pid_t holder = start_holder_on_another_host();
  file_faults_set((file_faults){.hides_locks = true});
  start_crowd();
  finish_crowd(1, 0);
  assert_int_equal(outcome_of(holder), 0);
}

TEST(another_hosts_death_shows_at_once_where_its_lock_did) {
  pid_t holder = start_holder_on_another_host();
  start_crowd();
  assert_int_equal(kill(holder, SIGKILL), 0);
  assert_int_equal(outcome_of(holder), -SIGKILL);
  finish_crowd(2, 0);
}

TEST(without_locks_a_dead_holder_is_replaced_after_the_timeout) {
  options.lease_timeout_ms = SHORT_TIMEOUT_MS;
  file_faults_set((file_faults){.refuses_locks = true});
  int64_t start_ns = clock_ns();
  start_crowd();
  assert_int_equal(kill(board->latest_maker, SIGKILL), 0);
  assert_replaced_after_the_timeout(start_ns);
  finish_crowd(2, 1);
}

TEST(a_record_that_was_never_signed_does_not_cost_the_whole_timeout) {
  board->may_finish = INT_MAX;
  assert_int_equal(obtain(2), 0);
  write_whole(record_path(), "", 0);
  assert_int_equal(obtain(1), 0);
  assert_int_equal(board->makers, 2);
  assert_false(exists(record_path()));
}

TEST(those_who_waited_in_vain_do_not_queue) {
  board->fails = true;
  start_crowd();
  board->may_finish = 1;
  await(&board->makers, CROWD);
  finish_crowd(CROWD, 0);
}

TEST(different_keys_do_not_wait_for_each_other) {
  for (int i = 0; i < CROWD; i++) crowd[i] = spawn(obtain, i);
  await(&board->makers, CROWD);
  finish_crowd(CROWD, 0);
  assert_int_equal(board->waiters, 0);
}

static void *obtain_many(void *item) {
  for (int number = 0; number < 100; number++) *(int *)item += obtain(number);
  return NULL;
}

TEST(disks_in_one_process_also_make_each_entry_once) {
  board->may_finish = INT_MAX;
  int warnings[8] = {0};
  RUN_TOGETHER(obtain_many, warnings);
  assert_int_equal(board->makers, 100);
  for (size_t i = 0; i < COUNT_OF(warnings); i++) assert_int_equal(warnings[i], 0);
}

#define ON_NEW_BOARD(test) cmocka_unit_test_setup_teardown(test, set_up, sandbox_remove)

int main(void) {
  board = mmap(NULL, sizeof *board, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (board == MAP_FAILED) return 1;
  after_lock_test = arrive;
  const struct CMUnitTest tests[] = {
      ON_NEW_BOARD(a_crowd_makes_an_entry_once),
      ON_NEW_BOARD(each_killed_holder_is_replaced_at_once_by_one_other),
      ON_NEW_BOARD(a_hung_holder_is_replaced_and_may_still_finish),
      ON_NEW_BOARD(a_stopped_holder_is_replaced_and_its_waiters_do_not_need_it),
      ON_NEW_BOARD(a_holder_that_renews_outlasts_the_timeout),
      ON_NEW_BOARD(a_holder_that_hangs_with_two_leases_is_waited_for_once),
      ON_NEW_BOARD(another_hosts_lock_that_cannot_be_seen_is_not_taken_for_death),
      ON_NEW_BOARD(another_hosts_death_shows_at_once_where_its_lock_did),
      ON_NEW_BOARD(without_locks_a_dead_holder_is_replaced_after_the_timeout),
      ON_NEW_BOARD(a_record_that_was_never_signed_does_not_cost_the_whole_timeout),
      ON_NEW_BOARD(those_who_waited_in_vain_do_not_queue),
      ON_NEW_BOARD(different_keys_do_not_wait_for_each_other),
      ON_NEW_BOARD(disks_in_one_process_also_make_each_entry_once),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
