#include "devices/name.h"

#include <stdio.h>

#include "tests/base/check.h"

static device_name full(const char *text) {
  device_name name;
  assert_ok(name_parse_full(text, &name, &err));
  return name;
}

static void assert_prints(device_name name, const char *expected) {
  name_text printed = name_format(&name);
  assert_string_equal(printed.text, expected);
}

TEST(full_names_parse_and_print) {
  static const char *const cases[][2] = {
      {"", ""},
      {"/", ""},
      {"/job:w/replica:1/task:2/device:GPU:3", "/job:w/replica:1/task:2/device:GPU:3"},
      {"/gpu:3/task:2/job:w", "/job:w/task:2/device:GPU:3"},
      {"/job:Ps_2", "/job:Ps_2"},
      {"/job:*/task:5", "/task:5"},
      {"/cpu:0", "/device:CPU:0"},
      {"/CPU:1", "/device:CPU:1"},
      {"/GPU:*", "/device:GPU:*"},
      {"/device:TPU", "/device:TPU:*"},
      {"/device:gpu:1", "/device:gpu:1"},
      {"/device:XLA_CPU:007", "/device:XLA_CPU:7"},
      {"/device:*:4", ""},
      {"/task:1/task:9", "/task:9"},
      {"/job:a/job:*", ""},
      {"/gpu:2/device:CPU", "/device:CPU:*"},
      {"/gpu:2147483647", "/device:GPU:2147483647"},
  };
  for (size_t i = 0; i < COUNT_OF(cases); i++) assert_prints(full(cases[i][0]), cases[i][1]);
  assert_int_equal(full("/device:*:4").id, 4);
}

TEST(malformed_full_names_are_refused) {
  static const char *const cases[] = {"/gpu:4294967297",
                                      "/gpu:2147483648",
                                      "GPU:0",
                                      "/gpu",
                                      "/gpu:99999999999999999999",
                                      "/Gpu:0",
                                      "/tpu:0",
                                      "/device:GPU:",
                                      "/gpu:0/",
                                      "/gpu:1x",
                                      "/task:-1",
                                      "/job:",
                                      "/job:9a",
                                      "/job:a-b",
                                      "/job:a*",
                                      "/job:a /cpu:0",
                                      "//"};
  device_name name;
  for (size_t i = 0; i < COUNT_OF(cases); i++)
    assert_refused(name_parse_full(cases[i], &name, &err), KILN_INVALID_ARGUMENT, cases[i]);
  assert_refused(name_parse_full("/job:a-b", &name, &err), KILN_INVALID_ARGUMENT, "character 7");
}

TEST(the_longest_name_survives_and_a_longer_word_is_refused) {
  char text[300];
  snprintf(text, sizeof text, "/job:j%062d/replica:%d/task:%d/device:T%062d:%d", 0, INT32_MAX,
           INT32_MAX, 0, INT32_MAX);
  assert_prints(full(text), text);
  snprintf(text, sizeof text, "/job:j%063d", 0);
  device_name name;
  assert_refused(name_parse_full(text, &name, &err), KILN_INVALID_ARGUMENT, "malformed");
}

TEST(local_names_keep_their_case) {
  device_name name;
  assert_ok(name_parse_local("NPU:12", &name, &err));
  assert_prints(name, "/device:NPU:12");
  assert_ok(name_parse_local("gpu:1", &name, &err));
  assert_prints(name, "/device:gpu:1");
  static const char *const bad[] = {"GPU", "GPU:*", "/device:GPU:0", "GPU:0 ", ":0"};
  for (size_t i = 0; i < COUNT_OF(bad); i++)
    assert_refused(name_parse_local(bad[i], &name, &err), KILN_INVALID_ARGUMENT, "malformed");
}

TEST(short_names_take_any_case) {
  device_name name;
  assert_ok(name_parse("xla_Cpu:2", &name, &err));
  assert_prints(name, "/device:XLA_CPU:2");
  assert_ok(name_parse("/device:cpu:2", &name, &err));
  assert_prints(name, "/device:cpu:2");
  assert_refused(name_parse("", &name, &err), KILN_INVALID_ARGUMENT, "like cpu:0");
}

TEST(names_compare_field_by_field) {
  static const struct {
    const char *a, *b;
    bool refines, compatible, same_address_space;
  } cases[] = {
      {"/job:w/gpu:1", "", true, true, false},
      {"/job:w/gpu:1", "/gpu:*", true, true, false},
      {"/gpu:*", "/job:w/gpu:1", false, true, false},
      {"/job:w", "/task:0", false, true, false},
      {"/gpu:1", "/gpu:2", false, false, false},
      {"/job:w/task:0", "/job:w/task:0", true, true, false},
      {"/job:w/replica:0/task:0/cpu:0", "/job:w/replica:0/task:0/gpu:0", false, false, true},
      {"/job:w/replica:0/task:0", "/job:w/replica:1/task:0", false, false, false},
  };
  for (size_t i = 0; i < COUNT_OF(cases); i++) {
    device_name a = full(cases[i].a), b = full(cases[i].b);
    assert_int_equal(name_refines(&a, &b), cases[i].refines);
    assert_int_equal(name_compatible(&a, &b), cases[i].compatible);
    assert_int_equal(name_same_address_space(&a, &b), cases[i].same_address_space);
  }
}

TEST(completing_only_fills_gaps) {
  device_name name = full("/task:7/gpu:*"), base = full("/job:w/replica:1/task:2/cpu:3");
  name_complete(&name, &base);
  assert_prints(name, "/job:w/replica:1/task:7/device:GPU:3");
}

TEST(merging_follows_its_rule) {
  static const struct {
    const char *name, *other;
    const char *merged[3]; /* by rule; NULL for a failure */
  } cases[] = {
      {"/job:w", "/task:1", {"/job:w/task:1", "/job:w/task:1", "/job:w/task:1"}},
      {"/task:1/cpu:0", "/gpu:0", {NULL, "/task:1", "/task:1/device:GPU:0"}},
      {"/gpu:0", "/gpu:1", {NULL, "/device:GPU:*", "/device:GPU:1"}},
      {"/job:a", "/job:b/cpu:0", {NULL}},
      {"/replica:0", "/replica:1", {NULL}},
      {"/task:0", "/task:1", {NULL}},
  };
  for (size_t i = 0; i < COUNT_OF(cases); i++) {
    for (merge_rule rule = MERGE_STRICT; rule <= MERGE_OVERRIDE; rule++) {
      device_name before = full(cases[i].name), name = before, other = full(cases[i].other);
      const char *merged = cases[i].merged[rule];
      assert_int_equal(name_merge(&name, &other, rule, NULL) == KILN_OK, merged != NULL);
      device_name expected = merged ? full(merged) : before;
      assert_true(name_refines(&name, &expected) && name_refines(&expected, &name));
    }
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(full_names_parse_and_print),
      cmocka_unit_test(malformed_full_names_are_refused),
      cmocka_unit_test(the_longest_name_survives_and_a_longer_word_is_refused),
      cmocka_unit_test(local_names_keep_their_case),
      cmocka_unit_test(short_names_take_any_case),
      cmocka_unit_test(names_compare_field_by_field),
      cmocka_unit_test(completing_only_fills_gaps),
      cmocka_unit_test(merging_follows_its_rule),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
