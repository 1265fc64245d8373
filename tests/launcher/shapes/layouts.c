#include <stdio.h>

#include "tests/base/allocations.h"
#include "tests/launcher/shapes/programs.h"

#define USE_SHAPES(...)                                                                            \
  assert_ok(kiln_device_set_shape_functions(context, 0, (kiln_shape_functions[]){__VA_ARGS__},     \
                                            COUNT_OF(((kiln_shape_functions[]){__VA_ARGS__})),     \
                                            &err))

static const float *memory_of(const kiln_tensor *tensor) {
  void *data;
  assert_ok(kiln_tensor_device_pointer(tensor, &data, &err));
  return data;
}

/* scaled_rows of two rows, which is 2 4 6, 12 15 18. */
static kiln_tensor *run_two_rows(const kiln_compile_options *options, kiln_tensor *x,
                                 kiln_tensor *output) {
  kiln_tensor *out[] = {output};
  assert_ok(
      kiln_run(parse(scaled_rows), options, CALL(TENSORS(x, counting(F32(2), 2)), out), &err));
  assert_scaled(out[0], 2);
  return output ? output : adopt(out[0]);
}

static kiln_tensor *two_rows(void) {
  return counting(F32(2, 3), 1);
}

TEST(column_major_sets_the_order_in_memory) {
  USE_SHAPES(kiln_shapes_column_major());
  kiln_tensor *x = two_rows(), *product = run_two_rows(NULL, x, NULL);
  assert_memory_equal(memory_of(x), ((float[]){1, 4, 2, 5, 3, 6}), 6 * sizeof(float));
  assert_memory_equal(memory_of(product), ((float[]){2, 12, 4, 15, 6, 18}), 6 * sizeof(float));
  assert_int_equal(kiln_tensor_layout(product).order[0], 1);
  assert_int_equal(kiln_tensor_size(product), 6 * sizeof(float));
}

TEST(padded_fills_whole_lines) {
  USE_SHAPES(kiln_shapes_padded());
  kiln_tensor *x = two_rows(), *product = run_two_rows(NULL, x, NULL);
  assert_int_equal(kiln_tensor_layout(product).dims[1], 16);
  assert_true(memory_of(x)[16] == 4 && memory_of(product)[16 + 2] == 18);
  assert_true(element(counting((kiln_type){KILN_F32, 0, NULL}, 7), 0) == 7);
  assert_int_equal(kiln_tensor_size(counting(F32(0, 3), 0)), 0);
}

TEST(the_choice_enters_the_key_and_other_layouts_are_converted) {
  kiln_tensor *plain = two_rows();
  run_two_rows(NULL, plain, NULL);
  USE_SHAPES(kiln_shapes_column_major(), kiln_shapes_padded(), kiln_shapes_identity());
  const size_t second_row[] = {1, 16, 3};
  for (size_t i = 0; i < 3; i++) {
    kiln_compile_options *options = OPTIONS(.shape_function = i);
    assert_true(memory_of(run_two_rows(options, plain, NULL))[second_row[i]] == 12);
    run_two_rows(options, two_rows(), filled(F32(2, 3), 0));
    float mine[6];
    run_two_rows(options, two_rows(), wrap(F32(2, 3), mine));
    assert_true(mine[3] == 12);
  }
  assert_int_equal(COUNT(COMPILE), 3);
  kiln_executable *e;
  assert_refused(kiln_compile(parse(ADD_PROGRAM), OPTIONS(.shape_function = 3), &e, &err),
                 KILN_INVALID_ARGUMENT, "no shape function 3");
}

TEST(tensors_in_the_layout_are_used_where_they_lie) {
  USE_SHAPES(kiln_shapes_padded());
  kiln_tensor *x = two_rows();
  const float *place = memory_of(x);
  kiln_tensor *heir = run_two_rows(DONATING(0), x, NULL);
  assert_true(is_consumed(x) && memory_of(heir) == place);
  x = two_rows();
  place = memory_of(x);
  assert_ptr_equal(memory_of(run_two_rows(DONATING(0), x, x)), place);

  kiln_executable *e = compile(parse(ADD_PROGRAM), NULL);
  kiln_tensor *in[] = {filled(f32x8, 1), filled(f32x8, 2)}, *out[] = {filled(f32x8, 0)};
  assert_ok(kiln_launch(e, CALL(in, out), &err));
  int64_t before = allocations_made();
  assert_ok(kiln_launch(e, CALL(in, out), &err));
  assert_int_equal(allocations_made(), before);
  assert_true(is_filled(out[0], 3));
  assert_refused(kiln_launch(e, CALL(in, TENSORS(in[0])), &err), KILN_INVALID_ARGUMENT,
                 "share memory");
}

TEST(an_executable_keeps_its_layout_when_the_list_changes) {
  kiln_executable *plain = compile(parse(ADD_PROGRAM), DONATING(0));
  USE_SHAPES(kiln_shapes_padded());
  kiln_executable *padded = compile(parse(ADD_PROGRAM), NULL);
  kiln_tensor *x = filled(f32x8, 1), *y = filled(f32x8, 2), *out[] = {NULL};
  USE_SHAPES(kiln_shapes_identity());
  assert_ok(kiln_launch(padded, CALL(TENSORS(x, y), out), &err));
  assert_int_equal(kiln_tensor_layout(adopt(out[0])).dims[0], 16);
  out[0] = NULL;
  assert_ok(kiln_launch(plain, CALL(TENSORS(filled(f32x8, 5), y), out), &err));
  assert_true(is_filled(adopt(out[0]), 7));
}

TEST(every_mode_path_and_the_interpreter_take_laid_out_tensors) {
  USE_SHAPES(kiln_shapes_column_major());
  for (kiln_mode mode = KILN_MODE_LAUNCH; mode <= KILN_MODE_AUTO_JIT; mode++)
    for (kiln_path path = KILN_PATH_DIRECT; path <= KILN_PATH_PJRT; path++)
      assert_true(
          memory_of(run_two_rows(OPTIONS(.mode = mode, .path = path), two_rows(), NULL))[1] == 12);
  kiln_tensor *out[] = {NULL};
  assert_ok(kiln_interpret(parse(scaled_rows), CALL(TENSORS(two_rows(), counting(F32(2), 2)), out),
                           &err));
  assert_scaled(adopt(out[0]), 2);
}

/* A framework's own functions */

static kiln_layout_preference linear_results(void *state, kiln_type type, kiln_value_role role) {
  (void)state, (void)type;
  return role == KILN_ROLE_RESULT ? KILN_PREFER_LINEAR : KILN_PREFER_PADDED;
}

TEST(a_preference_steers_the_representation) {
  kiln_shape_functions functions = kiln_shapes_column_major();
  functions.prefer = linear_results;
  USE_SHAPES(functions);
  kiln_tensor *x = two_rows();
  assert_true(memory_of(x)[16] == 2);
  assert_true(memory_of(run_two_rows(DONATING(0), x, x))[1] == 4);
}

static kiln_status answer(void *state, kiln_type type, kiln_layout_preference preference,
                          kiln_layout *layout, kiln_error *err) {
  (void)type, (void)preference;
  if (!state) {
    snprintf(err->message, sizeof err->message, "no room");
    return KILN_UNSUPPORTED;
  }
  *layout = *(const kiln_layout *)state;
  return KILN_OK;
}

static kiln_status create_with(kiln_layout *layout, kiln_error *err) {
  kiln_shape_functions functions = {.represent = answer, .state = layout};
  TRY(kiln_device_set_shape_functions(context, 0, &functions, 1, err));
  kiln_tensor *tensor;
  TRY(kiln_tensor_create(context, 0, F32(2, 3, 2), (float[12]){[1] = 1, [2] = 2, [6] = 6}, &tensor,
                         err));
  const float *memory = memory_of(adopt(tensor));
  assert_true(memory[1] == 6 && memory[3] == 1 && memory[6] == 2 && element(tensor, 6) == 6);
  return KILN_OK;
}

TEST(any_order_will_do_but_wrong_answers_are_errors) {
  assert_ok(create_with(&(kiln_layout){{3, 3, 2}, {1, 2, 0}}, &err));
  assert_refused(create_with(&(kiln_layout){{2, 3, 2}, {0, 0, 1}}, &err), KILN_INVALID_ARGUMENT,
                 "each dimension once");
  assert_refused(create_with(&(kiln_layout){{2, 2, 2}, {0, 1, 2}}, &err), KILN_INVALID_ARGUMENT,
                 "dimension 1 has room for only 2");
  assert_refused(create_with(&(kiln_layout){{2, 3, INT64_MAX}, {0, 1, 2}}, &err),
                 KILN_INVALID_ARGUMENT, "the shape function, for f32[2,3,2]");
  assert_refused(create_with(NULL, &err), KILN_EXTERNAL, "no room");
  kiln_executable *e;
  assert_refused(kiln_compile(parse(ADD_PROGRAM), NULL, &e, &err), KILN_EXTERNAL, "no room");
  assert_refused(kiln_device_set_shape_functions(context, 0, &(kiln_shape_functions){0}, 1, &err),
                 KILN_INVALID_ARGUMENT, "represent is NULL");
  assert_refused(kiln_device_set_shape_functions(context, 0, NULL, 0, &err), KILN_INVALID_ARGUMENT,
                 "entry 0");
}

static kiln_status use_padded(kiln_context *c, kiln_error *err) {
  kiln_shape_functions padded = kiln_shapes_padded();
  return kiln_device_set_shape_functions(c, 0, &padded, 1, err);
}

static kiln_status attempt(kiln_error *err) {
  return run_scaled_rows_afresh(use_padded, DONATING(0), err);
}

TEST(memory_may_run_out_anywhere) {
  fail_each_allocation(attempt);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      WITH_CONTEXT(column_major_sets_the_order_in_memory),
      WITH_CONTEXT(padded_fills_whole_lines),
      WITH_CONTEXT(the_choice_enters_the_key_and_other_layouts_are_converted),
      WITH_CONTEXT(tensors_in_the_layout_are_used_where_they_lie),
      WITH_CONTEXT(an_executable_keeps_its_layout_when_the_list_changes),
      WITH_CONTEXT(every_mode_path_and_the_interpreter_take_laid_out_tensors),
      WITH_CONTEXT(a_preference_steers_the_representation),
      WITH_CONTEXT(any_order_will_do_but_wrong_answers_are_errors),
      cmocka_unit_test(memory_may_run_out_anywhere),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
