/* Calls, branches and loops. */
#include "jit/ir/verify/verifier.h"

static void verify_passes_operands(verifier *v, const ir_region *region) {
  verify_count(v, "operands", v->op->num_operands, region->num_arguments);
  for (int i = 0; i < region->num_arguments; i++) verify_operand(v, i, region->arguments[i].type);
}

void verify_barrier(verifier *v, const ir_op *op) {
  for (int i = 0; i < op->num_results; i++) verify_result(v, i, operand_type(v, i));
}

void verify_call(verifier *v, const ir_op *op) {
  const ir_region *body = &op->callee->body;
  verify_passes_operands(v, body);
  for (int i = 0; i < op->num_results; i++) verify_result(v, i, body->yields[i]->type);
}

void verify_branches(verifier *v, const ir_op *op, kiln_dtype selector) {
  verify_operand(v, 0, scalar_type(selector));
  for (int r = 0; r < op->num_regions; r++) {
    verify_count(v, "branch arguments", op->regions[r].num_arguments, 0);
    verify_count(v, "branch results", op->regions[r].num_yields, op->num_results);
  }
  for (int i = 0; i < op->num_results; i++) {
    kiln_type first = op->regions[0].yields[i]->type;
    inferred_shape shape = shape_like(first);
    for (int r = 1; r < op->num_regions; r++) {
      kiln_type other = op->regions[r].yields[i]->type;
      verify_type(v, "branch result", i, other, shaped(first.dtype, &shape));
      refine_shape(&shape, other);
    }
    verify_result(v, i, shaped(first.dtype, &shape));
  }
}

void verify_while(verifier *v, const ir_op *op) {
  const ir_region *condition = &op->regions[0], *body = &op->regions[1];
  verify_passes_operands(v, condition);
  verify_passes_operands(v, body);
  verify_count(v, "condition results", condition->num_yields, 1);
  verify_type(v, "condition result", 0, condition->yields[0]->type, scalar_type(KILN_BOOL));
  verify_count(v, "body results", body->num_yields, op->num_results);
  for (int i = 0; i < op->num_results; i++) {
    verify_type(v, "body result", i, body->yields[i]->type, body->arguments[i].type);
    verify_result(v, i, body->arguments[i].type);
  }
}

/* `slice` with one more dimension, of `length`, at the scanned place. */
static inferred_shape stacked(verifier *v, kiln_type slice, int64_t length) {
  int64_t dim = v->op->scan.dim;
  verify_dim(v, "dimension", dim, slice.rank + 1);
  inferred_shape shape = {0};
  for (int d = 0; d <= slice.rank; d++)
    verify_append_dim(v, &shape, d == dim ? length : slice.dims[d - (d > dim)]);
  return shape;
}

/* Inputs are told from carries by having a dimension more than the region's arguments. */
void verify_scan(verifier *v, ir_op *op) {
  const ir_region *body = &op->regions[0];
  verify_count(v, "region arguments", body->num_arguments, op->num_operands);
  int inputs = 0;
  int64_t length = KILN_DYNAMIC;
  for (; inputs < op->num_operands; inputs++) {
    kiln_type slice = body->arguments[inputs].type, input = operand_type(v, inputs);
    if (input.rank == slice.rank) break;
    inferred_shape shape = stacked(v, slice, length);
    verify_operand(v, inputs, shaped(slice.dtype, &shape));
    length = known_size(length, input.dims[op->scan.dim]);
  }
  op->scan.num_inputs = inputs;
  int outputs = op->num_results - (op->num_operands - inputs);
  REQUIRE(v, inputs > 0 && outputs >= 0, "needs an input, and a result for each carry");
  for (int i = 0; i < outputs; i++) {
    inferred_shape shape = stacked(v, body->yields[i]->type, length);
    verify_result(v, i, shaped(body->yields[i]->type.dtype, &shape));
  }
  for (int i = outputs, carry = inputs; i < op->num_results; i++, carry++) {
    kiln_type type = body->arguments[carry].type;
    verify_operand(v, carry, type);
    verify_type(v, "region result", i, body->yields[i]->type, type);
    verify_result(v, i, type);
  }
}
