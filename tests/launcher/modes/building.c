/* Ops without text: the builder, and one op at a time. */
#include "tests/base/allocations.h"
#include "tests/launcher/modes/programs.h"

#define DESCRIBE(...) (&(kiln_op){sizeof(kiln_op), .name = __VA_ARGS__})
#define GIVING(type) .result_types = &(type), .num_result_types = 1
#define REGIONS(...)                                                                               \
  .regions = (const kiln_program *[]){__VA_ARGS__},                                                \
  .num_regions = COUNT_OF(((const kiln_program *[]){__VA_ARGS__}))
#define VALUES(...)                                                                                \
  (const kiln_value *[]){__VA_ARGS__}, COUNT_OF(((const kiln_value *[]){__VA_ARGS__}))
#define ONE(...) CALL(TENSORS(__VA_ARGS__), output)

static const kiln_type f32 = {KILN_F32, 0, NULL}, i32 = {KILN_I32, 0, NULL};
static const kiln_type f32x2x4 = {KILN_F32, 2, (const int64_t[]){2, 4}};

static kiln_tensor *output[1];

static kiln_tensor *take_output(void) {
  kiln_tensor *taken = adopt(output[0]);
  output[0] = NULL;
  return taken;
}

static void assert_output(const float *expected, size_t count) {
  float got[8];
  assert_ok(kiln_tensor_read(take_output(), got, count * sizeof *got, &err));
  assert_memory_equal(got, expected, count * sizeof *got);
}
#define ELEMENTS(...) (const float[]){__VA_ARGS__}, COUNT_OF(((const float[]){__VA_ARGS__}))

static kiln_tensor *counting(kiln_type type) {
  static float numbers[] = {1, 2, 3, 4, 5, 6, 7, 8};
  return wrap(type, numbers);
}

static kiln_tensor *moved(const kiln_tensor *tensor, kiln_device_id device) {
  kiln_tensor *copy;
  assert_ok(kiln_tensor_copy(tensor, device, &copy, &err));
  return adopt(copy);
}

#define assert_op(op, ...) assert_ok(kiln_run_op(context, op, NULL, ONE(__VA_ARGS__), &err))

/* One op at a time */

TEST(an_op_is_cached_by_name_attributes_and_types) {
  kiln_tensor *x = counting(f32x2x4), *three = filled(f32x8, 3);
  for (int round = 0; round < 2; round++) {
    assert_op(DESCRIBE("add"), three, three);
    assert_true(is_filled(take_output(), 6));
    assert_op(DESCRIBE("stablehlo.add"), x, x);
    assert_output(ELEMENTS(2, 4, 6, 8, 10, 12, 14, 16));
    assert_op(DESCRIBE("reverse", "dimensions = array<i64: 0>"), x);
    assert_output(ELEMENTS(5, 6, 7, 8, 1, 2, 3, 4));
    assert_op(DESCRIBE("reverse", "{dimensions = array<i64: 1>}"), x);
    assert_output(ELEMENTS(4, 3, 2, 1, 8, 7, 6, 5));
    assert_op(DESCRIBE("reshape", GIVING(f32x8)), x);
    assert_int_equal(kiln_tensor_type(take_output()).rank, 1);
    assert_op(DESCRIBE("reshape", GIVING(f32x2x4)), x);
    assert_int_equal(kiln_tensor_type(take_output()).rank, 2);
    assert_int_equal(COUNT(COMPILE), 6);
  }
}

TEST(a_hit_with_its_output_allocates_nothing) {
  kiln_tensor *inputs[] = {filled(f32x8, 3), filled(f32x8, 2)}, *outputs[] = {filled(f32x8, 0)};
  assert_ok(kiln_run_op(context, DESCRIBE("add"), NULL, CALL(inputs, outputs), &err));
  int64_t before = allocations_made();
  assert_ok(kiln_run_op(context, DESCRIBE("add"), NULL, CALL(inputs, outputs), &err));
  assert_int_equal(allocations_made(), before);
}

TEST(an_op_may_work_in_place_have_no_operands_or_be_decomposed) {
  kiln_tensor *both[] = {filled(f32x8, 3)};
  assert_ok(kiln_run_op(context, DESCRIBE("negate"), DONATING(0), CALL(both, both), &err));
  assert_true(is_filled(both[0], -3));
  kiln_call none = {sizeof none, .outputs = output, .num_outputs = 1};
  assert_ok(
      kiln_run_op(context, DESCRIBE("constant", "value = dense<4.0> : " T8), NULL, &none, &err));
  assert_true(is_filled(take_output(), 4));
  assert_op(DESCRIBE("chlo.broadcast_add"), counting(f32x8), filled(f32, 10));
  assert_output(ELEMENTS(11, 12, 13, 14, 15, 16, 17, 18));
}

#define COMPARING(direction)                                                                       \
  "func.func @main(%x: tensor<f32>, %y: tensor<f32>) -> tensor<i1> {\n"                            \
  "%0 = stablehlo.compare " direction ", %x, %y : (tensor<f32>, tensor<f32>) -> tensor<i1>\n"      \
  "return %0 : tensor<i1>\n}"

TEST(a_region_is_a_combiner_or_a_program) {
  kiln_tensor *x = counting(f32x2x4), *zero = filled(f32, 0);
  assert_op(DESCRIBE("reduce", "dimensions = array<i64: 1>", .combiner = "add"), x, zero);
  assert_output(ELEMENTS(10, 26));
  assert_op(DESCRIBE("reduce", "dimensions = array<i64: 1>", .combiner = "maximum"), x, zero);
  assert_output(ELEMENTS(4, 8));
  assert_op(DESCRIBE("sort", "dimension = 1", REGIONS(parse(COMPARING("GT")))), x);
  assert_output(ELEMENTS(4, 3, 2, 1, 8, 7, 6, 5));
  assert_op(DESCRIBE("sort", "dimension = 1", REGIONS(parse(COMPARING("LT")))), x);
  assert_output(ELEMENTS(1, 2, 3, 4, 5, 6, 7, 8));
}

TEST(branches_and_callees_take_the_operands) {
  const kiln_program *sum = parse(ADD_PROGRAM),
                     *product = parse(MAIN(OP("0", "multiply", "a", "b"), "0"));
  kiln_tensor *three = filled(f32x8, 3), *two = filled(f32x8, 2);
  for (int32_t index = 0; index < 2; index++) {
    assert_op(DESCRIBE("case", REGIONS(sum, product)), wrap(i32, &index), three, two);
    assert_true(is_filled(take_output(), index ? 6 : 5));
  }
  assert_int_equal(COUNT(COMPILE), 1);
  assert_op(DESCRIBE("call", REGIONS(product)), three, two);
  assert_true(is_filled(take_output(), 6));
}

static kiln_status fill_with_level(void *state, const kiln_host_call_info *call, kiln_error *err) {
  (void)state, (void)err;
  kiln_number level = {!strcmp(kiln_host_call_attribute(call, "level"), "high"), 0};
  kiln_element_set(KILN_F32, call->results->data, 0, level);
  return KILN_OK;
}

TEST(an_op_may_be_a_host_call) {
  assert_ok(kiln_host_function_register(context, "gauge", fill_with_level, NULL, &err));
  assert_op(DESCRIBE("custom_call", "call_target_name = \"gauge\", level = \"high\"", GIVING(f32)),
            filled(f32x8, 0));
  assert_output(ELEMENTS(1));
}

TEST(an_op_runs_where_its_inputs_are_or_where_it_is_told) {
  kiln_tensor *here = filled(f32x8, 3), *there = moved(here, 1);
  assert_op(DESCRIBE("add"), there, there);
  assert_int_equal(kiln_tensor_device(take_output()), 1);
  assert_ok(kiln_run_op(context, DESCRIBE("add"), ON_DEVICE(0), ONE(here, there), &err));
  assert_true(kiln_tensor_device(output[0]) == 0 && is_filled(take_output(), 6));
  assert_refused(kiln_run_op(context, DESCRIBE("add"), NULL, ONE(here, there), &err),
                 KILN_INVALID_ARGUMENT, "no one device serves both");
  assert_refused(kiln_run_op(context, DESCRIBE("add"), DONATING(1), ONE(here, there), &err),
                 KILN_INVALID_ARGUMENT, "expected a tensor on");
}

TEST(an_input_on_a_parallel_device_draws_the_op_there) {
  kiln_parallel_options options = {sizeof options, (kiln_device_id[]){0, 1}, .num_components = 2};
  kiln_device_id parallel;
  assert_ok(kiln_parallel_device_create(context, "/device:PARALLEL:0", &options, &parallel, &err));
  kiln_tensor *packed, *parts[] = {filled(f32x8, 1), moved(filled(f32x8, 2), 1)};
  assert_ok(kiln_tensor_pack(parallel, parts, 2, &packed, &err));
  assert_ok(kiln_run_op(context, DESCRIBE("add"), ON_DEVICE(0),
                        ONE(filled(f32x8, 10), adopt(packed)), &err));
  assert_ok(kiln_tensor_unpack(take_output(), parts, 2, &err));
  assert_true(is_filled(adopt(parts[0]), 11) && is_filled(adopt(parts[1]), 12));
  const char *everyone = "replica_groups = dense<[[0, 1]]> : tensor<1x2xi64>";
  assert_op(DESCRIBE("all_reduce", everyone, .combiner = "add"), packed);
  assert_true(is_filled(take_output(), 3));
}

TEST(an_op_follows_the_rollout_of_on_demand) {
  static const char *const settings[] = {"--pjrt-allow-launch=CPU", "--pjrt-allow-on-demand=CPU"};
  for (size_t i = 0; i < COUNT_OF(settings); i++) {
    assert_ok(kiln_rollout_update(context, &settings[i], 1, &err));
    assert_op(DESCRIBE("negate"), filled(f32x8, 3));
    assert_true(is_filled(take_output(), -3));
    assert_true(COUNT(DIRECT_LAUNCH) == 1 && COUNT(PJRT_LAUNCH) == i);
  }
}

TEST(wrong_ops_are_refused) {
  kiln_tensor *x = filled(f32x8, 3);
#define assert_op_refused(op, status, words, ...)                                                  \
  assert_refused(kiln_run_op(context, op, NULL, ONE(__VA_ARGS__), &err), status, words)
  assert_op_refused(NULL, KILN_INVALID_ARGUMENT, "op is NULL", x);
  assert_op_refused(DESCRIBE(NULL), KILN_INVALID_ARGUMENT, "name is NULL", x);
  assert_op_refused(DESCRIBE("negat"), KILN_INVALID_ARGUMENT, "did you mean 'negate'?", x);
  assert_op_refused(DESCRIBE("add"), KILN_INVALID_ARGUMENT, "input 1 is NULL", x, NULL);
  assert_op_refused(DESCRIBE("add"), KILN_INVALID_PROGRAM, "stablehlo.add", x);
  assert_op_refused(DESCRIBE("add"), KILN_INVALID_PROGRAM, "f32[2,4]", x, counting(f32x2x4));
  assert_op_refused(DESCRIBE("reshape"), KILN_INVALID_PROGRAM, "stablehlo.reshape", x);
  assert_op_refused(DESCRIBE("reverse", "dimensions = ]"), KILN_INVALID_PROGRAM, "expected", x);
  assert_op_refused(DESCRIBE("negate", .combiner = "add"), KILN_INVALID_PROGRAM, "region", x);
  assert_op_refused(DESCRIBE("call"), KILN_INVALID_ARGUMENT, "func.call", x);
  assert_op_refused(DESCRIBE("case", REGIONS(parse(ADD_PROGRAM))), KILN_INVALID_PROGRAM,
                    "a branch takes 2 arguments", filled(i32, 0), x);
  assert_op_refused(DESCRIBE("top_k", "k = 2"), KILN_INVALID_ARGUMENT, "2 results", x);
  const kiln_program *foreign = parse(COMPARING("LT"));
  USE_CONTEXT("--threads=1");
  assert_op_refused(DESCRIBE("negate"), KILN_INVALID_ARGUMENT, "another context", x);
  assert_op_refused(DESCRIBE("sort", REGIONS(foreign)), KILN_INVALID_ARGUMENT, "another context",
                    filled(f32x8, 3));
}

/* The builder */

static kiln_builder *begin(void) {
  kiln_builder *b;
  assert_ok(kiln_builder_create(context, &b, &err));
  return b;
}

static kiln_program *finish(kiln_builder *b, const kiln_value *const *results, size_t count) {
  kiln_program *program;
  assert_ok(kiln_builder_finish(b, results, NULL, count, &program, &err));
  kiln_builder_release(b);
  return program;
}

TEST(a_built_program_is_the_same_as_its_text) {
  kiln_builder *b = begin();
  const kiln_value *x = kiln_build_argument(b, f32x8, "x"),
                   *y = kiln_build_argument(b, f32x8, NULL);
  const kiln_value *sum = kiln_build_op(b, DESCRIBE("add"), VALUES(x, y));
  kiln_program *program;
  assert_ok(kiln_builder_finish(b, &sum, (const char *[]){"sum"}, 1, &program, &err));
  assert_string_equal(kiln_program_argument(program, 0)->name, "x");
  assert_string_equal(kiln_program_result(program, 0)->name, "sum");
  compile(program, NULL);
  assert_string_equal(tier_of(ADD_PROGRAM, NULL), "memory");
  kiln_program_release(program);
  release_everything();
  assert_int_equal(kiln_value_type(sum).dims[0], 8);
  assert_null(kiln_build_argument(b, f32x8, NULL));
  assert_refused(kiln_builder_finish(b, &sum, NULL, 1, &program, &err), KILN_FAILED_PRECONDITION,
                 "has finished");
  kiln_builder_release(b);
}

/* A region of a loop whose state is a count and a vector. */
static kiln_program *loop_region(bool is_body) {
  kiln_builder *b = begin();
  const kiln_value *i = kiln_build_argument(b, i32, NULL), *x = kiln_build_argument(b, f32x8, NULL);
  const kiln_value *k = kiln_build_constant(b, i32, &(int32_t){is_body ? 1 : 3});
  if (is_body)
    return finish(b, VALUES(kiln_build_op(b, DESCRIBE("add"), VALUES(i, k)),
                            kiln_build_op(b, DESCRIBE("add"), VALUES(x, x))));
  const char *less = "comparison_direction = #stablehlo<comparison_direction LT>";
  return finish(b, VALUES(kiln_build_op(b, DESCRIBE("compare", less), VALUES(i, k))));
}

TEST(a_built_loop_outlives_the_programs_of_its_regions) {
  kiln_program *condition = loop_region(false), *body = loop_region(true);
  kiln_builder *b = begin();
  const kiln_value *zero = kiln_build_constant(b, i32, &(int32_t){0});
  const kiln_value *count = kiln_build_op(b, DESCRIBE("while", REGIONS(condition, body)),
                                          VALUES(zero, kiln_build_argument(b, f32x8, NULL)));
  kiln_program_release(condition);
  kiln_program_release(body);
  assert_null(kiln_value_next(kiln_value_next(count)));
  kiln_program *program = finish(b, VALUES(kiln_value_next(count)));
  for (kiln_mode mode = KILN_MODE_LAUNCH; mode <= KILN_MODE_AUTO_JIT; mode++) {
    assert_ok(kiln_run(program, OPTIONS(.mode = mode), ONE(filled(f32x8, 3)), &err));
    assert_true(is_filled(take_output(), 24));
  }
  kiln_program_release(program);
}

TEST(a_built_program_may_have_open_dimensions_and_devices) {
  kiln_builder *b = begin();
  const kiln_value *x =
      kiln_build_argument(b, (kiln_type){KILN_F32, 1, (int64_t[]){KILN_DYNAMIC}}, NULL);
  kiln_program *program =
      finish(b, VALUES(kiln_build_op(b, DESCRIBE("negate", "device = \"cpu:1\""), VALUES(x))));
  assert_ok(kiln_run(program, AUTO_JIT(), ONE(filled(f32x8, 3)), &err));
  assert_true(is_filled(take_output(), -3));
  char *text;
  assert_ok(kiln_emit(program, AUTO_JIT(.argument_types = &f32x8), NULL, "clusters", &text, &err));
  assert_non_null(strstr(text, "CPU:1"));
  kiln_text_release(text);
  kiln_program_release(program);
}

static void assert_failed(kiln_builder *b, kiln_status status, const char *words) {
  assert_null(kiln_build_argument(b, f32, NULL));
  kiln_program *program;
  assert_refused(kiln_builder_finish(b, NULL, NULL, 0, &program, &err), status, words);
  assert_null(program);
  kiln_builder_release(b);
}

TEST(the_first_failure_sticks) {
  kiln_builder *b = begin(), *other = begin();
  const kiln_value *x = kiln_build_argument(b, f32x8, NULL), *y = kiln_build_argument(b, f32, NULL);
  assert_null(kiln_build_op(other, DESCRIBE("negate"), VALUES(x)));
  assert_failed(other, KILN_INVALID_ARGUMENT, "op 0: operand 0 belongs to another builder");
  x = kiln_build_op(b, DESCRIBE("negate"), VALUES(x));
  x = kiln_build_op(b, DESCRIBE("add"), VALUES(x, y));
  assert_null(kiln_build_op(b, DESCRIBE("negate"), VALUES(x)));
  assert_failed(b, KILN_INVALID_PROGRAM, "op 1: stablehlo.add");

  kiln_build_constant(b = begin(), f32, NULL);
  assert_failed(b, KILN_INVALID_ARGUMENT, "data is NULL");
  kiln_build_argument(b = begin(), (kiln_type){KILN_F32, 1, (int64_t[]){-5}}, NULL);
  assert_failed(b, KILN_INVALID_ARGUMENT, "-5");
  kiln_build_op(b = begin(), DESCRIBE("negate"), NULL, 1);
  assert_failed(b, KILN_INVALID_ARGUMENT, "operand 0 is NULL");
  assert_null(kiln_build_op(NULL, DESCRIBE("negate"), NULL, 0));
}

static kiln_status build_sum(kiln_error *err) {
  kiln_builder *b;
  TRY(kiln_builder_create(context, &b, err));
  const kiln_value *x =
      kiln_build_op(b, DESCRIBE("sinh"), VALUES(kiln_build_argument(b, f32x8, "x")));
  x = kiln_build_op(b, DESCRIBE("reduce", "dimensions = array<i64: 0>", .combiner = "add"),
                    VALUES(x, kiln_build_constant(b, f32, &(float){0})));
  kiln_program *program;
  kiln_status status = kiln_builder_finish(b, &x, NULL, 1, &program, err);
  kiln_program_release(program);
  kiln_builder_release(b);
  return status;
}

TEST(running_out_of_memory_leaks_nothing) {
  fail_each_allocation(build_sum);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      WITH_CONTEXT(an_op_is_cached_by_name_attributes_and_types),
      WITH_CONTEXT(a_hit_with_its_output_allocates_nothing),
      WITH_CONTEXT(an_op_may_work_in_place_have_no_operands_or_be_decomposed),
      WITH_CONTEXT(a_region_is_a_combiner_or_a_program),
      WITH_CONTEXT(branches_and_callees_take_the_operands),
      WITH_CONTEXT(an_op_may_be_a_host_call),
      WITH_CONTEXT(an_op_runs_where_its_inputs_are_or_where_it_is_told),
      WITH_CONTEXT(an_input_on_a_parallel_device_draws_the_op_there),
      WITH_CONTEXT(an_op_follows_the_rollout_of_on_demand),
      WITH_CONTEXT(wrong_ops_are_refused),
      WITH_CONTEXT(a_built_program_is_the_same_as_its_text),
      WITH_CONTEXT(a_built_loop_outlives_the_programs_of_its_regions),
      WITH_CONTEXT(a_built_program_may_have_open_dimensions_and_devices),
      WITH_CONTEXT(the_first_failure_sticks),
      WITH_CONTEXT(running_out_of_memory_leaks_nothing),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
