/* StableHLO's process grid, and the groups that a collective cuts it into. A process is known by
 * its flattened id, which is also the position of its component, or its rank. */
#pragma once

#include "jit/ir/ir.h"

enum { MAX_PROCESSES = 256 }; /* of a grid within one address space */

typedef struct process_grid {
  int replicas, partitions;
} process_grid;

static inline int grid_size(process_grid grid) {
  return grid.replicas * grid.partitions;
}

typedef struct process_group {
  int count;          /* 0 for a process that the op leaves out */
  int own;            /* the position of the process that asked */
  int source, target; /* collective_permute: the positions of its sender and receiver, or -1 */
  int *members;
} process_group;

/* The group of one process, with its members in `room`, which could hold the whole grid. That of a
 * collective_permute is all that send or receive in its row or column. Refuses an op that does not
 * fit the grid. */
kiln_status group_find(process_grid grid, const ir_op *op, int process, int *room,
                       process_group *out, kiln_error *err);
