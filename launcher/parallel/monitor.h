/* A lock, and a way to wait for a change in what it guards. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

typedef struct monitor {
  pthread_mutex_t lock;
  pthread_cond_t changed;
  atomic_uint changes;
} monitor;

#define MONITOR_INITIALIZER {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, 0}

/* Both are called with the lock held. */
void monitor_notify(monitor *m);
/* Stays awake briefly, then sleeps. If it `polls`, it also returns in time to see a cancellation.
 */
void monitor_wait(monitor *m, bool polls);

void monitor_close(monitor *m);
