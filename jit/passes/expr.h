/* Scalar expressions: what one element of a stored node is, as a function of loop variables.
 *
 * They are immutable, and simplified and shared as they are built, so equal pointers mean equal
 * values as long as memory is unchanged. An index is an i64 with known bounds, kept as a sum of
 * scaled terms, which makes its stride along any variable plain to see. */
#pragma once

#include "jit/passes/buffers.h"

typedef enum expr_kind {
  EXPR_CONSTANT,  /* the bits `value` */
  EXPR_VARIABLE,  /* number `value` of a stage; runs from 0 to `max` */
  EXPR_FORMAL,    /* number `value` of a combiner */
  EXPR_SUM,       /* the index value + scales[0] * args[0] + ... */
  EXPR_QUOTIENT,  /* the index args[0] / value; args[0] is never negative */
  EXPR_REMAINDER, /* the index args[0] % value, likewise */
  EXPR_LOAD,      /* buffer[args[0]]; unspecified, and harmless, where a guard args[1] is false */
  EXPR_APPLY,     /* `op` of the args */
  EXPR_MULTIPLY_ADD, /* args[0] * args[1] + args[2], rounded once where the target can */
} expr_kind;

typedef const struct expr_node *expr;

struct expr_node {
  expr_kind kind;
  kiln_dtype dtype;
  int num_args;
  const expr *args;
  const int64_t *scales;
  int64_t value;
  scalar_op op;
  buffer *buffer;

  uint32_t id;        /* above its args' */
  uint64_t variables; /* a bit for each that it depends on */
  bool reads_memory;
  int64_t min, max; /* of a signed integer */
  uint64_t form;    /* a hash of its structure, whichever buffers it reads */
};

typedef VEC(expr) expr_list;

/* A pool also finds the expressions of its parent, and never changes it. */
typedef struct expr_pool {
  arena *arena;
  const struct expr_pool *parent;
  table interned;
  uint32_t count;
} expr_pool;

/* No bit for -1, which stands for no variable. */
static inline uint64_t variable_bit(int64_t variable) {
  return variable >= 0 && variable < 64 ? UINT64_C(1) << variable : 0;
}

static inline bool depends_on(expr e, int64_t variable) {
  return e->variables & variable_bit(variable);
}

static inline bool is_division(expr e) {
  return e->kind == EXPR_QUOTIENT || e->kind == EXPR_REMAINDER;
}

static inline int64_t constant_term(expr index) {
  return index->kind == EXPR_SUM || index->kind == EXPR_CONSTANT ? index->value : 0;
}

static inline expr load_guard(expr load) {
  return load->num_args > 1 ? load->args[1] : NULL;
}

/* expr.c. For a guard, NULL means true. */

expr expr_intern(expr_pool *p, const struct expr_node *description);
expr expr_constant(expr_pool *p, kiln_dtype dtype, scalar value);
expr expr_formal(expr_pool *p, kiln_dtype dtype, int64_t position);
expr expr_load(expr_pool *p, buffer *b, expr index, expr guard);
expr expr_apply(expr_pool *p, const scalar_op *op, const expr *args, int count);
expr expr_binary(expr_pool *p, opcode code, expr a, expr b);
expr expr_convert(expr_pool *p, expr e, kiln_dtype dtype);
expr expr_select(expr_pool *p, expr guard, expr on_true, expr on_false);
expr expr_multiply_add(expr_pool *p, expr a, expr b, expr c);
expr guard_both(expr_pool *p, expr a, expr b);
bool guard_is_false(expr guard);

/* index.c */

expr index_constant(expr_pool *p, int64_t value);
/* Zero for an extent of one. */
expr index_variable(expr_pool *p, int64_t number, int64_t extent);
expr index_sum(expr_pool *p, int64_t offset, int count, const expr *terms, const int64_t *scales);
/* a + scale * b */
expr index_add(expr_pool *p, expr a, int64_t scale, expr b);
expr index_offset(expr_pool *p, expr a, int64_t offset);
/* Both round down; the divisor is positive. */
expr index_divide(expr_pool *p, expr a, int64_t divisor);
expr index_modulo(expr_pool *p, expr a, int64_t divisor);
/* Any integer as an index, clamped. */
expr index_clamp(expr_pool *p, expr e, int64_t min, int64_t max);
/* The guard 0 <= a < end. */
expr index_below(expr_pool *p, expr a, int64_t end);
/* Row-major, both ways. */
expr index_flatten(expr_pool *p, const expr *indices, const int64_t *extents, int count);
void index_unflatten(expr_pool *p, expr flat, const int64_t *extents, int count, expr *indices);
/* The scale of the variable's own term. False if the index also depends on it in another way. */
bool index_stride(expr index, int64_t variable, int64_t *stride);
bool index_is_narrow(expr index);

/* rewrite.c */

/* A map from expressions. Zero is empty. */
typedef struct expr_map {
  table entries;
} expr_map;

void *expr_map_find(const expr_map *map, expr key);
void expr_map_add(arena *a, expr_map *map, expr key, const void *value);

/* Replaces expressions, all at once, and simplifies what contains them. */
typedef struct rewriter {
  expr_pool *pool;
  expr_map images;
} rewriter;

void rewriter_replace(rewriter *r, expr from, expr to);
/* Accepts NULL. */
expr rewrite(rewriter *r, expr e);

/* The distinct expressions reached from some roots, each after its args. */
typedef struct expr_closure {
  expr_list all;
  expr_map seen;
} expr_closure;

/* Accepts NULL. */
void closure_add(arena *a, expr_closure *c, expr root);
