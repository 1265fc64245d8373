/* Scatters whose updates may collide. Integers use atomics. Those would sum floats in a different
 * order on each run, so all else is sorted by destination, which leaves each element's updates side
 * by side and in their order. */
#include "base/numbers.h"
#include "jit/codegen/gpu/grouper.h"

enum {
  SHORT_SCATTER = 64,
  LONGEST_WALK = 1024,
  MANY_POINTS = 16 << 10, /* fill the chip without help from the updates */
};

static int64_t count_updates(const stage *s) {
  return stage_points(s, s->parallel, s->rank);
}

bool is_long_scatter(const stage *s) {
  if (s->num_folds || count_updates(s) > INT32_MAX) return false;
  bool fills_chip = stage_points(s, 0, s->parallel) >= MANY_POINTS;
  return count_updates(s) > (fills_chip ? LONGEST_WALK : SHORT_SCATTER);
}

static bool is_element_of(expr e, const output *o) {
  return e->kind == EXPR_LOAD && e->buffer == o->buffer;
}

static bool reads_base(const stage *s, expr e) {
  for (int i = 0; i < s->num_outputs; i++)
    if (is_element_of(e, &s->outputs[i])) return true;
  return false;
}

/* How often the base's elements are operands, or values that are stored. */
static int count_base_uses(const stage *s) {
  int uses = 0;
  for (int i = 0; i < s->num_outputs; i++) uses += reads_base(s, s->outputs[i].value);
  for (size_t i = 0; i < s->exprs.count; i++)
    for (int a = 0; a < s->exprs.items[i]->num_args; a++)
      uses += reads_base(s, s->exprs.items[i]->args[a]);
  return uses;
}

expr monoid_update(const stage *s) {
  const output *o = &s->outputs[0];
  scalar neutral;
  if (s->num_outputs > 1 || o->value->kind != EXPR_APPLY || count_base_uses(s) != 1 ||
      !neutral_element(o->value->op.code, o->value->dtype, &neutral))
    return NULL;
  for (int i = 0; i < 2; i++)
    if (is_element_of(o->value->args[i], o)) return o->value->args[!i];
  return NULL;
}

static bool suits_atomics(const stage *s) {
  expr value = s->outputs[0].value;
  return monoid_update(s) && dtype_is_integer(value->dtype) && dtype_bits(value->dtype) >= 32 &&
         value->op.code != OP_MULTIPLY;
}

/* The scatter's points as (row, update, column). Each row has destinations of its own to sort, and
 * the columns of an update move together. */
typedef struct scattering {
  gpu_grouper *grouper;
  expr_pool *exprs;
  const stage *stage;
  uint64_t rows, updates, columns; /* sets of its variables */
  int64_t length;
  expr destination; /* the terms of its index that depend on the update, made to start at zero */
  buffer *keys, *order;
} scattering;

typedef struct scatter_space {
  stage stage;
  expr row, update, column;
} scatter_space;

static scattering describe(gpu_grouper *g, const stage *s) {
  expr_pool *p = g->exprs;
  scattering x = {g, p, s, .updates = variables_from(s->parallel, s->rank),
                  .length = count_updates(s)};
  expr moving = s->outputs[0].index;
  for (int v = 0; v < s->parallel; v++) {
    int64_t stride;
    if (index_stride(moving, v, &stride))
      moving = index_add(p, moving, -stride, stage_variable(p, s, v));
  }
  x.destination = index_offset(p, moving, -moving->min);
  x.rows = (moving->variables | (s->guard ? s->guard->variables : 0)) & ~x.updates;
  x.columns = variables_from(0, s->parallel) & ~x.rows;
  return x;
}

static scatter_space space_of(const scattering *x, uint64_t columns) {
  scatter_space at = {0};
  at.row = append_variable(x->exprs, &at.stage, count_points(x->stage, x->rows));
  at.update = append_variable(x->exprs, &at.stage, x->length);
  at.column = append_variable(x->exprs, &at.stage, count_points(x->stage, columns));
  at.stage.parallel = at.stage.rank;
  return at;
}

static rewriter to_update(const scattering *x, const scatter_space *at, expr update) {
  rewriter r = {.pool = x->exprs};
  replace_variables(&r, x->stage, x->rows, at->row);
  replace_variables(&r, x->stage, x->updates, update);
  replace_variables(&r, x->stage, x->columns, at->column);
  return r;
}

static expr in_row(const scattering *x, const scatter_space *at, expr update) {
  return index_add(x->exprs, update, x->length, at->row);
}

/* The key of an update that lands nowhere, which sorts last. */
static expr nowhere(const scattering *x) {
  return expr_constant(x->exprs, x->keys->dtype, (scalar)x->destination->max + 1);
}

static void sort_updates(scattering *x) {
  gpu_grouper *g = x->grouper;
  expr_pool *p = x->exprs;
  scatter_space at = space_of(x, 0);
  int64_t count = stage_points(&at.stage, 0, at.stage.rank);
  x->keys = add_temporary(g, x->destination->max < INT32_MAX ? KILN_U32 : KILN_U64, count);
  x->order = add_temporary(g, KILN_I32, count);
  expr key = x->destination;
  if (x->keys->dtype == KILN_U32) key = expr_convert(p, key, KILN_I32);
  key = expr_select(p, x->stage->guard, expr_convert(p, key, x->keys->dtype), nowhere(x));
  rewriter r = to_update(x, &at, at.update);
  at.stage.num_outputs = 1;
  at.stage.outputs =
      &(output){.buffer = x->keys, .index = in_row(x, &at, at.update), .value = rewrite(&r, key)};
  group_stage(g, stage_finish(g->arena, &at.stage));
  group_argsort(g, x->keys, x->order, x->length);
}

/* The update that comes at a place of the sorted order, or at the nearest place that there is. */
static expr update_at_place(const scattering *x, const scatter_space *at, expr place) {
  expr_pool *p = x->exprs;
  if (place->min < 0 || place->max >= x->length) place = index_clamp(p, place, 0, x->length - 1);
  return index_clamp(p, expr_load(p, x->order, in_row(x, at, place), NULL), 0, x->length - 1);
}

static expr key_at(const scattering *x, const scatter_space *at, expr place) {
  return expr_load(x->exprs, x->keys, in_row(x, at, update_at_place(x, at, place)), NULL);
}

static expr compare_keys(expr_pool *p, comparison direction, expr a, expr b) {
  scalar_op op = {
      .code = OP_COMPARE, .operand = a->dtype, .result = KILN_BOOL, .direction = direction};
  return expr_apply(p, &op, (expr[]){a, b}, 2);
}

/* Whether the update at another place has the same destination. */
static expr collides_with(const scattering *x, const scatter_space *at, expr place) {
  expr_pool *p = x->exprs;
  expr same = compare_keys(p, CMP_EQ, key_at(x, at, place), key_at(x, at, at->update));
  return guard_both(p, index_below(p, place, x->length), same);
}

/* Whether the update lands somewhere, and is the first (-1) or the last (1) to land there. */
static expr is_at_end(const scattering *x, const scatter_space *at, int side) {
  expr_pool *p = x->exprs;
  expr collides = collides_with(x, at, index_offset(p, at->update, side));
  expr alone = expr_binary(p, OP_XOR, collides, expr_constant(p, KILN_BOOL, true));
  return guard_both(p, alone, compare_keys(p, CMP_NE, key_at(x, at, at->update), nowhere(x)));
}

static stage *under_guard(const scattering *x, const scatter_space *at, rewriter *r, expr guard) {
  stage moved = *stage_moved(r, x->stage, &at->stage);
  moved.guard = guard;
  return stage_finish(x->grouper->arena, &moved);
}

/* Each element's first update applies itself and then the others. */
static void walk_updates(const scattering *x) {
  expr_pool *p = x->exprs;
  scatter_space at = space_of(x, x->columns);
  expr place = index_add(p, at.update, 1, index_variable(p, at.stage.rank, x->length + 1));
  rewriter r = to_update(x, &at, update_at_place(x, &at, place));
  stage *s =
      under_guard(x, &at, &r, guard_both(p, is_at_end(x, &at, -1), collides_with(x, &at, place)));
  add_stage_kernel(x->grouper, KERNEL_WALK, s, preferred_shape(s))->columns = x->length + 1;
}

static expr in_totals(const scattering *x, const scatter_space *at) {
  return index_add(x->exprs, at->column, count_points(x->stage, x->columns),
                   in_row(x, at, at->update));
}

/* A scan that starts afresh at each destination: its folds are a total, and whether that goes on
 * from the one before. */
static buffer *total_updates(const scattering *x, expr update) {
  gpu_grouper *g = x->grouper;
  expr_pool *p = x->exprs;
  scatter_space at = {.stage = {.num_outputs = 2, .num_folds = 2, .is_running = true}};
  at.row = append_variable(p, &at.stage, count_points(x->stage, x->rows));
  at.column = append_variable(p, &at.stage, count_points(x->stage, x->columns));
  at.stage.parallel = at.stage.rank;
  at.update = append_variable(p, &at.stage, x->length);
  rewriter r = to_update(x, &at, update_at_place(x, &at, at.update));
  kiln_dtype t = update->dtype;
  expr next = expr_formal(p, t, 2), goes_on = expr_formal(p, KILN_BOOL, 3);
  expr total = expr_binary(p, x->stage->outputs[0].value->op.code, expr_formal(p, t, 0), next);
  int64_t count = stage_points(&at.stage, 0, at.stage.rank);
  output folds[] = {{.buffer = add_temporary(g, t, count),
                     .index = in_totals(x, &at),
                     .value = rewrite(&r, update),
                     .init = expr_constant(p, t, 0),
                     .combine = expr_select(p, goes_on, total, next)},
                    {.buffer = add_temporary(g, KILN_BOOL, count),
                     .index = in_totals(x, &at),
                     .value = collides_with(x, &at, index_offset(p, at.update, -1)),
                     .init = expr_constant(p, KILN_BOOL, false),
                     .combine = expr_binary(p, OP_AND, expr_formal(p, KILN_BOOL, 1), goes_on)}};
  at.stage.outputs = folds;
  group_stage(g, stage_finish(g->arena, &at.stage));
  return folds[0].buffer;
}

/* Each element's last update stands for them all: as it is, or with `update` as their total. */
static void apply_last_updates(const scattering *x, expr update) {
  scatter_space at = space_of(x, x->columns);
  rewriter r = to_update(x, &at, update_at_place(x, &at, at.update));
  stage *s = under_guard(x, &at, &r, is_at_end(x, &at, 1));
  if (update) {
    output *o = &s->outputs[0];
    expr total = expr_load(x->exprs, total_updates(x, update), in_totals(x, &at), NULL);
    o->value = expr_binary(x->exprs, x->stage->outputs[0].value->op.code,
                           expr_load(x->exprs, o->buffer, o->index, NULL), total);
    s = stage_finish(x->grouper->arena, s);
  }
  group_stage(x->grouper, s);
}

void group_long_scatter(gpu_grouper *g, const stage *s) {
  scattering x = describe(g, s);
  if (suits_atomics(s)) {
    scatter_space at = space_of(&x, x.columns);
    rewriter r = to_update(&x, &at, at.update);
    stage *all = stage_moved(&r, s, &at.stage);
    add_stage_kernel(g, KERNEL_ATOMIC, all, (block_shape){USUAL_THREADS, USUAL_THREADS, 1});
    return;
  }
  sort_updates(&x);
  expr update = x.length > LONGEST_WALK ? monoid_update(s) : NULL;
  if (update || !count_base_uses(s))
    apply_last_updates(&x, update);
  else
    walk_updates(&x);
}
