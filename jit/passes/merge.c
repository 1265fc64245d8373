/* Fusion gives a value with several users a stage of its own. Where those users run over the same
 * points, their loops become one again here: a stage with several outputs, in which the value
 * passes through a register. A map also merges into a fold that reads it. */
#include "jit/passes/stage.h"

enum {
  LOOKBACK = 8, /* how many unrelated stages a stage may pass to reach its partner */
  MAX_MERGED_SIZE = 400,
  MAX_MERGED_ACCESSES = 64,
  SMALL_POINTS = 4096,
};

static bool same_extents(const stage *a, const stage *b) {
  if (a->rank != b->rank) return false;
  for (int v = 0; v < a->rank; v++)
    if (a->extents[v] != b->extents[v]) return false;
  return true;
}

static bool can_host(const stage *later) {
  if (!later->num_folds) return stage_is_map(later);
  /* A fold to one value has one thread, and a map should not give up the others for it. */
  return !later->is_running && !stage_is_contraction(later) &&
         (later->parallel || stage_points(later, 0, later->rank) <= SMALL_POINTS);
}

/* Whether each point of `later` depends on that point of `earlier` alone, and the two have a
 * stream of data in common. */
static bool are_pointwise_related(const stage *earlier, const stage *later) {
  bool related = false;
  for (size_t i = 0; i < stage_num_accesses(earlier); i++) {
    access a = stage_access(earlier, i);
    for (size_t j = 0; j < stage_num_accesses(later); j++) {
      access b = stage_access(later, j);
      if (a.buffer != b.buffer) continue;
      bool same_element = a.index == b.index && !a.index->reads_memory;
      if ((a.is_write || b.is_write) && !same_element) return false;
      if (b.is_write && (a.is_write || later->num_folds)) return false;
      bool is_stream = a.buffer->elements >= stage_points(later, 0, later->rank) && later->rank;
      related |= same_element && (a.is_write || (is_stream && !later->num_folds));
    }
  }
  return related;
}

static bool can_merge(const stage *earlier, const stage *later) {
  return stage_is_map(earlier) && same_extents(earlier, later) && can_host(later) &&
         earlier->size + later->size <= MAX_MERGED_SIZE &&
         earlier->loads.count + later->loads.count <= MAX_MERGED_ACCESSES &&
         are_pointwise_related(earlier, later);
}

static stage *merge(expr_pool *p, const stage *earlier, const stage *later) {
  rewriter forward = {.pool = p};
  for (size_t i = 0; i < later->loads.count; i++)
    for (int j = 0; j < earlier->num_outputs; j++)
      if (later->loads.items[i]->buffer == earlier->outputs[j].buffer)
        rewriter_replace(&forward, later->loads.items[i], earlier->outputs[j].value);
  stage merged = *stage_rewrite(&forward, later);
  output *outputs = NEW_ARRAY(p->arena, output, later->num_outputs + earlier->num_outputs);
  for (int i = 0; i < later->num_outputs; i++) outputs[i] = merged.outputs[i];
  for (int i = 0; i < earlier->num_outputs; i++)
    outputs[merged.num_outputs++] = earlier->outputs[i];
  merged.outputs = outputs;
  return stage_finish(p->arena, &merged);
}

static bool merge_backward(expr_pool *p, task **before, size_t count, const stage *s) {
  for (size_t passed = 0; passed < count && passed <= LOOKBACK; passed++) {
    task *t = before[count - 1 - passed];
    if (!t->stage) return false;
    if (can_merge(t->stage, s)) {
      t->stage = merge(p, t->stage, s);
      return true;
    }
    if (stages_conflict(t->stage, s)) return false;
  }
  return false;
}

static void merge_block(expr_pool *p, block *tasks) {
  size_t kept = 0;
  for (size_t i = 0; i < tasks->count; i++) {
    task *t = tasks->items[i];
    for (int b = 0; b < t->num_blocks; b++) merge_block(p, &t->blocks[b]);
    if (!t->stage || !merge_backward(p, tasks->items, kept, t->stage)) tasks->items[kept++] = t;
  }
  tasks->count = kept;
}

static stage *without_dead_stores(expr_pool *p, stage *s) {
  stage live = *s;
  live.outputs = NEW_ARRAY(p->arena, output, s->num_outputs);
  live.num_outputs = 0;
  for (int i = 0; i < s->num_outputs; i++) {
    const buffer *b = s->outputs[i].buffer;
    if (i < s->num_folds || b->reads || b->slot.space != SPACE_TEMPORARY)
      live.outputs[live.num_outputs++] = s->outputs[i];
  }
  if (!live.num_outputs) return NULL;
  if (live.num_outputs < s->num_outputs) s = stage_finish(p->arena, &live);
  return stage_split_variables(p, s);
}

static void drop_dead_stores(expr_pool *p, block *tasks) {
  size_t kept = 0;
  for (size_t i = 0; i < tasks->count; i++) {
    task *t = tasks->items[i];
    for (int b = 0; b < t->num_blocks; b++) drop_dead_stores(p, &t->blocks[b]);
    if (t->stage) t->stage = without_dead_stores(p, t->stage);
    if (t->stage || t->kind != TASK_STAGE) tasks->items[kept++] = t;
  }
  tasks->count = kept;
}

static void count_access(void *state, access a) {
  (void)state;
  a.buffer->accesses++;
  a.buffer->reads += !a.is_write;
}

static void count_accesses(buffer_set *buffers, const block *tasks) {
  for (size_t i = 0; i < buffers->all.count; i++)
    buffers->all.items[i]->reads = buffers->all.items[i]->accesses = 0;
  for (size_t i = 0; i < tasks->count; i++) visit_accesses(tasks->items[i], count_access, NULL);
}

void merge_stages(expr_pool *p, buffer_set *buffers, block *tasks) {
  merge_block(p, tasks);
  count_accesses(buffers, tasks);
  drop_dead_stores(p, tasks);
  count_accesses(buffers, tasks);
}
