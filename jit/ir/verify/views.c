/* Ops that rearrange elements in a way that their attributes fix. */
#include <string.h>

#include "jit/ir/verify/verifier.h"

void verify_broadcast_in_dim(verifier *v, const ir_op *op) {
  kiln_type operand = operand_type(v, 0), result = result_type(v, 0);
  verify_count(v, "broadcast dimensions", op->dims.count, operand.rank);
  verify_dims(v, "broadcast dimensions", op->dims, result.rank, 0);
  verify_result(v, 0, retyped(operand.dtype, result));
  for (int d = 0; d < operand.rank; d++) {
    int64_t size = result.dims[op->dims.items[d]];
    REQUIRE(v, operand.dims[d] == 1 || operand.dims[d] == size,
            "dimension %d of %s cannot be broadcast to size %" PRId64, d, type_name(operand).text,
            size);
  }
}

void verify_concatenate(verifier *v, const ir_op *op) {
  REQUIRE(v, op->num_operands > 0, "needs at least one operand");
  kiln_type first = operand_type(v, 0);
  verify_dim(v, "dimension", op->dim, first.rank);
  inferred_shape shape = {0};
  for (int d = 0; d < first.rank; d++) verify_append_dim(v, &shape, first.dims[d]);
  int64_t total = 0;
  for (int i = 0; i < op->num_operands; i++) {
    kiln_type operand = operand_type(v, i);
    if (operand.rank == first.rank) shape.dims[op->dim] = operand.dims[op->dim];
    verify_operand(v, i, shaped(first.dtype, &shape));
    total += shape.dims[op->dim];
    REQUIRE(v, total <= MAX_TENSOR_BYTES, "the result would be too large");
  }
  shape.dims[op->dim] = total;
  verify_result(v, 0, shaped(first.dtype, &shape));
}

/* However it was written, a constant is a splat exactly if it has elements and all are equal. */
void verify_constant(ir_op *op) {
  kiln_type type = op->results[0].type;
  const char *data = op->constant.data;
  size_t size = type_bytes(type), step = kiln_dtype_size(type.dtype);
  op->constant.is_splat =
      size && (op->constant.is_splat || memcmp(data, data + step, size - step) == 0);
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
    verify_append_dim(v, &shape, pad->low.items[d] + span + pad->high.items[d]);
  }
  verify_result(v, 0, shaped(operand.dtype, &shape));
}

void verify_reshape(verifier *v) {
  kiln_type operand = operand_type(v, 0), result = result_type(v, 0);
  verify_result(v, 0, retyped(operand.dtype, result));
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
    REQUIRE(v, start <= limit && limit <= operand.dims[d],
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
