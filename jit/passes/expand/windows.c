/* Sliding windows. The operand is padded, and then viewed as [position..., place in window...]. */
#include "jit/passes/expand/arithmetic.h"
#include "jit/passes/expand/expander.h"

node *pad_for_window(graph *g, node *operand, node *fill, const ir_window *w, const int64_t *dims) {
  shape padded = shape_of(operand->type);
  axis_map axes[MAX_DIMS];
  for (int d = 0; d < padded.rank; d++) axes[d] = (axis_map){.scales = {1}};
  for (int i = 0; i < w->strides.count; i++) {
    int64_t d = dims ? dims[i] : i, size = padded.dims[d];
    int64_t dilation = size > 1 ? w->base_dilations.items[i] : 1;
    axes[d] = (axis_map){.scales = {dilation}, .offset = w->pad_low.items[i]};
    size = (size - 1) * dilation + 1 + w->pad_low.items[i] + w->pad_high.items[i];
    padded.dims[d] = size > 0 ? size : 0;
  }
  return graph_pad(g, operand, fill, shape_type(&padded, operand->type.dtype), axes);
}

axis_map sliding_axis(const ir_window *w, int i, int64_t position, int64_t place) {
  return (axis_map){.dims = {position, place},
                    .scales = {w->strides.items[i], w->window_dilations.items[i]}};
}

static node *windows_of(graph *g, node *operand, node *fill, const ir_window *w,
                        kiln_type positions) {
  shape space = shape_of(positions);
  axis_map axes[MAX_DIMS];
  for (int d = 0; d < positions.rank; d++) {
    axes[d] = sliding_axis(w, d, d, space.rank);
    space.dims[space.rank++] = w->sizes.items[d];
  }
  return graph_view(g, pad_for_window(g, operand, fill, w, NULL), shape_type(&space, 0), axes);
}

static bool slides_by_one(const ir_window *w, int d) {
  return w->strides.items[d] == 1 && w->base_dilations.items[d] == 1 &&
         w->window_dilations.items[d] == 1;
}

static bool leaves_alone(const ir_window *w, int d) {
  return slides_by_one(w, d) && w->sizes.items[d] == 1 && !w->pad_low.items[d] &&
         !w->pad_high.items[d];
}

/* The dimension along which the windows are all prefixes or all suffixes, or -1. */
static int cumulative_dim(const ir_window *w, kiln_type type) {
  int found = -1;
  for (int d = 0; d < type.rank; d++) {
    if (leaves_alone(w, d)) continue;
    int64_t low = w->pad_low.items[d], high = w->pad_high.items[d];
    if (found >= 0 || !slides_by_one(w, d) || w->sizes.items[d] != type.dims[d] || (low && high) ||
        low + high != type.dims[d] - 1)
      return -1;
    found = d;
  }
  return found;
}

/* A scan meets the init once, and a window meets it in all its padding. */
static bool init_is_idle(graph *g, const fold *f) {
  node **twice = NEW_ARRAY(g->arena, node *, 2 * (size_t)f->count);
  for (int i = 0; i < 2 * f->count; i++) twice[i] = f->inits[i % f->count];
  for (int i = 0; i < f->count; i++)
    if (graph_apply(g, f->combined[i], twice) != f->inits[i]) return false;
  return true;
}

/* Going backward, the next element belongs on the left of the total. */
static void scan_backward(graph *g, const fold *f, int dim, node **results) {
  node **exchanged = NEW_ARRAY(g->arena, node *, 2 * (size_t)f->count);
  for (int i = 0; i < 2 * f->count; i++)
    exchanged[i] =
        graph_formal(g, f->inits[i % f->count]->type.dtype, (i + f->count) % (2 * f->count));
  fold backward = {f->count, f->inputs, f->inits, NEW_ARRAY(g->arena, node *, f->count)};
  for (int i = 0; i < f->count; i++) {
    backward.combined[i] = graph_apply(g, f->combined[i], exchanged);
    backward.inputs[i] = reverse_along(g, f->inputs[i], dim);
  }
  graph_scan(g, &backward, dim, results);
  for (int i = 0; i < f->count; i++) results[i] = reverse_along(g, results[i], dim);
}

static int64_t window_length(const ir_window *w) {
  int64_t length = 1;
  for (int d = 0; d < w->sizes.count; d++)
    if (__builtin_mul_overflow(length, w->sizes.items[d], &length)) return INT64_MAX;
  return length;
}

static bool rounds(const node *combined) {
  return combined->kind == NODE_MAP && dtype_is_float(combined->type.dtype) &&
         (combined->op.code == OP_ADD || combined->op.code == OP_MULTIPLY);
}

/* A scan of suffixes rounds in the opposite order, which shows in narrow floats. */
static bool may_scan(const ir_op *op, int dim) {
  bool is_ordered = false;
  for (int i = 0; i < op->num_results; i++)
    is_ordered |= dtype_is_narrow_float(op->results[i].type.dtype);
  return !is_ordered || !op->window.pad_high.items[dim] || window_length(&op->window) > SHORT_FOLD;
}

static kiln_status reduce_windows(expander *x, const ir_op *op, const combiner *c, const fold *f,
                                  node **results) {
  graph *g = x->graph;
  const ir_window *w = &op->window;
  int dim = cumulative_dim(w, f->inputs[0]->type);
  if (dim >= 0 && c->combined && may_scan(op, dim) && init_is_idle(g, f)) {
    if (w->pad_high.items[dim])
      scan_backward(g, f, dim, results);
    else
      graph_scan(g, f, dim, results);
    return KILN_OK;
  }
  for (int i = 0; i < f->count; i++)
    f->inputs[i] = windows_of(g, f->inputs[i], f->inits[i], w, op->results[0].type);
  if (!c->combined || !rounds(c->combined[0]) || window_length(w) > SHORT_FOLD)
    return reduce_by(x, c, NULL, f, w->sizes.count, results);
  graph_reduce_in_order(g, f, w->sizes.count, results);
  return KILN_OK;
}

kiln_status expand_reduce_window(expander *x, const ir_op *op, const legal *in, legal *out) {
  return expand_fold(x, op, in, window_length(&op->window), reduce_windows, out);
}

/* Keeps a value and its coordinates, which follow its parts, while `keeps` says so. Padding has the
 * coordinate -1, and is never taken. */
static kiln_status choose_in_window(expander *x, const combiner *keeps, int count,
                                    node *const *actuals, node **next) {
  graph *g = x->graph;
  node *const *held = actuals, *const *met = actuals + count;
  int parts = count_parts(keeps->region->arguments[0].type.dtype);
  node *keep = graph_splat(g, with_dtype(held[0]->type, KILN_BOOL), false), *pair[4];
  if (count > parts) {
    for (int p = 0; p < 2 * parts; p++) pair[p] = (p < parts ? held : met)[p % parts];
    TRY(apply_combiner(x, keeps, pair, &keep));
    keep = bit_or(g, bit_and(g, ge(g, held[parts], 0), keep), lt(g, met[parts], 0));
  }
  for (int i = 0; i < count; i++) next[i] = graph_select(g, keep, held[i], met[i]);
  return KILN_OK;
}

kiln_status expand_select_and_scatter(expander *x, const ir_op *op, const legal *in, legal *out) {
  graph *g = x->graph;
  const ir_window *w = &op->window;
  kiln_type operand = in[0].parts[0]->type, source = in[1].parts[0]->type;
  combiner keeps, gathers;
  TRY(expand_combiner(x, &op->regions[0], &keeps));
  TRY(expand_combiner(x, &op->regions[1], &gathers));
  legal base = in[2];
  EACH_PART(base, graph_broadcast(g, part, operand));
  fold scatter = fold_by(g, &gathers, &in[1], &base);

  int parts = count_parts(in[0].dtype);
  node *zero = graph_splat(g, scalar_type(operand.dtype), 0), *chosen[MAX_DIMS];
  node *inputs[MAX_DIMS] = {in[0].parts[0], in[0].parts[1]}, *inits[MAX_DIMS] = {zero, zero};
  fold choice = {parts, inputs, inits, NULL};
  kiln_dtype coordinate = type_elements(operand) <= INT32_MAX ? KILN_I32 : KILN_I64;
  axis_map axes[MAX_DIMS];
  for (int d = 0; d < operand.rank; d++) {
    axes[d] = axis_from(d);
    if (leaves_alone(w, d)) continue;
    axes[d] = (axis_map){
        .shift = choice.count - parts + 1, .shift_min = -1, .shift_max = operand.dims[d] - 1};
    inputs[choice.count] = graph_iota(g, with_dtype(operand, coordinate), d);
    inits[choice.count++] = graph_integer(g, scalar_type(coordinate), -1);
  }
  for (int i = 0; i < choice.count; i++) inputs[i] = windows_of(g, inputs[i], inits[i], w, source);
  TRY(reduce_by(x, &keeps, choose_in_window, &choice, operand.rank, chosen));
  return scatter_by(x, &gathers, &scatter, axes, chosen + parts, choice.count - parts, out->parts);
}
