/* Loops and branches. A loop is rotated: its condition becomes carry 0, computed once before it
 * and again at the end of each iteration, so that the whole loop is one scope. */
#include "jit/passes/expand/arithmetic.h"
#include "jit/passes/expand/expander.h"

enum { MAX_UNROLLED_TRIPS = 8, MAX_UNROLLED_NODES = 1024 };

/* Sets an inner loop's trips far apart from those of its next run. */
#define TRIP_SPACING INT64_C(0x5851f42d4c957f2d)

/* The trips of a loop that counts from a constant to a constant, or -1 if that is too many. */
static int short_trip_count(const scope *body, node *const *inits) {
  const node *test = body->yields[0]->operands[0];
  if (inits[0]->kind != NODE_SPLAT || test->kind != NODE_MAP || test->op.code != OP_COMPARE)
    return -1;
  const node *next = test->operands[0], *limit = test->operands[1];
  if (next->kind != NODE_MAP || next->num_operands != 2 || limit->kind != NODE_SPLAT) return -1;
  const node *counter = next->operands[0], *step = next->operands[1];
  if (counter->kind != NODE_CARRY || counter->scope != body || step->kind != NODE_SPLAT ||
      body->yields[counter->value]->operands[0] != next ||
      inits[counter->value]->kind != NODE_SPLAT)
    return -1;
  scalar count = (scalar)inits[counter->value]->value;
  for (int trips = 1; trips <= MAX_UNROLLED_TRIPS; trips++) {
    count = scalar_apply(&next->op, (scalar[]){count, (scalar)step->value});
    if (!scalar_apply(&test->op, (scalar[]){count, (scalar)limit->value})) return trips;
  }
  return -1;
}

/* Unrolling pays where the trips then fuse into one pass, as a random generator's rounds do. */
static bool repays_unrolling(const graph *g, size_t first_node, int trips) {
  if (trips < 0 || (g->nodes.count - first_node) * (size_t)trips > MAX_UNROLLED_NODES) return false;
  for (size_t i = first_node; i < g->nodes.count; i++)
    if (g->nodes.items[i]->results || g->nodes.items[i]->kind == NODE_ARGSORT) return false;
  return true;
}

/* Takes from `changed` the parts of those values that the body does not just pass on. */
static void take_variants(const ir_region *body, node *const *changed, node **state) {
  for (int i = 0; i < body->num_arguments; i++)
    for (int p = 0; p < count_parts(body->arguments[i].type.dtype); p++, state++, changed++)
      if (body->yields[i] != &body->arguments[i]) *state = *changed;
}

/* The carries are the condition, the state and last the trip, which is dead unless rng reads it. */
static kiln_status expand_loop(expander *x, const ir_op *op, part_list state) {
  graph *g = x->graph;
  const ir_region *condition = &op->regions[0], *body = &op->regions[1];
  int count = state.count + 2;
  node **inits = NEW_ARRAY(g->arena, node *, count);
  for (int i = 0; i < state.count; i++) inits[1 + i] = state.items[i];
  TRY(expand_region(x, condition, state.items, inits));
  if (inits[0]->kind == NODE_SPLAT && !inits[0]->value) return KILN_OK;
  inits[count - 1] = mul(g, x->trip, TRIP_SPACING);

  size_t first_node = g->nodes.count;
  scope *loop_body = graph_enter_loop(g, inits, count);
  node **next = COPY_ARRAY(g->arena, node *, inits, count);
  take_variants(body, loop_body->carries + 1, next + 1);
  expander inner = *x;
  inner.trip = next[count - 1] = add(g, loop_body->carries[count - 1], 1);
  TRY(expand_region(&inner, body, next + 1, next + 1));
  TRY(expand_region(&inner, condition, next + 1, next));
  graph_leave(g, next, count);

  int trips = short_trip_count(loop_body, inits);
  if (repays_unrolling(g, first_node, trips))
    while (trips--) TRY(expand_region(x, body, state.items, state.items));
  else
    take_variants(body, graph_loop(g, loop_body, inits)->results + 1, state.items);
  return KILN_OK;
}

kiln_status expand_while(expander *x, const ir_op *op, const legal *in, legal *out) {
  part_list state = list_parts(x->graph, in, op->num_operands);
  TRY(expand_loop(x, op, state));
  take_parts(out, op->num_results, state.items);
  return KILN_OK;
}

/* A combiner runs in every lane of a vector at once, so it computes all arms and chooses. */
static kiln_status select_among_arms(expander *x, const ir_op *op, node *index, part_list out) {
  graph *g = x->graph;
  node **arm = NEW_ARRAY(g->arena, node *, out.count);
  TRY(expand_region(x, &op->regions[op->num_regions - 1], NULL, out.items));
  for (int r = 0; r < op->num_regions - 1; r++) {
    TRY(expand_region(x, &op->regions[r], NULL, arm));
    node *taken = eq(g, index, r);
    for (int i = 0; i < out.count; i++)
      out.items[i] = graph_select(g, graph_broadcast(g, taken, arm[i]->type), arm[i], out.items[i]);
  }
  return KILN_OK;
}

static kiln_status expand_arms(expander *x, const ir_op *op, node *index, part_list out) {
  graph *g = x->graph;
  int count = op->num_regions;
  if (index->kind == NODE_SPLAT)
    return expand_region(x, &op->regions[index->value < count ? index->value : count - 1], NULL,
                         out.items);
  if (x->in_combiner) return select_among_arms(x, op, index, out);
  scope **arms = NEW_ARRAY(g->arena, scope *, count);
  for (int r = 0; r < count; r++) {
    arms[r] = graph_enter(g, false);
    TRY(expand_region(x, &op->regions[r], NULL, out.items));
    graph_leave(g, out.items, out.count);
  }
  node *branch = graph_branch(g, index, arms, count);
  for (int i = 0; i < out.count; i++) out.items[i] = branch->results[i];
  return KILN_OK;
}

kiln_status expand_branch(expander *x, const ir_op *op, const legal *in, legal *out) {
  graph *g = x->graph;
  node *index = in[0].parts[0];
  if (op->code == OP_IF) index = graph_convert(g, graph_unary(g, OP_NOT, index), KILN_I32);
  part_list results = list_parts(g, out, op->num_results);
  TRY(expand_arms(x, op, index, results));
  take_parts(out, op->num_results, results.items);
  return KILN_OK;
}
