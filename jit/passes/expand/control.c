/* Loops and branches. A loop is rotated: its condition becomes carry 0, computed once before it
 * and again at the end of each iteration, so that the whole loop is one scope. */
#include "jit/passes/expand/expand.h"

enum { MAX_UNROLLED_TRIPS = 8, MAX_UNROLLED_NODES = 1024 };

static bool is_invariant(const ir_region *body, int i) {
  return body->yields[i] == &body->arguments[i];
}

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

static node **with_room_for_condition(graph *g, node *const *state, int count) {
  node **extended = NEW_ARRAY(g->arena, node *, 1 + count);
  for (int i = 0; i < count; i++) extended[1 + i] = state[i];
  return extended;
}

kiln_status expand_while(expander *x, const ir_op *op, node *const *in, node **out) {
  graph *g = x->graph;
  const ir_region *condition = &op->regions[0], *body = &op->regions[1];
  int count = op->num_operands;
  node **inits = with_room_for_condition(g, in, count);
  for (int i = 0; i < count; i++) out[i] = in[i];
  TRY(expand_region(x, condition, in, inits));
  if (inits[0]->kind == NODE_SPLAT && !inits[0]->value) return KILN_OK;

  size_t first_node = g->nodes.count;
  scope *loop_body = graph_enter_loop(g, inits, 1 + count);
  node **state = with_room_for_condition(g, in, count);
  for (int i = 0; i < count; i++)
    if (!is_invariant(body, i)) state[1 + i] = loop_body->carries[1 + i];
  TRY(expand_region(x, body, state + 1, state + 1));
  TRY(expand_region(x, condition, state + 1, state));
  graph_leave(g, state, 1 + count);

  int trips = short_trip_count(loop_body, inits);
  if (repays_unrolling(g, first_node, trips)) {
    while (trips--) TRY(expand_region(x, body, out, out));
    return KILN_OK;
  }
  node *loop = graph_loop(g, loop_body, inits);
  for (int i = 0; i < count; i++)
    if (!is_invariant(body, i)) out[i] = loop->results[1 + i];
  return KILN_OK;
}

/* A combiner runs in every lane of a vector at once, so it computes all arms and chooses. */
static kiln_status select_among_arms(expander *x, const ir_op *op, node *index, node **out) {
  graph *g = x->graph;
  node **arm = NEW_ARRAY(g->arena, node *, op->num_results);
  TRY(expand_region(x, &op->regions[op->num_regions - 1], NULL, out));
  for (int r = 0; r < op->num_regions - 1; r++) {
    TRY(expand_region(x, &op->regions[r], NULL, arm));
    node *taken = graph_compare(g, CMP_EQ, index, graph_integer(g, index->type, r));
    for (int i = 0; i < op->num_results; i++)
      out[i] = graph_select(g, graph_broadcast(g, taken, arm[i]->type), arm[i], out[i]);
  }
  return KILN_OK;
}

kiln_status expand_branch(expander *x, const ir_op *op, node *const *in, node **out) {
  graph *g = x->graph;
  int count = op->num_regions;
  node *index =
      op->code == OP_IF ? graph_convert(g, graph_unary(g, OP_NOT, in[0]), KILN_I32) : in[0];
  if (index->kind == NODE_SPLAT)
    return expand_region(x, &op->regions[index->value < count ? index->value : count - 1], NULL,
                         out);
  if (x->in_combiner) return select_among_arms(x, op, index, out);
  scope **arms = NEW_ARRAY(g->arena, scope *, count);
  for (int r = 0; r < count; r++) {
    arms[r] = graph_enter(g, false);
    TRY(expand_region(x, &op->regions[r], NULL, out));
    graph_leave(g, out, op->num_results);
  }
  node *branch = graph_branch(g, index, arms, count);
  for (int i = 0; i < op->num_results; i++) out[i] = branch->results[i];
  return KILN_OK;
}
