#include "jit/codegen/gpu/layout.h"

#include <stdlib.h>

#include "base/numbers.h"

enum {
  FULL_CHIP_THREADS = 256 << 10, /* about what an H100 holds at once */
  WIDE_MAP_POINTS = 32 << 10,    /* below this, more threads are worth more than wider ones */
  UNROLLED_SIZE = 400,           /* of a loop's body, in the units of op_cost */
  UNROLLED_LOADS = 64,

  SHORT_FOLD = 16,
  SHORT_WINDOW = 64,
  SHORT_SCAN = 32,
  /* Past this, a combiner is taken to be associative, as StableHLO allows. */
  LONGEST_PLAIN_FOLD = 256,
  MAX_SHARED_FOLDS = 8,
  LINE_THREADS = 8, /* whose vectors make up a cache line */
  /* The elements of a thread before a fold is split, and after. Dear ones count several times. */
  LONGEST_PIECE = 64,
  SPLIT_PIECE = 16,
  PLAIN_SIZE = 16,
  MAX_WEIGHT = 4,
};

static int64_t fold_length(const stage *s) {
  return stage_points(s, s->parallel, s->rank);
}

/* As many as make a vector of the widest type that the stage streams through. */
static int widest_lanes(const stage *s) {
  int64_t size = 1;
  for (size_t i = 0; i < stage_num_accesses(s); i++) {
    access a = stage_access(s, i);
    if (depends_on(a.index, s->rank - 1))
      size = max64(size, (int64_t)kiln_dtype_size(a.buffer->dtype));
  }
  int64_t affordable = min64(UNROLLED_SIZE * 2 / (int64_t)s->size,
                             UNROLLED_LOADS / max64(1, (int64_t)s->loads.count));
  return (int)min64(min64(MAX_LANES, VECTOR_BYTES / size), floor_pow2(affordable));
}

int lanes_dividing(int lanes, int64_t extent) {
  while (lanes > 1 && extent % lanes) lanes /= 2;
  return (int)max64(lanes, 1);
}

int map_lanes(const stage *s, int64_t share, int threads) {
  if (s->guard || s->rank > s->parallel) return 1;
  return lanes_dividing((int)min64(widest_lanes(s), floor_pow2(share / threads)), share);
}

/* What each thread must have under way for a full chip to keep its bus busy. */
static int loads_in_flight(int lanes) {
  return lanes > 1 ? 4 : 8;
}

int unrolling(const stage *s, int lanes) {
  int64_t affordable =
      min64(UNROLLED_SIZE / (int64_t)s->size, UNROLLED_LOADS / max64(1, (int64_t)s->loads.count)) /
      lanes;
  return (int)min64(floor_pow2(affordable), loads_in_flight(lanes));
}

/* The bytes that memory moves for each point, if neighbouring threads differ in `variable`. */
static int64_t traffic_along(const stage *s, int variable) {
  enum { SECTOR_BYTES = 32 };
  uint64_t serial = ~(variable_bit(s->parallel) - 1);
  int64_t traffic = 0;
  for (size_t i = 0; i < stage_num_accesses(s); i++) {
    access a = stage_access(s, i);
    if (!(a.index->variables & serial)) continue;
    int64_t stride, size = (int64_t)kiln_dtype_size(a.buffer->dtype);
    if (!index_stride(a.index, variable, &stride)) stride = SECTOR_BYTES;
    traffic += min64(min64(llabs(stride), SECTOR_BYTES) * size, SECTOR_BYTES);
  }
  return traffic;
}

/* Whether neighbouring threads should take neighbouring elements, rather than results. */
static bool runs_along_rows(const stage *s) {
  return s->rank > s->parallel &&
         (!s->parallel || traffic_along(s, s->rank - 1) < traffic_along(s, s->parallel - 1));
}

static bool is_known_to_associate(expr combine) {
  scalar neutral;
  return combine->kind == EXPR_APPLY &&
         neutral_element(combine->op.code, combine->dtype, &neutral) &&
         combine->args[0]->kind == EXPR_FORMAL && combine->args[1]->kind == EXPR_FORMAL &&
         combine->args[0] != combine->args[1];
}

static bool may_share(const stage *s) {
  const output *o = &s->outputs[0];
  int64_t length = fold_length(s);
  if (o->neutral) return length > (s->rank - s->parallel > 1 ? SHORT_WINDOW : SHORT_FOLD);
  bool associates = !o->init || (s->num_folds == 1 && is_known_to_associate(o->combine));
  return s->num_folds <= MAX_SHARED_FOLDS &&
         length > (associates ? SHORT_SCAN : LONGEST_PLAIN_FOLD);
}

/* The layout with the fewest pieces that reads memory well, and the most pieces that have work. */
static fold_layout narrowest_layout(const stage *s, int64_t share, int64_t *most_pieces) {
  bool along_rows = runs_along_rows(s), is_ordered = !folds_in_any_order(s);
  fold_layout l = {.pieces = 1, .columns = 1, .lanes = 1};
  if (along_rows || (is_ordered && may_share(s)))
    l.lanes = lanes_dividing(widest_lanes(s), s->extents[s->rank - 1]);
  *most_pieces = may_share(s) ? ceil_pow2(fold_length(s) / l.lanes / (along_rows ? 1 : 2)) : 1;
  if (along_rows)
    l.pieces = (int)min64(*most_pieces, LINE_THREADS);
  else
    l.columns = (int)min64(WARP, ceil_pow2(share));
  return l;
}

fold_layout lay_out_fold(const stage *s, int64_t share, int threads) {
  int64_t most;
  fold_layout l = narrowest_layout(s, share, &most);
  l.pieces = (int)min64(max64(l.pieces, threads / ceil_pow2(share)), min64(most, threads));
  if (l.pieces == 1) l.columns = 1;
  return l;
}

size_t exchange_bytes(const kernel *k, const block *tasks) {
  int64_t most = 0;
  for (size_t i = 0; i < tasks->count; i++) {
    const task *t = tasks->items[i];
    for (int b = 0; b < t->num_blocks; b++)
      most = max64(most, (int64_t)exchange_bytes(k, &t->blocks[b]));
    if (!t->stage || !t->stage->num_folds) continue;
    fold_layout l = lay_out_fold(t->stage, share_of(k, t->stage), k->workers);
    int64_t cells = (int64_t)t->stage->num_folds * (k->workers / WARP) * l.columns;
    if (l.columns * l.pieces > WARP) most = max64(most, cells * (int64_t)sizeof(uint64_t));
  }
  return (size_t)most;
}

int64_t split_length(const stage *s, int64_t splits) {
  return round_up(ceil_div(fold_length(s), splits), MAX_LANES);
}

static block_shape shape_for_fold(const stage *s) {
  int64_t results = stage_points(s, 0, s->parallel), length = fold_length(s), most;
  fold_layout l = narrowest_layout(s, results, &most);
  most = min64(most, MAX_THREADS / l.columns);
  int64_t pieces = l.pieces;
  if (runs_along_rows(s))
    pieces = max64(pieces, ceil_pow2(length / l.lanes / loads_in_flight(l.lanes)));
  /* A quarter of the chip is worth any amount of combining, and the rest only a little. */
  pieces = max64(pieces, ceil_pow2(FULL_CHIP_THREADS / 4 / results));
  pieces = max64(pieces, floor_pow2(min64(FULL_CHIP_THREADS / results, length / SPLIT_PIECE)));
  pieces = min64(pieces, most);
  block_shape b = {.threads = (int)max64(USUAL_THREADS / 2, pieces * l.columns), .splits = 1};
  b.share = b.threads / pieces;
  int64_t wanted = FULL_CHIP_THREADS / (ceil_div(results, b.share) * b.threads);
  int64_t weight = max64(1, min64((int64_t)s->size / PLAIN_SIZE, MAX_WEIGHT));
  if (may_share(s) && wanted >= 4 && length > pieces * LONGEST_PIECE / weight) {
    int64_t splits = min64(wanted, length / (pieces * SPLIT_PIECE / weight));
    b.splits = ceil_div(length, split_length(s, splits));
  }
  return b;
}

block_shape preferred_shape(const stage *s) {
  if (s->num_folds) return shape_for_fold(s);
  bool is_wide = stage_points(s, 0, s->parallel) >= WIDE_MAP_POINTS && stage_is_map(s);
  int threads = is_wide ? USUAL_THREADS : USUAL_THREADS / 2;
  return (block_shape){threads, (int64_t)threads * (is_wide ? widest_lanes(s) : 1), 1};
}

int64_t first_step(expr_pool *p, const stage *s, expr index, int variable) {
  expr at[2];
  for (int i = 0; i < 2; i++) {
    rewriter r = {.pool = p};
    rewriter_replace(&r, stage_variable(p, s, variable), index_constant(p, i));
    at[i] = rewrite(&r, index);
  }
  expr step = index_add(p, at[1], -1, at[0]);
  return step->kind == EXPR_CONSTANT ? step->value : INT64_MAX;
}
