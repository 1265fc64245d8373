#include "jit/codegen/cpu/blocking.h"

#include <stdlib.h>

#include "base/numbers.h"
#include "jit/codegen/emitter.h"
#include "jit/codegen/grouping.h"

enum {
  LATENCY_CHAINS = 8, /* independent sums that it takes to keep two multipliers busy */
  BLOCKS_PER_SLAB = 8,
  SMALL_BYTES = 16 << 10,   /* stay in the first-level cache, however they lie */
  FAR_BYTES = 512,          /* between terms */
  PACKED_BYTES = 256 << 10, /* of b, which stay in the second-level cache */
  LONG_LINE_BYTES = 2048,   /* of one term, over which the prefetcher gets going */
  LARGE_BYTES = 4 << 20,    /* of a factor that comes from beyond that cache */
  FEW_ROWS = 12,
  FEW_COLUMNS = 32,
  NARROW = 64,
  THIN_LAYER = 8,
  DEEP_LAYER = 256,
  MAX_ROWS = 1024,
  MAX_COLUMNS = 256,
  MAX_PREFETCHES = 32,
  WANTED_ITEMS = 8,
};

typedef struct product_sizes {
  int64_t batch, m, n, k, element_bytes;
  /* The bytes from one term to the next; -1 for a factor that has to be computed. */
  int64_t a_stride, b_stride;
} product_sizes;

bool is_contiguous(expr factor, int variable) {
  int64_t stride;
  return factor->kind == EXPR_LOAD && index_stride(factor->args[0], variable, &stride) &&
         stride == 1;
}

static int64_t term_stride(const stage *s, expr factor) {
  if (factor->kind != EXPR_LOAD || load_guard(factor)) return -1;
  int64_t least = INT64_MAX, stride;
  for (int v = s->parallel; v < s->rank; v++)
    if (index_stride(factor->args[0], v, &stride)) least = min64(least, llabs(stride));
  return least == INT64_MAX ? -1 : least * (int64_t)kiln_dtype_size(factor->dtype);
}

static product_sizes measure(const stage *s) {
  int n = s->parallel - 1;
  factor_pair f = factors_of(s);
  return (product_sizes){.batch = stage_points(s, 0, n - 1),
                         .m = s->extents[n - 1],
                         .n = s->extents[n],
                         .k = stage_points(s, s->parallel, s->rank),
                         .element_bytes = (int64_t)kiln_dtype_size(s->outputs[0].buffer->dtype),
                         .a_stride = term_stride(s, f.a),
                         .b_stride = is_contiguous(f.b, n) ? term_stride(s, f.b) : -1};
}

/* The size of near-equal parts, each a multiple of `unit`. */
static int64_t part_size(int64_t extent, int64_t parts, int64_t unit) {
  return round_up(ceil_div(extent, parts), unit);
}

/* A block is two registers wide, unless it takes more or fewer rows to keep enough sums going. */
static void choose_registers(const target *t, const product_sizes *p, blocking *b) {
  int64_t lanes = t->vector_bytes / p->element_bytes;
  int64_t tallest = t->vector_registers > 16 || p->n <= lanes ? 8 : t->has_fma ? 6 : 4;
  b->register_rows = (int)part_size(p->m, ceil_div(p->m, tallest), 1);
  int64_t vectors = max64(2, floor_pow2(LATENCY_CHAINS / b->register_rows));
  b->register_columns = (int)(lanes * min64(vectors, ceil_pow2(ceil_div(p->n, lanes))));
}

/* Terms that lie far apart evict each other from the cache, and defeat its prefetching. Packing
 * cures that, but only a factor that is read many times repays it. */
static void choose_packing(const product_sizes *p, blocking *b) {
  bool b_is_small = p->k * p->b_stride <= SMALL_BYTES;
  bool b_is_dense = p->b_stride <= 2 * b->register_columns * p->element_bytes;
  b->packs_b = p->b_stride < 0 || (p->m > FEW_ROWS && !b_is_small && !b_is_dense);
  bool a_is_small = p->k * p->a_stride <= SMALL_BYTES;
  b->packs_a = p->a_stride < 0 || (p->a_stride >= FAR_BYTES && p->n > FEW_COLUMNS && !a_is_small);
}

/* A factor of that kind which is not packed is streamed: read along a few terms' lines at a time.
 */
static bool is_streamed(const product_sizes *p, int64_t stride, bool is_packed) {
  return !is_packed && stride >= FAR_BYTES && p->k * stride > SMALL_BYTES;
}

static void choose_layers(const stage *s, int64_t wanted_depth, blocking *b) {
  int64_t extent = s->extents[s->parallel], rest = stage_points(s, s->parallel + 1, s->rank);
  int64_t layers = min64(extent, max64(1, extent * rest / wanted_depth));
  b->layer = part_size(extent, layers, layers > 1 && rest == 1 ? TRANSPOSED_LOADS : 1);
  b->depth = b->layer * rest;
}

/* How the terms, the rows and the columns would best be cut, were it not for the threads. */
typedef struct preference {
  int64_t depth, blocks_per_slab, packed_bytes;
  int64_t widest;
  int64_t narrowest; /* once there are two items */
} preference;

/* The less often a factor is used, the more its reading matters, and that wants long lines. */
static preference prefer(const product_sizes *p, const blocking *b) {
  int64_t long_line = LONG_LINE_BYTES / p->element_bytes;
  bool a_is_large = p->k * p->a_stride >= LARGE_BYTES,
       b_is_large = p->k * p->b_stride >= LARGE_BYTES;
  preference like = {b->packs_a || b->packs_b ? DEEP_LAYER : 4 * DEEP_LAYER, BLOCKS_PER_SLAB,
                     PACKED_BYTES, MAX_COLUMNS, b->packs_a ? MAX_COLUMNS / 2 : b->register_columns};
  if (b->packs_a && p->n <= NARROW) {
    like.depth = DEEP_LAYER / 2;
    like.blocks_per_slab *= 4;
  } else if (b->packs_b && p->m <= NARROW) {
    like.depth = b_is_large ? DEEP_LAYER / 4 : DEEP_LAYER / 2;
    like.widest *= 2;
    if (b_is_large) like.narrowest = long_line;
  } else if (b->packs_a && a_is_large &&
             (p->m / MAX_ROWS) * (p->n / (2 * like.widest)) >= WANTED_ITEMS) {
    like.depth = DEEP_LAYER * 3 / 4;
    like.blocks_per_slab *= 2;
    like.packed_bytes *= 2;
    like.widest *= 2;
  }
  if (is_streamed(p, p->a_stride, b->packs_a)) like.depth = THIN_LAYER;
  if (is_streamed(p, p->b_stride, b->packs_b)) {
    like.depth = THIN_LAYER;
    like.widest = 2 * long_line;
    if (b_is_large && p->m <= b->register_rows) like.narrowest = long_line;
  }
  return like;
}

/* Each cut across the rows packs b again, and each across the columns packs a. */
static void choose_items(const product_sizes *p, preference like, int64_t wanted, blocking *b) {
  int64_t fitting = like.packed_bytes / (b->depth * p->element_bytes);
  int64_t column_parts = ceil_div(p->n, max64(min64(like.widest, fitting), b->register_columns));
  int64_t row_parts = ceil_div(p->m, MAX_ROWS);
  for (int64_t items; (items = p->batch * column_parts * row_parts) < wanted;) {
    int64_t rows = p->m / row_parts, columns = p->n / column_parts;
    bool can_cut_rows =
        rows >= (b->packs_b && items > 1 ? 4 * b->slab : 2 * b->register_rows) && p->m > FEW_ROWS;
    bool can_cut_columns = columns >= 2 * (items > 1 ? like.narrowest : b->register_columns);
    if (can_cut_columns && (!can_cut_rows || columns * b->packs_b > rows * b->packs_a))
      column_parts *= 2;
    else if (can_cut_rows)
      row_parts *= 2;
    else
      break;
  }
  b->columns = part_size(p->n, ceil_pow2(column_parts), b->register_columns);
  b->rows = part_size(p->m, ceil_pow2(row_parts), b->register_rows);
  /* An epilogue that reads a transpose takes several rows at a time. */
  int64_t unit = b->register_rows;
  while (unit % TRANSPOSED_LOADS) unit *= 2;
  b->slab = part_size(b->rows, ceil_div(b->rows, b->slab), unit);
  if (b->rows < p->m) b->rows = round_up(b->rows, b->slab);
}

/* Packing would wait for memory, which is idle while the blocks are summed. */
static int64_t count_prefetches(const product_sizes *p, const stage *s, const blocking *b) {
  bool is_far = b->packs_b && s->rank == s->parallel + 1 && p->k * p->b_stride > PACKED_BYTES;
  int64_t terms = ceil_div(b->depth, ceil_div(min64(b->rows, p->m), b->register_rows));
  return is_far && terms <= MAX_PREFETCHES ? terms : 0;
}

blocking choose_blocking(const target *t, const stage *product, bool is_alone) {
  product_sizes p = measure(product);
  blocking b = {0};
  choose_registers(t, &p, &b);
  choose_packing(&p, &b);
  preference like = prefer(&p, &b);
  choose_layers(product, like.depth, &b);
  b.slab = b.register_rows * like.blocks_per_slab;
  choose_items(&p, like, is_alone ? 1 : WANTED_ITEMS, &b);
  b.prefetches = count_prefetches(&p, product, &b);
  return b;
}
