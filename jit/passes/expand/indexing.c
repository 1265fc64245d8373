/* Ops that address a tensor by data. Each start index becomes a shift of one axis: a tensor with
 * the shape of the elements that are moved, which fusion then treats like any other operand. */
#include "base/numbers.h"
#include "jit/passes/expand/expander.h"

enum { COORDINATE_DEPTH = 5 };

typedef struct addressing {
  axis_map axes[MAX_DIMS];
  node *shifts[MAX_DIMS];
  int num_shifts;
} addressing;

static void shift_axis(addressing *a, int64_t dim, node *start, int64_t min, int64_t max) {
  axis_map *axis = &a->axes[dim];
  if (start->kind == NODE_SPLAT || min == max) {
    int64_t value = scalar_to_int(start->type.dtype, (scalar)start->value);
    if (start->type.dtype == KILN_U64 && value < 0) value = max;
    axis->offset = max64(min, min64(value, max));
    return;
  }
  a->shifts[a->num_shifts++] = start;
  axis->shift = a->num_shifts;
  axis->shift_min = min;
  axis->shift_max = max;
}

/* A box of the shape of `box` that starts at `starts`, moved to lie within `operand`. */
static void address_box(graph *g, addressing *a, kiln_type operand, kiln_type box,
                        node *const *starts) {
  a->num_shifts = 0;
  for (int d = 0; d < box.rank; d++) {
    a->axes[d] = axis_from(d);
    shift_axis(a, d, graph_broadcast(g, starts[d], box), 0, operand.dims[d] - box.dims[d]);
  }
}

node *expand_dynamic_slice(graph *g, const ir_op *op, node *const *in) {
  addressing a;
  address_box(g, &a, in[0]->type, op->results[0].type, in + 1);
  return graph_shifted_view(g, in[0], op->results[0].type, a.axes, a.shifts, a.num_shifts);
}

node *expand_dynamic_update_slice(graph *g, const ir_op *op, node *const *in) {
  node *base = in[0], *update = in[1], *result = NULL;
  if (update->elements == base->elements) return update;
  addressing a;
  address_box(g, &a, op->results[0].type, update->type, in + 2);
  node *replace = graph_formal(g, base->type.dtype, 1);
  graph_scatter(g, &(fold){1, &update, &base, &replace}, a.axes, a.shifts, a.num_shifts, &result);
  return result;
}

/* `moved` is gather's result or scatter's updates. Writes the axes of the indices as functions of
 * an index into it, and the operand's axes but for their shifts. */
static void address_windows(const ir_indexing *how, int operand_rank, int indices_rank,
                            axis_map *index_axes, addressing *a) {
  for (int d = 0, dim = 0; d < indices_rank; d++) {
    if (d == how->index_vector_dim) continue;
    while (list_contains(how->window_dims, dim)) dim++;
    index_axes[d] = axis_from(dim++);
  }
  for (int d = 0, window = 0; d < operand_rank; d++) {
    bool dropped = list_contains(how->collapsed_dims, d) || list_contains(how->operand_batching, d);
    a->axes[d] = dropped ? (axis_map){0} : axis_from(how->window_dims.items[window++]);
  }
  for (int i = 0; i < how->operand_batching.count; i++)
    a->axes[how->operand_batching.items[i]] = index_axes[how->indices_batching.items[i]];
}

/* Coordinate i of the index vectors along `dim`. JAX stacks the coordinates, most of them constant,
 * and then clamps and tests the stack. Doing that to each apart keeps the constants in sight. */
static node *coordinate(graph *g, node *vectors, int64_t dim, int64_t i, int depth) {
  if (!depth || vectors->kind != NODE_MAP || dtype_is_float(vectors->op.operand))
    return graph_slice(g, vectors, dim, i, 1, 1);
  node *operands[3];
  for (int k = 0; k < vectors->num_operands; k++)
    operands[k] = coordinate(g, vectors->operands[k], dim, i, depth - 1);
  return graph_map(g, &vectors->op, operands, vectors->num_operands);
}

static void address_by_indices(graph *g, const ir_op *op, kiln_type operand, node *indices,
                               kiln_type moved, addressing *a) {
  const ir_indexing *how = &op->indexing;
  axis_map index_axes[MAX_DIMS];
  address_windows(how, operand.rank, indices->type.rank, index_axes, a);
  index_axes[how->index_vector_dim] = (axis_map){0};
  a->num_shifts = 0;
  for (int i = 0; i < how->index_map.count; i++) {
    int64_t dim = how->index_map.items[i], size = operand.dims[dim];
    node *start = how->index_map.count == 1
                      ? indices
                      : coordinate(g, indices, how->index_vector_dim, i, COORDINATE_DEPTH);
    start = graph_view(g, start, moved, index_axes);
    /* A gather moves its window into range. A scatter skips what lies outside, so its clamp only
     * keeps the arithmetic from overflowing. */
    if (op->code == OP_GATHER)
      shift_axis(a, dim, start, 0, size - max64(how->slice_sizes.items[dim], 1));
    else
      shift_axis(a, dim, start, -size, size);
  }
}

node *expand_gather(graph *g, const ir_op *op, node *const *in) {
  addressing a;
  address_by_indices(g, op, in[0]->type, in[1], op->results[0].type, &a);
  return graph_shifted_view(g, in[0], op->results[0].type, a.axes, a.shifts, a.num_shifts);
}

kiln_status expand_scatter(expander *x, const ir_op *op, const legal *in, legal *out) {
  graph *g = x->graph;
  combiner c;
  TRY(expand_combiner(x, &op->regions[0], &c));
  fold f = fold_by(g, &c, in + op->num_results + 1, in);
  addressing a;
  address_by_indices(g, op, f.inits[0]->type, in[op->num_results].parts[0], f.inputs[0]->type, &a);
  node **results = NEW_ARRAY(g->arena, node *, f.count);
  TRY(scatter_by(x, &c, &f, a.axes, a.shifts, a.num_shifts, results));
  take_parts(out, op->num_results, results);
  return KILN_OK;
}
