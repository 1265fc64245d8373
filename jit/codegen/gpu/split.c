/* A long fold with few results would leave most of the chip idle. Several blocks then each fold a
 * part, and a second pass folds their totals. A scan goes on to a third, in which each part starts
 * from the total of those before it. No atomics are involved, so the order is always the same. */
#include "jit/codegen/gpu/grouper.h"

static expr partial_index(expr_pool *p, const stage *s, expr split, int64_t splits) {
  int64_t results = stage_points(s, 0, s->parallel);
  expr result = flatten_variables(p, s, variables_from(0, s->parallel));
  return results >= WARP ? index_add(p, result, results, split)
                         : index_add(p, split, splits, result);
}

static stage editable_copy(const gpu_grouper *g, const stage *s) {
  stage copy = *s;
  copy.outputs = COPY_ARRAY(g->arena, output, s->outputs, s->num_outputs);
  return copy;
}

static void store_partials(gpu_grouper *g, stage *s, expr split, int64_t splits) {
  for (int i = 0; i < s->num_folds; i++) {
    output *o = &s->outputs[i];
    o->buffer = add_temporary(g, o->value->dtype, stage_points(s, 0, s->parallel) * splits);
    o->index = partial_index(g->exprs, s, split, splits);
  }
}

/* An ordered fold keeps its init, for the first part alone. */
stage *split_first_pass(gpu_grouper *g, const stage *s, int64_t splits) {
  stage first = editable_copy(g, s);
  first.is_running = false;
  store_partials(g, &first, index_variable(g->exprs, s->rank, splits), splits);
  for (int i = 0; i < s->num_folds; i++)
    if (s->outputs[i].neutral) first.outputs[i].init = s->outputs[i].neutral;
  return stage_finish(g->arena, &first);
}

stage *split_second_pass(gpu_grouper *g, const stage *s, const stage *first, int64_t splits) {
  stage second = editable_copy(g, s);
  second.num_outputs = s->num_folds;
  second.rank = s->parallel;
  expr split = append_variable(g->exprs, &second, splits);
  for (int i = 0; i < s->num_folds; i++) {
    output *o = &second.outputs[i];
    o->value = expr_load(g->exprs, first->outputs[i].buffer,
                         partial_index(g->exprs, s, split, splits), NULL);
    if (!o->neutral) o->init = NULL;
  }
  if (s->is_running) store_partials(g, &second, split, splits);
  return stage_finish(g->arena, &second);
}

static stage *third_pass(gpu_grouper *g, const stage *s, const stage *second, int64_t splits) {
  expr_pool *p = g->exprs;
  stage third = editable_copy(g, s);
  expr before = index_offset(p, index_variable(p, s->rank, splits), -1);
  expr follows = index_below(p, before, splits);
  for (int i = 0; i < s->num_folds; i++) {
    expr total = expr_load(p, second->outputs[i].buffer,
                           partial_index(p, s, index_clamp(p, before, 0, splits), splits), NULL);
    third.outputs[i].init = expr_select(p, follows, total, s->outputs[i].init);
  }
  return stage_finish(g->arena, &third);
}

void group_split_fold(gpu_grouper *g, const stage *s, block_shape how) {
  stage *first = split_first_pass(g, s, how.splits);
  stage *second = split_second_pass(g, s, first, how.splits);
  add_stage_kernel(g, KERNEL_ROWS, first, how);
  group_stage(g, second);
  if (s->is_running) add_stage_kernel(g, KERNEL_ROWS, third_pass(g, s, second, how.splits), how);
}
