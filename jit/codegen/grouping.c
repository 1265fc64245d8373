#include "jit/codegen/grouping.h"

#include "base/hash.h"
#include "base/numbers.h"

typedef struct listing {
  arena *arena;
  kernel *kernel;
} listing;

static void note_buffer(void *state, access a) {
  const listing *l = state;
  kernel *k = l->kernel;
  size_t position = kernel_buffer_position(k, a.buffer);
  if (position == k->buffers.count)
    VEC_PUSH(l->arena, &k->buffers, (kernel_buffer){.buffer = a.buffer});
  k->buffers.items[position].accesses++;
  k->buffers.items[position].is_written |= a.is_write;
}

void list_buffers(arena *a, kernel *k, const task *t) {
  visit_accesses(t, note_buffer, &(listing){a, k});
}

/* Whether a guard is needed depends on where the buffer really begins, so those keep their place.
 */
static void lower_origin(void *state, access a) {
  kernel *k = state;
  kernel_buffer *b = &k->buffers.items[kernel_buffer_position(k, a.buffer)];
  b->origin = a.index && !a.is_guarded ? min64(b->origin, max64(constant_term(a.index), 0)) : 0;
}

void find_origins(kernel *k, int64_t alignment) {
  for (size_t i = 0; i < k->buffers.count; i++) {
    kernel_buffer *b = &k->buffers.items[i];
    b->origin = b->residence == IN_MEMORY ? b->buffer->elements - 1 : 0;
  }
  for (size_t i = 0; i < k->tasks.count; i++) visit_accesses(k->tasks.items[i], lower_origin, k);
  for (size_t i = 0; i < k->buffers.count; i++) {
    kernel_buffer *b = &k->buffers.items[i];
    b->origin -= b->origin % ceil_div(alignment, (int64_t)kiln_dtype_size(b->buffer->dtype));
  }
}

void collapse_all(expr_pool *p, const block *tasks) {
  for (size_t i = 0; i < tasks->count; i++) {
    task *t = tasks->items[i];
    if (t->stage) t->stage = stage_collapse(p, t->stage, 0);
    for (int b = 0; b < t->num_blocks; b++) collapse_all(p, &t->blocks[b]);
  }
}

buffer *copied_buffer(const kernel *k) {
  const stage *s = k->tasks.items[0]->stage;
  if (k->tasks.count > 1 || !s || !stage_is_map(s) || s->num_outputs > 1) return NULL;
  const output *o = &s->outputs[0];
  int64_t points = stage_points(s, 0, s->rank);
  bool is_copy = o->value->kind == EXPR_LOAD && o->value->args[0] == o->index &&
                 o->buffer->elements == points && o->value->buffer->elements == points;
  return is_copy && o->value->buffer != o->buffer ? o->value->buffer : NULL;
}

static uint64_t form_of(const task *t) {
  uint64_t form = t->kind;
  for (int i = 0; t->stage && i < t->stage->num_outputs; i++) {
    const output *o = &t->stage->outputs[i];
    form = hash_mix(hash_mix(form, o->value->form), o->index->form);
  }
  for (int b = 0; b < t->num_blocks; b++)
    for (size_t i = 0; i < t->blocks[b].count; i++)
      form = hash_mix(form, form_of(t->blocks[b].items[i]));
  return form;
}

static bool remembers(const run_history *h, const task *t) {
  uint64_t form = form_of(t);
  for (size_t i = 0; i < h->forms.count; i++)
    if (h->forms.items[i] == form) return true;
  return false;
}

void begin_run(run_history *h, const kernel *k, const task *first) {
  h->forms.count = h->num_beginnings;
  if (k->kind == KERNEL_SERIAL && !remembers(h, first)) h->num_beginnings++;
}

void add_to_run(arena *a, run_history *h, const task *t) {
  VEC_PUSH(a, &h->forms, form_of(t));
}

bool extends_run(const run_history *h, const task *t, size_t size) {
  bool is_trivial = size < 4;
  return t->num_blocks || is_trivial || !remembers(h, t);
}

/* Whether row r of the first `depth` variables touches only the r-th equal part of the buffer. */
static bool keeps_to_its_row(expr_pool *p, const stage *s, access a, int depth) {
  int64_t part = a.buffer->elements;
  expr rest = a.index;
  for (int v = 0; v < depth; v++) {
    if (part % s->extents[v]) return false;
    part /= s->extents[v];
    rest = index_add(p, rest, -part, stage_variable(p, s, v));
  }
  return rest->min >= 0 && rest->max < part;
}

static int shared_depth(expr_pool *p, const stage *a, const stage *b, int depth) {
  for (size_t i = 0; i < stage_num_accesses(a); i++) {
    access x = stage_access(a, i);
    for (size_t j = 0; j < stage_num_accesses(b); j++) {
      access y = stage_access(b, j);
      if (x.buffer != y.buffer || !(x.is_write || y.is_write)) continue;
      while (depth && !(keeps_to_its_row(p, a, x, depth) && keeps_to_its_row(p, b, y, depth)))
        depth--;
    }
  }
  return depth;
}

int64_t row_points(const kernel *k, int depth) {
  int64_t points = 1;
  for (size_t i = 0; i < k->tasks.count; i++)
    points = max64(points, stage_points(stage_at(k, i), depth, stage_at(k, i)->rank));
  return points;
}

int common_depth(expr_pool *p, const kernel *k, const stage *s) {
  int depth = 0;
  while (depth < min64(k->depth, s->parallel) &&
         s->extents[depth] == stage_at(k, 0)->extents[depth])
    depth++;
  for (size_t i = 0; i < k->tasks.count; i++) depth = shared_depth(p, stage_at(k, i), s, depth);
  return depth;
}

bool must_follow(const kernel *k, const stage *s) {
  for (size_t i = 0; i < k->tasks.count; i++)
    if (stages_conflict(stage_at(k, i), s)) return true;
  return false;
}

static void join_shared_variables(expr_pool *p, kernel *k) {
  for (int v = k->depth - 2; v >= 0; v--) {
    stage **joined = NEW_ARRAY(p->arena, stage *, k->tasks.count);
    size_t count = 0;
    while (count < k->tasks.count &&
           (joined[count] = stage_join_variables(p, stage_at(k, count), v)))
      count++;
    if (count < k->tasks.count) continue;
    for (size_t i = 0; i < count; i++) k->tasks.items[i]->stage = joined[i];
    k->depth--;
  }
}

void collapse_rows(expr_pool *p, kernel *k) {
  join_shared_variables(p, k);
  for (size_t i = 0; i < k->tasks.count; i++)
    k->tasks.items[i]->stage = stage_collapse(p, k->tasks.items[i]->stage, k->depth);
}

int64_t rows_private_elements(expr_pool *p, const kernel *k, const buffer *b) {
  for (size_t i = 0; i < k->tasks.count; i++) {
    const stage *s = stage_at(k, i);
    for (size_t j = 0; j < stage_num_accesses(s); j++) {
      access a = stage_access(s, j);
      if (a.buffer == b && !keeps_to_its_row(p, s, a, k->depth)) return 0;
    }
  }
  return b->elements / stage_points(stage_at(k, 0), 0, k->depth) * k->rows;
}

bool is_epilogue(const stage *product, const stage *next) {
  if (!stage_is_map(next) || next->rank != product->parallel) return false;
  for (int v = 0; v < next->rank; v++)
    if (next->extents[v] != product->extents[v]) return false;
  const output *c = &product->outputs[0];
  for (size_t i = 0; i < stage_num_accesses(next); i++) {
    access a = stage_access(next, i);
    if (a.buffer == c->buffer ? a.index != c->index : a.is_write && stage_reads(product, a.buffer))
      return false;
  }
  return stage_reads(next, c->buffer);
}

factor_pair factors_of(const stage *s) {
  const expr *args = s->outputs[0].value->args;
  return depends_on(args[0], s->parallel - 1) ? (factor_pair){args[1], args[0]}
                                              : (factor_pair){args[0], args[1]};
}
