#include <pthread.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/launcher/gpu/gpu_fixture.h"

/* It comes first, since the driver starts only once. */
TEST(work_on_cpus_leaves_the_driver_alone) {
  kiln_device_id id;
  assert_ok(kiln_device_find(context, "cpu:1", &id, &err));
  assert_non_null(kiln_device_at(context, id));
  assert_refused(kiln_device_find(context, "tpu:0", &id, &err), KILN_NOT_FOUND, "tpu:0");
  assert_true(
      is_filled(LAUNCH(compile(parse(ADD_PROGRAM), NULL), filled(f32x8, 1), filled(f32x8, 2)), 3));
  assert_int_equal(calls_of(NULL), 0);
}

TEST(gpus_follow_the_cpus_and_get_contexts_only_when_used) {
  assert_int_equal(kiln_device_count(context), 4);
  const kiln_device_info *second = kiln_device_at(context, 3);
  assert_string_equal(second->name, "/job:localhost/replica:0/task:0/device:GPU:1");
  assert_string_equal(second->target, "sm_90");
  assert_string_equal(second->description, "Simulated GPU MIG 1g, 8.0 GiB");
  assert_string_equal(second->uuid, STAND_IN_UUID_1);
  assert_string_equal(kiln_device_at(context, 2)->uuid, STAND_IN_UUID_0);
  assert_null(kiln_device_at(context, 0)->uuid);
  assert_int_equal(calls_of("cuDevicePrimaryCtxRetain"), 0);
  filled_on(3, f32x8, 1);
  assert_int_equal(stand_in_holders(0), 0);
  assert_int_equal(stand_in_holders(1), 1);
}

TEST(an_id_alone_finds_the_gpus) {
  assert_true(is_filled(filled_on(2, f32x8, 5), 5));
  assert_null(kiln_device_at(context, 4));
}

TEST(every_name_of_a_gpu_gives_one_id) {
  static const struct {
    const char *name;
    kiln_device_id id;
  } names[] = {{STAND_IN_UUID_1, 3},
               {STAND_IN_UUID_0, 2},
               {"GPU-00112233-4455-6677-8899-AABBCCDDEEFF", 2},
               {"GPU-0011", 2},
               {"nvidia.com/gpu=" STAND_IN_UUID_0, 2},
               {"nvidia.com/gpu=" STAND_IN_UUID_1, 3},
               {"k8s.device-plugin.nvidia.com/gpu=" STAND_IN_UUID_1, 3},
               {"/device:GPU", 2},
               {"/gpu:1", 3}};
  for (size_t i = 0; i < COUNT_OF(names); i++) {
    kiln_device_id id;
    assert_ok(kiln_device_find(context, names[i].name, &id, &err));
    assert_int_equal(id, names[i].id);
  }
}

TEST(a_name_that_is_not_one_gpu_is_refused_with_the_reason) {
  static const struct {
    const char *name;
    kiln_status status;
    const char *words;
  } names[] = {{"nvidia.com/gpu=0", KILN_INVALID_ARGUMENT, "a container numbers its own"},
               {"nvidia.com/gpu=1:0", KILN_INVALID_ARGUMENT, "is a CDI index"},
               {"nvidia.com/gpu=all", KILN_INVALID_ARGUMENT, "does not name one GPU"},
               {"nvidia.com/gpu=", KILN_INVALID_ARGUMENT, "does not name one GPU"},
               {"notnvidia.com/gpu=GPU-0011", KILN_INVALID_ARGUMENT, "malformed"},
               {"GPU-00", KILN_INVALID_ARGUMENT, "fits several"},
               {"GPU-", KILN_NOT_FOUND, "CPU:0 to GPU:1"},
               {STAND_IN_UUID_0 "0", KILN_NOT_FOUND, "there is no device"},
               {"gpu:2", KILN_NOT_FOUND, "CPU:0 to GPU:1"}};
  for (size_t i = 0; i < COUNT_OF(names); i++) {
    kiln_device_id id;
    assert_refused(kiln_device_find(context, names[i].name, &id, &err), names[i].status,
                   names[i].words);
  }
}

TEST(a_gpu_that_is_too_old_is_left_out) {
  setenv("STAND_IN_SM", "61", 1);
  kiln_device_id id;
  assert_refused(kiln_device_find(context, "gpu:0", &id, &err), KILN_NOT_FOUND,
                 "sm_61, which is too old");
  assert_int_equal(kiln_device_count(context), 2);
}

TEST(another_device_cannot_take_a_gpus_name) {
  kiln_parallel_options options = {sizeof options, (kiln_device_id[]){0, 1}, 2, 1};
  kiln_device_id id;
  assert_ok(kiln_parallel_device_create(context, "pair:0", &options, &id, &err));
  assert_refused(kiln_parallel_device_create(context, "gpu:0", &options, &id, &err),
                 KILN_INVALID_ARGUMENT, "already a device");
  assert_int_equal(gpu_id(1), 4);
  kiln_tensor *x = filled_on(4, f32x8, 1);
  assert_true(is_filled(LAUNCH(compile(parse(ADD_PROGRAM), ON_DEVICE(4)), x, x), 2));
}

static void *find_and_ask(void *path) {
  kiln_device_id id;
  if (kiln_device_find(context, "gpu:1", &id, NULL) == KILN_OK)
    *(kiln_path *)path = kiln_rollout_path(context, id, KILN_MODE_LAUNCH);
  return NULL;
}

TEST(threads_that_look_together_find_the_gpus_set_up) {
  USE_CONTEXT("--pjrt-allow=GPU");
  pthread_t threads[4];
  kiln_path paths[COUNT_OF(threads)] = {0};
  for (size_t i = 0; i < COUNT_OF(threads); i++)
    pthread_create(&threads[i], NULL, find_and_ask, &paths[i]);
  for (size_t i = 0; i < COUNT_OF(threads); i++) pthread_join(threads[i], NULL);
  for (size_t i = 0; i < COUNT_OF(threads); i++) assert_int_equal(paths[i], KILN_PATH_PJRT);
  assert_int_equal(calls_of("cuDeviceGetCount"), 1);
}

/* The stand-in ends a child that calls it. */
TEST(a_forked_child_is_told_why_and_can_release_everything) {
  kiln_executable *add = compile(parse(ADD_PROGRAM), ON_GPU());
  kiln_tensor *x = filled_on(gpu_id(0), f32x8, 1), *sum = LAUNCH(add, x, x);
  pid_t child = fork();
  if (!child) {
    kiln_error launch, wait;
    bool is_told = kiln_launch(add, CALL(TENSORS(x, x), TENSORS(NULL)), &launch) != KILN_OK &&
                   kiln_tensor_wait(sum, &wait) != KILN_OK && strstr(launch.message, "forked") &&
                   strstr(wait.message, "forked");
    release_everything();
    _exit(!is_told);
  }
  int status;
  waitpid(child, &status, 0);
  assert_int_equal(status, 0);
  assert_true(is_filled(sum, 2));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      WITH_GPUS(work_on_cpus_leaves_the_driver_alone),
      WITH_GPUS(gpus_follow_the_cpus_and_get_contexts_only_when_used),
      WITH_GPUS(an_id_alone_finds_the_gpus),
      WITH_GPUS(every_name_of_a_gpu_gives_one_id),
      WITH_GPUS(a_name_that_is_not_one_gpu_is_refused_with_the_reason),
      WITH_GPUS(a_gpu_that_is_too_old_is_left_out),
      WITH_GPUS(another_device_cannot_take_a_gpus_name),
      WITH_GPUS(threads_that_look_together_find_the_gpus_set_up),
      WITH_GPUS(a_forked_child_is_told_why_and_can_release_everything),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
