/* The caps: what is evicted, what that costs, and a ledger that is wrong. */
#include <stdlib.h>
#include <unistd.h>

#include "tests/cache/file_faults.h"
#include "tests/cache/sandbox.h"

static disk *capped(uint64_t files, uint64_t size) {
  disk_options options = usual_options();
  options.caps = (disk_usage){files, size};
  return open_disk(options);
}

static int count_present(int first, int count) {
  int present = 0;
  for (int i = first; i < first + count; i++) present += exists(entry_path(i));
  return present;
}

TEST(the_least_recently_used_goes_first_under_either_cap) {
  const disk_usage caps[] = {{4, DISK_NO_LIMIT}, {DISK_NO_LIMIT, 5 * FILE_BYTES - 1}};
  for (size_t i = 0; i < COUNT_OF(caps); i++) {
    remove_tree(path_to("cache"));
    disk *d = capped(caps[i].files, caps[i].bytes);
    put_aged(d, 0, 4);
    assert_true(hits(d, 0) && put(d, 4));
    assert_false(exists(entry_path(1)));
    assert_int_equal(count_present(0, 5), 4);
    assert_int_equal(heard.evictions, 1);
    assert_int_equal(heard.evicted_bytes, FILE_BYTES);
    disk_close(d);
  }
}

TEST(the_byte_cap_holds_after_every_put_of_any_size) {
  enum { CAP = 20000 };
  disk *d = capped(DISK_NO_LIMIT, CAP);
  for (int i = 0; i < 200; i++) {
    assert_true(put_sized(d, i % 150, hash_mix(0, (uint64_t)i) % (i % 10 ? 500 : 19900)));
    assert_true(exists(entry_path(i % 150)));
    assert_in_range(measured(d).bytes, 1, CAP);
  }
  disk_close(d);
}

TEST(an_entry_larger_than_the_cap_evicts_nothing) {
  disk *d = capped(DISK_NO_LIMIT, 1000);
  assert_true(put(d, 0));
  assert_false(put_sized(d, 1, 1000));
  assert_non_null(strstr(heard.warning, "exceeds the caps"));
  assert_true(hits(d, 0));
  disk_close(d);
}

TEST(the_new_entry_stays_though_another_clock_stamped_the_rest_later) {
  disk *d = capped(2, DISK_NO_LIMIT);
  put_aged(d, 0, 2);
  set_age(entry_path(0), -1000), set_age(entry_path(1), -2000);
  assert_true(put(d, 2) && hits(d, 2));
  assert_false(exists(entry_path(0)));
  disk_close(d);
}

TEST(a_lost_or_damaged_ledger_neither_breaks_the_cap_nor_evicts_early) {
  char garbage[4096];
  memset(garbage, 0xff, sizeof garbage);
  const size_t sizes[] = {0, 100, sizeof garbage};
  for (size_t i = 0; i < COUNT_OF(sizes); i++) {
    remove_tree(path_to("cache"));
    disk *d = capped(7, DISK_NO_LIMIT);
    put_aged(d, 0, 6);
    write_whole(path_to("cache/v1/ledger"), garbage, sizes[i]);
    assert_true(put(d, 6));
    assert_int_equal(heard.evictions, 0);
    assert_true(put(d, 7));
    assert_int_equal(measured(d).files, 7);
    disk_close(d);
  }
}

TEST(a_ledger_that_counts_too_little_mends_as_the_cache_is_used) {
  static const char zeros[4096];
  disk *d = capped(600, DISK_NO_LIMIT);
  for (int i = 0; i < 600; i++) assert_true(put(d, i));
  write_whole(path_to("cache/v1/ledger"), zeros, sizeof zeros);
  for (int i = 600; i < 1200; i++) assert_true(put(d, i));
  assert_in_range(measured(d).files, 500, 600);
  disk_close(d);
}

enum { MANY = 4000 };

TEST(a_large_cache_evicts_old_entries_from_samples) {
  disk *d = capped(MANY, DISK_NO_LIMIT);
  put_aged(d, 0, MANY);
  for (int i = 0; i < 100; i++) assert_true(hits(d, i));
  assert_true(put(d, MANY));
  assert_in_range(heard.evictions, 1, MANY / 20);
  for (int i = 1; i < MANY / 4; i++) assert_true(put(d, MANY + i));
  assert_in_range(measured(d).files, MANY * 7 / 8, MANY);
  assert_int_equal(count_present(0, 100), 100);
  assert_int_equal(count_present(MANY * 3 / 4, MANY / 2), MANY / 2);
  disk_close(d);

  /* Entries that a user removed by hand are room, and a lower cap is met at once. */
  for (int i = MANY / 2; i < MANY; i++) unlink(entry_path(i).text);
  d = capped(MANY * 7 / 8 + MANY / 16, DISK_NO_LIMIT);
  for (int i = 0; i < MANY / 8; i++) assert_true(put(d, 2 * MANY + i));
  assert_int_equal(heard.evictions, 0);
  disk_close(d);
  d = capped(100, DISK_NO_LIMIT);
  assert_true(put(d, 0));
  assert_in_range(measured(d).files, 80, 100);
  disk_close(d);
}

/* Each put has a disk of its own, as a short process would. */
static int64_t operations_to_put(uint64_t cap, int first, int count) {
  file_faults_set((file_faults){0});
  for (int i = first; i < first + count; i++) {
    disk *d = capped(cap, DISK_NO_LIMIT);
    assert_true(put(d, i));
    disk_close(d);
  }
  return file_operations();
}

TEST(a_put_into_a_full_cache_takes_under_twice_the_file_operations) {
  enum { PUTS = 2000 };
  int size = getenv("KILN_TEST_FULL") ? 100000 : MANY;
  int64_t into_empty = operations_to_put((uint64_t)size, 0, PUTS);
  operations_to_put((uint64_t)size, PUTS, size - PUTS);
  assert_in_range(operations_to_put((uint64_t)size, size, PUTS), 1, 2 * into_empty);
}

static int put_a_hundred(int first) {
  disk *d = capped(50, DISK_NO_LIMIT);
  for (int i = first; i < first + 100; i++) put(d, i);
  return heard.warnings;
}

TEST(processes_that_evict_together_stay_near_the_cap) {
  pid_t children[8];
  for (size_t i = 0; i < COUNT_OF(children); i++) children[i] = spawn(put_a_hundred, 100 * (int)i);
  for (size_t i = 0; i < COUNT_OF(children); i++) assert_int_equal(outcome_of(children[i]), 0);
  disk *d = open_disk(usual_options());
  assert_in_range(measured(d).files, 1, 50 + COUNT_OF(children));
  assert_int_equal(count_damaged(d, false), 0);
  disk_close(d);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      IN_SANDBOX(the_least_recently_used_goes_first_under_either_cap),
      IN_SANDBOX(the_byte_cap_holds_after_every_put_of_any_size),
      IN_SANDBOX(an_entry_larger_than_the_cap_evicts_nothing),
      IN_SANDBOX(the_new_entry_stays_though_another_clock_stamped_the_rest_later),
      IN_SANDBOX(a_lost_or_damaged_ledger_neither_breaks_the_cap_nor_evicts_early),
      IN_SANDBOX(a_ledger_that_counts_too_little_mends_as_the_cache_is_used),
      IN_SANDBOX(a_large_cache_evicts_old_entries_from_samples),
      IN_SANDBOX(a_put_into_a_full_cache_takes_under_twice_the_file_operations),
      IN_SANDBOX(processes_that_evict_together_stay_near_the_cap),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
