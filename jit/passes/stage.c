#include "jit/passes/stage.h"

#include "jit/passes/cost.h"

stage *stage_finish(arena *a, const stage *s) {
  stage *done = COPY_ARRAY(a, stage, s, 1);
  done->outputs = COPY_ARRAY(a, output, s->outputs, s->num_outputs);
  expr_closure closure = {0};
  closure_add(a, &closure, s->guard);
  for (int i = 0; i < s->num_outputs; i++) {
    const output *o = &s->outputs[i];
    expr parts[] = {o->index, o->value, o->init, o->combine, o->neutral};
    for (size_t part = 0; part < sizeof parts / sizeof(expr); part++)
      closure_add(a, &closure, parts[part]);
  }
  done->exprs = closure.all;
  done->loads = (expr_list){0};
  done->size = (size_t)s->num_outputs;
  for (size_t i = 0; i < closure.all.count; i++) {
    expr e = closure.all.items[i];
    if (e->kind == EXPR_LOAD) VEC_PUSH(a, &done->loads, e);
    done->size += e->kind == EXPR_APPLY ? (size_t)op_cost(&e->op) : e->num_args > 0;
  }
  return done;
}

stage *stage_rewrite(rewriter *r, const stage *s) {
  stage copy = *s;
  copy.outputs = NEW_ARRAY(r->pool->arena, output, s->num_outputs);
  copy.guard = guard_both(r->pool, rewrite(r, s->guard), NULL);
  for (int i = 0; i < s->num_outputs; i++) {
    const output *o = &s->outputs[i];
    output *image = &copy.outputs[i];
    image->buffer = o->buffer;
    image->index = rewrite(r, o->index);
    image->value = rewrite(r, o->value);
    image->init = rewrite(r, o->init);
    image->combine = rewrite(r, o->combine);
    image->neutral = rewrite(r, o->neutral);
  }
  return stage_finish(r->pool->arena, &copy);
}

expr stage_variable(expr_pool *p, const stage *s, int variable) {
  return index_variable(p, variable, s->extents[variable]);
}

int64_t stage_points(const stage *s, int first, int end) {
  int64_t points = 1;
  for (int v = first; v < end; v++) points *= s->extents[v];
  return points;
}

bool stage_reads(const stage *s, const buffer *b) {
  for (size_t i = 0; i < s->loads.count; i++)
    if (s->loads.items[i]->buffer == b) return true;
  return false;
}

bool stage_writes(const stage *s, const buffer *b) {
  for (int i = 0; i < s->num_outputs; i++)
    if (s->outputs[i].buffer == b) return true;
  return false;
}

bool stages_conflict(const stage *a, const stage *b) {
  for (int i = 0; i < a->num_outputs; i++)
    if (stage_reads(b, a->outputs[i].buffer) || stage_writes(b, a->outputs[i].buffer)) return true;
  for (int i = 0; i < b->num_outputs; i++)
    if (stage_reads(a, b->outputs[i].buffer)) return true;
  return false;
}

bool stage_is_map(const stage *s) {
  return s->parallel == s->rank && !s->num_folds && !s->guard;
}

bool sums_products(const output *o) {
  return o->neutral && o->combine->op.code == OP_ADD && o->value->kind == EXPR_APPLY &&
         o->value->op.code == OP_MULTIPLY;
}

bool stage_is_contraction(const stage *s) {
  const output *o = &s->outputs[0];
  return s->num_outputs == 1 && sums_products(o) &&
         o->value->args[0]->variables != o->value->args[1]->variables;
}

access stage_access(const stage *s, size_t i) {
  if (i < s->loads.count) {
    expr load = s->loads.items[i];
    return (access){load->buffer, load->args[0], false, load_guard(load) != NULL};
  }
  const output *o = &s->outputs[i - s->loads.count];
  return (access){o->buffer, o->index, true, s->guard != NULL};
}

void visit_accesses(const task *t, access_visitor *visit, void *state) {
  for (size_t i = 0; t->stage && i < stage_num_accesses(t->stage); i++)
    visit(state, stage_access(t->stage, i));
  if (t->result) visit(state, (access){.buffer = t->result, .is_write = true});
  if (t->input) visit(state, (access){.buffer = t->input});
  for (int i = 0; t->call && i < t->call->num_operands; i++)
    visit(state, (access){.buffer = t->call->operands[i]->buffer});
  for (int i = 0; t->call && i < t->call->num_results; i++)
    visit(state, (access){.buffer = t->call->results[i]->buffer, .is_write = true});
  for (int b = 0; b < t->num_blocks; b++)
    for (size_t i = 0; i < t->blocks[b].count; i++)
      visit_accesses(t->blocks[b].items[i], visit, state);
}

/* Puts `new_count` variables with the given extents in place of `old_count` from `first` on. */
static stage *regroup_variables(expr_pool *p, const stage *s, int first, int old_count,
                                const int64_t *extents, int new_count) {
  int growth = new_count - old_count;
  stage regrouped = *s;
  regrouped.rank += growth;
  if (first < s->parallel) regrouped.parallel += growth;
  rewriter r = {.pool = p};
  for (int v = first + old_count; v < s->rank; v++) {
    regrouped.extents[v + growth] = s->extents[v];
    rewriter_replace(&r, stage_variable(p, s, v), index_variable(p, v + growth, s->extents[v]));
  }
  expr fresh[2], old[2];
  for (int i = 0; i < new_count; i++) {
    regrouped.extents[first + i] = extents[i];
    fresh[i] = stage_variable(p, &regrouped, first + i);
  }
  index_unflatten(p, index_flatten(p, fresh, extents, new_count), s->extents + first, old_count,
                  old);
  for (int i = 0; i < old_count; i++) rewriter_replace(&r, stage_variable(p, s, first + i), old[i]);
  return stage_rewrite(&r, &regrouped);
}

static size_t count_divisions(const stage *s) {
  size_t count = 0;
  for (size_t i = 0; i < s->exprs.count; i++) count += is_division(s->exprs.items[i]);
  return count;
}

static stage *split_for(expr_pool *p, const stage *s, expr division) {
  for (int v = 0; v < s->rank; v++) {
    int64_t stride;
    if (!index_stride(division->args[0], v, &stride) || stride <= 0 || division->value % stride)
      continue;
    int64_t inner = division->value / stride;
    if (inner < 2 || inner >= s->extents[v] || s->extents[v] % inner) continue;
    stage *split = regroup_variables(p, s, v, 1, (int64_t[]){s->extents[v] / inner, inner}, 2);
    if (count_divisions(split) < count_divisions(s)) return split;
  }
  return NULL;
}

stage *stage_split_variables(expr_pool *p, stage *s) {
  for (size_t i = 0; i < s->exprs.count; i++) {
    expr e = s->exprs.items[i];
    stage *split = is_division(e) ? split_for(p, s, e) : NULL;
    if (split) return stage_split_variables(p, split);
  }
  return s;
}

/* A cheap first test, which spares most of the rewriting. */
static bool is_dense_across(const stage *s, int first) {
  for (size_t i = 0; i < stage_num_accesses(s); i++) {
    int64_t outer, inner;
    expr index = stage_access(s, i).index;
    if (index_stride(index, first, &outer) && index_stride(index, first + 1, &inner) &&
        outer != inner * s->extents[first + 1])
      return false;
  }
  return true;
}

stage *stage_join_variables(expr_pool *p, const stage *s, int first) {
  if (first + 1 == s->parallel || !is_dense_across(s, first)) return NULL;
  int64_t extent = stage_points(s, first, first + 2);
  stage *joined = regroup_variables(p, s, first, 2, &extent, 1);
  return count_divisions(joined) <= count_divisions(s) ? joined : NULL;
}

stage *stage_collapse(expr_pool *p, stage *s, int first) {
  for (int v = s->rank - 2; v >= first; v--) {
    stage *joined = stage_join_variables(p, s, v);
    if (joined) s = joined;
  }
  return s;
}
