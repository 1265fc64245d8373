/* The core graph: the few kinds of tensor operation that all of StableHLO expands into.
 *
 * Nodes are simplified and shared as they are built. Each lands in the outermost loop that its
 * operands allow, which hoists invariants. A node's id is above its operands' ids, and effects
 * happen in the order of their ids, so id order is a schedule. Every tensor without elements is a
 * splat. */
#pragma once

#include "base/arena.h"
#include "base/table.h"
#include "jit/ir/scalar_op.h"

/* A window or a dot iterates over the dimensions of two tensors, and may split a few of them. */
enum { MAX_DIMS = 2 * KILN_MAX_RANK + 4 };

typedef enum node_kind {
  NODE_ARGUMENT, /* number `value` of the entry function */
  NODE_CARRY,    /* number `value` of its loop's state, as an iteration finds it */
  NODE_FORMAL,   /* number `value` of a combiner's scalar parameters */
  NODE_SPLAT,    /* every element is `value` */
  NODE_CONSTANT, /* `data` */
  NODE_OPAQUE,   /* `data`, which nothing may look into */
  NODE_IOTA,     /* the index along dimension `value` */
  NODE_MAP,      /* `op` of operands of its own shape */
  NODE_VIEW,     /* (source, shifts...): the element of the source that `axes` point at */
  NODE_RESHAPE,  /* (source): the same elements in row-major order */
  NODE_PAD,      /* (source, fill): source element i lies at offset + scale * i on each axis */
  NODE_CONCAT,   /* along dimension `value` */
  NODE_COPY,     /* (source): storage that its one user may overwrite or hand on */
  NODE_REDUCE,   /* (inputs, inits, combined): folds the inputs' extra, trailing dimensions */
  NODE_SCAN,     /* (inputs, inits, combined): every prefix of the fold along dimension `value` */
  NODE_SCATTER,  /* (bases, updates, combined, shifts...): combines each update into the element
                    that `axes` point at, if there is one */
  NODE_ARGSORT,  /* (unsigned keys): the start of their stable order along the last dimension */
  NODE_FOURIER, /* (real, imaginary, roots): both parts of their transform along the middle of three
                   dimensions, with the exponent's sign `value` */
  NODE_LOOP,    /* (initial state): runs its scope while carry 0 is true */
  NODE_BRANCH,  /* (i32): runs the scope of that number, or else the last */
  NODE_EXTERN,  /* (copies): extern number `value` of the entry function */
  NODE_RESULT,  /* (node): its result number `value` */
} node_kind;

/* One coordinate as a function of an index i:
 *   offset + scales[0] * i[dims[0]] + scales[1] * i[dims[1]] + clamp(operands[shift][i])
 * An unused term has scale 0, and `shift` is 0 where there is none. */
typedef struct axis_map {
  int64_t dims[2], scales[2], offset;
  int64_t shift, shift_min, shift_max;
} axis_map;

typedef struct node node;

/* The entry function, a loop's body or one arm of a branch. */
typedef struct scope {
  struct scope *parent;
  node *owner;
  int depth;
  bool is_loop;
  int num_yields;
  node **yields;      /* copies */
  node **carries;     /* of a loop, one for each yield */
  VEC(node *) stored; /* the nodes that run here and write memory, in order */
} scope;

struct node {
  node_kind kind;
  kiln_type type;
  int num_operands, num_axes;
  node **operands;
  scalar_op op;
  int64_t value;
  const void *data;
  const axis_map *axes;
  const int64_t *starts; /* of a concatenation's pieces, and then its end */
  bool any_order;        /* a reduce whose elements may be combined in any order */
  bool has_effects; /* runs even if nothing uses it: some externs, and loops, which may not end */

  /* A fold or a Fourier transform is its own first result. A loop, branch or extern has no value.
   */
  int num_results, num_scopes;
  node **results;
  scope **scopes;

  uint32_t id;
  scope *scope;
  int64_t elements;
  bool in_combiner; /* depends on a formal */

  /* Set by fuse. A live node that is not stored is recomputed wherever it is read. */
  int users;
  bool live, stored;
  uint32_t visit;

  /* Set by assign_buffers. */
  struct buffer *buffer;
  struct buffer *moves_to; /* a yield that reaches its place only at the end of its scope */
  bool elided;             /* a copy whose source already lies in its buffer */
};

typedef struct graph {
  arena *arena;
  VEC(node *) nodes;
  table interned;
  scope *root, *current;
  node **arguments;
  int num_arguments;
  uint32_t visits;
  bool keeps_constants; /* see jit_request */
  bool converts_f16;    /* the target has instructions for OP_CONVERT between f16 and f32 */
  bool is_for_gpu;      /* which cuts long folds itself, and has no Fourier routine */
  bool too_large;       /* some node has more elements than index arithmetic allows */
} graph;

typedef struct shape {
  int rank;
  int64_t dims[MAX_DIMS];
} shape;

shape shape_of(kiln_type type);
kiln_type shape_type(const shape *s, kiln_dtype dtype);

static inline kiln_type with_dtype(kiln_type type, kiln_dtype dtype) {
  return (kiln_type){dtype, type.rank, type.dims};
}

static inline kiln_type scalar_type(kiln_dtype dtype) {
  return (kiln_type){.dtype = dtype};
}

static inline axis_map axis_from(int64_t dim) {
  return (axis_map){.dims = {dim}, .scales = {1}};
}

/* graph.c: making nodes. Whatever a description points to is copied. */

void graph_init(graph *g, arena *a);
/* The node equal to `description`, which is added if there is none. */
node *graph_intern(graph *g, const node *description);
/* A node that is equal to no other, in the current scope. */
node *graph_add(graph *g, const node *description);
/* Gives `n` its results, of the types of `like`. */
void graph_add_results(graph *g, node *n, node *const *like, int count);

node *graph_splat(graph *g, kiln_type type, scalar value);
node *graph_integer(graph *g, kiln_type type, int64_t value);
/* Borrows `data`. */
node *graph_constant(graph *g, kiln_type type, const void *data);
/* The same, but read from memory at run time whatever it holds. */
node *graph_opaque(graph *g, kiln_type type, const void *data);
node *graph_iota(graph *g, kiln_type type, int64_t dim);
node *graph_formal(graph *g, kiln_dtype dtype, int position);
node *graph_copy(graph *g, node *source);

/* Makes a new scope current, until graph_leave gives it its yields. */
scope *graph_enter(graph *g, bool is_loop);
void graph_leave(graph *g, node *const *yields, int count);
/* Enters a loop's body and makes its carries, with the types of `inits`. */
scope *graph_enter_loop(graph *g, node *const *inits, int count);
node *graph_loop(graph *g, scope *body, node *const *inits);
node *graph_branch(graph *g, node *index, scope *const *arms, int count);

typedef struct extern_call {
  int64_t number; /* its position in ir_list_externs */
  bool has_effects;
  int num_operands, num_results;
  node *const *operands;
  const kiln_type *result_types;
} extern_call;

/* Stays in the current scope, and is shared with no other. Its `results` are the call's. */
node *graph_extern(graph *g, const extern_call *call);

/* algebra.c: element-wise nodes. */

node *graph_map(graph *g, const scalar_op *op, node *const *operands, int count);
node *graph_unary(graph *g, opcode code, node *a);
node *graph_binary(graph *g, opcode code, node *a, node *b);
node *graph_compare(graph *g, comparison direction, node *a, node *b);
node *graph_select(graph *g, node *predicate, node *on_true, node *on_false);
node *graph_convert(graph *g, node *a, kiln_dtype dtype);
node *graph_bitcast(graph *g, node *a, kiln_dtype dtype);
/* The combiner `body` with formal i replaced by actuals[i]. The actuals have one shape. */
node *graph_apply(graph *g, node *body, node *const *actuals);
/* The value e with op(e, x) == x, if `code` is associative and commutative and has one. */
bool neutral_element(opcode code, kiln_dtype dtype, scalar *out);

/* views.c: nodes that only move elements. */

/* One axis for each dimension of the source. A shift's number counts from 1. */
node *graph_shifted_view(graph *g, node *source, kiln_type type, const axis_map *axes,
                         node *const *shifts, int num_shifts);
node *graph_view(graph *g, node *source, kiln_type type, const axis_map *axes);
/* `source` has one element. */
node *graph_broadcast(graph *g, node *source, kiln_type type);
/* Dimension d of the result is dimension order[d] of the source. */
node *graph_transpose(graph *g, node *source, const int64_t *order);
/* `count` elements along `dim`, from `start` on, `stride` apart. */
node *graph_slice(graph *g, node *source, int64_t dim, int64_t start, int64_t count,
                  int64_t stride);
node *graph_reshape(graph *g, node *source, kiln_type type);
node *graph_pad(graph *g, node *source, node *fill, kiln_type type, const axis_map *axes);
node *graph_concat(graph *g, node *const *pieces, int count, kiln_type type, int64_t dim);
/* Whether `n` holds its operand's elements in their order. */
bool keeps_order(const node *n);

/* folds.c: nodes that combine elements. In `combined`, formal i is accumulator i, and formal
 * count + i is the next element of input i. */

typedef struct fold {
  int count;
  node **inputs, **inits, **combined;
} fold;

/* Whether `combined` is one op with a neutral element, applied to formals 0 and 1. */
bool is_monoid(const node *combined, scalar *neutral);
/* Folds the last `num_dims` dimensions. */
void graph_reduce(graph *g, const fold *f, int num_dims, node **results);
/* The same, but in row-major order even where that is slower. */
void graph_reduce_in_order(graph *g, const fold *f, int num_dims, node **results);
node *graph_sum(graph *g, node *input, int num_dims);
void graph_scan(graph *g, const fold *f, int64_t dim, node **results);
/* The fold's inits are the bases, and its inputs the updates. A shift's number counts from 1. */
void graph_scatter(graph *g, const fold *f, const axis_map *axes, node *const *shifts,
                   int num_shifts, node **results);
/* The parts of a reduce, scan or scatter. */
fold fold_of(const node *n);
