/* Ops that move elements to places known at compile time. */
#include "jit/passes/expand/expand.h"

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

node *expand_reverse(graph *g, const ir_op *op, node *const *in) {
  node *reversed = in[0];
  for (int i = 0; i < op->dims.count; i++) {
    int64_t dim = op->dims.items[i], size = reversed->type.dims[dim];
    reversed = graph_slice(g, reversed, dim, size - 1, size, -1);
  }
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

static node *as_bits(graph *g, node *n) {
  return graph_bitcast(g, n, dtype_unsigned(kiln_dtype_size(n->type.dtype)));
}

/* How far each piece lies from the low end of its whole. The last dimension counts the pieces. */
static node *piece_offsets(graph *g, kiln_type pieces, kiln_dtype whole) {
  kiln_type type = with_dtype(pieces, whole);
  return graph_binary(g, OP_MULTIPLY, graph_iota(g, type, type.rank - 1),
                      graph_integer(g, type, dtype_bits(pieces.dtype)));
}

static node *split_bits(graph *g, node *whole, kiln_type result) {
  axis_map axes[MAX_DIMS];
  for (int d = 0; d < whole->type.rank; d++) axes[d] = axis_from(d);
  node *piece = graph_binary(g, OP_SHIFT_RIGHT_LOGICAL, graph_view(g, whole, result, axes),
                             piece_offsets(g, result, whole->type.dtype));
  return graph_convert(g, piece, dtype_unsigned(kiln_dtype_size(result.dtype)));
}

static node *join_bits(graph *g, node *pieces, kiln_type result) {
  kiln_dtype whole = dtype_unsigned(kiln_dtype_size(result.dtype));
  node *placed = graph_binary(g, OP_SHIFT_LEFT, graph_convert(g, pieces, whole),
                              piece_offsets(g, pieces->type, whole));
  return graph_sum(g, placed, 1);
}

node *expand_bitcast(graph *g, const ir_op *op, node *const *in) {
  kiln_type result = op->results[0].type;
  node *bits = in[0];
  if (result.rank > bits->type.rank) bits = split_bits(g, as_bits(g, bits), result);
  if (result.rank < bits->type.rank) bits = join_bits(g, as_bits(g, bits), result);
  return graph_bitcast(g, bits, result.dtype);
}
