/* A thread pool for one job at a time, in which the caller takes part.
 *
 * Workers start when a job first wants them, spin briefly after it and then sleep. A job waits only
 * for work that a worker has really begun, so a worker that is asleep, descheduled or could not be
 * started costs its help and nothing more. Workers run in kiln's floating-point mode, and flush
 * subnormals if the job's caller does. A forked child starts workers of its own. */
#pragma once

#include <sched.h>
#include <stdint.h>

#include "base/status.h"

enum { POOL_MAX_THREADS = 1024 };

typedef struct pool pool;

/* `threads` counts the caller. Workers stay on `cpus`. */
kiln_status pool_create(int threads, const cpu_set_t *cpus, pool **out, kiln_error *err);
/* Accepts NULL. */
void pool_free(pool *p);

/* Does the items begin to end - 1, at least one. `worker` is 0 on the calling thread, is below the
 * job's `workers`, and belongs to one thread for the whole job. */
typedef void pool_task(void *state, int64_t begin, int64_t end, int worker);

/* Does the items 0 to items - 1 on up to `workers` threads. Each begins with its own contiguous
 * share, so that data stays in one cache from job to job. If another job has the pool, the caller
 * does everything. Allocates nothing once the workers have started. */
void pool_run(pool *p, int workers, int64_t items, pool_task *task, void *state);

/* The same for few and uneven items, which are handed out singly and in order. */
void pool_run_in_order(pool *p, int64_t items, void (*task)(void *state, int64_t item),
                       void *state);
