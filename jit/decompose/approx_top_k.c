/* The verifier knows nothing of this custom call, so what it relies on is checked here. */
#include "jit/decompose/rules.h"

static void require(ir_builder *b, bool holds, const char *what) {
  if (!holds) ir_build_fail(b, KILN_INVALID_PROGRAM, "ApproxTopK needs %s", what);
}

static term leading_part(term x, int64_t dim, int64_t count) {
  kiln_type type = type_of(x);
  int64_t starts[KILN_MAX_RANK] = {0}, limits[KILN_MAX_RANK], strides[KILN_MAX_RANK];
  for (int d = 0; d < type.rank; d++) {
    limits[d] = d == dim ? count : type.dims[d];
    strides[d] = 1;
  }
  ir_slice slice = {{starts, type.rank}, {limits, type.rank}, {strides, type.rank}};
  return term_emit(x.builder, (ir_op){.code = OP_SLICE, IR_OPERANDS(x.value), .slice = slice});
}

/* Exact, as on XLA's CPUs. The operands are the tensors to sort and then an unused init for each.
 */
void decompose_approx_top_k(ir_cloner *c, const ir_op *op, const term *in, term *out) {
  ir_builder *b = c->builder;
  int count = op->num_results;
  int64_t dim = -1;
  require(b, count && op->num_operands == 2 * count, "an input and an init for each result");
  require(b, op->custom_call.num_functions == 1, "a comparator");
  require(b,
          ir_integer_attribute(op, "reduction_dim", &dim) && dim >= 0 &&
              dim < op->results[0].type.rank,
          "a reduction_dim within its rank");
  ir_region comparator = ir_clone_region(c, &op->custom_call.functions[0]->body, NULL);
  ir_op draft = {.code = OP_SORT,
                 .num_operands = count,
                 .operands = values_of_terms(b, in, count),
                 .num_regions = 1,
                 .regions = &comparator,
                 .dim = dim,
                 .is_stable = true};
  const ir_op *sort = ir_append(b, &draft, NULL, 0);
  for (int i = 0; i < count; i++)
    out[i] = leading_part(term_of(b, &sort->results[i]), dim, op->results[0].type.dims[dim]);
}
