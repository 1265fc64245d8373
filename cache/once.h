/* Work that many threads may want but only one should do. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "base/status.h"

/* Where threads wait. Many cells may share one, since it is never held during the work. */
typedef struct waiting_room {
  pthread_mutex_t lock;
  pthread_cond_t finished;
} waiting_room;

/* On the waiting thread's stack. The outcome is handed to each waiter, because by the time one
 * wakes, the cell may be in a later attempt. */
typedef struct once_waiter {
  struct once_waiter *next;
  kiln_error *err;
  kiln_status status;
  bool answered;
} once_waiter;

/* Zero is work not yet done. */
typedef struct once {
  atomic_bool done;
  once_waiter *waiters; /* the first to come does the work */
  kiln_error *failure;  /* a lasting one; the cell's owner frees it */
} once;

/* If true, all that the work wrote is visible. */
static inline bool once_is_done(const once *cell) {
  return atomic_load_explicit(&cell->done, memory_order_acquire);
}

/* Runs `work` unless its outcome is known. If another thread is running it, waits and returns that
 * run's outcome. A failure that lies in the program, kiln or a plugin lasts. After one that may
 * pass, such as a lack of memory, the next caller tries again. */
kiln_status once_run(once *cell, waiting_room *room,
                     kiln_status (*work)(void *state, kiln_error *err), void *state,
                     kiln_error *err);
