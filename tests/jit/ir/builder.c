/* Making modules op by op, and out of other modules. */
#include "tests/base/allocations.h"
#include "tests/jit/ir/modules.h"

#define BODY(name)                                                                                 \
  static kiln_status name(ir_builder *b, __attribute__((unused)) void *state,                      \
                          __attribute__((unused)) kiln_error *err)

static const kiln_type number = {.dtype = KILN_F32};
static const kiln_type matrix = {KILN_F32, 2, (const int64_t[]){2, 3}};

static void assert_reads_as(ir_module *built, const char *text) {
  ir_module *expected = parse(text);
  assert_true(
      digest_equal(digest_of_function(entry_of(built)), digest_of_function(entry_of(expected))));
  assert_survives_printing(built);
  ir_module_free(expected);
  ir_module_free(built);
}

static ir_region adder(ir_builder *b) {
  ir_value *pair = ir_begin_region(b, (kiln_type[]){number, number}, 2);
  ir_value *sum = ir_emit(b, (ir_op){.code = OP_ADD, IR_OPERANDS(&pair[0], &pair[1])});
  return ir_end_region(b, &sum, 1);
}

BODY(build_row_sums) {
  ir_begin_function(b, "main", true);
  ir_value *x = ir_add_argument(b, matrix, "x");
  ir_value *zero = ir_emit_constant(b, number, &(float){0}, true);
  ir_region region = adder(b);
  ir_op reduce = {.code = OP_REDUCE, IR_OPERANDS(x, zero), .regions = &region, .num_regions = 1};
  ir_set_attributes(b, &reduce, "dimensions = array<i64: 1>, device = \"cpu:1\"");
  ir_value *sums = ir_emit(b, reduce), *late = ir_add_argument(b, sums->type, NULL);
  ir_value *both = ir_emit(b, (ir_op){.code = OP_CONCATENATE, IR_OPERANDS(sums, late)});
  ir_value *narrow =
      ir_emit_as(b, IR_ANY_SHAPE(KILN_I8), (ir_op){.code = OP_CONVERT, IR_OPERANDS(both)});
  ir_end_function(b, (ir_value *[]){narrow, x}, 2);
  return KILN_OK;
}

TEST(result_types_are_inferred) {
  ir_module *module;
  assert_ok(ir_build_module(NULL, build_row_sums, NULL, &module, &err));
  assert_string_equal(entry_of(module)->argument_names[0], "x");
  assert_reads_as(
      module,
      "func.func @main(%x: tensor<2x3xf32>, %y: tensor<2xf32>) -> (tensor<4xi8>, tensor<2x3xf32>) {"
      "  %0 = stablehlo.constant dense<0.0> : tensor<f32>"
      "  %1 = stablehlo.reduce(%x init: %0) applies stablehlo.add across dimensions = [1]"
      "       {device = \"cpu:1\"} : (tensor<2x3xf32>, tensor<f32>) -> tensor<2xf32>"
      "  %2 = stablehlo.concatenate %1, %y, dim = 0 : (tensor<2xf32>, tensor<2xf32>) -> "
      "tensor<4xf32>"
      "  %3 = stablehlo.convert %2 : (tensor<4xf32>) -> tensor<4xi8>"
      "  return %3, %x : tensor<4xi8>, tensor<2x3xf32> }");
}

typedef struct request {
  opcode code;
  const char *attributes;
  ir_value *value;
} request;

BODY(begin) {
  request *r = state;
  ir_begin_function(b, "main", true);
  r->value = ir_add_argument(b, matrix, NULL);
  return KILN_OK;
}

BODY(apply) {
  request *r = state;
  ir_op draft = {.code = r->code, IR_OPERANDS(r->value)};
  ir_set_attributes(b, &draft, r->attributes);
  r->value = ir_emit(b, draft);
  return KILN_OK;
}

BODY(use_an_inner_value) {
  ir_end_function(b, adder(b).yields, 1);
  return KILN_OK;
}

BODY(use_a_region_twice) {
  ir_begin_region(b, NULL, 0);
  ir_value *yes = ir_emit_constant(b, (kiln_type){.dtype = KILN_BOOL}, &(bool){true}, true);
  ir_begin_region(b, NULL, 0);
  ir_region branch = ir_end_region(b, &yes, 1);
  ir_emit(b, (ir_op){.code = OP_IF,
                     IR_OPERANDS(yes),
                     .regions = (ir_region[]){branch, branch},
                     .num_regions = 2});
  return KILN_OK;
}

BODY(end) {
  ir_end_function(b, &((request *)state)->value, 1);
  return KILN_OK;
}

TEST(building_goes_on_after_a_refusal) {
  static const struct {
    opcode code;
    const char *attributes, *message;
  } refusals[] = {
      {OP_TRANSPOSE, "permutation = [0, 0]",
       "stablehlo.transpose: permutation: dimension 0 is used twice"},
      {OP_TRANSPOSE, "", "needs the attribute permutation"},
      {OP_TRANSPOSE, "{permutatoin = [1, 0]}", "does not take 'permutatoin'"},
      {OP_TRANSPOSE, "permutation = [1, 0] x", "attributes:1:22: expected ','"},
      {OP_RESHAPE, "", "cannot be inferred, and must be given"},
      {OP_ADD, "", "the number of operands should be 2, but is 1"},
      {OP_CALL, "callee = @main", "@main is not defined"},
  };
  ir_builder *b;
  request r = {0};
  assert_ok(ir_builder_create(NULL, &b, &err));
  assert_refused(ir_build(b, end, &r, &err), KILN_INVALID_ARGUMENT, "no function has begun");
  assert_ok(ir_build(b, begin, &r, &err));
  for (size_t i = 0; i < COUNT_OF(refusals); i++) {
    r.code = refusals[i].code;
    r.attributes = refusals[i].attributes;
    assert_refused(ir_build(b, apply, &r, &err), KILN_INVALID_PROGRAM, refusals[i].message);
  }
  assert_refused(ir_build(b, use_an_inner_value, NULL, &err), KILN_INVALID_ARGUMENT,
                 "is not a value of");
  assert_refused(ir_build(b, use_a_region_twice, NULL, &err), KILN_INVALID_ARGUMENT,
                 "in use already");
  r.code = OP_TRANSPOSE;
  r.attributes = "{permutation = array<i64: 1, 0>}";
  assert_ok(ir_build(b, apply, &r, &err));
  assert_ok(ir_build(b, end, &r, &err));
  ir_module *module;
  assert_ok(ir_builder_finish(b, &module, &err));
  assert_reads_as(
      module, "func.func @main(%x: tensor<2x3xf32>) -> tensor<3x2xf32> {"
              "  %0 = stablehlo.transpose %x, dims = [1, 0] : (tensor<2x3xf32>) -> tensor<3x2xf32>"
              "  return %0 : tensor<3x2xf32> }");
  assert_refused(ir_build_module(NULL, begin, &r, &module, &err), KILN_INVALID_ARGUMENT,
                 "never ended");
}

/* A loop over [n] whose result is doubled twice, by functions that may be the same. */
#define DOUBLER(name, n, twice)                                                                    \
  "func.func private @" name "(%x: tensor<" n "xf32>) -> tensor<" twice "xf32> {"                  \
  "  %0 = stablehlo.concatenate %x, %x, dim = 0"                                                   \
  "     : (tensor<" n "xf32>, tensor<" n "xf32>) -> tensor<" twice "xf32>"                         \
  "  return %0 : tensor<" twice "xf32> }"
#define LOOP(n, twice, fourfold, second, op)                                                       \
  "func.func @main(%x: tensor<" n "xf32>) -> tensor<" fourfold "xf32> {"                           \
  "  %no = stablehlo.constant dense<false> : tensor<i1>"                                           \
  "  %0 = stablehlo.while(%y = %x) : tensor<" n "xf32> cond { stablehlo.return %no : tensor<i1> }" \
  "  do { %z = stablehlo." op " %y : tensor<" n "xf32> stablehlo.return %z : tensor<" n "xf32> }"  \
  "  %1 = call @f(%0) : (tensor<" n "xf32>) -> tensor<" twice "xf32>"                              \
  "  %2 = call @" second "(%1) : (tensor<" twice "xf32>) -> tensor<" fourfold "xf32>"              \
  "  return %2 : tensor<" fourfold "xf32> }" DOUBLER("f", n, twice)
#define SIZED_LOOP(n, twice, fourfold, op)                                                         \
  LOOP(n, twice, fourfold, "g", op) DOUBLER("g", twice, fourfold)

static const char open_loop[] = LOOP("?", "?", "?", "f", "sine");

BODY(clone_for_five) {
  ir_cloner cloner = *(ir_cloner *)state;
  cloner.builder = b;
  ir_clone_function(&cloner, cloner.state, &(kiln_type){KILN_F32, 1, (int64_t[]){5}});
  return KILN_OK;
}

static kiln_status try_cloning(const char *text, ir_cloner cloner, ir_module **out,
                               kiln_error *err) {
  ir_module *source;
  TRY(ir_read(text, strlen(text), "source.mlir", &source, err));
  cloner.state = (void *)entry_of(source);
  kiln_status status = ir_build_module(source, clone_for_five, &cloner, out, err);
  ir_module_free(source);
  return status;
}

static bool sine_to_cosine(ir_cloner *c, const ir_op *op) {
  if (op->code != OP_SINE) return false;
  ir_op cosine = {.code = OP_COSINE, IR_OPERANDS(ir_mapped(c, op->operands[0]))};
  ir_map(c, op->results, ir_emit(c->builder, cosine));
  return true;
}

TEST(a_clone_follows_its_operands_and_outlives_its_source) {
  static const char three[] = SIZED_LOOP("3", "6", "12", "sine");
  ir_module *clone;
  assert_ok(try_cloning(open_loop, (ir_cloner){.rewrite = sine_to_cosine}, &clone, &err));
  assert_true(entry_of(clone)->is_static);
  assert_reads_as(clone, SIZED_LOOP("5", "10", "20", "cosine"));
  assert_ok(try_cloning(three, (ir_cloner){.resizes = true}, &clone, &err));
  assert_reads_as(clone, SIZED_LOOP("5", "10", "20", "sine"));
  assert_refused(try_cloning(three, (ir_cloner){0}, &clone, &err), KILN_INVALID_PROGRAM,
                 "source.mlir:1:209: stablehlo.sine: result 0 should be f32[5], but is f32[3]");
}

static kiln_status build_and_clone(kiln_error *err) {
  ir_module *module;
  TRY(ir_build_module(NULL, build_row_sums, NULL, &module, err));
  ir_module_free(module);
  TRY(try_cloning(open_loop, (ir_cloner){0}, &module, err));
  ir_module_free(module);
  return KILN_OK;
}

TEST(running_out_of_memory_leaks_nothing) {
  fail_each_allocation(build_and_clone);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(result_types_are_inferred),
      cmocka_unit_test(building_goes_on_after_a_refusal),
      cmocka_unit_test(a_clone_follows_its_operands_and_outlives_its_source),
      cmocka_unit_test(running_out_of_memory_leaks_nothing),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
