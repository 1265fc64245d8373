#include "jit/ir/verify/verifier.h"

static void verify_compare(verifier *v, ir_op *op) {
  kiln_dtype dtype = op->scalar.operand;
  ir_compare_type natural = dtype_is_float(dtype)    ? COMPARE_FLOAT
                            : dtype_is_signed(dtype) ? COMPARE_SIGNED
                                                     : COMPARE_UNSIGNED;
  if (op->compare_type == COMPARE_DEFAULT) op->compare_type = natural;
  op->scalar.total_order = op->compare_type == COMPARE_TOTAL_ORDER;
  REQUIRE(v, natural == (op->scalar.total_order ? COMPARE_FLOAT : op->compare_type),
          "the comparison type does not suit %s", kiln_dtype_name(dtype));
}

/* The side with the narrower elements has one more dimension, which holds the pieces. */
static void verify_bitcast(verifier *v, kiln_type from, kiln_type to) {
  if ((from.dtype == KILN_BOOL) != (to.dtype == KILN_BOOL))
    verify_fail(v, KILN_UNSUPPORTED, "packing bools into bits is not supported");
  bool narrows = dtype_bits(to.dtype) < dtype_bits(from.dtype);
  kiln_type wide = narrows ? from : to, narrow = narrows ? to : from;
  inferred_shape expected = {0};
  for (int d = 0; d < wide.rank; d++) verify_append_dim(v, &expected, wide.dims[d]);
  int pieces = dtype_bits(wide.dtype) / dtype_bits(narrow.dtype);
  if (pieces > 1) verify_append_dim(v, &expected, pieces);
  REQUIRE(v, type_equal(narrow, shaped(narrow.dtype, &expected)), "%s cannot be read as %s",
          type_name(from).text, type_name(to).text);
}

static void verify_operands(verifier *v, const ir_op *op, kiln_type data) {
  for (int i = 0; i < op->num_operands; i++) {
    bool is_predicate = op->code == OP_SELECT && i == 0, is_bound = op->code == OP_CLAMP && i != 1;
    kiln_type expected = is_predicate ? retyped(KILN_BOOL, data) : data;
    if ((is_predicate || is_bound) && operand_type(v, i).rank == 0) expected.rank = 0;
    verify_operand(v, i, expected);
  }
}

void verify_elementwise(verifier *v, ir_op *op) {
  kiln_type data = operand_type(v, op->num_operands == 3 ? 1 : 0), result = result_type(v, 0);
  verify_operands(v, op, data);
  op->scalar.code = op->code;
  op->scalar.operand = data.dtype;
  op->scalar.result = result.dtype;
  if (op->code == OP_COMPARE) verify_compare(v, op);
  if (op->code == OP_REDUCE_PRECISION)
    REQUIRE(v, op->scalar.exponent_bits >= 1 && op->scalar.mantissa_bits >= 0,
            "exponent_bits must be at least 1 and mantissa_bits at least 0");
  switch (op->code) {
  case OP_BITCAST_CONVERT: verify_bitcast(v, data, result); break;
  case OP_CONVERT: verify_result(v, 0, retyped(result.dtype, data)); break;
  case OP_COMPARE:
  case OP_IS_FINITE: verify_result(v, 0, retyped(KILN_BOOL, data)); break;
  default: verify_result(v, 0, data);
  }
}
