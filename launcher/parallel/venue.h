/* The transport between the threads of one launch. They share memory, so each reads the others'
 * operands where they lie.
 *
 * A group enters all at once or not at all, and then leaves all at once. In between each member may
 * use the others' buffers, so nothing interrupts that: not even a cancellation. */
#pragma once

#include "launcher/parallel/monitor.h"
#include "launcher/parallel/visit.h"

typedef enum seat_state { SEAT_RUNNING, SEAT_ARRIVED, SEAT_LEAVING, SEAT_ENDED } seat_state;

/* Start with the monitor and the size. */
typedef struct venue {
  transport transport;
  monitor monitor;
  int size;
  seat_state states[MAX_PROCESSES];
  const visit *visits[MAX_PROCESSES];
} venue;

/* For a new launch, before any process runs. */
void venue_reset(venue *v);

/* The process will come to no more meetings. */
void venue_end(venue *v, int process);
