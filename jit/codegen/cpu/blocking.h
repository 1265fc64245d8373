/* How a product of matrices is cut up for the registers and the caches. Its variables are
 * (batch..., m, n, k...), and it sums a[m, k] * b[k, n]. */
#pragma once

#include "base/target.h"
#include "jit/passes/stage.h"

typedef struct blocking {
  int64_t rows, columns;               /* of an item */
  int64_t slab;                        /* the rows that the epilogue takes at a time */
  int register_rows, register_columns; /* of the block that is summed in registers */
  int64_t layer;                       /* how many values of the first k are summed at a time */
  int64_t depth;                       /* the terms in a layer */
  bool packs_a, packs_b;               /* or else the factor is read where it lies */
  int64_t prefetches; /* terms of the b that is packed next, for each block that is summed */
} blocking;

/* `is_alone` if one thread will run all the items. */
blocking choose_blocking(const target *t, const stage *product, bool is_alone);

static inline bool has_layers(const stage *product, const blocking *b) {
  return b->layer < product->extents[product->parallel];
}

/* Whether `factor` is a load whose elements along `variable` are neighbours. */
bool is_contiguous(expr factor, int variable);
