#include "base/pool.h"

#include <dirent.h>
#include <fenv.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/base/allocations.h"
#include "tests/base/threads.h"

enum { THREADS = 4, MOST_ITEMS = 500 };

static pool *p;

static int make_pool(__attribute__((unused)) void **state) {
  cpu_set_t cpus;
  return sched_getaffinity(0, sizeof cpus, &cpus) || pool_create(THREADS, &cpus, &p, NULL);
}

static int free_pool(__attribute__((unused)) void **state) {
  pool_free(p);
  return 0;
}

/* Plain fields, so that a race detector sees any two threads given one item or one number. */
typedef struct tally {
  int visits[MOST_ITEMS];
  int calls[THREADS];
  atomic_bool saw_empty_range;
} tally;

static void count_visits(void *state, int64_t begin, int64_t end, int worker) {
  tally *t = state;
  if (begin >= end) t->saw_empty_range = true;
  t->calls[worker]++;
  for (int64_t i = begin; i < end; i++) t->visits[i]++;
  if (begin % 7 == 0) sched_yield();
}

static bool runs_each_item_once(int workers, int items) {
  tally t = {0};
  pool_run(p, workers, items, count_visits, &t);
  bool right = !t.saw_empty_range;
  for (int i = 0; i < MOST_ITEMS; i++) right &= t.visits[i] == (i < items);
  for (int worker = workers; worker < THREADS; worker++) right &= !t.calls[worker];
  return right;
}

static void *run_many_jobs(void *all_right) {
  bool right = true;
  for (int job = 0; job < 3000; job++)
    right &= runs_each_item_once(1 + job % (THREADS + 1), job * 37 % (job % 2 ? MOST_ITEMS : 9));
  *(bool *)all_right = right;
  return NULL;
}

TEST(every_item_runs_once_on_the_allowed_workers) {
  bool right;
  run_many_jobs(&right);
  assert_true(right);
}

TEST(callers_may_share_a_pool) {
  bool right[3];
  RUN_TOGETHER(run_many_jobs, right);
  assert_true(right[0] && right[1] && right[2]);
}

/* A job that cannot finish until every thread has begun. */
typedef struct roll_call {
  atomic_int arrived;
  struct {
    bool present;
    int64_t first_item;
    int rounding;
    pid_t id;
  } of[THREADS];
} roll_call;

static void answer_roll(void *state, int64_t begin, int64_t end, int worker) {
  (void)end;
  roll_call *roll = state;
  if (roll->of[worker].present) return;
  roll->of[worker].present = true;
  roll->of[worker].first_item = begin;
  roll->of[worker].rounding = fegetround();
  roll->of[worker].id = gettid();
  meet(&roll->arrived, THREADS);
}

TEST(each_thread_begins_with_its_own_share) {
  roll_call roll = {0};
  pool_run(p, THREADS, 1000 * THREADS, answer_roll, &roll);
  for (int i = 0; i < THREADS; i++) assert_int_equal(roll.of[i].first_item, 1000 * i);
  assert_int_equal(roll.of[0].id, gettid());
}

TEST(workers_keep_to_their_cpus_and_the_caller_to_its_own) {
  cpu_set_t one, before, seen;
  sched_getaffinity(0, sizeof before, &before);
  CPU_ZERO(&one);
  CPU_SET(sched_getcpu(), &one);
  pool_free(p);
  assert_ok(pool_create(THREADS, &one, &p, &err));
  roll_call roll = {0};
  pool_run(p, THREADS, THREADS, answer_roll, &roll);
  for (int i = 0; i < THREADS; i++) {
    sched_getaffinity(roll.of[i].id, sizeof seen, &seen);
    assert_true(CPU_EQUAL(&seen, i ? &one : &before));
  }
}

TEST(workers_do_not_inherit_the_rounding_mode) {
  roll_call roll = {0};
  fesetround(FE_UPWARD);
  pool_run(p, THREADS, THREADS, answer_roll, &roll);
  fesetround(FE_TONEAREST);
  for (int i = 1; i < THREADS; i++) assert_int_equal(roll.of[i].rounding, FE_TONEAREST);
}

static bool first_line_has(const char *task, const char *name, const char *words) {
  char path[300], line[300] = "";
  snprintf(path, sizeof path, "/proc/self/task/%s/%s", task, name);
  FILE *file = fopen(path, "r");
  if (!file) return false;
  bool found = fgets(line, sizeof line, file) && strstr(line, words);
  fclose(file);
  return found;
}

static int count_workers(const char *status) {
  DIR *tasks = opendir("/proc/self/task");
  if (!tasks) return -1;
  int count = 0;
  for (struct dirent *task; (task = readdir(tasks));)
    count += first_line_has(task->d_name, "stat", status);
  closedir(tasks);
  return count;
}

static void await_workers(const char *status, int count) {
  while (count_workers(status) != count) usleep(1000);
}

TEST(workers_start_when_wanted_then_sleep_and_wake) {
  await_workers("(kiln worker)", 0);
  assert_true(runs_each_item_once(1, 100));
  assert_int_equal(count_workers("(kiln worker)"), 0);
  assert_true(runs_each_item_once(2, 100));
  assert_int_equal(count_workers("(kiln worker)"), 1);
  for (int round = 0; round < 3; round++) {
    roll_call roll = {0};
    pool_run(p, THREADS, THREADS, answer_roll, &roll);
    await_workers("(kiln worker) S", THREADS - 1);
  }
}

static void dawdle_on_workers(void *state, int64_t begin, int64_t end, int worker) {
  answer_roll(state, begin, end, worker);
  if (worker) usleep(5000);
  ((roll_call *)state)->of[worker].first_item = -1;
}

TEST(a_caller_that_slept_is_woken_when_the_job_is_done) {
  for (int round = 0; round < 3; round++) {
    roll_call roll = {0};
    pool_run(p, THREADS, THREADS, dawdle_on_workers, &roll);
    for (int i = 0; i < THREADS; i++) assert_int_equal(roll.of[i].first_item, -1);
  }
}

static void assert_child_survives(void (*work)(void)) {
  assert_true(runs_each_item_once(THREADS, 100));
  pid_t child = fork();
  if (!child) {
    work();
    pool_free(p);
    raise(SIGKILL); /* rather than exit, and have its parent's memory reported as leaked */
  }
  int status;
  assert_int_equal(waitpid(child, &status, 0), child);
  assert_int_equal(WTERMSIG(status), SIGKILL);
  assert_true(runs_each_item_once(THREADS, 100));
}

static void do_nothing(void) {}

TEST(a_forked_child_frees_the_pool_without_its_parents_workers) {
  assert_child_survives(do_nothing);
}

/* ThreadSanitizer forbids threads in the child of a process that has some. */
#ifndef __SANITIZE_THREAD__
static void call_roll(void) {
  pool_run(p, THREADS, THREADS, answer_roll, &(roll_call){0});
}

TEST(a_forked_child_starts_workers_of_its_own) {
  assert_child_survives(call_roll);
}
#endif

static void run_inner_job(void *state, int64_t begin, int64_t end, int worker) {
  (void)begin, (void)end;
  tally *inner = state;
  pool_run(p, THREADS, MOST_ITEMS, count_visits, &inner[worker]);
}

TEST(a_job_that_finds_the_pool_busy_runs_on_its_caller) {
  static tally inner[2];
  pool_run(p, 2, 2, run_inner_job, inner);
  assert_int_equal(inner[0].calls[0] + inner[1].calls[0], 2);
  assert_int_equal(inner[0].visits[MOST_ITEMS - 1] + inner[1].visits[MOST_ITEMS - 1], 2);
}

TEST(jobs_allocate_nothing) {
  int64_t before = allocations_made();
  assert_true(runs_each_item_once(THREADS, MOST_ITEMS));
  assert_int_equal(allocations_made(), before);
}

typedef struct waves {
  atomic_int arrived[5];
} waves;

/* Hangs unless each run of THREADS items is in hand at one time. */
static void join_wave(void *state, int64_t item) {
  meet(&((waves *)state)->arrived[item / THREADS], THREADS);
}

TEST(ordered_items_go_out_singly_and_in_order) {
  waves w = {0};
  pool_run_in_order(p, COUNT_OF(w.arrived) * THREADS, join_wave, &w);
  for (size_t i = 0; i < COUNT_OF(w.arrived); i++) assert_int_equal(w.arrived[i], THREADS);
}

#define WITH_POOL(test) cmocka_unit_test_setup_teardown(test, make_pool, free_pool)

int main(void) {
  const struct CMUnitTest tests[] = {
      WITH_POOL(every_item_runs_once_on_the_allowed_workers),
      WITH_POOL(callers_may_share_a_pool),
      WITH_POOL(each_thread_begins_with_its_own_share),
      WITH_POOL(workers_keep_to_their_cpus_and_the_caller_to_its_own),
      WITH_POOL(workers_do_not_inherit_the_rounding_mode),
      WITH_POOL(workers_start_when_wanted_then_sleep_and_wake),
      WITH_POOL(a_caller_that_slept_is_woken_when_the_job_is_done),
      WITH_POOL(a_forked_child_frees_the_pool_without_its_parents_workers),
#ifndef __SANITIZE_THREAD__
      WITH_POOL(a_forked_child_starts_workers_of_its_own),
#endif
      WITH_POOL(a_job_that_finds_the_pool_busy_runs_on_its_caller),
      WITH_POOL(jobs_allocate_nothing),
      WITH_POOL(ordered_items_go_out_singly_and_in_order),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
