/* Shapes are static, so each loop is whole steps and then at most one shorter step of known size.
 * A short step has fewer copies of the body, or fewer active lanes; nothing is masked at run time.
 * Where it can, a whole step that overlaps the one before takes its place, which is less code.
 *
 * A copy of the body is the stage rewritten with its variables moved on. What the copies have in
 * common is then the same expression, and is emitted once. */
#include "jit/codegen/cpu/nest.h"

#include <assert.h>

#include "base/memory.h"
#include "base/numbers.h"
#include "jit/codegen/cpu/pieces.h"
#include "jit/codegen/folding.h"

typedef struct nest {
  emitter *em;
  const stage *stage;
  const tile *tile;
  const schedule *how;
  int copies[MAX_VARIABLES]; /* of the current step of each open loop */
  /* Stack slots, by result, partial and fold. */
  LLVMValueRef *accumulators;
  int accumulator_lanes;
} nest;

enum { MIN_CUT_EXTENT = 24 }; /* a shorter loop is mostly ends */

static const lane_state SCALAR = {.variable = -1, .count = 1, .active = 1, .step = 1};

tile whole_stage(const stage *s) {
  tile t = {0};
  for (int v = 0; v < s->rank; v++) t.sizes[v] = s->extents[v];
  return t;
}

void cut_tile(tile *t, int variable, LLVMValueRef start, int64_t size) {
  if (size >= t->sizes[variable]) return;
  t->starts[variable] = start;
  t->sizes[variable] = size;
}

void cut_tile_for_item(emitter *em, tile *t, LLVMValueRef item, const int64_t *sizes, int count) {
  for (int v = count; v--;) {
    LLVMValueRef tiles = index_value(em, ceil_div(t->sizes[v], sizes[v]));
    LLVMValueRef position = v ? LLVMBuildURem(em->builder, item, tiles, "") : item;
    if (v) item = LLVMBuildUDiv(em->builder, item, tiles, "");
    cut_tile(t, v, LLVMBuildMul(em->builder, position, index_value(em, sizes[v]), ""), sizes[v]);
  }
}

LLVMValueRef tile_start(const emitter *em, const tile *t, int variable) {
  return t->starts[variable] ? t->starts[variable] : index_value(em, 0);
}

LLVMValueRef tile_end(const emitter *em, const tile *t, const stage *s, int variable) {
  LLVMBuilderRef b = em->builder;
  LLVMValueRef limit = index_value(em, s->extents[variable]);
  LLVMValueRef end =
      LLVMBuildNSWAdd(b, tile_start(em, t, variable), index_value(em, t->sizes[variable]), "");
  if (s->extents[variable] % t->sizes[variable] == 0) return end;
  return LLVMBuildSelect(b, LLVMBuildICmp(b, LLVMIntSLT, end, limit, ""), end, limit, "");
}

static int count_copies(const nest *n, int first, int end) {
  int count = 1;
  for (int v = first; v < end; v++) count *= n->copies[v];
  return count;
}

/* Moves the first `count` variables on to a copy of the body. Copies are in row-major order. */
static rewriter copy_of_body(const nest *n, int count, int copy) {
  expr_pool *p = n->em->exprs;
  rewriter r = {.pool = p};
  for (int v = count; v--;) {
    int copies = n->copies[v];
    assert(copies > 0);
    int position = copy % copies;
    copy /= copies;
    if (v == n->how->lane_variable) continue;
    expr variable = stage_variable(p, n->stage, v), base = variable;
    LLVMValueRef start = n->em->variables[v].llvm;
    if (LLVMIsAConstantInt(start)) base = index_constant(p, LLVMConstIntGetSExtValue(start));
    rewriter_replace(&r, variable, index_offset(p, base, position));
  }
  return r;
}

static LLVMValueRef *new_values(const nest *n, size_t count) {
  return NEW_ARRAY(n->em->exprs->arena, LLVMValueRef, count);
}

static LLVMValueRef *accumulators_of(const nest *n, int result, int partial) {
  return n->accumulators + (size_t)(result * n->how->partials + partial) * n->stage->num_folds;
}

static LLVMValueRef read_slot(const nest *n, LLVMValueRef slot) {
  return LLVMBuildLoad2(n->em->builder, LLVMGetAllocatedType(slot), slot, "");
}

static void store_fold(const nest *n, rewriter *copy, int fold_number, LLVMValueRef total) {
  const output *o = &n->stage->outputs[fold_number];
  total = narrow_total(n->em, o, total);
  emit_store(n->em, o->buffer, rewrite(copy, o->index), total);
}

/* Where lanes run along a folded variable, a short step updates only the first of them. */
static void accumulate(const nest *n, rewriter *copy, const LLVMValueRef *slots) {
  emitter *em = n->em;
  int folds = n->stage->num_folds, lanes = em->lanes.count, width = n->accumulator_lanes;
  int updated = n->how->lane_variable >= n->stage->parallel ? em->lanes.active : width;
  LLVMValueRef *before = new_values(n, folds), *pairs = new_values(n, 2 * (size_t)folds);
  for (int i = 0; i < folds; i++) {
    before[i] = read_slot(n, slots[i]);
    pairs[i] = pick_lanes(em, before[i], 0, 1, lanes, NULL, lanes);
  }
  fold_in_values(em, copy, pairs);
  for (int i = 0; i < folds; i++) {
    LLVMValueRef after = pick_lanes(em, pairs[i], 0, 1, lanes, NULL, width);
    LLVMBuildStore(em->builder, pick_lanes(em, after, 0, 1, updated, before[i], width), slots[i]);
    if (n->stage->is_running) store_fold(n, copy, i, pairs[i]);
  }
}

static void store_outputs(const nest *n, rewriter *copy) {
  emitter *em = n->em;
  const stage *s = n->stage;
  branch guarded;
  if (s->guard) guarded = open_branch(em, evaluate(em, rewrite(copy, s->guard)).llvm);
  LLVMValueRef *values = new_values(n, s->num_outputs);
  for (int i = s->num_folds; i < s->num_outputs; i++) {
    values[i] = evaluate_in_lanes(em, rewrite(copy, s->outputs[i].value), em->lanes.count);
  }
  for (int i = s->num_folds; i < s->num_outputs; i++)
    emit_store(em, s->outputs[i].buffer, rewrite(copy, s->outputs[i].index), values[i]);
  if (s->guard) close_branch(em, &guarded);
}

/* At every fourth copy along a variable, fetches together what it and the next three load. */
static void transpose_ahead(const nest *n, int copy) {
  const stage *s = n->stage;
  int along = n->how->transposed_variable;
  if (along < 0 || n->em->lanes.count == 1) return;
  int spacing = count_copies(n, along + 1, s->rank), position = copy / spacing % n->copies[along];
  if (position % TRANSPOSED_LOADS || position + TRANSPOSED_LOADS > n->copies[along]) return;
  for (size_t i = 0; i < s->loads.count; i++) {
    if (!can_transpose(s->loads.items[i], n->how->lane_variable, along)) continue;
    expr loads[TRANSPOSED_LOADS];
    for (int next = 0; next < TRANSPOSED_LOADS; next++) {
      rewriter r = copy_of_body(n, s->rank, copy + next * spacing);
      loads[next] = rewrite(&r, s->loads.items[i]);
    }
    evaluate_transposed(n->em, loads);
  }
}

static void emit_body(const nest *n) {
  const stage *s = n->stage;
  int serial_copies = count_copies(n, s->parallel, s->rank);
  for (int c = 0; c < count_copies(n, 0, s->rank); c++) {
    transpose_ahead(n, c);
    rewriter copy = copy_of_body(n, s->rank, c);
    if (s->num_folds)
      accumulate(n, &copy,
                 accumulators_of(n, c / serial_copies, c % serial_copies % n->how->partials));
    store_outputs(n, &copy);
  }
}

/* Whether a result is put together from pieces that each start from the neutral element. */
static bool folds_in_pieces(const nest *n) {
  return n->how->partials > 1 || n->how->lane_variable >= n->stage->parallel;
}

static void start_folds(nest *n) {
  emitter *em = n->em;
  const stage *s = n->stage;
  int lane = n->how->lane_variable;
  int slots = count_copies(n, 0, s->parallel) * n->how->partials * s->num_folds;
  n->accumulator_lanes = lane >= s->parallel ? n->how->steps[lane] : em->lanes.count;
  n->accumulators = new_values(n, slots);
  for (int i = 0; i < slots; i++) {
    const output *o = &s->outputs[i % s->num_folds];
    rewriter copy = copy_of_body(n, s->parallel, i / s->num_folds / n->how->partials);
    expr first = folds_in_pieces(n) ? o->neutral : rewrite(&copy, o->init);
    LLVMValueRef start = evaluate_in_lanes(em, first, n->accumulator_lanes);
    n->accumulators[i] = stack_slot(em, LLVMTypeOf(start));
    LLVMBuildStore(em->builder, start, n->accumulators[i]);
  }
}

/* Leaves the totals of one result in the first half of `pairs`. */
static void gather_pieces(const nest *n, int result, LLVMValueRef *pairs) {
  emitter *em = n->em;
  int folds = n->stage->num_folds;
  for (int partial = 0; partial < n->how->partials; partial++) {
    for (int i = 0; i < folds; i++)
      pairs[partial ? folds + i : i] = read_slot(n, accumulators_of(n, result, partial)[i]);
    if (partial) combine_pieces(em, pairs);
  }
  for (int half = n->accumulator_lanes / 2; half >= em->lanes.count; half /= 2) {
    for (int i = 0; i < folds; i++) {
      pairs[folds + i] = pick_lanes(em, pairs[i], half, 1, half, NULL, half);
      pairs[i] = pick_lanes(em, pairs[i], 0, 1, half, NULL, half);
    }
    combine_pieces(em, pairs);
  }
  const output *outputs = n->stage->outputs;
  if (!folds_in_pieces(n) || outputs[0].init == outputs[0].neutral) return;
  for (int i = 0; i < folds; i++)
    pairs[folds + i] = evaluate_in_lanes(em, outputs[i].init, em->lanes.count);
  combine_folds(em, pairs);
}

static void finish_folds(const nest *n) {
  const stage *s = n->stage;
  LLVMValueRef *pairs = new_values(n, 2 * (size_t)s->num_folds);
  for (int result = 0; result < count_copies(n, 0, s->parallel); result++) {
    gather_pieces(n, result, pairs);
    rewriter copy = copy_of_body(n, s->parallel, result);
    for (int i = 0; i < s->num_folds; i++) store_fold(n, &copy, i, pairs[i]);
  }
}

static void emit_from(nest *n, int depth);

/* One step of the loop at `depth`, which covers `count` values from `start` on. */
static void emit_step(nest *n, int depth, LLVMValueRef start, int count) {
  emitter *em = n->em;
  int v = n->how->order[depth];
  bool has_lanes = v == n->how->lane_variable;
  open_level(em);
  em->variables[v] = (value){start, top_level(em)};
  n->copies[v] = has_lanes ? 1 : count;
  if (has_lanes) em->lanes = (lane_state){v, (int)ceil_pow2(count), count, n->how->steps[v]};
  emit_from(n, depth + 1);
  if (has_lanes) em->lanes = SCALAR;
  close_level(em);
}

static void emit_overlapping_loop(nest *n, int depth) {
  emitter *em = n->em;
  LLVMBuilderRef b = em->builder;
  int v = n->how->order[depth], step = n->how->steps[v];
  LLVMValueRef end = tile_end(em, n->tile, n->stage, v),
               latest = index_value(em, n->stage->extents[v] - step);
  loop l = open_loop(em, tile_start(em, n->tile, v),
                     LLVMBuildNSWSub(b, end, index_value(em, 1), ""), step);
  LLVMValueRef fits = LLVMBuildICmp(b, LLVMIntSLT, l.counter, latest, "");
  emit_step(n, depth, LLVMBuildSelect(b, fits, l.counter, latest, ""), step);
  close_loop(em, &l);
}

static void emit_loop(nest *n, int depth) {
  emitter *em = n->em;
  LLVMBuilderRef b = em->builder;
  int v = n->how->order[depth], step = n->how->steps[v];
  int64_t size = n->tile->sizes[v], extent = n->stage->extents[v], left_over = extent % step;
  LLVMValueRef first = tile_start(em, n->tile, v), end = tile_end(em, n->tile, n->stage, v);
  bool may_fall_short = extent % size != 0;
  if (size / step == 1 && !may_fall_short) {
    emit_step(n, depth, first, step);
  } else if (size >= step) {
    loop l = open_loop(em, first, LLVMBuildNSWSub(b, end, index_value(em, step), ""), step);
    emit_step(n, depth, l.counter, step);
    close_loop(em, &l);
  }
  if (!left_over) return;
  branch is_last;
  if (may_fall_short)
    is_last = open_branch(em, LLVMBuildICmp(b, LLVMIntEQ, end, index_value(em, extent), ""));
  emit_step(n, depth, index_value(em, extent - left_over), (int)left_over);
  if (may_fall_short) close_branch(em, &is_last);
}

static void emit_from(nest *n, int depth) {
  const stage *s = n->stage;
  bool folds_start_here = s->num_folds && depth == s->parallel;
  if (folds_start_here) start_folds(n);
  if (depth == s->rank)
    emit_body(n);
  else if (n->how->overlaps & variable_bit(n->how->order[depth]))
    emit_overlapping_loop(n, depth);
  else
    emit_loop(n, depth);
  if (folds_start_here && !s->is_running) finish_folds(n);
}

static void open_stage(emitter *em, const stage *s) {
  open_level(em);
  em->stage = s;
  em->stage_level = top_level(em);
  em->lanes = SCALAR;
}

void emit_prefetch(emitter *em, const stage *s, const LLVMValueRef *at, expr load, int count) {
  enum { READ = 0, SECOND_LEVEL = 2, DATA = 1 };
  open_stage(em, s);
  for (int v = 0; v < s->rank; v++) em->variables[v] = (value){at[v], top_level(em)};
  LLVMValueRef first = element_pointer(em, load->dtype, buffer_pointer(em, load->buffer),
                                       evaluate(em, load->args[0]).llvm);
  for (int64_t byte = 0; byte < count * (int64_t)kiln_dtype_size(load->dtype); byte += CACHE_LINE) {
    LLVMValueRef arguments[] = {element_pointer(em, KILN_U8, first, index_value(em, byte)),
                                value_constant(em->unit, KILN_I32, 1, READ),
                                value_constant(em->unit, KILN_I32, 1, SECOND_LEVEL),
                                value_constant(em->unit, KILN_I32, 1, DATA)};
    unit_call_intrinsic(em->unit, "llvm.prefetch", &em->pointer_type, 1, arguments, 4);
  }
  close_level(em);
}

void emit_nest(emitter *em, const stage *s, const tile *t, const schedule *how) {
  for (int v = 0; v < s->rank; v++)
    assert(t->sizes[v] == s->extents[v] || t->sizes[v] % how->steps[v] == 0);
  open_stage(em, s);
  emit_from(&(nest){.em = em, .stage = s, .tile = t, .how = how}, 0);
  close_level(em);
}

static schedule schedule_for(const emitter *em, const stage *s, const tile *t) {
  return (em->unit->is_hasty ? choose_short_schedule : choose_schedule)(s, t->sizes,
                                                                        em->unit->target);
}

void emit_stage(emitter *em, const stage *s, const tile *t) {
  schedule how = schedule_for(em, s, t);
  int v = how.lane_variable;
  bool may_cut =
      v >= 0 && v < s->parallel && t->sizes[v] == s->extents[v] && t->sizes[v] >= MIN_CUT_EXTENT;
  const stage *pieces[MAX_PIECES];
  int count = may_cut ? cut_at_guards(em->exprs, s, v, pieces) : 0;
  if (!count) emit_nest(em, s, t, &how);
  for (int i = 0; i < count; i++) {
    tile part = *t;
    part.sizes[v] = pieces[i]->extents[v];
    how = schedule_for(em, pieces[i], &part);
    emit_nest(em, pieces[i], &part, &how);
  }
}
