/* Ops that make or rearrange elements in a way that their attributes or shape operands fix. */
#include <string.h>

#include "jit/ir/verify/verifier.h"

/* The result's shape is given; a dynamic op also has it as its last operand. */
static kiln_type verify_output_shape(verifier *v, const ir_op *op, kiln_dtype dtype) {
  kiln_type given = given_type(v, 0);
  if (ir_op_is_dynamic(op))
    verify_index_vector(v, op->num_operands - 1, given.rank);
  else
    REQUIRE(v, type_is_static(given), "the result's shape must be static, but is %s",
            type_name(given).text);
  verify_result(v, 0, retyped(dtype, given));
  return result_type(v, 0);
}

void verify_broadcast_in_dim(verifier *v, const ir_op *op) {
  kiln_type operand = operand_type(v, 0), result = verify_output_shape(v, op, operand.dtype);
  verify_count(v, "broadcast dimensions", op->dims.count, operand.rank);
  verify_dims(v, "broadcast dimensions", op->dims, result.rank, 0);
  for (int d = 0; d < operand.rank; d++) {
    int64_t size = result.dims[op->dims.items[d]];
    REQUIRE(v, operand.dims[d] == 1 || sizes_agree(operand.dims[d], size),
            "dimension %d of %s cannot be broadcast to size %" PRId64, d, type_name(operand).text,
            size);
  }
}

void verify_concatenate(verifier *v, const ir_op *op) {
  REQUIRE(v, op->num_operands > 0, "needs at least one operand");
  kiln_type first = operand_type(v, 0);
  verify_dim(v, "dimension", op->dim, first.rank);
  inferred_shape shape = shape_like(first);
  int64_t total = 0;
  for (int i = 0; i < op->num_operands; i++) {
    kiln_type operand = operand_type(v, i);
    if (operand.rank == first.rank) shape.dims[op->dim] = operand.dims[op->dim];
    verify_operand(v, i, shaped(first.dtype, &shape));
    refine_shape(&shape, operand);
    int64_t size = operand.dims[op->dim];
    total = is_open(total) || is_open(size) ? KILN_DYNAMIC : total + size;
    REQUIRE(v, total <= MAX_TENSOR_BYTES, "the result would be too large");
  }
  shape.dims[op->dim] = total;
  verify_result(v, 0, shaped(first.dtype, &shape));
}

/* However it was written, a constant is a splat exactly if it has elements and all are equal. */
void verify_constant(verifier *v, ir_op *op) {
  const char *data = op->constant.data;
  if (op->code == OP_CONSTANT_LIKE) {
    REQUIRE(v, data, "needs a value");
    op->constant.is_splat = true;
    kiln_type like = operand_type(v, 0);
    verify_result(v, 0, (kiln_type){given_dtype(v, 0), like.rank, like.dims});
    return;
  }
  kiln_type type = verify_output_shape(v, op, given_dtype(v, 0));
  size_t size = type_bytes(type), step = kiln_dtype_size(type.dtype);
  REQUIRE(v, data || !size, "needs a value");
  op->constant.is_splat =
      size && (op->constant.is_splat || memcmp(data, data + step, size - step) == 0);
}

void verify_dimension_size(verifier *v, const ir_op *op) {
  kiln_type operand = operand_type(v, 0);
  verify_dim(v, "dimension", op->dim, operand.rank);
  if (op->code == OP_GET_DIMENSION_SIZE) {
    REQUIRE(v, operand.dims[op->dim] <= INT32_MAX, "the size does not fit in i32");
    verify_result(v, 0, scalar_type(KILN_I32));
    return;
  }
  verify_operand(v, 1, scalar_type(KILN_I32));
  inferred_shape shape = shape_like(operand);
  shape.dims[op->dim] = KILN_DYNAMIC;
  verify_result(v, 0, shaped(operand.dtype, &shape));
}

/* dynamic_pad and real_dynamic_slice end with three vectors, which have a number per dimension. */
void verify_dynamic_view(verifier *v, const ir_op *op) {
  kiln_type operand = operand_type(v, 0);
  if (op->code == OP_DYNAMIC_PAD) verify_operand(v, 1, scalar_type(operand.dtype));
  for (int i = op->num_operands - 3; i < op->num_operands; i++)
    verify_index_vector(v, i, operand.rank);
  inferred_shape shape = open_shape(operand.rank);
  verify_result(v, 0, shaped(operand.dtype, &shape));
}

void verify_iota(verifier *v, const ir_op *op) {
  kiln_type result = verify_output_shape(v, op, given_dtype(v, 0));
  verify_element_type(v, result.dtype);
  verify_dim(v, "dimension", op->dim, result.rank);
}

void verify_pad(verifier *v, const ir_op *op) {
  kiln_type operand = operand_type(v, 0);
  const ir_padding *pad = &op->padding;
  verify_operand(v, 1, scalar_type(operand.dtype));
  verify_amounts(v, "low paddings", pad->low, operand.rank, -MAX_TENSOR_BYTES);
  verify_amounts(v, "high paddings", pad->high, operand.rank, -MAX_TENSOR_BYTES);
  verify_amounts(v, "interior paddings", pad->interior, operand.rank, 0);
  inferred_shape shape = {0};
  for (int d = 0; d < operand.rank; d++) {
    int64_t span = verify_dilated(v, operand.dims[d], pad->interior.items[d] + 1);
    int64_t size = pad->low.items[d] + span + pad->high.items[d];
    REQUIRE(v, is_open(span) || size >= 0, "dimension %d would have size %" PRId64, d, size);
    verify_append_dim(v, &shape, is_open(span) ? span : size);
  }
  verify_result(v, 0, shaped(operand.dtype, &shape));
}

void verify_reshape(verifier *v, const ir_op *op) {
  kiln_type operand = operand_type(v, 0), result = verify_output_shape(v, op, operand.dtype);
  if (!type_is_static(operand) || !type_is_static(result)) return;
  REQUIRE(v, type_elements(operand) == type_elements(result),
          "%s and %s have different numbers of elements", type_name(operand).text,
          type_name(result).text);
}

void verify_reverse(verifier *v, const ir_op *op) {
  verify_dims(v, "dimensions", op->dims, operand_type(v, 0).rank, 0);
  verify_result(v, 0, operand_type(v, 0));
}

void verify_slice(verifier *v, ir_op *op) {
  kiln_type operand = operand_type(v, 0);
  ir_slice *slice = &op->slice;
  verify_amounts(v, "starts", slice->starts, operand.rank, 0);
  verify_amounts(v, "limits", slice->limits, operand.rank, 0);
  verify_count(v, "strides", slice->strides.count, operand.rank);
  int64_t *strides = COPY_ARRAY(&v->module->arena, int64_t, slice->strides.items, operand.rank);
  inferred_shape shape = {0};
  for (int d = 0; d < operand.rank; d++) {
    int64_t start = slice->starts.items[d], limit = slice->limits.items[d];
    REQUIRE(v, start <= limit && (is_open(operand.dims[d]) || limit <= operand.dims[d]),
            "%" PRId64 ":%" PRId64 " is not within dimension %d of %s", start, limit, d,
            type_name(operand).text);
    REQUIRE(v, strides[d] > 0, "stride %" PRId64 " is not positive", strides[d]);
    verify_append_dim(v, &shape, ceil_div(limit - start, strides[d]));
    /* A stride that is never taken may be huge, and would overflow an address. */
    if (shape.dims[d] <= 1) strides[d] = min64(strides[d], max64(limit - start, 1));
  }
  slice->strides.items = strides;
  verify_result(v, 0, shaped(operand.dtype, &shape));
}

void verify_transpose(verifier *v, const ir_op *op) {
  kiln_type operand = operand_type(v, 0);
  verify_count(v, "permuted dimensions", op->dims.count, operand.rank);
  verify_dims(v, "permutation", op->dims, operand.rank, 0);
  inferred_shape shape = {0};
  for (int d = 0; d < operand.rank; d++)
    verify_append_dim(v, &shape, operand.dims[op->dims.items[d]]);
  verify_result(v, 0, shaped(operand.dtype, &shape));
}
