/* All sharing of storage is the elision of copies. The graph copies wherever a value is about to
 * be overwritten (a scatter's base, a loop's initial state) or must land in a given place (a
 * yield). The first kind goes if nothing needs the source afterwards. The second goes if the source
 * can be computed in that place to begin with.
 *
 * A donated argument relates to its result as a carry does to its yield. */
#include "jit/passes/buffers.h"

#include <assert.h>

#include "base/hash.h"
#include "base/numbers.h"
#include "jit/passes/fuse.h"

/* Times count within one scope. The node at position p reads at time 2p + 1, or at 2p if its reads
 * are aligned, in which case it may write where it reads. */
typedef struct lifetime {
  int64_t start;     /* 2p; positions count from 1 */
  int64_t last_read; /* in the node's own scope, by whatever runs there */
  bool yielded;
} lifetime;

typedef struct assigner {
  graph *graph;
  buffer_set *set;
  lifetime *lives;         /* by node id */
  VEC(int64_t) busy_until; /* by buffer id: the last read of what it holds in the current scope */
  const node *reader;
} assigner;

buffer *add_buffer(buffer_set *set, kiln_dtype dtype, int64_t elements, plan_slot slot) {
  buffer *b = NEW(set->arena, buffer);
  *b = (buffer){.id = (uint32_t)set->all.count, .dtype = dtype, .elements = elements, .slot = slot};
  VEC_PUSH(set->arena, &set->all, b);
  return b;
}

static bool same_literal(const void *entry, const void *key) {
  const buffer *a = entry, *b = key;
  return a->dtype == b->dtype &&
         scalar_load(a->dtype, a->data, 0) == scalar_load(b->dtype, b->data, 0);
}

buffer *literal_buffer(buffer_set *set, kiln_dtype dtype, scalar value) {
  uint64_t hash = hash_mix(dtype, value);
  buffer key = {.dtype = dtype, .data = &value};
  buffer *b = table_find(&set->literals, hash, same_literal, &key);
  if (b) return b;
  b = add_buffer(set, dtype, 1, (plan_slot){.space = SPACE_CONSTANT});
  b->data = COPY_ARRAY(set->arena, scalar, &value, 1);
  table_add(set->arena, &set->literals, hash, b);
  return b;
}

static buffer *buffer_like(assigner *a, const node *n, plan_space space, int index) {
  VEC_PUSH(a->set->arena, &a->busy_until, 0);
  return add_buffer(a->set, n->type.dtype, n->elements, (plan_slot){space, (uint32_t)index, 0});
}

static buffer *temporary_for(assigner *a, const node *n, const node *writer) {
  buffer *b = buffer_like(a, n, SPACE_TEMPORARY, 0);
  b->first_writer = writer;
  return b;
}

static buffer *resolved(buffer *b) {
  while (b && b->merged_into) b = b->merged_into;
  return b;
}

/* A read from an inner scope happens when the loop or branch around it runs. */
static void note_read(void *state, node *read, bool aligned) {
  assigner *a = state;
  const node *reader = a->reader;
  for (; reader->scope != read->scope; reader = reader->scope->owner) aligned = false;
  lifetime *life = &a->lives[read->id];
  life->last_read = max64(life->last_read, a->lives[reader->id].start + !aligned);
}

static void find_lifetimes(assigner *a, const scope *s) {
  for (size_t i = 0; i < s->stored.count; i++) {
    node *n = s->stored.items[i];
    a->lives[n->id].start = 2 * (int64_t)(i + 1);
    a->reader = n;
    visit_reads(a->graph, n, note_read, a);
    for (int inner = 0; inner < n->num_scopes; inner++) find_lifetimes(a, n->scopes[inner]);
  }
  for (int i = 0; i < s->num_yields; i++) {
    const node *source = without_reshapes(s->yields[i]->operands[0]);
    a->lives[source->id].yielded |= s->yields[i]->live && source->scope == s;
  }
}

static void place(assigner *a, node *n, buffer *b) {
  assert(b->id < a->busy_until.count && a->busy_until.items);
  n->buffer = b;
  a->busy_until.items[b->id] = max64(a->busy_until.items[b->id], a->lives[n->id].last_read);
}

/* The stored node that a copy only repeats, if that belongs to the copy's scope. */
static const node *local_source(const node *copy) {
  const node *source = without_reshapes(copy->operands[0]);
  return source->stored && source->scope == copy->scope ? source : NULL;
}

static void assign_overwritten_copy(assigner *a, node *copy) {
  const node *source = local_source(copy);
  copy->elided = source && source->buffer->slot.space != SPACE_CONSTANT &&
                 source->buffer->slot.space != SPACE_ARGUMENT && !a->lives[source->id].yielded &&
                 a->lives[source->id].last_read <= a->lives[copy->id].start;
  place(a, copy, copy->elided ? source->buffer : temporary_for(a, copy, copy));
}

/* A source in an outer scope already lives until the loop or branch around the copy has ended. */
static void assign_read_copy(assigner *a, node *copy) {
  const node *source = without_reshapes(copy->operands[0]);
  copy->elided = source->stored;
  if (source->stored && source->scope != copy->scope)
    copy->buffer = source->buffer;
  else
    place(a, copy, source->stored ? source->buffer : temporary_for(a, copy, copy));
}

static bool is_free_for(const assigner *a, const buffer *destination, const node *writer) {
  return a->busy_until.items[destination->id] <= a->lives[writer->id].start;
}

static void assign_yield(assigner *a, node *yield, buffer *destination) {
  const node *source = local_source(yield);
  buffer *held = source ? source->buffer : NULL;
  if (held && held != destination && held->first_writer &&
      is_free_for(a, destination, held->first_writer)) {
    held->first_writer = NULL;
    held->merged_into = destination;
  }
  yield->elided = held && (held == destination || held->merged_into == destination);
  yield->buffer = destination;
  if (yield->elided || is_free_for(a, destination, yield)) return;
  yield->buffer = temporary_for(a, yield, NULL);
  yield->moves_to = destination;
}

static void assign_scope(assigner *a, const scope *s, buffer **destinations);

/* An inner scope has its own clock, and sees its destinations as places that it cannot give away.
 */
static void assign_inner_scopes(assigner *a, node *n) {
  buffer **inner = NEW_ARRAY(a->set->arena, buffer *, n->num_results);
  for (int i = 0; i < n->num_results; i++) {
    if (!n->scopes[0]->yields[i]->live) continue;
    buffer *outer =
        n->kind == NODE_LOOP ? n->operands[i]->buffer : temporary_for(a, n->results[i], n);
    place(a, n->results[i], outer);
    inner[i] = temporary_for(a, n->results[i], NULL);
    inner[i]->merged_into = outer;
    if (n->kind == NODE_LOOP) place(a, n->scopes[0]->carries[i], inner[i]);
  }
  for (int s = 0; s < n->num_scopes; s++) assign_scope(a, n->scopes[s], inner);
}

static void assign_node(assigner *a, node *n) {
  bool overwrites = n->kind == NODE_SCATTER || n->kind == NODE_LOOP;
  for (int i = 0; i < n->num_operands; i++)
    if (n->operands[i]->live && n->operands[i]->kind == NODE_COPY)
      (overwrites ? assign_overwritten_copy : assign_read_copy)(a, n->operands[i]);
  if (n->scopes) {
    assign_inner_scopes(a, n);
    return;
  }
  if (!n->num_results && n->kind != NODE_EXTERN) place(a, n, temporary_for(a, n, n));
  for (int i = 0; i < n->num_results; i++)
    place(a, n->results[i],
          n->kind == NODE_SCATTER ? n->operands[i]->buffer : temporary_for(a, n->results[i], n));
}

static void assign_scope(assigner *a, const scope *s, buffer **destinations) {
  for (size_t i = 0; i < s->stored.count; i++)
    if (s->stored.items[i]->kind != NODE_COPY) assign_node(a, s->stored.items[i]);
  for (int i = 0; i < s->num_yields; i++)
    if (s->yields[i]->live) assign_yield(a, s->yields[i], destinations[i]);
}

void assign_buffers(graph *g, const int32_t *donations, buffer_set *set) {
  assigner a = {.graph = g, .set = set, .lives = NEW_ARRAY(g->arena, lifetime, g->nodes.count)};
  find_lifetimes(&a, g->root);
  buffer **results = NEW_ARRAY(g->arena, buffer *, g->root->num_yields);
  for (int i = 0; i < g->root->num_yields; i++)
    results[i] = buffer_like(&a, g->root->yields[i], SPACE_RESULT, i);
  for (int i = 0; i < g->num_arguments; i++) {
    bool donated = donations && donations[i] >= 0;
    node *argument = g->arguments[i];
    place(&a, argument,
          donated ? results[donations[i]] : buffer_like(&a, argument, SPACE_ARGUMENT, i));
  }
  for (size_t id = 0; id < g->nodes.count; id++) {
    node *n = g->nodes.items[id];
    if (!n->live || !n->data) continue;
    place(&a, n, buffer_like(&a, n, SPACE_CONSTANT, 0));
    n->buffer->data = n->data;
  }
  assign_scope(&a, g->root, results);
  for (size_t id = 0; id < g->nodes.count; id++) {
    node *n = g->nodes.items[id];
    n->buffer = resolved(n->buffer);
    n->moves_to = resolved(n->moves_to);
  }
}
