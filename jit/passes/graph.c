#include "jit/passes/graph.h"

#include <string.h>

#include "base/hash.h"
#include "base/numbers.h"

/* Leaves room to multiply by an element's size and to add a few indices. */
#define MAX_ELEMENTS (INT64_C(1) << 56)

shape shape_of(kiln_type type) {
  shape s = {.rank = type.rank};
  for (int d = 0; d < type.rank; d++) s.dims[d] = type.dims[d];
  return s;
}

kiln_type shape_type(const shape *s, kiln_dtype dtype) {
  return (kiln_type){dtype, s->rank, s->dims};
}

void graph_init(graph *g, arena *a) {
  *g = (graph){.arena = a};
  g->root = g->current = NEW(a, scope);
}

static int64_t count_elements(graph *g, kiln_type type) {
  int64_t count = 1;
  bool empty = false;
  for (int d = 0; d < type.rank; d++) {
    empty |= type.dims[d] == 0;
    if (__builtin_mul_overflow(count, max64(type.dims[d], 1), &count) || count > MAX_ELEMENTS) {
      g->too_large = true;
      return 0;
    }
  }
  return empty ? 0 : count;
}

static node *append(graph *g, const node *description, scope *home) {
  node *n = COPY_ARRAY(g->arena, node, description, 1);
  n->type.dims = COPY_ARRAY(g->arena, int64_t, n->type.dims, n->type.rank);
  n->operands = COPY_ARRAY(g->arena, node *, n->operands, n->num_operands);
  n->axes = COPY_ARRAY(g->arena, axis_map, n->axes, n->num_axes);
  n->id = (uint32_t)g->nodes.count;
  n->scope = home;
  n->elements = count_elements(g, n->type);
  n->in_combiner = n->kind == NODE_FORMAL;
  /* A fold binds the formals of its combiner. */
  if (n->kind != NODE_REDUCE && n->kind != NODE_SCAN && n->kind != NODE_SCATTER)
    for (int i = 0; i < n->num_operands; i++) n->in_combiner |= n->operands[i]->in_combiner;
  VEC_PUSH(g->arena, &g->nodes, n);
  return n;
}

node *graph_add(graph *g, const node *description) {
  return append(g, description, g->current);
}

/* Work leaves loops that it does not depend on, but never an arm, which may not run. */
static scope *outermost_scope(const graph *g, const node *n) {
  if (!n->num_operands) return g->root;
  int needed = 0;
  for (int i = 0; i < n->num_operands; i++)
    needed = (int)max64(needed, n->operands[i]->scope->depth);
  scope *home = g->current;
  while (home->is_loop && home->depth > needed) home = home->parent;
  return home;
}

static bool same_bytes(const void *a, const void *b, size_t size) {
  return !size || a == b || !memcmp(a, b, size);
}

static bool same_node(const void *entry, const void *key) {
  const node *a = entry, *b = key;
  return a->kind == b->kind && a->scope == b->scope && a->value == b->value &&
         a->any_order == b->any_order && type_equal(a->type, b->type) &&
         a->num_operands == b->num_operands && a->num_axes == b->num_axes &&
         same_bytes(a->operands, b->operands, a->num_operands * sizeof(node *)) &&
         same_bytes(a->axes, b->axes, a->num_axes * sizeof(axis_map)) &&
         same_bytes(&a->op, &b->op, sizeof a->op) &&
         same_bytes(a->data, b->data, a->data ? type_bytes(a->type) : 0);
}

static uint64_t hash_node(const node *n) {
  uint64_t hash = hash_mix(hash_mix(n->kind, n->op.code), (uint64_t)n->value);
  hash = hash_mix(hash_mix(hash, n->type.dtype), (uintptr_t)n->scope);
  for (int d = 0; d < n->type.rank; d++) hash = hash_mix(hash, (uint64_t)n->type.dims[d]);
  for (int i = 0; i < n->num_operands; i++) hash = hash_mix(hash, n->operands[i]->id);
  if (n->num_axes) hash = hash_mix(hash, hash_bytes(n->axes, n->num_axes * sizeof(axis_map)));
  if (n->data) hash = hash_mix(hash, hash_bytes(n->data, type_bytes(n->type)));
  return hash;
}

node *graph_intern(graph *g, const node *description) {
  node key = *description;
  if (!count_elements(g, key.type)) key = (node){.kind = NODE_SPLAT, .type = key.type};
  key.scope = outermost_scope(g, &key);
  uint64_t hash = hash_node(&key);
  node *n = table_find(&g->interned, hash, same_node, &key);
  if (n) return n;
  n = append(g, &key, key.scope);
  table_add(g->arena, &g->interned, hash, n);
  return n;
}

static node *add_result(graph *g, node *n, kiln_type type, int number) {
  node result = {
      .kind = NODE_RESULT, .type = type, .value = number, .num_operands = 1, .operands = &n};
  return append(g, &result, n->scope);
}

void graph_add_results(graph *g, node *n, node *const *like, int count) {
  bool is_control = n->kind == NODE_LOOP || n->kind == NODE_BRANCH;
  n->num_results = count;
  n->results = NEW_ARRAY(g->arena, node *, count);
  for (int i = 0; i < count; i++) {
    kiln_type type = is_control ? like[i]->type : with_dtype(n->type, like[i]->type.dtype);
    n->results[i] = i || is_control ? add_result(g, n, type, i) : n;
  }
}

node *graph_splat(graph *g, kiln_type type, scalar value) {
  return graph_intern(g, &(node){.kind = NODE_SPLAT, .type = type, .value = (int64_t)value});
}

node *graph_integer(graph *g, kiln_type type, int64_t value) {
  return graph_splat(g, type, scalar_from_int(type.dtype, value));
}

node *graph_constant(graph *g, kiln_type type, const void *data) {
  size_t size = type_bytes(type), element = kiln_dtype_size(type.dtype);
  if (!size) return graph_splat(g, type, 0);
  if (same_bytes(data, (const char *)data + element, size - element))
    return graph_splat(g, type, scalar_load(type.dtype, data, 0));
  return graph_intern(g, &(node){.kind = NODE_CONSTANT, .type = type, .data = data});
}

node *graph_opaque(graph *g, kiln_type type, const void *data) {
  return graph_intern(g, &(node){.kind = NODE_OPAQUE, .type = type, .data = data});
}

node *graph_iota(graph *g, kiln_type type, int64_t dim) {
  if (type.dims[dim] == 1) return graph_splat(g, type, 0);
  return graph_intern(g, &(node){.kind = NODE_IOTA, .type = type, .value = dim});
}

node *graph_formal(graph *g, kiln_dtype dtype, int position) {
  return graph_intern(g, &(node){.kind = NODE_FORMAL, .type = {.dtype = dtype}, .value = position});
}

node *graph_copy(graph *g, node *source) {
  return graph_add(
      g, &(node){.kind = NODE_COPY, .type = source->type, .num_operands = 1, .operands = &source});
}

scope *graph_enter(graph *g, bool is_loop) {
  scope *s = NEW(g->arena, scope);
  *s = (scope){.parent = g->current, .depth = g->current->depth + 1, .is_loop = is_loop};
  return g->current = s;
}

static node **copy_each(graph *g, node *const *sources, int count) {
  node **copies = NEW_ARRAY(g->arena, node *, count);
  for (int i = 0; i < count; i++) copies[i] = graph_copy(g, sources[i]);
  return copies;
}

void graph_leave(graph *g, node *const *yields, int count) {
  g->current->yields = copy_each(g, yields, count);
  g->current->num_yields = count;
  g->current = g->current->parent;
}

scope *graph_enter_loop(graph *g, node *const *inits, int count) {
  scope *body = graph_enter(g, true);
  body->carries = NEW_ARRAY(g->arena, node *, count);
  for (int i = 0; i < count; i++)
    body->carries[i] =
        graph_add(g, &(node){.kind = NODE_CARRY, .type = inits[i]->type, .value = i});
  return body;
}

static node *add_control(graph *g, node description, scope *const *scopes, int count) {
  description.type = scalar_type(KILN_BOOL);
  node *n = graph_add(g, &description);
  n->scopes = COPY_ARRAY(g->arena, scope *, scopes, count);
  n->num_scopes = count;
  for (int i = 0; i < count; i++) scopes[i]->owner = n;
  graph_add_results(g, n, scopes[0]->yields, scopes[0]->num_yields);
  return n;
}

node *graph_loop(graph *g, scope *body, node *const *inits) {
  node **state = copy_each(g, inits, body->num_yields);
  node loop = {
      .kind = NODE_LOOP, .has_effects = true, .num_operands = body->num_yields, .operands = state};
  return add_control(g, loop, &body, 1);
}

node *graph_branch(graph *g, node *index, scope *const *arms, int count) {
  node *selector = graph_copy(g, index);
  return add_control(g, (node){.kind = NODE_BRANCH, .num_operands = 1, .operands = &selector}, arms,
                     count);
}

node *graph_extern(graph *g, const extern_call *call) {
  node *n = graph_add(g, &(node){.kind = NODE_EXTERN,
                                 .type = scalar_type(KILN_BOOL),
                                 .value = call->number,
                                 .has_effects = call->has_effects,
                                 .num_operands = call->num_operands,
                                 .operands = copy_each(g, call->operands, call->num_operands)});
  n->num_results = call->num_results;
  n->results = NEW_ARRAY(g->arena, node *, call->num_results);
  for (int i = 0; i < call->num_results; i++)
    n->results[i] = add_result(g, n, call->result_types[i], i);
  return n;
}
