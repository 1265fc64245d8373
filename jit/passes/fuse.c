/* Two sweeps. Going backward, a node fuses into its readers if they amount to one use of each of
 * its elements, so no work is repeated. Going forward, a node that this left stored is fused after
 * all if recomputing it is cheaper than a trip through memory. Both are linear. */
#include "jit/passes/fuse.h"

#include <assert.h>

#include "base/hash.h"
#include "base/numbers.h"
#include "jit/passes/cost.h"

enum {
  MAX_UNROLLED_FOLD = 4,
  MAX_FUSED_COST = 320, /* in one root; LLVM is not linear in the size of a block */
  FEW_REPEATS = 4,      /* the emitter unrolls such a dimension, and so shares the work again */
  LARGE_ELEMENTS = 65536,
  CHEAP_OPS = 3,
  SINGLE_OPS = 8, /* that are cheaper one element at a time than a pass in vectors is */
  MANY_MOVES = 1024,
  DIVISION_COST = 16, /* of indices, which a reshape may need */
  COSTLY = 1 << 20,
};

/* How a node's elements are read. */
typedef struct use {
  node *root;      /* the stored node whose loops read them; NULL if nothing does */
  uint64_t path;   /* stands for the map from the root's index to the node's */
  int64_t repeats; /* how often each is read */
  bool several;    /* by more than one root or path */
  bool hot;        /* over and over, by a loop or the inside of a fold */
  bool as_shift;
  bool singly; /* by a scatter that cannot take them in vectors */
} use;

/* What recomputing a node takes. */
typedef struct price {
  int ops;
  double bytes; /* read for each element */
} price;

typedef struct fuser {
  graph *graph;
  use *uses; /* these three go by node id */
  int *fused_costs;
  price *prices;
} fuser;

typedef struct marker {
  arena *arena;
  VEC(node *) pending;
} marker;

static void mark(marker *m, node *n) {
  n->users++;
  if (!n->live) VEC_PUSH(m->arena, &m->pending, n);
  n->live = true;
}

/* Each part of a loop's state and each result of a branch lives or dies alone. */
static void mark_part(marker *m, node *control, int64_t part) {
  for (int s = 0; s < control->num_scopes; s++) mark(m, control->scopes[s]->yields[part]);
  if (control->kind == NODE_LOOP) mark(m, control->operands[part]);
}

/* A scope that was built and then abandoned has no owner. */
static bool is_reachable(const scope *s) {
  return !s->parent || (s->owner && is_reachable(s->parent));
}

/* An effect needs the loops and branches around it, though perhaps none of their results. */
static void mark_effects(marker *m, const graph *g) {
  for (size_t id = 0; id < g->nodes.count; id++) {
    node *n = g->nodes.items[id];
    if (!n->has_effects || !is_reachable(n->scope)) continue;
    for (; n && !n->live; n = n->scope->owner) mark(m, n);
  }
}

static void mark_live(graph *g) {
  marker m = {.arena = g->arena};
  mark_effects(&m, g);
  for (int i = 0; i < g->root->num_yields; i++) mark(&m, g->root->yields[i]);
  while (m.pending.count) {
    node *n = m.pending.items[--m.pending.count];
    if (n->kind == NODE_RESULT) mark_part(&m, n->operands[0], n->value);
    if (n->kind == NODE_CARRY) mark_part(&m, n->scope->owner, n->value);
    if (n->kind == NODE_LOOP)
      mark_part(&m, n, 0);
    else
      for (int i = 0; i < n->num_operands; i++) mark(&m, n->operands[i]);
  }
}

bool is_unrolled(const node *n) {
  return n->kind == NODE_REDUCE && n->num_results == 1 &&
         n->operands[0]->elements / n->elements <= MAX_UNROLLED_FOLD;
}

node *without_reshapes(node *n) {
  while (keeps_order(n) && !n->stored) n = n->operands[0];
  return n;
}

static bool is_given(const node *n) {
  return n->kind == NODE_ARGUMENT || n->data || n->kind == NODE_CARRY || n->kind == NODE_RESULT;
}

static bool repeats_work(const node *n, const use *u) {
  assert(u->root);
  bool shared_again = u->repeats <= FEW_REPEATS && n->elements >= LARGE_ELEMENTS;
  return u->several || u->root->scope != n->scope || (u->repeats > 1 && !shared_again);
}

/* Whether the last dimension of what a view or a scatter moves is spread about by indices. */
static bool moves_singly(const node *n, const node *moved) {
  int last = moved->type.rank - 1;
  while (last > 0 && moved->type.dims[last] == 1) last--;
  for (int d = 0; d < n->num_axes; d++)
    if (n->axes[d].scales[0] && n->axes[d].dims[0] == last) return false;
  return moved->elements >= MANY_MOVES;
}

static bool must_store(const fuser *f, const node *n) {
  const use *u = &f->uses[n->id];
  if (n->in_combiner) return false;
  bool root_is_full = u->root && f->fused_costs[u->root->id] >= MAX_FUSED_COST;
  switch (n->kind) {
  case NODE_SPLAT:
  case NODE_IOTA:
  case NODE_FORMAL: return false;
  case NODE_RESHAPE:
  case NODE_VIEW:
    /* Views are free, except for lookups that each user would chase again, or make one by one. */
    if (n->num_operands > 1 && u->several && (u->as_shift || moves_singly(n, n))) return true;
    return root_is_full && !is_given(n->operands[0]) && !keeps_order(n);
  case NODE_MAP: return root_is_full || repeats_work(n, u) || u->singly;
  case NODE_PAD: return root_is_full || repeats_work(n, u);
  case NODE_REDUCE: return !is_unrolled(n) || root_is_full || repeats_work(n, u);
  case NODE_CONCAT: /* stored piece by piece, with each piece's producers fused */
  case NODE_ARGUMENT:
  case NODE_CARRY:
  case NODE_CONSTANT:
  case NODE_OPAQUE:
  case NODE_COPY:
  case NODE_SCAN:
  case NODE_SCATTER:
  case NODE_ARGSORT:
  case NODE_FOURIER:
  case NODE_LOOP:
  case NODE_BRANCH:
  case NODE_EXTERN:
  case NODE_RESULT: break;
  }
  return true;
}

/* How often a view reads each element that it reaches. */
static int64_t view_repeats(const node *view) {
  const node *source = view->operands[0];
  int64_t reached = 1;
  for (int d = 0; d < view->num_axes; d++) {
    const axis_map *axis = &view->axes[d];
    int64_t places = 1;
    for (int t = 0; t < 2; t++)
      if (axis->scales[t]) places *= view->type.dims[axis->dims[t]];
    bool anywhere = axis->shift || places > source->type.dims[d];
    reached *= anywhere ? source->type.dims[d] : places;
  }
  return max64(1, view->elements / reached);
}

static int64_t operand_repeats(const node *n, int i) {
  if (n->kind == NODE_VIEW) return i ? 1 : view_repeats(n);
  bool is_scalar_part = n->operands[i]->elements == 1 && n->kind != NODE_CONCAT;
  if (!is_scalar_part) return 1;
  return n->results ? fold_of(n).inputs[0]->elements : n->elements;
}

static use use_of_operand(const node *n, use u, int i) {
  bool same_index = n->kind == NODE_MAP || n->kind == NODE_COPY || keeps_order(n) ||
                    (n->kind == NODE_VIEW && i) || (n->stored && n->results);
  if (!same_index) u.path = hash_mix(u.path, hash_mix(n->id, (uint64_t)i));
  u.repeats = min64(u.repeats * min64(operand_repeats(n, i), COSTLY), COSTLY);
  u.hot |= u.root->kind == NODE_REDUCE && u.repeats > FEW_REPEATS;
  u.as_shift |= n->kind == NODE_VIEW && i;
  u.singly |= n->kind == NODE_SCATTER && moves_singly(n, fold_of(n).inputs[0]);
  return u;
}

static void add_use(use *known, use u) {
  if (!known->root) {
    *known = u;
    return;
  }
  known->several |= u.several || u.root != known->root || u.path != known->path;
  known->repeats = max64(known->repeats, u.repeats);
  known->hot |= u.hot;
  known->as_shift |= u.as_shift;
  known->singly |= u.singly;
}

static bool is_in_inner_loop(const node *reader, const node *n) {
  for (const scope *s = reader->scope; s && s != n->scope; s = s->parent)
    if (s->is_loop) return true;
  return false;
}

/* Of the node alone. */
static int node_cost(const node *n) {
  if (n->kind == NODE_MAP) return op_cost(&n->op);
  if (n->kind == NODE_CONCAT || n->kind == NODE_VIEW) return n->num_operands - 1;
  return n->kind == NODE_RESHAPE || !n->num_operands ? 0 : CHEAP_OPS + 1;
}

static void fuse_single_uses(fuser *f, node *n) {
  n->stored = must_store(f, n);
  use u = n->stored ? (use){.root = n, .repeats = 1} : f->uses[n->id];
  if (!u.root) return;
  f->fused_costs[u.root->id] +=
      n->kind == NODE_RESHAPE ? DIVISION_COST : (int)max64(node_cost(n), n->num_operands > 0);
  if (n->scopes || n->kind == NODE_EXTERN || n->kind == NODE_RESULT) return;
  for (int i = 0; i < n->num_operands; i++) {
    use next = use_of_operand(n, u, i);
    next.hot |= is_in_inner_loop(u.root, n->operands[i]);
    add_use(&f->uses[n->operands[i]->id], next);
  }
}

static price price_of(const fuser *f, const node *n) {
  price total = {.ops = node_cost(n)};
  for (int i = 0; i < n->num_operands; i++) {
    const node *operand = n->operands[i];
    price part = operand->stored ? (price){0, (double)kiln_dtype_size(operand->type.dtype)}
                                 : f->prices[operand->id];
    if (i && operand == n->operands[0] && n->kind == NODE_MAP) continue;
    total.ops = (int)min64(total.ops + part.ops, COSTLY);
    total.bytes += part.bytes * (double)min64(operand->elements, n->elements) / (double)n->elements;
  }
  return total;
}

static void fuse_if_cheap(fuser *f, node *n) {
  if (!n->elements) return;
  price p = f->prices[n->id] = price_of(f, n);
  bool is_optional = n->kind == NODE_MAP || n->kind == NODE_CONCAT;
  if (is_optional && !f->uses[n->id].hot && p.ops <= CHEAP_OPS &&
      p.bytes <= 1.5 * (double)kiln_dtype_size(n->type.dtype))
    n->stored = false;
  const use *u = &f->uses[n->id];
  if (n->kind == NODE_MAP && u->singly && !repeats_work(n, u) && p.ops <= SINGLE_OPS)
    n->stored = false;
}

typedef struct read_walk {
  uint32_t aligned_stamp; /* the stamp above it marks a visit that was not aligned */
  read_visitor *visit;
  void *state;
} read_walk;

static void walk_operands(const read_walk *w, node *n, bool aligned) {
  aligned &= n->kind == NODE_MAP || n->kind == NODE_COPY || keeps_order(n);
  uint32_t stamp = w->aligned_stamp + !aligned;
  for (int i = 0; i < n->num_operands; i++) {
    node *operand = n->operands[i];
    if (!operand->live || operand->visit >= stamp) continue;
    operand->visit = stamp;
    if (operand->stored)
      w->visit(w->state, operand, aligned);
    else
      walk_operands(w, operand, aligned);
  }
}

void visit_reads(graph *g, node *root, read_visitor *visit, void *state) {
  g->visits += 2;
  walk_operands(&(read_walk){g->visits, visit, state}, root, true);
}

typedef struct search {
  const node *wanted;
  bool found;
} search;

static void note_match(void *state, node *read, bool aligned) {
  (void)aligned;
  search *s = state;
  s->found |= read == s->wanted;
}

/* Storing an update that reads the base lets the scatter work in place, where it would otherwise
 * copy the whole base first. */
static void detach_updates_from_bases(graph *g, node *scatter) {
  for (int b = 0; b < scatter->num_results; b++) {
    const node *base = without_reshapes(scatter->operands[b]->operands[0]);
    for (int i = scatter->num_results; i < scatter->num_operands; i++) {
      node *operand = scatter->operands[i];
      if (operand->stored || operand->in_combiner || base->data) continue;
      search s = {base, false};
      visit_reads(g, operand, note_match, &s);
      operand->stored = s.found;
    }
  }
}

/* A result that no loop carries is written as soon as it is known, next to its producers. */
static bool is_early_yield(const node *yield) {
  return !yield->scope->is_loop && yield->operands[0]->scope == yield->scope;
}

static void schedule(graph *g) {
  typedef VEC(node *) node_list;
  node_list *followers = NEW_ARRAY(g->arena, node_list, g->nodes.count);
  bool *placed = NEW_ARRAY(g->arena, bool, g->nodes.count);
  for (size_t id = 0; id < g->nodes.count; id++) {
    node *n = g->nodes.items[id];
    const scope *s = n->scope;
    bool is_yield =
        s->num_yields && id >= s->yields[0]->id && id <= s->yields[s->num_yields - 1]->id;
    placed[id] = n->live && is_yield && is_early_yield(n);
    if (placed[id]) VEC_PUSH(g->arena, &followers[n->operands[0]->id], n);
  }
  for (size_t id = 0; id < g->nodes.count; id++) {
    node *n = g->nodes.items[id];
    if (n->stored && !is_given(n) && !placed[id]) VEC_PUSH(g->arena, &n->scope->stored, n);
    for (size_t i = 0; i < followers[id].count; i++)
      VEC_PUSH(g->arena, &n->scope->stored, followers[id].items[i]);
  }
}

void fuse(graph *g) {
  size_t count = g->nodes.count;
  fuser f = {g, NEW_ARRAY(g->arena, use, count), NEW_ARRAY(g->arena, int, count),
             NEW_ARRAY(g->arena, price, count)};
  mark_live(g);
  for (size_t id = count; id--;)
    if (g->nodes.items[id]->live) fuse_single_uses(&f, g->nodes.items[id]);
  for (size_t id = 0; id < count; id++) {
    node *n = g->nodes.items[id];
    if (n->live) fuse_if_cheap(&f, n);
    if (n->live && n->kind == NODE_SCATTER) detach_updates_from_bases(g, n);
  }
  schedule(g);
}
