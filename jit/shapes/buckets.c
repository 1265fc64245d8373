/* Which dimensions of the arguments a bucket covers, read from the prologue that JAX writes: it
 * takes sizes, asserts that some are equal, and passes them to arguments named for the variables.
 */
#include <string.h>

#include "base/numbers.h"
#include "jit/shapes/shapes.h"

/* A set of dimensions that are equal, as a tree. */
typedef struct dimension {
  struct dimension *parent;
  bool is_bucketed;
} dimension;

typedef struct prologue {
  arena arena;
  const ir_function *entry;
  const kiln_bucket *buckets;
  size_t num_buckets;
  int64_t *const *dims;
  /* By a value's id: */
  dimension **of_argument; /* its dimensions, if it is an argument */
  dimension **size_of;     /* the one whose size it is */
  const ir_op **equality;  /* the comparison for equality that gives it */
  bool *is_found;          /* by bucket */
} prologue;

static dimension *root_of(dimension *d) {
  while (d->parent) {
    if (d->parent->parent) d->parent = d->parent->parent;
    d = d->parent;
  }
  return d;
}

static void join(dimension *root, dimension *other_root) {
  if (root == other_root) return;
  root->parent = other_root;
  other_root->is_bucketed |= root->is_bucketed;
}

static void read_assertion(prologue *p, const ir_op *op) {
  if (strcmp(op->custom_call.target, "shape_assertion") != 0 || !op->num_operands) return;
  const ir_op *compare = p->equality[op->operands[0]->id];
  if (!compare) return;
  dimension *a = p->size_of[compare->operands[0]->id], *b = p->size_of[compare->operands[1]->id];
  if (a && b) join(root_of(a), root_of(b));
}

static void read_call(prologue *p, const ir_op *op) {
  for (int i = 0; i < op->num_operands; i++) {
    const char *name = op->callee->global_constants[i];
    dimension *d = p->size_of[op->operands[i]->id];
    for (size_t k = 0; name && d && k < p->num_buckets; k++)
      if (p->buckets[k].name && strcmp(p->buckets[k].name, name) == 0)
        p->is_found[k] = root_of(d)->is_bucketed = true;
  }
}

static void read_op(prologue *p, const ir_op *op) {
  switch (op->code) {
  case OP_GET_DIMENSION_SIZE: {
    dimension *dims = p->of_argument[op->operands[0]->id];
    if (dims) p->size_of[op->results->id] = &dims[op->dim];
    break;
  }
  case OP_CONVERT: p->size_of[op->results->id] = p->size_of[op->operands[0]->id]; break;
  case OP_COMPARE:
    if (op->scalar.direction == CMP_EQ) p->equality[op->results->id] = op;
    break;
  case OP_CUSTOM_CALL: read_assertion(p, op); break;
  case OP_CALL: read_call(p, op); break;
  default: break;
  }
}

static kiln_status mark_by_position(prologue *p, const kiln_bucket *bucket, kiln_error *err) {
  const ir_region *body = &p->entry->body;
  if (bucket->argument >= (size_t)body->num_arguments)
    return FAIL(err, KILN_INVALID_ARGUMENT, "a bucket is for argument %zu, but @%s has %d",
                bucket->argument, p->entry->name, body->num_arguments);
  const ir_value *argument = &body->arguments[bucket->argument];
  int d = bucket->dimension;
  if (d < 0 || d >= argument->type.rank || argument->type.dims[d] != KILN_DYNAMIC)
    return FAIL(err, KILN_INVALID_ARGUMENT,
                "a bucket is for dimension %d of argument %zu, but that is no `?` of %s", d,
                bucket->argument, type_name(argument->type).text);
  root_of(&p->of_argument[argument->id][d])->is_bucketed = true;
  return KILN_OK;
}

static kiln_status round_dimensions(void *state, kiln_error *err) {
  prologue *p = state;
  const ir_region *body = &p->entry->body;
  p->of_argument = NEW_ARRAY(&p->arena, dimension *, p->entry->num_values);
  p->size_of = NEW_ARRAY(&p->arena, dimension *, p->entry->num_values);
  p->equality = NEW_ARRAY(&p->arena, const ir_op *, p->entry->num_values);
  p->is_found = NEW_ARRAY(&p->arena, bool, p->num_buckets);
  for (const ir_value *a = body->arguments; a < body->arguments + body->num_arguments; a++)
    p->of_argument[a->id] = NEW_ARRAY(&p->arena, dimension, a->type.rank);
  for (int i = 0; i < body->num_ops; i++) read_op(p, body->ops[i]);

  for (size_t k = 0; k < p->num_buckets; k++)
    if (!p->buckets[k].name)
      TRY(mark_by_position(p, &p->buckets[k], err));
    else if (!p->is_found[k])
      return FAIL(err, KILN_NOT_FOUND,
                  "no dimension of @%s's arguments is called \"%.80s\"; a bucket can also be given "
                  "by argument and dimension",
                  p->entry->name, p->buckets[k].name);

  for (int i = 0; i < body->num_arguments; i++) {
    const ir_value *a = &body->arguments[i];
    for (int d = 0; d < a->type.rank; d++)
      if (a->type.dims[d] == KILN_DYNAMIC && p->dims[i][d] &&
          root_of(&p->of_argument[a->id][d])->is_bucketed)
        p->dims[i][d] = ceil_pow2(p->dims[i][d]);
  }
  return KILN_OK;
}

kiln_status ir_round_to_buckets(const ir_function *entry, const kiln_bucket *buckets, size_t count,
                                int64_t *const *dims, kiln_error *err) {
  prologue p = {.entry = entry, .buckets = buckets, .num_buckets = count, .dims = dims};
  kiln_status status = arena_run(&p.arena, round_dimensions, &p, err);
  arena_free(&p.arena);
  return status;
}
