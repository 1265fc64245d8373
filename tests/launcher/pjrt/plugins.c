/* The host and a plugin: loading it, its devices, its executables in the cache, and its failures.
 */
#include <dlfcn.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/inotify.h>
#include <unistd.h>

#include "kiln/custom.h"
#include "tests/launcher/pjrt/spying.h"

#define FORCING_PJRT OPTIONS(.path = KILN_PATH_PJRT)

static kiln_status create_with(const char *type, const char *file, kiln_error *err) {
  char flag[1024];
  snprintf(flag, sizeof flag, "--pjrt-plugin=%s%s", type, file);
  const char *settings[] = {"--no-disk-cache", flag};
  kiln_context_options options = {sizeof options, settings, .num_flags = COUNT_OF(settings)};
  kiln_context *made;
  kiln_status status = kiln_context_create(&options, &made, err);
  kiln_context_release(made);
  return status;
}

static const char *cache_dir(void) {
  return strchr(cache_dir_flag(), '=') + 1;
}

/* A copy of a library with `tail` after it, in the test's folder. */
static const char *copy_of(const char *library, const char *name, const char *tail) {
  static char path[512];
  snprintf(path, sizeof path, "%s/%s", cache_dir(), name);
  FILE *from = fopen(library, "rb"), *to = fopen(path, "wb");
  if (!from || !to) stop("cannot copy ", library, __FILE__, __LINE__);
  char block[4096];
  for (size_t size = sizeof block; size == sizeof block && !ferror(from) && !feof(from);)
    fwrite(block, 1, size = fread(block, 1, sizeof block, from), to);
  fputs(tail, to);
  fclose(from);
  fclose(to);
  return path;
}

/* Loading */

TEST(a_wrong_file_is_refused_by_name) {
  assert_refused(create_with("CPU=", "no/such.so", &err), KILN_NOT_FOUND,
                 "--pjrt-plugin CPU=no/such.so: No such file");
  assert_refused(create_with("CPU=", "libm.so.6", &err), KILN_NOT_FOUND, "No such file");
  assert_refused(create_with("CPU=", ".", &err), KILN_INVALID_ARGUMENT, "is not a file");
  assert_refused(create_with("CPU=", copy_of("/dev/null", "text.so", "words"), &err),
                 KILN_INVALID_ARGUMENT, "does not load as a shared library");
  Dl_info cmocka;
  assert_true(dladdr(dlsym(RTLD_NEXT, "_fail"), &cmocka));
  assert_refused(create_with("NPU=", cmocka.dli_fname, &err), KILN_INVALID_ARGUMENT,
                 "has no GetPjrtApi");
}

TEST(a_wrong_flag_is_refused) {
  static const char *const types[] = {"", "=", "9PU=", "N-PU=", "NPU:0="};
  for (size_t i = 0; i < COUNT_OF(types); i++)
    assert_refused(create_with(types[i], PJRT_SPY, &err), KILN_INVALID_ARGUMENT, "TYPE=FILE");
  assert_refused(create_with("CPU=", "", &err), KILN_INVALID_ARGUMENT, "TYPE=FILE");
  assert_refused(create_with("npu=" PJRT_SPY ",NPU=", PJRT_SPY, &err), KILN_INVALID_ARGUMENT,
                 "NPU already has a plugin");
  assert_refused(create_with("cpu=" PJRT_SPY ",Cpu=", PJRT_SPY, &err), KILN_INVALID_ARGUMENT,
                 "CPU already has a plugin");
  assert_int_equal(CALLS(Client_Destroy), CALLS(Client_Create));
}

TEST(a_wrong_table_is_refused) {
  spy.major_version = 1;
  assert_refused(create_with("CPU=", PJRT_SPY, &err), KILN_UNSUPPORTED,
                 "version 1.93 of the PJRT C API, and kiln needs 0.x");
  spy.major_version = 0;
  spy.table_size = offsetof(PJRT_Api, PJRT_Error_Message);
  assert_refused(create_with("CPU=", PJRT_SPY, &err), KILN_EXTERNAL, "lacks the functions");
  spy.table_size = offsetof(PJRT_Api, PJRT_Client_Create);
  assert_refused(create_with("CPU=", PJRT_SPY, &err), KILN_UNSUPPORTED,
                 "has no PJRT_Client_Create");
}

TEST(a_plugin_that_fails_to_start_says_why) {
  static const int slots[] = {SLOT(Client_Create), SLOT(Client_PlatformName),
                              SLOT(Client_AddressableDevices), SLOT(DeviceDescription_Kind)};
  for (size_t i = 0; i < COUNT_OF(slots); i++) {
    spy.failures[slots[i]] = PJRT_Error_Code_INTERNAL;
    kiln_error failure;
    assert_int_equal(create_with("npu=", PJRT_SPY, &failure), KILN_EXTERNAL);
    assert_non_null(strstr(failure.message, "the NPU plugin failed in PJRT_"));
    assert_string_equal(strrchr(failure.message, ':'), ": the spy says no");
    spy.failures[slots[i]] = 0;
  }
  assert_int_equal(CALLS(Client_Destroy), COUNT_OF(slots) - 1);
}

TEST(a_library_is_initialised_until_that_succeeds) {
  const char *fresh = copy_of(PJRT_SPY, "fresh.so", "");
  FAILURE(Plugin_Initialize) = PJRT_Error_Code_INTERNAL;
  assert_refused(create_with("CPU=", fresh, &err), KILN_EXTERNAL, "PJRT_Plugin_Initialize");
  FAILURE(Plugin_Initialize) = 0;
  for (int i = 0; i < 3; i++) assert_ok(create_with("CPU=", fresh, &err));
  assert_int_equal(CALLS(Plugin_Initialize), 2);
}

TEST(a_newer_plugin_finds_its_fields_and_a_strict_one_no_options) {
  spy.growth = 64;
  spy.refuses_options = true;
  for (int process = 0; process < 2; process++) {
    USE_CONTEXT(SPY_FOR("CPU"), SPY_FOR("GPU"), "--cpu-device-count=2", "--cache-device-types=CPU");
    check_add(parse(ADD_PROGRAM), FORCING_PJRT);
    check_add(parse(ADD_PROGRAM), ON_DEVICE(device_named("gpu:0")));
  }
  assert_int_equal(CALLS(LoadedExecutable_Execute), 4);
  assert_int_equal(COUNT(DISK_HIT), 1);
}

/* Devices */

TEST(cpus_keep_their_ids_and_other_devices_get_the_next) {
  USE_CONTEXT(SPY_FOR("npu"), SPY_FOR("cpu"), SPY_FOR("Tpu"), "--cpu-device-count=3", ALLOW_CPU);
  static const char *const names[] = {"cpu:0", "cpu:1", "cpu:2", "npu:0",
                                      "npu:1", "tpu:0", "tpu:1"};
  assert_int_equal(kiln_device_count(context), COUNT_OF(names));
  kiln_program *add = parse(ADD_PROGRAM);
  for (kiln_device_id id = 0; id < (int)COUNT_OF(names); id++) {
    assert_int_equal(device_named(names[id]), id);
    check_add(add, ON_DEVICE(id));
    assert_int_equal(CALLS(LoadedExecutable_Execute), id + 1);
  }
  const kiln_device_info *npu = kiln_device_at(context, 4);
  assert_string_equal(npu->name, "/job:localhost/replica:0/task:0/device:NPU:1");
  assert_string_equal(npu->description, "cpu, through PJRT");
  assert_string_equal(npu->target, "kiln");
}

TEST(a_cpu_launch_copies_nothing) {
  USE_CONTEXT(SPY_FOR("CPU"), ALLOW_CPU);
  kiln_tensor *a = filled_on(0, 2), *sum[1] = {0};
  assert_ok(kiln_run(parse(ADD_PROGRAM), NULL, CALL(TENSORS(a, a), sum), &err));
  assert_true(is_filled(adopt(sum[0]), 4));
  assert_int_equal(CALLS(Buffer_ToHostBuffer), 0);
  assert_int_equal(spy.live_buffers, 1); /* the result is the plugin's own memory */
}

TEST(a_launch_elsewhere_neither_waits_nor_transfers) {
  USE_CONTEXT(SPY_FOR("NPU"));
  kiln_executable *e = compile(parse(ADD_PROGRAM), ON_DEVICE(1));
  kiln_tensor *a = filled_on(1, 2), *sum[1] = {0}, *total[1] = {0};
  forget_calls();
  assert_ok(kiln_launch(e, CALL(TENSORS(a, a), sum), &err));
  assert_ok(kiln_launch(e, CALL(TENSORS(adopt(sum[0]), a), total), &err));
  assert_int_equal(CALLS(LoadedExecutable_Execute), 2);
  assert_false(CALLS(Event_Await) || CALLS(Buffer_ToHostBuffer) ||
               CALLS(Client_BufferFromHostBuffer));
  FAILURE(Event_Await) = PJRT_Error_Code_INTERNAL;
  assert_refused(kiln_tensor_wait(adopt(total[0]), &err), KILN_EXTERNAL, "the spy says no");
  FAILURE(Event_Await) = 0;
  assert_true(is_filled(total[0], 6));
}

/* The cache */

TEST(the_plugin_is_given_aliases_for_donations_alone) {
  USE_CONTEXT(SPY_FOR("CPU"), ALLOW_CPU);
  kiln_program *program = parse(SUM_AND_DIFFERENCE(" {tf.aliasing_output = 1 : i32}"));
  compile(program, NULL);
  assert_non_null(strstr(spied_program, "stablehlo.subtract"));
  assert_null(strstr(spied_program, "tf.aliasing_output"));
  compile(program, DONATING(1));
  assert_non_null(strstr(spied_program, "%1: " T8 " {tf.aliasing_output = 0 : i32}"));
}

static const char *tier_with(const char *file) {
  char flag[1024];
  snprintf(flag, sizeof flag, "--pjrt-plugin=CPU=%s", file);
  USE_CONTEXT(flag, ALLOW_CPU);
  return tier_of(ADD_PROGRAM, NULL);
}

TEST(the_key_covers_the_path_and_the_plugins_build) {
  assert_string_equal(tier_of(ADD_PROGRAM, NULL), "compiled");
  assert_string_equal(tier_of(ADD_PROGRAM, FORCING_PJRT), "compiled");
  assert_string_equal(tier_with(PJRT_SPY), "compiled");
  assert_string_equal(tier_with(copy_of(PJRT_SPY, "same-id.so", "more")), "disk");
  assert_string_equal(tier_with(PJRT_SPY_REBUILT), "compiled");
  assert_string_equal(tier_with(PJRT_SPY_UNMARKED), "compiled");
  assert_string_equal(tier_with(copy_of(PJRT_SPY_UNMARKED, "same-bytes.so", "")), "disk");
  assert_string_equal(tier_with(copy_of(PJRT_SPY_UNMARKED, "other-bytes.so", "more")), "compiled");
  setenv("XLA_FLAGS", "--xla_cpu_enable_fast_math=true", true);
  assert_string_equal(tier_with(PJRT_SPY), "compiled");
  unsetenv("XLA_FLAGS");
  assert_string_equal(tier_with(PJRT_SPY), "disk");
  spy.platform_version = "a newer driver";
  assert_string_equal(tier_with(PJRT_SPY), "compiled");
  assert_int_equal(CALLS(Client_Compile), 6);
  assert_int_equal(CALLS(Executable_DeserializeAndLoad), 3);
}

TEST(a_plugin_that_cannot_serialise_compiles_for_each_device_and_process) {
  FAILURE(Executable_Serialize) = PJRT_Error_Code_UNIMPLEMENTED;
  for (int process = 0; process < 2; process++) {
    USE_CONTEXT(SPY_FOR("CPU"), ALLOW_CPU, "--cpu-device-count=2");
    forget_calls();
    for (int i = 0; i < 4; i++) check_add(parse(ADD_PROGRAM), ON_DEVICE(i % 2));
    assert_true(CALLS(Client_Compile) == 2 && CALLS(LoadedExecutable_Execute) == 4);
    assert_false(COUNT(STORE) || COUNT(DAMAGE) || COUNT(PJRT_ERROR));
  }
}

TEST(an_executable_that_the_plugin_refuses_is_a_miss) {
  assert_string_equal(tier_with(PJRT_SPY), "compiled");
  FAILURE(Executable_DeserializeAndLoad) = PJRT_Error_Code_INVALID_ARGUMENT;
  USE_CONTEXT(SPY_FOR("CPU"), ALLOW_CPU, "--cpu-device-count=2");
  assert_string_equal(tier_of(ADD_PROGRAM, NULL), "compiled");
  check_add(parse(ADD_PROGRAM), NULL);
  check_add(parse(ADD_PROGRAM), ON_DEVICE(1));
  assert_true(COUNT(DAMAGE) > 0 && !COUNT(PJRT_FALLBACK) && CALLS(LoadedExecutable_Execute) == 2);
}

TEST(an_executable_that_loads_on_the_wrong_device_is_compiled_again) {
  spy.ignores_placement = true;
  USE_CONTEXT(SPY_FOR("NPU"));
  for (kiln_device_id id = 1; id <= 2; id++) check_add(parse(ADD_PROGRAM), ON_DEVICE(id));
  assert_int_equal(CALLS(Client_Compile), 2);
}

static int renewals;

static void await_renewals(void) {
  char folder[512], changes[4096];
  snprintf(folder, sizeof folder, "%s/v1/work", cache_dir());
  struct pollfd watch = {inotify_init(), .events = POLLIN};
  inotify_add_watch(watch.fd, folder, IN_MODIFY);
  while (renewals < 5 && poll(&watch, 1, 20000) > 0 && read(watch.fd, changes, sizeof changes) > 0)
    renewals++;
  close(watch.fd);
}

TEST(a_long_compile_keeps_its_lease) {
  spy.while_compiling = await_renewals;
  USE_CONTEXT(SPY_FOR("CPU"), ALLOW_CPU, "--cache-lease-ms=40");
  compile(parse(ADD_PROGRAM), NULL);
  assert_int_equal(renewals, 5);
}

/* Failures */

TEST(a_launch_that_the_plugin_refuses_consumes_nothing) {
  USE_CONTEXT(SPY_FOR("CPU"), SPY_FOR("NPU"), ALLOW_CPU);
  FAILURE(LoadedExecutable_Execute) = PJRT_Error_Code_RESOURCE_EXHAUSTED;
  for (kiln_device_id id = 0; id < 2; id++) {
    kiln_tensor *a = filled_on(id, 2), *sum[1] = {0};
    kiln_compile_options *options = DONATING(0);
    options->device = id;
    assert_refused(
        kiln_run(parse(ADD_PROGRAM), options, CALL(TENSORS(a, filled_on(id, 3)), sum), &err),
        KILN_OUT_OF_MEMORY, "plugin failed in PJRT_LoadedExecutable_Execute: the spy says no");
    assert_true(is_filled(a, 2) && !sum[0]);
  }
  assert_true(COUNT(PJRT_ERROR) == 2 && !COUNT(PJRT_FALLBACK));
}

TEST(a_launch_that_fails_later_consumes_what_was_donated) {
  USE_CONTEXT(SPY_FOR("CPU"), ALLOW_CPU);
  FAILURE(Event_Await) = PJRT_Error_Code_INTERNAL;
  kiln_tensor *a = filled_on(0, 2), *sum[1] = {0};
  assert_refused(
      kiln_run(parse(ADD_PROGRAM), DONATING(0), CALL(TENSORS(a, filled_on(0, 3)), sum), &err),
      KILN_EXTERNAL, "the spy says no");
  assert_refused(kiln_tensor_wait(a, &err), KILN_INVALID_ARGUMENT, "donated");
  assert_null(sum[0]);
}

TEST(what_pjrt_cannot_carry_is_a_compile_error) {
  USE_CONTEXT(SPY_FOR("CPU"), ALLOW_CPU);
  kiln_executable *e;
  assert_refused(kiln_compile(parse(HOST_CALL_PROGRAM), FORCING_PJRT, &e, &err), KILN_UNSUPPORTED,
                 "the CPU plugin cannot run stablehlo.custom_call @twice");
  const char *narrow = "func.func @main(%a: tensor<f6E2M3FN>) -> tensor<f6E2M3FN> {\n"
                       "  return %a : tensor<f6E2M3FN>\n}";
  assert_refused(kiln_compile(parse(narrow), FORCING_PJRT, &e, &err), KILN_UNSUPPORTED,
                 "PJRT has no such element type");
  assert_int_equal(CALLS(Client_Compile), 0);

  USE_CONTEXT(ALLOW_CPU, "--no-pjrt-fallback");
  kiln_tensor *a = wrap((kiln_type){KILN_F6E2M3FN, 0, NULL}, &(char){9}), *out[1] = {0};
  assert_ok(kiln_run(parse(narrow), NULL, CALL(TENSORS(a), out), &err));
  assert_int_equal(*(char *)address_of(adopt(out[0])), 9);
}

/* Externs and cancellation */

TEST(host_functions_run_and_their_failures_come_back_whole) {
  USE_CONTEXT(ALLOW_CPU, "--no-pjrt-fallback");
  kiln_status outcome = KILN_OK;
  register_twice(&outcome);
  kiln_executable *e = compile(parse(HOST_CALL_PROGRAM), DONATING(0));
  kiln_tensor *a = filled_on(0, 3);
  assert_ok(kiln_launch(e, CALL(TENSORS(a), TENSORS(a)), &err));
  assert_true(is_filled(a, 6) && COUNT(PJRT_LAUNCH) == 1 && !COUNT(DIRECT_LAUNCH));
  for (outcome = KILN_UNSUPPORTED; outcome <= KILN_EXTERNAL; outcome++) {
    a = filled_on(0, 3);
    assert_refused(kiln_launch(e, CALL(TENSORS(a), TENSORS(a)), &err), outcome, "twice says no");
    assert_refused(kiln_tensor_wait(a, &err), KILN_INVALID_ARGUMENT, "donated");
  }
}

/* A plugin's devices meet too, between their clusters. */
TEST(replicas_meet_in_collectives) {
  const char *text = "func.func @main(%a: " T8 ") -> " T8 " {\n"
                     "  %0 = stablehlo.add %a, %a : " T8 "\n"
                     "  %1 = \"stablehlo.all_reduce\"(%0) ({\n"
                     "  ^bb0(%x: tensor<f32>, %y: tensor<f32>):\n"
                     "    %s = stablehlo.add %x, %y : tensor<f32>\n"
                     "    stablehlo.return %s : tensor<f32>\n"
                     "  }) {replica_groups = dense<[[0, 1]]> : tensor<1x2xi64>}\n"
                     "      : (" T8 ") -> " T8 "\n  return %1 : " T8 "\n}";
  for (int on_plugin = 0; on_plugin < 2; on_plugin++) {
    USE_CONTEXT(SPY_FOR("NPU"), ALLOW_CPU, "--no-pjrt-fallback", "--cpu-device-count=2");
    kiln_device_id components[] = {2 * on_plugin, 2 * on_plugin + 1}, both;
    kiln_parallel_options pair = {sizeof pair, components, .num_components = 2};
    assert_ok(kiln_parallel_device_create(context, "PARALLEL:0", &pair, &both, &err));
    kiln_tensor *packed, *sum[1] = {0};
    assert_ok(kiln_tensor_pack(
        both, TENSORS(filled_on(components[0], 1), filled_on(components[1], 2)), 2, &packed, &err));
    kiln_mode mode = on_plugin ? KILN_MODE_AUTO_JIT : KILN_MODE_LAUNCH;
    assert_ok(kiln_run(parse(text), OPTIONS(.device = both, .mode = mode),
                       CALL(TENSORS(adopt(packed)), sum), &err));
    assert_true(is_filled(adopt(sum[0]), 6) && COUNT(PJRT_LAUNCH) == 2);
    assert_int_equal(CALLS(LoadedExecutable_Execute), 2 * on_plugin);
  }
}

static kiln_status cancel(void *cancellation, const kiln_host_call_info *call, kiln_error *err) {
  (void)call, (void)err;
  kiln_cancel(cancellation);
  return KILN_OK;
}

TEST(an_endless_loop_is_cancelled) {
  const char *text = "func.func @main(%a: " T8 ") -> " T8 " {\n"
                     "  %0 = stablehlo.while(%x = %a) : " T8 "\n  cond {\n"
                     "    %t = stablehlo.constant dense<true> : tensor<i1>\n"
                     "    stablehlo.return %t : tensor<i1>\n  } do {\n"
                     "    stablehlo.custom_call @cancel() {has_side_effect = true} : () -> ()\n"
                     "    stablehlo.return %x : " T8 "\n  }\n  return %0 : " T8 "\n}";
  kiln_cancellation *cancellation;
  assert_ok(kiln_cancellation_create(&cancellation, &err));
  assert_ok(kiln_host_function_register(context, "cancel", cancel, cancellation, &err));
  kiln_tensor *out[1] = {0};
  kiln_call *call = CALL(TENSORS(filled_on(0, 1)), out);
  call->cancellation = cancellation;
  assert_refused(kiln_run(parse(text), FORCING_PJRT, call, &err), KILN_CANCELLED, "cancelled");
  assert_true(!out[0] && COUNT(PJRT_LAUNCH) == 1 && !COUNT(PJRT_ERROR));
  kiln_cancellation_release(cancellation);
}

TEST(a_wrong_request_is_no_fallback) {
  USE_CONTEXT(ALLOW_CPU);
  kiln_executable *e;
  assert_refused(kiln_compile(parse(ADD_PROGRAM), DONATING(0, 0), &e, &err), KILN_INVALID_ARGUMENT,
                 "listed twice");
  assert_false(COUNT(PJRT_FALLBACK) || COUNT(PJRT_ERROR) || COUNT(DIRECT_ERROR));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      WITH_SPY(a_wrong_file_is_refused_by_name),
      WITH_SPY(a_wrong_flag_is_refused),
      WITH_SPY(a_wrong_table_is_refused),
      WITH_SPY(a_plugin_that_fails_to_start_says_why),
      WITH_SPY(a_library_is_initialised_until_that_succeeds),
      WITH_SPY(a_newer_plugin_finds_its_fields_and_a_strict_one_no_options),
      WITH_SPY(cpus_keep_their_ids_and_other_devices_get_the_next),
      WITH_SPY(a_cpu_launch_copies_nothing),
      WITH_SPY(a_launch_elsewhere_neither_waits_nor_transfers),
      WITH_SPY(the_plugin_is_given_aliases_for_donations_alone),
      WITH_SPY(the_key_covers_the_path_and_the_plugins_build),
      WITH_SPY(a_plugin_that_cannot_serialise_compiles_for_each_device_and_process),
      WITH_SPY(an_executable_that_the_plugin_refuses_is_a_miss),
      WITH_SPY(an_executable_that_loads_on_the_wrong_device_is_compiled_again),
      WITH_SPY(a_long_compile_keeps_its_lease),
      WITH_SPY(a_launch_that_the_plugin_refuses_consumes_nothing),
      WITH_SPY(a_launch_that_fails_later_consumes_what_was_donated),
      WITH_SPY(what_pjrt_cannot_carry_is_a_compile_error),
      WITH_SPY(host_functions_run_and_their_failures_come_back_whole),
      WITH_SPY(replicas_meet_in_collectives),
      WITH_SPY(an_endless_loop_is_cancelled),
      WITH_SPY(a_wrong_request_is_no_fallback),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
