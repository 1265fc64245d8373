#include "cache/cache.h"

#include <stdlib.h>

#include "base/memory.h"
#include "cache/once.h"
#include "cache/pins.h"
#include "tests/base/allocations.h"
#include "tests/base/threads.h"

enum { ORDINALS = 2, THREADS = 6, ARTIFACT_BYTES = 4096 };

#define MAPPINGS(count) ((footprint){INT64_MAX, count})
#define UNBOUNDED MAPPINGS(INT64_MAX)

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

static kiln_status load(void *state, const artifact *source, void **executable, kiln_error *err) {
  if (((asker *)state)->cannot_load) return FAIL(err, KILN_OUT_OF_MEMORY, "cannot load");
  void **code = *executable = malloc(sizeof *code);
  if (!code) return FAIL_NO_MEMORY(err);
  *code = source->data;
  loads++;
  return KILN_OK;
}

static kiln_status compile(void *state, artifact *out, void **executable, kiln_error *err) {
  const asker *a = state;
  compiles++;
  if (a->while_compiling) TRY(a->while_compiling(err));
  uint64_t *data = memory_allocate(ARTIFACT_BYTES);
  if (!data) return FAIL_NO_MEMORY(err);
  *data = a->key;
  *out = (artifact){data, ARTIFACT_BYTES};
  kiln_status status = load(state, out, executable, err);
  if (status != KILN_OK) memory_free(data, ARTIFACT_BYTES);
  return status;
}

static footprint measure(const void *executable) {
  (void)executable;
  return (footprint){.mappings = 1};
}

static void unload(void *executable) {
  unloads++;
  free(executable);
}

/* Keys share their low halves in pairs, so that they collide in the table. */
static digest digest_for(uint64_t key) {
  return (digest){key / 2, key};
}

static kiln_status ask(asker *a, kiln_error *err) {
  static const cache_recipe recipe = {compile, load, unload, measure};
  cache_request request = {digest_for(a->key), a->ordinal, &recipe, a};
  return cache_acquire(c, &request, &a->hold, err);
}

static void use(uint64_t key) {
  asker a = {.key = key};
  assert_ok(ask(&a, &err));
  cache_release(&a.hold);
}

static bool has(uint64_t key) {
  return cache_knows(c, digest_for(key));
}

static uint64_t key_held_by(const asker *a) {
  return **(uint64_t **)a->hold.executable;
}

static void *ask_in_thread(void *item) {
  asker *a = item;
  a->status = ask(a, &a->err);
  return NULL;
}

static void open_cache(footprint bounds) {
  compiles = loads = unloads = 0;
  assert_ok(cache_create(&(cache_options){ORDINALS, bounds, NULL}, &c, &err));
}

static void finish(asker *askers, size_t count) {
  cache_free(c);
  for (size_t i = 0; i < count; i++) {
    assert_int_equal(askers[i].status, KILN_OK);
    assert_int_equal(key_held_by(&askers[i]), askers[i].key);
    cache_release(&askers[i].hold);
  }
  assert_int_equal(unloads, loads);
}

TEST(ordinals_share_an_artifact_and_hits_share_an_executable) {
  open_cache(UNBOUNDED);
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
  open_cache((footprint){0});
  asker askers[] = {{.key = 7}, {.key = 7}};
  assert_ok(ask(&askers[0], &err));
  assert_ok(ask(&askers[1], &err));
  assert_int_equal(compiles, 2);
  cache_release(&askers[1].hold);
  assert_int_equal(unloads, 1);
  finish(askers, 1);
}

static void *ask_for_many_keys(void *all_right) {
  bool right = true;
  for (uint64_t i = 0; i < 4000; i++) {
    asker a = {.key = i % 1000, .ordinal = (int)(i / 1000 % ORDINALS)};
    if (ask(&a, NULL) != KILN_OK) return NULL;
    right &= key_held_by(&a) == a.key;
    cache_release(&a.hold);
  }
  *(bool *)all_right = right;
  return NULL;
}

TEST(racing_threads_compile_each_key_once) {
  open_cache(UNBOUNDED);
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
  open_cache(UNBOUNDED);
  static asker askers[THREADS];
  for (int i = 0; i < THREADS; i++)
    askers[i] = (asker){.key = i, .while_compiling = meet_the_others};
  RUN_TOGETHER(ask_in_thread, askers);
  finish(askers, THREADS);
}

static kiln_status fail_to_compile(kiln_error *err) {
  return FAIL(err, KILN_UNSUPPORTED, "cannot compile");
}

TEST(a_lasting_failure_is_remembered) {
  open_cache(UNBOUNDED);
  asker a = {.key = 1, .while_compiling = fail_to_compile};
  for (a.ordinal = 0; a.ordinal < ORDINALS; a.ordinal++)
    assert_refused(ask(&a, &err), KILN_UNSUPPORTED, "cannot compile");
  assert_int_equal(compiles, 1);
  assert_true(has(1));
  finish(NULL, 0);
}

static kiln_status fail_to_read(kiln_error *err) {
  return FAIL(err, KILN_IO_ERROR, "cannot read");
}

TEST(a_passing_failure_is_tried_again) {
  open_cache(UNBOUNDED);
  asker a = {.key = 1, .while_compiling = fail_to_read};
  assert_refused(ask(&a, &err), KILN_IO_ERROR, "cannot read");
  assert_false(has(1));
  use(1);
  a = (asker){.key = 1, .ordinal = 1, .cannot_load = true};
  assert_refused(ask(&a, &err), KILN_OUT_OF_MEMORY, "cannot load");
  a.cannot_load = false;
  assert_ok(ask(&a, &err));
  assert_int_equal(compiles, 2);
  finish(&a, 1);
}

TEST(remembered_failures_are_bounded_too) {
  open_cache((footprint){10000, INT64_MAX});
  int64_t live = allocations_live();
  for (uint64_t key = 0; key < 1000; key++) {
    asker a = {.key = key, .while_compiling = key % 2 ? fail_to_compile : fail_to_read};
    assert_int_not_equal(ask(&a, NULL), KILN_OK);
  }
  assert_true(allocations_live() - live < 50);
  finish(NULL, 0);
}

TEST(what_is_in_use_outlives_what_is_not) {
  open_cache(MAPPINGS(4));
  for (uint64_t key = 1; key <= 100; key++) {
    use(0);
    use(key);
    assert_true(loads - unloads <= 4);
  }
  assert_int_equal(compiles, 101);
  assert_int_equal(loads - unloads, 4);
  assert_true(has(0) && has(100) && has(99) && has(98));
  finish(NULL, 0);
}

TEST(bytes_are_bounded) {
  open_cache((footprint){10 * ARTIFACT_BYTES, INT64_MAX});
  for (uint64_t key = 0; key < 100; key++) use(key);
  assert_int_equal(loads - unloads, 9); /* the entries themselves count */
  finish(NULL, 0);
}

TEST(an_entry_too_large_for_the_bounds_stays_until_the_next) {
  open_cache((footprint){1, 1});
  use(0);
  use(0);
  use(2);
  assert_int_equal(compiles, 2);
  assert_true(!has(0) && has(2));
  finish(NULL, 0);
}

TEST(evicted_code_lives_until_its_last_holder_lets_go) {
  open_cache(MAPPINGS(1));
  asker holders[3] = {{.key = 8}};
  assert_ok(ask(&holders[0], &err));
  for (int i = 1; i < 3; i++) assert_true(cache_borrow(c, digest_for(8), 0, &holders[i].hold));
  use(2);
  assert_false(has(8));
  for (int i = 0; i < 3; i++) {
    assert_int_equal(unloads, 0);
    assert_int_equal(key_held_by(&holders[i]), 8);
    cache_release(&holders[i].hold);
  }
  assert_int_equal(unloads, 1);
  finish(NULL, 0);
}

TEST(hits_go_on_when_every_pin_is_taken) {
  open_cache(UNBOUNDED);
  use(0);
  static cache_hold holds[NUM_PINS + 1];
  for (int i = 0; i <= NUM_PINS; i++)
    assert_int_equal(cache_borrow(c, digest_for(0), 0, &holds[i]), i < NUM_PINS);
  use(0);
  assert_int_equal(compiles, 1);
  for (int i = 0; i < NUM_PINS; i++) cache_release(&holds[i]);
  finish(NULL, 0);
}

/* The sanitizers see any use of an entry that was freed. */
static void *borrow_or_ask(void *item) {
  asker *a = item;
  uint64_t seed = a->key;
  for (uint64_t i = 0; i < 30000 && a->status == KILN_OK; i++) {
    a->key = hash_mix(seed, i) % 12;
    if (!cache_borrow(c, digest_for(a->key), a->ordinal, &a->hold)) a->status = ask(a, NULL);
    if (a->status != KILN_OK) break;
    if (i % 16 == 0) sched_yield();
    if (key_held_by(a) != a->key) a->status = KILN_INTERNAL;
    cache_release(&a->hold);
  }
  return NULL;
}

TEST(threads_use_entries_while_others_evict_them) {
  open_cache(MAPPINGS(10));
  static asker askers[THREADS];
  for (int i = 0; i < THREADS; i++) askers[i] = (asker){.key = i << 20, .ordinal = i % ORDINALS};
  RUN_TOGETHER(borrow_or_ask, askers);
  for (int i = 0; i < THREADS; i++) assert_int_equal(askers[i].status, KILN_OK);
  assert_true(unloads > 1000);
  use(100);
  assert_true(loads - unloads <= 10);
  finish(NULL, 0);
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
  free(cell.failure);
}

static kiln_status fill_a_cache(kiln_error *err) {
  TRY(cache_create(&(cache_options){ORDINALS, MAPPINGS(12), NULL}, &c, err));
  kiln_status status = KILN_OK;
  for (uint64_t key = 0; key < 20 && status == KILN_OK; key++) {
    asker a = {.key = key};
    status = ask(&a, err);
    if (status == KILN_OK) cache_release(&a.hold);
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
      cmocka_unit_test(a_lasting_failure_is_remembered),
      cmocka_unit_test(a_passing_failure_is_tried_again),
      cmocka_unit_test(remembered_failures_are_bounded_too),
      cmocka_unit_test(what_is_in_use_outlives_what_is_not),
      cmocka_unit_test(bytes_are_bounded),
      cmocka_unit_test(an_entry_too_large_for_the_bounds_stays_until_the_next),
      cmocka_unit_test(evicted_code_lives_until_its_last_holder_lets_go),
      cmocka_unit_test(hits_go_on_when_every_pin_is_taken),
      cmocka_unit_test(threads_use_entries_while_others_evict_them),
      cmocka_unit_test(a_failure_reaches_every_waiter),
      cmocka_unit_test(each_allocation_may_fail),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
