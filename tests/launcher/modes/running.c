/* Launches of programs that are cut: they must behave as those of whole programs do. */
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

#include "tests/base/allocations.h"
#include "tests/launcher/modes/programs.h"

static struct {
  float logged[16];
  atomic_size_t count;
  const void *last_seen;
} host;

static float first_of(kiln_host_array array) {
  return (float)kiln_element_get(KILN_F32, array.data, 0).real;
}

static kiln_status twice(void *state, const kiln_host_call_info *call, kiln_error *err) {
  (void)state, (void)err;
  for (size_t i = 0; i < 8; i++)
    kiln_element_set(
        KILN_F32, call->results->data, i,
        (kiln_number){2 * kiln_element_get(KILN_F32, call->operands->data, i).real, 0});
  return KILN_OK;
}

static kiln_status log_first(void *state, const kiln_host_call_info *call, kiln_error *err) {
  (void)state, (void)err;
  host.last_seen = call->operands->data;
  host.logged[host.count++ % COUNT_OF(host.logged)] = first_of(*call->operands);
  return KILN_OK;
}

static kiln_status refuse(void *state, const kiln_host_call_info *call, kiln_error *err) {
  (void)state, (void)call;
  return FAIL(err, KILN_EXTERNAL, "not today");
}

static void serve(void) {
  host.count = 0;
  assert_ok(kiln_host_function_register(context, "twice", twice, NULL, &err));
  assert_ok(kiln_host_function_register(context, "log", log_first, NULL, &err));
  assert_ok(kiln_host_function_register(context, "refuse", refuse, NULL, &err));
}

#define DONATE(...)                                                                                \
  .donated = (size_t[]){__VA_ARGS__}, .num_donated = COUNT_OF(((size_t[]){__VA_ARGS__}))

/* 2 * (a + b) - a, in two clusters. */
#define SPLIT MAIN(OP("0", "add", "a", "b") PURE("1", "0") OP("2", "subtract", "1", "a"), "2")

/* Of a = 3 and b = 2. Launches `executable`, or else runs `text`. */
static void assert_gives(const char *text, const kiln_compile_options *options,
                         const kiln_executable *executable, float expected) {
  kiln_tensor *inputs[] = {filled(f32x8, 3), filled(f32x8, 2)}, *outputs[] = {NULL};
  assert_ok(executable ? kiln_launch(executable, CALL(inputs, outputs), &err)
                       : kiln_run(parse(text), options, CALL(inputs, outputs), &err));
  assert_true(is_filled(adopt(outputs[0]), expected));
  assert_int_equal(kiln_tensor_device(outputs[0]), 0);
  assert_true(is_filled(inputs[0], 3) && is_filled(inputs[1], 2));
}
#define assert_runs(text, expected) assert_gives(text, AUTO_JIT(), NULL, expected)
#define assert_launches(executable, expected) assert_gives(NULL, NULL, executable, expected)

TEST(clusters_are_compiled_once_and_described_together) {
  serve();
  const kiln_executable *e = compile(parse(SPLIT), AUTO_JIT());
  const kiln_executable_info *info = kiln_executable_describe(e);
  assert_string_equal(info->mode, "auto_jit");
  assert_string_equal(info->path, "direct");
  assert_string_equal(info->cache, "compiled");
  assert_true(info->clusters == 2 && info->kernels == 2 && info->compile_ms > 0);
  assert_launches(e, 7);
  assert_runs(SPLIT, 7);
  assert_true(COUNT(COMPILE) == 2 && COUNT(DIRECT_LAUNCH) == 4 && COUNT(FALLBACK) == 0);
  assert_string_equal(tier_of(SPLIT, AUTO_JIT()), "memory");
  USE_CONTEXT("--threads=1");
  assert_string_equal(tier_of(SPLIT, AUTO_JIT()), "disk");
}

TEST(the_disk_cache_can_be_filled_with_the_clusters) {
  kiln_executable_info info;
  assert_ok(kiln_cache_fill(parse(SPLIT), AUTO_JIT(), &info, sizeof info, &err));
  assert_true(info.clusters == 2 && !strcmp(info.cache, "compiled") && COUNT(LOAD) == 0);
  USE_CONTEXT("--require-cached");
  serve();
  assert_runs(SPLIT, 7);
}

TEST(one_cluster_shares_its_code_with_launch) {
  assert_string_equal(tier_of(ADD_PROGRAM, NULL), "compiled");
  assert_string_equal(tier_of(ADD_PROGRAM, AUTO_JIT()), "memory");
  assert_runs(ADD_PROGRAM, 5);
}

TEST(on_demand_compiles_like_ops_once) {
  const char *text =
      MAIN(LOOP("r", 3, "a", OP("y", "add", "x", "b") OP("z", "add", "y", "b"), "z"), "r#1");
  assert_gives(text, OPTIONS(.mode = KILN_MODE_ON_DEMAND), NULL, 15);
  assert_true(COUNT(COMPILE) == 3 && COUNT(DIRECT_LAUNCH) == 4 + 3 * 3);
}

TEST(without_a_cache_a_loop_still_compiles_each_cluster_once) {
  USE_CONTEXT("--no-cache");
  serve();
  for (size_t runs = 1; runs <= 2; runs++) {
    assert_runs(MAIN(LOOP("r", 3, "a", OP("y", "add", "x", "b") LOG("y"), "y"), "r#1"), 9);
    assert_int_equal(COUNT(COMPILE), 2 * runs);
  }
  assert_true(host.logged[0] == 5 && host.logged[1] == 7 && host.logged[2] == 9);
}

TEST(values_cross_between_devices_and_come_home) {
  assert_runs(
      MAIN(OP_ON("cpu:0", "0", "add", "a", "b") OP_ON("cpu:1", "1", "multiply", "0", "a"), "1"),
      15);
  assert_int_equal(COUNT(LOAD), 2);
}

TEST(results_may_be_arguments_constants_or_repeats) {
  serve();
  static const char *const texts[] = {MAIN2(LOG("a"), "a", "a"), MAIN2(SPLAT("k", 3.0), "k", "k"),
                                      MAIN2(OP("0", "maximum", "a", "b") LOG("0"), "0", "0")};
  for (size_t i = 0; i < 2 * COUNT_OF(texts); i++) {
    kiln_tensor *inputs[] = {filled(f32x8, 3), filled(f32x8, 2)};
    kiln_tensor *outputs[] = {i % 2 ? filled(f32x8, 0) : NULL, NULL};
    assert_ok(kiln_run(parse(texts[i / 2]), AUTO_JIT(), CALL(inputs, outputs), &err));
    assert_true(outputs[0] != outputs[1] && outputs[0] != inputs[0]);
    assert_true(is_filled(i % 2 ? outputs[0] : adopt(outputs[0]), 3));
    assert_true(is_filled(adopt(outputs[1]), 3));
  }
}

TEST(a_given_output_is_written_by_the_cluster_itself) {
  serve();
  float result[8];
  kiln_tensor *inputs[] = {filled(f32x8, 3), filled(f32x8, 2)}, *outputs[] = {wrap(f32x8, result)};
  const kiln_program *p = parse(MAIN(OP("0", "add", "a", "b") LOG("0"), "0"));
  assert_ok(kiln_run(p, AUTO_JIT(), CALL(inputs, outputs), &err));
  assert_true(host.last_seen == result && result[7] == 5);
}

TEST(a_donated_argument_is_updated_in_place_through_a_loop) {
  serve();
  float a[8] = {3};
  kiln_tensor *inputs[] = {wrap(f32x8, a), filled(f32x8, 2)}, *outputs[] = {inputs[0]};
  const kiln_program *p =
      parse(MAIN(LOOP("r", 3, "a", OP("y", "add", "x", "b") LOG("y"), "y"), "r#1"));
  assert_ok(kiln_run(p, AUTO_JIT(DONATE(0)), CALL(inputs, outputs), &err));
  assert_true(host.last_seen == a && a[0] == 9 && a[7] == 6);
}

TEST(a_donated_argument_is_not_overwritten_before_its_last_reader) {
  serve();
  float a[8] = {3};
  kiln_tensor *inputs[] = {wrap(f32x8, a), filled(f32x8, 2)}, *outputs[] = {NULL};
  const kiln_program *p = parse(MAIN(OP("0", "add", "a", "b") LOG("0") LOG("a"), "0"));
  assert_ok(kiln_run(p, AUTO_JIT(DONATE(0)), CALL(inputs, outputs), &err));
  assert_true(host.logged[0] == 5 && host.logged[1] == 3 && a[0] == 5);
  void *storage;
  assert_ok(kiln_tensor_device_pointer(adopt(outputs[0]), &storage, &err));
  assert_ptr_equal(storage, a);
  assert_refused(kiln_tensor_wait(inputs[0], &err), KILN_INVALID_ARGUMENT, "donated");
}

TEST(donated_arguments_may_change_places) {
  serve();
  kiln_tensor *both[] = {filled(f32x8, 3), filled(f32x8, 2)};
  const kiln_program *p = parse(MAIN2(OP("0", "add", "a", "a") LOG("0"), "b", "0"));
  assert_ok(kiln_run(p, AUTO_JIT(DONATE(0, 1)), CALL(both, both), &err));
  assert_true(is_filled(both[0], 2) && is_filled(both[1], 6));
}

TEST(a_refused_launch_has_no_effect_and_consumes_nothing) {
  serve();
  const char *text = MAIN(LOG("a") OP("0", "add", "a", "b") EFFECT("unknown", "0"), "0");
  kiln_tensor *inputs[] = {filled(f32x8, 3), filled(matrix, 2)}, *outputs[] = {NULL};
  assert_refused(kiln_run(parse(SPLIT), AUTO_JIT(DONATE(0)), CALL(inputs, outputs), &err),
                 KILN_INVALID_ARGUMENT, "argument 1: expected f32[8]");
  inputs[1] = inputs[0];
  assert_refused(kiln_run(parse(SPLIT), AUTO_JIT(DONATE(0)), CALL(inputs, outputs), &err),
                 KILN_INVALID_ARGUMENT, "share memory");
  inputs[1] = filled(f32x8, 2);
  assert_refused(kiln_run(parse(SPLIT), AUTO_JIT(DONATE(2)), CALL(inputs, outputs), &err),
                 KILN_INVALID_ARGUMENT, "cannot donate argument 2");
  assert_refused(kiln_run(parse(text), AUTO_JIT(DONATE(0)), CALL(inputs, outputs), &err),
                 KILN_UNSUPPORTED, "@unknown");
  assert_true(is_filled(inputs[0], 3) && !outputs[0] && !host.count);
}

TEST(a_missing_cluster_is_found_missing_before_any_effect) {
  USE_CONTEXT("--require-cached");
  serve();
  kiln_tensor *inputs[] = {filled(f32x8, 3), filled(f32x8, 2)}, *outputs[] = {NULL};
  const kiln_program *p = parse(MAIN(LOG("a") PURE("0", "a") OP("1", "add", "0", "b"), "1"));
  assert_refused(kiln_run(p, AUTO_JIT(DONATE(0)), CALL(inputs, outputs), &err), KILN_NOT_FOUND,
                 "--require-cached");
  assert_true(is_filled(inputs[0], 3) && !host.count);
}

typedef struct recursion {
  const kiln_program *program;
  kiln_compile_options options;
} recursion;

/* Passes on 0, and else gives what the program makes of its operand. */
static kiln_status recur(void *state, const kiln_host_call_info *call, kiln_error *err) {
  const recursion *r = state;
  memcpy(call->results->data, call->operands->data, 8 * sizeof(float));
  if (first_of(*call->operands) == 0) return KILN_OK;
  kiln_tensor *x, *y[] = {NULL};
  TRY(kiln_tensor_create(context, 0, f32x8, call->operands->data, &x, err));
  kiln_status status = kiln_run(r->program, &r->options, CALL(TENSORS(x, x), y), err);
  if (status == KILN_OK) status = kiln_tensor_read(*y, call->results->data, 8 * sizeof(float), err);
  kiln_tensor_release(x);
  kiln_tensor_release(*y);
  return status;
}

TEST(a_host_function_may_launch_its_own_program_while_the_cache_evicts) {
  static const char *const policies[] = {"--compile-policy=strict", "--compile-policy=lazy"};
  for (int way = 0; way < 12; way++) {
    USE_CONTEXT("--memory-cache-max-bytes=1", policies[way % 2]);
    recursion r = {parse(MAIN(SPLAT("k", 1.0) OP("0", "subtract", "a", "k") PURE("1", "0")
                                  OP("2", "add", "1", "b"),
                              "2")),
                   *OPTIONS(.mode = way / 4, .path = way & 2 ? KILN_PATH_PJRT : KILN_PATH_DIRECT)};
    assert_ok(kiln_host_function_register(context, "twice", recur, &r, &err));
    kiln_tensor *x = filled(f32x8, 12), *y[] = {NULL};
    assert_ok(kiln_run(r.program, &r.options, CALL(TENSORS(x, x), y), &err));
    assert_true(is_filled(adopt(*y), 12 * 13 / 2.0F));
  }
}

TEST(a_failing_host_function_ends_the_launch) {
  serve();
  kiln_tensor *inputs[] = {filled(f32x8, 3), filled(f32x8, 2)}, *outputs[] = {NULL};
  const kiln_program *p = parse(MAIN(OP("0", "add", "a", "b") EFFECT("refuse", "0") LOG("0"), "0"));
  assert_refused(kiln_run(p, AUTO_JIT(DONATE(0)), CALL(inputs, outputs), &err), KILN_EXTERNAL,
                 "not today");
  assert_refused(kiln_tensor_wait(inputs[0], &err), KILN_INVALID_ARGUMENT, "donated");
  assert_true(!outputs[0] && !host.count);
}

static void *cancel_once_started(void *cancellation) {
  while (!host.count) sched_yield();
  kiln_cancel(cancellation);
  return NULL;
}

static void assert_can_be_cancelled(const char *text, kiln_mode mode) {
  kiln_cancellation *cancellation;
  assert_ok(kiln_cancellation_create(&cancellation, &err));
  kiln_tensor *inputs[] = {filled(f32x8, 3), filled(f32x8, 2)}, *outputs[] = {NULL};
  kiln_call call = {sizeof call, inputs, 2, outputs, 1, cancellation};
  host.count = 0;
  pthread_t canceller;
  assert_int_equal(pthread_create(&canceller, NULL, cancel_once_started, cancellation), 0);
  assert_refused(kiln_run(parse(text), OPTIONS(.mode = mode), &call, &err), KILN_CANCELLED, "");
  pthread_join(canceller, NULL);
  assert_null(outputs[0]);
  kiln_cancellation_release(cancellation);
}

TEST(an_endless_loop_can_be_cancelled_compiled_or_not) {
  serve();
  assert_can_be_cancelled(MAIN(LOG("a") FOREVER(""), "w"), KILN_MODE_AUTO_JIT);
  assert_can_be_cancelled(MAIN(LOG("a") FOREVER(""), "w"), KILN_MODE_ON_DEMAND);
  assert_can_be_cancelled(MAIN(FOREVER(LOG("x")), "w"), KILN_MODE_AUTO_JIT);
}

/* a + b. Its other branch, which is never taken, sorts more elements than the compiler can. */
#define HUGE "tensor<2147483648xf32>"
#define UNCOMPILABLE                                                                               \
  "%s = stablehlo.slice %a [0:1] : (" T8 ") -> tensor<1xf32>\n"                                    \
  "%t = stablehlo.reshape %s : (tensor<1xf32>) -> tensor<f32>\n"                                   \
  "%p = stablehlo.is_finite %t : (tensor<f32>) -> tensor<i1>\n"                                    \
  "%r = \"stablehlo.if\"(%p) ({\n" OP(                                                             \
      "sum", "add", "a",                                                                           \
      "b") "stablehlo.return %sum : " T8                                                           \
           "\n}, {\n%h = stablehlo.broadcast_in_dim %t, dims = [] : (tensor<f32>) -> " HUGE "\n"   \
           "%o = \"stablehlo.sort\"(%h) ({\n^bb0(%x: tensor<f32>, %y: tensor<f32>):\n"             \
           "%lt = stablehlo.compare LT, %x, %y : (tensor<f32>, tensor<f32>) -> tensor<i1>\n"       \
           "stablehlo.return %lt : tensor<i1>\n}) {dimension = 0} : (" HUGE ") -> " HUGE "\n"      \
           "%e = stablehlo.slice %o [0:8] : (" HUGE ") -> " T8 "\n"                                \
           "stablehlo.return %e : " T8 "\n}) : (tensor<i1>) -> " T8 "\n"

TEST(a_cluster_that_cannot_be_compiled_is_interpreted_and_counted) {
  serve();
  const char *whole = MAIN(UNCOMPILABLE, "r");
  const char *part = MAIN(UNCOMPILABLE PURE("0", "r") OP("1", "add", "0", "b"), "1");
  kiln_executable *e;
  assert_refused(kiln_compile(parse(whole), NULL, &e, &err), KILN_UNSUPPORTED, "sort");
  assert_refused(kiln_compile(parse(part), AUTO_JIT(.path = KILN_PATH_DIRECT), &e, &err),
                 KILN_UNSUPPORTED, "sort");
  assert_runs(whole, 5);
  assert_launches(compile(parse(whole), AUTO_JIT()), 5);
  assert_runs(part, 12);
  assert_launches(compile(parse(part), AUTO_JIT()), 12);
  assert_true(COUNT(FALLBACK) == 4 && COUNT(DIRECT_LAUNCH) == 2);
}

/* The two clusters are of one family, whose first alone is compiled at once. */
TEST(under_a_lazy_policy_clusters_are_interpreted_until_they_recur) {
  USE_CONTEXT("--compile-policy=lazy");
  serve();
  const char *text = MAIN(SPLAT("k", 1.0) SPLAT("l", 2.0) OP("0", "add", "a", "k") PURE("1", "0")
                              OP("2", "add", "1", "l"),
                          "2");
  const kiln_executable *e = compile(parse(text), AUTO_JIT());
  assert_string_equal(kiln_executable_describe(e)->cache, "none");
  assert_int_equal(COUNT(COMPILE), 0);
  assert_launches(e, 10);
  assert_true(COUNT(COMPILE) == 1 && COUNT(FALLBACK) == 1);
  assert_launches(e, 10);
  assert_true(COUNT(COMPILE) == 2 && COUNT(FALLBACK) == 1);
}

TEST(under_an_async_policy_clusters_are_interpreted_until_they_are_ready) {
  USE_CONTEXT("--compile-policy=async");
  serve();
  const kiln_executable *e = compile(parse(SPLIT), AUTO_JIT());
  assert_launches(e, 7);
  assert_int_equal(COUNT(FALLBACK), 2);
  kiln_tensor *inputs[] = {filled(f32x8, 3), filled(f32x8, 2)}, *outputs[] = {filled(f32x8, 0)};
  for (uint64_t before = 0; before != COUNT(FALLBACK); sched_yield()) {
    before = COUNT(FALLBACK);
    assert_ok(kiln_launch(e, CALL(inputs, outputs), &err));
    assert_true(is_filled(outputs[0], 7));
  }
}

TEST(each_launch_follows_the_rollout_of_its_mode_and_its_clusters_devices) {
  serve();
  const kiln_executable *e = compile(
      parse(MAIN(OP_ON("cpu:0", "0", "add", "a", "b") OP_ON("cpu:1", "1", "multiply", "0", "a"),
                 "1")),
      AUTO_JIT());
  static const struct {
    const char *setting;
    uint64_t pjrt_launches;
  } steps[] = {{"--pjrt-allow-launch=CPU", 0},
               {"--pjrt-allow-auto-jit=CPU:1", 1},
               {"--pjrt-allow-auto-jit=CPU", 3},
               {"--pjrt-deny=CPU", 3}};
  for (size_t i = 0; i < COUNT_OF(steps); i++) {
    assert_ok(kiln_rollout_update(context, &steps[i].setting, 1, &err));
    assert_launches(e, 15);
    assert_int_equal(COUNT(PJRT_LAUNCH), steps[i].pjrt_launches);
    assert_int_equal(COUNT(PJRT_LAUNCH) + COUNT(DIRECT_LAUNCH), 2 * (i + 1));
  }
}

typedef struct worker {
  const kiln_program *program;
  kiln_tensor *const *inputs;
  bool is_right;
} worker;

static void *run_often(void *state) {
  worker *w = state;
  w->is_right = true;
  for (int i = 0; i < 200; i++) {
    kiln_tensor *output = NULL;
    kiln_call call = {sizeof call, w->inputs, 2, &output, .num_outputs = 1};
    w->is_right &= kiln_run(w->program, AUTO_JIT(), &call, NULL) == KILN_OK && is_filled(output, 7);
    kiln_tensor_release(output);
  }
  return NULL;
}

TEST(threads_share_a_cut_and_its_inputs) {
  serve();
  kiln_tensor *inputs[] = {filled(f32x8, 3), filled(f32x8, 2)};
  worker workers[4];
  pthread_t threads[4];
  for (size_t i = 0; i < 4; i++) {
    workers[i] = (worker){parse(SPLIT), inputs, false};
    assert_int_equal(pthread_create(&threads[i], NULL, run_often, &workers[i]), 0);
  }
  for (size_t i = 0; i < 4; i++) {
    pthread_join(threads[i], NULL);
    assert_true(workers[i].is_right);
  }
  assert_int_equal(COUNT(COMPILE), 2);
}

/* With no fuel nothing is compiled, so that the attempts stay few and quick. */
static kiln_status cut_and_run(kiln_error *err) {
  static const char text[] =
      MAIN2(LOOP("r", 2, "a", "%y = func.call @f(%x) : (" T8 ") -> " T8 "\n", "y"), "r#1",
            "b") "func.func private @f(%x: " T8 ") -> " T8
                 " {\n" OP_ON("cpu:1", "0", "add", "x", "x") PURE("1", "0") "return %1 : " T8 "\n}";
  const char *settings[] = {"--no-disk-cache", "--threads=1", "--cpu-device-count=2",
                            "--clustering-fuel=0"};
  kiln_context_options options = {.struct_size = sizeof options, .flags = settings, .num_flags = 4};
  kiln_context *own = NULL;
  kiln_program *p = NULL;
  kiln_tensor *inputs[2] = {0}, *outputs[2] = {0};
  float a[8] = {1}, b[8] = {2};
  kiln_status status = kiln_context_create(&options, &own, err);
  if (!status) status = kiln_host_function_register(own, "twice", twice, NULL, err);
  if (!status) status = kiln_program_create(own, text, sizeof text - 1, NULL, &p, err);
  if (!status) status = kiln_tensor_wrap(own, 0, f32x8, a, &inputs[0], err);
  if (!status) status = kiln_tensor_wrap(own, 0, f32x8, b, &inputs[1], err);
  if (!status) status = kiln_run(p, AUTO_JIT(DONATE(0)), CALL(inputs, outputs), err);
  assert_true(status ? !outputs[0] && !outputs[1] : a[0] == 16);
  for (size_t i = 0; i < 2; i++) {
    kiln_tensor_release(inputs[i]);
    kiln_tensor_release(outputs[i]);
  }
  kiln_program_release(p);
  kiln_context_release(own);
  return status;
}

TEST(running_out_of_memory_leaks_nothing) {
  fail_each_allocation(cut_and_run);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      WITH_CONTEXT(clusters_are_compiled_once_and_described_together),
      WITH_CONTEXT(the_disk_cache_can_be_filled_with_the_clusters),
      WITH_CONTEXT(one_cluster_shares_its_code_with_launch),
      WITH_CONTEXT(on_demand_compiles_like_ops_once),
      WITH_CONTEXT(without_a_cache_a_loop_still_compiles_each_cluster_once),
      WITH_CONTEXT(values_cross_between_devices_and_come_home),
      WITH_CONTEXT(results_may_be_arguments_constants_or_repeats),
      WITH_CONTEXT(a_given_output_is_written_by_the_cluster_itself),
      WITH_CONTEXT(a_donated_argument_is_updated_in_place_through_a_loop),
      WITH_CONTEXT(a_donated_argument_is_not_overwritten_before_its_last_reader),
      WITH_CONTEXT(donated_arguments_may_change_places),
      WITH_CONTEXT(a_refused_launch_has_no_effect_and_consumes_nothing),
      WITH_CONTEXT(a_missing_cluster_is_found_missing_before_any_effect),
      WITH_CONTEXT(a_host_function_may_launch_its_own_program_while_the_cache_evicts),
      WITH_CONTEXT(a_failing_host_function_ends_the_launch),
      WITH_CONTEXT(an_endless_loop_can_be_cancelled_compiled_or_not),
      WITH_CONTEXT(a_cluster_that_cannot_be_compiled_is_interpreted_and_counted),
      WITH_CONTEXT(under_a_lazy_policy_clusters_are_interpreted_until_they_recur),
      WITH_CONTEXT(under_an_async_policy_clusters_are_interpreted_until_they_are_ready),
      WITH_CONTEXT(each_launch_follows_the_rollout_of_its_mode_and_its_clusters_devices),
      WITH_CONTEXT(threads_share_a_cut_and_its_inputs),
      WITH_CONTEXT(running_out_of_memory_leaks_nothing),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
