/* How a stage's loops run on a CPU: their order, which one is the vector, which are unrolled. */
#pragma once

#include "base/target.h"
#include "jit/passes/stage.h"

typedef struct schedule {
  uint8_t order[MAX_VARIABLES]; /* outermost first; with folds, the parallel variables lead */
  int lane_variable;            /* -1 for scalar code */
  /* How far each loop advances at a time: the lanes of the lane variable, and for any other, the
   * copies of the body that are interleaved. A power of two, unless it is the whole extent. */
  int steps[MAX_VARIABLES];
  int transposed_variable; /* whose copies load their elements together; -1 for none */
  int partials;            /* the accumulators among which a fold's serial copies take turns */
  /* A bit for each variable whose last step starts early, rather than being short. */
  uint64_t overlaps;
  double cycles; /* a rough estimate */
} schedule;

/* Scalar loops in the order of the variables. */
schedule plain_schedule(const stage *s);
/* Only for a stage without folds. */
void move_lanes_innermost(const stage *s, schedule *how);

/* The best way to run `extents` values of each variable, by a model of what instructions cost. */
schedule choose_schedule(const stage *s, const int64_t *extents, const target *t);
/* The same with no unrolling, which is less to compile. */
schedule choose_short_schedule(const stage *s, const int64_t *extents, const target *t);
