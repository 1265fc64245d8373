#include "tests/base/allocations.h"
#include "tests/launcher/shapes/programs.h"

static const kiln_bucket by_name = {.name = "b"}, by_place = {.argument = 1, .dimension = 0};
#define BUCKETED(bucket, ...) OPTIONS(.buckets = &(bucket), .num_buckets = 1, __VA_ARGS__)

static kiln_status run_rows(const kiln_program *program, const kiln_compile_options *options,
                            int64_t rows, kiln_error *err) {
  float data[3 * 101 + 1];
  for (size_t i = 0; i < COUNT_OF(data); i++) data[i] = (float)(i + 1);
  kiln_tensor *in[2], *out[] = {NULL};
  TRY(kiln_tensor_wrap(context, 0, F32(rows, 3), data, &in[0], err));
  TRY(kiln_tensor_wrap(context, 0, F32(rows), data + 1, &in[1], err));
  kiln_status status = kiln_run(program, options, CALL(in, out), err);
  if (status == KILN_OK) assert_scaled(out[0], rows);
  kiln_tensor_release(in[0]);
  kiln_tensor_release(in[1]);
  kiln_tensor_release(out[0]);
  return status;
}

TEST(sizes_1_to_100_cost_8_compiles) {
  kiln_program *program = parse(scaled_rows);
  for (int rows = 1; rows <= 100; rows++)
    assert_ok(run_rows(program, BUCKETED(by_name), rows, &err));
  assert_ok(run_rows(program, BUCKETED(by_place), 37, &err));
  assert_int_equal(COUNT(COMPILE), 8);
  /* Its bucket is compiled, and that of 100 was past the bound. */
  assert_refused(run_rows(program, BUCKETED(by_name), 101, &err), KILN_FAILED_PRECONDITION,
                 "101 is over 100");
  assert_ok(run_rows(program, BUCKETED(by_name), 0, &err));
}

TEST(an_executable_takes_the_true_sizes) {
  kiln_compile_options *options = BUCKETED(by_name, .argument_types = TYPES(F32(5, 3), F32(5)),
                                           .donated = (size_t[]){0}, .num_donated = 1);
  kiln_executable *e = compile(parse(scaled_rows), options);
  kiln_tensor *x = counting(F32(5, 3), 1), *y = counting(F32(5), 2), *out[] = {NULL};
  assert_refused(kiln_launch(e, CALL(TENSORS(x, counting(F32(8), 2)), out), &err),
                 KILN_INVALID_ARGUMENT, "expected f32[5], got f32[8]");
  assert_ok(kiln_launch(e, CALL(TENSORS(x, y), out), &err));
  assert_scaled(adopt(out[0]), 5);
  assert_true(is_consumed(x) && !is_consumed(y));
  assert_int_equal(kiln_tensor_layout(out[0]).dims[0], 5);

  float mine[15];
  for (int i = 0; i < 15; i++) mine[i] = (float)(i + 1);
  x = wrap(F32(5, 3), mine);
  assert_ok(kiln_launch(e, CALL(TENSORS(x, y), TENSORS(x)), &err));
  assert_scaled(x, 5);
  assert_true(mine[14] == 15 * 6);
}

/* Once padded, %x has the type of the first result, which the caller expects %w to take. */
TEST(padding_does_not_change_who_inherits_a_donation) {
  kiln_program *program =
      parse("func.func @main(%x: tensor<?xf32>, %w: " T8 ") -> (" T8 ", tensor<?xf32>) {\n"
            "  %0 = stablehlo.negate %w : " T8 "\n"
            "  %1 = stablehlo.add %x, %x : tensor<?xf32>\n"
            "  return %0, %1 : " T8 ", tensor<?xf32>\n}");
  float weights[8] = {1, 1, 1, 1, 1, 1, 1, 1};
  kiln_tensor *x = filled(F32(5), 4), *w = wrap(f32x8, weights);
  kiln_bucket first = {0};
  assert_ok(kiln_run(program, BUCKETED(first, .donated = (size_t[]){0, 1}, .num_donated = 2),
                     CALL(TENSORS(x, w), TENSORS(w, x)), &err));
  assert_true(is_filled(x, 8) && is_filled(w, -1) && weights[7] == -1);
}

TEST(what_cannot_be_padded_is_compiled_exactly_and_explained) {
  kiln_program *reversed = parse("func.func @main(%x: tensor<?xf32>) -> tensor<?xf32> {\n"
                                 "  %0 = stablehlo.reverse %x, dims = [0] : tensor<?xf32>\n"
                                 "  return %0 : tensor<?xf32>\n}");
  kiln_bucket first = {0};
  for (int size = 5; size <= 7; size++) {
    kiln_tensor *out[] = {NULL};
    assert_ok(
        kiln_run(reversed, BUCKETED(first), CALL(TENSORS(counting(F32(size), 1)), out), &err));
    assert_true(element(adopt(out[0]), 0) == (float)size);
  }
  assert_int_equal(COUNT(COMPILE), 3);
  char *reason;
  assert_ok(kiln_bucket_explain(reversed, BUCKETED(first, .argument_types = TYPES(F32(5))), &reason,
                                &err));
  assert_true(strstr(reason, ":2:") && strstr(reason, "stablehlo.reverse mixes elements"));
  kiln_text_release(reason);
  assert_ok(kiln_bucket_explain(parse(scaled_rows),
                                BUCKETED(by_name, .argument_types = TYPES(F32(5, 3), F32(5))),
                                &reason, &err));
  assert_null(reason);
}

TEST(wrong_buckets_are_refused) {
  kiln_program *program = parse(scaled_rows);
  kiln_bucket unknown = {.name = "batch"}, fixed = {.dimension = 1}, absent = {.argument = 2};
  assert_refused(run_rows(program, BUCKETED(unknown), 3, &err), KILN_NOT_FOUND, "\"batch\"");
  assert_refused(run_rows(program, BUCKETED(fixed), 3, &err), KILN_INVALID_ARGUMENT, "no `?`");
  assert_refused(run_rows(program, BUCKETED(absent), 3, &err), KILN_INVALID_ARGUMENT, "has 2");
  assert_refused(run_rows(program, OPTIONS(.num_buckets = 1), 3, &err), KILN_INVALID_ARGUMENT,
                 "NULL");
}

TEST(buckets_work_in_every_mode_and_layout) {
  kiln_shape_functions list[] = {kiln_shapes_column_major()};
  assert_ok(kiln_device_set_shape_functions(context, 0, list, 1, &err));
  kiln_program *program = parse(scaled_rows);
  for (kiln_mode mode = KILN_MODE_LAUNCH; mode <= KILN_MODE_AUTO_JIT; mode++)
    assert_ok(run_rows(program, BUCKETED(by_name, .mode = mode), 6, &err));
}

static kiln_status attempt(kiln_error *err) {
  return run_scaled_rows_afresh(NULL, BUCKETED(by_name), err);
}

TEST(memory_may_run_out_anywhere) {
  fail_each_allocation(attempt);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      WITH_CONTEXT(sizes_1_to_100_cost_8_compiles),
      WITH_CONTEXT(an_executable_takes_the_true_sizes),
      WITH_CONTEXT(padding_does_not_change_who_inherits_a_donation),
      WITH_CONTEXT(what_cannot_be_padded_is_compiled_exactly_and_explained),
      WITH_CONTEXT(wrong_buckets_are_refused),
      WITH_CONTEXT(buckets_work_in_every_mode_and_layout),
      cmocka_unit_test(memory_may_run_out_anywhere),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
