/* Ops whose results depend on the operands' elements at the same index. */
#include "jit/ir/verify/verifier.h"

static void verify_compare(verifier *v, ir_op *op) {
  kiln_dtype dtype = op->scalar.operand;
  ir_compare_type natural = dtype_is_float(dtype_part(dtype)) ? COMPARE_FLOAT
                            : dtype_is_signed(dtype)          ? COMPARE_SIGNED
                                                              : COMPARE_UNSIGNED;
  if (op->compare_type == COMPARE_DEFAULT) op->compare_type = natural;
  op->scalar.total_order = op->compare_type == COMPARE_TOTAL_ORDER;
  REQUIRE(v, op->scalar.total_order ? dtype_is_float(dtype) : op->compare_type == natural,
          "the comparison type does not suit %s", kiln_dtype_name(dtype));
}

/* The side with the narrower elements has one more dimension, which holds the pieces. */
static void verify_bitcast(verifier *v, kiln_dtype from, kiln_dtype to, inferred_shape *shape) {
  int from_bits = dtype_bits(from), to_bits = dtype_bits(to);
  bool fits = dtype_is_complex(from) == dtype_is_complex(to) &&
              max64(from_bits, to_bits) % min64(from_bits, to_bits) == 0;
  if (from_bits > to_bits) verify_append_dim(v, shape, from_bits / to_bits);
  if (from_bits < to_bits) {
    fits = fits && shape->rank && sizes_agree(shape->dims[shape->rank - 1], to_bits / from_bits);
    shape->rank--;
  }
  REQUIRE(v, fits, "%s cannot be read as %s", type_name(operand_type(v, 0)).text,
          kiln_dtype_name(to));
}

static kiln_dtype infer_element_type(verifier *v, opcode code, kiln_dtype data) {
  switch (code) {
  case OP_BITCAST_CONVERT:
  case OP_CONVERT: return given_dtype(v, 0);
  case OP_COMPARE:
  case OP_IS_FINITE:
  case OP_IS_INF:
  case OP_IS_NEG_INF:
  case OP_IS_POS_INF: return KILN_BOOL;
  case OP_ABS:
  case OP_IMAG:
  case OP_REAL: return dtype_part(data);
  case OP_COMPLEX:
    REQUIRE(v, !dtype_is_narrow_float(data), "is not defined on %s", kiln_dtype_name(data));
    return dtype_complex(data);
  default: return data;
  }
}

/* `code` is what the op does to elements, and `shape` is that of the operands. */
static void verify_elements(verifier *v, ir_op *op, opcode code, inferred_shape *shape) {
  kiln_dtype data = operand_type(v, code == OP_SELECT).dtype;
  for (int i = 0; i < op->num_operands; i++)
    verify_operand(v, i,
                   retyped(code == OP_SELECT && i == 0 ? KILN_BOOL : data, operand_type(v, i)));
  op->scalar.code = code;
  op->scalar.operand = data;
  op->scalar.result = infer_element_type(v, code, data);
  if (code == OP_COMPARE) verify_compare(v, op);
  if (code == OP_BITCAST_CONVERT) verify_bitcast(v, data, op->scalar.result, shape);
  if (code == OP_REDUCE_PRECISION)
    REQUIRE(v, op->scalar.exponent_bits >= 1 && op->scalar.mantissa_bits >= 0,
            "exponent_bits must be at least 1 and mantissa_bits at least 0");
  verify_result(v, 0, shaped(op->scalar.result, shape));
}

void verify_elementwise(verifier *v, ir_op *op) {
  kiln_type data = operand_type(v, op->num_operands == 3);
  inferred_shape shape = shape_like(data);
  for (int i = 0; i < op->num_operands; i++) {
    bool is_predicate = op->code == OP_SELECT && i == 0, is_bound = op->code == OP_CLAMP && i != 1;
    kiln_type expected = shaped(is_predicate ? KILN_BOOL : data.dtype, &shape);
    if ((is_predicate || is_bound) && operand_type(v, i).rank == 0) expected.rank = 0;
    verify_operand(v, i, expected);
    refine_shape(&shape, operand_type(v, i));
  }
  verify_elements(v, op, op->code, &shape);
}

static int_list last_dims(verifier *v, int count, int rank) {
  int64_t *dims = NEW_ARRAY(&v->module->arena, int64_t, count);
  for (int i = 0; i < count; i++) dims[i] = rank - count + i;
  return (int_list){dims, count};
}

static void broadcast_into(verifier *v, inferred_shape *shape, int operand, int_list dims) {
  kiln_type type = operand_type(v, operand);
  verify_count(v, "broadcast dimensions", dims.count, type.rank);
  verify_dims(v, "broadcast dimensions", dims, shape->rank, 0);
  for (int d = 0; d < type.rank; d++) {
    int64_t *size = &shape->dims[dims.items[d]], own = type.dims[d];
    if (own == 1) continue;
    REQUIRE(v, *size == 1 || sizes_agree(*size, own),
            "dimension %d of %s cannot be broadcast to size %" PRId64, d, type_name(type).text,
            *size);
    *size = *size == 1 ? own : known_size(*size, own);
  }
}

void verify_broadcasting(verifier *v, ir_op *op) {
  int least = KILN_MAX_RANK;
  inferred_shape shape = {0};
  for (int i = 0; i < op->num_operands; i++) {
    least = (int)min64(least, operand_type(v, i).rank);
    while (shape.rank < operand_type(v, i).rank) verify_append_dim(v, &shape, 1);
  }
  bool is_binary = op->num_operands == 2;
  if (is_binary && (!op->broadcast_dims.count || least == shape.rank))
    op->broadcast_dims = last_dims(v, least, shape.rank);
  for (int i = 0; i < op->num_operands; i++) {
    int rank = operand_type(v, i).rank;
    broadcast_into(v, &shape, i,
                   is_binary && rank == least ? op->broadcast_dims
                                              : last_dims(v, rank, shape.rank));
  }
  verify_elements(v, op, op_after_broadcast(op->code), &shape);
}

void verify_map(verifier *v, const ir_op *op) {
  const ir_region *region = &op->regions[0];
  REQUIRE(v, op->num_operands > 0, "needs at least one operand");
  inferred_shape shape = verify_same_shapes(v, 0, op->num_operands);
  verify_count(v, "dimensions", op->dims.count, shape.rank);
  for (int d = 0; d < shape.rank; d++)
    REQUIRE(v, op->dims.items[d] == d, "dimensions must count up from 0");
  verify_count(v, "region arguments", region->num_arguments, op->num_operands);
  for (int i = 0; i < op->num_operands; i++)
    verify_type(v, "region argument", i, region->arguments[i].type,
                scalar_type(operand_type(v, i).dtype));
  verify_count(v, "region results", region->num_yields, 1);
  kiln_type element = region->yields[0]->type;
  verify_type(v, "region result", 0, element, scalar_type(element.dtype));
  verify_result(v, 0, shaped(element.dtype, &shape));
}
