/* Saving and restoring. test_checkpoints.py opens the same files with NumPy. */
#include <dirent.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

#include "kiln/files.h"
#include "tests/base/allocations.h"
#include "tests/launcher/variables/store.h"

/* Written by the first release, and never to be written again. */
#define VERSION_1 "tests/launcher/variables/version_1.npz"
#define ODD_NAME "dense/k\xc3\xa9:0#%"

/* In the folder that the fixture empties. */
static const char *path(void) {
  static char text[512];
  snprintf(text, sizeof text, "%s/saved.npz", strchr(cache_dir_flag(), '=') + 1);
  return text;
}

static void assert_holds_the_sample(kiln_device_id id) {
  assert_fills(value_of((kiln_variable_key){id, NULL, "w"}), FLOATS(1, 1));
  assert_fills(value_of((kiln_variable_key){id, "adam", ODD_NAME}), FLOATS(2, 2));
  assert_fills(value_of((kiln_variable_key){id, NULL, "seed"}), FLOATS(3, 4));
  kiln_tensor *narrow = value_of((kiln_variable_key){id, NULL, "narrow"});
  assert_int_equal(kiln_tensor_type(narrow).dtype, KILN_F8E4M3FN);
  assert_parts(narrow, "\x38\x38");
}

TEST(a_checkpoint_keeps_names_types_and_parts) {
  kiln_device_id id = grid_of(2, 1), other = grid_of(2, 1);
  set_variable((kiln_variable_key){id, NULL, "w"}, 1);
  set_variable((kiln_variable_key){id, "adam", ODD_NAME}, 2);
  set_variable(KEY("elsewhere"), 9);
  set_variable((kiln_variable_key){id, NULL, "elsewhere"}, 9);
  assert_ok(kiln_variable_delete(variables, (kiln_variable_key){id, NULL, "elsewhere"}, &err));
  assert_ok(kiln_variable_assign(variables, (kiln_variable_key){id, NULL, "seed"},
                                 packed_fills(id, FLOATS(3, 4)), &err));
  assert_ok(kiln_variable_assign(variables, (kiln_variable_key){id, NULL, "narrow"},
                                 wrap((kiln_type){.dtype = KILN_F8E4M3FN}, "\x38"), &err));
  assert_ok(kiln_variables_save(variables, id, path(), &err));
  assert_ok(kiln_variables_restore(variables, other, path(), &err));
  assert_holds_the_sample(other);
  kiln_tensor *value;
  assert_refused(
      kiln_variable_read(variables, (kiln_variable_key){other, NULL, "elsewhere"}, &value, &err),
      KILN_FAILED_PRECONDITION, "");
}

TEST(the_first_version_still_opens) {
  kiln_device_id id = grid_of(2, 1);
  assert_ok(kiln_variables_restore(variables, id, VERSION_1, &err));
  assert_holds_the_sample(id);
}

TEST(parts_that_differ_need_as_many_components) {
  kiln_device_id unfit[] = {0, grid_of(1, 1), grid_of(3, 1)};
  for (size_t i = 0; i < COUNT_OF(unfit); i++)
    assert_refused(kiln_variables_restore(variables, unfit[i], VERSION_1, &err),
                   KILN_INVALID_ARGUMENT, "variable 'seed' differed between replicas");
}

TEST(equal_parts_move_between_any_devices) {
  kiln_device_id id = grid_of(3, 1);
  set_variable((kiln_variable_key){id, NULL, "w"}, 5);
  assert_ok(kiln_variables_save(variables, id, path(), &err));
  assert_ok(kiln_variables_restore(variables, 0, path(), &err));
  assert_variable("w", 5);
}

static kiln_status restore_members(const kiln_named_tensor *members, size_t count,
                                   kiln_error *err) {
  TRY(kiln_arrays_save(path(), members, count, err));
  return kiln_variables_restore(variables, 0, path(), err);
}
#define RESTORE(...)                                                                               \
  restore_members((kiln_named_tensor[]){__VA_ARGS__},                                              \
                  COUNT_OF(((kiln_named_tensor[]){__VA_ARGS__})), &err)

TEST(a_restore_is_all_or_nothing) {
  set_variable(KEY("a"), 1);
  set_variable(KEY("b"), 1);
  kiln_tensor *two = filled(f32x8, 2);
  kiln_named_tensor first = {"#version", wrap((kiln_type){.dtype = KILN_I32}, &(int32_t){1})};
  kiln_named_tensor next = {"#version", wrap((kiln_type){.dtype = KILN_I32}, &(int32_t){2})};
  assert_refused(RESTORE({"a", two}, {"b", filled(matrix, 2)}), KILN_INVALID_ARGUMENT,
                 "variable 'b' is f32[8], not f32[256,256]");
  assert_refused(RESTORE({"a", two}, next), KILN_UNSUPPORTED, "version 2, and this kiln reads 1");
  assert_refused(RESTORE({"a", two}, {"#version", two}), KILN_IO_ERROR, "not an integer");
  assert_refused(RESTORE(first, {"a", two}, {"%61", two}), KILN_INVALID_ARGUMENT, "two values");
  assert_refused(RESTORE(first, {"a", two}, {"b%4", two}), KILN_IO_ERROR,
                 "not the name of a variable");
  assert_ok(RESTORE({"c", two}));
  assert_int_equal(truncate(path(), 100), 0);
  assert_refused(kiln_variables_restore(variables, 0, path(), &err), KILN_IO_ERROR, "saved.npz");
  assert_variable("a", 1);
}

TEST(a_file_with_no_version_is_taken_name_for_name) {
  assert_ok(RESTORE({"kernel:0", filled(f32x8, 2)}));
  assert_variable("kernel:0", 2);
}

static int count_drafts(void) {
  DIR *folder = opendir(strchr(cache_dir_flag(), '=') + 1);
  if (!folder) return -1;
  int count = 0;
  for (const struct dirent *e; (e = readdir(folder));) count += strstr(e->d_name, ".draft") != NULL;
  closedir(folder);
  return count;
}

TEST(a_save_that_fails_leaves_the_old_checkpoint) {
  set_variable(KEY("w"), 1);
  assert_ok(kiln_variables_save(variables, 0, path(), &err));
  set_variable(KEY("w"), 2);
  assert_ok(kiln_variable_assign(variables, KEY("x"), filled(matrix, 0), &err));
  struct rlimit usual;
  assert_int_equal(getrlimit(RLIMIT_FSIZE, &usual), 0);
  assert_int_equal(setrlimit(RLIMIT_FSIZE, &(struct rlimit){4096, usual.rlim_max}), 0);
  kiln_error failure;
  kiln_status status = kiln_variables_save(variables, 0, path(), &failure);
  assert_int_equal(setrlimit(RLIMIT_FSIZE, &usual), 0);
  assert_true(status == KILN_IO_ERROR && strstr(failure.message, "too large"));
  assert_int_equal(count_drafts(), 0);
  assert_ok(kiln_variables_restore(variables, 0, path(), &err));
  assert_variable("w", 1);
}

static kiln_status restore_and_save(kiln_error *err) {
  kiln_variables *own;
  TRY(kiln_variables_create(context, &own, err));
  bool failed =
      kiln_variables_restore(own, 2, VERSION_1, err) || kiln_variables_save(own, 2, path(), err);
  kiln_variables_release(own);
  return failed ? err->status : KILN_OK;
}

TEST(running_out_of_memory_leaks_nothing) {
  grid_of(2, 1);
  fail_each_allocation(restore_and_save);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      WITH_STORE(a_checkpoint_keeps_names_types_and_parts),
      WITH_STORE(the_first_version_still_opens),
      WITH_STORE(parts_that_differ_need_as_many_components),
      WITH_STORE(equal_parts_move_between_any_devices),
      WITH_STORE(a_restore_is_all_or_nothing),
      WITH_STORE(a_file_with_no_version_is_taken_name_for_name),
      WITH_STORE(a_save_that_fails_leaves_the_old_checkpoint),
      WITH_STORE(running_out_of_memory_leaks_nothing),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
