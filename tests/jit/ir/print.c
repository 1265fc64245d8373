/* The printer and the digest. */
#include "tests/jit/ir/modules.h"

static const char every_op[] = "tests/jit/ir/every_op.mlir";

static void append_round_trip(const char *path, bytes *all) {
  ir_module *module = parse_file(path);
  assert_survives_printing(module);
  assert_types_are_inferred(module);
  assert_ok(ir_print(module, all, &err));
  ir_module_free(module);
}

TEST(every_op_survives_a_round_trip) {
  bytes all = {0};
  append_round_trip(every_op, &all);
  append_round_trip("tests/jit/ir/rarer_ops.mlir", &all);
  append_round_trip("tests/jit/ir/synonyms.mlir", &all);
  append_round_trip("tests/jit/ir/newer_ops.mlir", &all);
#define X(id, name, operands, types) assert_non_null(strstr(all.data, "\"" name "\""));
  IR_OPS(X)
#undef X
  bytes_free(&all);
}

static bool have_one_digest(const char *a, const char *b) {
  ir_module *first = parse(a), *second = parse(b);
  bool same =
      digest_equal(digest_of_function(entry_of(first)), digest_of_function(entry_of(second)));
  ir_module_free(first);
  ir_module_free(second);
  return same;
}

TEST(spelling_names_and_unused_functions_do_not_enter_the_digest) {
  assert_true(have_one_digest(
      "func.func @main(%x: tensor<2xf32> loc(\"x\")) -> tensor<f32> {"
      "  %r = call @sum(%x) : (tensor<2xf32>) -> tensor<f32> return %r : tensor<f32> }"
      "func.func private @sum(%x: tensor<2xf32>) -> tensor<f32> {"
      "  %z = stablehlo.constant dense<0.0> : tensor<f32>"
      "  %r = stablehlo.reduce(%x init: %z) applies stablehlo.add across dimensions = [0]"
      "     : (tensor<2xf32>, tensor<f32>) -> tensor<f32> return %r : tensor<f32> }",

      "\"builtin.module\"() ({ func.func private @unused() { return }"
      "\"func.func\"() ({ ^bb0(%0: tensor<2xf32>):"
      "  %1 = \"stablehlo.constant\"() <{value = dense<0x0> : tensor<f32>}> : () -> tensor<f32>"
      "  %2 = \"stablehlo.reduce\"(%0, %1) ({ ^bb0(%a: tensor<f32>, %b: tensor<f32>):"
      "    %c = stablehlo.add %a, %b {unknown, more = [1]} : tensor<f32>"
      "    stablehlo.return %c : tensor<f32>"
      "  }) {dimensions = dense<0> : tensor<1xi64>} : (tensor<2xf32>, tensor<f32>) -> tensor<f32>"
      "  \"func.return\"(%2) : (tensor<f32>) -> ()"
      "}) {function_type = (tensor<2xf32>) -> tensor<f32>, sym_name = \"g\","
      "    sym_visibility = \"private\"} : () -> ()"
      "func.func @other(%y: tensor<2xf32>) -> tensor<f32> {"
      "  %0 = func.call @g(%y) : (tensor<2xf32>) -> tensor<f32> return %0 : tensor<f32> }"
      "}) : () -> ()"));
}

TEST(devices_and_all_of_a_custom_call_enter_the_digest) {
  static const char *const variants[] = {"@f()",
                                         "@g()",
                                         "@f() {device = \"cpu:1\"}",
                                         "@f() {has_side_effect = true}",
                                         "@f() {backend_config = \"\\00\"}",
                                         "@f() {k = 1}",
                                         "@f() {k = 2}",
                                         "@f() {n = 1}",
                                         "@f() {mhlo.backend_config = {k = 1}}",
                                         "@f() {called_computations = [@h]}"};
  bytes texts[COUNT_OF(variants)] = {0};
  for (size_t i = 0; i < COUNT_OF(variants); i++) {
    bytes_printf(&texts[i],
                 "func.func @main() { stablehlo.custom_call %s : () -> () return }"
                 "func.func @h() { return }",
                 variants[i]);
    for (size_t k = 0; k <= i; k++)
      assert_int_equal(have_one_digest(texts[i].data, texts[k].data), i == k);
  }
  for (size_t i = 0; i < COUNT_OF(variants); i++) bytes_free(&texts[i]);
}

static digest digest_of_module(const ir_module *module) {
  digest all[16] = {0};
  assert_true(module->functions.count <= COUNT_OF(all));
  for (size_t i = 0; i < module->functions.count; i++)
    all[i] = digest_of_function(module->functions.items[i]);
  return digest_of(all, sizeof all);
}

/* Past the signature of @main, any change that shows in the printed text is one of meaning. */
TEST(changing_any_digit_changes_the_digest) {
  ir_module *module = parse_file(every_op);
  digest original = digest_of_module(module);
  bytes text = printed(module);
  ir_module_free(module);
  int changes = 0;
  for (char *at = strstr(text.data, "{\n    %3 ="); at && *at; at++) {
    if (*at < '0' || *at > '9') continue;
    *at ^= 1;
    bool is_valid = ir_read(text.data, text.size, "changed", &module, NULL) == KILN_OK;
    *at ^= 1;
    if (!is_valid) continue;
    bytes changed = printed(module);
    bool differs = strcmp(changed.data, text.data) != 0;
    assert_int_equal(differs, !digest_equal(original, digest_of_module(module)));
    changes += differs;
    bytes_free(&changed);
    ir_module_free(module);
  }
  assert_true(changes > 100);
  bytes_free(&text);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(every_op_survives_a_round_trip),
      cmocka_unit_test(spelling_names_and_unused_functions_do_not_enter_the_digest),
      cmocka_unit_test(devices_and_all_of_a_custom_call_enter_the_digest),
      cmocka_unit_test(changing_any_digit_changes_the_digest),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
