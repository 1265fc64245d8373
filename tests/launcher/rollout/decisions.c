/* Lists, percentages and keys. The pjrt path's tests hold the truth table. */
#include <stdio.h>
#include <stdlib.h>

#include "launcher/rollout/members.h"
#include "tests/launcher/fixture.h"

#define UPDATE(...)                                                                                \
  kiln_rollout_update(context, (const char *[]){__VA_ARGS__},                                      \
                      COUNT_OF(((const char *[]){__VA_ARGS__})), &err)

static bool is_on_pjrt(kiln_device_id id, kiln_mode mode) {
  return kiln_rollout_path(context, id, mode) == KILN_PATH_PJRT;
}

static const char *reason(void) {
  static char text[512];
  kiln_rollout_reason(context, 0, KILN_MODE_LAUNCH, text, sizeof text);
  return text;
}

TEST(a_member_names_a_type_in_any_case_and_perhaps_one_ordinal) {
  assert_string_equal(reason(), "no allow-list has it");
  assert_ok(UPDATE("--pjrt-allow=gpu, cPu:1", "--pjrt_allow_on_demand=CPU"));
  assert_false(is_on_pjrt(0, KILN_MODE_LAUNCH));
  assert_true(is_on_pjrt(1, KILN_MODE_LAUNCH) && is_on_pjrt(0, KILN_MODE_ON_DEMAND));
  assert_ok(UPDATE("--pjrt-allow=CP,CPUS", "--pjrt-deny=cpu:0"));
  assert_false(is_on_pjrt(1, KILN_MODE_LAUNCH) || is_on_pjrt(0, KILN_MODE_ON_DEMAND));
  assert_string_equal(reason(), "--pjrt-deny has cpu:0");
  assert_int_equal(kiln_rollout_path(context, 9, KILN_MODE_LAUNCH), KILN_PATH_ROLLOUT);
}

static bool takes_in(int job, const char *percent) {
  char key[64], list[64];
  snprintf(key, sizeof key, "--rollout-key=%d", job);
  snprintf(list, sizeof list, "--pjrt-allow=CPU@%s", percent);
  assert_ok(UPDATE(key, list));
  assert_int_equal(is_on_pjrt(0, KILN_MODE_LAUNCH), is_on_pjrt(1, KILN_MODE_AUTO_JIT));
  return is_on_pjrt(0, KILN_MODE_LAUNCH);
}

TEST(a_percentage_takes_in_that_share_of_keys_and_raising_it_only_adds) {
  static const char *const steps[] = {"0", "2.5", "25%", "50.00", "100"};
  static const int least[] = {0, 10, 200, 440, 1000}, most[] = {0, 45, 300, 560, 1000};
  int members[COUNT_OF(steps)] = {0};
  for (int job = 0; job < 1000; job++) {
    bool was_in = false;
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
      bool is_in = takes_in(job, steps[i]);
      assert_true(is_in || !was_in);
      members[i] += was_in = is_in;
    }
  }
  for (size_t i = 0; i < COUNT_OF(steps); i++) assert_in_range(members[i], least[i], most[i]);
}

/* XXH3-128's low half, modulo 10,000, by the reference implementation. */
TEST(a_key_has_the_same_place_in_every_release) {
  assert_int_equal(place_of_key("4242"), 911);
  assert_int_equal(place_of_key("node-7"), 9026);
}

TEST(the_default_key_is_the_job_of_slurm_or_mpi) {
  setenv("PMIX_NAMESPACE", "mpi-job", 1);
  USE_CONTEXT("--pjrt-allow=CPU@50");
  assert_non_null(strstr(reason(), "'mpi-job'"));
  setenv("SLURM_JOB_ID", "4242", 1);
  USE_CONTEXT("--pjrt-allow=CPU@50");
  assert_non_null(strstr(reason(), "'4242'"));
  unsetenv("SLURM_JOB_ID");
  unsetenv("PMIX_NAMESPACE");
}

TEST(a_refused_update_changes_nothing) {
  static const char *const cases[][2] = {{"--pjrt-deny=CPU@101", "not 'CPU@101'"},
                                         {"--pjrt-deny=CPU@", "not 'CPU@'"},
                                         {"--pjrt-deny=CPU:x", "not 'CPU:x'"},
                                         {"--pjrt-deny=GPU,7", "not '7'"},
                                         {"--pjrt-deny=CPU@1.234", "TYPE[:ORDINAL]"},
                                         {"--threads=2", "cannot change"},
                                         {"--pjrt-alow=CPU", "did you mean --pjrt-allow?"}};
  for (size_t i = 0; i < COUNT_OF(cases); i++) {
    assert_refused(UPDATE("--use-device-api", cases[i][0]), KILN_INVALID_ARGUMENT, cases[i][1]);
    assert_string_equal(reason(), "no allow-list has it");
  }
}

TEST(a_value_that_proves_wrong_names_its_source) {
  static const char *const cases[][3] = {
      {"KILN_FLAGS", "--pjrt-allow=CPU@x", "KILN_FLAGS: --pjrt-allow takes"},
      {"KILN_FLAGS", "--pjrt-plugin=GPU=/missing", "KILN_FLAGS: --pjrt-plugin GPU=/missing: No"},
      {"TF_XLA_FLAGS", "--tf_xla_cluster_exclude_ops=Where", "TF_XLA_FLAGS: --cluster-exclude"}};
  for (size_t i = 0; i < COUNT_OF(cases); i++) {
    kiln_context *made;
    setenv(cases[i][0], cases[i][1], 1);
    assert_refused(kiln_context_create(NULL, &made, &err),
                   i == 1 ? KILN_NOT_FOUND : KILN_INVALID_ARGUMENT, cases[i][2]);
    unsetenv(cases[i][0]);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      WITH_CONTEXT(a_member_names_a_type_in_any_case_and_perhaps_one_ordinal),
      WITH_CONTEXT(a_percentage_takes_in_that_share_of_keys_and_raising_it_only_adds),
      WITH_CONTEXT(a_key_has_the_same_place_in_every_release),
      WITH_CONTEXT(the_default_key_is_the_job_of_slurm_or_mpi),
      WITH_CONTEXT(a_refused_update_changes_nothing),
      WITH_CONTEXT(a_value_that_proves_wrong_names_its_source),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
