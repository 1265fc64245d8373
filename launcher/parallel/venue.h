/* Where the processes of a launch meet for their collectives.
 *
 * A group enters all at once or not at all, and then leaves all at once. In between each member may
 * use the others' buffers, so nothing interrupts that: not even a cancellation. */
#pragma once

#include "kiln/launch.h"
#include "launcher/parallel/groups.h"
#include "launcher/parallel/monitor.h"

/* What one process comes for. */
typedef struct visit {
  const ir_op *op;
  digest combiner; /* zero if the op has none */
  process_group group;
  void *const *buffers;
} visit;

typedef enum seat_state { SEAT_RUNNING, SEAT_ARRIVED, SEAT_LEAVING, SEAT_ENDED } seat_state;

typedef struct venue {
  monitor monitor;
  int size;
  seat_state states[MAX_PROCESSES];
  const visit *visits[MAX_PROCESSES];
} venue;

/* For a new launch, before any process runs. */
void venue_reset(venue *v);

/* Waits for the rest of the group. Fails if they can never come, or on a cancellation. */
kiln_status venue_enter(venue *v, const visit *own, const kiln_cancellation *cancellation,
                        kiln_error *err);
/* Waits until no member needs the caller's buffers. */
void venue_leave(venue *v, const visit *own);

/* The process will come to no more meetings. */
void venue_end(venue *v, int process);
