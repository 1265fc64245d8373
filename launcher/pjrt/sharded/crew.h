/* An executable on several devices is one program, which program_open has partitioned. A crew runs
 * it on them all at once: a team of threads with a venue for their collectives. */
#pragma once

#include <pthread.h>

#include "launcher/core/invocation.h"
#include "launcher/parallel/groups.h"

/* The crews that have no work. A run takes one of its own, so runs may overlap and nest. */
typedef struct crew_pool {
  pthread_mutex_t lock;
  struct crew *idle;
} crew_pool;

#define CREW_POOL_INITIALIZER {PTHREAD_MUTEX_INITIALIZER, NULL}

void crew_pool_close(crew_pool *crews);

/* One device's part of a run. `call` is the caller's, but it also serves collectives and is
 * cancelled when another device fails. */
typedef kiln_status crew_step(void *state, int position, const invocation *call, kiln_error *err);

/* Has a thread for each position in the grid take the step, and waits for them all. */
kiln_status crew_run(crew_pool *crews, process_grid grid, const invocation *call, crew_step *step,
                     void *state, kiln_error *err);
