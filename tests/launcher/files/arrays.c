/* The API of array files. test_numpy.py has the formats. */
#include <stdlib.h>
#include <unistd.h>

#include "kiln/files.h"
#include "tests/base/allocations.h"
#include "tests/launcher/fixture.h"

static char archive[1024];
static size_t archive_size;

/* "w", and a second array with no name. */
static void write_archive(void) {
  int ends[2];
  assert_int_equal(pipe(ends), 0);
  kiln_named_tensor arrays[] = {{"w", filled(f32x8, 1)}, {NULL, filled(f32x8, 2)}};
  assert_ok(kiln_arrays_write(ends[1], arrays, 2, &err));
  archive_size = read(ends[0], archive, sizeof archive);
  close(ends[0]);
  close(ends[1]);
}

static kiln_status read_all(const void *data, size_t size, kiln_error *err) {
  kiln_array_file *file;
  TRY(kiln_array_file_open_memory(data, size, &file, err));
  kiln_status status = KILN_OK;
  for (size_t i = 0; status == KILN_OK && kiln_array_file_at(file, i); i++) {
    kiln_tensor *tensor;
    status = kiln_array_file_read(file, i, 0, context, 0, &tensor, err);
    float values[8] = {0};
    if (status == KILN_OK) status = kiln_tensor_read(tensor, values, sizeof values, err);
    for (int at = 0; status == KILN_OK && at < 8; at++)
      assert_true(values[at] == 1 || values[at] == 2);
    kiln_tensor_release(tensor);
  }
  kiln_array_file_release(file);
  return status;
}

TEST(arrays_are_listed_and_read_onto_any_device) {
  write_archive();
  kiln_array_file *file;
  assert_ok(kiln_array_file_open_memory(archive, archive_size, &file, &err));
  assert_string_equal(kiln_array_file_at(file, 0)->name, "w");
  assert_string_equal(kiln_array_file_at(file, 1)->name, "arr_1");
  assert_int_equal(kiln_array_file_at(file, 1)->type.dims[0], 8);
  assert_null(kiln_array_file_at(file, 2));
  kiln_tensor *tensor;
  assert_ok(kiln_array_file_read(file, 1, 0, context, 1, &tensor, &err));
  assert_true(kiln_tensor_device(adopt(tensor)) == 1 && is_filled(tensor, 2));
  assert_refused(kiln_array_file_read(file, 2, 0, context, 0, &tensor, &err), KILN_INVALID_ARGUMENT,
                 "no array 2");
  assert_refused(kiln_array_file_read(file, 0, 0, context, 9, &tensor, &err), KILN_NOT_FOUND,
                 "id 9");
  kiln_array_file_release(file);
}

TEST(wrong_calls_are_refused) {
  kiln_array_file *file;
  assert_refused(kiln_array_file_open("tests/absent.npy", &file, &err), KILN_IO_ERROR,
                 "No such file");
  assert_refused(kiln_array_file_open("tests", &file, &err), KILN_IO_ERROR, "directory");
  assert_refused(kiln_array_file_open("/dev/zero", &file, &err), KILN_IO_ERROR,
                 "not a .npy or .npz");
  kiln_named_tensor twins[] = {{"arr_1", filled(f32x8, 1)}, {NULL, filled(f32x8, 2)}};
  assert_refused(kiln_arrays_save("/dev/null", twins, 2, &err), KILN_INVALID_ARGUMENT,
                 "two arrays");
  assert_refused(kiln_arrays_save("tests/absent/a.npy", twins, 2, &err), KILN_INVALID_ARGUMENT,
                 "one array");
  assert_refused(kiln_arrays_save("tests/absent/a.npy", twins, 1, &err), KILN_IO_ERROR,
                 "No such file");
  assert_refused(kiln_arrays_save("/dev/full", twins, 1, &err), KILN_IO_ERROR, "No space left");
}

TEST(no_truncation_or_changed_byte_gives_a_wrong_value) {
  write_archive();
  for (size_t size = 0; size < archive_size; size++) {
    char *cut = memcpy(malloc(size + 1), archive, size);
    assert_refused(read_all(cut, size, &err), KILN_IO_ERROR, "");
    free(cut);
    archive[size] ^= 0x11;
    read_all(archive, archive_size, NULL);
    archive[size] ^= 0x11;
  }
}

static kiln_status read_archive(kiln_error *err) {
  return read_all(archive, archive_size, err);
}

TEST(running_out_of_memory_leaks_nothing) {
  write_archive();
  fail_each_allocation(read_archive);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      WITH_CONTEXT(arrays_are_listed_and_read_onto_any_device),
      WITH_CONTEXT(wrong_calls_are_refused),
      WITH_CONTEXT(no_truncation_or_changed_byte_gives_a_wrong_value),
      WITH_CONTEXT(running_out_of_memory_leaks_nothing),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
