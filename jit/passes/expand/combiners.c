/* The regions of folds, scatters, sorts and maps. Nearly all are one expression, which runs in
 * every lane of a vector at once. Any other region runs in a loop, on one element at a time. */
#include "jit/passes/expand/arithmetic.h"
#include "jit/passes/expand/expand.h"
#include "jit/passes/expand/expander.h"

enum {
  MAX_EXPRESSION_SIZE = 2048, /* an expression is walked by recursion */
  LEGALISED_OP_SIZE = 16,     /* about what an op on narrow or complex numbers grows to */
};

static bool fits_expression(const ir_region *region, int *room);

static bool op_fits_expression(const ir_op *op, int *room) {
  for (int i = 0; i < op->num_results; i++)
    if (type_elements(op->results[i].type) != 1) return false;
  switch (op->code) {
  case OP_CALL: return fits_expression(&op->callee->body, room);
  case OP_IF:
  case OP_CASE:
    for (int r = 0; r < op->num_regions; r++)
      if (!fits_expression(&op->regions[r], room)) return false;
    return true;
  case OP_BITCAST_CONVERT:
    return op->scalar.operand == op->scalar.result ||
           (dtype_bits(op->scalar.operand) == dtype_bits(op->scalar.result) &&
            !dtype_is_complex(op->scalar.operand) && !dtype_is_complex(op->scalar.result));
  case OP_BROADCAST_IN_DIM:
  case OP_CONSTANT:
  case OP_OPTIMIZATION_BARRIER:
  case OP_RESHAPE:
  case OP_REVERSE:
  case OP_SLICE:
  case OP_TRANSPOSE: return true;
  default: return op_class_of(op->code) == CLASS_ELEMENTWISE;
  }
}

static bool fits_expression(const ir_region *region, int *room) {
  for (int i = 0; i < region->num_ops; i++) {
    const ir_op *op = region->ops[i];
    kiln_dtype t = op->num_results ? op->results[0].type.dtype : KILN_BOOL;
    *room -= holder_of(t) == t ? 1 : LEGALISED_OP_SIZE;
    if (*room < 0 || !op_fits_expression(op, room)) return false;
  }
  return true;
}

bool region_is_expression(const ir_region *region) {
  return fits_expression(region, &(int){MAX_EXPRESSION_SIZE});
}

static part_list formals_of(graph *g, const ir_region *region) {
  part_list formals = {NEW_ARRAY(g->arena, node *, 2 * (size_t)region->num_arguments), 0};
  for (int i = 0; i < region->num_arguments; i++) {
    kiln_dtype t = region->arguments[i].type.dtype;
    for (int p = 0; p < count_parts(t); p++, formals.count++)
      formals.items[formals.count] = graph_formal(g, holder_of(t), formals.count);
  }
  return formals;
}

kiln_status expand_combiner(expander *x, const ir_region *region, combiner *out) {
  *out = (combiner){region, count_yielded_parts(region), NULL};
  if (!region_is_expression(region)) return KILN_OK;
  out->combined = NEW_ARRAY(x->graph->arena, node *, out->count);
  expander inner = *x;
  inner.in_combiner = true;
  return expand_region(&inner, region, formals_of(x->graph, region).items, out->combined);
}

static node *flattened(graph *g, node *n) {
  return graph_reshape(g, n, SIZES(n->elements));
}

static node *element_at(graph *g, node *n, node *index) {
  return graph_reshape(g, slice_at(g, flattened(g, n), 0, index, 1), scalar_type(0));
}

static kiln_status apply_in_loop(expander *x, const combiner *c, node *const *actuals,
                                 node **results) {
  graph *g = x->graph;
  kiln_type type = actuals[0]->type, flat = SIZES(actuals[0]->elements);
  legal *blanks = NEW_ARRAY(g->arena, legal, c->region->num_yields);
  for (int i = 0; i < c->region->num_yields; i++)
    blanks[i] = legal_zeros(g, with_dtype(flat, c->region->yields[i]->type.dtype));
  part_list scalars = formals_of(g, c->region),
            inits = list_parts(g, blanks, c->region->num_yields);
  counted_loop l = begin_counted_loop(g, flat.dims[0], inits.items, inits.count);
  for (int i = 0; i < scalars.count; i++) scalars.items[i] = element_at(g, actuals[i], l.index);
  TRY(expand_region(x, c->region, scalars.items, results));
  for (int i = 0; i < c->count; i++)
    l.state[i] = update_at(g, l.state[i], 0, l.index, flattened(g, results[i]));
  end_counted_loop(g, &l);
  for (int i = 0; i < c->count; i++) results[i] = graph_reshape(g, l.state[i], type);
  return KILN_OK;
}

kiln_status apply_combiner(expander *x, const combiner *c, node *const *actuals, node **results) {
  if (!c->combined)
    return actuals[0]->type.rank ? apply_in_loop(x, c, actuals, results)
                                 : expand_region(x, c->region, actuals, results);
  for (int i = 0; i < c->count; i++) results[i] = graph_apply(x->graph, c->combined[i], actuals);
  return KILN_OK;
}

fold fold_by(graph *g, const combiner *c, const legal *inputs, const legal *inits) {
  int count = c->region->num_yields;
  legal *converted = NEW_ARRAY(g->arena, legal, 2 * (size_t)count);
  for (int i = 0; i < count; i++) {
    converted[i] = legal_convert(g, inputs[i], c->region->arguments[i].type.dtype);
    converted[count + i] = legal_convert(g, inits[i], c->region->arguments[i].type.dtype);
  }
  node **parts = list_parts(g, converted, 2 * count).items;
  return (fold){c->count, parts, parts + c->count, c->combined};
}

static kiln_status take_step(expander *x, const combiner *c, fold_step *step, int count,
                             node *const *actuals, node **next) {
  return step ? step(x, c, count, actuals, next) : apply_combiner(x, c, actuals, next);
}

static kiln_status reduce_in_loop(expander *x, const combiner *c, fold_step *step, const fold *f,
                                  int num_dims, node **results) {
  graph *g = x->graph;
  kiln_type kept = f->inputs[0]->type;
  kept.rank -= num_dims;
  for (int i = 0; i < f->count; i++) results[i] = graph_broadcast(g, f->inits[i], kept);
  if (!f->inputs[0]->elements) return KILN_OK;
  int64_t rows = type_elements(kept), length = f->inputs[0]->elements / rows;
  node **actuals = NEW_ARRAY(g->arena, node *, 2 * (size_t)f->count);
  counted_loop l = begin_counted_loop(g, length, results, f->count);
  for (int i = 0; i < f->count; i++) {
    node *lines = graph_reshape(g, f->inputs[i], SIZES(rows, length));
    actuals[i] = l.state[i];
    actuals[f->count + i] = graph_reshape(g, slice_at(g, lines, 1, l.index, 1), kept);
  }
  TRY(take_step(x, c, step, f->count, actuals, l.state));
  end_counted_loop(g, &l);
  for (int i = 0; i < f->count; i++) results[i] = l.state[i];
  return KILN_OK;
}

kiln_status reduce_by(expander *x, const combiner *c, fold_step *step, const fold *f, int num_dims,
                      node **results) {
  if (!c->combined) return reduce_in_loop(x, c, step, f, num_dims, results);
  graph *g = x->graph;
  node **formals = NEW_ARRAY(g->arena, node *, 2 * (size_t)f->count);
  for (int i = 0; i < 2 * f->count; i++)
    formals[i] = graph_formal(g, f->inits[i % f->count]->type.dtype, i);
  fold whole = {f->count, f->inputs, f->inits, NEW_ARRAY(g->arena, node *, f->count)};
  TRY(take_step(x, c, step, f->count, formals, whole.combined));
  graph_reduce(g, &whole, num_dims, results);
  return KILN_OK;
}

/* Where each update lands in the flattened base, or -1: the same addressing, but of a gather from
 * the base's positions with a margin around them. */
static node *destinations(graph *g, const fold *f, const axis_map *axes, node *const *shifts,
                          int num_shifts) {
  kiln_type base = f->inits[0]->type;
  shape framed = shape_of(base);
  axis_map margins[MAX_DIMS], moved[MAX_DIMS];
  for (int d = 0; d < base.rank; d++) {
    int64_t margin = axes[d].shift || axes[d].offset ? base.dims[d] : 0;
    framed.dims[d] += margin ? 2 * margin + 1 : 0;
    margins[d] = (axis_map){.scales = {1}, .offset = margin};
    moved[d] = axes[d];
    moved[d].offset += margin;
  }
  node *positions = graph_iota(g, with_dtype(SIZES(f->inits[0]->elements), KILN_I64), 0);
  positions =
      graph_pad(g, graph_reshape(g, positions, base), graph_integer(g, scalar_type(KILN_I64), -1),
                shape_type(&framed, 0), margins);
  return graph_shifted_view(g, positions, f->inputs[0]->type, moved, shifts, num_shifts);
}

/* The combiner's results, or else its first operands if `position` is outside. */
static kiln_status combine_if_inside(expander *x, const combiner *c, node *position,
                                     node *const *actuals, node **results) {
  graph *g = x->graph;
  scope *inside = graph_enter(g, false);
  TRY(apply_combiner(x, c, actuals, results));
  graph_leave(g, results, c->count);
  scope *outside = graph_enter(g, false);
  graph_leave(g, actuals, c->count);
  node *arm = graph_convert(g, lt(g, position, 0), KILN_I32);
  node *branch = graph_branch(g, arm, (scope *[]){inside, outside}, 2);
  for (int i = 0; i < c->count; i++) results[i] = branch->results[i];
  return KILN_OK;
}

kiln_status scatter_by(expander *x, const combiner *c, const fold *f, const axis_map *axes,
                       node *const *shifts, int num_shifts, node **results) {
  graph *g = x->graph;
  if (c->combined || !f->inputs[0]->elements) {
    graph_scatter(g, f, axes, shifts, num_shifts, results);
    return KILN_OK;
  }
  node *positions = destinations(g, f, axes, shifts, num_shifts);
  for (int i = 0; i < f->count; i++) results[i] = flattened(g, f->inits[i]);
  counted_loop l = begin_counted_loop(g, f->inputs[0]->elements, results, f->count);
  node *position = element_at(g, positions, l.index);
  node **actuals = NEW_ARRAY(g->arena, node *, 2 * (size_t)f->count);
  for (int i = 0; i < f->count; i++) {
    actuals[i] = element_at(g, l.state[i], position);
    actuals[f->count + i] = element_at(g, f->inputs[i], l.index);
  }
  TRY(combine_if_inside(x, c, position, actuals, results));
  for (int i = 0; i < f->count; i++)
    l.state[i] = update_at(g, l.state[i], 0, position, flattened(g, results[i]));
  end_counted_loop(g, &l);
  for (int i = 0; i < f->count; i++) results[i] = graph_reshape(g, l.state[i], f->inits[i]->type);
  return KILN_OK;
}
