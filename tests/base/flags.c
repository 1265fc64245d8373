#include "base/flags.h"

#include <stdio.h>
#include <stdlib.h>

#include "kiln/context.h"
#include "tests/base/check.h"

static flags values;

static kiln_status read_one(const char *setting, kiln_error *err) {
  unsetenv("KILN_FLAGS");
  return flags_read(&setting, 1, &values, err);
}

static kiln_status read_environment(const char *text, kiln_error *err) {
  setenv("KILN_FLAGS", text, 1);
  return flags_read(NULL, 0, &values, err);
}

TEST(defaults_hold_when_nothing_is_set) {
  assert_ok(read_environment(" \n", &err));
  assert_int_equal(values.threads, 0);
  assert_int_equal(values.cpu_device_count, 1);
  assert_false(values.no_cache);
  assert_string_equal(values.target, "host");
}

TEST(every_listed_flag_can_be_set) {
  size_t count = 0;
  for (const kiln_flag_info *info; (info = kiln_flag_at(count)); count++) {
    char setting[100];
    const char *last_choice = info->value_name ? strrchr(info->value_name, '|') : NULL;
    snprintf(setting, sizeof setting, "--%s=%s", info->name, last_choice ? last_choice + 1 : "1");
    assert_ok(read_one(setting, &err));
  }
  assert_true(count >= 4);
}

TEST(the_api_overrides_the_environment_and_the_last_repeat_wins) {
  setenv("KILN_FLAGS", "--threads=3\t--cpu_device-count=2\r\n--no_cache --cpu-device-count=5", 1);
  assert_ok(flags_read((const char *[]){"--threads=9", "--threads=4"}, 2, &values, &err));
  assert_int_equal(values.threads, 4);
  assert_int_equal(values.cpu_device_count, 5);
  assert_true(values.no_cache);
}

TEST(switches_take_truth_values) {
  static const char *const settings[] = {"--no-cache=FALSE", "--no-cache=True", "--no-cache=0",
                                         "--no-cache=1"};
  for (size_t i = 0; i < COUNT_OF(settings); i++) {
    assert_ok(read_one(settings[i], &err));
    assert_int_equal(values.no_cache, i % 2);
  }
}

TEST(sizes_take_units_and_choices_take_words) {
  assert_ok(read_environment(
      "--cache-max-bytes=3g --memory-cache-max-bytes=1000 --compile-policy=lazy", &err));
  assert_int_equal(values.cache_max_bytes, INT64_C(3) << 30);
  assert_int_equal(values.memory_cache_max_bytes, 1000);
  assert_int_equal(values.compile_policy, POLICY_LAZY);
}

TEST(quotes_group_words_in_the_environment) {
  assert_ok(read_environment("--target='a \\b\"' --threads=2", &err));
  assert_string_equal(values.target, "a \\b\"");
  assert_int_equal(values.threads, 2);
  assert_ok(read_environment("--target=\"a \\\"b'\"", &err));
  assert_string_equal(values.target, "a \"b'");
  assert_refused(read_environment("--target='a", &err), KILN_INVALID_ARGUMENT, "not closed");
}

TEST(mistakes_are_explained) {
  static const char *const cases[][2] = {
      {"--thread=2", "unknown flag --thread; did you mean --threads?"},
      {"--nocache", "did you mean --no-cache?"},
      {"--device_count=2", "did you mean --cpu-device-count?"},
      {"--", "unknown flag"},
      {"threads=2", "write --name=value"},
      {"--threads", "write --threads=N"},
      {"--target=", "needs a value"},
      {"--threads=0", "from 1 to 1024, not '0'"},
      {"--threads=-1", "not '-1'"},
      {"--threads=2x", "not '2x'"},
      {"--threads=1025", "not '1025'"},
      {"--threads=99999999999999999999999", "from 1 to"},
      {"--no-cache=maybe", "true or false, not 'maybe'"},
      {"--cache-max-bytes=0", "a positive size"},
      {"--cache-max-bytes=-1", "not '-1'"},
      {"--cache-max-bytes=G", "not 'G'"},
      {"--cache-max-bytes=1.5G", "not '1.5G'"},
      {"--cache-max-bytes=1KK", "not '1KK'"},
      {"--cache-max-bytes=9999999T", "not '9999999T'"},
      {"--compile-policy=laz", "takes strict|lazy|async, not 'laz'"},
      {NULL, "flag 0 is NULL"},
  };
  for (size_t i = 0; i < COUNT_OF(cases); i++)
    assert_refused(read_one(cases[i][0], &err), KILN_INVALID_ARGUMENT, cases[i][1]);
  assert_refused(read_environment("--threads=1 2", &err), KILN_INVALID_ARGUMENT,
                 "KILN_FLAGS: '2' is not a flag");
}

TEST(long_text_is_refused) {
  char text[10000];
  snprintf(text, sizeof text, "--target=%09000d", 0);
  assert_refused(read_one(text, &err), KILN_INVALID_ARGUMENT, "longer than 4095");
  assert_refused(read_environment(text, &err), KILN_INVALID_ARGUMENT, "too long");
  snprintf(text, sizeof text, "--%09000d", 0);
  assert_refused(read_one(text, &err), KILN_INVALID_ARGUMENT, "unknown flag");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(defaults_hold_when_nothing_is_set),
      cmocka_unit_test(every_listed_flag_can_be_set),
      cmocka_unit_test(the_api_overrides_the_environment_and_the_last_repeat_wins),
      cmocka_unit_test(switches_take_truth_values),
      cmocka_unit_test(sizes_take_units_and_choices_take_words),
      cmocka_unit_test(quotes_group_words_in_the_environment),
      cmocka_unit_test(mistakes_are_explained),
      cmocka_unit_test(long_text_is_refused),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
