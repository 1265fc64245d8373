/* Ordered folds that several threads share, a tile at a time. Each thread folds a few consecutive
 * elements, the threads' totals are scanned by shuffles and through shared memory, and a carry
 * passes from tile to tile. Operands never change places, and no neutral element is needed. */
#include "base/numbers.h"
#include "jit/codegen/folding.h"
#include "jit/codegen/gpu/threads.h"

/* One value for each fold. */
typedef LLVMValueRef *totals;

typedef struct scanner {
  const folder *folder;
  gpu_emitter *gpu;
  int folds, lanes;
  int span;      /* the pieces of a result within one warp */
  totals carry;  /* registers: the total of all earlier tiles */
  num has_carry; /* false only in a first tile that has no init */
} scanner;

static totals join(const scanner *s, totals left, totals right) {
  totals pairs = new_gpu_values(s->gpu, 2 * s->folds);
  for (int i = 0; i < s->folds; i++) {
    pairs[i] = left[i];
    pairs[s->folds + i] = right[i];
  }
  combine_folds(&s->gpu->em, pairs);
  return pairs;
}

static totals either(const scanner *s, num condition, totals a, totals b) {
  totals chosen = new_gpu_values(s->gpu, s->folds);
  for (int i = 0; i < s->folds; i++)
    chosen[i] = LLVMBuildSelect(s->gpu->em.builder, condition.value, a[i], b[i], "");
  return chosen;
}

static totals join_if(const scanner *s, num has_left, totals left, totals right) {
  return either(s, has_left, join(s, left, right), right);
}

static totals shuffled(const scanner *s, const char *mode, totals t, num lane) {
  totals moved = new_gpu_values(s->gpu, s->folds);
  for (int i = 0; i < s->folds; i++) moved[i] = emit_shuffle(s->gpu, mode, t[i], lane);
  return moved;
}

static totals zeroed_registers(const scanner *s) {
  totals slots = new_gpu_values(s->gpu, s->folds);
  for (int i = 0; i < s->folds; i++) {
    kiln_dtype dtype = s->folder->stage->outputs[i].value->dtype;
    slots[i] = new_register(s->gpu, value_constant(s->gpu->em.unit, dtype, 1, 0));
  }
  return slots;
}

static totals read_all(const scanner *s, totals slots) {
  totals t = new_gpu_values(s->gpu, s->folds);
  for (int i = 0; i < s->folds; i++) t[i] = read_register(s->gpu, slots[i]);
  return t;
}

static void write_all(const scanner *s, totals slots, totals t) {
  for (int i = 0; i < s->folds; i++) write_register(s->gpu, slots[i], t[i]);
}

/* The prefixes of the thread's own elements. Past the end they mean nothing, and reach nothing that
 * is stored. */
static void scan_own_elements(const scanner *s, num inside, rewriter *copies, totals *prefixes) {
  gpu_emitter *g = s->gpu;
  const stage *scanned = s->folder->stage;
  for (int lane = 0; lane < s->lanes; lane++) prefixes[lane] = zeroed_registers(s);
  guarded exists = open_guard(g, inside);
  fetch_copies(g, &scanned->loads, copies, s->lanes, s->lanes);
  totals total = NULL;
  for (int lane = 0; lane < s->lanes; lane++) {
    totals next = new_gpu_values(g, s->folds);
    for (int i = 0; i < s->folds; i++)
      next[i] = evaluate(&g->em, rewrite(&copies[lane], scanned->outputs[i].value)).llvm;
    total = lane ? join(s, total, next) : next;
    write_all(s, prefixes[lane], total);
  }
  store_plain_outputs(g, copies, s->lanes, s->lanes);
  close_guard(g, &exists);
  for (int lane = 0; lane < s->lanes; lane++) prefixes[lane] = read_all(s, prefixes[lane]);
}

static totals scan_within_warp(const scanner *s, totals own) {
  num place = remainder_of(s->folder->piece, s->span);
  for (int distance = 1; distance < s->span; distance *= 2) {
    num lanes = index_number(s->gpu, (int64_t)distance * s->folder->layout.columns);
    own = join_if(s, ge(place, distance), shuffled(s, "up", own, lanes), own);
  }
  return own;
}

/* Moves the carry past the tile, and returns the total of what comes before this warp. */
static totals scan_across_warps(const scanner *s, totals in_warp) {
  const folder *f = s->folder;
  gpu_emitter *g = s->gpu;
  int warps = f->layout.pieces / s->span;
  totals carry = read_all(s, s->carry);
  if (warps == 1) {
    num last = bit_or(remainder_of(g->thread, WARP), (s->span - 1) * f->layout.columns);
    write_all(s, s->carry, join_if(s, s->has_carry, carry, shuffled(s, "idx", in_warp, last)));
    return carry;
  }
  publish_totals(f, eq(remainder_of(f->piece, s->span), s->span - 1), in_warp);
  totals before = zeroed_registers(s), next = new_gpu_values(g, s->folds);
  loop each = open_range(g, index_number(g, 0), index_number(g, warps));
  num warp = gpu_number(g, each.counter);
  carry = read_all(s, s->carry);
  write_all(s, before,
            either(s, eq(warp, quotient_of(f->piece, s->span)), carry, read_all(s, before)));
  read_totals(f, warp, next);
  write_all(s, s->carry, join_if(s, bit_or(s->has_carry, ne(warp, 0)), carry, next));
  close_range(g, &each);
  return read_all(s, before);
}

/* The thread's elements begin at `first`, and those of its split end at `end`. */
static void scan_tile(const scanner *s, num first, num end) {
  const folder *f = s->folder;
  gpu_emitter *g = s->gpu;
  expr_pool *p = g->em.exprs;
  int64_t length = stage_points(f->stage, f->stage->parallel, f->stage->rank);
  expr unit = bind_index(g, quotient_of(first, s->lanes), length / s->lanes);
  rewriter copies[MAX_LANES];
  for (int lane = 0; lane < s->lanes; lane++)
    copies[lane] = point_of(g, f->result, index_add(p, index_constant(p, lane), s->lanes, unit));
  num inside = both(f->is_live, lt(first, end));
  totals prefixes[MAX_LANES] = {0};
  scan_own_elements(s, inside, copies, prefixes);
  totals in_warp = scan_within_warp(s, prefixes[s->lanes - 1]);
  totals before = scan_across_warps(s, in_warp);
  if (s->span > 1) {
    totals neighbours = shuffled(s, "up", in_warp, index_number(g, f->layout.columns));
    neighbours = join_if(s, bit_or(s->has_carry, ge(f->piece, s->span)), before, neighbours);
    before = either(s, ne(remainder_of(f->piece, s->span), 0), neighbours, before);
  }
  num has_before = bit_or(s->has_carry, ne(f->piece, 0));
  int skipped = f->stage->is_running ? 0 : s->lanes - 1;
  guarded stores =
      open_guard(g, f->stage->is_running ? inside : both(inside, eq(add(first, s->lanes), end)));
  totals stored = new_gpu_values(g, s->lanes * s->folds);
  for (int lane = skipped; lane < s->lanes; lane++) {
    totals prefix = join_if(s, has_before, before, prefixes[lane]);
    for (int i = 0; i < s->folds; i++) stored[(lane - skipped) * s->folds + i] = prefix[i];
  }
  store_totals(f, copies + skipped, stored, s->lanes - skipped);
  close_guard(g, &stores);
}

/* Returns whether there is one. Of the splits that store only their totals, just the first has. */
static num start_from_init(const scanner *s) {
  const folder *f = s->folder;
  gpu_emitter *g = s->gpu;
  if (!f->stage->outputs[0].init) return bit_not(true_number(g));
  guarded live = open_guard(g, f->is_live);
  rewriter start = point_of(g, f->result, NULL);
  for (int i = 0; i < s->folds; i++)
    write_register(g, s->carry[i],
                   evaluate(&g->em, rewrite(&start, f->stage->outputs[i].init)).llvm);
  close_guard(g, &live);
  return f->stage->is_running ? true_number(g) : eq(g->split, 0);
}

void emit_shared_scan(const folder *f) {
  gpu_emitter *g = f->gpu;
  fold_layout l = f->layout;
  scanner s = {f, g, f->stage->num_folds, l.lanes, .span = (int)min64(l.pieces, WARP / l.columns)};
  s.carry = zeroed_registers(&s);
  num has_init = start_from_init(&s);
  int64_t part = split_length(f->stage, g->kernel->splits), tile = (int64_t)l.pieces * l.lanes;
  num start = mul(g->split, part);
  num end = at_most(add(start, part), stage_points(f->stage, f->stage->parallel, f->stage->rank));
  loop tiles = open_range(g, index_number(g, 0), index_number(g, ceil_div(part, tile)));
  num number = gpu_number(g, tiles.counter);
  s.has_carry = bit_or(has_init, ne(number, 0));
  scan_tile(&s, add(add(start, mul(number, tile)), mul(f->piece, l.lanes)), end);
  close_range(g, &tiles);
}
