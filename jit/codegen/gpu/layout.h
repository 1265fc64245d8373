/* How the points of a stage are dealt out to threads. All of it follows from shapes alone, and so
 * does the order in which anything is summed. */
#pragma once

#include "jit/passes/kernel.h"

enum {
  WARP = 32,
  USUAL_THREADS = 256,
  MAX_THREADS = 512, /* in a block, which leaves each of them 128 registers */
  SHARED_BYTES = 48 << 10,
  MAX_PARAMETERS = 512,
  VECTOR_BYTES = PLAN_GPU_ALIGNMENT,
  MAX_LANES = 8,
  MATMUL_SIDE = 16,       /* the block of a product is a square of threads */
  FULL_CHIP_BLOCKS = 128, /* about one for each multiprocessor of an H100 */
};

/* Thread t of a block is piece t / columns % pieces of its fold. */
typedef struct fold_layout {
  int pieces;  /* the threads that share a result */
  int columns; /* the neighbouring threads that take neighbouring results */
  int lanes;   /* the consecutive elements that a thread takes at once */
} fold_layout;

/* For a block of `threads` that has `share` of the stage's results. */
fold_layout lay_out_fold(const stage *s, int64_t share, int threads);
/* The shared memory through which warps combine their totals in these tasks of a kernel. */
size_t exchange_bytes(const kernel *k, const block *tasks);
/* The consecutive points that a thread takes at once, in a stage without folds. */
int map_lanes(const stage *s, int64_t share, int threads);
/* The most lanes, up to this power of two, that divide the extent. */
int lanes_dividing(int lanes, int64_t extent);
/* How many copies of the stage, each of so many lanes, are worth having in a loop's body. */
int unrolling(const stage *s, int lanes);

/* What suits a stage that has a kernel to itself. */
typedef struct block_shape {
  int threads;
  int64_t share; /* of the parallel points */
  int64_t splits;
} block_shape;

block_shape preferred_shape(const stage *s);

/* The parallel points of one of the kernel's stages that each block has. */
static inline int64_t share_of(const kernel *k, const stage *s) {
  return k->rows * stage_points(s, k->depth, s->parallel);
}

/* The elements of an ordered fold that each split has, but perhaps the last. */
int64_t split_length(const stage *s, int64_t splits);

/* How far the index moves as a variable goes from 0 to 1; INT64_MAX if that varies. */
int64_t first_step(expr_pool *p, const stage *s, expr index, int variable);
