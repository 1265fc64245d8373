/* Loops, branches and calls. Their regions are made of steps, and see the values outside. */
#include "tests/random/generator.h"

enum { MAX_DEPTH = 3 };

static void run_body(generator *g) {
  run_steps(g, (int)between(g, g->depth < MAX_DEPTH, g->program->is_large ? 2 : 4));
}

/* Something that the scope computed, preferably that nothing uses yet. */
static value *outcome(generator *g, const scope *s) {
  for (int i = g->pool_end - 1; i >= s->pool_end; i--)
    if (!g->pool[i]->is_used) return g->pool[i];
  return pick(g);
}

static values declare_like(generator *g, values list) {
  for (int i = 0; i < list.count; i++) {
    const value *v = list.items[i];
    list.items[i] = declare(g, v->dtype, v->shape, v->facts);
  }
  return list;
}

/* A loop carries a counter first. The floats that it reads back stay small integers throughout,
 * which is what bounds their error after any number of trips. */
static values declare_state(generator *g, values initial) {
  values state = declare_like(g, initial);
  for (int i = 0; i < state.count; i++)
    state.items[i]->facts = (facts){SMALL_BOUND, .integral = true};
  return state;
}

static value *next_carry(generator *g, const scope *body, values state, int i) {
  value *v = state.items[i];
  for (int other = 1; other < state.count; other++)
    if (other != i && state.items[other]->dtype == v->dtype &&
        same_shape(state.items[other]->shape, v->shape) && chance(g, 60))
      return state.items[other];
  if (chance(g, 8)) return v;
  if (v->shape.rank && v->shape.dims[0] && chance(g, 30)) {
    shape row = v->shape;
    row.dims[0] = 1;
    return update_slice(g, v, coerce(g, outcome(g, body), v->dtype, row, SMALL), state.items[0]);
  }
  value *next = coerce(g, outcome(g, body), v->dtype, v->shape, SMALL);
  if (chance(g, 30)) return next;
  if (chance(g, 30)) v = reverse(g, v, permutation(g, v->shape.rank));
  return meet(g, binary(g, v->dtype == KILN_BOOL ? "xor" : "subtract", next, v), SMALL);
}

static const char *loop_condition(generator *g, values initial, value *limit, int num_carries) {
  values state = declare_state(g, initial);
  scope condition;
  open_scope(g, &condition);
  value *continues = compare(g, "LT", state.items[0], limit, false);
  if (chance(g, 20)) {
    value *v = state.items[between(g, 1, num_carries)];
    value *differs = compare(g, "NE", v, obtain_like(g, v, EXACT), false);
    continues =
        binary(g, "and", continues, reduce(g, "or", differs, permutation(g, v->shape.rank)));
  }
  return close_region(g, &condition, state, VALUES(continues));
}

static values initial_state(generator *g) {
  values initial = VALUES(splat(g, KILN_I32, (shape){0}, chance(g, 80) ? 0 : 1));
  for (int64_t n = between(g, 1, 3); n > 0; n--) {
    value *v = meet(g, pick(g), SMALL);
    add_value(&initial, v);
    if (chance(g, 25)) add_value(&initial, chance(g, 30) ? v : obtain_like(g, v, SMALL));
  }
  return initial;
}

/* Like scan's outputs: each trip writes one row, and reads none, so any facts will do. */
static value *stack_outcome(generator *g, const scope *body, values *state, int64_t rows) {
  value *v = outcome(g, body);
  if (v->shape.rank == MAX_RANK || rows * elements_of(v->shape) > g->max_elements) return NULL;
  shape s = {1, {1}};
  for (int d = 0; d < v->shape.rank; d++) append(&s, v->shape.dims[d]);
  value *row = reshape(g, v, s);
  s.dims[0] = rows;
  add_value(state, declare(g, v->dtype, s, either(v->facts, exactly(0))));
  return update_slice(g, state->items[state->count - 1], row, state->items[0]);
}

void step_while(generator *g) {
  if (g->depth >= MAX_DEPTH) return;
  int64_t trips = between(g, chance(g, 90) ? 2 : 0, g->program->is_large ? 3 : 6);
  value *limit = splat(g, KILN_I32, (shape){0}, (double)trips);
  if (chance(g, 35))
    limit = binary(g, "minimum", limit, obtain_indices(g, KILN_I32, (shape){0}, trips));
  values initial = initial_state(g), state = declare_state(g, initial);
  int num_carries = state.count - 1;

  scope body;
  open_scope(g, &body);
  keep_all(g, state);
  run_body(g);
  values next = VALUES(with_number(g, "add", state.items[0], chance(g, 90) ? 1 : 2));
  values carried = state;
  value *stack = chance(g, 50) ? stack_outcome(g, &body, &state, max64(trips, 1)) : NULL;
  for (int i = 1; i <= num_carries; i++) add_value(&next, next_carry(g, &body, carried, i));
  if (stack) add_value(&next, stack);
  const char *body_text = close_region(g, &body, state, next);

  if (stack) add_value(&initial, splat(g, stack->dtype, stack->shape, 0));
  const char *condition_text = loop_condition(g, initial, limit, num_carries);
  values results = declare_like(g, state);
  write_op(g, results, "while", initial, format(g, "(%s, %s)", condition_text, body_text));
  for (int i = chance(g, 70); i < results.count; i++)
    if (i == results.count - 1 || chance(g, 85)) keep(g, results.items[i]);
}

/* The first branch decides the types of the results, and each widens their facts. */
static const char *branch(generator *g, values *results) {
  scope body;
  open_scope(g, &body);
  if (chance(g, 85)) run_body(g);
  values yields = {0};
  for (int i = 0; i < results->count; i++) {
    value *v = outcome(g, &body), **result = &results->items[i];
    if (!*result) *result = declare(g, v->dtype, v->shape, v->facts);
    v = coerce(g, v, (*result)->dtype, (*result)->shape, ANYTHING);
    v->is_used = true;
    (*result)->facts = either((*result)->facts, v->facts);
    add_value(&yields, v);
  }
  return close_region(g, &body, (values){0}, yields);
}

void step_branch(generator *g) {
  if (g->depth >= MAX_DEPTH) return;
  bool is_if = chance(g, 50);
  int64_t count = is_if ? 2 : between(g, 1, 3);
  value *selector = is_if ? obtain(g, KILN_BOOL, (shape){0}, ANYTHING)
                          : obtain_indices(g, KILN_I32, (shape){0}, count - 1);
  values results = {.count = (int)between(g, 1, 3)};
  const char *regions = branch(g, &results);
  while (--count) regions = format(g, "%s, %s", regions, branch(g, &results));
  write_op(g, results, is_if ? "if" : "case", VALUES(selector), format(g, "(%s)", regions));
  keep_all(g, results);
}

static values pick_some(generator *g) {
  values list = {0};
  for (int64_t n = between(g, 1, 3); n > 0; n--) add_value(&list, pick(g));
  return list;
}

/* Returns what the function yields. */
static values define_function(generator *g, const char *name, values parameters) {
  int outer_start = g->pool_start;
  bool was_in_callee = g->in_callee;
  scope body;
  open_scope(g, &body);
  g->pool_start = g->pool_end;
  g->in_callee = true;
  keep_all(g, parameters);
  run_body(g);
  values yields = {0};
  for (int64_t n = between(g, 1, 3); n > 0; n--) {
    add_value(&yields, outcome(g, &body));
    yields.items[yields.count - 1]->is_used = true;
  }
  finish_function(g, &body, format(g, "private @%s", name), parameters.items, parameters.count,
                  yields.items, yields.count);
  g->pool_start = outer_start;
  g->in_callee = was_in_callee;
  return yields;
}

void step_call(generator *g) {
  if (g->depth >= MAX_DEPTH) return;
  const char *name = format(g, "f%d", g->next_id++);
  values operands = pick_some(g), yields = define_function(g, name, declare_like(g, operands));
  for (;;) {
    values results = declare_like(g, yields);
    write_op(g, results, "func.call", operands, format(g, "{callee = @%s}", name));
    keep_all(g, results);
    if (chance(g, 65)) return;
    /* Other elements with the same facts. */
    operands.items[0] =
        reverse(g, operands.items[0], permutation(g, operands.items[0]->shape.rank));
  }
}

void step_barrier(generator *g) {
  values operands = pick_some(g), results = declare_like(g, operands);
  write_op(g, results, "optimization_barrier", operands, "");
  keep_all(g, results);
}
