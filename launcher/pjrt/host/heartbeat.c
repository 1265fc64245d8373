#include "launcher/pjrt/host/heartbeat.h"

#include <time.h>

#include "base/clock.h"

enum { BEATS_PER_LEASE = 4, NS_PER_SECOND = 1000000000 };

static void beat(void *state) {
  heartbeat *h = state;
  pthread_mutex_lock(&h->lock);
  while (!h->has_ended) {
    stored_renew(h->visit);
    int64_t next = clock_ns() + h->gap_ns;
    struct timespec until = {next / NS_PER_SECOND, next % NS_PER_SECOND};
    pthread_cond_clockwait(&h->ended, &h->lock, CLOCK_MONOTONIC, &until);
  }
  pthread_mutex_unlock(&h->lock);
}

void heartbeat_start(heartbeat *h, const compile_job *job) {
  const signature *s = job->signature;
  int64_t lease_ns = s->program->context->flags.cache_lease_ms * (int64_t)(NS_PER_SECOND / 1000);
  *h = (heartbeat){job->visit, lease_ns / BEATS_PER_LEASE, .lock = PTHREAD_MUTEX_INITIALIZER,
                   .ended = PTHREAD_COND_INITIALIZER};
  if (job->visit && signature_store(s) && background_create(1, &h->thread, NULL) == KILN_OK)
    background_start(h->thread, s->key, beat, h);
}

void heartbeat_stop(heartbeat *h) {
  pthread_mutex_lock(&h->lock);
  h->has_ended = true;
  pthread_cond_signal(&h->ended);
  pthread_mutex_unlock(&h->lock);
  background_free(h->thread);
  pthread_cond_destroy(&h->ended);
  pthread_mutex_destroy(&h->lock);
}
