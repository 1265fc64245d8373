/* Loops, branches, host functions and cancellation. */
#include <pthread.h>
#include <stdio.h>
#include <time.h>

#include "tests/launcher/gpu/gpu_fixture.h"

#ifdef __SANITIZE_THREAD__
/* A simulated kernel polls its cancel flag with a plain load. */
__attribute__((visibility("default"))) const char *__tsan_default_suppressions(void);
const char *__tsan_default_suppressions(void) {
  return "race:tests/gpu/simulator/access.c";
}
#endif

static const kiln_type integer = {KILN_I32, 0, NULL};

static kiln_tensor *number(int32_t value) {
  kiln_tensor *t;
  assert_ok(kiln_tensor_create(context, gpu_id(0), integer, &value, &t, &err));
  return adopt(t);
}

/* For an `a` of ones, adds 1 as many times as the op `bound` gives. The dot keeps the loop out of a
 * kernel. */
static const char *looping(const char *bound) {
  static char text[2048];
  snprintf(
      text, sizeof text, "%s%s%s",
      "func.func @main(%a: " TILE ", %n: tensor<i32>) -> " TILE " {\n"
      "  %first = stablehlo.constant dense<0> : tensor<i32>\n"
      "  %one = stablehlo.constant dense<1> : tensor<i32>\n  %bound = ",
      bound,
      " : tensor<i32>\n"
      "  %r:2 = stablehlo.while(%i = %first, %x = %a) : tensor<i32>, " TILE " cond {\n"
      "    %go = stablehlo.compare LT, %i, %bound : (tensor<i32>, tensor<i32>) -> tensor<i1>\n"
      "    stablehlo.return %go : tensor<i1>\n"
      "  } do {\n"
      "    %side = stablehlo.constant dense<96.0> : " TILE "\n"
      "    %sums = " TILE_DOT("%x", "%a") "    %means = stablehlo.divide %sums, %side : " TILE "\n"
                                          "    %y = stablehlo.add %means, %a : " TILE "\n"
                                          "    %next = stablehlo.add %i, %one : tensor<i32>\n"
                                          "    stablehlo.return %next, %y : tensor<i32>, " TILE "\n"
                                          "  }\n  return %r#1 : " TILE "\n}");
  return text;
}
#define UNCOUNTED "stablehlo.abs %n"

TEST(a_loop_reads_its_predicate_and_replays_its_body) {
  kiln_executable *e = compile(parse(looping(UNCOUNTED)), ON_GPU());
  kiln_tensor *ones = filled_on(gpu_id(0), tile, 1);
  assert_true(is_filled(LAUNCH(e, ones, number(0)), 1));
  count_from_here();
  kiln_tensor *result = LAUNCH(e, ones, number(9));
  assert_int_equal(calls_of("cuMemcpyDtoHAsync_v2"), 10);
  assert_in_range(calls_of("cuGraphLaunch"), 8, 10);
  assert_true(is_filled(result, 10));
}

TEST(a_counted_loop_never_waits) {
  kiln_tensor *ones = filled_on(gpu_id(0), tile, 1);
  kiln_executable *brief = compile(parse(looping("stablehlo.constant dense<10>")), ON_GPU());
  LAUNCH(brief, ones, number(0));
  kiln_tensor *result = LAUNCH(brief, ones, number(0));
  assert_int_equal(calls_of("cuGraphLaunch"), 1);
  kiln_executable *lengthy = compile(parse(looping("stablehlo.constant dense<140>")), ON_GPU());
  kiln_tensor *later = LAUNCH(lengthy, ones, number(0));
  assert_in_range(calls_of("cuGraphLaunch"), 2, 5);
  assert_int_equal(calls_of("cuEventSynchronize"), 0);
  assert_true(is_filled(result, 11));
  assert_true(is_filled(later, 141));
}

TEST(a_branch_runs_one_block) {
  kiln_executable *e = compile(
      parse("func.func @main(%a: " TILE ", %n: tensor<i32>) -> " TILE " {\n"
            "  %r = \"stablehlo.case\"(%n) ({\n"
            "    %0 = stablehlo.negate %a : " TILE "\n    stablehlo.return %0 : " TILE "\n  }, {\n"
            "    %1 = " TILE_DOT("%a", "%a") "    stablehlo.return %1 : " TILE "\n  }, {\n"
                                             "    stablehlo.return %a : " TILE "\n"
                                             "  }) : (tensor<i32>) -> " TILE "\n  return %r : " TILE
                                             "\n}"),
      ON_GPU());
  static const float expected[] = {2, -2, 4 * 96, 2, 2};
  for (int i = 0; i < (int)COUNT_OF(expected); i++)
    assert_true(is_filled(LAUNCH(e, filled_on(gpu_id(0), tile, 2), number(i - 1)), expected[i]));
}

static void remember(void *text, const kiln_event_info *event) {
  snprintf(text, 256, "%s", event->message);
}

TEST(ops_with_no_gpu_form_run_on_the_cpu_and_are_reported) {
  static char warning[256];
  register_twice();
  assert_ok(kiln_listen(context, KILN_EVENT_BIT(KILN_EVENT_WARNING), remember, warning, &err));
  for (kiln_mode mode = 0; kiln_mode_name(mode); mode++) {
    *warning = '\0';
    kiln_executable *e = compile(parse(HOST_CALL_PROGRAM), ON_GPU(.mode = mode));
    assert_string_equal(warning, "@main has ops with no GPU form, which run on the CPU: "
                                 "stablehlo.custom_call @twice on line 3");
    assert_int_equal(kiln_executable_describe(e)->clusters, mode == KILN_MODE_LAUNCH ? 1 : 2);
    kiln_tensor *result = LAUNCH(e, filled_on(gpu_id(0), f32x8, 3));
    assert_int_equal(kiln_tensor_device(result), gpu_id(0));
    assert_true(is_filled(result, 6));
  }
}

static const kiln_executable *outer;

static kiln_status launch_again(void *is_inside, const kiln_host_call_info *call, kiln_error *err) {
  (void)call, (void)err;
  if (*(bool *)is_inside) return KILN_OK;
  *(bool *)is_inside = true;
  assert_true(is_filled(LAUNCH(outer, filled_on(gpu_id(0), f32x8, 100)), 10000));
  return KILN_OK;
}

/* The negation waits in a temporary while the same code runs again. */
TEST(a_launch_keeps_its_temporaries_while_another_comes_between) {
  bool is_inside = false;
  assert_ok(kiln_host_function_register(context, "again", launch_again, &is_inside, &err));
  outer = compile(parse("func.func @main(%a: " T8 ") -> " T8 " {\n"
                        "  %0 = stablehlo.negate %a : " T8 "\n"
                        "  %1 = stablehlo.custom_call @again(%0) {has_side_effect = true} : (" T8
                        ") -> tensor<0xf32>\n"
                        "  %2 = stablehlo.concatenate %0, %1, dim = 0 : (" T8
                        ", tensor<0xf32>) -> " T8 "\n"
                        "  %3 = stablehlo.multiply %2, %0 : " T8 "\n  return %3 : " T8 "\n}"),
                  ON_GPU());
  assert_true(is_filled(LAUNCH(outer, filled_on(gpu_id(0), f32x8, 3)), 9));
  assert_true(is_inside);
}

static void *cancel_once_running(void *cancellation) {
  while (!calls_of("kernel")) nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
  kiln_cancel(cancellation);
  return NULL;
}

static void check_cancelled(const kiln_executable *e, kiln_tensor *a, kiln_tensor *b) {
  kiln_cancellation *cancellation;
  assert_ok(kiln_cancellation_create(&cancellation, &err));
  kiln_call *call = CALL(TENSORS(a, b), TENSORS(NULL));
  call->cancellation = cancellation;
  count_from_here();
  pthread_t thread;
  pthread_create(&thread, NULL, cancel_once_running, cancellation);
  assert_refused(kiln_launch(e, call, &err), KILN_CANCELLED, "cancelled");
  pthread_join(thread, NULL);
  kiln_cancellation_release(cancellation);
}

TEST(a_loop_of_kernels_can_be_cancelled) {
  kiln_executable *e = compile(parse(looping(UNCOUNTED)), ON_GPU());
  kiln_tensor *ones = filled_on(gpu_id(0), tile, 1);
  check_cancelled(e, ones, number(INT32_MAX));
  assert_true(is_filled(LAUNCH(e, ones, number(1)), 2));
}

TEST(a_loop_inside_a_kernel_can_be_cancelled) {
  kiln_executable *e = compile(
      parse("func.func @main(%step: tensor<i32>, %n: tensor<i32>) -> tensor<i32> {\n"
            "  %r = stablehlo.while(%i = %step) : tensor<i32> cond {\n"
            "    %go = stablehlo.compare LT, %i, %n : (tensor<i32>, tensor<i32>) -> tensor<i1>\n"
            "    stablehlo.return %go : tensor<i1>\n"
            "  } do {\n"
            "    %next = stablehlo.add %i, %step : tensor<i32>\n    stablehlo.return %next : "
            "tensor<i32>\n"
            "  }\n  return %r : tensor<i32>\n}"),
      ON_GPU());
  check_cancelled(e, number(0), number(1));
  assert_int_equal(calls_of("kernel"), 1);

  kiln_cancellation *unused;
  assert_ok(kiln_cancellation_create(&unused, &err));
  for (int is_watched = 0; is_watched < 2; is_watched++) {
    kiln_call *call = CALL(TENSORS(number(1), number(5000)), TENSORS(number(0)));
    call->cancellation = is_watched ? unused : NULL;
    count_from_here();
    assert_ok(kiln_launch(e, call, &err));
    assert_int_equal(calls_of("kernel"), is_watched);
    int32_t reached;
    assert_ok(kiln_tensor_read(call->outputs[0], &reached, sizeof reached, &err));
    assert_int_equal(reached, 5000);
  }
  kiln_cancellation_release(unused);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      WITH_GPUS(a_loop_reads_its_predicate_and_replays_its_body),
      WITH_GPUS(a_counted_loop_never_waits),
      WITH_GPUS(a_branch_runs_one_block),
      WITH_GPUS(ops_with_no_gpu_form_run_on_the_cpu_and_are_reported),
      WITH_GPUS(a_launch_keeps_its_temporaries_while_another_comes_between),
      WITH_GPUS(a_loop_of_kernels_can_be_cancelled),
      WITH_GPUS(a_loop_inside_a_kernel_can_be_cancelled),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
