/* A buffer is the storage of one stored node, or of several that replace each other in place. */
#pragma once

#include "base/plan.h"
#include "jit/passes/graph.h"

typedef struct buffer {
  uint32_t id;
  kiln_dtype dtype;
  int64_t elements;
  plan_slot slot;     /* a constant's or temporary's offset is set by the memory planner */
  const void *data;   /* of a constant */
  bool is_per_thread; /* a temporary of one slice, which the planner puts in scratch */

  /* While buffers are assigned. */
  struct buffer *merged_into;
  const node *first_writer; /* NULL unless it may yet be merged into a yield's destination */

  /* Once there are tasks: how many loads read it, and how many loads and stores touch it. */
  int reads, accesses;
} buffer;

typedef struct buffer_set {
  arena *arena;
  VEC(buffer *) all;
  table literals;
} buffer_set;

static inline size_t buffer_bytes(const buffer *b) {
  return (size_t)b->elements * kiln_dtype_size(b->dtype);
}

buffer *add_buffer(buffer_set *set, kiln_dtype dtype, int64_t elements, plan_slot slot);
/* A constant of one element. Equal requests share one. */
buffer *literal_buffer(buffer_set *set, kiln_dtype dtype, scalar value);

/* Gives each stored node a buffer, and elides every copy that it can. For `donations`, see
 * jit_request. */
void assign_buffers(graph *g, const int32_t *donations, buffer_set *set);
