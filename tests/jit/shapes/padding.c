/* Each function of padding.mlir says, in a comment before it, what the check must make of it. */
#include "tests/jit/ir/modules.h"
#include "tests/jit/shapes/trial.h"

static const char PATH[] = "tests/jit/shapes/padding.mlir";

static const char *start_of_line(const char *text, uint32_t line) {
  while (--line) text = strchr(text, '\n') + 1;
  return text;
}

TEST(padding_is_allowed_just_where_it_is_harmless) {
  bytes text = read_file(PATH);
  ir_module *module = parse(text.data);
  int cases = 0;
  for (size_t i = 0; i < module->functions.count; i++) {
    const ir_function *f = module->functions.items[i];
    if (!f->is_public) continue;
    char verdict[128];
    assert_int_equal(
        sscanf(start_of_line(text.data, f->location.line - 1), "// %127[^\n]", verdict), 1);
    kiln_error err = {.message = "harmless"};
    trial_pad((trial){f, 0, .size = 3, .padded_size = 4}, &err);
    if (!strstr(err.message, verdict)) fail_msg("@%s: %s", f->name, err.message);
    cases++;
  }
  assert_true(cases > 20);
  ir_module_free(module);
  bytes_free(&text);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(padding_is_allowed_just_where_it_is_harmless)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
