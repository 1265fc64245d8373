/* A chain is a run of tasks that could be done slice by slice. Each task is divided along one of
 * its variables, and whatever passes between them lies in memory in the order of that variable. */
#pragma once

#include "base/target.h"
#include "jit/passes/stage.h"

typedef struct chain_link {
  task *task;
  int variable; /* of a stage */
} chain_link;

/* What the chain does with a buffer that may be written. */
typedef struct chain_buffer {
  buffer *buffer;
  int accesses;
  bool is_written;
  bool is_sliced; /* slice i touches only the i-th equal part of it */
} chain_buffer;

typedef struct chain {
  VEC(chain_link) links;
  VEC(chain_buffer) buffers;
  block ahead;  /* small tasks from among the links, which have to run before them */
  int64_t rows; /* the number of slices must divide this */
  int64_t most; /* with more slices, some task would run badly */
} chain;

/* The longest that begins with the first task, which may have no links. Its links and the tasks
 * ahead of it are together the first so many of `tasks`. A factor of a product that all slices
 * share is packed again for each, which must then have `product_rows` of the other. */
chain find_chain(expr_pool *p, const target *t, task *const *tasks, size_t count, int product_rows);

/* Whether a slice needs only its own part of the buffer, and nothing needs that afterwards. */
static inline bool is_passed_along(const chain_buffer *b) {
  return b->is_sliced && b->buffer->slot.space == SPACE_TEMPORARY &&
         b->accesses == b->buffer->accesses;
}

/* The most slices that it allows, up to `limit`. */
int64_t most_slices(const chain *c, int64_t limit);
