/* What the parser and verifier accept, and how they refuse the rest. */
#include "tests/jit/ir/modules.h"

static kiln_status try_parse(const char *text, size_t size, kiln_error *err) {
  /* A copy with nothing after it, so that a sanitizer sees a read past the end. */
  char *exact = malloc(size + !size);
  assert_non_null(exact);
  memcpy(exact, text, size);
  ir_module *module;
  kiln_status status = ir_parse(exact, size, "test.mlir", &module, err);
  assert_true((status == KILN_OK) == (module != NULL));
  ir_module_free(module);
  free(exact);
  return status;
}

static kiln_status try_text(const char *text, kiln_error *err) {
  return try_parse(text, strlen(text), err);
}

TEST(each_broken_rule_is_named) {
  bytes cases = read_file("tests/jit/ir/refused.mlir");
  int count = 0;
  for (char *next = strstr(cases.data, "\n\n// "); next; count++) {
    char *heading = next + strlen("\n\n// "), *body = strchr(heading, '\n');
    next = strstr(body, "\n\n// ");
    *body++ = '\0';
    bytes text = {0};
    bytes_printf(&text,
                 "func.func @main(%%x: tensor<2x3xf32>, %%s: tensor<f32>, %%i: tensor<i32>, "
                 "%%at: tensor<2x1xi32>) {\n%.*s\nreturn\n}",
                 next ? (int)(next - body) : (int)strlen(body), body);
    assert_refused(try_text(text.data, &err),
                   heading[0] == 'i' ? KILN_INVALID_PROGRAM : KILN_UNSUPPORTED,
                   strchr(heading, ' ') + 1);
    bytes_free(&text);
  }
  assert_true(count > 50);
  bytes_free(&cases);
}

TEST(an_error_shows_its_place_and_text) {
  assert_refused(try_text("// é\r\nfunc.func @main() {\r\n  return {a = \"é\"} %x\r\n}", &err),
                 KILN_INVALID_PROGRAM,
                 "test.mlir:3:21: %x is not defined\n"
                 "  return {a = \"é\"} %x\n"
                 "                   ^");
  assert_refused(try_text("func.func @main() {\n %0 = stablehlo.iota dim = 1 : tensor<2xi8>\n"
                          " return }",
                          &err),
                 KILN_INVALID_PROGRAM,
                 "test.mlir:2:7: stablehlo.iota: dimension: 1 is out of range for rank 1\n"
                 "  %0 = stablehlo.iota dim = 1 : tensor<2xi8>\n"
                 "       ^");
}

TEST(other_kinds_of_file_are_refused) {
  assert_refused(try_text("", &err), KILN_INVALID_PROGRAM, "is empty");
  assert_refused(try_text("// nothing", &err), KILN_INVALID_PROGRAM, "but the text ends");
  assert_refused(try_text("ML\xEFR\x01", &err), KILN_UNSUPPORTED, "bytecode");
  assert_refused(try_text("HloModule m", &err), KILN_INVALID_PROGRAM, "found 'HloModule'");
}

TEST(names_and_aliases_come_from_attributes_and_locations) {
  ir_module *module = parse(
      "\xEF\xBB\xBF#map = affine_map<(d) -> (d)>\n"
      "func.func @f(%a: tensor<i8> {jax.arg_info = \"a\\22\", tf.aliasing_output = 0 : i32},\n"
      "  %b: tensor<i8> {tf.aliasing_output = 0} loc(\"b\"(#later)), %c: tensor<i8> loc(#later),\n"
      "  %d: tensor<i8> loc(\"file.py\":1:2)) -> (tensor<i8> {jax.result_info = \"r\"}) {\n"
      "  return %a : tensor<i8> loc(callsite(#later at #later)) }\n"
      "#later = loc(\"c\")");
  const ir_function *f = entry_of(module);
  static const char *const names[] = {"a\"", "b", "c", ""};
  for (int i = 0; i < 4; i++) {
    assert_string_equal(f->argument_names[i], names[i]);
    assert_int_equal(f->aliases[i], i ? -1 : 0);
  }
  assert_string_equal(f->result_names[0], "r");
  ir_module_free(module);
}

TEST(the_entry_is_main_or_the_only_public_function) {
  ir_module *module = parse("func.func @a() { return } func.func @b() { return }");
  const ir_function *entry;
  assert_refused(ir_find_entry(module, NULL, &entry, &err), KILN_NOT_FOUND, "2 public functions");
  assert_refused(ir_find_entry(module, "c", &entry, &err), KILN_NOT_FOUND, "no function @c");
  assert_ok(ir_find_entry(module, "b", &entry, &err));
  assert_string_equal(entry->name, "b");
  ir_module_free(module);
}

static void expect_constant(const char *literal, const void *expected, size_t size, bool is_splat) {
  bytes text = {0};
  bytes_printf(&text, "func.func @main() { %%0 = stablehlo.constant %s\nreturn }", literal);
  ir_module *module = parse(text.data);
  ir_constant constant = entry_of(module)->body.ops[0]->constant;
  assert_memory_equal(constant.data, expected, size);
  assert_int_equal(constant.is_splat, is_splat);
  ir_module_free(module);
  bytes_free(&text);
}

TEST(constants_are_read_in_every_spelling) {
  static const bool bools[] = {1, 0, 1, 0, 0, 0, 0, 0, 0, 1};
  static const double doubles[] = {0.1, -12.5, 5e-324, 100, 0};
  expect_constant("dense<\"0x0502\"> : tensor<10xi1>", bools, sizeof bools, false);
  expect_constant("dense<\"0x01000100000000000001\"> : tensor<10xi1>", bools, sizeof bools, false);
  expect_constant("dense<\"0xFF\"> : tensor<100xi1>", bools, 1, true);
  expect_constant("dense<\"0x0000803f\"> : tensor<9xf32>", &(float){1}, 4, true);
  expect_constant("dense<[0xBF800000, -1.]> : tensor<2xf32>", &(float){-1}, 4, true);
  expect_constant("dense<[255, -128, 0x7f]> : tensor<3xsi8>", "\xFF\x80\x7F", 3, false);
  expect_constant("dense<[0.1, -0.125E+2, 4.9e-324, 00100, 1e-99999999999]> : tensor<5xf64>",
                  doubles, sizeof doubles, false);

  /* Halfway between two doubles, but for a digit a thousand places on. */
  bytes literal = {0};
  bytes_printf(&literal, "dense<9007199254740993.%01000d> : tensor<f64>", 1);
  expect_constant(literal.data, &(double){9007199254740994}, 8, true);
  bytes_free(&literal);
}

static kiln_status try_repeating(const char *before, const char *after, int count,
                                 kiln_error *err) {
  bytes text = {0};
  bytes_printf(&text, "func.func @main(%%i: tensor<i32>) {");
  for (int i = 0; i < count; i++) bytes_printf(&text, "%s", before);
  for (int i = 0; i < count; i++) bytes_printf(&text, "%s", after);
  bytes_printf(&text, "return }");
  kiln_status status = try_text(text.data, err);
  bytes_free(&text);
  return status;
}

static kiln_status try_call_chain(int length, int calls, bool callee_first, kiln_error *err) {
  bytes text = {0};
  for (int n = 0; n < length; n++) {
    int i = callee_first ? n : length - 1 - n;
    bytes_printf(&text, "func.func @f%d() {", i);
    for (int c = 0; i && c < calls; c++) bytes_printf(&text, "call @f%d() : () -> ()\n", i - 1);
    bytes_printf(&text, "return }");
  }
  kiln_status status = try_text(text.data, err);
  bytes_free(&text);
  return status;
}

TEST(depth_and_inlined_size_are_bounded) {
  const char *open = "\"stablehlo.case\"(%i) ({", *close = "return }) : (tensor<i32>) -> ()\n";
  assert_ok(try_repeating(open, close, IR_MAX_DEPTH - 1, &err));
  assert_refused(try_repeating(open, close, 100000, &err), KILN_UNSUPPORTED, "nest more than");
  for (int callee_first = 0; callee_first < 2; callee_first++) {
    assert_ok(try_call_chain(IR_MAX_DEPTH, 1, callee_first, &err));
    assert_refused(try_call_chain(20000, 1, callee_first, &err), KILN_UNSUPPORTED, "nest more");
  }
  assert_refused(try_call_chain(100, 2, true, &err), KILN_UNSUPPORTED, "calls are inlined");
}

TEST(a_cut_or_mistyped_file_is_read_or_refused) {
  static const char typos[] = "0129-x%#@\"\\<>[]{}(),:= \n";
  bytes text = read_file("tests/jit/ir/every_op.mlir");
  kiln_error err;
  for (size_t at = 0; at + 2 < text.size; at += 3) {
    assert_int_not_equal(try_parse(text.data, at, &err), KILN_OK);
    char original = text.data[at];
    text.data[at] = typos[at % (sizeof typos - 1)];
    if (try_parse(text.data, text.size, &err) != KILN_OK)
      assert_non_null(strstr(err.message, "test.mlir:"));
    text.data[at] = original;
  }
  bytes_free(&text);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(each_broken_rule_is_named),
      cmocka_unit_test(an_error_shows_its_place_and_text),
      cmocka_unit_test(other_kinds_of_file_are_refused),
      cmocka_unit_test(names_and_aliases_come_from_attributes_and_locations),
      cmocka_unit_test(the_entry_is_main_or_the_only_public_function),
      cmocka_unit_test(constants_are_read_in_every_spelling),
      cmocka_unit_test(depth_and_inlined_size_are_bounded),
      cmocka_unit_test(a_cut_or_mistyped_file_is_read_or_refused),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
