/* A plugin's compile shows no progress and may take minutes. While it lasts, a thread renews the
 * job's leases, so that other processes wait for it rather than start their own. */
#pragma once

#include "launcher/core/compile.h"

typedef struct heartbeat {
  store_visit *visit;
  int64_t gap_ns;
  background *thread; /* NULL if there is none */
  pthread_mutex_t lock;
  pthread_cond_t ended;
  bool has_ended;
} heartbeat;

/* If it cannot start, the worst outcome is a second compile. */
void heartbeat_start(heartbeat *h, const compile_job *job);
void heartbeat_stop(heartbeat *h);
