#include <stdlib.h>

#include "tests/launcher/gpu/gpu_fixture.h"

/* Says which tier answered, once the code has proved right. */
static const char *run_on(int ordinal) {
  count_from_here();
  kiln_executable *scale = compile(parse(SCALE_PROGRAM), ON_DEVICE(gpu_id(ordinal)));
  kiln_tensor *x = filled_on(gpu_id(ordinal), tile, 2);
  assert_true(is_filled(LAUNCH(scale, x, x), scaled(2, 2)));
  return kiln_executable_describe(scale)->cache;
}

#define RESTART(...) (release_everything(), USE_CONTEXT(__VA_ARGS__))

TEST(a_warm_start_compiles_nothing) {
  assert_string_equal(run_on(0), "compiled");
  assert_true(calls_of("cuLinkComplete") > 0);
  RESTART("--require-cached");
  assert_string_equal(run_on(0), "disk");
  assert_int_equal(calls_of("cuLinkCreate_v2") + COUNT(KERNEL_COMPILE) + COUNT(PARSE), 0);
}

TEST(identical_gpus_share_an_artifact) {
  run_on(0);
  assert_string_equal(run_on(1), "memory");
  assert_int_equal(calls_of("cuLinkCreate_v2"), 0);
  assert_int_equal(COUNT(LOAD), 2);
}

TEST(other_gpus_and_cpus_do_not) {
  setenv("STAND_IN_SM", "80,90", 1);
  run_on(0);
  assert_string_equal(run_on(1), "compiled");
  assert_string_equal(kiln_device_at(context, gpu_id(0))->target, "sm_80");
  assert_string_equal(tier_of(SCALE_PROGRAM, NULL), "compiled");
  RESTART("--threads=1");
  assert_string_equal(run_on(1), "disk");
  assert_string_equal(tier_of(SCALE_PROGRAM, NULL), "disk");
}

TEST(the_hosts_cpu_is_no_part_of_the_key) {
  run_on(0);
#ifdef __x86_64__
  RESTART("--target=x86-64");
#else
  RESTART("--target=aarch64");
#endif
  assert_string_equal(run_on(0), "disk");
}

TEST(a_cubin_for_another_gpu_is_made_again_only_once) {
  setenv("STAND_IN_SM", "80,90", 1);
  RESTART("--target=sm_80");
  run_on(0);
  for (int start = 0; start < 2; start++) {
    RESTART("--target=sm_80");
    assert_string_equal(run_on(1), "disk");
    assert_int_equal(calls_of("cuLinkComplete") > 0, start == 0);
  }
}

TEST(cubins_that_the_driver_refuses_are_made_again) {
  RESTART("--threads=1");
  run_on(0);
  RESTART("--threads=1");
  stand_in_fail("cuModuleLoadData", 0, CU_INVALID_VALUE);
  assert_string_equal(run_on(0), "disk");
  assert_false(stand_in_will_fail());
}

TEST(a_target_that_is_too_new_only_fills_the_cache) {
  setenv("STAND_IN_SM", "80,90", 1);
  RESTART("--target=sm_90");
  kiln_executable *e;
  assert_refused(kiln_compile(parse(SCALE_PROGRAM), ON_GPU(), &e, &err), KILN_INVALID_ARGUMENT,
                 "this GPU cannot run code for --target=sm_90");
  assert_ok(kiln_cache_fill(parse(SCALE_PROGRAM), ON_GPU(), NULL, 0, &err));
  assert_int_equal(stand_in_holders(0), 0);
  assert_true(
      is_filled(LAUNCH(compile(parse(ADD_PROGRAM), NULL), filled(f32x8, 1), filled(f32x8, 1)), 2));
  RESTART("--require-cached");
  assert_string_equal(run_on(1), "disk");
}

TEST(the_disk_can_be_kept_from_gpus) {
  RESTART("--cache-device-types=CPU");
  run_on(0);
  RESTART("--cache-device-types=GPU");
  assert_string_equal(run_on(0), "compiled");
  assert_int_equal(COUNT(KERNEL_HIT), 0);
}

TEST(code_is_evicted_while_it_is_queued) {
  RESTART("--memory-cache-max-bytes=1", "--no-disk-cache");
  kiln_tensor *results[3];
  for (int i = 0; i < (int)COUNT_OF(results); i++) {
    kiln_tensor *x = filled_on(gpu_id(0), (kiln_type){KILN_F32, 1, (int64_t[]){i + 1}}, 4);
    results[i] = NULL;
    kiln_call call = {sizeof call, &x, 1, &results[i], 1, NULL};
    assert_ok(kiln_run(parse(doubling(i + 1)), ON_GPU(), &call, &err));
  }
  assert_true(calls_of("cuModuleUnload") >= 2);
  for (size_t i = 0; i < COUNT_OF(results); i++) assert_true(is_filled(adopt(results[i]), 8));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      WITH_GPUS(a_warm_start_compiles_nothing),
      WITH_GPUS(identical_gpus_share_an_artifact),
      WITH_GPUS(other_gpus_and_cpus_do_not),
      WITH_GPUS(the_hosts_cpu_is_no_part_of_the_key),
      WITH_GPUS(a_cubin_for_another_gpu_is_made_again_only_once),
      WITH_GPUS(cubins_that_the_driver_refuses_are_made_again),
      WITH_GPUS(a_target_that_is_too_new_only_fills_the_cache),
      WITH_GPUS(the_disk_can_be_kept_from_gpus),
      WITH_GPUS(code_is_evicted_while_it_is_queued),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
