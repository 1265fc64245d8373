/* Chooses the tilings. An op keeps as many of its operands' cuts as fit together. */
#include <string.h>

#include "jit/partition/partitioner.h"

const tiling **tilings_of(partitioner *pt, const instance *in, ir_value *const *values, int count) {
  const tiling **tilings = NEW_ARRAY(pt->scratch, const tiling *, count);
  for (int i = 0; i < count; i++) tilings[i] = in->tilings[values[i]->id];
  return tilings;
}

/* One op */

typedef struct choice {
  op_factors factors;
  const cut *cuts[MAX_FACTORS];
} choice;

/* `index` counts the operands and then the results. */
static kiln_type type_at(const ir_op *op, int index) {
  return index < op->num_operands ? op->operands[index]->type
                                  : op->results[index - op->num_operands].type;
}

static bool divides(const op_factors *f, int factor, const cut *c) {
  const ir_op *op = f->op;
  int first = f->kinds[factor] == FACTOR_MIXED ? op->num_operands : 0;
  for (int i = first; i < op->num_operands + op->num_results; i++)
    for (int d = 0; d < type_at(op, i).rank; d++)
      if (f->of[i][d] == factor && type_at(op, i).dims[d] % c->count) return false;
  return true;
}

static void offer(choice *ch, int factor, const cut *c) {
  if (ch->cuts[factor]) return;
  for (int other = 0; other < ch->factors.count; other++)
    if (ch->cuts[other] && !cuts_cross(ch->cuts[other], c)) return;
  if (divides(&ch->factors, factor, c)) ch->cuts[factor] = c;
}

/* Cuts that cost nothing come first, and among those the earlier operand's. */
static void choose_cuts(choice *ch, const tiling *const *operands) {
  const op_factors *f = &ch->factors;
  for (factor_kind kind = FACTOR_FREE; kind <= FACTOR_MIXED; kind++)
    for (int i = 0; i < f->op->num_operands; i++)
      for (int d = 0; d < f->op->operands[i]->type.rank; d++) {
        int factor = f->of[i][d];
        if (operands[i]->cuts[d] && factor != NO_FACTOR && f->kinds[factor] == kind)
          offer(ch, factor, operands[i]->cuts[d]);
      }
}

static const tiling *tiling_at(partitioner *pt, const choice *ch, int index, bool is_afterwards) {
  tiling t = {0};
  for (int d = 0; d < type_at(ch->factors.op, index).rank; d++) {
    int factor = ch->factors.of[index][d];
    if (factor != NO_FACTOR && (is_afterwards || ch->factors.kinds[factor] != FACTOR_MIXED))
      t.cuts[d] = ch->cuts[factor];
  }
  return tiling_keep(pt, &t);
}

op_plan plan_op(partitioner *pt, const instance *in, const ir_op *op) {
  op_plan plan = {.operands = tilings_of(pt, in, op->operands, op->num_operands),
                  .results = all_whole(pt, op->num_results),
                  .chosen = all_whole(pt, op->num_results)};
  if (takes_tiles(op)) return plan;
  const annotation *placed = op->code == OP_CUSTOM_CALL ? annotation_of(pt->annotations, op) : NULL;
  if (placed) plan.placement = placed->sharding;
  bool is_whole = true;
  for (int i = 0; i < op->num_operands; i++) is_whole &= plan.operands[i] == pt->whole;
  if (is_whole) return plan;

  choice ch = {0};
  find_factors(pt, in, op, &ch.factors);
  choose_cuts(&ch, plan.operands);
  for (int i = 0; i < op->num_operands; i++) plan.operands[i] = tiling_at(pt, &ch, i, false);
  for (int i = 0; i < op->num_results; i++) {
    plan.results[i] = tiling_at(pt, &ch, op->num_operands + i, false);
    plan.chosen[i] = tiling_at(pt, &ch, op->num_operands + i, true);
  }
  for (int factor = 0; factor < ch.factors.count; factor++)
    if (ch.cuts[factor] && ch.factors.kinds[factor] == FACTOR_FOLDED)
      VEC_PUSH(pt->scratch, &plan.folded, ch.cuts[factor]);
  plan.fold = ch.factors.fold;
  return plan;
}

/* Regions and functions */

static void choose_for(instance *in, const ir_value *values, const tiling **tilings, int count) {
  for (int i = 0; i < count; i++) in->tilings[values[i].id] = tilings[i];
}

static void propagate_op(partitioner *pt, instance *in, const ir_op *op);

/* Returns the tilings of what it yields. */
static const tiling **propagate_region(partitioner *pt, instance *in, const ir_region *region,
                                       const tiling **arguments) {
  choose_for(in, region->arguments, arguments, region->num_arguments);
  for (int i = 0; i < region->num_ops; i++) propagate_op(pt, in, region->ops[i]);
  return tilings_of(pt, in, region->yields, region->num_yields);
}

/* Returns whether any of `into` has changed. */
static bool merge_all(partitioner *pt, const tiling **into, const tiling **more, int count) {
  bool has_changed = false;
  for (int i = 0; i < count; i++) {
    const tiling *merged = tiling_merge(pt, into[i], more[i]);
    has_changed |= merged != into[i];
    into[i] = merged;
  }
  return has_changed;
}

/* What a loop carries only ever gains cuts, also from one visit to the next. So the rounds of
 * nested loops add up rather than multiply. */
static const tiling **propagate_loop(partitioner *pt, instance *in, const ir_op *op) {
  const ir_region *body = &op->regions[1];
  const tiling **carried = tilings_of(pt, in, op->operands, op->num_operands);
  for (int i = 0; i < op->num_results; i++) {
    const tiling *earlier = in->tilings[op->results[i].id];
    if (earlier) carried[i] = tiling_merge(pt, earlier, carried[i]);
  }
  while (merge_all(pt, carried, propagate_region(pt, in, body, carried), op->num_results)) continue;
  propagate_region(pt, in, &op->regions[0], carried);
  return carried;
}

static const tiling **propagate_branches(partitioner *pt, instance *in, const ir_op *op) {
  const tiling **results = all_whole(pt, op->num_results);
  for (int r = 0; r < op->num_regions; r++)
    merge_all(pt, results, propagate_region(pt, in, &op->regions[r], NULL), op->num_results);
  return results;
}

static const tiling **propagate_call(partitioner *pt, const instance *in, const ir_op *op) {
  const ir_region *body = &op->callee->body;
  instance *callee =
      instance_for(pt, op->callee, tilings_of(pt, in, op->operands, op->num_operands));
  return tilings_of(pt, callee, body->yields, body->num_yields);
}

/* Inside a manual computation, a cut can only be along axes that are not manual. Outside, it must
 * be seen to be. */
static bool passes_edge(const annotation *mark, const cut *c, int d) {
  const sharding *s = mark->sharding;
  if (s->tiling.cuts[d] || !tiling_admits(&s->tiling, c)) return false;
  return mark->role == ROLE_JOIN || (s->manual && cuts_cross(s->manual, c));
}

const tiling *tiling_across_edge(partitioner *pt, const instance *in, const ir_op *op) {
  tiling t = *in->tilings[op->operands[0]->id];
  for (int d = 0; d < KILN_MAX_RANK; d++)
    if (t.cuts[d] && !passes_edge(mark_of(pt, op), t.cuts[d], d)) t.cuts[d] = NULL;
  return tiling_keep(pt, &t);
}

static const tiling *manual_tiling(partitioner *pt, const sharding *s, kiln_type whole,
                                   kiln_type tile) {
  const tiling *t = tiling_exact(pt, s, whole);
  kiln_type expected = tile_type(pt, t, whole);
  if (!type_equal(expected, tile))
    ir_build_fail(pt->builder, KILN_INVALID_PROGRAM,
                  "each device's part of %s is %s, but the manual computation has %s",
                  type_name(whole).text, type_name(expected).text, type_name(tile).text);
  return t;
}

static const tiling *propagate_mark(partitioner *pt, const instance *in, const ir_op *op,
                                    const annotation *mark) {
  kiln_type from = op->operands[0]->type, to = op->results->type;
  if (mark->role == ROLE_CONSTRAINT)
    return tiling_constrain(pt, in->tilings[op->operands[0]->id], mark->sharding, to);
  ir_set_origin(pt->builder, op);
  const tiling *across = tiling_across_edge(pt, in, op);
  if (mark->role == ROLE_JOIN)
    return tiling_merge(pt, manual_tiling(pt, mark->sharding, to, from), across);
  manual_tiling(pt, mark->sharding, from, to);
  return across;
}

static const tiling **propagate_results(partitioner *pt, instance *in, const ir_op *op) {
  switch (op->code) {
  case OP_CALL: return propagate_call(pt, in, op);
  case OP_CASE:
  case OP_IF: return propagate_branches(pt, in, op);
  case OP_OPTIMIZATION_BARRIER: return tilings_of(pt, in, op->operands, op->num_operands);
  case OP_WHILE: return propagate_loop(pt, in, op);
  default: break;
  }
  for (const ir_region *r = op->regions; r < op->regions + op->num_regions; r++)
    propagate_region(pt, in, r, all_whole(pt, r->num_arguments));
  return plan_op(pt, in, op).chosen;
}

/* Most values that are whole and meet a tile are broadcasts, whose tiles need no partition id. */
static uint32_t find_uniform_dims(const instance *in, const ir_op *op, const annotation *mark) {
  uint32_t dims = UINT32_MAX;
  if (op->code == OP_CONSTANT) return op->constant.is_splat ? dims : 0;
  if (op->code == OP_BROADCAST_IN_DIM) {
    const ir_value *x = op->operands[0];
    for (int d = 0; d < x->type.rank; d++)
      if (x->type.dims[d] > 1 && !(in->uniform_dims[x->id] >> d & 1))
        dims &= ~(UINT32_C(1) << op->dims.items[d]);
    return dims;
  }
  if (mark ? mark->role != ROLE_CONSTRAINT
           : op_class_of(op->code) != CLASS_ELEMENTWISE || op->code == OP_BITCAST_CONVERT)
    return 0;
  for (int i = 0; i < op->num_operands; i++)
    if (op->operands[i]->type.rank) dims &= in->uniform_dims[op->operands[i]->id];
  return dims;
}

static void propagate_op(partitioner *pt, instance *in, const ir_op *op) {
  const annotation *mark = mark_of(pt, op);
  if (mark)
    in->tilings[op->results->id] = propagate_mark(pt, in, op, mark);
  else
    choose_for(in, op->results, propagate_results(pt, in, op), op->num_results);
  for (int i = 0; i < op->num_results; i++) in->makers[op->results[i].id] = op;
  if (op->num_results == 1) in->uniform_dims[op->results->id] = find_uniform_dims(in, op, mark);
}

static size_t size_of_arguments(const instance *in) {
  return in->function->body.num_arguments * sizeof *in->arguments;
}

static bool is_same_instance(const void *entry, const void *key) {
  const instance *a = entry, *b = key;
  return a->function == b->function &&
         memcmp(a->arguments, b->arguments, size_of_arguments(a)) == 0;
}

instance *instance_for(partitioner *pt, const ir_function *function, const tiling **arguments) {
  instance wanted = {.function = function, .arguments = arguments};
  uint64_t hash = hash_mix(hash_bytes(arguments, size_of_arguments(&wanted)), (uintptr_t)function);
  instance *in = table_find(&pt->instances, hash, is_same_instance, &wanted);
  if (in) return in;
  in = COPY_ARRAY(pt->scratch, instance, &wanted, 1);
  in->tilings = NEW_ARRAY(pt->scratch, const tiling *, function->num_values);
  in->makers = NEW_ARRAY(pt->scratch, const ir_op *, function->num_values);
  in->uniform_dims = NEW_ARRAY(pt->scratch, uint32_t, function->num_values);
  table_add(pt->scratch, &pt->instances, hash, in);
  propagate_region(pt, in, &function->body, arguments);
  return in;
}
