/* What the files of this folder share. */
#pragma once

#include "jit/ir/ir.h"
#include "jit/passes/expand/legal.h"

/* What ir_list_externs gives. */
typedef struct extern_list {
  const ir_op **ops;
  size_t count;
  table places; /* of pointers into `ops` */
} extern_list;

/* One call of a function, being expanded. */
typedef struct expander {
  graph *graph;
  legal *values;    /* by ir_value id */
  size_t *ops_left; /* bounds inlining, which can be exponential */
  const extern_list *externs;
  node *trip;           /* a u64 that differs between the iterations of the loops around here */
  const ir_op *next_op; /* after the one in hand, or NULL */
  bool in_combiner;
  kiln_error *err;
} expander;

/* Arguments and yields are lists of parts. */
kiln_status expand_region(expander *x, const ir_region *region, node *const *arguments,
                          node **yields);
int count_yielded_parts(const ir_region *region);

bool list_contains(int_list list, int64_t value);

/* counted.c: a loop that runs `trips` times, at least once. */

typedef struct counted_loop {
  int64_t trips;
  int count;
  node *index;  /* from 0 */
  node **state; /* as an iteration finds it. The body replaces it, and so does the loop's end */
  node **inits;
} counted_loop;

counted_loop begin_counted_loop(graph *g, int64_t trips, node *const *inits, int count);
void end_counted_loop(graph *g, counted_loop *l);
/* `size` elements of `n` along `dim`, from the scalar `start` on. */
node *slice_at(graph *g, node *n, int dim, node *start, int64_t size);
/* `base` with `slice` in such a place. A slice of size one is dropped if `start` is -1. */
node *update_at(graph *g, node *base, int dim, node *start, node *slice);

/* combiners.c: regions of scalars. They take and give lists of parts. */

typedef struct combiner {
  const ir_region *region;
  int count;       /* of its results */
  node **combined; /* those as functions of formals; NULL unless the region is one expression */
} combiner;

kiln_status expand_combiner(expander *x, const ir_region *region, combiner *out);
/* Applies the combiner to each element of `actuals`, which have one shape. */
kiln_status apply_combiner(expander *x, const combiner *c, node *const *actuals, node **results);
/* The fold of `inputs` by `c`, with them and `inits` converted to the types that it takes. */
fold fold_by(graph *g, const combiner *c, const legal *inputs, const legal *inits);

/* Makes a fold's next accumulators from `actuals`: the accumulators, then the next elements. */
typedef kiln_status fold_step(expander *x, const combiner *c, int count, node *const *actuals,
                              node **next);
/* Like graph_reduce and graph_scatter, but for any combiner. `step` is NULL to apply it as it is.
 */
kiln_status reduce_by(expander *x, const combiner *c, fold_step *step, const fold *f, int num_dims,
                      node **results);
kiln_status scatter_by(expander *x, const combiner *c, const fold *f, const axis_map *axes,
                       node *const *shifts, int num_shifts, node **results);

/* The rest each expand an op, whose operands are `in`. The dtypes of `out` are set already. Those
 * on nodes handle one part of each operand. */

/* control.c */
kiln_status expand_while(expander *x, const ir_op *op, const legal *in, legal *out);
kiln_status expand_branch(expander *x, const ir_op *op, const legal *in, legal *out);

/* externs.c */
void index_externs(arena *a, extern_list *list);
void expand_extern(expander *x, const ir_op *op, const legal *in, legal *out);

/* movement.c */
node *expand_broadcast(graph *g, const ir_op *op, node *const *in);
node *expand_concatenate(graph *g, const ir_op *op, node *const *in);
node *expand_pad(graph *g, const ir_op *op, node *const *in);
node *expand_reshape(graph *g, const ir_op *op, node *const *in);
node *expand_reverse(graph *g, const ir_op *op, node *const *in);
node *expand_slice(graph *g, const ir_op *op, node *const *in);
node *expand_transpose(graph *g, const ir_op *op, node *const *in);
node *reverse_along(graph *g, node *n, int64_t dim);

/* indexing.c */
node *expand_dynamic_slice(graph *g, const ir_op *op, node *const *in);
node *expand_dynamic_update_slice(graph *g, const ir_op *op, node *const *in);
node *expand_gather(graph *g, const ir_op *op, node *const *in);
kiln_status expand_scatter(expander *x, const ir_op *op, const legal *in, legal *out);

/* reductions.c */
/* A window, or a fold of narrow or complex numbers, goes step by step as in the specification if it
 * has at most this many elements. A longer sum of bf16 would stop growing, so it is kept in f32. */
enum { SHORT_FOLD = 32 };
typedef kiln_status folder(expander *x, const ir_op *op, const combiner *c, const fold *f,
                           node **results);
/* An op that folds `length` elements into each result, in the way that `how` says. */
kiln_status expand_fold(expander *x, const ir_op *op, const legal *in, int64_t length, folder *how,
                        legal *out);
kiln_status expand_reduce(expander *x, const ir_op *op, const legal *in, legal *out);

/* products.c */
/* Of [batch, m, k] and [batch, k, n]. */
legal legal_matmul(graph *g, legal lhs, legal rhs, kiln_dtype result);
legal expand_dot(const expander *x, const ir_op *op, const legal *in);
/* As it is written, zeros between a dilated input's elements included. */
legal convolve(graph *g, const ir_op *op, const legal *in);

/* phases.c */
legal expand_convolution(graph *g, const ir_op *op, const legal *in);

/* windows.c */
/* Applies entry i of the window's padding and base dilation to dimension dims[i], or i. */
node *pad_for_window(graph *g, node *operand, node *fill, const ir_window *w, const int64_t *dims);
axis_map sliding_axis(const ir_window *w, int i, int64_t position, int64_t place);
kiln_status expand_reduce_window(expander *x, const ir_op *op, const legal *in, legal *out);
kiln_status expand_select_and_scatter(expander *x, const ir_op *op, const legal *in, legal *out);

/* sort.c */
kiln_status expand_sort(expander *x, const ir_op *op, const legal *in, legal *out);
void expand_top_k(graph *g, const ir_op *op, const legal *in, legal *out);

/* fft.c */
legal expand_fft(graph *g, const ir_op *op, const legal *in);

/* triangular.c */
legal expand_cholesky(graph *g, const ir_op *op, const legal *in);
legal expand_triangular_solve(graph *g, const ir_op *op, const legal *in);

/* random.c */
void expand_rng_bit_generator(graph *g, const ir_op *op, const legal *in, legal *out);
legal expand_rng(const expander *x, const ir_op *op, const legal *in);
