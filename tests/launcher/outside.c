/* Host functions and cancellation, in every mode and on both paths. */
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#include "tests/launcher/fixture.h"

#define SCALE(in)                                                                                  \
  "stablehlo.custom_call @scale(" in                                                               \
  ") {by = 3 : i32, note = \"hi\", has_side_effect = true} : (" T8 ") -> " T8 "\n"
/* (x + x) * 3 * 3 */
#define SCALING                                                                                    \
  "func.func @main(%x: " T8 ") -> " T8 " {\n"                                                      \
  "  %0 = stablehlo.add %x, %x : " T8 "\n"                                                         \
  "  %1 = " SCALE("%0") "  %2 = " SCALE("%1") "  return %2 : " T8 "\n}"

/* Doubles x for ever. */
#define ENDLESS(type)                                                                              \
  "func.func @main(%x: " type ") -> " type " {\n"                                                  \
  "  %0 = stablehlo.while(%y = %x) : " type " cond {\n"                                            \
  "    %t = stablehlo.constant dense<true> : tensor<i1>\n"                                         \
  "    stablehlo.return %t : tensor<i1>\n"                                                         \
  "  } do {\n"                                                                                     \
  "    %z = stablehlo.add %y, %y : " type "\n"                                                     \
  "    stablehlo.return %z : " type "\n"                                                           \
  "  }\n"                                                                                          \
  "  return %0 : " type "\n}"

enum { NUM_WAYS = 7 }; /* three modes by two paths, and the interpreter */

static kiln_status run_in_way(int way, const char *text, const kiln_call *call, kiln_error *err) {
  if (way == NUM_WAYS - 1) return kiln_interpret(parse(text), call, err);
  return kiln_run(parse(text), OPTIONS(.mode = way % 3, .path = 1 + way % 2), call, err);
}

static kiln_status scale(void *state, const kiln_host_call_info *call, kiln_error *err) {
  if (--*(int *)state < 0) {
    snprintf(err->message, sizeof err->message, "no calls are left");
    return KILN_EXTERNAL;
  }
  assert_string_equal(kiln_host_call_attribute(call, "by"), "3 : i32");
  assert_string_equal(kiln_host_call_attribute(call, "note"), "hi");
  assert_null(kiln_host_call_attribute(call, "other"));
  for (size_t i = 0; i < 8; i++) {
    kiln_number x = kiln_element_get(KILN_F32, call->operands[0].data, i);
    kiln_element_set(KILN_F32, call->results[0].data, i, (kiln_number){3 * x.real, 0});
  }
  return KILN_OK;
}

TEST(a_host_function_runs_once_for_each_call_and_its_failure_ends_the_launch) {
  int calls_left;
  assert_ok(kiln_host_function_register(context, "scale", scale, &calls_left, &err));
  assert_refused(kiln_host_function_register(context, "scale", scale, NULL, &err),
                 KILN_INVALID_ARGUMENT, "already");
  for (int way = 0; way < NUM_WAYS; way++) {
    kiln_tensor *inputs[] = {filled(f32x8, 1)}, *outputs[] = {NULL};
    calls_left = 1;
    assert_refused(run_in_way(way, SCALING, CALL(inputs, outputs), &err), KILN_EXTERNAL,
                   "@scale failed: no calls are left");
    assert_null(outputs[0]);
    calls_left = 2;
    assert_ok(run_in_way(way, SCALING, CALL(inputs, outputs), &err));
    assert_true(calls_left == 0 && is_filled(adopt(outputs[0]), 18));
  }
}

TEST(cached_code_calls_the_functions_of_the_context_that_loads_it) {
  compile(parse(SCALING), DONATING(0));
  USE_CONTEXT("--require-cached");
  kiln_executable *e = compile(parse(SCALING), DONATING(0));
  kiln_tensor *inputs[] = {filled(f32x8, 1)}, *outputs[] = {NULL};
  assert_refused(kiln_launch(e, CALL(inputs, outputs), &err), KILN_UNSUPPORTED,
                 "line 3: no host function serves the custom call @scale");
  assert_true(is_filled(inputs[0], 1));
  int calls_left = 3;
  assert_ok(kiln_host_function_register(context, "scale", scale, &calls_left, &err));
  assert_ok(kiln_launch(e, CALL(inputs, outputs), &err));
  assert_true(is_filled(adopt(outputs[0]), 18));

  kiln_tensor *lost[] = {NULL};
  assert_refused(kiln_launch(e, CALL(outputs, lost), &err), KILN_EXTERNAL, "line 4");
  assert_refused(kiln_tensor_wait(outputs[0], &err), KILN_INVALID_ARGUMENT, "donated");
}

static void *cancel_soon(void *cancellation) {
  usleep(30000);
  kiln_cancel(cancellation);
  return NULL;
}

static void assert_cancellable(int way, const char *text, kiln_type type) {
  kiln_cancellation *cancellation;
  assert_ok(kiln_cancellation_create(&cancellation, &err));
  kiln_tensor *inputs[] = {filled(type, 1)}, *outputs[] = {NULL};
  kiln_call call = *CALL(inputs, outputs);
  call.cancellation = cancellation;
  if (way < NUM_WAYS - 1) compile(parse(text), OPTIONS(.mode = way % 3, .path = 1 + way % 2));
  pthread_t canceller;
  assert_int_equal(pthread_create(&canceller, NULL, cancel_soon, cancellation), 0);
  assert_refused(run_in_way(way, text, &call, &err), KILN_CANCELLED, "cancelled");
  pthread_join(canceller, NULL);
  assert_true(!outputs[0] && is_filled(inputs[0], 1));
  kiln_cancellation_release(cancellation);
}

TEST(an_endless_loop_can_be_cancelled_in_a_kernel_or_in_the_plan) {
  for (int way = 0; way < NUM_WAYS; way++) {
    assert_cancellable(way, ENDLESS(T8), f32x8);
    assert_cancellable(way, ENDLESS(MATRIX), matrix);
  }
  assert_int_equal(COUNT(DIRECT_ERROR) + COUNT(PJRT_ERROR), 0);
}

TEST(a_launch_that_is_cancelled_before_it_begins_consumes_nothing) {
  kiln_cancellation *cancellation;
  assert_ok(kiln_cancellation_create(&cancellation, &err));
  kiln_cancel(cancellation);
  kiln_tensor *inputs[] = {filled(f32x8, 1), filled(f32x8, 2)}, *outputs[] = {NULL};
  kiln_call call = *CALL(inputs, outputs);
  call.cancellation = cancellation;
  assert_refused(kiln_run(parse(ADD_PROGRAM), DONATING(0), &call, &err), KILN_CANCELLED, "");
  assert_true(is_filled(inputs[0], 1));
  kiln_cancellation_release(cancellation);
}

static kiln_status fail_as_c_does(void *state, const kiln_host_call_info *call, kiln_error *err) {
  (void)state, (void)call, (void)err;
  return (kiln_status)-1; // NOLINT(clang-analyzer-optin.core.EnumCastOutOfRange)
}

TEST(a_failure_that_is_no_status_is_external_on_every_path) {
  assert_ok(kiln_host_function_register(context, "scale", fail_as_c_does, NULL, &err));
  for (int way = 0; way < NUM_WAYS; way++)
    assert_refused(run_in_way(way, SCALING, CALL(TENSORS(filled(f32x8, 1)), TENSORS(NULL)), &err),
                   KILN_EXTERNAL, "@scale failed");
}

/* Serves @scale by a launch that doubles. */
static kiln_status launch_within(void *way, const kiln_host_call_info *call, kiln_error *err) {
  kiln_tensor *in = wrap(f32x8, call->operands[0].data), *out = wrap(f32x8, call->results[0].data);
  return run_in_way(*(int *)way, doubling(8), CALL(TENSORS(in), TENSORS(out)), err);
}

TEST(a_host_function_may_launch) {
  int way;
  assert_ok(kiln_host_function_register(context, "scale", launch_within, &way, &err));
  for (way = 0; way < NUM_WAYS; way++) {
    kiln_tensor *outputs[] = {filled(f32x8, 0)};
    assert_ok(run_in_way(way, SCALING, CALL(TENSORS(filled(f32x8, 1)), outputs), &err));
    assert_true(is_filled(outputs[0], 8));
  }
}

TEST(an_unserved_call_gets_the_advice_for_its_target) {
  static const char *const cases[][2] = {{"cusolver_getrf_ffi", "another platform"},
                                         {"xla_ffi_python_gpu_callback", "a Python callback"},
                                         {"my_output", "Register one"}};
  for (size_t i = 0; i < COUNT_OF(cases); i++) {
    char text[256];
    snprintf(text, sizeof text,
             "func.func @main() {\n"
             "  stablehlo.custom_call @%s() {has_side_effect = true} : () -> ()\n  return\n}",
             cases[i][0]);
    assert_refused(
        kiln_run(parse(text), NULL, &(kiln_call){.struct_size = sizeof(kiln_call)}, &err),
        KILN_UNSUPPORTED, cases[i][1]);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      WITH_CONTEXT(a_host_function_runs_once_for_each_call_and_its_failure_ends_the_launch),
      WITH_CONTEXT(cached_code_calls_the_functions_of_the_context_that_loads_it),
      WITH_CONTEXT(an_endless_loop_can_be_cancelled_in_a_kernel_or_in_the_plan),
      WITH_CONTEXT(a_launch_that_is_cancelled_before_it_begins_consumes_nothing),
      WITH_CONTEXT(a_failure_that_is_no_status_is_external_on_every_path),
      WITH_CONTEXT(a_host_function_may_launch),
      WITH_CONTEXT(an_unserved_call_gets_the_advice_for_its_target),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
