/* What only the C API shows of kiln/cache.h and kiln/events.h. The command's tests do the rest. */
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>

#include "tests/base/allocations.h"
#include "tests/launcher/fixture.h"

static char directory[] = "/tmp/kiln-maintenance-XXXXXX", directory_flag[64];

static void use_empty_cache(void) {
  USE_CONTEXT(directory_flag);
  assert_ok(kiln_cache_clear(context, NULL, &err));
}

static void assert_explained(const kiln_program *program, const kiln_compile_options *options,
                             bool hit, const char *words) {
  bool is_hit = !hit;
  char *text;
  assert_ok(kiln_cache_explain(program, options, &is_hit, &text, &err));
  assert_int_equal(is_hit, hit);
  if (!strstr(text, words)) stop("explained otherwise: ", text, __FILE__, __LINE__);
  kiln_text_release(text);
}

TEST(explain_names_the_tier_or_the_donations) {
  use_empty_cache();
  const kiln_program *program = parse(SUM_AND_DIFFERENCE(" {tf.aliasing_output = 1 : i32}"));
  assert_ok(kiln_cache_fill(program, NULL, NULL, 0, &err));
  assert_explained(program, NULL, true, "disk");
  assert_int_equal(kiln_event_count(context, KILN_EVENT_LOAD), 0);
  compile(program, NULL);
  assert_explained(program, NULL, true, "memory");
  assert_explained(program, DONATING(1, 0), false, "donated arguments were [], now [0->1 1]");
  assert_int_equal(kiln_event_count(context, KILN_EVENT_COMPILE), 1);
  assert_int_equal(kiln_event_count(context, KILN_EVENT_MISS), 1);
}

TEST(fill_writes_no_more_than_it_is_given) {
  use_empty_cache();
  kiln_executable_info info = {.kernels = 99};
  size_t size = offsetof(kiln_executable_info, clusters);
  assert_ok(kiln_cache_fill(parse(ADD_PROGRAM), NULL, &info, size, &err));
  assert_string_equal(info.cache, "compiled");
  assert_int_equal(info.kernels, 99);
}

static void append_name(void *names, const kiln_event_info *info) {
  sprintf(strchr(names, '\0'), "%s ", kiln_event_name(info->kind));
}

TEST(a_listener_follows_a_program_through_the_tiers) {
  static char names[256];
  uint64_t kinds = KILN_EVENT_BIT(KILN_EVENT_MISS) | KILN_EVENT_BIT(KILN_EVENT_COMPILE) |
                   KILN_EVENT_BIT(KILN_EVENT_DISK_HIT) | KILN_EVENT_BIT(KILN_EVENT_MEMORY_HIT);
  use_empty_cache();
  for (int round = 0; round < 2; round++) {
    USE_CONTEXT(directory_flag);
    assert_ok(kiln_listen(context, kinds, append_name, names, &err));
    compile(parse(ADD_PROGRAM), NULL);
    compile(parse(ADD_PROGRAM), NULL);
  }
  assert_string_equal(names, "miss compile memory_hit disk_hit memory_hit ");
}

TEST(wrong_calls_are_refused) {
  use_empty_cache();
  char *text;
  assert_refused(kiln_listen(context, 1, NULL, NULL, &err), KILN_INVALID_ARGUMENT, "listener");
  assert_refused(kiln_cache_list(context, NULL, NULL, &err), KILN_INVALID_ARGUMENT, "visit");
  assert_refused(kiln_cache_clear(NULL, NULL, &err), KILN_INVALID_ARGUMENT, "context");
  assert_refused(kiln_cache_export(context, NULL, NULL, &err), KILN_INVALID_ARGUMENT, "path");
  assert_refused(kiln_cache_fill(NULL, NULL, NULL, 0, &err), KILN_INVALID_ARGUMENT, "program");
  assert_refused(kiln_cache_explain(NULL, NULL, NULL, &text, &err), KILN_INVALID_ARGUMENT, "hit");
  USE_CONTEXT("--no-disk-cache");
  assert_null(kiln_cache_directory(context));
  assert_refused(kiln_cache_measure(context, NULL, NULL, &err), KILN_INVALID_ARGUMENT, "off");
}

static const kiln_program *uncached;

static void count_entry(void *count, const kiln_cache_entry_info *entry) {
  *(int *)count += *entry->summary != '\0';
}

static kiln_status explain_and_list(kiln_error *err) {
  bool is_hit;
  char *text;
  TRY(kiln_cache_explain(uncached, NULL, &is_hit, &text, err));
  bool is_explained = strstr(text, "the ops differ");
  kiln_text_release(text);
  assert_true(is_explained);
  int described = 0;
  TRY(kiln_cache_list(context, count_entry, &described, err));
  assert_int_equal(described, 1);
  return KILN_OK;
}

TEST(each_allocation_may_fail) {
  use_empty_cache();
  compile(parse(ADD_PROGRAM), NULL);
  uncached = parse("func.func @main(%a: " T8 ", %b: " T8 ") -> " T8 " { return %a : " T8 " }");
  fail_each_allocation(explain_and_list);
}

static int remove_file(const char *path, const struct stat *status, int type, struct FTW *walk) {
  (void)status, (void)type, (void)walk;
  return remove(path);
}

int main(void) {
  if (!mkdtemp(directory)) return 1;
  snprintf(directory_flag, sizeof directory_flag, "--cache-dir=%s", directory);
  const struct CMUnitTest tests[] = {
      WITH_CONTEXT(explain_names_the_tier_or_the_donations),
      WITH_CONTEXT(fill_writes_no_more_than_it_is_given),
      WITH_CONTEXT(a_listener_follows_a_program_through_the_tiers),
      WITH_CONTEXT(wrong_calls_are_refused),
      WITH_CONTEXT(each_allocation_may_fail),
  };
  int failures = cmocka_run_group_tests(tests, NULL, NULL);
  nftw(directory, remove_file, 8, FTW_DEPTH | FTW_PHYS);
  return failures;
}
