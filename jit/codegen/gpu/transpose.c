/* A map that reads across the direction in which it writes becomes two stages over square tiles.
 * The first copies a tile into shared memory along the reads, and the second is the map itself. */
#include <stdlib.h>

#include "base/numbers.h"
#include "jit/codegen/gpu/grouper.h"

enum {
  TILE = 32,
  PITCH = TILE + 1, /* so that a column lies in different banks */
  LEAST_EXTENT = 16,
  LEAST_STRIDE = 8,
  MAX_TILED_LOADS = 4,
};

static bool reads_across(const stage *s, expr load, int across) {
  int64_t along_reads, along_writes;
  return !stage_writes(s, load->buffer) && s->extents[across] >= LEAST_EXTENT &&
         index_stride(load->args[0], across, &along_reads) && llabs(along_reads) == 1 &&
         index_stride(load->args[0], s->rank - 1, &along_writes) &&
         llabs(along_writes) >= LEAST_STRIDE;
}

/* The variable along which some load is contiguous, or -1. */
static int find_crossing(const stage *s) {
  if (s->rank < 2 || s->extents[s->rank - 1] < LEAST_EXTENT) return -1;
  for (size_t i = 0; i < s->loads.count; i++)
    for (int v = 0; v < s->rank - 1; v++)
      if (reads_across(s, s->loads.items[i], v)) return v;
  return -1;
}

/* The variables of one of the two stages: those that number the tiles, and two within one. */
typedef struct tiled {
  stage space;
  expr others, cell;  /* the map's remaining variables as one; the place in the tiles' buffer */
  expr read, written; /* the map's variable of each direction, perhaps past its end */
} tiled;

static uint64_t other_variables(const stage *s, int across) {
  return variables_from(0, s->rank - 1) & ~variable_bit(across);
}

static tiled tile_map(expr_pool *p, const stage *s, int across, bool follows_reads) {
  tiled t = {0};
  t.others = append_variable(p, &t.space, count_points(s, other_variables(s, across)));
  expr tile_read = append_variable(p, &t.space, ceil_div(s->extents[across], TILE));
  expr tile_written = append_variable(p, &t.space, ceil_div(s->extents[s->rank - 1], TILE));
  expr tile = flatten_variables(p, &t.space, variables_from(0, t.space.rank));
  expr outer = append_variable(p, &t.space, TILE), inner = append_variable(p, &t.space, TILE);
  expr read = follows_reads ? inner : outer, written = follows_reads ? outer : inner;
  t.space.parallel = t.space.rank;
  t.cell = index_sum(p, 0, 3, (expr[]){tile, written, read},
                     (int64_t[]){(int64_t)TILE * PITCH, PITCH, 1});
  t.read = index_add(p, read, TILE, tile_read);
  t.written = index_add(p, written, TILE, tile_written);
  return t;
}

static rewriter onto_tiles(expr_pool *p, const stage *s, int across, const tiled *t) {
  rewriter r = {.pool = p};
  replace_variables(&r, s, other_variables(s, across), t->others);
  rewriter_replace(&r, stage_variable(p, s, across), t->read);
  rewriter_replace(&r, stage_variable(p, s, s->rank - 1), t->written);
  return r;
}

static expr kept_below(expr_pool *p, expr index, int64_t end) {
  return index->max < end ? index : index_clamp(p, index, 0, end - 1);
}

bool group_transposition(gpu_grouper *g, stage *s) {
  expr_pool *p = g->exprs;
  if (!stage_is_map(s) || s->rank < 2) return false;
  s = stage_collapse(p, s, 0);
  int across = find_crossing(s);
  if (across < 0) return false;
  int64_t height = s->extents[across], width = s->extents[s->rank - 1];
  tiled in = tile_map(p, s, across, true), out = tile_map(p, s, across, false);
  /* Past an edge the first stage reads the edge again, which keeps its loads free of branches. */
  in.read = kept_below(p, in.read, height);
  in.written = kept_below(p, in.written, width);
  rewriter reading = onto_tiles(p, s, across, &in), writing = onto_tiles(p, s, across, &out);
  int depth = in.space.rank - 2;
  int64_t tiles = stage_points(&in.space, 0, depth);
  output copies[MAX_TILED_LOADS];
  in.space.outputs = copies;
  for (size_t i = 0; i < s->loads.count && in.space.num_outputs < MAX_TILED_LOADS; i++) {
    expr load = s->loads.items[i];
    if (!reads_across(s, load, across)) continue;
    buffer *cells = add_temporary(g, load->dtype, tiles * TILE * PITCH);
    copies[in.space.num_outputs++] =
        (output){.buffer = cells, .index = in.cell, .value = rewrite(&reading, load)};
    rewriter_replace(&writing, load, expr_load(p, cells, out.cell, NULL));
  }
  stage map = *stage_moved(&writing, s, &out.space);
  map.guard = guard_both(p, index_below(p, out.read, height), index_below(p, out.written, width));
  kernel *k = add_gpu_kernel(g, (kernel){.kind = KERNEL_ROWS,
                                         .depth = depth,
                                         .rows = 1,
                                         .items = tiles,
                                         .workers = USUAL_THREADS});
  add_to_kernel(g, k, stage_finish(g->arena, &in.space));
  add_to_kernel(g, k, stage_finish(g->arena, &map));
  return true;
}
