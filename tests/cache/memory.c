#include "cache/cache.h"

#include <stdlib.h>

#include "base/memory.h"
#include "cache/once.h"
#include "tests/base/allocations.h"
#include "tests/base/threads.h"

enum { ORDINALS = 2, THREADS = 6 };

static cache *c;
static atomic_int compiles, loads, unloads;

/* Its artifact holds its key, and its executable points at that. */
typedef struct asker {
  uint64_t key;
  int ordinal;
  kiln_status (*while_compiling)(kiln_error *err);
  bool cannot_load;
  cache_hold hold;
  kiln_status status;
  kiln_error err;
} asker;

static kiln_status compile(void *state, artifact *out, kiln_error *err) {
  const asker *a = state;
  compiles++;
  if (a->while_compiling) TRY(a->while_compiling(err));
  uint64_t *data = memory_allocate(sizeof *data);
  if (!data) return FAIL_NO_MEMORY(err);
  *data = a->key;
  *out = (artifact){data, sizeof *data};
  return KILN_OK;
}

static kiln_status load(void *state, const artifact *source, void **executable, kiln_error *err) {
  if (((asker *)state)->cannot_load) return FAIL(err, KILN_INTERNAL, "cannot load");
  void **code = *executable = malloc(sizeof *code);
  if (!code) return FAIL_NO_MEMORY(err);
  *code = source->data;
  loads++;
  return KILN_OK;
}

static void unload(void *executable) {
  unloads++;
  free(executable);
}

/* Keys share their low halves in fours, so that they collide in the table. */
static kiln_status ask(asker *a, kiln_error *err) {
  static const cache_recipe recipe = {compile, load, unload};
  cache_request request = {{a->key / 4, a->key}, a->ordinal, &recipe, a};
  return cache_acquire(c, &request, &a->hold, err);
}

static uint64_t key_held_by(const asker *a) {
  return **(uint64_t **)a->hold.executable;
}

static void *ask_in_thread(void *item) {
  asker *a = item;
  a->status = ask(a, &a->err);
  return NULL;
}

static void open_cache(bool keeps) {
  compiles = loads = unloads = 0;
  assert_ok(cache_create(ORDINALS, keeps, &c, &err));
}

static void finish(asker *askers, size_t count) {
  cache_free(c);
  for (size_t i = 0; i < count; i++) {
    assert_int_equal(askers[i].status, KILN_OK);
    assert_int_equal(key_held_by(&askers[i]), askers[i].key);
    cache_release(askers[i].hold);
  }
  assert_int_equal(unloads, loads);
}

TEST(ordinals_share_an_artifact_and_hits_share_an_executable) {
  open_cache(true);
  asker askers[] = {{.key = 7}, {.key = 7, .ordinal = 1}, {.key = 7}};
  assert_ok(ask(&askers[0], &err));
  assert_ok(ask(&askers[1], &err));
  int64_t made = allocations_made();
  assert_ok(ask(&askers[2], &err));
  assert_int_equal(allocations_made(), made);
  assert_int_equal(compiles, 1);
  assert_ptr_not_equal(askers[0].hold.executable, askers[1].hold.executable);
  assert_ptr_equal(askers[0].hold.executable, askers[2].hold.executable);
  finish(askers, COUNT_OF(askers));
}

TEST(a_cache_that_keeps_nothing_always_compiles) {
  open_cache(false);
  asker askers[] = {{.key = 7}, {.key = 7}};
  assert_ok(ask(&askers[0], &err));
  assert_ok(ask(&askers[1], &err));
  assert_int_equal(compiles, 2);
  cache_release(askers[1].hold);
  assert_int_equal(unloads, 1);
  finish(askers, 1);
}

static void *ask_for_many_keys(void *all_right) {
  bool right = true;
  for (uint64_t i = 0; i < 4000; i++) {
    asker a = {.key = i % 1000, .ordinal = (int)(i / 1000 % ORDINALS)};
    if (ask(&a, NULL) != KILN_OK) return NULL;
    right &= key_held_by(&a) == a.key;
    cache_release(a.hold);
  }
  *(bool *)all_right = right;
  return NULL;
}

TEST(racing_threads_compile_each_key_once) {
  open_cache(true);
  bool right[THREADS] = {0};
  RUN_TOGETHER(ask_for_many_keys, right);
  for (int i = 0; i < THREADS; i++) assert_true(right[i]);
  assert_int_equal(compiles, 1000);
  assert_int_equal(loads, 1000 * ORDINALS);
  finish(NULL, 0);
}

static kiln_status meet_the_others(kiln_error *err) {
  (void)err;
  static atomic_int arrived;
  meet(&arrived, THREADS);
  return KILN_OK;
}

TEST(distinct_keys_compile_in_parallel) {
  open_cache(true);
  static asker askers[THREADS];
  for (int i = 0; i < THREADS; i++)
    askers[i] = (asker){.key = i, .while_compiling = meet_the_others};
  RUN_TOGETHER(ask_in_thread, askers);
  finish(askers, THREADS);
}

static kiln_status fail_to_compile(kiln_error *err) {
  return FAIL(err, KILN_UNSUPPORTED, "cannot compile");
}

TEST(failures_are_tried_again) {
  open_cache(true);
  asker a = {.key = 1, .while_compiling = fail_to_compile};
  assert_refused(ask(&a, &err), KILN_UNSUPPORTED, "cannot compile");
  a = (asker){.key = 1, .cannot_load = true};
  assert_refused(ask(&a, &err), KILN_INTERNAL, "cannot load");
  a.cannot_load = false;
  assert_ok(ask(&a, &err));
  assert_int_equal(compiles, 2);
  finish(&a, 1);
}

static once cell;
static waiting_room room = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};

static int count_waiters(void) {
  int count = 0;
  pthread_mutex_lock(&room.lock);
  for (const once_waiter *w = cell.waiters; w; w = w->next) count++;
  pthread_mutex_unlock(&room.lock);
  return count;
}

static kiln_status fail_once_all_wait(void *state, kiln_error *err) {
  (void)state;
  compiles++;
  while (count_waiters() < THREADS) sched_yield();
  return fail_to_compile(err);
}

static void *wait_for_failure(void *item) {
  asker *a = item;
  a->status = once_run(&cell, &room, fail_once_all_wait, NULL, &a->err);
  return NULL;
}

TEST(a_failure_reaches_every_waiter) {
  compiles = 0;
  static asker askers[THREADS];
  RUN_TOGETHER(wait_for_failure, askers);
  assert_int_equal(compiles, 1);
  for (int i = 0; i < THREADS; i++) {
    assert_int_equal(askers[i].status, KILN_UNSUPPORTED);
    assert_string_equal(askers[i].err.message, "cannot compile");
  }
}

static kiln_status fill_a_cache(kiln_error *err) {
  TRY(cache_create(ORDINALS, true, &c, err));
  kiln_status status = KILN_OK;
  for (uint64_t key = 0; key < 20 && status == KILN_OK; key++) {
    asker a = {.key = key};
    status = ask(&a, err);
    if (status == KILN_OK) cache_release(a.hold);
  }
  cache_free(c);
  return status;
}

TEST(each_allocation_may_fail) {
  fail_each_allocation(fill_a_cache);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(ordinals_share_an_artifact_and_hits_share_an_executable),
      cmocka_unit_test(a_cache_that_keeps_nothing_always_compiles),
      cmocka_unit_test(racing_threads_compile_each_key_once),
      cmocka_unit_test(distinct_keys_compile_in_parallel),
      cmocka_unit_test(failures_are_tried_again),
      cmocka_unit_test(a_failure_reaches_every_waiter),
      cmocka_unit_test(each_allocation_may_fail),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
