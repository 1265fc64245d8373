/* Programs with `?` dimensions, constant arguments and several platforms, through the API. */
#include "tests/base/allocations.h"
#include "tests/launcher/shapes/programs.h"

static kiln_status run_rows(const kiln_program *program, int64_t rows, int64_t scales,
                            kiln_error *err) {
  kiln_tensor *out[] = {NULL};
  TRY(kiln_run(program, NULL,
               CALL(TENSORS(counting(F32(rows, 3), 1), counting(F32(scales), 2)), out), err));
  assert_scaled(adopt(out[0]), rows);
  return KILN_OK;
}

TEST(each_signature_compiles_once) {
  kiln_program *program = parse(scaled_rows);
  assert_int_equal(kiln_program_argument(program, 0)->type.dims[0], KILN_DYNAMIC);
  for (int i = 0; i < 6; i++) assert_ok(run_rows(program, 2 + i % 2, 2 + i % 2, &err));
  assert_int_equal(COUNT(COMPILE), 2);

  USE_CONTEXT("--require-cached");
  assert_ok(run_rows(parse(scaled_rows), 3, 3, &err));
}

TEST(a_hit_with_its_outputs_allocates_nothing) {
  kiln_program *program = parse(scaled_rows);
  kiln_tensor *in[] = {counting(F32(4, 3), 1), counting(F32(4), 2)},
              *out[] = {filled(F32(4, 3), 0)};
  for (int i = 0; i < 2; i++) assert_ok(kiln_run(program, NULL, CALL(in, out), &err));
  int64_t before = allocations_made();
  assert_ok(kiln_run(program, NULL, CALL(in, out), &err));
  assert_int_equal(allocations_made(), before);
  assert_scaled(out[0], 4);
}

TEST(compiling_takes_types_and_donations) {
  kiln_program *program = parse(scaled_rows);
  kiln_executable *e;
  assert_refused(kiln_compile(program, NULL, &e, &err), KILN_INVALID_ARGUMENT,
                 "argument 0 (x): f32[?,3] has a `?`");
  kiln_compile_options *options = DONATING(0);
  options->argument_types = TYPES(F32(5, 3), F32(5));
  e = compile(program, options);
  kiln_tensor *x = counting(F32(5, 3), 1), *y = counting(F32(5), 2);
  assert_refused(kiln_launch(e, CALL(TENSORS(x, counting(F32(4), 2)), TENSORS(x)), &err),
                 KILN_INVALID_ARGUMENT, "expected f32[5], got f32[4]");
  assert_ok(kiln_launch(e, CALL(TENSORS(x, y), TENSORS(x)), &err));
  assert_scaled(x, 5);
}

TEST(the_interpreter_and_the_printer_see_the_refined_program) {
  kiln_program *program = parse(scaled_rows);
  kiln_tensor *out[] = {NULL};
  assert_ok(kiln_interpret(program, CALL(TENSORS(counting(F32(2, 3), 1), counting(F32(2), 2)), out),
                           &err));
  assert_scaled(adopt(out[0]), 2);
  char *text;
  assert_ok(kiln_emit(program, OPTIONS(.argument_types = TYPES(F32(7, 3), F32(7))), NULL, "ir",
                      &text, &err));
  assert_true(strstr(text, "7x3xf32") && !strchr(text, '?') && !strstr(text, "concatenate"));
  kiln_text_release(text);
}

TEST(wrong_shapes_are_refused) {
  kiln_program *program = parse(scaled_rows);
  assert_refused(run_rows(program, 2, 5, &err), KILN_FAILED_PRECONDITION,
                 "shape assertion failed: y has 5 rows, but 'b' = 2 {2} {x}");
  kiln_tensor *y = counting(F32(2), 0), *out[] = {NULL};
  assert_refused(kiln_run(program, NULL, CALL(TENSORS(counting(F32(2, 4), 0), y), out), &err),
                 KILN_INVALID_ARGUMENT, "argument 0 (x): expected f32[?,3], got f32[2,4]");
  assert_refused(kiln_run(program, NULL, CALL(TENSORS(y, y), out), &err), KILN_INVALID_ARGUMENT,
                 "expected f32[?,3], got f32[2]");
  assert_refused(kiln_run(program, NULL, CALL(TENSORS(NULL, y), out), &err), KILN_INVALID_ARGUMENT,
                 "got NULL");
  kiln_executable *e;
  assert_refused(
      kiln_compile(program, OPTIONS(.argument_types = TYPES(F32(-7, 3), F32(1))), &e, &err),
      KILN_INVALID_ARGUMENT, "argument 0");
  assert_refused(
      kiln_compile(parse(ADD_PROGRAM), OPTIONS(.argument_types = TYPES(f32x8, F32(9))), &e, &err),
      KILN_INVALID_ARGUMENT, "expected f32[8], got f32[9]");
}

/* Constant arguments */

static kiln_program *specialize(const kiln_program *program, const kiln_type *types,
                                kiln_tensor *const *constants) {
  kiln_program *out;
  assert_ok(kiln_program_specialize(
      program, &(kiln_specialization){sizeof(kiln_specialization), types, constants}, &out, &err));
  return out;
}

TEST(the_signature_covers_a_constants_bytes) {
  kiln_program *add = parse(ADD_PROGRAM);
  const float addends[] = {1, 2, 1};
  for (size_t i = 0; i < COUNT_OF(addends); i++) {
    kiln_program *program = specialize(add, NULL, TENSORS(filled(f32x8, addends[i]), NULL));
    assert_int_equal(kiln_program_num_arguments(program), 1);
    kiln_tensor *out[] = {NULL};
    assert_ok(kiln_run(program, NULL, CALL(TENSORS(filled(f32x8, 10)), out), &err));
    assert_true(is_filled(adopt(out[0]), 10 + addends[i]));
    kiln_program_release(program);
  }
  assert_int_equal(COUNT(COMPILE), 2);

  kiln_program *none;
  kiln_specialization wrong = {sizeof wrong, NULL, TENSORS(NULL, filled(F32(2), 0))};
  assert_refused(kiln_program_specialize(add, &wrong, &none, &err), KILN_INVALID_ARGUMENT,
                 "argument 1: expected f32[8], got f32[2]");
  assert_null(none);
}

TEST(a_constant_may_decide_a_shape) {
  kiln_program *range =
      parse("func.func @main(%n: tensor<1xi32>) -> tensor<?xf32> {\n"
            "  %0 = stablehlo.dynamic_iota %n, dim = 0 : (tensor<1xi32>) -> tensor<?xf32>\n"
            "  return %0 : tensor<?xf32>\n}");
  kiln_tensor *n = wrap((kiln_type){KILN_I32, 1, (int64_t[]){1}}, (int32_t[]){6}), *out[] = {NULL};
  assert_refused(kiln_run(range, NULL, CALL(TENSORS(n), out), &err), KILN_UNSUPPORTED,
                 "stablehlo.dynamic_iota: a shape here depends on data");
  kiln_program *program = specialize(range, NULL, TENSORS(n));
  assert_int_equal(kiln_program_result(program, 0)->type.dims[0], 6);
  assert_ok(kiln_run(program, NULL, &(kiln_call){sizeof(kiln_call), NULL, 0, out, 1, NULL}, &err));
  assert_true(element(adopt(out[0]), 5) == 5);
  kiln_program_release(program);
}

TEST(what_stays_open_is_refined_later) {
  kiln_program *program = specialize(parse(scaled_rows), NULL, TENSORS(NULL, counting(F32(4), 2)));
  assert_string_equal(kiln_program_argument(program, 0)->name, "x");
  kiln_tensor *out[] = {NULL};
  assert_refused(kiln_run(program, NULL, CALL(TENSORS(counting(F32(3, 3), 1)), out), &err),
                 KILN_FAILED_PRECONDITION, "y has 4 rows, but 'b' = 3");
  assert_ok(kiln_run(program, NULL, CALL(TENSORS(counting(F32(4, 3), 1)), out), &err));
  assert_scaled(adopt(out[0]), 4);
  kiln_program *typed = specialize(program, TYPES(F32(4, 3)), NULL);
  assert_int_equal(kiln_program_result(typed, 0)->type.dims[0], 4);
  kiln_program_release(typed);
  kiln_program_release(program);
}

/* Platforms */

#define ON_PLATFORMS(first, second)                                                                \
  "func.func @main(%p: tensor<i32> {jax.global_constant = \"_platform_index\"}, %x: " T8           \
  ") -> " T8 " {\n  %0 = \"stablehlo.case\"(%p) ({\n    %1 = " first                               \
  "\n    stablehlo.return %1 : " T8 "\n  }, {\n    %1 = " second "\n    stablehlo.return %1 : " T8 \
  "\n  }) : (tensor<i32>) -> " T8 "\n  return %0 : " T8 "\n}"
#define NEGATED "stablehlo.negate %x : " T8
#define DOUBLED "stablehlo.add %x, %x : " T8
#define ON_CUDA "stablehlo.custom_call @cu_threefry2x32_ffi(%x) : (" T8 ") -> " T8

static bool gives(const char *text, float expected) {
  kiln_tensor *out[] = {NULL};
  assert_ok(kiln_run(parse(text), NULL, CALL(TENSORS(filled(f32x8, 3)), out), &err));
  return is_filled(adopt(out[0]), expected);
}

static kiln_status create(const char *text, kiln_error *err) {
  kiln_program *program;
  return kiln_program_create(context, text, strlen(text), NULL, &program, err);
}

TEST(the_platform_is_found_where_the_branches_tell) {
  assert_true(gives(ON_PLATFORMS(ON_CUDA, NEGATED), -3));
  assert_true(gives(ON_PLATFORMS(DOUBLED, DOUBLED), 6));
  assert_refused(create(ON_PLATFORMS(DOUBLED, NEGATED), &err), KILN_INVALID_ARGUMENT,
                 "--platform-index");
}

TEST(the_cache_follows_the_platform_flag) {
  const char *text = ON_PLATFORMS(DOUBLED, NEGATED);
  USE_CONTEXT("--platform-index=0");
  assert_true(gives(text, 6));
  USE_CONTEXT("--platform-index=1");
  assert_true(gives(text, -3));
  USE_CONTEXT("--platform-index=2");
  assert_refused(create(text, &err), KILN_INVALID_ARGUMENT, "exported for 2 platforms");
  USE_CONTEXT("--platform-index=0", "--require-cached");
  assert_true(gives(text, 6));
}

static kiln_status attempt(kiln_error *err) {
  return run_scaled_rows_afresh(NULL, NULL, err);
}

TEST(memory_may_run_out_anywhere) {
  fail_each_allocation(attempt);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      WITH_CONTEXT(each_signature_compiles_once),
      WITH_CONTEXT(a_hit_with_its_outputs_allocates_nothing),
      WITH_CONTEXT(compiling_takes_types_and_donations),
      WITH_CONTEXT(the_interpreter_and_the_printer_see_the_refined_program),
      WITH_CONTEXT(wrong_shapes_are_refused),
      WITH_CONTEXT(the_signature_covers_a_constants_bytes),
      WITH_CONTEXT(a_constant_may_decide_a_shape),
      WITH_CONTEXT(what_stays_open_is_refined_later),
      WITH_CONTEXT(the_platform_is_found_where_the_branches_tell),
      WITH_CONTEXT(the_cache_follows_the_platform_flag),
      cmocka_unit_test(memory_may_run_out_anywhere),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
