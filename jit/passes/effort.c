/* What a kernel has to do by its stages' own terms, however it is scheduled. */
#include <math.h>

#include "jit/passes/kernel.h"

/* Moving, choosing and comparing numbers is not arithmetic. */
static int operations_of(expr e) {
  if (!dtype_is_float(e->dtype)) return 0;
  if (e->kind != EXPR_APPLY) return e->kind == EXPR_MULTIPLY_ADD ? 2 : 0;
  return e->op.code != OP_SELECT && e->op.code != OP_CONVERT && e->op.code != OP_BITCAST_CONVERT;
}

/* An expression has one value for each point of the variables that it depends on. */
static double distinct_values(const stage *s, expr e) {
  double count = 1;
  for (int v = 0; v < s->rank; v++)
    if (depends_on(e, v)) count *= (double)s->extents[v];
  return count;
}

static double stage_operations(const stage *s) {
  double total = 0;
  for (size_t i = 0; i < s->exprs.count; i++)
    total += operations_of(s->exprs.items[i]) * distinct_values(s, s->exprs.items[i]);
  for (int i = 0; i < s->num_folds; i++)
    total += operations_of(s->outputs[i].combine) * (double)(stage_points(s, 0, s->rank) - 1);
  return total;
}

static double bytes_touched(const stage *s, access a) {
  double elements = distinct_values(s, a.index);
  if (elements > (double)a.buffer->elements) elements = (double)a.buffer->elements;
  return elements * (double)kiln_dtype_size(a.buffer->dtype);
}

/* The most that one access touches of each buffer, for reads and for writes. */
typedef double extremes[2];

/* A loop of unknown length counts once, and so does each arm of a branch. */
static double survey_tasks(const kernel *k, const block *tasks, extremes *touched) {
  double operations = 0;
  for (size_t i = 0; i < tasks->count; i++) {
    const task *t = tasks->items[i];
    for (int b = 0; b < t->num_blocks; b++)
      operations += survey_tasks(k, &t->blocks[b], touched) * (double)(t->length ? t->length : 1);
    if (!t->stage) continue;
    operations += stage_operations(t->stage);
    for (size_t j = 0; j < stage_num_accesses(t->stage); j++) {
      access a = stage_access(t->stage, j);
      double *most = &touched[kernel_buffer_position(k, a.buffer)][a.is_write];
      *most = fmax(*most, bytes_touched(t->stage, a));
    }
  }
  return operations;
}

plan_effort kernel_effort(arena *a, const kernel *k) {
  extremes *touched = NEW_ARRAY(a, extremes, k->buffers.count + 1);
  plan_effort total = {.operations = (float)survey_tasks(k, &k->tasks, touched)};
  for (size_t i = 0; i < k->buffers.count; i++)
    if (is_passed_in(&k->buffers.items[i])) total.bytes += (float)(touched[i][0] + touched[i][1]);
  return total;
}
