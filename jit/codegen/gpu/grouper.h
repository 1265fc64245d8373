/* Turning tasks into kernels. What no single kernel can do well is first rewritten as several
 * stages that it can. */
#pragma once

#include "jit/codegen/gpu/layout.h"
#include "jit/codegen/grouping.h"

typedef VEC(buffer *) buffer_list;

typedef struct gpu_grouper {
  expr_pool *exprs;
  arena *arena;
  buffer_set *buffers;
  buffer_list *widened; /* those that hold only numbers of 16 bits or fewer, as f32 */
  block done;
  kernel *open;
  run_history runs;
} gpu_grouper;

/* group.c */

void group_stage(gpu_grouper *g, stage *s);
/* A grouper for tasks that lie inside another, and what it has made once they are all added. */
gpu_grouper inner_grouper(gpu_grouper *outer);
block finish_grouping(gpu_grouper *g);
/* Each of these ends the open kernel first. */
void add_gpu_task(gpu_grouper *g, task t);
kernel *add_gpu_kernel(gpu_grouper *g, kernel k);
kernel *add_stage_kernel(gpu_grouper *g, kernel_kind kind, stage *s, block_shape how);
void add_to_kernel(gpu_grouper *g, kernel *k, stage *s);

buffer *add_temporary(gpu_grouper *g, kiln_dtype dtype, int64_t elements);

/* variables.c: helpers for writing new stages. */

/* The next variable of a stage that is being written, or zero for an extent of one. */
expr append_variable(expr_pool *p, stage *s, int64_t extent);
/* A set of a stage's variables is a bit for each. */
uint64_t variables_from(int first, int end);
int64_t count_points(const stage *s, uint64_t variables);
/* The variables as one row-major index. */
expr flatten_variables(expr_pool *p, const stage *s, uint64_t variables);
/* Has the rewriter take the variables from such an index. */
void replace_variables(rewriter *r, const stage *s, uint64_t variables, expr flat);
/* `s` rewritten, and over the variables of `space`. */
stage *stage_moved(rewriter *r, const stage *s, const stage *space);

/* split.c */

/* The first pass of a fold that `splits` blocks share. */
stage *split_first_pass(gpu_grouper *g, const stage *s, int64_t splits);
/* The pass that follows it, over its partial results. */
stage *split_second_pass(gpu_grouper *g, const stage *s, const stage *first, int64_t splits);
void group_split_fold(gpu_grouper *g, const stage *s, block_shape how);

/* transpose.c: false if the map reads memory well enough as it is. */
bool group_transposition(gpu_grouper *g, stage *s);

/* scatter.c */

/* Whether its updates may collide, and are too many to be applied one after another. */
bool is_long_scatter(const stage *s);
void group_long_scatter(gpu_grouper *g, const stage *s);
/* The update of a value `op(element, update)`, where the op has a neutral element; or NULL. */
expr monoid_update(const stage *s);

/* sort.c */
void group_argsort(gpu_grouper *g, buffer *keys, buffer *positions, int64_t length);

/* dot.c */

/* False if the stage is not worth treating as a product of matrices. May leave a kernel open. */
bool group_product(gpu_grouper *g, stage *s);
/* Brings an open kernel's stages into the form that KERNEL_MATMUL describes. */
void shape_product(gpu_grouper *g, kernel *k);
void note_widening(gpu_grouper *g, const stage *s);

/* place.c */

bool holds_loop(const block *tasks);
/* Sets the residences and origins in all kernels. False if one has too many parameters. */
bool place_gpu_buffers(expr_pool *p, buffer_set *buffers, const block *tasks);
/* Whether every thread runs all of the stage for itself, to keep buffers in its registers. */
bool is_replicated(const kernel *k, const stage *s);
