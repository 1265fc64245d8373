#include "jit/passes/expand/legal.h"

#include "jit/passes/expand/arithmetic.h"

kiln_dtype holder_of(kiln_dtype dtype) {
  if (dtype_is_narrow_integer(dtype)) return dtype_is_signed(dtype) ? KILN_I8 : KILN_U8;
  return dtype_is_narrow_float(dtype) ? dtype_unsigned(kiln_dtype_size(dtype)) : dtype_part(dtype);
}

legal legal_zeros(graph *g, kiln_type type) {
  node *zeros = graph_splat(g, with_dtype(type, holder_of(type.dtype)), 0);
  return (legal){type.dtype, {zeros, zeros}};
}

part_list list_parts(graph *g, const legal *tensors, int count) {
  part_list list = {NEW_ARRAY(g->arena, node *, 2 * (size_t)count), 0};
  for (int i = 0; i < count; i++)
    for (int p = 0; p < count_parts(tensors[i].dtype); p++)
      list.items[list.count++] = tensors[i].parts[p];
  return list;
}

void take_parts(legal *tensors, int count, node *const *parts) {
  for (int i = 0; i < count; i++)
    for (int p = 0; p < count_parts(tensors[i].dtype); p++) tensors[i].parts[p] = *parts++;
}

static shape with_new_dim(kiln_type type, int dim, int64_t size) {
  shape s = {.rank = type.rank + 1};
  for (int d = 0; d < type.rank; d++) s.dims[d + (d >= dim)] = type.dims[d];
  s.dims[dim] = size;
  return s;
}

node *stack_nodes(graph *g, node *const *nodes, int count, int dim) {
  kiln_type type = nodes[0]->type;
  shape piece = with_new_dim(type, dim, 1), whole = with_new_dim(type, dim, count);
  node **pieces = NEW_ARRAY(g->arena, node *, count);
  for (int i = 0; i < count; i++) pieces[i] = graph_reshape(g, nodes[i], shape_type(&piece, 0));
  return graph_concat(g, pieces, count, shape_type(&whole, type.dtype), dim);
}

node *unstack_node(graph *g, node *stacked, int dim, int64_t index) {
  shape rest = {0};
  axis_map axes[MAX_DIMS];
  for (int d = 0; d < stacked->type.rank; d++) {
    axes[d] = d == dim ? (axis_map){.offset = index} : axis_from(rest.rank);
    if (d != dim) rest.dims[rest.rank++] = stacked->type.dims[d];
  }
  return graph_view(g, stacked, shape_type(&rest, 0), axes);
}

kiln_type memory_type(graph *g, kiln_type type) {
  kiln_dtype holder = holder_of(type.dtype);
  if (!dtype_is_complex(type.dtype)) return with_dtype(type, holder);
  shape pairs = with_new_dim(type, type.rank, 2);
  return (kiln_type){holder, pairs.rank, COPY_ARRAY(g->arena, int64_t, pairs.dims, pairs.rank)};
}

static bool has_spare_bits(kiln_dtype dtype) {
  return dtype != KILN_BOOL && dtype_bits(dtype) < 8;
}

legal legal_from_memory(graph *g, node *memory, kiln_dtype dtype) {
  int last = memory->type.rank - 1;
  if (dtype_is_complex(dtype))
    return legal_complex(unstack_node(g, memory, last, 0), unstack_node(g, memory, last, 1));
  if (has_spare_bits(dtype))
    memory = extend_low_bits(g, memory, dtype_bits(dtype), dtype_is_signed(dtype));
  return (legal){dtype, {memory}};
}

node *legal_to_memory(graph *g, legal v) {
  if (dtype_is_complex(v.dtype)) return stack_nodes(g, v.parts, 2, v.parts[0]->type.rank);
  bool is_extended = has_spare_bits(v.dtype) && dtype_is_signed(v.dtype);
  return is_extended ? extend_low_bits(g, v.parts[0], dtype_bits(v.dtype), false) : v.parts[0];
}

/* Bitcasts. Pieces lie along the last dimension, with the lowest bits first. */

static node *piece_offsets(graph *g, kiln_type pieces, int width) {
  return mul(g, graph_iota(g, pieces, pieces.rank - 1), width);
}

static node *split_bits(graph *g, node *whole, int count, int width) {
  shape pieces = with_new_dim(whole->type, whole->type.rank, count);
  kiln_type type = shape_type(&pieces, whole->type.dtype);
  axis_map axes[MAX_DIMS];
  for (int d = 0; d < whole->type.rank; d++) axes[d] = axis_from(d);
  return shift_right(g, graph_view(g, whole, type, axes), piece_offsets(g, type, width));
}

static node *join_bits(graph *g, node *bits, kiln_type whole, int count, int width) {
  shape pieces = with_new_dim(whole, whole.rank, count);
  kiln_type type = shape_type(&pieces, dtype_unsigned(kiln_dtype_size(whole.dtype)));
  if (!type_same_shape(bits->type, type)) bits = graph_reshape(g, bits, type);
  node *placed = shift_left(g, graph_convert(g, bits, type.dtype), piece_offsets(g, type, width));
  return graph_sum(g, placed, 1);
}

static node *unsigned_bits(graph *g, node *n) {
  return n->type.dtype == KILN_BOOL ? graph_convert(g, n, KILN_U8) : as_bits(g, n);
}

legal legal_bitcast(graph *g, legal v, kiln_type result) {
  if (v.dtype == result.dtype) return v;
  int from = dtype_bits(dtype_part(v.dtype)), to = dtype_bits(dtype_part(result.dtype));
  kiln_type type = memory_type(g, result);
  node *bits = legal_to_memory(g, v);
  if (from < to) bits = join_bits(g, unsigned_bits(g, bits), type, to / from, from);
  if (from > to)
    bits = graph_convert(g, split_bits(g, unsigned_bits(g, bits), from / to, to),
                         dtype_unsigned(kiln_dtype_size(type.dtype)));
  if (!type_same_shape(bits->type, type)) bits = graph_reshape(g, bits, type);
  if (result.dtype == KILN_BOOL) return legal_of(ne(g, bit_and(g, bits, 1), 0));
  return legal_from_memory(g, graph_bitcast(g, bits, type.dtype), result.dtype);
}
