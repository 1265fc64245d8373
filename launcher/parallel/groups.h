/* StableHLO's process grid, and the groups that a collective cuts it into. A process is known by
 * its flattened id, which is also the position of its component. */
#pragma once

#include "jit/ir/ir.h"

enum { MAX_PROCESSES = 256 };

typedef struct process_grid {
  int replicas, partitions;
} process_grid;

typedef struct process_group {
  int count;  /* 0 for a process that the op leaves out */
  int own;    /* the position of the process that asked */
  int source; /* collective_permute: the position of its sender, or -1 */
  uint8_t members[MAX_PROCESSES];
} process_group;

/* The group of one process. That of a collective_permute is all that send or receive in its row or
 * column. Refuses an op that does not fit the grid. */
kiln_status group_find(process_grid grid, const ir_op *op, int process, process_group *out,
                       kiln_error *err);
