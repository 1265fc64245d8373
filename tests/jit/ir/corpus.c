/* StableHLO's own test programs, and JAX's exports, read and printed. */
#include <glob.h>

#include "tests/jit/ir/modules.h"

static bool is_refused_by_name(const kiln_error *err) {
  static const char *const names[] = {"stablehlo.infeed", "stablehlo.outfeed",  "stablehlo.send",
                                      "stablehlo.recv",   "stablehlo.uniform_", "!quant."};
  for (size_t i = 0; i < COUNT_OF(names); i++)
    if (err->status == KILN_UNSUPPORTED && strstr(err->message, names[i])) return true;
  return false;
}

static void check_program(const char *text, size_t size, const char *path) {
  ir_module *module;
  kiln_error err;
  if (ir_read(text, size, path, &module, &err) != KILN_OK) {
    if (!is_refused_by_name(&err)) stop("failed: ", err.message, __FILE__, __LINE__);
    return;
  }
  assert_survives_printing(module);
  assert_types_are_inferred(module);
  ir_module_free(module);
}

static void check_files(const char *pattern, size_t step) {
  glob_t found;
  if (glob(pattern, 0, NULL, &found) != 0) {
    print_message("no files match %s\n", pattern);
    skip();
  }
  for (size_t i = 0; i < found.gl_pathc; i += getenv("KILN_TEST_FULL") ? 1 : step) {
    bytes text = read_file(found.gl_pathv[i]);
    for (const char *start = text.data, *end; *start; start = end) {
      end = strstr(start + 1, "\n// -----");
      if (!end) end = text.data + text.size;
      check_program(start, (size_t)(end - start), found.gl_pathv[i]);
    }
    bytes_free(&text);
  }
  globfree(&found);
}

TEST(the_tests_of_single_ops) {
  check_files("../shared/conformance/ops/*.mlir", 1);
}

TEST(programs_with_dynamic_shapes) {
  check_files("../shared/conformance/dynamic/*.mlir", 1);
}

TEST(programs_that_check_themselves) {
  check_files("../shared/conformance/programs/*.mlir", 7);
}

TEST(exports_from_jax) {
  check_files("../shared/exports/*/*.mlir", 1);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(the_tests_of_single_ops),
      cmocka_unit_test(programs_with_dynamic_shapes),
      cmocka_unit_test(programs_that_check_themselves),
      cmocka_unit_test(exports_from_jax),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
