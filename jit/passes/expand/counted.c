/* Loops of the compiler's own, for ops that are sequential by nature. */
#include "jit/passes/expand/arithmetic.h"
#include "jit/passes/expand/expander.h"

enum { CONDITION, COUNTER, STATE };

counted_loop begin_counted_loop(graph *g, int64_t trips, node *const *inits, int count) {
  counted_loop l = {trips, count, .inits = NEW_ARRAY(g->arena, node *, STATE + count)};
  l.inits[CONDITION] = graph_splat(g, scalar_type(KILN_BOOL), true);
  l.inits[COUNTER] = graph_splat(g, scalar_type(trips <= INT32_MAX ? KILN_I32 : KILN_I64), 0);
  for (int i = 0; i < count; i++) l.inits[STATE + i] = inits[i];
  node **carries = graph_enter_loop(g, l.inits, STATE + count)->carries;
  l.index = carries[COUNTER];
  l.state = COPY_ARRAY(g->arena, node *, carries, STATE + count) + STATE;
  return l;
}

void end_counted_loop(graph *g, counted_loop *l) {
  scope *body = g->current;
  node **next = l->state - STATE;
  next[COUNTER] = add(g, l->index, 1);
  next[CONDITION] = lt(g, next[COUNTER], l->trips);
  graph_leave(g, next, STATE + l->count);
  node *loop = graph_loop(g, body, l->inits);
  loop->has_effects = false;
  l->state = loop->results + STATE;
}

static void address_slice(kiln_type whole, int dim, int64_t least, int64_t size, axis_map *axes) {
  for (int d = 0; d < whole.rank; d++) axes[d] = axis_from(d);
  axes[dim].shift = 1;
  axes[dim].shift_min = least;
  axes[dim].shift_max = whole.dims[dim] - size;
}

node *slice_at(graph *g, node *n, int dim, node *start, int64_t size) {
  shape slice = shape_of(n->type);
  slice.dims[dim] = size;
  axis_map axes[MAX_DIMS];
  address_slice(n->type, dim, 0, size, axes);
  start = graph_broadcast(g, start, shape_type(&slice, 0));
  return graph_shifted_view(g, n, start->type, axes, &start, 1);
}

node *update_at(graph *g, node *base, int dim, node *start, node *slice) {
  axis_map axes[MAX_DIMS];
  int64_t size = slice->type.dims[dim];
  address_slice(base->type, dim, size == 1 ? -1 : 0, size, axes);
  start = graph_broadcast(g, start, slice->type);
  node *replace = graph_formal(g, base->type.dtype, 1), *result = NULL;
  graph_scatter(g, &(fold){1, &slice, &base, &replace}, axes, &start, 1, &result);
  return result;
}
