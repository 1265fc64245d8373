/* StableHLO's shape-polymorphic test programs. Their leading scalar arguments are the sizes. */
#include <glob.h>

#include "tests/jit/ir/modules.h"
#include "tests/jit/shapes/trial.h"

static int count_sizes(const ir_function *f) {
  int count = 0;
  while (count < f->body.num_arguments && f->body.arguments[count].type.rank == 0 &&
         f->body.arguments[count].type.dtype == KILN_I64)
    count++;
  return count;
}

/* Returns whether it can be padded. */
static bool try_file(const char *path) {
  ir_module *module = parse_file(path);
  trial t = {entry_of(module), count_sizes(entry_of(module)), .padded_size = 8};
  kiln_error err;
  for (t.size = 3; t.size <= 7; t.size += 2)
    if (trial_run(t, &err) != KILN_OK) fail_msg("%s: %s", path, err.message);
  t.size = 5;
  bool is_padded = trial_pad(t, &err) == KILN_OK;
  ir_module_free(module);
  return is_padded;
}

TEST(all_refine_and_most_can_be_padded) {
  glob_t files;
  if (glob("../shared/conformance/dynamic/*.mlir", 0, NULL, &files) != 0) {
    print_message("../shared/conformance is absent\n");
    skip();
  }
  size_t tried = files.gl_pathc, padded = 0;
  for (size_t i = 0; i < tried; i++) padded += try_file(files.gl_pathv[i]);
  globfree(&files);
  print_message("%zu refined, of which %zu can be padded\n", tried, padded);
  assert_true(padded > tried / 2);
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(all_refine_and_most_can_be_padded)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
