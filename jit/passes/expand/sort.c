/* Sorting finds a permutation along the last dimension, and then gathers each operand by it.
 *
 * Nearly every comparator orders by keys that it computes from each side alone. Those keys become
 * unsigned integers for a radix sort. Any other comparator drives a sorting network. */
#include "base/numbers.h"
#include "jit/passes/expand/expander.h"

/* The comparator takes each operand on the left and then on the right, each with all its parts. */
typedef struct sorting {
  graph *graph;
  int count;
  node **operands; /* their parts, with the sorted dimension last */
  int *formals[2]; /* the number of each part's formal on the left, and on the right */
} sorting;

static node *permute(graph *g, node *values, node *positions) {
  int last = values->type.rank - 1;
  axis_map axes[MAX_DIMS];
  for (int d = 0; d < last; d++) axes[d] = axis_from(d);
  axes[last] = (axis_map){.shift = 1, .shift_max = values->type.dims[last] - 1};
  return graph_shifted_view(g, values, positions->type, axes, &positions, 1);
}

static node **pair_sides(const sorting *s, node *const *left, node *const *right) {
  node **actuals = NEW_ARRAY(s->graph->arena, node *, 2 * (size_t)s->count);
  for (int i = 0; i < s->count; i++) {
    actuals[s->formals[0][i]] = left[i];
    actuals[s->formals[1][i]] = right[i];
  }
  return actuals;
}

static node *apply_to_sides(const sorting *s, node *body, node *const *left, node *const *right) {
  return graph_apply(s->graph, body, pair_sides(s, left, right));
}

/* An unsigned integer that orders as `key` does. */
static node *radix_key(graph *g, node *key, bool total_order, bool descending) {
  kiln_dtype t = key->type.dtype, bits = t == KILN_BOOL ? t : dtype_unsigned(kiln_dtype_size(t));
  kiln_type type = with_dtype(key->type, bits);
  /* Adding zero makes -0.0 equal to +0.0. */
  if (dtype_is_float(t) && !total_order)
    key = graph_binary(g, OP_ADD, key, graph_splat(g, key->type, 0));
  key = graph_bitcast(g, key, bits);
  node *flip = graph_splat(
      g, type, dtype_is_float(t) || dtype_is_signed(t) ? UINT64_C(1) << (dtype_bits(t) - 1) : 0);
  if (dtype_is_float(t)) {
    node *sign = graph_integer(g, type, dtype_bits(t) - 1);
    flip = graph_binary(g, OP_OR, flip, graph_binary(g, OP_SHIFT_RIGHT_ARITHMETIC, key, sign));
  }
  key = graph_binary(g, OP_XOR, key, flip);
  if (descending) key = graph_unary(g, OP_NOT, key);
  return graph_convert(g, key, bits == KILN_U64 ? KILN_U64 : KILN_U32);
}

static node *first_in_order(graph *g, node *keys, kiln_type type) {
  if (!type_elements(type)) return graph_splat(g, type, 0);
  keys = graph_copy(g, keys);
  return graph_add(
      g, &(node){.kind = NODE_ARGSORT, .type = type, .num_operands = 1, .operands = &keys});
}

static node *argsort(graph *g, node *keys) {
  return first_in_order(g, keys, with_dtype(keys->type, KILN_I32));
}

static bool is_map(const node *n, opcode code) {
  return n->kind == NODE_MAP && n->op.code == code;
}

/* The radix key of a test `key(left) < key(right)` or one of its mirror images, or NULL. */
static node *key_of_test(const sorting *s, const node *test) {
  graph *g = s->graph;
  if (!is_map(test, OP_COMPARE) || (test->op.direction != CMP_LT && test->op.direction != CMP_GT))
    return NULL;
  node **sides[2];
  for (int side = 0; side < 2; side++) {
    sides[side] = NEW_ARRAY(g->arena, node *, s->count);
    for (int i = 0; i < s->count; i++)
      sides[side][i] = graph_formal(g, s->operands[i]->type.dtype, s->formals[side][i]);
  }
  for (int side = 0; side < 2; side++) {
    node *key = test->operands[side], *other = test->operands[!side];
    if (apply_to_sides(s, key, sides[0], sides[0]) == key &&
        apply_to_sides(s, key, sides[1], sides[1]) == other)
      return radix_key(g, apply_to_sides(s, key, s->operands, s->operands), test->op.total_order,
                       (test->op.direction == CMP_GT) != side);
  }
  return NULL;
}

static bool is_tie_of(const node *tie, const node *test) {
  return is_map(tie, OP_COMPARE) && tie->op.direction == CMP_EQ &&
         tie->op.total_order == test->op.total_order && tie->operands[0] == test->operands[0] &&
         tie->operands[1] == test->operands[1];
}

/* The order of `test`, or of `test || (tie && rest)`: stable sorts from the last key to the first.
 * NULL for any other comparator. */
static node *order_by_keys(const sorting *s, const node *comparator) {
  graph *g = s->graph;
  node *key = key_of_test(s, comparator);
  if (key) return argsort(g, key);
  if (!is_map(comparator, OP_OR)) return NULL;
  const node *test = comparator->operands[0], *tied = comparator->operands[1];
  key = key_of_test(s, test);
  if (!key || !is_map(tied, OP_AND) || !is_tie_of(tied->operands[0], test)) return NULL;
  node *order = order_by_keys(s, tied->operands[1]);
  return order ? permute(g, order, argsort(g, permute(g, key, order))) : NULL;
}

/* Round r of a bitonic network pairs position i with i ^ masks[r], smaller element first. Pairs
 * that reach past the end do nothing, so any length works. */
static node *network_masks(graph *g, int64_t length) {
  VEC(int32_t) masks = {0};
  for (int64_t run = 2; run <= ceil_pow2(length); run *= 2) {
    VEC_PUSH(g->arena, &masks, (int32_t)(run - 1));
    for (int64_t gap = run / 4; gap; gap /= 2) VEC_PUSH(g->arena, &masks, (int32_t)gap);
  }
  return graph_constant(g, (kiln_type){KILN_I32, 1, &(int64_t){(int64_t)masks.count}}, masks.items);
}

static kiln_status network_round(expander *x, const sorting *s, const combiner *comparator,
                                 node *mask, node **state) {
  graph *g = s->graph;
  node *order = *state;
  kiln_type type = order->type;
  node *here = graph_iota(g, type, type.rank - 1), *there = graph_binary(g, OP_XOR, here, mask);
  node *first = permute(g, order, graph_binary(g, OP_MINIMUM, here, there));
  node *second = permute(g, order, graph_binary(g, OP_MAXIMUM, here, there));
  node **firsts = NEW_ARRAY(g->arena, node *, s->count);
  node **seconds = NEW_ARRAY(g->arena, node *, s->count);
  for (int i = 0; i < s->count; i++) {
    firsts[i] = permute(g, s->operands[i], first);
    seconds[i] = permute(g, s->operands[i], second);
  }
  node *in_order = NULL, *inverted = NULL;
  TRY(apply_combiner(x, comparator, pair_sides(s, firsts, seconds), &in_order));
  TRY(apply_combiner(x, comparator, pair_sides(s, seconds, firsts), &inverted));
  /* Ties go by original position, which makes the network stable. */
  node *swap = graph_select(g, graph_compare(g, CMP_EQ, in_order, inverted),
                            graph_compare(g, CMP_LT, second, first), inverted);
  node *paired =
      graph_compare(g, CMP_LE, there, graph_integer(g, type, type.dims[type.rank - 1] - 1));
  *state = graph_select(g, graph_binary(g, OP_AND, paired, swap), permute(g, order, there), order);
  return KILN_OK;
}

static kiln_status order_by_network(expander *x, const sorting *s, const combiner *comparator,
                                    node **order) {
  graph *g = s->graph;
  kiln_type type = with_dtype(s->operands[0]->type, KILN_I32);
  node *masks = network_masks(g, type.dims[type.rank - 1]);
  *order = graph_iota(g, type, type.rank - 1);
  counted_loop rounds = begin_counted_loop(g, masks->elements, order, 1);
  node *mask = graph_broadcast(g, permute(g, masks, rounds.index), type);
  TRY(network_round(x, s, comparator, mask, rounds.state));
  end_counted_loop(g, &rounds);
  *order = rounds.state[0];
  return KILN_OK;
}

static sorting start_sorting(graph *g, const legal *in, int count, const int64_t *exchange) {
  part_list parts = list_parts(g, in, count);
  sorting s = {g,
               parts.count,
               parts.items,
               {NEW_ARRAY(g->arena, int, parts.count), NEW_ARRAY(g->arena, int, parts.count)}};
  for (int i = 0, next = 0; i < count; i++)
    for (int p = 0, width = count_parts(in[i].dtype); p < width; p++, next++) {
      s.operands[next] = graph_transpose(g, in[i].parts[p], exchange);
      s.formals[0][next] = 2 * next - p;
      s.formals[1][next] = 2 * next - p + width;
    }
  return s;
}

kiln_status expand_sort(expander *x, const ir_op *op, const legal *in, legal *out) {
  graph *g = x->graph;
  kiln_type type = legal_type(in[0]);
  int last = type.rank - 1;
  for (int i = 0; i < op->num_operands; i++) out[i] = in[i];
  if (type.dims[op->dim] < 2 || !type_elements(type)) return KILN_OK;
  if (type.dims[op->dim] > INT32_MAX)
    return FAIL(x->err, KILN_UNSUPPORTED, "cannot sort a dimension of 2^31 elements or more");
  int64_t exchange[MAX_DIMS];
  for (int d = 0; d <= last; d++) exchange[d] = d == op->dim ? last : d == last ? op->dim : d;
  sorting s = start_sorting(g, in, op->num_operands, exchange);
  combiner comparator;
  TRY(expand_combiner(x, &op->regions[0], &comparator));
  node *order = comparator.combined ? order_by_keys(&s, comparator.combined[0]) : NULL;
  if (!order) TRY(order_by_network(x, &s, &comparator, &order));
  for (int i = 0; i < s.count; i++)
    s.operands[i] = graph_transpose(g, permute(g, s.operands[i], order), exchange);
  take_parts(out, op->num_results, s.operands);
  return KILN_OK;
}

void expand_top_k(graph *g, const ir_op *op, const legal *in, legal *out) {
  node *keys = radix_key(g, total_order_of(g, in[0]), true, true);
  out[1].parts[0] = first_in_order(g, keys, op->results[1].type);
  out[0].parts[0] = permute(g, in[0].parts[0], out[1].parts[0]);
}
