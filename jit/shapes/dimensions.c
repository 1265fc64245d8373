/* What the arguments' dimensions are called and which of them a bucket covers, read from the
 * prologue that JAX writes: it takes sizes, asserts that some are equal, and passes them to
 * arguments named for the variables. */
#include <string.h>

#include "base/numbers.h"
#include "jit/shapes/shapes.h"

/* A set of dimensions that are equal, as a tree. */
typedef struct dimension {
  struct dimension *parent;
  const char *name; /* these two hold at the root */
  bool is_bucketed;
} dimension;

typedef struct prologue {
  arena arena;
  const ir_function *entry;
  /* By a value's id: */
  dimension **of_argument; /* its dimensions, if it is an argument */
  dimension **size_of;     /* the one whose size it is */
  const ir_op **equality;  /* the comparison for equality that gives it */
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
  if (!other_root->name) other_root->name = root->name;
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
    if (name && d) root_of(d)->name = name;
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

static void read_prologue(prologue *p) {
  const ir_region *body = &p->entry->body;
  p->of_argument = NEW_ARRAY(&p->arena, dimension *, p->entry->num_values);
  p->size_of = NEW_ARRAY(&p->arena, dimension *, p->entry->num_values);
  p->equality = NEW_ARRAY(&p->arena, const ir_op *, p->entry->num_values);
  for (const ir_value *a = body->arguments; a < body->arguments + body->num_arguments; a++)
    p->of_argument[a->id] = NEW_ARRAY(&p->arena, dimension, a->type.rank);
  for (int i = 0; i < body->num_ops; i++) read_op(p, body->ops[i]);
}

/* The root of dimension `d` of an argument, or NULL if that is no `?`. */
static dimension *open_dimension(const prologue *p, const ir_value *argument, int d) {
  return argument->type.dims[d] == KILN_DYNAMIC ? root_of(&p->of_argument[argument->id][d]) : NULL;
}

/* Names */

typedef struct naming {
  prologue prologue;
  bytes *out;
} naming;

static kiln_status name_dimensions(void *state, kiln_error *err) {
  naming *job = state;
  read_prologue(&job->prologue);
  const ir_region *body = &job->prologue.entry->body;
  for (const ir_value *a = body->arguments; a < body->arguments + body->num_arguments; a++)
    for (int d = 0; d < a->type.rank; d++) {
      const dimension *open = open_dimension(&job->prologue, a, d);
      if (!open) continue;
      const char *name = open->name ? open->name : "";
      bytes_append(job->out, name, strlen(name) + 1);
    }
  return bytes_check(job->out, err);
}

kiln_status ir_name_dimensions(const ir_function *entry, bytes *out, kiln_error *err) {
  if (entry->is_static) return KILN_OK;
  naming job = {{.entry = entry}, out};
  kiln_status status = arena_run(&job.prologue.arena, name_dimensions, &job, err);
  arena_free(&job.prologue.arena);
  return status;
}

/* Buckets */

static kiln_status mark_by_name(prologue *p, const char *name, kiln_error *err) {
  const ir_region *body = &p->entry->body;
  bool is_found = false;
  for (const ir_value *a = body->arguments; a < body->arguments + body->num_arguments; a++)
    for (int d = 0; d < a->type.rank; d++) {
      dimension *open = open_dimension(p, a, d);
      if (open && open->name && strcmp(open->name, name) == 0) is_found = open->is_bucketed = true;
    }
  if (is_found) return KILN_OK;
  return FAIL(err, KILN_NOT_FOUND,
              "no dimension of @%s's arguments is called \"%.80s\"; a bucket can also be given "
              "by argument and dimension",
              p->entry->name, name);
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
  open_dimension(p, argument, d)->is_bucketed = true;
  return KILN_OK;
}

typedef struct rounding {
  prologue prologue;
  const kiln_bucket *buckets;
  size_t num_buckets;
  int64_t *const *dims;
} rounding;

static kiln_status round_dimensions(void *state, kiln_error *err) {
  rounding *job = state;
  prologue *p = &job->prologue;
  read_prologue(p);
  for (size_t k = 0; k < job->num_buckets; k++) {
    const kiln_bucket *bucket = &job->buckets[k];
    TRY(bucket->name ? mark_by_name(p, bucket->name, err) : mark_by_position(p, bucket, err));
  }
  const ir_region *body = &p->entry->body;
  for (int i = 0; i < body->num_arguments; i++)
    for (int d = 0; d < body->arguments[i].type.rank; d++) {
      const dimension *open = open_dimension(p, &body->arguments[i], d);
      int64_t *size = &job->dims[i][d];
      if (open && open->is_bucketed && *size) *size = ceil_pow2(*size);
    }
  return KILN_OK;
}

kiln_status ir_round_to_buckets(const ir_function *entry, const kiln_bucket *buckets, size_t count,
                                int64_t *const *dims, kiln_error *err) {
  rounding job = {{.entry = entry}, buckets, count, dims};
  kiln_status status = arena_run(&job.prologue.arena, round_dimensions, &job, err);
  arena_free(&job.prologue.arena);
  return status;
}
