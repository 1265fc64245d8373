/* Reductions and dots. A dot is the sum of a product of two views: code generation finds matrix
 * products by that form, however the program spelled them. */
#include "jit/passes/expand/expand.h"

kiln_status expand_reduce(expander *x, const ir_op *op, node *const *in, node **out) {
  fold f;
  TRY(expand_fold(x, &op->regions[0], in, in + op->num_results, &f));
  int rank = in[0]->type.rank, kept = 0, folded = rank - op->dims.count;
  int64_t folded_last[MAX_DIMS];
  for (int d = 0; d < rank; d++) folded_last[list_contains(op->dims, d) ? folded++ : kept++] = d;
  for (int i = 0; i < f.count; i++)
    f.inputs[i] = graph_transpose(x->graph, f.inputs[i], folded_last);
  graph_reduce(x->graph, &f, op->dims.count, out);
  return KILN_OK;
}

/* The operand as a function of [batch..., lhs free..., rhs free..., contracting...]. */
static node *spread_operand(graph *g, node *operand, kiln_type space, int_list batch,
                            int_list contracting, int first_free) {
  axis_map axes[MAX_DIMS];
  for (int i = 0; i < batch.count; i++) axes[batch.items[i]] = axis_from(i);
  for (int i = 0; i < contracting.count; i++)
    axes[contracting.items[i]] = axis_from(space.rank - contracting.count + i);
  for (int d = 0; d < operand->type.rank; d++)
    if (!list_contains(batch, d) && !list_contains(contracting, d))
      axes[d] = axis_from(first_free++);
  return graph_view(g, graph_convert(g, operand, space.dtype), space, axes);
}

node *expand_dot(graph *g, const ir_op *op, node *const *in) {
  const ir_dot *dot = &op->dot;
  int contracted = dot->lhs_contracting.count;
  shape dims = shape_of(op->results[0].type);
  for (int i = 0; i < contracted; i++)
    dims.dims[dims.rank++] = in[0]->type.dims[dot->lhs_contracting.items[i]];
  kiln_type space = shape_type(&dims, op->results[0].type.dtype);
  node *lhs =
      spread_operand(g, in[0], space, dot->lhs_batch, dot->lhs_contracting, dot->lhs_batch.count);
  node *rhs = spread_operand(g, in[1], space, dot->rhs_batch, dot->rhs_contracting,
                             in[0]->type.rank - contracted);
  return graph_sum(g, graph_binary(g, OP_MULTIPLY, lhs, rhs), contracted);
}
