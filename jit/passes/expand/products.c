/* Dots and convolutions. Each is the sum of a product of two views: code generation finds matrix
 * products by that form, however the program spelled them. */
#include "base/numbers.h"
#include "jit/passes/expand/arithmetic.h"
#include "jit/passes/expand/expander.h"

/* Complex products of at most this many terms are summed as the specification writes them. */
enum { FEW_TERMS = 4 };
enum { MANY_DIMS = 12, LONG_ROW = 8 };

/* Two operands as functions of [result..., summed...]. */
typedef struct factors {
  node *lhs, *rhs;
  int num_summed;
} factors;

typedef factors spreader(graph *g, const void *how, node *lhs, node *rhs);

static node *sum_of(graph *g, node *lhs, node *rhs, int num_summed) {
  return graph_sum(g, mul(g, lhs, rhs), num_summed);
}

/* A view always fuses, but this map of it is stored if a product reads it again and again. */
static node *compacted(graph *g, node *n) {
  bool is_scattered =
      (n->kind == NODE_VIEW || n->kind == NODE_RESHAPE) && n->elements <= n->operands[0]->elements;
  scalar_op same = {.code = OP_CONVERT, .operand = n->type.dtype, .result = n->type.dtype};
  node map = {.kind = NODE_MAP, .type = n->type, .op = same, .num_operands = 1, .operands = &n};
  return is_scattered ? graph_intern(g, &map) : n;
}

/* All but the shortest are four real products, which can run on the matmul kernel. */
static legal complex_sum(graph *g, factors re, factors im) {
  int n = re.num_summed;
  kiln_type space = re.lhs->type;
  if (type_elements((kiln_type){.rank = n, .dims = space.dims + space.rank - n}) > FEW_TERMS)
    return legal_complex(sub(g, sum_of(g, re.lhs, re.rhs, n), sum_of(g, im.lhs, im.rhs, n)),
                         add(g, sum_of(g, re.lhs, im.rhs, n), sum_of(g, im.lhs, re.rhs, n)));
  node *reals = sub(g, rounded_product(g, re.lhs, re.rhs), rounded_product(g, im.lhs, im.rhs));
  node *imags = add(g, rounded_product(g, re.lhs, im.rhs), rounded_product(g, im.lhs, re.rhs));
  return legal_complex(graph_sum(g, reals, n), graph_sum(g, imags, n));
}

/* Narrow numbers are summed wide and rounded once. */
static legal multiply(graph *g, spreader *spread, const void *how, legal lhs, legal rhs,
                      kiln_dtype result) {
  lhs = legal_widen(g, legal_convert(g, lhs, result));
  rhs = legal_widen(g, legal_convert(g, rhs, result));
  if (!dtype_is_complex(result)) {
    factors f = spread(g, how, lhs.parts[0], rhs.parts[0]);
    return legal_convert(g, legal_of(sum_of(g, f.lhs, f.rhs, f.num_summed)), result);
  }
  EACH_PART(lhs, compacted(g, part));
  EACH_PART(rhs, compacted(g, part));
  factors re = spread(g, how, lhs.parts[0], rhs.parts[0]);
  return complex_sum(g, re, spread(g, how, lhs.parts[1], rhs.parts[1]));
}

static bool is_free(int_list batch, int_list contracting, int dim) {
  return !list_contains(batch, dim) && !list_contains(contracting, dim);
}

static void append_free_dims(shape *space, kiln_type type, int_list batch, int_list contracting) {
  for (int d = 0; d < type.rank; d++)
    if (is_free(batch, contracting, d)) space->dims[space->rank++] = type.dims[d];
}

static void append_dims(shape *space, kiln_type type, int_list dims) {
  for (int i = 0; i < dims.count; i++) space->dims[space->rank++] = type.dims[dims.items[i]];
}

/* The operand as a function of [batch..., lhs free..., rhs free..., contracting...]. */
static node *spread_operand(graph *g, node *operand, const shape *space, int_list batch,
                            int_list contracting, int first_free) {
  axis_map axes[MAX_DIMS];
  for (int i = 0; i < batch.count; i++) axes[batch.items[i]] = axis_from(i);
  for (int i = 0; i < contracting.count; i++)
    axes[contracting.items[i]] = axis_from(space->rank - contracting.count + i);
  for (int d = 0; d < operand->type.rank; d++)
    if (is_free(batch, contracting, d)) axes[d] = axis_from(first_free++);
  return graph_view(g, operand, shape_type(space, 0), axes);
}

static factors spread_dot(graph *g, const void *how, node *lhs, node *rhs) {
  const ir_dot *dot = how;
  shape space = {0};
  append_dims(&space, lhs->type, dot->lhs_batch);
  append_free_dims(&space, lhs->type, dot->lhs_batch, dot->lhs_contracting);
  int first_of_rhs = space.rank;
  append_free_dims(&space, rhs->type, dot->rhs_batch, dot->rhs_contracting);
  append_dims(&space, lhs->type, dot->lhs_contracting);
  lhs = spread_operand(g, lhs, &space, dot->lhs_batch, dot->lhs_contracting, dot->lhs_batch.count);
  rhs = spread_operand(g, rhs, &space, dot->rhs_batch, dot->rhs_contracting, first_of_rhs);
  return (factors){lhs, rhs, dot->lhs_contracting.count};
}

typedef struct ordered_dot {
  const ir_dot *dot;
  int_list order; /* of its result's dimensions */
} ordered_dot;

static factors spread_in_order(graph *g, const void *how, node *lhs, node *rhs) {
  const ordered_dot *d = how;
  factors f = spread_dot(g, d->dot, lhs, rhs);
  int64_t order[MAX_DIMS];
  for (int i = 0; i < MAX_DIMS; i++) order[i] = i < d->order.count ? d->order.items[i] : i;
  return (factors){graph_transpose(g, f.lhs, order), graph_transpose(g, f.rhs, order),
                   f.num_summed};
}

/* Gradients and einsums follow a dot with a transpose. The dot can compute that order itself, if
 * its last dimension is still one that can run along vectors. */
static bool can_absorb(const ir_op *dot, const ir_op *next) {
  if (!next || next->code != OP_TRANSPOSE || next->operands[0] != dot->results || !next->dims.count)
    return false;
  kiln_type type = dot->results[0].type;
  int64_t last = next->dims.items[type.rank - 1];
  return last >= dot->dot.lhs_batch.count &&
         type.dims[last] >= min64(LONG_ROW, type.dims[type.rank - 1]);
}

/* The result is a view, which the transpose that follows will undo. */
static legal multiply_in_order(graph *g, const ir_op *op, int_list order, const legal *in) {
  legal product = multiply(g, spread_in_order, &(ordered_dot){&op->dot, order}, in[0], in[1],
                           op->results[0].type.dtype);
  int64_t back[MAX_DIMS];
  for (int d = 0; d < order.count; d++) back[order.items[d]] = d;
  EACH_PART(product, graph_transpose(g, part, back));
  return product;
}

/* As [batch, free, contracting] or, with `contracts_first`, as [batch, contracting, free]. */
static legal as_matrices(graph *g, legal v, int_list batch, int_list contracting,
                         bool contracts_first) {
  kiln_type type = legal_type(v);
  int64_t free_dims[MAX_DIMS], order[MAX_DIMS], sizes[] = {1, 1, 1};
  int_list others = {free_dims, 0};
  for (int d = 0; d < type.rank; d++)
    if (is_free(batch, contracting, d)) free_dims[others.count++] = d;
  int_list groups[] = {batch, contracts_first ? contracting : others,
                       contracts_first ? others : contracting};
  for (int i = 0, next = 0; i < 3; i++)
    for (int j = 0; j < groups[i].count; j++)
      sizes[i] *= type.dims[order[next++] = groups[i].items[j]];
  EACH_PART(
      v, compacted(g, graph_reshape(g, graph_transpose(g, part, order), (kiln_type){0, 3, sizes})));
  return v;
}

legal legal_matmul(graph *g, legal lhs, legal rhs, kiln_dtype result) {
  static const int64_t dims[] = {0, 1, 2};
  ir_dot dot = {.lhs_batch = {&dims[0], 1},
                .rhs_batch = {&dims[0], 1},
                .lhs_contracting = {&dims[2], 1},
                .rhs_contracting = {&dims[1], 1}};
  return multiply(g, spread_dot, &dot, lhs, rhs, result);
}

/* The many short dimensions of a tensor network leave no long loop, unless they are merged. */
legal expand_dot(const expander *x, const ir_op *op, const legal *in) {
  graph *g = x->graph;
  const ir_dot *dot = &op->dot;
  kiln_type type = op->results[0].type;
  if (type.rank + dot->lhs_contracting.count <= MANY_DIMS)
    return can_absorb(op, x->next_op) ? multiply_in_order(g, op, x->next_op->dims, in)
                                      : multiply(g, spread_dot, dot, in[0], in[1], type.dtype);
  legal lhs = as_matrices(g, in[0], dot->lhs_batch, dot->lhs_contracting, false);
  legal rhs = as_matrices(g, in[1], dot->rhs_batch, dot->rhs_contracting, true);
  legal product = legal_matmul(g, lhs, rhs, type.dtype);
  EACH_PART(product, graph_reshape(g, part, type));
  return product;
}

/* The output's dimensions keep their order, but the feature is split into (group, feature). */
static int64_t output_position(const ir_convolution *c, int64_t dim) {
  return dim + (dim >= c->output_feature);
}

static void add_group_term(axis_map *axis, const ir_convolution *c, int64_t group_size) {
  axis->dims[1] = c->output_feature;
  axis->scales[1] = group_size;
}

static factors spread_convolution(graph *g, const void *how, node *input, node *filters) {
  const ir_op *op = how;
  const ir_convolution *c = &op->convolution;
  kiln_type result = with_dtype(op->results[0].type, input->type.dtype), kernel = filters->type;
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
  node *padded = pad_for_window(g, input, graph_splat(g, scalar_type(result.dtype), 0), &c->window,
                                c->input_spatial.items);
  return (factors){graph_view(g, padded, type, lhs), graph_view(g, filters, type, rhs),
                   result.rank - 1};
}

legal convolve(graph *g, const ir_op *op, const legal *in) {
  kiln_type type = op->results[0].type;
  legal grouped = multiply(g, spread_convolution, op, in[0], in[1], type.dtype);
  EACH_PART(grouped, graph_reshape(g, part, type));
  return grouped;
}
