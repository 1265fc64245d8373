/* Random programs survive printing, which also shows that the generator writes valid ones. */
#include "jit/ir/ir.h"
#include "tests/base/check.h"
#include "tests/random/program.h"

/* Returns the digest of @main. */
static digest reprint(const char *text, bytes *out) {
  ir_module *module;
  const ir_function *entry;
  digest result;
  assert_ok(ir_parse(text, strlen(text), "random", &module, &err));
  assert_ok(ir_find_entry(module, NULL, &entry, &err));
  assert_ok(ir_digest(entry, &result, &err));
  assert_ok(ir_print(module, out, &err));
  ir_module_free(module);
  return result;
}

TEST(printing_reaches_a_fixed_point_with_the_same_digest) {
  digest previous = {0};
  for (uint64_t seed = 0; seed < 300; seed++) {
    program p = program_generate((program_options){.seed = seed, .is_exotic = seed % 2});
    bytes once = {0}, twice = {0};
    digest original = reprint(p.text, &once);
    assert_true(digest_equal(original, reprint(once.data, &twice)));
    assert_string_equal(once.data, twice.data);
    assert_false(digest_equal(original, previous));
    previous = original;
    bytes_free(&once);
    bytes_free(&twice);
    program_free(&p);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(printing_reaches_a_fixed_point_with_the_same_digest),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
