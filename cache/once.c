#include "cache/once.h"

#include <stdlib.h>

static void remember(once *cell, const kiln_error *failure) {
  kiln_status cause = failure->status;
  bool lasts = cause == KILN_INVALID_PROGRAM || cause == KILN_UNSUPPORTED ||
               cause == KILN_INTERNAL || cause == KILN_EXTERNAL;
  if (!lasts) return;
  cell->failure = malloc(sizeof *cell->failure);
  if (cell->failure) *cell->failure = *failure;
}

static void answer(once_waiter *w, kiln_status status, const kiln_error *failure) {
  if (status != KILN_OK && w->err) *w->err = *failure;
  w->status = status;
  w->answered = true;
}

/* Called with the lock, which it gives up during the work. */
static void run(once *cell, waiting_room *room, kiln_status (*work)(void *state, kiln_error *err),
                void *state) {
  pthread_mutex_unlock(&room->lock);
  kiln_error failure;
  kiln_status status = work(state, &failure);
  pthread_mutex_lock(&room->lock);
  atomic_store_explicit(&cell->done, status == KILN_OK, memory_order_release);
  if (status != KILN_OK) remember(cell, &failure);
  for (; cell->waiters; cell->waiters = cell->waiters->next)
    answer(cell->waiters, status, &failure);
  pthread_cond_broadcast(&room->finished);
}

kiln_status once_run(once *cell, waiting_room *room,
                     kiln_status (*work)(void *state, kiln_error *err), void *state,
                     kiln_error *err) {
  once_waiter self = {.err = err, .status = KILN_OK};
  pthread_mutex_lock(&room->lock);
  if (cell->failure) {
    answer(&self, cell->failure->status, cell->failure);
  } else if (!once_is_done(cell)) {
    self.next = cell->waiters;
    cell->waiters = &self;
    if (!self.next) run(cell, room, work, state);
    while (!self.answered) pthread_cond_wait(&room->finished, &room->lock);
  }
  pthread_mutex_unlock(&room->lock);
  return self.status;
}
