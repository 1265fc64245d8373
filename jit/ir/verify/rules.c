/* Which rules an op follows, and how many regions and results it has. */
#include "jit/ir/verify/verifier.h"

static int count_regions(const ir_op *op) {
  switch (op->code) {
  case OP_CASE: return op->num_regions ? op->num_regions : 1;
  case OP_IF:
  case OP_SELECT_AND_SCATTER:
  case OP_WHILE: return 2;
  case OP_ALL_REDUCE:
  case OP_COLLECTIVE_REDUCE:
  case OP_MAP:
  case OP_REDUCE:
  case OP_REDUCE_SCATTER:
  case OP_REDUCE_WINDOW:
  case OP_SCAN:
  case OP_SCATTER:
  case OP_SORT: return 1;
  default: return 0;
  }
}

static int count_results(const ir_op *op, int given) {
  switch (op->code) {
  case OP_CUSTOM_CALL: return given;
  case OP_CALL: return op->callee->body.num_yields;
  case OP_CASE:
  case OP_IF:
  case OP_SCAN: return op->regions[0].num_yields;
  case OP_ALL_GATHER:
  case OP_ALL_REDUCE:
  case OP_ALL_TO_ALL:
  case OP_OPTIMIZATION_BARRIER:
  case OP_SORT:
  case OP_WHILE: return op->num_operands;
  case OP_COLLECTIVE_BROADCAST:
  case OP_COLLECTIVE_REDUCE:
    return op->num_operands - (op->num_operands && op->collective.has_dynamic_root);
  case OP_REDUCE:
  case OP_REDUCE_WINDOW:
  case OP_SCATTER: return op->num_operands / 2;
  case OP_RNG_BIT_GENERATOR:
  case OP_TOP_K: return 2;
  case OP_BATCH_NORM_GRAD:
  case OP_BATCH_NORM_TRAINING: return 3;
  default: return 1;
  }
}

/* Returns the number of results. */
static int verify_against_table(verifier *v, const ir_op *op, int given) {
  int operands = op_arity(op->code);
  if (operands != VARIADIC) verify_count(v, "operands", op->num_operands, operands);
  verify_count(v, "regions", op->num_regions, count_regions(op));
  if (operands > 0) verify_element_type(v, operand_type(v, 0).dtype);
  REQUIRE(v, op->code != OP_CALL || op->callee, "needs the attribute callee");
  return count_results(op, given);
}

static void apply_rules(verifier *v, ir_op *op) {
  switch (op->code) {
    IR_ELEMENTWISE_OPS(OP_CASE_LABEL)
    IR_SPECIAL_FUNCTION_OPS(OP_CASE_LABEL)
    verify_elementwise(v, op);
    break;
    IR_BROADCASTING_OPS(OP_CASE_LABEL)
    verify_broadcasting(v, op);
    break;
  case OP_ALL_GATHER:
  case OP_ALL_REDUCE:
  case OP_ALL_TO_ALL:
  case OP_COLLECTIVE_BROADCAST:
  case OP_COLLECTIVE_PERMUTE:
  case OP_COLLECTIVE_REDUCE:
  case OP_REDUCE_SCATTER: verify_collective(v, op); break;
  case OP_BATCH_NORM_GRAD:
  case OP_BATCH_NORM_INFERENCE:
  case OP_BATCH_NORM_TRAINING: verify_batch_norm(v, op); break;
  case OP_BROADCAST_IN_DIM:
  case OP_DYNAMIC_BROADCAST_IN_DIM: verify_broadcast_in_dim(v, op); break;
  case OP_CALL: verify_call(v, op); break;
  case OP_CASE: verify_branches(v, op, KILN_I32); break;
  case OP_CHOLESKY: verify_cholesky(v); break;
  case OP_CONCATENATE: verify_concatenate(v, op); break;
  case OP_CONSTANT:
  case OP_CONSTANT_LIKE: verify_constant(v, op); break;
  case OP_CONVOLUTION:
  case OP_DYNAMIC_CONV: verify_convolution(v, op); break;
  case OP_CUSTOM_CALL: verify_custom_call(v, op); break;
  case OP_DOT_GENERAL: verify_dot_general(v, op); break;
  case OP_DYNAMIC_PAD:
  case OP_REAL_DYNAMIC_SLICE: verify_dynamic_view(v, op); break;
  case OP_DYNAMIC_SLICE: verify_dynamic_slice(v, op); break;
  case OP_DYNAMIC_UPDATE_SLICE: verify_dynamic_update_slice(v, op); break;
  case OP_FFT: verify_fft(v, op); break;
  case OP_GATHER:
  case OP_DYNAMIC_GATHER: verify_gather(v, op); break;
  case OP_GET_DIMENSION_SIZE:
  case OP_SET_DIMENSION_SIZE: verify_dimension_size(v, op); break;
  case OP_IF: verify_branches(v, op, KILN_BOOL); break;
  case OP_IOTA:
  case OP_DYNAMIC_IOTA: verify_iota(v, op); break;
  case OP_MAP: verify_map(v, op); break;
  case OP_OPTIMIZATION_BARRIER: verify_barrier(v, op); break;
  case OP_PAD: verify_pad(v, op); break;
  case OP_PARTITION_ID:
  case OP_REPLICA_ID: verify_result(v, 0, scalar_type(KILN_U32)); break;
  case OP_RAGGED_DOT: verify_ragged_dot(v, op); break;
  case OP_REDUCE: verify_reduce(v, op); break;
  case OP_REDUCE_WINDOW: verify_reduce_window(v, op); break;
  case OP_RESHAPE:
  case OP_DYNAMIC_RESHAPE: verify_reshape(v, op); break;
  case OP_REVERSE: verify_reverse(v, op); break;
  case OP_RNG: verify_rng(v, op); break;
  case OP_RNG_BIT_GENERATOR: verify_rng_bit_generator(v); break;
  case OP_SCAN: verify_scan(v, op); break;
  case OP_SCATTER: verify_scatter(v, op); break;
  case OP_SELECT_AND_SCATTER: verify_select_and_scatter(v, op); break;
  case OP_SLICE: verify_slice(v, op); break;
  case OP_SORT: verify_sort(v, op); break;
  case OP_TOP_K: verify_top_k(v, op); break;
  case OP_TRANSPOSE: verify_transpose(v, op); break;
  case OP_TRIANGULAR_SOLVE: verify_triangular_solve(v, op); break;
  case OP_WHILE: verify_while(v, op); break;
  }
}

void verify_op(verifier *v, ir_op *op) {
  v->op = op;
  verify_count(v, "results", op->num_results, verify_against_table(v, op, op->num_results));
  apply_rules(v, op);
}

static void infer_op(verifier *v, ir_op *op, const kiln_type *types, int count) {
  op->num_results = verify_against_table(v, op, count);
  if (count) verify_count(v, "results", count, op->num_results);
  op->results = NEW_ARRAY(&v->module->arena, ir_value, op->num_results);
  for (int i = 0; i < count; i++) op->results[i].type = types[i];
  apply_rules(v, op);
}

kiln_status ir_infer(ir_module *module, ir_op *op, const kiln_type *types, int count,
                     given_types given, kiln_error *err) {
  ir_location where;
  verifier v = {.module = module, .op = op, .given = given, .where = &where, .err = err};
  if (setjmp(v.on_failure)) return *(volatile kiln_status *)&v.status;
  infer_op(&v, op, types, count);
  return KILN_OK;
}
