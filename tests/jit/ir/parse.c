/* What the parser and verifier accept, and how they refuse the rest. */
#include <inttypes.h>

#include "tests/base/allocations.h"
#include "tests/jit/ir/modules.h"

static kiln_status try_parse(const char *text, size_t size, kiln_error *err) {
  /* A copy with nothing after it, so that a sanitizer sees a read past the end. */
  char *exact = malloc(size + !size);
  assert_non_null(exact);
  memcpy(exact, text, size);
  ir_module *module;
  kiln_status status = ir_read(exact, size, "test.mlir", &module, err);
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
  static const char *const files[][2] = {
      {"\xEF\xBB\xBF// saved\r\nHloModule m", "test.mlir is HLO text, not StableHLO text: export"},
      {"\x08\x01\x12\xA5\x0F\x0A", "is a TensorFlow SavedModel"},
      {"saved_model_schema_version: 1", "is a TensorFlow SavedModel"},
      {"\x08\x0A\x12\x07pytorch", "is an ONNX model"},
      {"{ lambda ; a:f32[]. let", "is a jaxpr"},
      {"\xFF\xFEm", "save it as UTF-8"},
      {"PK\x03\x04", "is a zip archive"},
  };
  for (size_t i = 0; i < COUNT_OF(files); i++)
    assert_refused(try_text(files[i][0], &err), KILN_UNSUPPORTED, files[i][1]);
  ir_module *module;
  assert_refused(ir_read("", (size_t)UINT32_MAX + 1, NULL, &module, &err), KILN_UNSUPPORTED,
                 "4 GiB");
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

TEST(a_signature_is_flattened_with_its_notes) {
  ir_module *module =
      parse("func.func @größe(%t: !stablehlo.token, %p: tuple<tensor<i8>, tuple<tensor<i8>>> "
            "{jax.arg_info = \"p\"},"
            "  %é: tensor<i8> {kiln.name = \"ünï\", jax.arg_info = \"no\", tf.aliasing_output = 1},"
            "  %b: tensor<i8> {jax.arg_info = \"no\", tf.resource_name = \"w\", "
            "jax.global_constant = \"b\"})"
            "  -> (!stablehlo.token, tensor<i8> {kiln.name = \"r\"}) {"
            "  return %t, %é : !stablehlo.token, tensor<i8> }");
  const ir_function *f = function_of(module, "größe");
  static const char *const names[] = {"p[0]", "p[1][0]", "ünï", "w"};
  assert_int_equal(f->body.num_arguments, 4);
  for (int i = 0; i < 4; i++) {
    assert_string_equal(f->argument_names[i], names[i]);
    assert_int_equal(f->aliases[i], i == 2 ? 0 : -1);
    assert_int_equal(f->global_constants[i] != NULL, i == 3);
  }
  assert_string_equal(f->global_constants[3], "b");
  assert_string_equal(f->result_names[0], "r");
  assert_true(f->token_arguments.count == 1 && f->token_arguments.items[0] == 0);
  assert_true(f->token_results.count == 1 && f->body.num_yields == 1);
  assert_survives_printing(module);
  ir_module_free(module);
}

TEST(names_are_taken_from_the_function_that_jax_wraps) {
  ir_module *module = parse(
      "func.func @main(%a: tensor<i8>, %b: tensor<i8> loc(unknown)) {"
      "  %c = stablehlo.not %a : tensor<i8> call @other(%a) : (tensor<i8>) -> ()"
      "  call @_wrapped_jax_export_main(%c, %b) : (tensor<i8>, tensor<i8>) -> () return }"
      "func.func @other(%0: tensor<i8> loc(\"jit(f)/sin\")) { return }"
      "func.func @_wrapped_jax_export_main(%0: tensor<i8> loc(\"n\"), %1: tensor<i8> loc(\"x\")) {"
      "  return }");
  assert_string_equal(entry_of(module)->argument_names[0], "");
  assert_string_equal(entry_of(module)->argument_names[1], "x");
  ir_module_free(module);
}

TEST(other_spellings_are_read_as_the_plain_ones) {
  ir_module *module = parse_file("tests/jit/ir/synonyms.mlir");
  assert_true(module->functions.count > 20);
  ir_function **pair = module->functions.items;
  for (size_t i = 0; i < module->functions.count; i += 2)
    if (!digest_equal(digest_of_function(pair[i]), digest_of_function(pair[i + 1])))
      stop("differs from its plain form: @", pair[i]->name, __FILE__, __LINE__);
  ir_module_free(module);
}

TEST(line_ends_and_comments_change_nothing) {
  bytes text = read_file("tests/jit/ir/rarer_ops.mlir"), saved = {0};
  bytes_printf(&saved, "\xEF\xBB\xBF");
  for (const char *c = text.data; *c; c++) {
    if (*c == '\n') bytes_printf(&saved, "\r");
    bytes_append(&saved, c, 1);
    if (*c == '\n' || (*c == '=' && c[1] == ' ')) bytes_printf(&saved, "\t// «\"a» > }\r\n");
  }
  ir_module *original = parse(text.data), *resaved = parse(saved.data);
  assert_same_functions(original, resaved);
  assert_ok(try_text("// old line ends\r#a = 1\rfunc.func @main() { return }", &err));
  ir_module_free(original);
  ir_module_free(resaved);
  bytes_free(&text);
  bytes_free(&saved);
}

TEST(a_custom_call_keeps_what_it_is_given) {
  ir_module *module = parse_file("tests/jit/ir/rarer_ops.mlir");
  ir_op **ops = function_of(module, "externs")->body.ops;
  const ir_custom_call *call = &ops[8]->custom_call;
  assert_string_equal(call->target, "my target");
  assert_true(call->has_side_effect && call->config.size == 4);
  assert_memory_equal(call->config.data, "a\0\xFF\"", 5);
  assert_true(call->num_functions == 1 && call->functions[0] == entry_of(module));
  assert_string_equal(ir_find_attribute(ops[8], "note")->string, "n");
  int64_t integer = 0;
  double number = 0;
  assert_true(ir_integer_attribute(ops[9], "uplo", &integer) && integer == 76);
  assert_true(ir_float_attribute(ops[9], "rate", &number) && number == 0.5);
  assert_false(ir_integer_attribute(ops[9], "rate", &integer));
  assert_string_equal(ir_find_attribute(ops[9], "uplo")->text, "76 : ui8");
  assert_string_equal(entry_of(module)->body.ops[0]->device, "/device:CPU:1");
  assert_true(module->num_replicas == 4 && module->num_partitions == 2);
  ir_module_free(module);
}

TEST(effects_externs_and_dynamism_are_seen_through_regions_and_calls) {
  ir_module *module = parse(
      "func.func @main(%i: tensor<i32>) {"
      "  \"stablehlo.case\"(%i) ({ call @loud() : () -> () return }) : (tensor<i32>) -> ()"
      "  call @quiet() : () -> () call @loud() : () -> () return }"
      "func.func @quiet() { %0 = stablehlo.replica_id : tensor<ui32> return }"
      "func.func @loud() { stablehlo.custom_call @f() {has_side_effect = true} : () -> () return }"
      "func.func @open() { call @asserts() : () -> () return }"
      "func.func @asserts() { stablehlo.custom_call @shape_assertion() : () -> () return }"
      "func.func @sized(%x: tensor<?xf32>) { %0 = chlo.sinh %x : tensor<?xf32> return }");
  const ir_function *entry = entry_of(module), *quiet = function_of(module, "quiet");
  assert_true(entry->has_effects && entry->is_static && !entry->needs_decomposition);
  assert_true(entry->body.ops[0]->has_effects && !entry->body.ops[1]->has_effects);
  assert_true(quiet->has_externs && !quiet->has_effects);
  assert_false(function_of(module, "open")->is_static || function_of(module, "sized")->is_static);
  assert_true(function_of(module, "sized")->needs_decomposition);
  const ir_op **externs;
  size_t count;
  assert_ok(ir_list_externs(entry, &externs, &count, &err));
  assert_int_equal(count, 2);
  assert_true(externs[0]->code == OP_CUSTOM_CALL && externs[1] == quiet->body.ops[0]);
  free((void *)externs);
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
  expect_constant("dense<\"0xF1080F\"> : tensor<3xi4>", "\x01\x08\x0F", 3, false);
  expect_constant("dense<[1.0, -2.0]> : tensor<2xbf16>", "\x80\x3F\x00\xC0", 4, false);
  expect_constant("dense<[448.0, 0x7F]> : tensor<2xf8E4M3FN>", "\x7E\x7F", 2, false);
  expect_constant("dense<(0.1, -12.5)> : tensor<4xcomplex<f64>>", doubles, 16, true);
  expect_constant("dense<[0.1, // > 0\n -12.5]> : tensor<2xf64>", doubles, 16, false);

  /* Halfway between two doubles, but for a digit a thousand places on. */
  bytes literal = {0};
  bytes_printf(&literal, "dense<9007199254740993.%01000d> : tensor<f64>", 1);
  expect_constant(literal.data, &(double){9007199254740994}, 8, true);
  bytes_free(&literal);
}

TEST(a_resource_has_one_size) {
  assert_refused(try_text("func.func @main() { stablehlo.constant dense_resource<r> : tensor<1xi8>"
                          "  stablehlo.constant dense_resource<r> : tensor<9xi8> return }"
                          "{-# dialect_resources: { builtin: { r: \"0x0100000007\" } } #-}",
                          &err),
                 KILN_UNSUPPORTED, "cannot be both i8[1] and i8[9]");
}

TEST(decimals_round_as_the_c_library_has_it) {
  enum { COUNT = 50000 };
  static double expected[COUNT];
  bytes literal = {0};
  bytes_printf(&literal, "dense<[");
  for (int i = 0; i < COUNT; i++) {
    uint64_t random = hash_mix(hash_mix(1, i), 2), digits = random >> i % 64;
    /* Odd numbers of 54 bits lie halfway between two doubles. */
    uint64_t halfway = random >> 11 | UINT64_C(1) << 53 | 1;
    size_t start = literal.size;
    if (i % 8)
      bytes_printf(&literal, "%s%d.%" PRIu64 "e%d,", i % 3 ? "" : "-", i % 5, digits, i % 71 - 30);
    else
      bytes_printf(&literal, "%" PRIu64 ".%02d,", halfway, i % 3);
    expected[i] = strtod(literal.data + start, NULL);
  }
  bytes_printf(&literal, "]> : tensor<%dxf64>", COUNT);
  expect_constant(literal.data, expected, sizeof expected, false);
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

/* Each alias is a tuple of `width` of the one before. */
static kiln_status try_tuples(int count, int width, int uses, kiln_error *err) {
  bytes text = {0};
  bytes_printf(&text, "!t0 = !stablehlo.token\n");
  for (int i = 1; i <= count; i++) {
    bytes_printf(&text, "!t%d = tuple<", i);
    for (int k = 0; k < width; k++) bytes_printf(&text, "!t%d,", i - 1);
    bytes_printf(&text, ">\n");
  }
  bytes_printf(&text, "func.func @main(%%t: !t%d) {", count);
  for (int i = 0; i < uses; i++)
    bytes_printf(&text, "stablehlo.custom_call @f(%%t) : (!t%d) -> ()", count);
  bytes_printf(&text, "return }");
  kiln_status status = try_text(text.data, err);
  bytes_free(&text);
  return status;
}

TEST(a_short_text_cannot_ask_for_huge_tuples) {
  assert_ok(try_tuples(IR_MAX_DEPTH, 1, 1, &err));
  assert_refused(try_tuples(IR_MAX_DEPTH + 1, 1, 1, &err), KILN_UNSUPPORTED, "types nest more");
  assert_refused(try_tuples(60, 2, 1, &err), KILN_UNSUPPORTED, "this tuple has more than");
  assert_refused(try_tuples(16, 2, 1000, &err), KILN_UNSUPPORTED, "values, uses and group members");
}

TEST(the_number_of_ops_is_bounded) {
  if (!getenv("KILN_TEST_FULL")) skip();
  assert_refused(try_repeating("sdy.sharding_group %i:tensor<i32>", "", IR_MAX_WRITTEN_OPS, &err),
                 KILN_UNSUPPORTED, "the program has more than 4194304 ops");
}

static void cut_and_mistype(const char *path) {
  static const char typos[] = "0129-x%#@!?\"\\<>[]{}(),:= \n";
  bytes text = read_file(path);
  kiln_error err;
  for (size_t at = 0; at < text.size; at += getenv("KILN_TEST_FULL") ? 1 : 7) {
    if (try_parse(text.data, at, &err) != KILN_OK)
      assert_non_null(strstr(err.message, "test.mlir"));
    char original = text.data[at];
    text.data[at] = typos[at % (sizeof typos - 1)];
    if (try_parse(text.data, text.size, &err) != KILN_OK)
      assert_non_null(strstr(err.message, "test.mlir:"));
    text.data[at] = original;
  }
  bytes_free(&text);
}

TEST(a_cut_or_mistyped_file_is_read_or_refused) {
  cut_and_mistype("tests/jit/ir/every_op.mlir");
  cut_and_mistype("tests/jit/ir/rarer_ops.mlir");
  cut_and_mistype("tests/jit/ir/synonyms.mlir");
  cut_and_mistype("tests/jit/ir/newer_ops.mlir");
}

static bytes rarer_ops;

static kiln_status parse_rarer_ops(kiln_error *err) {
  ir_module *module;
  TRY(ir_parse(rarer_ops.data, rarer_ops.size, "rarer_ops.mlir", &module, err));
  assert_false(function_of(module, "decomposed")->needs_decomposition);
  ir_module_free(module);
  return KILN_OK;
}

TEST(running_out_of_memory_leaks_nothing) {
  rarer_ops = read_file("tests/jit/ir/rarer_ops.mlir");
  fail_each_allocation(parse_rarer_ops);
  bytes_free(&rarer_ops);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(each_broken_rule_is_named),
      cmocka_unit_test(an_error_shows_its_place_and_text),
      cmocka_unit_test(other_kinds_of_file_are_refused),
      cmocka_unit_test(names_and_aliases_come_from_attributes_and_locations),
      cmocka_unit_test(a_signature_is_flattened_with_its_notes),
      cmocka_unit_test(names_are_taken_from_the_function_that_jax_wraps),
      cmocka_unit_test(other_spellings_are_read_as_the_plain_ones),
      cmocka_unit_test(line_ends_and_comments_change_nothing),
      cmocka_unit_test(a_custom_call_keeps_what_it_is_given),
      cmocka_unit_test(effects_externs_and_dynamism_are_seen_through_regions_and_calls),
      cmocka_unit_test(the_entry_is_main_or_the_only_public_function),
      cmocka_unit_test(constants_are_read_in_every_spelling),
      cmocka_unit_test(a_resource_has_one_size),
      cmocka_unit_test(decimals_round_as_the_c_library_has_it),
      cmocka_unit_test(depth_and_inlined_size_are_bounded),
      cmocka_unit_test(a_short_text_cannot_ask_for_huge_tuples),
      cmocka_unit_test(the_number_of_ops_is_bounded),
      cmocka_unit_test(a_cut_or_mistyped_file_is_read_or_refused),
      cmocka_unit_test(running_out_of_memory_leaks_nothing),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
