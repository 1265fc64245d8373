#include "devices/ids.h"

#include <stdio.h>

#include "tests/base/allocations.h"
#include "tests/base/threads.h"

static const device_name base = {.job = "w", .replica = 0, .task = 1, .id = NAME_UNSET};
static device_ids *ids;

static int make_ids(__attribute__((unused)) void **state) {
  return ids_create(&base, &ids, NULL);
}

static int free_ids(__attribute__((unused)) void **state) {
  ids_free(ids);
  return 0;
}

static kiln_device_id intern(const char *text) {
  kiln_device_id id;
  assert_ok(ids_intern(ids, text, &id, &err));
  return id;
}

TEST(every_spelling_has_one_id) {
  static const char *const spellings[] = {"/gpu:0",
                                          "gpu:0",
                                          "GPU:00",
                                          "/device:GPU:0",
                                          "/task:1/GPU:0/job:w",
                                          "/job:w/replica:0/task:1/device:GPU:0",
                                          "/gpu:0"};
  assert_int_equal(intern("cpu:0"), 0);
  for (size_t i = 0; i < COUNT_OF(spellings); i++) assert_int_equal(intern(spellings[i]), 1);
  assert_string_equal(ids_record(ids, 1)->canonical.text, "/job:w/replica:0/task:1/device:GPU:0");
  assert_int_equal(ids_record(ids, 1)->kind, CLASS_GPU);
  assert_int_equal(intern("/task:2/gpu:0"), 2);
  assert_int_equal(ids_record(ids, intern("/device:gpu:0"))->kind, CLASS_OTHER);
}

TEST(names_that_print_alike_stay_apart) {
  assert_int_not_equal(intern("/device:*:4"), intern("/device:*:5"));
}

TEST(a_bad_name_changes_nothing) {
  kiln_device_id id = 77;
  assert_refused(ids_intern(ids, "", &id, &err), KILN_INVALID_ARGUMENT, "malformed");
  assert_refused(ids_intern(ids, "/gpu:0/", &id, &err), KILN_INVALID_ARGUMENT, "malformed");
  assert_refused(ids_find(ids, "gpu:0", 0, &id, &err), KILN_NOT_FOUND, "gpu:0");
  assert_int_equal(id, 77);
  assert_int_equal(intern("cpu:3"), 0);
  assert_int_equal(ids_record(ids, 0)->name.id, 3);
}

TEST(finding_sees_only_ids_below_the_limit) {
  intern("cpu:0");
  intern("gpu:0");
  intern("gpu:1");
  kiln_device_id pattern = intern("/gpu:*"), id;
  assert_ok(ids_find(ids, "/GPU:1", 3, &id, &err));
  assert_int_equal(id, 2);
  assert_ok(ids_find(ids, "/gpu:*", 3, &id, &err));
  assert_int_equal(id, 1);
  assert_int_equal(intern("/gpu:*"), pattern);
  assert_refused(ids_find(ids, "gpu:1", 2, &id, &err), KILN_NOT_FOUND, "no device");
}

TEST(endless_spellings_do_not_grow_the_cache_for_ever) {
  int64_t made = 0;
  for (int i = 0; i < 40000; i++) {
    char text[40];
    snprintf(text, sizeof text, "/gpu:%d/cpu:0", i);
    if (i == 20000) made = allocations_made();
    assert_int_equal(intern(text), 0);
  }
  assert_int_equal(allocations_made(), made);
}

enum { NAMES = 600 };

typedef struct racer {
  const char *prefix;
  kiln_device_id seen[NAMES];
} racer;

static void *intern_all(void *item) {
  racer *r = item;
  for (int i = 0; i < NAMES; i++) {
    char text[40];
    snprintf(text, sizeof text, "%s%d", r->prefix, i);
    kiln_device_id id;
    bool right = ids_intern(ids, text, &id, NULL) == KILN_OK && ids_record(ids, id)->name.id == i;
    r->seen[i] = right ? id : -1;
  }
  return NULL;
}

TEST(threads_agree_on_compact_ids) {
  static racer racers[] = {{.prefix = "gpu:"}, {.prefix = "gpu:"}, {.prefix = "/device:GPU:"}};
  RUN_TOGETHER(intern_all, racers);
  for (size_t r = 0; r < COUNT_OF(racers); r++)
    for (int i = 0; i < NAMES; i++) assert_int_equal(racers[r].seen[i], i);
}

/* After a failure, the next name must get the id that the failed one would have had. */
static kiln_status intern_many(kiln_error *err) {
  device_ids *fresh;
  TRY(ids_create(&base, &fresh, err));
  kiln_device_id next = 0, id;
  for (int i = 0; i < NAMES; i++) {
    char text[40];
    snprintf(text, sizeof text, "gpu:%d", i);
    if (ids_intern(fresh, text, &id, err) == KILN_OK) assert_int_equal(id, next++);
  }
  ids_free(fresh);
  return next == NAMES ? KILN_OK : err->status;
}

TEST(a_failed_allocation_changes_nothing) {
  fail_each_allocation(intern_many);
}

#define WITH_IDS(test) cmocka_unit_test_setup_teardown(test, make_ids, free_ids)

int main(void) {
  const struct CMUnitTest tests[] = {
      WITH_IDS(every_spelling_has_one_id),
      WITH_IDS(names_that_print_alike_stay_apart),
      WITH_IDS(a_bad_name_changes_nothing),
      WITH_IDS(finding_sees_only_ids_below_the_limit),
      WITH_IDS(endless_spellings_do_not_grow_the_cache_for_ever),
      WITH_IDS(threads_agree_on_compact_ids),
      WITH_IDS(a_failed_allocation_changes_nothing),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
