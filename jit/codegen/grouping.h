/* What every back end needs to group tasks into kernels. */
#pragma once

#include "jit/passes/kernel.h"

/* Adds what the task touches to the kernel's buffers. */
void list_buffers(arena *a, kernel *k, const task *t);
/* Sets the origin of each buffer, to a multiple of `alignment` bytes. */
void find_origins(kernel *k, int64_t alignment);
void collapse_all(expr_pool *p, const block *tasks);
/* The buffer that a kernel does nothing but copy whole, or NULL. */
buffer *copied_buffer(const kernel *k);

/* A run of small tasks ends where it would begin to repeat itself or an earlier run. The layers of
 * an unrolled model then come out as the same kernel, which is compiled once. */
typedef struct run_history {
  VEC(uint64_t) forms; /* of the open kernel's tasks, after those that began earlier runs */
  size_t num_beginnings;
} run_history;

/* For every kernel that is opened, and then for each of its tasks. */
void begin_run(run_history *h, const kernel *k, const task *first);
void add_to_run(arena *a, run_history *h, const task *t);
bool extends_run(const run_history *h, const task *t, size_t size);

/* For KERNEL_ROWS. */

/* The depth that the kernel would have with `s` in it. */
int common_depth(expr_pool *p, const kernel *k, const stage *s);
/* Whether `s` conflicts with one of its stages. */
bool must_follow(const kernel *k, const stage *s);
/* The most points that a stage has for one value of the first `depth` variables. */
int64_t row_points(const kernel *k, int depth);
/* Joins the variables that can be joined, among the shared ones and among the others. */
void collapse_rows(expr_pool *p, kernel *k);
/* How much of `b` one item touches, if no other item touches that part; otherwise 0. */
int64_t rows_private_elements(expr_pool *p, const kernel *k, const buffer *b);

/* For KERNEL_MATMUL. */

typedef struct factor_pair {
  expr a, b;
} factor_pair;

/* Of a contraction. If only one varies along its last parallel variable, that is b. */
factor_pair factors_of(const stage *s);
/* Whether `next` can run on each tile of the product as soon as that is complete. */
bool is_epilogue(const stage *product, const stage *next);
