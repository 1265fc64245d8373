/* Nodes that combine elements: reductions, scans and scatters. */
#include <string.h>

#include "base/numbers.h"
#include "jit/passes/graph.h"

enum {
  FEW_RESULTS = 64,      /* too few to share among threads */
  LARGE_INPUT = 32768,   /* enough elements to repay a second pass */
  LONG_FOLD = 4096,      /* past this, the operands of a product outgrow the cache */
  SMALL_PRODUCT = 65536, /* results: more give threads enough tiles */
  DRIFTING_FOLD = 65536, /* past this, a sum of floats loses too many digits */
  SHORTEST_CHUNK = 256,  /* of a fold that is split */
  MOST_CHUNKS = 64,
  MOST_COPIES = 16,     /* of the base of a scatter */
  UPDATES_PER_COPY = 4, /* of each element, to repay clearing it and folding it in */
  MAX_DECODING_OPS = 256,
};

static bool is_formal(const node *n, int64_t position) {
  return n->kind == NODE_FORMAL && n->value == position;
}

static bool takes_formals(node *const *pair, int64_t a, int64_t b) {
  return (is_formal(pair[0], a) && is_formal(pair[1], b)) ||
         (is_formal(pair[0], b) && is_formal(pair[1], a));
}

bool is_monoid(const node *combined, scalar *neutral) {
  return combined->kind == NODE_MAP &&
         neutral_element(combined->op.code, combined->type.dtype, neutral) &&
         takes_formals(combined->operands, 0, 1);
}

/* Whether `p` is some small function of formal a, and `q` is the same function of formal b. */
static bool are_twins(const node *p, const node *q, int64_t a, int64_t b, int *budget) {
  if (!p->in_combiner) return p == q;
  if (p->kind != NODE_MAP) return is_formal(p, a) && is_formal(q, b);
  if (q->kind != NODE_MAP || memcmp(&p->op, &q->op, sizeof p->op) != 0 || --*budget < 0)
    return false;
  for (int i = 0; i < p->num_operands; i++)
    if (!are_twins(p->operands[i], q->operands[i], a, b, budget)) return false;
  return true;
}

/* The formals may be decoded first, as narrow floats are. */
static bool compares_formals(const node *n, int64_t a, int64_t b, int depth) {
  if (n->kind != NODE_MAP || !n->in_combiner || !depth) return false;
  int budget = MAX_DECODING_OPS;
  if (n->op.code == OP_COMPARE)
    return are_twins(n->operands[0], n->operands[1], a, b, &budget) ||
           are_twins(n->operands[0], n->operands[1], b, a, &budget);
  for (int i = 0; i < n->num_operands; i++)
    if (compares_formals(n->operands[i], a, b, depth - 1)) return true;
  return false;
}

/* Argmax and its kin choose a value and its position, and break ties by position. Their elements
 * can then be folded in pieces, and may meet their init any number of times. */
static bool chooses_by_position(const fold *f) {
  if (f->count != 2) return false;
  for (int i = 0; i < 2; i++) {
    const node *choice = f->combined[i];
    if (choice->kind != NODE_MAP || choice->op.code != OP_SELECT ||
        !takes_formals(choice->operands + 1, i, 2 + i))
      return false;
  }
  const node *test = f->combined[1]->operands[0];
  return compares_formals(test, 0, 2, 4) && compares_formals(test, 1, 3, 4);
}

static node **fold_operands(graph *g, node *const *first, node *const *second, const fold *f,
                            int extra) {
  node **operands = NEW_ARRAY(g->arena, node *, 3 * f->count + extra);
  for (int i = 0; i < f->count; i++) {
    operands[i] = first[i];
    operands[f->count + i] = second[i];
    operands[2 * f->count + i] = f->combined[i];
  }
  return operands;
}

fold fold_of(const node *n) {
  int count = n->num_results;
  node **first = n->operands, **second = first + count, **combined = second + count;
  return n->kind == NODE_SCATTER ? (fold){count, second, first, combined}
                                 : (fold){count, first, second, combined};
}

static void take_results(graph *g, node *n, const fold *f, node **results) {
  if (!n->results) graph_add_results(g, n, f->inits, f->count);
  for (int i = 0; i < f->count; i++) results[i] = n->results[i];
}

static void add_reduce(graph *g, const fold *f, int rank, bool any_order, node **results) {
  kiln_type type = {f->inits[0]->type.dtype, rank, f->inputs[0]->type.dims};
  node *n = graph_intern(g, &(node){.kind = NODE_REDUCE,
                                    .type = type,
                                    .any_order = any_order,
                                    .num_operands = 3 * f->count,
                                    .operands = fold_operands(g, f->inputs, f->inits, f, 0)});
  take_results(g, n, f, results);
}

/* A fold is cut into chunks, which are folded apart, along its first dimension that is not one.
 * The cut depends on the shape alone, so the result does not depend on the number of threads. */
typedef struct cut {
  int dim;
  int64_t chunks;
} cut;

static int64_t divisor_up_to(int64_t extent, int64_t most) {
  while (extent % most) most--;
  return most;
}

static cut choose_cut(const node *input, int rank) {
  kiln_type type = input->type;
  int64_t results = type_elements((kiln_type){.rank = rank, .dims = type.dims});
  int64_t length = input->elements / results, wanted = 1;
  bool is_product = input->kind == NODE_MAP && input->op.code == OP_MULTIPLY && rank >= 2;
  if (results <= FEW_RESULTS && input->elements >= LARGE_INPUT)
    wanted = min64(min64(MOST_CHUNKS, length / SHORTEST_CHUNK), 4 * FEW_RESULTS / results);
  else if (is_product && length > LONG_FOLD && results <= SMALL_PRODUCT)
    wanted = min64(MOST_CHUNKS, 2 * length / LONG_FOLD);
  if (!is_product && dtype_is_float(type.dtype) && length > DRIFTING_FOLD)
    wanted = max64(wanted, min64(length / LONG_FOLD, LONG_FOLD));
  if (wanted < 2 || type.rank == MAX_DIMS) return (cut){.chunks = 1};
  int dim = rank;
  while (type.dims[dim] == 1) dim++;
  wanted = min64(wanted, type.dims[dim]);
  int64_t chunks = divisor_up_to(type.dims[dim], wanted);
  /* Uneven chunks need padding, which would hide a product of matrices. */
  return (cut){dim, chunks > wanted / 4 || is_product ? chunks : wanted};
}

/* [results..., n, rest...] becomes [chunks, results..., n / chunks, rest...]. */
static node *cut_into_chunks(graph *g, node *input, node *neutral, cut c) {
  shape padded = shape_of(input->type), chunked = {.rank = padded.rank + 1, .dims = {c.chunks}};
  int64_t length = ceil_div(padded.dims[c.dim], c.chunks);
  padded.dims[c.dim] = length * c.chunks;
  axis_map axes[MAX_DIMS];
  for (int d = 0; d < padded.rank; d++) {
    chunked.dims[d + 1] = d == c.dim ? length : padded.dims[d];
    axes[d] = axis_from(d + 1);
  }
  input = graph_pad(g, input, neutral, shape_type(&padded, input->type.dtype), axes);
  axes[c.dim] = (axis_map){.dims = {0, c.dim + 1}, .scales = {length, 1}};
  return graph_view(g, input, shape_type(&chunked, input->type.dtype), axes);
}

static void reduce_in_chunks(graph *g, const fold *f, int rank, cut c, node **results) {
  node *inputs[2], *neutrals[2], *partials[2];
  int64_t chunks_last[MAX_DIMS] = {0};
  for (int d = 0; d < rank; d++) chunks_last[d] = d + 1;
  for (int i = 0; i < f->count; i++) {
    scalar neutral;
    neutrals[i] = f->inits[i];
    if (is_monoid(f->combined[i], &neutral))
      neutrals[i] = graph_splat(g, f->inits[i]->type, neutral);
    inputs[i] = cut_into_chunks(g, f->inputs[i], neutrals[i], c);
  }
  graph_reduce(g, &(fold){f->count, inputs, neutrals, f->combined}, f->inputs[0]->type.rank - rank,
               partials);
  for (int i = 0; i < f->count; i++) partials[i] = graph_transpose(g, partials[i], chunks_last);
  add_reduce(g, &(fold){f->count, partials, f->inits, f->combined}, rank, true, results);
}

void graph_reduce(graph *g, const fold *f, int num_dims, node **results) {
  const node *input = f->inputs[0];
  int rank = input->type.rank - num_dims;
  if (!input->elements) {
    for (int i = 0; i < f->count; i++)
      results[i] = graph_broadcast(g, f->inits[i], (kiln_type){0, rank, input->type.dims});
    return;
  }
  scalar neutral;
  bool any_order = (f->count == 1 && is_monoid(f->combined[0], &neutral)) || chooses_by_position(f);
  cut c = any_order && !g->is_for_gpu ? choose_cut(input, rank) : (cut){.chunks = 1};
  if (c.chunks > 1)
    reduce_in_chunks(g, f, rank, c, results);
  else
    add_reduce(g, f, rank, any_order, results);
}

void graph_reduce_in_order(graph *g, const fold *f, int num_dims, node **results) {
  add_reduce(g, f, f->inputs[0]->type.rank - num_dims, false, results);
}

node *graph_sum(graph *g, node *input, int num_dims) {
  if (!num_dims) return input;
  kiln_dtype t = input->type.dtype;
  node *zero = graph_splat(g, scalar_type(t), 0), *sum = NULL;
  node *add = graph_binary(g, OP_ADD, graph_formal(g, t, 0), graph_formal(g, t, 1));
  graph_reduce(g, &(fold){1, &input, &zero, &add}, num_dims, &sum);
  return sum;
}

void graph_scan(graph *g, const fold *f, int64_t dim, node **results) {
  node *n = graph_intern(g, &(node){.kind = NODE_SCAN,
                                    .type = f->inputs[0]->type,
                                    .value = dim,
                                    .num_operands = 3 * f->count,
                                    .operands = fold_operands(g, f->inputs, f->inits, f, 0)});
  take_results(g, n, f, results);
}

static void add_scatter(graph *g, const fold *f, const axis_map *axes, node *const *shifts,
                        int num_shifts, node **results) {
  kiln_type type = f->inits[0]->type;
  for (int i = 0; i < f->count; i++) results[i] = graph_copy(g, f->inits[i]);
  int first_shift = 3 * f->count;
  node **operands = fold_operands(g, results, f->inputs, f, num_shifts);
  for (int i = 0; i < num_shifts; i++) operands[first_shift + i] = shifts[i];
  axis_map renumbered[MAX_DIMS];
  for (int d = 0; d < type.rank; d++) {
    renumbered[d] = axes[d];
    if (axes[d].shift) renumbered[d].shift += first_shift - 1;
  }
  node *n = graph_add(g, &(node){.kind = NODE_SCATTER,
                                 .type = type,
                                 .num_operands = first_shift + num_shifts,
                                 .operands = operands,
                                 .num_axes = type.rank,
                                 .axes = renumbered});
  take_results(g, n, f, results);
}

/* Updates that may collide run in order, on one thread. If they are many for the size of the base,
 * each chunk of them goes into a blank copy of its own, and then the copies are folded. */
static int64_t count_copies(const fold *f, const axis_map *axes) {
  const node *base = f->inits[0], *updates = f->inputs[0];
  scalar neutral;
  if (f->count > 1 || updates->elements < LARGE_INPUT || !is_monoid(f->combined[0], &neutral) ||
      max64(base->type.rank, updates->type.rank) == MAX_DIMS)
    return 1;
  for (int d = 0; d < base->type.rank; d++)
    if (axes[d].scales[0] && axes[d].dims[0] == 0) return 1;
  int64_t wanted =
      min64(updates->elements / base->elements / UPDATES_PER_COPY, updates->type.dims[0]);
  wanted = floor_pow2(max64(1, min64(MOST_COPIES, wanted)));
  int64_t even = divisor_up_to(updates->type.dims[0], wanted);
  return even > wanted / 2 ? even : wanted;
}

static node *scatter_in_chunks(graph *g, const fold *f, const axis_map *axes, node *const *shifts,
                               int num_shifts, cut c) {
  node *base = f->inits[0], *cut_shifts[MAX_DIMS], *copies = NULL, *total = NULL;
  scalar blank;
  is_monoid(f->combined[0], &blank);
  node *neutral = graph_splat(g, scalar_type(base->type.dtype), blank);
  for (int i = 0; i < num_shifts; i++)
    cut_shifts[i] =
        cut_into_chunks(g, shifts[i], graph_splat(g, scalar_type(shifts[i]->type.dtype), 0), c);
  shape stacked = {base->type.rank + 1, {c.chunks}};
  axis_map moved[MAX_DIMS] = {axis_from(0)};
  int64_t chunks_last[MAX_DIMS] = {0};
  for (int d = 0; d < base->type.rank; d++) {
    stacked.dims[d + 1] = base->type.dims[d];
    moved[d + 1] = axes[d];
    moved[d + 1].dims[0]++;
    chunks_last[d] = d + 1;
  }
  node *updates = cut_into_chunks(g, f->inputs[0], neutral, c);
  node *blanks = graph_broadcast(g, neutral, shape_type(&stacked, 0));
  add_scatter(g, &(fold){1, &updates, &blanks, f->combined}, moved, cut_shifts, num_shifts,
              &copies);
  copies = graph_transpose(g, copies, chunks_last);
  add_reduce(g, &(fold){1, &copies, &neutral, f->combined}, base->type.rank, true, &total);
  return graph_apply(g, f->combined[0], (node *[]){base, total});
}

void graph_scatter(graph *g, const fold *f, const axis_map *axes, node *const *shifts,
                   int num_shifts, node **results) {
  for (int i = 0; i < f->count; i++) results[i] = f->inits[i];
  if (!f->inits[0]->elements || !f->inputs[0]->elements) return;
  cut c = {.chunks = g->is_for_gpu ? 1 : count_copies(f, axes)};
  if (c.chunks > 1)
    results[0] = scatter_in_chunks(g, f, axes, shifts, num_shifts, c);
  else
    add_scatter(g, f, axes, shifts, num_shifts, results);
}
