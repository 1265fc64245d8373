/* Keeps the order of effects as a region's ops are given levels, in program order.
 *
 * Reads and writes of one variable keep their order, except for reads among themselves. Any other
 * effect may touch any variable, so it keeps its order against all. So does a loop against those
 * others, since it may never end. */
#pragma once

#include "jit/cluster/cutter.h"

/* Zero, apart from the arena, is before the first op. */
typedef struct effect_levels {
  arena *arena;
  table variables;
  bool has_general;
  int general; /* the level of the last effect that is not a variable's */
  int latest;  /* the highest of any effect or loop */
} effect_levels;

/* Raises the op's level as far as what came before demands, and notes it for what comes after. */
void effects_order(effect_levels *levels, cut_op *node);
