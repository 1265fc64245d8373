/* The counter-based generators of Salmon et al., "Parallel random numbers: as easy as 1, 2, 3", on
 * whole tensors of counters. Elements get their counters as in XLA, so seeds carry over from JAX.
 */
#include <math.h>

#include "base/numbers.h"
#include "jit/passes/expand/arithmetic.h"
#include "jit/passes/expand/expander.h"

/* A u64 as two u32. */
typedef struct words {
  node *low, *high;
} words;

static words split(graph *g, node *n) {
  return (words){graph_convert(g, n, KILN_U32), graph_convert(g, shift_right(g, n, 32), KILN_U32)};
}

static node *join(graph *g, words w) {
  return bit_or(g, graph_convert(g, w.low, KILN_U64),
                shift_left(g, graph_convert(g, w.high, KILN_U64), 32));
}

/* `count` counters, from the scalar `first` on. */
static node *counters(graph *g, node *first, int64_t count) {
  node *steps = graph_iota(g, with_dtype(SIZES(count), KILN_U64), 0);
  return add(g, graph_broadcast(g, first, steps->type), steps);
}

/* Threefry-2x32 with 20 rounds. The key is a scalar. */
static words threefry(graph *g, node *key, node *counter) {
  static const int rotations[] = {13, 15, 26, 6, 17, 29, 16, 24};
  words k = split(g, key), x = split(g, counter);
  node *schedule[] = {k.low, k.high, bit_xor(g, bit_xor(g, k.low, k.high), 0x1BD11BDA)};
  for (int round = 0;; round++) {
    int injection = round / 4, rotation = rotations[round % 8];
    if (round % 4 == 0) {
      node *second = add(g, schedule[(injection + 1) % 3], injection);
      x.low = add(g, x.low, graph_broadcast(g, schedule[injection % 3], counter->type));
      x.high = add(g, x.high, graph_broadcast(g, second, counter->type));
    }
    if (round == 20) return x;
    x.low = add(g, x.low, x.high);
    node *left = shift_left(g, x.high, rotation);
    x.high = bit_xor(g, bit_or(g, left, shift_right(g, x.high, 32 - rotation)), x.low);
  }
}

static words full_product(graph *g, node *word, uint32_t factor) {
  return split(g, mul(g, graph_convert(g, word, KILN_U64), factor));
}

/* Philox-4x32 with 10 rounds, in place. The key is a scalar. */
static void philox(graph *g, node *key, words x[2]) {
  words k = split(g, key);
  kiln_type type = x[0].low->type;
  for (int round = 0; round < 10; round++) {
    words a = full_product(g, x[0].low, 0xD2511F53), b = full_product(g, x[1].low, 0xCD9E8D57);
    x[0] =
        (words){bit_xor(g, bit_xor(g, b.high, x[0].high), graph_broadcast(g, k.low, type)), b.low};
    x[1] =
        (words){bit_xor(g, bit_xor(g, a.high, x[1].high), graph_broadcast(g, k.high, type)), a.low};
    k = (words){add(g, k.low, 0x9E3779B9), add(g, k.high, 0xBB67AE85)};
  }
}

/* Three scalars of u64: the key, and the low and high halves of the counter. */
typedef struct generator {
  node *key, *low, *high;
} generator;

/* The first even dimension, or else the first of the longest. */
static int dim_of_pairs(kiln_type type) {
  int chosen = 0;
  for (int d = 1; d < type.rank && type.dims[chosen] % 2; d++)
    if (type.dims[d] % 2 == 0 || type.dims[d] > type.dims[chosen]) chosen = d;
  return chosen;
}

/* A counter fills one element of 64 bits, or else two neighbours along dim_of_pairs. */
static node *threefry_bits(graph *g, generator *state, kiln_type type) {
  int64_t count = type_elements(type), length = 1, inner = 1;
  bool is_wide = dtype_bits(type.dtype) == 64;
  if (type.rank && !is_wide) {
    int dim = dim_of_pairs(type);
    length = type.dims[dim];
    inner = type_elements((kiln_type){.rank = type.rank - dim - 1, .dims = type.dims + dim + 1});
  }
  int64_t outer = count / length / inner, pairs = ceil_div(length, 2);
  words x = threefry(g, state->key, counters(g, state->low, outer * pairs * inner));
  state->low = add(g, state->low, outer * pairs * inner);
  if (is_wide) return join(g, x);
  kiln_type lines = SIZES(outer * pairs, inner);
  node *halves[] = {graph_reshape(g, x.low, lines), graph_reshape(g, x.high, lines)};
  node *both = graph_reshape(g, stack_nodes(g, halves, 2, 1), SIZES(outer, 2 * pairs, inner));
  return graph_slice(g, both, 1, 0, length, 1);
}

/* The high half of a counter whose low half has gone from the scalar `before` to `after`. */
static node *carried(graph *g, node *high, node *before, node *after) {
  node *wrapped = lt(g, after, graph_broadcast(g, before, after->type));
  return add(g, graph_broadcast(g, high, after->type), graph_convert(g, wrapped, KILN_U64));
}

/* A counter fills four elements in a row, or two of 64 bits. */
static node *philox_bits(graph *g, generator *state, kiln_type type) {
  bool is_wide = dtype_bits(type.dtype) == 64;
  int per_block = is_wide ? 2 : 4;
  int64_t count = type_elements(type), blocks = ceil_div(count, per_block);
  node *lows = counters(g, state->low, blocks), *next = add(g, state->low, blocks);
  words x[] = {split(g, lows), split(g, carried(g, state->high, state->low, lows))};
  philox(g, state->key, x);
  *state = (generator){state->key, next, carried(g, state->high, state->low, next)};
  node *wide[] = {join(g, x[0]), join(g, x[1])};
  node *narrow[] = {x[0].low, x[0].high, x[1].low, x[1].high};
  node *rows = stack_nodes(g, is_wide ? wide : narrow, per_block, 1);
  return graph_slice(g, graph_reshape(g, rows, SIZES(blocks * per_block)), 0, 0, count, 1);
}

/* The state is two or three words of 64 bits. Where there is no third, the key serves as that. */
void expand_rng_bit_generator(graph *g, const ir_op *op, const legal *in, legal *out) {
  kiln_type type = op->results[1].type, held = legal_type(in[0]);
  out[0] = in[0];
  if (!type_elements(type)) return;
  int count = (int)(type_bytes(held) / sizeof(uint64_t));
  kiln_type as_words = with_dtype(SIZES(count), KILN_U64);
  node *before = graph_reshape(g, legal_bitcast(g, in[0], as_words).parts[0], as_words);
  generator state = {unstack_node(g, before, 0, 0), unstack_node(g, before, 0, 1),
                     unstack_node(g, before, 0, 2 % count)};
  node *bits = (op->algorithm == RNG_THREE_FRY ? threefry_bits : philox_bits)(g, &state, type);
  node *after = stack_nodes(g, (node *[]){state.key, state.low, state.high}, count, 0);
  out[0] = legal_bitcast(g, legal_of(after), held);
  bits =
      graph_convert(g, graph_reshape(g, bits, type), dtype_unsigned(kiln_dtype_size(type.dtype)));
  out[1] = legal_from_memory(g, graph_bitcast(g, bits, holder_of(type.dtype)), type.dtype);
}

static node *spread_as(graph *g, legal number, kiln_dtype dtype, const node *like) {
  return graph_broadcast(g, legal_convert(g, number, dtype).parts[0], like->type);
}

static node *uniform_integers(graph *g, node *bits, const legal *bounds) {
  node *low = spread_as(g, bounds[0], KILN_U64, bits);
  node *range = at_least(g, sub(g, spread_as(g, bounds[1], KILN_U64, bits), low), 1);
  return add(g, low, graph_binary(g, OP_REMAINDER, bits, range));
}

/* Strictly between 0 and 1. */
static node *fractions(graph *g, node *bits) {
  return mul(g, graph_convert(g, bit_or(g, shift_right(g, bits, 11), 1), KILN_F64), 0x1p-53);
}

static node *normal_reals(graph *g, node *bits, const legal *moments) {
  node *centred = sub(g, mul(g, fractions(g, bits), 2), 1);
  node *standard = mul(g, graph_unary(g, OP_ERF_INV, centred), M_SQRT2);
  return add(g, spread_as(g, moments[0], KILN_F64, bits),
             mul(g, spread_as(g, moments[1], KILN_F64, bits), standard));
}

/* What would round up to the limit becomes the lower bound instead. */
static node *uniform_reals(graph *g, node *bits, const legal *bounds) {
  node *low = spread_as(g, bounds[0], KILN_F64, bits), *u = fractions(g, bits);
  node *limit = spread_as(g, bounds[1], KILN_F64, bits);
  node *number = add(g, mul(g, low, sub(g, number_like(g, u, 1), u)), mul(g, limit, u));
  legal rounded = legal_convert(g, legal_of(number), bounds[0].dtype);
  number = legal_convert(g, rounded, KILN_F64).parts[0];
  return graph_select(g, lt(g, number, limit), at_least(g, number, low), low);
}

/* rng has no state, so every launch draws the same numbers. Within one, each op has a stream of
 * its own on each trip through the loops around it. */
legal expand_rng(const expander *x, const ir_op *op, const legal *in) {
  graph *g = x->graph;
  kiln_type type = op->results[0].type;
  node *stream = graph_integer(g, x->trip->type, (int64_t)*x->ops_left << 40);
  node *bits = join(g, threefry(g, x->trip, counters(g, stream, type_elements(type))));
  node *numbers = op->distribution == RNG_NORMAL ? normal_reals(g, bits, in)
                  : dtype_is_float(type.dtype)   ? uniform_reals(g, bits, in)
                                                 : uniform_integers(g, bits, in);
  return legal_convert(g, legal_of(graph_reshape(g, numbers, type)), type.dtype);
}
