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
  expr first;  /* the point of unit 0 */
  int64_t end; /* of the points, if some block has units that reach past it; otherwise 0 */
} mapper;

static void emit_units(void *state, const expr *units, int count) {
  const mapper *m = state;
  gpu_emitter *g = m->gpu;
  expr_pool *p = g->em.exprs;
  const stage *s = g->em.stage;
  expr point = index_add(p, m->first, m->lanes, units[0]);
  expr exists = m->end ? index_below(p, point, m->end - m->lanes + 1) : NULL;
  guarded inside =
      open_guard(g, exists ? gpu_number(g, evaluate(&g->em, exists).llvm) : true_number(g));
  if (stage_is_map(s) && g->kernel->kind != KERNEL_ATOMIC) {
    rewriter *copies = NEW_ARRAY(p->arena, rewriter, count * m->lanes);
    for (int c = 0; c < count * m->lanes; c++) {
      point = index_add(p, m->first, m->lanes, units[c / m->lanes]);
      copies[c] = point_of(g, index_offset(p, point, c % m->lanes), NULL);
    }
    fetch_copies(g, &s->loads, copies, count * m->lanes, m->lanes);
    store_plain_outputs(g, copies, count * m->lanes, m->lanes);
  } else {
    for (int c = 0; c < count; c++) emit_lone_point(g, index_add(p, m->first, 1, units[c]));
  }
  close_guard(g, &inside);
}

void emit_gpu_map(gpu_emitter *g) {
  expr_pool *p = g->em.exprs;
  const stage *s = g->em.stage;
  int64_t points = stage_points(s, 0, s->parallel);
  mapper m = {g, map_lanes(s, g->share, g->threads),
              index_add(p, index_constant(p, 0), g->share, g->group_index),
              points % g->share ? points : 0};
  int unroll = g->threads == 1             ? (int)points
               : m.end || !stage_is_map(s) ? 1
                                           : unrolling(s, m.lanes);
  emit_sweep(g, (sweep){own_thread(g), g->threads, g->share / m.lanes, unroll}, emit_units, &m);
  int64_t left_over = points % m.lanes;
  if (!left_over) return;
  guarded is_last = open_guard(g, eq(g->group, points / g->share));
  m = (mapper){g, 1, index_constant(p, points - left_over), 0};
  emit_sweep(g, (sweep){own_thread(g), g->threads, left_over, 1}, emit_units, &m);
  close_guard(g, &is_last);
}
