/* Each file operation and allocation failed in turn, and the process killed at each operation. */
#include <errno.h>
#include <signal.h>

#include "tests/base/allocations.h"
#include "tests/cache/file_faults.h"
#include "tests/cache/sandbox.h"

enum { NEW_ENTRY = 9 };

/* A piece of work, and the cache that it starts from. */
typedef struct scenario {
  const char *name;
  kiln_status (*work)(disk *d, kiln_error *err);
  int entries;
  bool has_dead_holder, trusted;
} scenario;

static const scenario *current;
static disk_usage ignored;

/* As the launcher does. Whatever happens, it succeeds. */
static kiln_status obtain(disk *d, kiln_error *err) {
  (void)err;
  store_entry entry;
  lease held;
  if (store_get_or_lease(disk_store(d), key_of(NEW_ENTRY), NULL, &entry, &held)) {
    consume(&entry, NEW_ENTRY);
  } else {
    lease_renew(&held);
    put(d, NEW_ENTRY);
  }
  lease_release(&held);
  hits(d, NEW_ENTRY);
  return KILN_OK;
}

static kiln_status accept_item(void *state, const disk_item *item, kiln_error *err) {
  (void)state;
  return item->is_damaged ? FAIL(err, KILN_INTERNAL, "a fault was taken for damage") : KILN_OK;
}

static kiln_status verify(disk *d, kiln_error *err) {
  store_entry entry;
  TRY(disk_peek(d, key_of(0), &entry, err));
  consume(&entry, 0);
  return disk_verify(d, true, accept_item, NULL, err);
}

static kiln_status prune(disk *d, kiln_error *err) {
  return disk_prune(d, (disk_usage){1, DISK_NO_LIMIT}, 1000, &ignored, err);
}

static kiln_status export_and_import(disk *d, kiln_error *err) {
  TRY(disk_export(d, path_to("out/bundle").text, &ignored, err));
  return disk_import(d, path_to("out/bundle").text, &ignored, err);
}

/* The cap is two files. */
static const scenario scenarios[] = {
    {"the first put", obtain, .trusted = true},
    {"a takeover and an eviction", obtain, .entries = 2, .has_dead_holder = true},
    {"verifying", verify, .entries = 2},
    {"pruning", prune, .entries = 2},
    {"bundles", export_and_import, .entries = 2},
};

static disk_options options(void) {
  disk_options o = usual_options();
  o.caps.files = 2;
  o.trusted = current->trusted;
  o.lease_timeout_ms = 20;
  return o;
}

static int die_holding_the_lease(int number) {
  store_entry entry;
  lease held;
  return store_get_or_lease(disk_store(open_disk(options())), key_of(number), NULL, &entry, &held);
}

static void prepare(void) {
  remove_tree(path_to("cache")), remove_tree(path_to("out"));
  assert_int_equal(mkdir(path_to("out").text, 0700), 0);
  disk *d = open_disk(options());
  put_aged(d, 0, current->entries);
  disk_close(d);
  if (current->has_dead_holder)
    assert_int_equal(outcome_of(spawn(die_holding_the_lease, NEW_ENTRY)), 0);
}

static kiln_status attempt(kiln_error *err) {
  disk_options o = options();
  disk *d;
  TRY(disk_open(&o, &d, err));
  kiln_status status = current->work(d, err);
  disk_close(d);
  return status;
}

/* Every file is whole, and the next run makes the entry and hits it. The fault may have left one
 * entry uncounted. */
static void assert_recovers(void) {
  disk *d = open_disk(options());
  assert_int_equal(count_damaged(d, false), 0);
  if (exists(path_to("out/bundle")))
    assert_ok(disk_import(d, path_to("out/bundle").text, &ignored, &err));
  assert_ok(obtain(d, &err));
  assert_true(hits(d, NEW_ENTRY));
  assert_in_range(measured(d).files, 1, 3);
  assert_int_equal(heard.warnings, 0);
  disk_close(d);
}

/* False once the work ends before the operation that was to fail. */
static bool survives_failure(file_faults faults) {
  prepare();
  int descriptors = open_descriptors();
  int64_t live = allocations_live();
  file_faults_set(faults);
  kiln_error err;
  kiln_status status = attempt(&err);
  bool has_failed = file_operations() > faults.after;
  file_faults_set((file_faults){0});
  const char *complaint = status != KILN_OK ? err.message : heard.warnings ? heard.warning : NULL;
  if (complaint && !(has_failed && strstr(complaint, strerror(faults.error))))
    fail_msg("%s, operation %jd: %s", current->name, (intmax_t)faults.after, complaint);
  assert_in_range(heard.warnings, 0, 1);
  assert_int_equal(heard.damages, 0);
  assert_int_equal(open_descriptors(), descriptors);
  assert_int_equal(allocations_live(), live);
  /* After a passing fault, only a lease whose removal was that fault may stay. */
  if (faults.kind == FAULT_ONCE) {
    assert_int_equal(count_files(path_to("out")), exists(path_to("out/bundle")));
    assert_in_range(count_files(path_to("cache/v1/work")), 0,
                    current->work == obtain ? 1 + current->has_dead_holder : 0);
  }
  assert_recovers();
  return has_failed;
}

static int die_at(int operation) {
  file_faults_set((file_faults){.kind = FAULT_KILL, .after = operation});
  return attempt(NULL);
}

static bool survives_kill(file_faults faults) {
  prepare();
  int outcome = outcome_of(spawn(die_at, (int)faults.after));
  assert_true(outcome == 0 || outcome == -SIGKILL);
  assert_recovers();
  return outcome != 0;
}

static void at_each_operation(bool (*survives)(file_faults), file_faults faults) {
  for (current = scenarios; current < scenarios + COUNT_OF(scenarios); current++) {
    for (faults.after = 0; survives(faults);) faults.after++;
    assert_true(faults.after > 20);
  }
}

TEST(each_file_operation_may_fail_once) {
  at_each_operation(survives_failure, (file_faults){.kind = FAULT_ONCE, .error = EIO});
}

TEST(each_file_operation_may_be_the_first_of_many_to_fail) {
  at_each_operation(survives_failure, (file_faults){.kind = FAULT_FROM_THEN_ON, .error = ENOSPC});
}

TEST(a_process_killed_at_any_point_leaves_whole_files_or_none) {
  at_each_operation(survives_kill, (file_faults){0});
}

/* A prepared cache would not survive the first attempt, so each attempt fills its own. */
static kiln_status attempt_everything(kiln_error *err) {
  remove_tree(path_to("cache"));
  disk_options o = options();
  disk *d;
  TRY(disk_open(&o, &d, err));
  for (int i = 1; i <= 3; i++) put(d, i);
  kiln_status status = obtain(d, err);
  if (status == KILN_OK) status = disk_verify(d, true, accept_item, NULL, err);
  if (status == KILN_OK) status = export_and_import(d, err);
  if (status == KILN_OK) status = prune(d, err);
  disk_close(d);
  return status;
}

TEST(each_allocation_may_fail) {
  current = scenarios;
  prepare();
  int descriptors = open_descriptors();
  fail_each_allocation(attempt_everything);
  assert_int_equal(open_descriptors(), descriptors);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      IN_SANDBOX(each_file_operation_may_fail_once),
      IN_SANDBOX(each_file_operation_may_be_the_first_of_many_to_fail),
      IN_SANDBOX(a_process_killed_at_any_point_leaves_whole_files_or_none),
      IN_SANDBOX(each_allocation_may_fail),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
