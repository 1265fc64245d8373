#include "base/events.h"

#include <stdio.h>

#include "base/clock.h"
#include "tests/base/allocations.h"
#include "tests/base/threads.h"

static events *hub;

static int set_up(__attribute__((unused)) void **state) {
  return events_create(NULL, &hub, NULL);
}

static int tear_down(__attribute__((unused)) void **state) {
  events_free(hub);
  return 0;
}

typedef struct ear {
  atomic_int heard;
  char text[128];
  int64_t duration_ns;
} ear;

static void note(void *state, const kiln_event_info *info) {
  ear *e = state;
  e->heard++;
  snprintf(e->text, sizeof e->text, "%s %s %s", kiln_event_name(info->kind), info->key,
           info->message);
  e->duration_ns = info->duration_ns;
}

TEST(a_listener_hears_only_its_kinds) {
  ear compiles = {0}, all = {0};
  assert_ok(events_listen(hub, KILN_EVENT_BIT(KILN_EVENT_COMPILE), note, &compiles, &err));
  assert_ok(events_listen(hub, KILN_ALL_EVENTS, note, &all, &err));
  REPORT(hub, KILN_EVENT_COMPILE, .key = &(digest){2, 1}, .message = "why",
         .start_ns = clock_ns() - 500);
  REPORT(hub, .kind = KILN_EVENT_MISS);
  assert_int_equal(compiles.heard, 1);
  assert_string_equal(compiles.text, "compile 00000000000000010000000000000002 why");
  assert_true(compiles.duration_ns >= 500);
  assert_int_equal(all.heard, 2);
  assert_string_equal(all.text, "miss  ");
  assert_int_equal(all.duration_ns, 0);
}

TEST(every_kind_has_a_name_and_others_count_nothing) {
  for (kiln_event_kind kind = 0; kind <= KILN_EVENT_WARNING; kind++)
    assert_non_null(kiln_event_name(kind));
  assert_null(kiln_event_name(63));
  assert_int_equal(events_count(hub, 63), 0);
}

TEST(a_late_listener_hears_the_first_warning) {
  REPORT(hub, KILN_EVENT_WARNING, .message = "first");
  REPORT(hub, KILN_EVENT_WARNING, .message = "second");
  ear late = {0}, deaf = {0};
  assert_ok(events_listen(hub, KILN_ALL_EVENTS, note, &late, &err));
  assert_ok(events_listen(hub, KILN_EVENT_BIT(KILN_EVENT_MISS), note, &deaf, &err));
  assert_int_equal(late.heard, 1);
  assert_string_equal(late.text, "warning  first");
  assert_int_equal(deaf.heard, 0);
}

enum { THREADS = 8, HITS = 20000 };
static atomic_int arrived;

static void count(void *state, const kiln_event_info *info) {
  *(atomic_int *)state += info->kind == KILN_EVENT_WARNING;
}

static void *listen_and_hit(void *warnings) {
  static atomic_bool has_warned;
  meet(&arrived, THREADS);
  if (!atomic_exchange(&has_warned, true)) REPORT(hub, KILN_EVENT_WARNING, .message = "once");
  if (events_listen(hub, KILN_ALL_EVENTS, count, warnings, NULL) != KILN_OK) return NULL;
  for (int i = 0; i < HITS; i++) REPORT(hub, .kind = KILN_EVENT_MEMORY_HIT);
  return NULL;
}

TEST(threads_lose_no_count_and_no_warning) {
  atomic_int warnings[THREADS] = {0};
  RUN_TOGETHER(listen_and_hit, warnings);
  assert_int_equal(events_count(hub, KILN_EVENT_MEMORY_HIT), THREADS * HITS);
  for (int i = 0; i < THREADS; i++) assert_int_equal(warnings[i], 1);
}

static kiln_status trace_an_event(kiln_error *err) {
  events *traced;
  TRY(events_create("/dev/null", &traced, err));
  REPORT(traced, .kind = KILN_EVENT_MISS);
  events_free(traced);
  return KILN_OK;
}

TEST(each_allocation_may_fail) {
  fail_each_allocation(trace_an_event);
}

#define WITH_HUB(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void) {
  const struct CMUnitTest tests[] = {
      WITH_HUB(a_listener_hears_only_its_kinds),
      WITH_HUB(every_kind_has_a_name_and_others_count_nothing),
      WITH_HUB(a_late_listener_hears_the_first_warning),
      WITH_HUB(threads_lose_no_count_and_no_warning),
      cmocka_unit_test(each_allocation_may_fail),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
