/* Turns each stored node into the stages or the task that computes it. */
#include "base/numbers.h"
#include "jit/passes/element.h"
#include "jit/passes/fuse.h"
#include "jit/passes/stage.h"

/* A stage in the making. */
typedef struct draft {
  element_builder elements;
  expr_pool *pool;
  stage stage;
  expr *at; /* the current point, as an index into the tensor that the stage runs over */
} draft;

typedef struct lowering {
  expr_pool *pool;
  buffer_set *buffers;
  block *tasks;
} lowering;

static void add_task(const lowering *l, task t) {
  VEC_PUSH(l->pool->arena, l->tasks, COPY_ARRAY(l->pool->arena, task, &t, 1));
}

/* Starts a stage over `space`. `serial` says which dimensions must run in order; NULL for none. */
static draft start_stage(const lowering *l, kiln_type space, const bool *serial, int num_outputs) {
  draft d = {.elements = {.pool = l->pool, .buffers = l->buffers}, .pool = l->pool};
  d.at = NEW_ARRAY(l->pool->arena, expr, space.rank);
  stage *s = &d.stage;
  for (int in_order = 0; in_order < 2; in_order++) {
    s->parallel = s->rank;
    for (int dim = 0; dim < space.rank; dim++) {
      if ((serial && serial[dim]) != in_order) continue;
      d.at[dim] = index_variable(l->pool, s->rank, space.dims[dim]);
      if (space.dims[dim] > 1) s->extents[s->rank++] = space.dims[dim];
    }
  }
  s->num_outputs = num_outputs;
  s->outputs = NEW_ARRAY(l->pool->arena, output, num_outputs);
  return d;
}

static void add_stage(const lowering *l, const draft *d) {
  if (guard_is_false(d->stage.guard)) return;
  add_task(l, (task){.kind = TASK_STAGE, .stage = stage_finish(l->pool->arena, &d->stage)});
}

static output store_to(const draft *d, const node *n, const expr *at, expr value) {
  return (output){.buffer = n->buffer,
                  .index = index_flatten(d->pool, at, n->type.dims, n->type.rank),
                  .value = value};
}

static void lower_map(const lowering *l, const node *n) {
  draft d = start_stage(l, n->type, NULL, 1);
  d.stage.outputs[0] = store_to(&d, n, d.at, compute_element(&d.elements, n, d.at, NULL));
  add_stage(l, &d);
}

static void lower_concat(const lowering *l, const node *n) {
  for (int i = 0; i < n->num_operands; i++) {
    const node *piece = n->operands[i];
    draft d = start_stage(l, piece->type, NULL, 1);
    expr *to = COPY_ARRAY(l->pool->arena, expr, d.at, n->type.rank);
    to[n->value] = index_offset(l->pool, to[n->value], n->starts[i]);
    d.stage.outputs[0] = store_to(&d, n, to, element_of(&d.elements, piece, d.at, NULL));
    add_stage(l, &d);
  }
}

/* A long running sum of f32 would drift, and in the end stop growing, so it is kept in f64. */
static bool is_long_running_sum(const node *n) {
  enum { SHORT_SCAN = 32 };
  scalar neutral;
  const node *combined = fold_of(n).combined[0];
  return n->kind == NODE_SCAN && n->num_results == 1 && n->type.dtype == KILN_F32 &&
         n->type.dims[n->value] > SHORT_SCAN && is_monoid(combined, &neutral) &&
         combined->op.code == OP_ADD;
}

static void widen_running_sum(expr_pool *p, output *o) {
  o->value = expr_convert(p, o->value, KILN_F64);
  o->init = expr_convert(p, o->init, KILN_F64);
  o->combine = expr_binary(p, OP_ADD, expr_formal(p, KILN_F64, 0), expr_formal(p, KILN_F64, 1));
}

static void lower_fold(const lowering *l, const node *n) {
  fold f = fold_of(n);
  kiln_type space = f.inputs[0]->type;
  bool serial[MAX_DIMS], is_scan = n->kind == NODE_SCAN;
  for (int dim = 0; dim < space.rank; dim++)
    serial[dim] = is_scan ? dim == n->value : dim >= n->type.rank;
  draft d = start_stage(l, space, serial, f.count);
  d.stage.num_folds = f.count;
  d.stage.is_running = is_scan;
  for (int i = 0; i < f.count; i++) {
    output *o = &d.stage.outputs[i];
    *o = store_to(&d, n->results[i], d.at, element_of(&d.elements, f.inputs[i], d.at, NULL));
    o->init = only_element_of(&d.elements, f.inits[i]);
    o->combine = only_element_of(&d.elements, f.combined[i]);
    scalar neutral;
    if (n->any_order && is_monoid(f.combined[i], &neutral))
      o->neutral = expr_constant(l->pool, o->init->dtype, neutral);
    else if (n->any_order)
      o->neutral = o->init;
    if (is_long_running_sum(n)) widen_running_sum(l->pool, o);
  }
  add_stage(l, &d);
}

/* Whether a shift varies only along dimensions that do not collide. */
static bool is_steady(const node *shift, const bool *collides) {
  if (shift->kind != NODE_VIEW || shift->num_operands > 1) return shift->elements == 1;
  for (int d = 0; d < shift->num_axes; d++)
    for (int t = 0; t < 2; t++)
      if (shift->axes[d].scales[t] && collides[shift->axes[d].dims[t]]) return false;
  return true;
}

/* Updates that differ along a dimension cannot collide if it maps straight onto one of the base, or
 * with a shift that they all share. */
static void find_colliding_dims(const node *scatter, int rank, bool *collides) {
  for (int dim = 0; dim < rank; dim++) collides[dim] = true;
  for (int shifted = 0; shifted < 2; shifted++)
    for (const axis_map *axis = scatter->axes; axis < scatter->axes + scatter->num_axes; axis++)
      if (axis->scales[0] &&
          (!axis->shift || (shifted && is_steady(scatter->operands[axis->shift], collides))))
        collides[axis->dims[0]] = false;
}

static void lower_scatter(const lowering *l, const node *n) {
  fold f = fold_of(n);
  kiln_type space = f.inputs[0]->type;
  bool serial[MAX_DIMS];
  find_colliding_dims(n, space.rank, serial);
  draft d = start_stage(l, space, serial, f.count);
  expr to[MAX_DIMS], *actuals = NEW_ARRAY(l->pool->arena, expr, 2 * (size_t)f.count);
  follow_axes(&d.elements, n, d.at, NULL, to);
  for (int dim = 0; dim < n->type.rank; dim++)
    d.stage.guard =
        guard_both(l->pool, d.stage.guard, index_below(l->pool, to[dim], n->type.dims[dim]));
  for (int i = 0; i < f.count; i++) {
    actuals[i] = element_of(&d.elements, f.inits[i], to, NULL);
    actuals[f.count + i] = element_of(&d.elements, f.inputs[i], d.at, NULL);
  }
  for (int i = 0; i < f.count; i++)
    d.stage.outputs[i] = store_to(&d, n->results[i], to,
                                  combine_elements(&d.elements, f.combined[i], actuals, f.count));
  add_stage(l, &d);
}

static void lower_move(const lowering *l, const node *yield) {
  draft d = start_stage(l, yield->type, NULL, 1);
  d.stage.outputs[0] = store_to(&d, yield, d.at, element_of(&d.elements, yield, d.at, NULL));
  d.stage.outputs[0].buffer = yield->moves_to;
  add_stage(l, &d);
}

static block lower_scope(lowering l, const scope *s);

/* Whether `n` is a signed constant, and small enough that sums of two cannot wrap. */
static bool is_modest_integer(const node *n, int64_t *out) {
  kiln_dtype t = n->type.dtype;
  if (n->kind != NODE_SPLAT || !dtype_is_signed(t)) return false;
  int64_t bound = INT64_MAX >> (65 - dtype_bits(t));
  *out = scalar_to_int(t, (scalar)n->value);
  return *out >= -bound && *out <= bound;
}

/* The trips of a loop that counts up from a constant to a constant; otherwise 0. */
static int64_t known_trips(const node *loop) {
  const scope *body = loop->scopes[0];
  const node *enters = loop->operands[0]->operands[0], *test = body->yields[0]->operands[0];
  if (enters->kind != NODE_SPLAT || !enters->value || test->kind != NODE_MAP ||
      test->op.code != OP_COMPARE || test->op.direction != CMP_LT)
    return 0;
  const node *next = test->operands[0];
  if (next->kind != NODE_MAP || next->op.code != OP_ADD) return 0;
  const node *counter = next->operands[0];
  int64_t first, step, limit;
  bool counts = counter->kind == NODE_CARRY && counter->scope == body &&
                body->yields[counter->value]->operands[0] == next &&
                is_modest_integer(loop->operands[counter->value]->operands[0], &first) &&
                is_modest_integer(next->operands[1], &step) &&
                is_modest_integer(test->operands[1], &limit);
  return counts && step > 0 ? max64(1, ceil_div(limit - first, step)) : 0;
}

static void lower_control(const lowering *l, const node *n) {
  block *blocks = NEW_ARRAY(l->pool->arena, block, n->num_scopes);
  for (int i = 0; i < n->num_scopes; i++) blocks[i] = lower_scope(*l, n->scopes[i]);
  add_task(l, (task){.kind = n->kind == NODE_LOOP ? TASK_LOOP : TASK_BRANCH,
                     .input = n->operands[0]->buffer,
                     .length = n->kind == NODE_LOOP ? known_trips(n) : 0,
                     .num_blocks = n->num_scopes,
                     .blocks = blocks});
}

static void lower_node(const lowering *l, const node *n) {
  if (n->elided || !n->elements) return;
  if (n->scopes)
    lower_control(l, n);
  else if (n->kind == NODE_EXTERN || n->kind == NODE_FOURIER)
    add_task(l, (task){.kind = n->kind == NODE_EXTERN ? TASK_EXTERN : TASK_FOURIER, .call = n});
  else if (n->kind == NODE_ARGSORT)
    add_task(l, (task){.kind = TASK_ARGSORT,
                       .input = n->operands[0]->buffer,
                       .result = n->buffer,
                       .length = n->operands[0]->type.dims[n->type.rank - 1]});
  else if (n->kind == NODE_SCATTER)
    lower_scatter(l, n);
  else if (n->kind == NODE_CONCAT)
    lower_concat(l, n);
  else if (n->results && !is_unrolled(n))
    lower_fold(l, n);
  else
    lower_map(l, n);
}

static block lower_scope(lowering l, const scope *s) {
  block tasks = {0};
  l.tasks = &tasks;
  for (size_t i = 0; i < s->stored.count; i++) lower_node(&l, s->stored.items[i]);
  for (int i = 0; i < s->num_yields; i++)
    if (s->yields[i]->moves_to && s->yields[i]->elements) lower_move(&l, s->yields[i]);
  return tasks;
}

block lower_graph(const graph *g, buffer_set *buffers, expr_pool *p) {
  return lower_scope((lowering){.pool = p, .buffers = buffers}, g->root);
}
