/* Copies, addresses, debug strings and DLPack. */
#include "launcher/tensors/dlpack_abi.h"
#include "tests/launcher/fixture.h"

static void *address_of(const kiln_tensor *tensor) {
  void *address;
  assert_ok(kiln_tensor_device_pointer(tensor, &address, &err));
  return address;
}

TEST(a_copy_has_its_own_memory_on_the_other_device) {
  kiln_tensor *original = filled(f32x8, 3), *copy;
  assert_ok(kiln_tensor_copy(original, 1, &copy, &err));
  ((float *)address_of(original))[0] = 4;
  assert_true(is_filled(adopt(copy), 3) && !is_filled(original, 3));
  assert_int_equal(kiln_tensor_device(copy), 1);
  assert_refused(kiln_tensor_copy(original, 7, &copy, &err), KILN_NOT_FOUND, "id 7");
}

static const char *formatted(const kiln_tensor *tensor) {
  static char text[300];
  assert_int_equal(kiln_tensor_format(tensor, text, sizeof text),
                   kiln_tensor_format(tensor, NULL, 0));
  return text;
}

TEST(the_debug_string_shows_the_value_the_type_and_the_device) {
  kiln_type pairs = {KILN_I64, 2, (int64_t[]){2, 2}};
  assert_string_equal(formatted(wrap(pairs, (int64_t[]){1, -2, 3, INT64_MAX})),
                      "Tensor([[1, -2], [3, 9223372036854775807]], i64[2,2], "
                      "device=\"/job:localhost/replica:0/task:0/device:CPU:0\")");
  assert_non_null(strstr(formatted(wrap((kiln_type){.dtype = KILN_C64}, (float[]){1.5F, -2})),
                         "(1.5-2j, c64[]"));
  assert_non_null(strstr(formatted(filled(matrix, 7)), " [...], f32[256,256]"));
  kiln_tensor *inputs[] = {filled(f32x8, 1), filled(f32x8, 2)}, *outputs[] = {filled(f32x8, 0)};
  assert_ok(kiln_run(parse(ADD_PROGRAM), DONATING(0), CALL(inputs, outputs), &err));
  assert_non_null(strstr(formatted(inputs[0]), "Tensor(<error: the tensor was donated"));
}

/* DLPack */

static void count_deletion(DLManagedTensorVersioned *self) {
  ++*(int *)self->manager_ctx;
}

static DLManagedTensorVersioned offer(float *data, int64_t *dims, int64_t *strides,
                                      int *deletions) {
  return (DLManagedTensorVersioned){{1, 0},
                                    deletions,
                                    count_deletion,
                                    0,
                                    {.data = data,
                                     .device = {kDLCPU, 0},
                                     .ndim = 1,
                                     .dtype = {kDLFloat, 32, 1},
                                     .shape = dims,
                                     .strides = strides}};
}

static float sixteen[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};

TEST(an_import_shares_memory_at_its_offset_until_it_is_released) {
  int deletions = 0;
  DLManagedTensorVersioned source = offer(sixteen, (int64_t[]){8}, NULL, &deletions);
  source.dl_tensor.byte_offset = 3 * sizeof(float);
  kiln_tensor *tensor;
  assert_ok(kiln_tensor_from_dlpack(context, 0, &source, &tensor, &err));
  assert_ptr_equal(address_of(tensor), sixteen + 3);
  assert_int_equal(deletions, 0);
  kiln_tensor_release(tensor);
  assert_int_equal(deletions, 1);
}

TEST(a_strided_import_is_read_in_place_at_each_launch_in_every_mode_and_path) {
  float data[16];
  int deletions = 0;
  DLManagedTensorVersioned source = offer(data, (int64_t[]){8}, (int64_t[]){-2}, &deletions);
  source.dl_tensor.byte_offset = 15 * sizeof(float);
  kiln_tensor *inputs[] = {NULL, filled(f32x8, 100)};
  assert_ok(kiln_tensor_from_dlpack(context, 0, &source, inputs, &err));
  for (int round = 0; round < 6; round++) {
    for (int i = 0; i < 16; i++) data[i] = (float)(i + round);
    float sums[8];
    kiln_tensor *outputs[] = {wrap(f32x8, sums)};
    assert_ok(kiln_run(parse(ADD_PROGRAM), OPTIONS(.mode = round % 3, .path = 1 + round % 2),
                       CALL(inputs, outputs), &err));
    for (int i = 0; i < 8; i++) assert_int_equal(sums[i], 115 - 2 * i + round);
  }
  kiln_tensor *others[] = {inputs[1], inputs[1]}, *strided[] = {inputs[0]};
  assert_refused(kiln_run(parse(ADD_PROGRAM), NULL, CALL(others, strided), &err),
                 KILN_INVALID_ARGUMENT, "not in row-major memory");
  DLManagedTensorVersioned *again;
  assert_ok(kiln_tensor_to_dlpack(inputs[0], &again, &err));
  assert_true(again->dl_tensor.data == data + 15 && again->dl_tensor.strides[0] == -2);
  kiln_tensor_release(inputs[0]);
  assert_int_equal(deletions, 0);
  again->deleter(again);
  assert_int_equal(deletions, 1);
}

TEST(a_read_only_import_is_never_written) {
  int deletions = 0;
  DLManagedTensorVersioned source = offer(sixteen, (int64_t[]){8}, (int64_t[]){1}, &deletions);
  source.flags = DL_READ_ONLY;
  kiln_tensor *inputs[] = {NULL, filled(f32x8, 1)}, *outputs[] = {NULL};
  assert_ok(kiln_tensor_from_dlpack(context, 0, &source, inputs, &err));
  assert_refused(kiln_run(parse(ADD_PROGRAM), DONATING(0), CALL(inputs, outputs), &err),
                 KILN_INVALID_ARGUMENT, "read-only");
  kiln_tensor_release(inputs[0]);
}

TEST(a_refused_import_stays_the_callers) {
  int deletions = 0;
  DLManagedTensorVersioned sources[5];
  for (int i = 0; i < 5; i++) sources[i] = offer(sixteen, (int64_t[]){8}, NULL, &deletions);
  int64_t eight = 8;
  for (int i = 0; i < 5; i++) sources[i].dl_tensor.shape = &eight;
  sources[0].version.major = 2;
  sources[1].dl_tensor.dtype.lanes = 4;
  sources[2].dl_tensor.dtype = (DLDataType){kDLInt, 4, 1};
  sources[3].dl_tensor.device.device_type = kDLCUDA;
  sources[4].dl_tensor.dtype.bits = 128;
  kiln_tensor *tensor;
  for (int i = 0; i < 5; i++)
    assert_refused(kiln_tensor_from_dlpack(context, 0, &sources[i], &tensor, &err),
                   KILN_UNSUPPORTED, "");
  assert_int_equal(deletions, 0);
}

TEST(every_type_goes_out_and_comes_back_with_no_copy) {
  for (kiln_dtype dtype = KILN_BOOL; kiln_dtype_name(dtype); dtype++) {
    kiln_tensor *tensor, *back;
    DLManagedTensorVersioned *shared;
    assert_ok(kiln_tensor_create(context, 0, (kiln_type){dtype, 2, (int64_t[]){2, 3}}, NULL,
                                 &tensor, &err));
    assert_ok(kiln_tensor_to_dlpack(adopt(tensor), &shared, &err));
    assert_memory_equal(shared->dl_tensor.strides, ((int64_t[]){3, 1}), 2 * sizeof(int64_t));
    assert_ok(kiln_tensor_from_dlpack(context, 0, shared, &back, &err));
    assert_int_equal(kiln_tensor_type(adopt(back)).dtype, dtype);
    assert_ptr_equal(address_of(back), address_of(tensor));
  }
}

TEST(an_exported_tensor_cannot_be_donated_until_it_is_given_back) {
  kiln_tensor *inputs[] = {filled(f32x8, 1), filled(f32x8, 2)}, *outputs[] = {NULL};
  DLManagedTensorVersioned *shared;
  assert_ok(kiln_tensor_to_dlpack(inputs[0], &shared, &err));
  assert_refused(kiln_run(parse(ADD_PROGRAM), DONATING(0), CALL(inputs, outputs), &err),
                 KILN_FAILED_PRECONDITION, "DLPack");
  shared->deleter(shared);
  assert_ok(kiln_run(parse(ADD_PROGRAM), DONATING(0), CALL(inputs, outputs), &err));
  assert_true(is_filled(adopt(outputs[0]), 3));
}

TEST(the_older_struct_shares_memory_but_cannot_carry_flags) {
  kiln_tensor *tensor = filled(f32x8, 3), *back;
  DLManagedTensor *shared;
  assert_ok(kiln_tensor_to_dlpack_unversioned(tensor, &shared, &err));
  assert_refused(kiln_tensor_from_dlpack_unversioned(context, 9, shared, &back, &err),
                 KILN_NOT_FOUND, "id 9");
  assert_ok(kiln_tensor_from_dlpack_unversioned(context, 0, shared, &back, &err));
  assert_ptr_equal(address_of(adopt(back)), address_of(tensor));

  kiln_tensor *narrow = wrap((kiln_type){.dtype = KILN_I4}, (char[]){1});
  assert_refused(kiln_tensor_to_dlpack_unversioned(narrow, &shared, &err), KILN_UNSUPPORTED,
                 "a byte each");
  int deletions = 0;
  DLManagedTensorVersioned source = offer(sixteen, (int64_t[]){8}, NULL, &deletions);
  source.flags = DL_READ_ONLY;
  assert_ok(kiln_tensor_from_dlpack(context, 0, &source, &tensor, &err));
  assert_refused(kiln_tensor_to_dlpack_unversioned(tensor, &shared, &err), KILN_UNSUPPORTED,
                 "read-only");
  kiln_tensor_release(tensor);
  assert_int_equal(deletions, 1);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      WITH_CONTEXT(a_copy_has_its_own_memory_on_the_other_device),
      WITH_CONTEXT(the_debug_string_shows_the_value_the_type_and_the_device),
      WITH_CONTEXT(an_import_shares_memory_at_its_offset_until_it_is_released),
      WITH_CONTEXT(a_strided_import_is_read_in_place_at_each_launch_in_every_mode_and_path),
      WITH_CONTEXT(a_read_only_import_is_never_written),
      WITH_CONTEXT(a_refused_import_stays_the_callers),
      WITH_CONTEXT(every_type_goes_out_and_comes_back_with_no_copy),
      WITH_CONTEXT(an_exported_tensor_cannot_be_donated_until_it_is_given_back),
      WITH_CONTEXT(the_older_struct_shares_memory_but_cannot_carry_flags),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
