/* Finds races by remembering, for each place in memory, who last wrote it and who has read it.
 *
 * Two accesses are ordered if they come from different launches, from one thread, or from threads
 * that met at a barrier in between. Threads of different blocks never meet. */
#pragma once

#include "tests/gpu/simulator/code.h"

/* Times on a clock that ticks at each of these events. */
typedef struct history {
  uint64_t now, launched, block_began, block_met;
  uint64_t warp_met[MAX_BLOCK_THREADS / WARP_SIZE];
  /* Each thread's last meeting with only some of its warp. */
  uint64_t lanes_met[MAX_BLOCK_THREADS];
  lane_set company[MAX_BLOCK_THREADS];
} history;

/* Zero, but for `size`, is memory that nobody has touched. */
typedef struct shadow {
  size_t size;
  struct cell *cells;
  int shift; /* a cell stands for a word, until some access is narrower */
} shadow;

void shadow_free(shadow *s);

typedef struct touch {
  uint32_t thread;
  size_t offset, size;
  bool writes, is_atomic, is_non_coherent;
  bool needs_writer;     /* reads memory that is undefined when a block begins */
  const void *old, *new; /* of a plain write: threads may race to write the same bytes */
} touch;

/* Records an access. Returns what is wrong with it, or NULL. */
const char *shadow_record(shadow *s, const history *h, const touch *t);
