/* Stages without folds. Neighbouring threads take neighbouring points, a vector's worth each. */
#include "base/numbers.h"
#include "jit/codegen/gpu/grouper.h"
#include "jit/codegen/gpu/threads.h"

void store_plain_outputs(gpu_emitter *g, rewriter *copies, int count, int lanes) {
  const stage *s = g->em.stage;
  LLVMValueRef *values = new_gpu_values(g, s->num_outputs * count);
  for (int c = 0; c < count; c++)
    for (int i = s->num_folds; i < s->num_outputs; i++)
      values[i * count + c] = evaluate(&g->em, rewrite(&copies[c], s->outputs[i].value)).llvm;
  for (int i = s->num_folds; i < s->num_outputs; i++)
    for (int c = 0; c < count; c += lanes)
      store_copies(g, &s->outputs[i], copies + c, &values[i * count + c], lanes);
}

static num evaluate_guard(gpu_emitter *g, rewriter *copy) {
  expr guard = g->em.stage->guard;
  return guard ? gpu_number(g, evaluate(&g->em, rewrite(copy, guard)).llvm) : true_number(g);
}

static LLVMAtomicRMWBinOp atomic_op(expr e) {
  bool is_signed = dtype_is_signed(e->dtype);
  switch (e->op.code) {
  case OP_MAXIMUM: return is_signed ? LLVMAtomicRMWBinOpMax : LLVMAtomicRMWBinOpUMax;
  case OP_MINIMUM: return is_signed ? LLVMAtomicRMWBinOpMin : LLVMAtomicRMWBinOpUMin;
  case OP_AND: return LLVMAtomicRMWBinOpAnd;
  case OP_OR: return LLVMAtomicRMWBinOpOr;
  case OP_XOR: return LLVMAtomicRMWBinOpXor;
  default: return LLVMAtomicRMWBinOpAdd;
  }
}

static void update_atomically(gpu_emitter *g, rewriter *copy) {
  const output *o = &g->em.stage->outputs[0];
  LLVMValueRef update = evaluate(&g->em, rewrite(copy, monoid_update(g->em.stage))).llvm;
  LLVMBuildAtomicRMW(g->em.builder, atomic_op(o->value),
                     element_address(g, o->buffer, rewrite(copy, o->index)), update,
                     LLVMAtomicOrderingMonotonic, false);
}

static void emit_point(gpu_emitter *g, rewriter copy) {
  guarded inside = open_guard(g, evaluate_guard(g, &copy));
  if (g->kernel->kind == KERNEL_ATOMIC)
    update_atomically(g, &copy);
  else
    store_plain_outputs(g, &copy, 1, 1);
  close_guard(g, &inside);
}

static rewriter step_of_walk(gpu_emitter *g, expr point, num step) {
  rewriter r = point_of(g, point, NULL);
  int64_t steps = g->kernel->columns;
  rewriter_replace(&r, index_variable(r.pool, g->em.stage->rank, steps),
                   bind_index(g, step, steps));
  return r;
}

static void emit_walk(gpu_emitter *g, expr point) {
  rewriter first = step_of_walk(g, point, index_number(g, 0));
  LLVMValueRef steps = new_register(g, index_value(&g->em, 0));
  branch body = open_branch(&g->em, evaluate_guard(g, &first).value);
  num step = gpu_number(g, read_register(g, steps));
  rewriter here = step_of_walk(g, point, step), next = step_of_walk(g, point, add(step, 1));
  store_plain_outputs(g, &here, 1, 1);
  write_register(g, steps, add(step, 1).value);
  close_repeating_branch(&g->em, &body, evaluate_guard(g, &next).value);
}

/* A point that is not just computed and stored. */
static void emit_lone_point(gpu_emitter *g, expr point) {
  const stage *s = g->em.stage;
  if (g->kernel->kind == KERNEL_WALK) {
    emit_walk(g, point);
    return;
  }
  int64_t updates = stage_points(s, s->parallel, s->rank);
  loop l = open_range(g, index_number(g, 0), index_number(g, updates));
  emit_point(g, point_of(g, point, bind_index(g, gpu_number(g, l.counter), updates)));
  close_range(g, &l);
}

typedef struct mapper {
  gpu_emitter *gpu;
  int lanes;
  expr first; /* the point of unit 0 */
} mapper;

static rewriter point_in_unit(const mapper *m, expr unit, int lane) {
  expr_pool *p = m->gpu->em.exprs;
  return point_of(m->gpu, index_add(p, index_offset(p, m->first, lane), m->lanes, unit), NULL);
}

static bool is_plain(const gpu_emitter *g) {
  return stage_is_map(g->em.stage) && g->kernel->kind != KERNEL_ATOMIC;
}

static void emit_units(void *state, const expr *units, int count) {
  const mapper *m = state;
  gpu_emitter *g = m->gpu;
  expr_pool *p = g->em.exprs;
  if (!is_plain(g)) {
    for (int c = 0; c < count; c++) emit_lone_point(g, index_add(p, m->first, 1, units[c]));
    return;
  }
  rewriter *copies = NEW_ARRAY(p->arena, rewriter, count * m->lanes);
  for (int c = 0; c < count * m->lanes; c++)
    copies[c] = point_in_unit(m, units[c / m->lanes], c % m->lanes);
  fetch_copies(g, &g->em.stage->loads, copies, count * m->lanes, m->lanes);
  store_plain_outputs(g, copies, count * m->lanes, m->lanes);
}

/* Stores to global memory that cannot be vectors are contiguous only if threads take single points.
 */
static bool suits_lanes(const mapper *m) {
  gpu_emitter *g = m->gpu;
  const output *o = &g->em.stage->outputs[0];
  if (home_of(g, o->buffer)->part) return true;
  expr unit = index_variable(g->em.exprs, g->variables, g->share / m->lanes), indices[MAX_LANES];
  for (int lane = 0; lane < m->lanes; lane++) {
    rewriter copy = point_in_unit(m, unit, lane);
    indices[lane] = rewrite(&copy, o->index);
  }
  return vector_lanes(g, o->buffer, indices, m->lanes) > 1;
}

static void emit_whole_share(mapper m) {
  gpu_emitter *g = m.gpu;
  m.lanes = map_lanes(g->em.stage, g->share, g->threads);
  if (m.lanes > 1 && !suits_lanes(&m)) m.lanes = 1;
  int unroll = g->threads == 1 ? (int)g->share : is_plain(g) ? unrolling(g->em.stage, m.lanes) : 1;
  emit_sweep(g, (sweep){own_thread(g), g->threads, g->share / m.lanes, unroll}, emit_units, &m);
}

/* A last block that falls short has plain code of its own, so that the others test nothing. */
void emit_gpu_map(gpu_emitter *g) {
  expr_pool *p = g->em.exprs;
  int64_t points = stage_points(g->em.stage, 0, g->em.stage->parallel),
          whole_blocks = points / g->share, left_over = points % g->share;
  mapper m = {g, 1, index_add(p, index_constant(p, 0), g->share, g->group_index)};
  if (!left_over) {
    emit_whole_share(m);
    return;
  }
  bool has_one_each = g->share <= g->threads;
  if (whole_blocks || has_one_each) {
    guarded whole = open_guard(g, has_one_each ? lt(add(mul(g->group, g->share), g->thread), points)
                                               : lt(g->group, whole_blocks));
    emit_whole_share(m);
    close_guard(g, &whole);
  }
  if (has_one_each) return;
  guarded last = open_guard(g, eq(g->group, whole_blocks));
  m.first = index_constant(p, points - left_over);
  emit_sweep(g, (sweep){g->thread, g->threads, left_over, 1}, emit_units, &m);
  close_guard(g, &last);
}
