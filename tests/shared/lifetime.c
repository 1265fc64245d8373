/* The shared tier's threads: at a hang, an exit and a fork, among many callers, and without memory.
 */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "cache/shared.h"
#include "cache/waiting.h"
#include "tests/base/allocations.h"
#include "tests/base/threads.h"
#include "tests/cache/sandbox.h"

enum { FOREVER_MS = 500000 };

static atomic_bool reads_hang;
static atomic_int hung_reads;

// NOLINTBEGIN(bugprone-reserved-identifier)
ssize_t __real_read(int fd, void *data, size_t size);
ssize_t __wrap_read(int fd, void *data, size_t size);

ssize_t __wrap_read(int fd, void *data, size_t size) {
  if (reads_hang) {
    hung_reads++;
    while (reads_hang) sleep_ns(NS_PER_MS);
    hung_reads--;
  }
  return __real_read(fd, data, size);
}
// NOLINTEND(bugprone-reserved-identifier)

static shared_flags patient(void) {
  shared_flags f = {.trust = true,
                    .timeout_ms = FOREVER_MS,
                    .lease_ms = FOREVER_MS,
                    .wait_ms = FOREVER_MS,
                    .flush_ms = FOREVER_MS,
                    .max_entry_bytes = 1 << 20};
  snprintf(f.url, sizeof f.url, "file://%.4000s", path_to("shared").text);
  return f;
}

static store *open_tier(shared_flags settings, events *hub) {
  store *s = NULL;
  assert_ok(shared_open(&settings, hub, &s, &err));
  return s;
}

static void put_number(store *s, int number) {
  store_put(s, key_of(number), &(store_entry){.payload = &number, .payload_size = sizeof number});
}

static bool is_number(store_entry *e, int number) {
  bool is_it = e->payload_size == sizeof number && !memcmp(e->payload, &number, sizeof number);
  store_entry_free(e);
  return is_it;
}

static bool has_number(store *s, int number) {
  store_entry e;
  return store_get(s, key_of(number), &e) && is_number(&e, number);
}

static void fill(int number) {
  store *s = open_tier(patient(), NULL);
  put_number(s, number);
  shared_close(s);
}

TEST(a_hung_file_system_costs_one_deadline_and_is_used_again_when_it_wakes) {
  fill(1);
  events *hub = NULL;
  assert_ok(events_create(NULL, &hub, &err));
  shared_flags settings = patient();
  settings.timeout_ms = 50;
  store *s = open_tier(settings, hub);
  reads_hang = true;
  for (int i = 0; i < 100; i++) assert_false(has_number(s, 1));
  assert_int_equal(events_count(hub, KILN_EVENT_WARNING), 1);
  assert_in_range(events_count(hub, KILN_EVENT_SHARED_ERROR), 1, 5);
  reads_hang = false;
  while (!has_number(s, 1)) sleep_ns(20 * NS_PER_MS);
  assert_int_equal(events_count(hub, KILN_EVENT_WARNING), 1);
  shared_close(s);
  events_free(hub);
}

/* Returns with a thread of the tier stuck in the file system. */
static store *get_stuck(void) {
  shared_flags settings = patient();
  settings.timeout_ms = 50;
  store *s = open_tier(settings, NULL);
  reads_hang = true;
  while (!has_number(s, 1) && !hung_reads) sleep_ns(20 * NS_PER_MS);
  return s;
}

/* A tier that is left open at the exit on purpose. Held here, it is not taken for a leak. */
static store *volatile left_open;

static int exit_while_stuck(int closes) {
  left_open = get_stuck();
  if (closes) shared_close(left_open);
  exit(0);
}

TEST(neither_a_close_nor_the_exit_waits_for_a_stuck_thread) {
  fill(1);
  for (int closes = 0; closes < 2; closes++)
    assert_int_equal(outcome_of(spawn(exit_while_stuck, closes)), 0);
}

static int put_and_exit(int count) {
  left_open = open_tier(patient(), NULL);
  for (int i = 0; i < count; i++) put_number(left_open, i);
  exit(0);
}

TEST(the_exit_flushes_a_tier_that_was_never_closed) {
  enum { COUNT = 200 };
  assert_int_equal(outcome_of(spawn(put_and_exit, COUNT)), 0);
  assert_int_equal(count_files(path_to("shared")), COUNT);
}

static store *inherited;

static int use_inherited(int closes) {
  if (!has_number(inherited, 1)) return 1;
  put_number(inherited, 1000 + closes);
  if (closes) shared_close(inherited);
  return closes || shared_flush(inherited) ? 0 : 2;
}

TEST(a_forked_child_uses_the_tier_and_leaves_its_parents_writes_alone) {
#ifdef __SANITIZE_THREAD__
  skip(); /* it allows no threads after a fork with threads */
#endif
  fill(1);
  inherited = open_tier(patient(), NULL);
  for (int closes = 0; closes < 2; closes++) {
    for (int i = 2; i < 100; i++) put_number(inherited, i);
    assert_int_equal(outcome_of(spawn(use_inherited, closes)), 0);
  }
  assert_true(shared_flush(inherited));
  assert_int_equal(count_files(path_to("shared")), 101);
  shared_close(inherited);
}

enum { NUMBERS = 20 };
static atomic_int made, wrong;

static void *get_or_make_each(void *item) {
  store *s = *(store **)item;
  for (int number = 0; number < NUMBERS; number++) {
    store_entry e;
    lease held;
    if (store_get_or_lease(s, key_of(number), NULL, &e, &held)) {
      wrong += !is_number(&e, number);
      continue;
    }
    made++;
    put_number(s, number);
    lease_release(&held);
  }
  return NULL;
}

TEST(threads_of_several_tiers_make_each_entry_once) {
  store *tiers[8];
  for (size_t i = 0; i < COUNT_OF(tiers); i++)
    tiers[i] = i % 2 ? tiers[i - 1] : open_tier(patient(), NULL);
  RUN_TOGETHER(get_or_make_each, tiers);
  for (size_t i = 0; i < COUNT_OF(tiers); i += 2) shared_close(tiers[i]);
  assert_true(made == NUMBERS && !wrong);
  assert_int_equal(count_files(path_to("shared")), NUMBERS);
}

TEST(a_holder_that_leaves_no_entry_frees_its_turn) {
  store *s = open_tier(patient(), NULL);
  store_entry e;
  lease first, second;
  assert_false(store_get_or_lease(s, key_of(1), NULL, &e, &first));
  assert_non_null(first.store);
  lease_release(&first);
  assert_false(store_get_or_lease(s, key_of(1), NULL, &e, &second));
  assert_true(second.store && second.turn == 0);
  lease_release(&second);
  shared_close(s);
  assert_int_equal(count_files(path_to("shared")), 0);
}

/* The last of the tier's threads may be the one that frees it. */
static kiln_status use_briefly(kiln_error *err) {
  int64_t live_before = allocations_live();
  shared_flags settings = patient();
  settings.lease_ms = 200; /* a record may be left behind */
  store *s;
  TRY(shared_open(&settings, NULL, &s, err));
  static int number;
  store_entry e;
  lease held;
  assert_false(store_get_or_lease(s, key_of(++number), NULL, &e, &held));
  put_number(s, number);
  lease_release(&held);
  shared_flush(s);
  if (store_get(s, key_of(number), &e)) assert_true(is_number(&e, number));
  shared_close(s);
  for (int i = 0; i < 10000 && allocations_live() != live_before; i++) sleep_ns(NS_PER_MS);
  return KILN_OK;
}

static kiln_status open_each_service(kiln_error *err) {
  static const char *const urls[] = {"rediss://a:b@localhost:1/2", "https://:b@localhost:1/p",
                                     "s3://b/p"};
  for (size_t i = 0; i < COUNT_OF(urls); i++) {
    shared_flags settings = patient();
    snprintf(settings.url, sizeof settings.url, "%s", urls[i]);
    store *s;
    TRY(shared_open(&settings, NULL, &s, err));
    shared_close(s);
  }
  return KILN_OK;
}

TEST(each_allocation_may_fail) {
  fail_each_allocation(use_briefly);
  setenv("AWS_ENDPOINT_URL_S3", "http://localhost:1", 1);
  fail_each_allocation(open_each_service);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      IN_SANDBOX(the_exit_flushes_a_tier_that_was_never_closed),
      IN_SANDBOX(neither_a_close_nor_the_exit_waits_for_a_stuck_thread),
      IN_SANDBOX(a_forked_child_uses_the_tier_and_leaves_its_parents_writes_alone),
      IN_SANDBOX(threads_of_several_tiers_make_each_entry_once),
      IN_SANDBOX(a_holder_that_leaves_no_entry_frees_its_turn),
      IN_SANDBOX(each_allocation_may_fail),
      IN_SANDBOX(a_hung_file_system_costs_one_deadline_and_is_used_again_when_it_wakes),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
