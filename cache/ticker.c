#include "cache/ticker.h"

#include "base/thread.h"
#include "cache/waiting.h"

enum { TICKS_PER_TIMEOUT = 4 };

static void *run(void *state) {
  ticker *t = state;
  for (bool must_stop = false; !must_stop;) {
    int64_t next_ns = clock_ns() + t->gap_ns;
    t->tick(t->state);
    pthread_mutex_lock(&t->lock);
    while (!t->must_stop && wait_until(&t->stop, &t->lock, next_ns)) continue;
    must_stop = t->must_stop;
    pthread_mutex_unlock(&t->lock);
  }
  return NULL;
}

void ticker_start(ticker *t, int64_t timeout_ms, void (*tick)(void *state), void *state) {
  *t = (ticker){tick, state, timeout_ms * NS_PER_MS / TICKS_PER_TIMEOUT,
                .lock = PTHREAD_MUTEX_INITIALIZER, .stop = PTHREAD_COND_INITIALIZER};
  t->is_running = thread_start(&t->thread, "kiln lease", run, t);
}

void ticker_stop(ticker *t) {
  if (!t->is_running) return;
  pthread_mutex_lock(&t->lock);
  t->must_stop = true;
  pthread_cond_signal(&t->stop);
  pthread_mutex_unlock(&t->lock);
  pthread_join(t->thread, NULL);
  t->is_running = false;
}
