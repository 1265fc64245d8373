#include "base/flags.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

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
    if (!strcmp(info->name, "flag-file")) continue;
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
      {"--compile-policy=laz", "takes strict|lazy|async, not 'laz'; did you mean lazy?"},
      {"--tf_xla_min_cluster_sise=2", "did you mean --tf_xla_min_cluster_size?"},
      {"--tf_xla_auto_jit=true", "takes -1, 0, 1, 2, fusible or single-gpu(N), not 'true'"},
      {"--tf_xla_auto_jit", "--tf_xla_auto_jit takes -1"},
      {"--flag-file=/nonexistent", "cannot read the flag file /nonexistent"},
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

static const char *value_and_origin(const char *name) {
  static char text[200];
  size_t index = 0;
  while (strcmp(kiln_flag_at(index)->name, name) != 0) index++;
  const char *origin;
  size_t length = flags_format(&values, index, &origin, text, sizeof text);
  snprintf(text + length, sizeof text - length, " from %s", origin);
  return text;
}

static char file_name[] = "/tmp/kiln-flags-XXXXXX";

static kiln_status read_file(const char *text, size_t size, const char *setting, kiln_error *err) {
  memset(file_name + sizeof file_name - 7, 'X', 6);
  int fd = mkstemp(file_name);
  assert_int_equal(write(fd, text, size), size);
  close(fd);
  char naming[100];
  snprintf(naming, sizeof naming, "--flag-file=%s", file_name);
  kiln_status status = flags_read((const char *[]){naming, setting}, setting ? 2 : 1, &values, err);
  unlink(file_name);
  return status;
}

#define READ_FILE(text, setting) read_file(text, sizeof(text) - 1, setting, &err)

TEST(each_source_overrides_those_after_it) {
  setenv("TF_XLA_FLAGS",
         "--tf_xla_min_cluster_size=1 --tf_xla_max_cluster_size=1 --tf_xla_clustering_fuel=1 "
         "--tf_xla_persistent_cache_directory=tf",
         1);
  setenv("KILN_FLAGS", "--min-cluster-size 3 --max-cluster-size=3", 1);
  assert_ok(READ_FILE("--min-cluster-size=2 --max-cluster-size=2 --clustering-fuel=2",
                      "--min-cluster-size=4"));
  unsetenv("TF_XLA_FLAGS");
  assert_string_equal(value_and_origin("min-cluster-size"), "4 from caller");
  assert_string_equal(value_and_origin("max-cluster-size"), "3 from KILN_FLAGS");
  assert_string_equal(value_and_origin("clustering-fuel"), "2 from flag file");
  assert_string_equal(value_and_origin("cache-dir"), "tf from TF_XLA_FLAGS");
  assert_string_equal(value_and_origin("mode"), "launch from default");
}

/* Format version 1, which every later release must read alike. */
TEST(a_file_may_be_saved_as_people_do) {
  unsetenv("KILN_FLAGS");
  assert_ok(READ_FILE(
      "\xEF\xBB\xBF# it's a comment\r\n--format-version 1\r\n\r\n"
      "--threads 3  # and so is this\r\n--no-cache\r\n--require_cached false\r\n"
      "--cache-dir 'C:\\my #1'\r\n--pjrt-plugin A=a.so --pjrt-plugin=B=b.so\r\n--pjrt-allow=",
      NULL));
  assert_true(values.threads == 3 && values.no_cache && !values.require_cached);
  assert_string_equal(values.cache_dir, "C:\\my #1");
  assert_string_equal(values.pjrt_plugins, "A=a.so,B=b.so");
  assert_refused(READ_FILE("--no-cache\n\n--treads 2\n", NULL), KILN_INVALID_ARGUMENT,
                 ":3: unknown flag --treads; did you mean --threads?");
  assert_refused(READ_FILE("--format-version=2", NULL), KILN_INVALID_ARGUMENT, "version '2'");
  assert_refused(READ_FILE("--flag-file=other", NULL), KILN_INVALID_ARGUMENT,
                 "cannot name another");
  assert_refused(READ_FILE("\xFF\xFE-\0-\0", NULL), KILN_INVALID_ARGUMENT, "UTF-16");
}

TEST(tensorflows_flags_work_where_kiln_has_the_feature) {
  static const char *const cases[][3] = {
      {"--tf_xla_use_device_api=True", "use-device-api", "true"},
      {"--tf_xla_use_device_api_for_xla_launch=0", "use-device-api-for-xla-launch", "false"},
      {"--tf_xla_auto_jit=2 --tf_xla_cpu_global_jit --vmodule=x=1", "mode", "auto_jit"},
      {"--tf_xla_compile_on_demand", "mode", "on_demand"},
      {"--tf_xla_clustering_fuel=9223372036854775807", "clustering-fuel", "2147483647"},
      {"--tf_xla_async_compilation --tf_xla_enable_lazy_compilation", "compile-policy", "async"},
      {"--tf_xla_enable_lazy_compilation=false --tf_xla_async_compilation", "compile-policy",
       "strict"},
      {"--tf_xla_persistent_cache_read_only", "cache-read-only", "true"},
  };
  unsetenv("KILN_FLAGS");
  for (size_t i = 0; i < COUNT_OF(cases); i++) {
    char expected[100];
    snprintf(expected, sizeof expected, "%s from TF_XLA_FLAGS", cases[i][2]);
    setenv("TF_XLA_FLAGS", cases[i][0], 1);
    assert_ok(flags_read(NULL, 0, &values, &err));
    assert_string_equal(value_and_origin(cases[i][1]), expected);
  }
  setenv("TF_XLA_FLAGS", "--tf_xla_async_compilation=maybe", 1);
  assert_refused(flags_read(NULL, 0, &values, &err), KILN_INVALID_ARGUMENT,
                 "TF_XLA_FLAGS: --tf_xla_async");
  unsetenv("TF_XLA_FLAGS");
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
      cmocka_unit_test(each_source_overrides_those_after_it),
      cmocka_unit_test(a_file_may_be_saved_as_people_do),
      cmocka_unit_test(tensorflows_flags_work_where_kiln_has_the_feature),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
