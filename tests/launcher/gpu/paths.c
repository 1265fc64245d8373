/* The pjrt path of a GPU that kiln drives: through its own client, and through another's. */
#include "launcher/core/tensor.h"
#include "launcher/pjrt/pjrt.h"
#include "tests/launcher/gpu/gpu_fixture.h"
#include "tests/launcher/pjrt/spy.h"

/* The spy's client has a context of its own, on the same GPUs. */
static void use_plugin(void) {
  memset(&spy, 0, sizeof spy);
  spy.inner = own_api();
  spy.is_foreign = true;
  spy.devices = 1;
  USE_CONTEXT("--pjrt-plugin=GPU=" PJRT_SPY);
}

static void allow(const char *setting) {
  assert_ok(kiln_rollout_update(context, &setting, 1, &err));
}

static const char *path_on(int ordinal) {
  kiln_executable *e = compile(parse(SCALE_PROGRAM), ON_DEVICE(gpu_id(ordinal)));
  kiln_tensor *x = filled_on(gpu_id(ordinal), tile, 2);
  assert_true(is_filled(LAUNCH(e, x, x), scaled(2, 2)));
  return kiln_executable_describe(e)->path;
}

TEST(the_rollout_moves_each_gpu_by_itself) {
  for (int has_plugin = 0; has_plugin < 2; has_plugin++) {
    if (has_plugin) use_plugin();
    allow("--pjrt-allow=GPU:1");
    assert_int_equal(kiln_device_count(context), has_plugin ? 3 : 4);
    assert_string_equal(path_on(0), "direct");
    assert_string_equal(path_on(1), "pjrt");
    allow("--enable-device-api-for-gpu=false");
    assert_string_equal(path_on(1), "direct");
  }
  assert_int_equal(CALLS(LoadedExecutable_Execute), 1);
}

TEST(kilns_own_client_does_not_wait_and_is_cached) {
  for (int start = 0; start < 2; start++) {
    USE_CONTEXT("--pjrt-allow=GPU");
    kiln_executable *add = compile(parse(ADD_PROGRAM), ON_DEVICE(gpu_id(start)));
    assert_string_equal(kiln_executable_describe(add)->cache, start ? "disk" : "compiled");
    kiln_tensor *x = filled_on(gpu_id(start), f32x8, 1);
    count_from_here();
    kiln_tensor *sum = LAUNCH(add, x, x);
    assert_int_equal(calls_of("kernel"), 0);
    assert_int_equal(COUNT(PJRT_LAUNCH), 1);
    assert_true(is_filled(sum, 2));
  }
}

TEST(tensors_pass_between_the_paths_without_the_host) {
  use_plugin();
  kiln_executable *direct = compile(parse(ADD_PROGRAM), ON_GPU());
  kiln_executable *theirs = compile(parse(ADD_PROGRAM), ON_GPU(.path = KILN_PATH_PJRT));
  kiln_tensor *x = filled_on(gpu_id(0), f32x8, 1), *given = filled_on(gpu_id(0), f32x8, 0);
  for (int i = 0; i < 4; i++) x = LAUNCH(i % 2 ? theirs : direct, x, x);
  assert_int_equal(calls_of("cuMemcpyDtoDAsync_v2"), 0);
  assert_ok(kiln_launch(theirs, CALL(TENSORS(x, x), TENSORS(given)), &err));
  assert_int_equal(calls_of("cuMemcpyDtoHAsync_v2") + CALLS(Client_BufferFromHostBuffer), 0);
  assert_true(is_filled(LAUNCH(direct, given, x), 48));
}

TEST(a_plugin_updates_a_donated_tensor_where_it_lies) {
  use_plugin();
  kiln_executable *add =
      compile(parse(ADD_PROGRAM),
              ON_GPU(.path = KILN_PATH_PJRT, .donated = (size_t[]){0}, .num_donated = 1));
  kiln_tensor *x = filled_on(gpu_id(0), f32x8, 1), *y = filled_on(gpu_id(0), f32x8, 2);
  void *address = x->remote;
  FAILURE(LoadedExecutable_Execute) = PJRT_Error_Code_INTERNAL;
  assert_refused(kiln_launch(add, CALL(TENSORS(x, y), TENSORS(x)), &err), KILN_EXTERNAL,
                 "the spy says no");
  FAILURE(LoadedExecutable_Execute) = 0;
  assert_ok(kiln_launch(add, CALL(TENSORS(x, y), TENSORS(x)), &err));
  kiln_tensor *heir = LAUNCH(add, x, y);
  assert_ptr_equal(heir->remote, address);
  assert_true(is_filled(heir, 5));
}

TEST(narrow_types_reach_a_plugin_through_the_host) {
  use_plugin();
  kiln_executable *e = compile(parse("func.func @main(%a: tensor<3xui4>) -> tensor<3xui4> {\n"
                                     "  %0 = stablehlo.add %a, %a : tensor<3xui4>\n"
                                     "  return %0 : tensor<3xui4>\n}"),
                               ON_GPU(.path = KILN_PATH_PJRT));
  uint8_t elements[] = {1, 5, 9};
  kiln_tensor *x;
  assert_ok(kiln_tensor_create(context, gpu_id(0), (kiln_type){KILN_U4, 1, (int64_t[]){3}},
                               elements, &x, &err));
  assert_ok(kiln_tensor_read(LAUNCH(e, adopt(x)), elements, sizeof elements, &err));
  assert_memory_equal(elements, ((uint8_t[]){2, 10, 2}), sizeof elements);
}

TEST(a_compile_that_the_plugin_refuses_falls_back_to_kiln) {
  use_plugin();
  allow("--pjrt-allow=GPU");
  FAILURE(Client_Compile) = PJRT_Error_Code_UNIMPLEMENTED;
  assert_string_equal(path_on(0), "direct");
  assert_int_equal(COUNT(PJRT_FALLBACK), 1);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      WITH_GPUS(the_rollout_moves_each_gpu_by_itself),
      WITH_GPUS(kilns_own_client_does_not_wait_and_is_cached),
      WITH_GPUS(tensors_pass_between_the_paths_without_the_host),
      WITH_GPUS(a_plugin_updates_a_donated_tensor_where_it_lies),
      WITH_GPUS(narrow_types_reach_a_plugin_through_the_host),
      WITH_GPUS(a_compile_that_the_plugin_refuses_falls_back_to_kiln),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
