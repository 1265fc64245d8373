/* Stages with folds. The threads that share a result each fold a strided part of it. The parts meet
 * by shuffles within a warp, and then through shared memory, always in the same order. */
#include "base/numbers.h"
#include "jit/codegen/folding.h"
#include "jit/codegen/gpu/threads.h"

enum { UNROLLED_WINDOW_SIZE = 400 }; /* in the units of op_cost */

static LLVMValueRef exchange_cell(const folder *f, int fold_number, num warp) {
  gpu_emitter *g = f->gpu;
  int columns = f->layout.columns, warps = g->threads / WARP;
  num cell = add(mul(add(warp, fold_number * warps), columns), remainder_of(g->thread, columns));
  return element_pointer(&g->em, KILN_U64, g->exchange, cell.value);
}

void publish_totals(const folder *f, num holds, const LLVMValueRef *totals) {
  gpu_emitter *g = f->gpu;
  emit_barrier(g); /* the last totals may still have readers */
  guarded holder = open_guard(g, holds);
  for (int i = 0; i < f->stage->num_folds; i++) {
    num total = gpu_number(g, totals[i]);
    if (width_of(total) == 1) total = resize_unsigned(total, 8);
    LLVMBuildStore(g->em.builder, total.value, exchange_cell(f, i, quotient_of(g->thread, WARP)));
  }
  close_guard(g, &holder);
  emit_barrier(g);
}

void read_totals(const folder *f, num warp, LLVMValueRef *totals) {
  gpu_emitter *g = f->gpu;
  int team = f->layout.columns * f->layout.pieces, warps = team / WARP;
  warp = add(warp, mul(quotient_of(g->thread, team), warps));
  for (int i = 0; i < f->stage->num_folds; i++) {
    kiln_dtype dtype = f->stage->outputs[i].value->dtype;
    LLVMTypeRef stored = value_type(g->em.unit, dtype == KILN_BOOL ? KILN_U8 : dtype, 1);
    totals[i] = LLVMBuildLoad2(g->em.builder, stored, exchange_cell(f, i, warp), "");
    if (dtype == KILN_BOOL) totals[i] = ne(gpu_number(g, totals[i]), 0).value;
  }
}

void store_totals(const folder *f, rewriter *copies, const LLVMValueRef *totals, int lanes) {
  int folds = f->stage->num_folds;
  for (int i = 0; i < folds; i++) {
    const output *o = &f->stage->outputs[i];
    LLVMValueRef values[MAX_LANES];
    for (int lane = 0; lane < lanes; lane++)
      values[lane] = narrow_total(&f->gpu->em, o, totals[lane * folds + i]);
    store_copies(f->gpu, o, copies, values, lanes);
  }
}

typedef struct accumulation {
  const folder *folder;
  LLVMValueRef *slots, *pairs;
} accumulation;

static void read_accumulators(const accumulation *a) {
  for (int i = 0; i < a->folder->stage->num_folds; i++)
    a->pairs[i] = read_register(a->folder->gpu, a->slots[i]);
}

static void write_accumulators(const accumulation *a) {
  for (int i = 0; i < a->folder->stage->num_folds; i++)
    write_register(a->folder->gpu, a->slots[i], a->pairs[i]);
}

static void accumulate(void *state, const expr *units, int count) {
  const accumulation *a = state;
  const folder *f = a->folder;
  gpu_emitter *g = f->gpu;
  expr_pool *p = g->em.exprs;
  int lanes = f->layout.lanes, folds = f->stage->num_folds;
  rewriter *copies = NEW_ARRAY(p->arena, rewriter, count * lanes);
  for (int c = 0; c < count * lanes; c++)
    copies[c] =
        point_of(g, f->result, index_add(p, index_constant(p, c % lanes), lanes, units[c / lanes]));
  fetch_copies(g, &f->stage->loads, copies, count * lanes, lanes);
  read_accumulators(a);
  LLVMValueRef *prefixes = new_gpu_values(g, lanes * folds);
  for (int first = 0; first < count * lanes; first += lanes) {
    for (int lane = 0; lane < lanes; lane++) {
      fold_in_values(&g->em, &copies[first + lane], a->pairs);
      for (int i = 0; i < folds; i++) prefixes[lane * folds + i] = a->pairs[i];
    }
    if (f->stage->is_running) store_totals(f, copies + first, prefixes, lanes);
  }
  write_accumulators(a);
  store_plain_outputs(g, copies, count * lanes, lanes);
}

static void fold_own_part(accumulation *a) {
  const folder *f = a->folder;
  gpu_emitter *g = f->gpu;
  const stage *s = f->stage;
  fold_layout l = f->layout;
  guarded live = open_guard(g, f->is_live);
  rewriter start = point_of(g, f->result, NULL);
  for (int i = 0; i < s->num_folds; i++) {
    const output *o = &s->outputs[i];
    a->pairs[i] = evaluate(&g->em, rewrite(&start, l.pieces > 1 ? o->neutral : o->init)).llvm;
  }
  write_accumulators(a);
  int64_t length = stage_points(s, s->parallel, s->rank);
  sweep how = {add(f->piece, mul(g->split, l.pieces)), l.pieces * g->kernel->splits,
               length / l.lanes, unrolling(s, l.lanes)};
  /* A window that is unrolled whole needs no divisions. */
  if (how.step == 1 && length * (int64_t)s->size <= UNROLLED_WINDOW_SIZE)
    how.unroll = (int)how.count;
  emit_sweep(g, how, accumulate, a);
  close_guard(g, &live);
}

static void combine_within_warp(const accumulation *a) {
  const folder *f = a->folder;
  int folds = f->stage->num_folds, team = f->layout.columns * f->layout.pieces;
  for (int distance = f->layout.columns; distance < min64(team, WARP); distance *= 2) {
    for (int i = 0; i < folds; i++)
      a->pairs[folds + i] =
          emit_shuffle(f->gpu, "bfly", a->pairs[i], index_number(f->gpu, distance));
    combine_pieces(&f->gpu->em, a->pairs);
  }
}

static void combine_other_warps(const accumulation *a, int warps) {
  gpu_emitter *g = a->folder->gpu;
  write_accumulators(a);
  loop others = open_range(g, index_number(g, 1), index_number(g, warps));
  read_accumulators(a);
  read_totals(a->folder, gpu_number(g, others.counter), a->pairs + a->folder->stage->num_folds);
  combine_pieces(&g->em, a->pairs);
  write_accumulators(a);
  close_range(g, &others);
  read_accumulators(a);
}

static void emit_reduction(const folder *f) {
  gpu_emitter *g = f->gpu;
  const stage *s = f->stage;
  int folds = s->num_folds, warps = f->layout.columns * f->layout.pieces / WARP;
  accumulation a = {f, new_gpu_values(g, folds), new_gpu_values(g, 2 * folds)};
  for (int i = 0; i < folds; i++)
    a.slots[i] = new_register(g, value_constant(g->em.unit, s->outputs[i].value->dtype, 1, 0));
  fold_own_part(&a);
  if (s->is_running) return;
  read_accumulators(&a);
  combine_within_warp(&a);
  if (warps > 1) publish_totals(f, lt(remainder_of(g->thread, WARP), f->layout.columns), a.pairs);
  guarded leader = open_guard(g, both(f->is_live, eq(f->piece, 0)));
  if (warps > 1) combine_other_warps(&a, warps);
  rewriter end = point_of(g, f->result, NULL);
  if (f->layout.pieces > 1 && s->outputs[0].init != s->outputs[0].neutral) {
    for (int i = 0; i < folds; i++) a.pairs[folds + i] = evaluate(&g->em, s->outputs[i].init).llvm;
    combine_folds(&g->em, a.pairs);
  }
  store_totals(f, &end, a.pairs, 1);
  close_guard(g, &leader);
}

/* `local` numbers the thread's result among the block's, and is below `reach`. */
static void emit_round(folder f, num local, int64_t reach) {
  gpu_emitter *g = f.gpu;
  const output *o = &f.stage->outputs[0];
  int64_t results = stage_points(f.stage, 0, f.stage->parallel);
  f.is_live = reach > g->share ? lt(local, g->share) : true_number(g);
  if (results % g->share)
    f.is_live = both(f.is_live, lt(add(local, mul(g->group, g->share)), results));
  f.result = index_add(g->em.exprs, bind_index(g, local, g->share), g->share, g->group_index);
  if (!o->neutral && (f.layout.pieces > 1 || !o->init || g->kernel->splits > 1))
    emit_shared_scan(&f);
  else
    emit_reduction(&f);
}

/* All threads make every round, since they shuffle and wait together. */
void emit_gpu_fold(gpu_emitter *g) {
  const stage *s = g->em.stage;
  fold_layout l = lay_out_fold(s, g->share, g->threads);
  folder f = {g, s, l, .piece = remainder_of(quotient_of(own_thread(g), l.columns), l.pieces)};
  if (g->threads == 1) {
    for (int64_t result = 0; result < g->share; result++)
      emit_round(f, index_number(g, result), g->share);
    return;
  }
  int64_t at_once = g->threads / l.pieces, rounds = ceil_div(g->share, at_once);
  num team = quotient_of(g->thread, (int64_t)l.columns * l.pieces);
  num place = add(mul(team, l.columns), remainder_of(g->thread, l.columns));
  loop round = open_range(g, index_number(g, 0), index_number(g, rounds));
  emit_round(f, add(place, mul(gpu_number(g, round.counter), at_once)), rounds * at_once);
  close_range(g, &round);
}
