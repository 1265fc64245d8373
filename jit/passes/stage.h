/* A stage is one loop nest, free of any machine's way of running it. Tasks put stages in order. */
#pragma once

#include "jit/passes/expr.h"

/* Every extent is 2 or more, so there can be no more variables than an iteration count has bits. */
enum { MAX_VARIABLES = 64 };

/* buffer[index] = value at every point, or, with `combine`, a fold of the values along the serial
 * variables that starts from `init`. With n folds in the stage, formal i of a combiner is the
 * accumulator of fold i, and formal n + i is its value. */
typedef struct output {
  buffer *buffer;
  expr index, value;
  expr init, combine;
  expr neutral; /* if set, values may be folded in any order, and this any number of times */
} output;

/* At each point every value is computed before anything is stored. */
typedef struct stage {
  int rank;
  int parallel; /* the first variables, along which points are independent; the rest run in order */
  int64_t extents[MAX_VARIABLES];
  int num_outputs, num_folds; /* the folds come first */
  output *outputs;
  expr guard;      /* of the stores; only without folds */
  bool is_running; /* the folds store every prefix, not just the total */

  /* Set by stage_finish. */
  expr_list exprs, loads;
  size_t size; /* of its code, in the units of op_cost */
} stage;

typedef enum task_kind {
  TASK_STAGE,
  TASK_ARGSORT,
  TASK_FOURIER,
  TASK_EXTERN,
  TASK_LOOP,
  TASK_BRANCH,
  /* A back end turns all stages into these. */
  TASK_COPY,
  TASK_KERNEL,
  TASK_DOT,
  TASK_SLICES, /* as STEP_SLICES */
} task_kind;

typedef VEC(struct task *) block;

typedef struct task {
  task_kind kind;
  stage *stage;
  struct kernel *kernel;
  const struct library_dot *dot;
  buffer *input;  /* an argsort's keys, a copy's source, a loop's condition, a branch's index, a
                     slice's number */
  buffer *result; /* of an argsort or a copy */
  int64_t length; /* of an argsort's rows; the slices; a loop's trips, or 0 if they are not known */
  int num_blocks; /* a loop's body, a branch's arms, the kernels that can stand in for a dot */
  block *blocks;
  const node
      *call; /* an extern or a Fourier transform, whose operands and results have their buffers */
} task;

/* Lists the stage's expressions. It is immutable from then on. */
stage *stage_finish(arena *a, const stage *s);
stage *stage_rewrite(rewriter *r, const stage *s);
expr stage_variable(expr_pool *p, const stage *s, int variable);
/* The product of the extents from `first` up to `end`. */
int64_t stage_points(const stage *s, int first, int end);
bool stage_reads(const stage *s, const buffer *b);
bool stage_writes(const stage *s, const buffer *b);
/* Whether the order of two stages matters. */
bool stages_conflict(const stage *a, const stage *b);
/* Whether it has only parallel variables, and stores at every point. */
bool stage_is_map(const stage *s);

static inline bool folds_in_any_order(const stage *s) {
  return s->num_folds && s->outputs[0].neutral;
}

/* Whether it is the total of a product whose factors vary along different variables. */
bool stage_is_contraction(const stage *s);
/* Whether a fold adds up products, and so can fuse the two. */
bool sums_products(const output *o);

/* Splits variables that its indices divide, so that they no longer do. */
stage *stage_split_variables(expr_pool *p, stage *s);
/* One variable in place of `first` and the next. NULL if that would cost a division. */
stage *stage_join_variables(expr_pool *p, const stage *s, int first);
/* Joins all that it can from `first` on. */
stage *stage_collapse(expr_pool *p, stage *s, int first);

/* A read or a write. */
typedef struct access {
  buffer *buffer;
  expr index;
  bool is_write, is_guarded;
} access;

static inline size_t stage_num_accesses(const stage *s) {
  return s->loads.count + (size_t)s->num_outputs;
}
access stage_access(const stage *s, size_t i);

/* Calls `visit` for each access of a task and of the tasks inside it. Only a stage's have indices.
 */
typedef void access_visitor(void *state, access a);
void visit_accesses(const task *t, access_visitor *visit, void *state);

/* lower.c: the tasks that compute a graph whose buffers are assigned. */
block lower_graph(const graph *g, buffer_set *buffers, expr_pool *p);

/* merge.c: merges loops over the same points, drops stores that nothing reads any more, and counts
 * each buffer's reads and accesses. */
void merge_stages(expr_pool *p, buffer_set *buffers, block *tasks);
