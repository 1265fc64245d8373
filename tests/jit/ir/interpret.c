/* The meanings of ops, on single elements and on tensors. */
#include <math.h>

#include "jit/interpret/interpret.h"
#include "tests/base/allocations.h"
#include "tests/jit/ir/modules.h"

static scalar apply(opcode code, kiln_dtype dtype, scalar a, scalar b) {
  return scalar_apply(&(scalar_op){code, dtype, .result = dtype}, (scalar[]){a, b});
}

TEST(integer_ops_are_defined_everywhere) {
  static const struct {
    opcode code;
    kiln_dtype dtype;
    int64_t a, b, expected;
  } cases[] = {
      {OP_DIVIDE, KILN_I32, -7, 2, -3},
      {OP_DIVIDE, KILN_I32, 7, 0, -1},
      {OP_DIVIDE, KILN_U8, 200, 0, 255},
      {OP_DIVIDE, KILN_I64, INT64_MIN, -1, INT64_MIN},
      {OP_REMAINDER, KILN_I8, -7, 2, -1},
      {OP_REMAINDER, KILN_I8, -7, 0, -7},
      {OP_REMAINDER, KILN_I64, INT64_MIN, -1, 0},
      {OP_POWER, KILN_I32, 3, 4, 81},
      {OP_POWER, KILN_I32, 2, -1, 0},
      {OP_POWER, KILN_I32, -1, -3, -1},
      {OP_SHIFT_LEFT, KILN_I16, 1, 16, 0},
      {OP_SHIFT_RIGHT_LOGICAL, KILN_I8, -128, 7, 1},
      {OP_SHIFT_RIGHT_ARITHMETIC, KILN_I8, -128, -1, -1},
      {OP_SHIFT_RIGHT_ARITHMETIC, KILN_U8, 128, 1, 192},
      {OP_COUNT_LEADING_ZEROS, KILN_I16, 0, 0, 16},
      {OP_ABS, KILN_I8, -128, 0, -128},
      {OP_MAXIMUM, KILN_U64, -1, 1, -1},
      {OP_ADD, KILN_BOOL, 1, 1, 1},
      {OP_NOT, KILN_BOOL, 1, 0, 0},
  };
  for (size_t i = 0; i < COUNT_OF(cases); i++) {
    kiln_dtype t = cases[i].dtype;
    assert_int_equal(
        apply(cases[i].code, t, scalar_from_int(t, cases[i].a), scalar_from_int(t, cases[i].b)),
        scalar_from_int(t, cases[i].expected));
  }
}

static scalar f64(double x) {
  return scalar_from_double(KILN_F64, x);
}

static double on_doubles(opcode code, double a, double b) {
  return scalar_to_double(KILN_F64, apply(code, KILN_F64, f64(a), f64(b)));
}

TEST(floats_keep_nans_and_the_signs_of_zeros) {
  assert_true(isnan(on_doubles(OP_MAXIMUM, 1, NAN)) && isnan(on_doubles(OP_MINIMUM, NAN, 1)));
  assert_false(signbit(on_doubles(OP_MAXIMUM, -0.0, 0.0)));
  assert_true(signbit(on_doubles(OP_MINIMUM, 0.0, -0.0)));
  assert_true(signbit(on_doubles(OP_SIGN, -0.0, 0)));
  assert_int_equal(f64(on_doubles(OP_ROUND_NEAREST_EVEN, -0.5, 0)), f64(-0.0));
  assert_int_equal(f64(on_doubles(OP_ROUND_NEAREST_EVEN, 2.5, 0)), f64(2));
  scalar_op less = {OP_COMPARE, KILN_F64, KILN_BOOL, .direction = CMP_LT};
  for (less.total_order = 0; less.total_order < 2; less.total_order++) {
    assert_int_equal(scalar_apply(&less, (scalar[]){f64(-0.0), f64(0)}), less.total_order);
    assert_int_equal(scalar_apply(&less, (scalar[]){f64(INFINITY), f64(NAN)}), less.total_order);
  }
}

TEST(conversions_saturate_and_round_once) {
  assert_int_equal(scalar_convert(KILN_F64, KILN_I8, f64(-1e9)), 0x80);
  assert_int_equal(scalar_convert(KILN_F64, KILN_I64, f64(0x1p63)), INT64_MAX);
  assert_int_equal(scalar_convert(KILN_F64, KILN_U64, f64(0x1p63)), UINT64_C(1) << 63);
  assert_int_equal(scalar_convert(KILN_F64, KILN_U32, f64(-3.5)), 0);
  assert_int_equal(scalar_convert(KILN_F64, KILN_I32, f64(NAN)), 0);
  assert_int_equal(scalar_convert(KILN_F64, KILN_BOOL, f64(NAN)), 1);
  /* Just above a tie, which going through a double would turn into one. */
  assert_int_equal(scalar_convert(KILN_U64, KILN_F32, 0x8000008000000001), 0x5F000001);
}

TEST(erf_inv_inverts_erf_into_the_tails) {
  for (int exponent = 1; exponent <= 53; exponent++) {
    double small = ldexp(1, -exponent), y = on_doubles(OP_ERF_INV, 1 - small, 0);
    assert_true(erfcl(y * (1 + 0x1p-51L)) < small && small < erfcl(y * (1 - 0x1p-51L)));
    y = on_doubles(OP_ERF_INV, small * small, 0);
    assert_true(fabsl(erfl(y) / (small * small) - 1) < 0x1p-51);
  }
  assert_true(on_doubles(OP_ERF_INV, -1, 0) == -INFINITY && isnan(on_doubles(OP_ERF_INV, 2, 0)));
}

static bytes meanings;

static kiln_status check_meaning(const ir_function *function, kiln_error *err) {
  char actual[64], expected[64];
  size_t size = type_bytes(function->body.yields[0]->type);
  assert_true(size <= sizeof actual);
  TRY(ir_interpret(function, NULL, (void *[]){actual, expected}, NULL, err));
  if (memcmp(actual, expected, size) != 0) stop("wrong: ", function->name, __FILE__, __LINE__);
  digest unused;
  return ir_digest(function, &unused, err);
}

static kiln_status check_meanings(kiln_error *err) {
  ir_module *module;
  TRY(ir_parse(meanings.data, meanings.size, "meanings.mlir", &module, err));
  kiln_status status = KILN_OK;
  for (size_t i = 0; status == KILN_OK && i < module->functions.count; i++)
    status = check_meaning(module->functions.items[i], err);
  ir_module_free(module);
  return status;
}

TEST(tensor_ops_give_the_expected_values_or_run_out_of_memory_cleanly) {
  meanings = read_file("tests/jit/ir/meanings.mlir");
  assert_ok(check_meanings(&err));
  fail_each_allocation(check_meanings);
  bytes_free(&meanings);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(integer_ops_are_defined_everywhere),
      cmocka_unit_test(floats_keep_nans_and_the_signs_of_zeros),
      cmocka_unit_test(conversions_saturate_and_round_once),
      cmocka_unit_test(erf_inv_inverts_erf_into_the_tails),
      cmocka_unit_test(tensor_ops_give_the_expected_values_or_run_out_of_memory_cleanly),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
