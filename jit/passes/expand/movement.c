/* Ops that move elements to places known at compile time. */
#include "jit/passes/expand/expander.h"

node *expand_broadcast(graph *g, const ir_op *op, node *const *in) {
  axis_map axes[MAX_DIMS];
  for (int d = 0; d < op->dims.count; d++)
    axes[d] = in[0]->type.dims[d] == 1 ? (axis_map){0} : axis_from(op->dims.items[d]);
  return graph_view(g, in[0], op->results[0].type, axes);
}

node *expand_slice(graph *g, const ir_op *op, node *const *in) {
  axis_map axes[MAX_DIMS];
  for (int d = 0; d < in[0]->type.rank; d++)
    axes[d] = (axis_map){
        .dims = {d}, .scales = {op->slice.strides.items[d]}, .offset = op->slice.starts.items[d]};
  return graph_view(g, in[0], op->results[0].type, axes);
}

node *reverse_along(graph *g, node *n, int64_t dim) {
  return graph_slice(g, n, dim, n->type.dims[dim] - 1, n->type.dims[dim], -1);
}

node *expand_reverse(graph *g, const ir_op *op, node *const *in) {
  node *reversed = in[0];
  for (int i = 0; i < op->dims.count; i++) reversed = reverse_along(g, reversed, op->dims.items[i]);
  return reversed;
}

node *expand_pad(graph *g, const ir_op *op, node *const *in) {
  axis_map axes[MAX_DIMS];
  for (int d = 0; d < in[0]->type.rank; d++) {
    int64_t scale = in[0]->type.dims[d] > 1 ? op->padding.interior.items[d] + 1 : 1;
    axes[d] = (axis_map){.scales = {scale}, .offset = op->padding.low.items[d]};
  }
  return graph_pad(g, in[0], in[1], op->results[0].type, axes);
}

node *expand_reshape(graph *g, const ir_op *op, node *const *in) {
  return graph_reshape(g, in[0], op->results[0].type);
}

node *expand_transpose(graph *g, const ir_op *op, node *const *in) {
  return graph_transpose(g, in[0], op->dims.items);
}

node *expand_concatenate(graph *g, const ir_op *op, node *const *in) {
  kiln_type type = with_dtype(op->results[0].type, in[0]->type.dtype);
  return graph_concat(g, in, op->num_operands, type, op->dim);
}
