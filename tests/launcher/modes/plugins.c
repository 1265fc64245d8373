/* Clusters on a plugin's devices, whose tensors the host cannot reach. */
#include "tests/launcher/modes/programs.h"
#include "tests/launcher/pjrt/spying.h"

static kiln_device_id open_with_npu(const char *setting) {
  static kiln_status fine = KILN_OK;
  spy.is_opaque = true;
  USE_CONTEXT(SPY_FOR("NPU"), setting);
  register_twice(&fine);
  return device_named("npu:0");
}

#define ACROSS                                                                                     \
  MAIN(OP_ON("cpu:0", "0", "add", "a", "b") OP_ON("npu:1", "1", "multiply", "0", "b")              \
           PURE("2", "1") OP_ON("npu:0", "3", "subtract", "2", "a"),                               \
       "3")

/* Of a = 3, which is updated in place, and b = 2. */
static void assert_updates(const char *text, kiln_device_id home, float expected) {
  kiln_tensor *inputs[] = {filled_on(home, 3), filled_on(home, 2)}, *outputs[] = {inputs[0]};
  const kiln_compile_options *options =
      AUTO_JIT(.device = home, .donated = (size_t[]){0}, .num_donated = 1);
  assert_ok(kiln_run(parse(text), options, CALL(inputs, outputs), &err));
  assert_true(is_filled(inputs[0], expected) && is_filled(inputs[1], 2));
}

TEST(tensors_are_transferred_both_ways) {
  kiln_device_id npu = open_with_npu(NULL);
  assert_updates(ACROSS, 0, 17);
  assert_updates(ACROSS, npu, 17);
  assert_int_equal(CALLS(LoadedExecutable_Execute), 4);
  assert_int_equal(COUNT(DIRECT_LAUNCH), 2);
}

TEST(tensors_stay_on_the_device_between_its_clusters) {
  kiln_device_id npu = open_with_npu("--max-cluster-size=1");
  const kiln_executable *e =
      compile(parse(MAIN(OP("0", "add", "a", "b") OP("1", "multiply", "0", "b"), "1")),
              AUTO_JIT(.device = npu));
  kiln_tensor *inputs[] = {filled_on(npu, 3), filled_on(npu, 2)}, *outputs[] = {NULL};
  forget_calls();
  assert_ok(kiln_launch(e, CALL(inputs, outputs), &err));
  assert_int_equal(CALLS(LoadedExecutable_Execute), 2);
  assert_int_equal(CALLS(Buffer_ToHostBuffer) + CALLS(Client_BufferFromHostBuffer), 0);
  assert_true(is_filled(adopt(outputs[0]), 10));
}

TEST(the_interpreter_stands_in_for_a_plugin_that_cannot_compile) {
  kiln_device_id npu = open_with_npu(NULL);
  FAILURE(Client_Compile) = PJRT_Error_Code_UNIMPLEMENTED;
  assert_updates(ADD_PROGRAM, npu, 5);
  assert_updates(ACROSS, npu, 17);
  assert_int_equal(COUNT(PJRT_FALLBACK), 3);
  npu = open_with_npu("--no-pjrt-fallback");
  kiln_executable *e;
  assert_int_not_equal(kiln_compile(parse(ADD_PROGRAM), AUTO_JIT(.device = npu), &e, NULL),
                       KILN_OK);
}

TEST(an_op_with_inputs_on_several_devices_prefers_the_plugins) {
  kiln_device_id npu = open_with_npu(NULL);
  kiln_tensor *inputs[] = {filled(f32x8, 3), filled_on(npu, 2)}, *outputs[] = {NULL};
  kiln_op add = {sizeof add, .name = "add"};
  assert_ok(kiln_run_op(context, &add, NULL, CALL(inputs, outputs), &err));
  assert_true(kiln_tensor_device(outputs[0]) == npu && is_filled(adopt(outputs[0]), 5));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      WITH_SPY(tensors_are_transferred_both_ways),
      WITH_SPY(tensors_stay_on_the_device_between_its_clusters),
      WITH_SPY(the_interpreter_stands_in_for_a_plugin_that_cannot_compile),
      WITH_SPY(an_op_with_inputs_on_several_devices_prefers_the_plugins),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
