/* What stands above the core, on a GPU: modes, shapes, variables and parallel devices. */
#include "tests/launcher/gpu/gpu_fixture.h"

TEST(every_mode_gives_the_same) {
  kiln_tensor *x = filled_on(gpu_id(0), tile, 2);
  for (kiln_mode mode = 0; kiln_mode_name(mode); mode++) {
    kiln_executable *e = compile(parse(SCALE_PROGRAM), ON_GPU(.mode = mode));
    assert_int_equal(kiln_executable_describe(e)->clusters, mode == KILN_MODE_ON_DEMAND ? 4 : 1);
    count_from_here();
    kiln_tensor *result = LAUNCH(e, x, x);
    assert_int_equal(calls_of("kernel"), 0);
    assert_true(is_filled(result, scaled(2, 2)));
  }
}

TEST(an_op_on_a_cpus_tensor_and_a_gpus_runs_on_the_gpu) {
  kiln_tensor *sum[] = {NULL};
  assert_ok(kiln_run_op(context, &(kiln_op){sizeof(kiln_op), .name = "add"}, NULL,
                        CALL(TENSORS(filled(f32x8, 1), filled_on(gpu_id(1), f32x8, 2)), sum),
                        &err));
  assert_int_equal(kiln_tensor_device(adopt(sum[0])), gpu_id(1));
  assert_true(is_filled(sum[0], 3));
}

TEST(clusters_go_to_the_devices_that_ops_name) {
  kiln_program *program = parse("func.func @main(%a: " T8 ") -> " T8 " {\n"
                                "  %0 = stablehlo.add %a, %a {device = \"gpu:0\"} : " T8 "\n"
                                "  %1 = stablehlo.multiply %0, %0 {device = \"gpu:1\"} : " T8 "\n"
                                "  %2 = stablehlo.negate %1 {device = \"cpu:1\"} : " T8 "\n"
                                "  return %2 : " T8 "\n}");
  assert_true(is_filled(
      LAUNCH(compile(program, OPTIONS(.mode = KILN_MODE_AUTO_JIT)), filled(f32x8, 3)), -36));
  assert_int_equal(calls_of("kernel"), 2);
  kiln_executable *from_gpu = compile(program, ON_GPU(.mode = KILN_MODE_AUTO_JIT));
  kiln_tensor *out = filled_on(gpu_id(0), f32x8, 0);
  assert_ok(
      kiln_launch(from_gpu, CALL(TENSORS(filled_on(gpu_id(0), f32x8, 1)), TENSORS(out)), &err));
  assert_true(is_filled(out, -4));
}

TEST(what_auto_jit_cannot_compile_is_interpreted_on_the_cpu) {
  USE_CONTEXT("--cluster-exclude-ops=multiply");
  kiln_tensor *x = filled_on(gpu_id(0), tile, 2), *small = filled_on(gpu_id(0), f32x8, 2);
  assert_true(
      is_filled(LAUNCH(compile(parse(SCALE_PROGRAM), ON_GPU(.mode = KILN_MODE_AUTO_JIT)), x, x),
                scaled(2, 2)));
  stand_in_fail("cuLinkAddData_v2", 0, 218);
  assert_true(is_filled(
      LAUNCH(compile(parse(ADD_PROGRAM), ON_GPU(.mode = KILN_MODE_AUTO_JIT)), small, small), 4));
  assert_int_equal(COUNT(FALLBACK), 1);
}

TEST(open_dimensions_are_refined_or_rounded_to_buckets) {
  kiln_program *program = parse("func.func @main(%a: tensor<?xf32>) -> tensor<?xf32> {\n"
                                "  %0 = stablehlo.add %a, %a : tensor<?xf32>\n"
                                "  return %0 : tensor<?xf32>\n}");
  kiln_bucket bucket = {NULL, 0, 0};
  for (size_t rounds = 0; rounds < 2; rounds++) {
    uint64_t before = COUNT(COMPILE);
    for (int64_t size = 5; size < 8; size++) {
      kiln_tensor *x = filled_on(gpu_id(0), (kiln_type){KILN_F32, 1, &size}, 3), *out[] = {NULL};
      assert_ok(kiln_run(program, ON_GPU(.buckets = &bucket, .num_buckets = rounds),
                         CALL(TENSORS(x), out), &err));
      assert_int_equal(kiln_tensor_size(adopt(out[0])), size * sizeof(float));
      assert_true(is_filled(out[0], 6));
    }
    assert_int_equal(COUNT(COMPILE) - before, rounds ? 1 : 3);
  }
}

static bool variable_is(kiln_variables *store, kiln_variable_key key, float value) {
  kiln_tensor *t;
  assert_ok(kiln_variable_read(store, key, &t, &err));
  return kiln_tensor_device(adopt(t)) == key.device && is_filled(t, value);
}

TEST(variables_are_updated_on_the_gpu) {
  kiln_variables *store;
  assert_ok(kiln_variables_create(context, &store, &err));
  kiln_variable_key key = {gpu_id(0), NULL, "w"};
  kiln_call call = {sizeof call, TENSORS(filled_on(gpu_id(0), f32x8, 2)), 1, NULL, 0, NULL};
  for (kiln_mode mode = KILN_MODE_AUTO_JIT + 1; mode--;) {
    assert_ok(kiln_variable_assign(store, key, filled(f32x8, 1), &err));
    kiln_bind_options options = {sizeof options, ON_GPU(.mode = mode), NULL,
                                 &(kiln_variable_link){"w", "#0", "#0"}, 1};
    kiln_bound_program *bound;
    assert_ok(kiln_variables_bind(store, parse(ADD_PROGRAM), &options, &bound, &err));
    count_from_here();
    for (int i = 0; i < 3; i++) assert_ok(kiln_bound_program_run(bound, &call, &err));
    assert_int_equal(calls_of("cuMemcpyDtoHAsync_v2") + calls_of("cuMemcpyDtoDAsync_v2"), 0);
    assert_true(variable_is(store, key, 7));

    stand_in_fail("cuLaunchKernel", 0, 701);
    assert_refused(kiln_bound_program_run(bound, &call, &err), KILN_EXTERNAL, "launch kernel_");
    if (mode == KILN_MODE_LAUNCH)
      assert_refused(kiln_bound_program_run(bound, &call, &err), KILN_FAILED_PRECONDITION,
                     "not initialised");
    else
      assert_true(variable_is(store, key, 7));
    kiln_bound_program_release(bound);
  }
  kiln_variables_release(store);
}

TEST(replicas_on_two_gpus_meet_in_a_collective) {
  kiln_parallel_options options = {sizeof options, (kiln_device_id[]){gpu_id(0), gpu_id(1)}, 2, 1};
  kiln_device_id pair;
  assert_ok(kiln_parallel_device_create(context, "pair:0", &options, &pair, &err));
  kiln_executable *e = compile(
      parse("func.func @main(%a: " T8 ") -> " T8 " {\n"
            "  %0 = stablehlo.multiply %a, %a : " T8 "\n"
            "  %1 = \"stablehlo.all_reduce\"(%0) ({\n"
            "  ^bb0(%x: tensor<f32>, %y: tensor<f32>):\n"
            "    %s = stablehlo.add %x, %y : tensor<f32>\n    stablehlo.return %s : tensor<f32>\n"
            "  }) {replica_groups = dense<[[0, 1]]> : tensor<1x2xi64>} : (" T8 ") -> " T8 "\n"
            "  return %1 : " T8 "\n}"),
      ON_DEVICE(pair));
  kiln_tensor *parts[2], *packed;
  for (int i = 0; i < 2; i++)
    assert_ok(kiln_tensor_copy(filled(f32x8, (float)i + 2), gpu_id(i), &parts[i], &err));
  assert_ok(kiln_tensor_pack(pair, parts, 2, &packed, &err));
  for (int i = 0; i < 2; i++) adopt(parts[i]);
  assert_ok(kiln_tensor_unpack(LAUNCH(e, adopt(packed)), parts, 2, &err));
  for (int i = 0; i < 2; i++) assert_true(is_filled(adopt(parts[i]), 13));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      WITH_GPUS(every_mode_gives_the_same),
      WITH_GPUS(an_op_on_a_cpus_tensor_and_a_gpus_runs_on_the_gpu),
      WITH_GPUS(clusters_go_to_the_devices_that_ops_name),
      WITH_GPUS(what_auto_jit_cannot_compile_is_interpreted_on_the_cpu),
      WITH_GPUS(open_dimensions_are_refined_or_rounded_to_buckets),
      WITH_GPUS(variables_are_updated_on_the_gpu),
      WITH_GPUS(replicas_on_two_gpus_meet_in_a_collective),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
