/* The rules of kiln_call hold on the pjrt path, whoever serves it. Given a plugin's file, this runs
 * them on that plugin instead of the spy, both as the CPU's and as another type's. */
#include <fenv.h>
#include <stdio.h>
#include <stdlib.h>

#include "tests/base/allocations.h"
#include "tests/base/threads.h"
#include "tests/launcher/pjrt/spying.h"

typedef struct server {
  const char *name;
  const char *type; /* that a plugin serves; NULL if there is none */
  bool is_opaque;
} server;

static const char *plugin_file = PJRT_SPY;
static server serving;
static kiln_device_id where;

#define HERE(...) OPTIONS(.device = where, __VA_ARGS__)
#define DONATING_HERE(argument) HERE(.donated = (size_t[]){argument}, .num_donated = 1)

static bool is_on_cpu(void) {
  return !serving.type || !strcmp(serving.type, "CPU");
}

#define STRICT "--compile-policy=strict"

/* On the second device, since it is the one that a default would miss. */
static void use_server(const char *extra_flag) {
  char flag[4096] = "--threads=2";
  if (serving.type) snprintf(flag, sizeof flag, "--pjrt-plugin=%s=%s", serving.type, plugin_file);
  spy.is_opaque = serving.is_opaque;
  USE_CONTEXT(flag, "--cpu-device-count=2", ALLOW_CPU, "--no-pjrt-fallback", extra_flag);
  where = device_named(is_on_cpu() ? "cpu:1" : "npu:1");
}

static int set_up_server(void **state) {
  set_up_spy(state);
  use_server(STRICT);
  return 0;
}

static bool was_consumed(const kiln_tensor *tensor) {
  kiln_error err;
  return kiln_tensor_wait(tensor, &err) != KILN_OK && strstr(err.message, "donated");
}

static kiln_tensor *upload(kiln_type type, const void *data) {
  kiln_tensor *tensor;
  assert_ok(kiln_tensor_create(context, where, type, data, &tensor, &err));
  return adopt(tensor);
}

static void assert_holds(const kiln_tensor *tensor, const void *expected, size_t size) {
  char found[256];
  assert_ok(kiln_tensor_read(tensor, found, size, &err));
  assert_memory_equal(found, expected, size);
}

TEST(outputs_are_made_or_overwritten) {
  kiln_executable *e = compile(parse(SUM_AND_DIFFERENCE("")), HERE());
  assert_string_equal(kiln_executable_describe(e)->path, "pjrt");
  kiln_tensor *inputs[] = {filled_on(where, 5), filled_on(where, 3)}, *given = upload(f32x8, NULL);
  kiln_tensor *outputs[] = {NULL, given};
  void *before = is_on_cpu() ? address_of(given) : NULL;
  assert_ok(kiln_launch(e, CALL(inputs, outputs), &err));
  assert_true(is_filled(adopt(outputs[0]), 8) && outputs[1] == given && is_filled(given, 2));
  assert_true(is_filled(inputs[0], 5) && is_filled(inputs[1], 3));
  if (before) assert_ptr_equal(address_of(given), before);

  /* What one launch made, the next may read twice or overwrite. */
  assert_ok(kiln_launch(e, CALL(TENSORS(given, given), TENSORS(outputs[0], inputs[0])), &err));
  assert_true(is_filled(outputs[0], 4) && is_filled(inputs[0], 0));
  assert_int_equal(COUNT(PJRT_LAUNCH), 2);
  assert_int_equal(COUNT(DIRECT_LAUNCH), 0);
}

TEST(a_donated_input_becomes_its_alias) {
  const char *text = SUM_AND_DIFFERENCE(" {tf.aliasing_output = 1 : i32}");
  kiln_executable *e = compile(parse(text), DONATING_HERE(0));
  kiln_tensor *a = filled_on(where, 5), *b = filled_on(where, 3), *outputs[2] = {0};
  void *before = address_of(a);
  assert_ok(kiln_launch(e, CALL(TENSORS(a, b), outputs), &err));
  assert_true(is_filled(adopt(outputs[0]), 8) && is_filled(adopt(outputs[1]), 2));
  assert_ptr_equal(address_of(outputs[1]), before);
  assert_true(was_consumed(a) && is_filled(b, 3));

  kiln_tensor *running = outputs[1];
  for (int i = 0; i < 20; i++)
    assert_ok(kiln_launch(e, CALL(TENSORS(running, b), TENSORS(outputs[0], running)), &err));
  assert_true(is_filled(running, 2 - 20 * 3));
  assert_ptr_equal(address_of(running), before);

  kiln_tensor *elsewhere = filled_on(where, 0);
  assert_ok(kiln_launch(e, CALL(TENSORS(running, b), TENSORS(outputs[0], elsewhere)), &err));
  assert_true(was_consumed(running) && is_filled(elsewhere, 2 - 21 * 3));
}

TEST(an_alias_that_is_not_donated_is_left_alone) {
  kiln_executable *e =
      compile(parse(SUM_AND_DIFFERENCE(" {tf.aliasing_output = 1 : i32}")), HERE());
  kiln_tensor *a = filled_on(where, 5), *outputs[2] = {0};
  assert_ok(kiln_launch(e, CALL(TENSORS(a, filled_on(where, 3)), outputs), &err));
  assert_true(is_filled(adopt(outputs[0]), 8) && is_filled(adopt(outputs[1]), 2));
  assert_true(is_filled(a, 5));
}

TEST(an_input_donated_to_no_result_is_consumed) {
  const char *text = "func.func @main(%a: " T8 ") -> tensor<1xf32> {\n"
                     "  %0 = stablehlo.slice %a [0:1] : (" T8 ") -> tensor<1xf32>\n"
                     "  return %0 : tensor<1xf32>\n}";
  kiln_tensor *a = filled_on(where, 5), *first[1] = {0};
  assert_ok(kiln_run(parse(text), DONATING_HERE(0), CALL(TENSORS(a), first), &err));
  assert_true(is_filled(adopt(first[0]), 5) && was_consumed(a));
}

TEST(a_refused_launch_consumes_nothing) {
  kiln_executable *e = compile(parse(ADD_PROGRAM), DONATING_HERE(0));
  kiln_tensor *a = filled_on(where, 5), *sum[1] = {0};
  assert_refused(kiln_launch(e, CALL(TENSORS(a, a), sum), &err), KILN_INVALID_ARGUMENT,
                 "may be passed only once");
  assert_refused(kiln_launch(e, CALL(TENSORS(a, filled_on(0, 1)), sum), &err),
                 KILN_INVALID_ARGUMENT, "expected a tensor on");
  kiln_cancellation *stop_it;
  assert_ok(kiln_cancellation_create(&stop_it, &err));
  kiln_cancel(stop_it);
  kiln_call *call = CALL(TENSORS(a, filled_on(where, 1)), sum);
  call->cancellation = stop_it;
  assert_refused(kiln_launch(e, call, &err), KILN_CANCELLED, "cancelled");
  kiln_cancellation_release(stop_it);
  assert_true(is_filled(a, 5) && !sum[0]);
}

/* Each is a tensor of its own, which may be overwritten with no effect on the others. */
TEST(results_may_be_arguments_constants_and_each_other) {
  const char *text = "func.func @main(%a: " T8 ", %unused: " T8 ") -> (" T8 ", " T8 ", " T8 ") {\n"
                     "  %0 = stablehlo.constant dense<7.0> : " T8 "\n"
                     "  return %a, %a, %0 : " T8 ", " T8 ", " T8 "\n}";
  kiln_executable *e = compile(parse(text), HERE()), *add = compile(parse(ADD_PROGRAM), HERE());
  kiln_tensor *a = filled_on(where, 5);
  for (int round = 0; round < 2; round++) {
    kiln_tensor *outputs[3] = {0};
    assert_ok(kiln_launch(e, CALL(TENSORS(a, a), outputs), &err));
    for (int i = 0; i < 3; i++) {
      assert_true(is_filled(adopt(outputs[i]), i < 2 ? 5 : 7));
      assert_ok(kiln_launch(add, CALL(TENSORS(a, a), TENSORS(outputs[i])), &err));
    }
    assert_true(is_filled(a, 5));
  }
}

TEST(a_program_may_have_no_values_or_empty_ones) {
  kiln_call nothing = {.struct_size = sizeof nothing};
  assert_ok(kiln_run(parse("func.func @main() {\n  return\n}"), HERE(), &nothing, &err));
  kiln_tensor *empty = upload((kiln_type){KILN_F32, 1, (int64_t[]){0}}, NULL), *out[1] = {0};
  assert_ok(kiln_run(parse(doubling(0)), HERE(), CALL(TENSORS(empty), out), &err));
  assert_ok(kiln_tensor_read(adopt(out[0]), NULL, 0, &err));
}

TEST(a_program_may_have_very_many_values) {
  enum { VALUES = 300 };
  char *text;
  size_t size;
  FILE *f = open_memstream(&text, &size);
  static const char *const lists[][2] = {
      {"func.func @main(", "%%a%d: " T8}, {") -> (", T8}, {") {\n  return ", "%%a%d"}, {" : ", T8}};
  for (size_t list = 0; list < COUNT_OF(lists); list++) {
    for (int i = 0; i < VALUES; i++) {
      fputs(i ? ", " : lists[list][0], f);
      fprintf(f, lists[list][1], list ? VALUES - 1 - i : i);
    }
  }
  fputs("\n}", f);
  fclose(f);
  kiln_tensor *inputs[VALUES], *outputs[VALUES] = {0};
  for (int i = 0; i < VALUES; i++) inputs[i] = filled_on(where, (float)i);
  assert_ok(kiln_run(parse(text), HERE(), CALL(inputs, outputs), &err));
  for (int i = 0; i < VALUES; i++) assert_true(is_filled(adopt(outputs[i]), VALUES - 1 - i));
  free(text);
}

TEST(bools_and_narrow_integers_keep_their_meaning) {
  const char *text = "func.func @main(%p: tensor<3xi1>, %n: tensor<3xi4>)\n"
                     "    -> (tensor<3xi1>, tensor<3xi4>) {\n"
                     "  %0 = stablehlo.not %p : tensor<3xi1>\n"
                     "  %1 = stablehlo.negate %n : tensor<3xi4>\n"
                     "  return %0, %1 : tensor<3xi1>, tensor<3xi4>\n}";
  kiln_tensor *outputs[2] = {0};
  kiln_tensor *inputs[] = {upload((kiln_type){KILN_BOOL, 1, (int64_t[]){3}}, "\0\1\2"),
                           upload((kiln_type){KILN_I4, 1, (int64_t[]){3}}, "\x01\xF2\x0D")};
  assert_ok(kiln_run(parse(text), HERE(), CALL(inputs, outputs), &err));
  assert_holds(adopt(outputs[0]), "\1\0\0", 3);
  assert_holds(adopt(outputs[1]), "\x0F\x0E\x03", 3);
}

/* Rounding up would show in the sum. */
TEST(the_callers_floating_point_mode_does_not_reach_the_plugin) {
  const char *text = "func.func @main(%a: " T8 ") -> " T8 " {\n"
                     "  %0 = stablehlo.constant dense<1.0e-9> : " T8 "\n"
                     "  %1 = stablehlo.add %a, %0 : " T8 "\n"
                     "  return %1 : " T8 "\n}";
  kiln_program *program = parse(text);
  kiln_tensor *one = filled_on(where, 1), *out[1] = {0};
  fesetround(FE_UPWARD);
  kiln_status status = kiln_run(program, HERE(), CALL(TENSORS(one), out), NULL);
  int after = fegetround();
  fesetround(FE_TONEAREST);
  assert_true(status == KILN_OK && after == FE_UPWARD && !spy.has_met_odd_rounding);
  assert_true(is_filled(adopt(out[0]), 1));
}

TEST(results_are_row_major_and_any_function_may_be_the_entry) {
  const char *text =
      "func.func @main(%a: tensor<2x3xi8>) -> tensor<3x2xi8> {\n"
      "  %0 = stablehlo.transpose %a, dims = [1, 0] : (tensor<2x3xi8>) -> tensor<3x2xi8>\n"
      "  return %0 : tensor<3x2xi8>\n}\n"
      "func.func @other(%a: tensor<2x3xi8>) -> tensor<3x2xi8> {\n"
      "  %0 = stablehlo.add %a, %a : tensor<2x3xi8>\n"
      "  %1 = func.call @main(%0) : (tensor<2x3xi8>) -> tensor<3x2xi8>\n"
      "  return %1 : tensor<3x2xi8>\n}\n"
      "func.func @unreached() {\n"
      "  stablehlo.custom_call @nowhere() {has_side_effect = true} : () -> ()\n  return\n}";
  kiln_program *program;
  kiln_program_options options = {sizeof options, .entry = "other"};
  assert_ok(kiln_program_create(context, text, strlen(text), &options, &program, &err));
  kiln_tensor *a = upload((kiln_type){KILN_I8, 2, (int64_t[]){2, 3}}, "\1\2\3\4\5\6"),
              *out[1] = {0};
  assert_ok(kiln_run(program, HERE(), CALL(TENSORS(a), out), &err));
  assert_holds(adopt(out[0]), "\2\10\4\12\6\14", 6);
  kiln_program_release(program);
}

TEST(the_callers_memory_may_have_any_alignment) {
  if (!is_on_cpu()) return;
  _Alignas(64) char memory[1 + 2 * sizeof(float[8])];
  for (int i = 0; i < 16; i++) memcpy(memory + 1 + i * sizeof(float), &(float){3}, sizeof(float));
  kiln_tensor *a, *b;
  assert_ok(kiln_tensor_wrap(context, where, f32x8, memory + 1, &a, &err));
  assert_ok(kiln_tensor_wrap(context, where, f32x8, memory + 1 + sizeof(float[8]), &b, &err));
  kiln_call *in_place = CALL(TENSORS(adopt(a), adopt(b)), TENSORS(a));
  assert_ok(kiln_run(parse(ADD_PROGRAM), DONATING_HERE(0), in_place, &err));
  assert_true(is_filled(a, 6) && is_filled(b, 3));
  assert_ptr_equal(address_of(a), memory + 1);
}

static kiln_status allow_cpu(bool allows, kiln_error *err) {
  return kiln_rollout_update(context, &(const char *){allows ? ALLOW_CPU : "--pjrt-allow="}, 1,
                             err);
}

/* A result of the plugin's is then updated in place by the direct path, and back. */
TEST(tensors_follow_a_change_of_path) {
  kiln_program *add = parse(ADD_PROGRAM);
  kiln_tensor *one = filled_on(where, 1), *sum[1] = {0};
  assert_ok(kiln_run(add, HERE(), CALL(TENSORS(one, one), sum), &err));
  adopt(sum[0]);
  if (!is_on_cpu()) {
    kiln_tensor *home, *back;
    assert_ok(kiln_tensor_copy(sum[0], 0, &home, &err));
    assert_ok(kiln_tensor_copy(adopt(home), device_named("npu:0"), &back, &err));
    assert_true(is_filled(home, 2) && is_filled(adopt(back), 2));
    return;
  }
  void *before = address_of(sum[0]);
  for (int i = 0; i < 4; i++) {
    assert_ok(allow_cpu(i % 2, &err));
    assert_ok(kiln_run(add, DONATING_HERE(0), CALL(TENSORS(sum[0], one), sum), &err));
  }
  assert_true(is_filled(sum[0], 6));
  assert_ptr_equal(address_of(sum[0]), before);
  assert_int_equal(COUNT(DIRECT_LAUNCH), 2);
  assert_int_equal(COUNT(PJRT_LAUNCH), 3);
}

TEST(a_variable_keeps_its_value_across_changes_of_path) {
  kiln_variables *store;
  kiln_variable_key key = {where, NULL, "total"};
  assert_ok(kiln_variables_create(context, &store, &err));
  assert_ok(kiln_variable_assign(store, key, filled_on(where, 10), &err));
  kiln_bind_options link = {sizeof link, .links = &(kiln_variable_link){"total", "#0", "#0"},
                            .num_links = 1, .compile = HERE()};
  kiln_bound_program *step;
  assert_ok(kiln_variables_bind(store, parse(ADD_PROGRAM), &link, &step, &err));
  kiln_call call = {sizeof call, TENSORS(filled_on(where, 1)), .num_inputs = 1};
  for (int i = 1; i <= 6; i++) {
    assert_ok(allow_cpu(i % 2, &err));
    assert_ok(kiln_bound_program_run(step, &call, &err));
    kiln_tensor *total;
    assert_ok(kiln_variable_read(store, key, &total, &err));
    assert_true(is_filled(adopt(total), (float)(10 + i)));
    assert_int_equal(COUNT(PJRT_LAUNCH), is_on_cpu() ? (i + 1) / 2 : i);
  }
  kiln_bound_program_release(step);
  kiln_variables_release(store);
}

/* The last release waits for the compile, which must not hold the context. */
TEST(a_background_compile_may_outlast_every_handle) {
  if (!is_on_cpu()) return;
  use_server("--compile-policy=async");
  check_add(parse(ADD_PROGRAM), HERE());
  assert_true(COUNT(FALLBACK) == 1 && !COUNT(PJRT_FALLBACK));
  release_everything();
  use_server("--require-cached");
  check_add(parse(ADD_PROGRAM), HERE());
  assert_int_equal(COUNT(PJRT_LAUNCH), 1);
}

TEST(one_compile_serves_every_device_and_process) {
  kiln_program *add = parse(ADD_PROGRAM);
  check_add(add, OPTIONS(.device = where - 1));
  check_add(add, HERE());
  assert_true(COUNT(COMPILE) == 1 && COUNT(MISS) == 1 && COUNT(STORE) == 1);
  use_server(STRICT);
  check_add(parse(ADD_PROGRAM), HERE());
  assert_true(COUNT(COMPILE) == 0 && COUNT(DISK_HIT) == 1 && COUNT(PARSE) == 0);
}

typedef struct adder {
  const kiln_executable *executable;
  kiln_tensor *total, *step;
  int failures;
} adder;

static void *add_repeatedly(void *item) {
  adder *a = item;
  for (int i = 0; i < 200; i++)
    a->failures +=
        kiln_launch(a->executable, CALL(TENSORS(a->total, a->step), TENSORS(a->total)), NULL) != 0;
  return NULL;
}

TEST(threads_launch_together) {
  kiln_executable *e = compile(parse(ADD_PROGRAM), DONATING_HERE(0));
  kiln_tensor *step = filled_on(where, 1);
  adder adders[4];
  for (int i = 0; i < 4; i++) adders[i] = (adder){e, filled_on(where, (float)i), step, 0};
  RUN_TOGETHER(add_repeatedly, adders);
  for (int i = 0; i < 4; i++)
    assert_true(!adders[i].failures && is_filled(adders[i].total, 200 + i));
}

/* Everything from the client's creation to a launch, with the executable on disk. */
static kiln_status start_and_launch(kiln_error *err) {
  char flag[4096] = "--threads=1";
  if (serving.type) snprintf(flag, sizeof flag, "--pjrt-plugin=%s=%s", serving.type, plugin_file);
  const char *settings[] = {cache_dir_flag(), flag, "--threads=1", "--cache-read-only"};
  kiln_context_options options = {sizeof options, settings, .num_flags = COUNT_OF(settings)};
  kiln_context *c;
  TRY(kiln_context_create(&options, &c, err));
  kiln_device_id id = !is_on_cpu();
  kiln_program *p = NULL;
  kiln_tensor *t[4] = {0};
  const char *text = SUM_AND_DIFFERENCE("");
  kiln_status status = kiln_program_create(c, text, strlen(text), NULL, &p, err);
  for (int i = 0; i < 2 && !status; i++)
    status = kiln_tensor_create(c, id, f32x8, (float[8]){0}, &t[i], err);
  kiln_compile_options *donating = DONATING_HERE(0);
  donating->device = id;
  donating->path = KILN_PATH_PJRT;
  if (!status)
    status = kiln_run(p, donating, &(kiln_call){sizeof(kiln_call), t, 2, t + 2, 2, 0}, err);
  for (int i = 0; i < 4; i++) kiln_tensor_release(t[i]);
  kiln_program_release(p);
  kiln_context_release(c);
  return status;
}

TEST(running_out_of_memory_leaks_nothing) {
  spy.devices = 1;
  compile(parse(SUM_AND_DIFFERENCE("")), DONATING_HERE(0));
  release_everything();
  fail_each_allocation(start_and_launch);
}

#define SERVED(test) cmocka_unit_test_setup_teardown(test, set_up_server, tear_down_spy)

int main(int argc, char **argv) {
  static const server servers[] = {{"a plugin for the CPU", "CPU", false},
                                   {"a plugin for another type", "NPU", true},
                                   {"a plugin for the CPU that hides its memory", "CPU", true},
                                   {"kiln's own client", NULL, false}};
  const struct CMUnitTest tests[] = {
      SERVED(outputs_are_made_or_overwritten),
      SERVED(a_donated_input_becomes_its_alias),
      SERVED(an_alias_that_is_not_donated_is_left_alone),
      SERVED(an_input_donated_to_no_result_is_consumed),
      SERVED(a_refused_launch_consumes_nothing),
      SERVED(results_may_be_arguments_constants_and_each_other),
      SERVED(a_program_may_have_no_values_or_empty_ones),
      SERVED(a_program_may_have_very_many_values),
      SERVED(bools_and_narrow_integers_keep_their_meaning),
      SERVED(the_callers_floating_point_mode_does_not_reach_the_plugin),
      SERVED(results_are_row_major_and_any_function_may_be_the_entry),
      SERVED(the_callers_memory_may_have_any_alignment),
      SERVED(tensors_follow_a_change_of_path),
      SERVED(a_variable_keeps_its_value_across_changes_of_path),
      SERVED(a_background_compile_may_outlast_every_handle),
      SERVED(one_compile_serves_every_device_and_process),
      SERVED(threads_launch_together),
      SERVED(running_out_of_memory_leaks_nothing),
  };
  if (argc > 1) plugin_file = argv[1];
  if (argc > 1) cmocka_set_skip_filter("running_out_of_memory*");
  int failures = 0;
  for (size_t i = 0; i < (argc > 1 ? 2 : COUNT_OF(servers)); i++) {
    serving = servers[i];
    print_message("With %s\n", serving.name);
    failures += cmocka_run_group_tests_name(serving.name, tests, NULL, NULL);
  }
  return failures;
}
