#include "launcher/parallel/monitor.h"

#include <sched.h>
#include <time.h>

#include "base/clock.h"

enum {
  AWAKE_NS = 50 * 1000, /* covers the usual gap between replicas, and between launches */
  POLL_NS = 5 * 1000 * 1000,
  SECOND_NS = 1000 * 1000 * 1000,
};

/* A cancellation is only a flag, so those who wait wake now and then to look. */
static struct timespec poll_deadline(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  now.tv_nsec += POLL_NS;
  return (struct timespec){now.tv_sec + now.tv_nsec / SECOND_NS, now.tv_nsec % SECOND_NS};
}

void monitor_notify(monitor *m) {
  m->changes++;
  pthread_cond_broadcast(&m->changed);
}

void monitor_wait(monitor *m, bool polls) {
  unsigned seen = m->changes;
  int64_t start = clock_ns();
  pthread_mutex_unlock(&m->lock);
  while (m->changes == seen && clock_ns() - start < AWAKE_NS) sched_yield();
  pthread_mutex_lock(&m->lock);
  if (m->changes != seen) return;
  struct timespec deadline = poll_deadline();
  if (polls)
    pthread_cond_clockwait(&m->changed, &m->lock, CLOCK_MONOTONIC, &deadline);
  else
    pthread_cond_wait(&m->changed, &m->lock);
}

void monitor_close(monitor *m) {
  pthread_cond_destroy(&m->changed);
  pthread_mutex_destroy(&m->lock);
}
