/* Sliding windows. The operand is padded, and then viewed as [position..., place in window...]. */
#include "jit/passes/expand/expand.h"

/* Applies entry i of the window's padding and base dilation to dimension dims[i], or i. */
static node *pad_for_window(graph *g, node *operand, node *fill, const ir_window *w,
                            const int64_t *dims) {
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

static axis_map sliding_axis(const ir_window *w, int i, int64_t position, int64_t place) {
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

/* The output's dimensions keep their order, but the feature is split into (group, feature). */
static int64_t output_position(const ir_convolution *c, int64_t dim) {
  return dim + (dim >= c->output_feature);
}

static void add_group_term(axis_map *axis, const ir_convolution *c, int64_t group_size) {
  axis->dims[1] = c->output_feature;
  axis->scales[1] = group_size;
}

node *expand_convolution(graph *g, const ir_op *op, node *const *in) {
  const ir_convolution *c = &op->convolution;
  kiln_type result = op->results[0].type, kernel = in[1]->type;
  int64_t groups = c->feature_groups * c->batch_groups;
  int64_t features = result.dims[c->output_feature] / groups;
  shape space = {.rank = result.rank + 1};
  for (int d = 0; d < result.rank; d++) space.dims[output_position(c, d)] = result.dims[d];
  space.dims[c->output_feature] = groups;
  space.dims[c->output_feature + 1] = features;

  /* The summed dimensions follow in the input's order, so that it is read as it lies. */
  int64_t summed[MAX_DIMS];
  for (int d = 0; d < result.rank; d++) summed[d] = d == c->input_batch ? -1 : space.rank++;
  axis_map lhs[MAX_DIMS], rhs[MAX_DIMS];
  for (int i = 0; i < c->input_spatial.count; i++) {
    int64_t dim = c->input_spatial.items[i], place = summed[dim];
    int64_t size = space.dims[place] = kernel.dims[c->kernel_spatial.items[i]];
    bool reversed = c->reversal.items[i];
    lhs[dim] = sliding_axis(&c->window, i, output_position(c, c->output_spatial.items[i]), place);
    rhs[c->kernel_spatial.items[i]] = (axis_map){
        .dims = {place}, .scales = {reversed ? -1 : 1}, .offset = reversed ? size - 1 : 0};
  }
  space.dims[summed[c->input_feature]] = kernel.dims[c->kernel_input];
  lhs[c->input_feature] = rhs[c->kernel_input] = axis_from(summed[c->input_feature]);
  lhs[c->input_batch] = axis_from(output_position(c, c->output_batch));
  rhs[c->kernel_output] = axis_from(c->output_feature + 1);
  add_group_term(&rhs[c->kernel_output], c, features);
  if (c->batch_groups > 1)
    add_group_term(&lhs[c->input_batch], c, result.dims[c->output_batch]);
  else
    add_group_term(&lhs[c->input_feature], c, kernel.dims[c->kernel_input]);

  kiln_type type = shape_type(&space, result.dtype);
  node *padded = pad_for_window(g, graph_convert(g, in[0], result.dtype),
                                graph_splat(g, scalar_type(result.dtype), 0), &c->window,
                                c->input_spatial.items);
  node *product = graph_binary(g, OP_MULTIPLY, graph_view(g, padded, type, lhs),
                               graph_view(g, graph_convert(g, in[1], result.dtype), type, rhs));
  return graph_reshape(g, graph_sum(g, product, result.rank - 1), result);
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
  node *init = f->inits[0];
  return f->count == 1 && graph_apply(g, f->combined[0], (node *[]){init, init}) == init;
}

static node *cumulate(graph *g, const fold *f, int dim, bool suffixes) {
  node *totals = NULL;
  if (!suffixes) {
    graph_scan(g, f, dim, &totals);
    return totals;
  }
  int64_t size = f->inputs[0]->type.dims[dim];
  kiln_dtype t = f->inits[0]->type.dtype;
  /* Going backward, the next element belongs on the left of the total. */
  f->combined[0] =
      graph_apply(g, f->combined[0], (node *[]){graph_formal(g, t, 1), graph_formal(g, t, 0)});
  f->inputs[0] = graph_slice(g, f->inputs[0], dim, size - 1, size, -1);
  graph_scan(g, f, dim, &totals);
  return graph_slice(g, totals, dim, size - 1, size, -1);
}

kiln_status expand_reduce_window(expander *x, const ir_op *op, node *const *in, node **out) {
  const ir_window *w = &op->window;
  fold f;
  TRY(expand_fold(x, &op->regions[0], in, in + op->num_results, &f));
  int dim = cumulative_dim(w, in[0]->type);
  if (dim >= 0 && in[0]->elements && init_is_idle(x->graph, &f)) {
    *out = cumulate(x->graph, &f, dim, w->pad_high.items[dim]);
    return KILN_OK;
  }
  for (int i = 0; i < f.count; i++)
    f.inputs[i] = windows_of(x->graph, f.inputs[i], f.inits[i], w, op->results[0].type);
  graph_reduce(x->graph, &f, in[0]->type.rank, out);
  return KILN_OK;
}

/* The combiner that keeps a value and its coordinates while `keeps` says so. Padding has the
 * coordinate -1, and is never taken. */
static void choose_in_window(graph *g, const fold *f, node *keeps) {
  node *held[1 + MAX_DIMS], *met[1 + MAX_DIMS];
  for (int i = 0; i < f->count; i++) {
    held[i] = graph_formal(g, f->inits[i]->type.dtype, i);
    met[i] = graph_formal(g, f->inits[i]->type.dtype, f->count + i);
  }
  node *keep = graph_splat(g, scalar_type(KILN_BOOL), false);
  if (f->count > 1) {
    node *zero = graph_splat(g, held[1]->type, 0);
    keep = graph_binary(g, OP_AND, graph_compare(g, CMP_GE, held[1], zero),
                        graph_apply(g, keeps, (node *[]){held[0], met[0]}));
    keep = graph_binary(g, OP_OR, keep, graph_compare(g, CMP_LT, met[1], zero));
  }
  for (int i = 0; i < f->count; i++) f->combined[i] = graph_select(g, keep, held[i], met[i]);
}

kiln_status expand_select_and_scatter(expander *x, const ir_op *op, node *const *in, node **out) {
  graph *g = x->graph;
  const ir_window *w = &op->window;
  kiln_type operand = in[0]->type, source = in[1]->type;
  node *keeps = NULL, *base = graph_broadcast(g, in[2], operand);
  fold scatter;
  TRY(expand_combiner(x, &op->regions[0], &keeps));
  TRY(expand_fold(x, &op->regions[1], &in[1], &base, &scatter));

  node *inputs[1 + MAX_DIMS], *inits[1 + MAX_DIMS], *combined[1 + MAX_DIMS], *chosen[1 + MAX_DIMS];
  fold choice = {1, inputs, inits, combined};
  inputs[0] = in[0];
  inits[0] = graph_splat(g, scalar_type(operand.dtype), 0);
  kiln_dtype coordinate = in[0]->elements <= INT32_MAX ? KILN_I32 : KILN_I64;
  axis_map axes[MAX_DIMS];
  for (int d = 0; d < operand.rank; d++) {
    axes[d] = axis_from(d);
    if (leaves_alone(w, d)) continue;
    axes[d] = (axis_map){.shift = choice.count, .shift_min = -1, .shift_max = operand.dims[d] - 1};
    inputs[choice.count] = graph_iota(g, with_dtype(operand, coordinate), d);
    inits[choice.count++] = graph_integer(g, scalar_type(coordinate), -1);
  }
  for (int i = 0; i < choice.count; i++) inputs[i] = windows_of(g, inputs[i], inits[i], w, source);
  choose_in_window(g, &choice, keeps);
  graph_reduce(g, &choice, operand.rank, chosen);
  graph_scatter(g, &scatter, axes, chosen + 1, choice.count - 1, out);
  return KILN_OK;
}
