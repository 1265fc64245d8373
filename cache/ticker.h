/* Calls a function at a steady pace, on a thread of its own. It renews leases during work that
 * shows no progress, and falls silent when the process is stopped or killed. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

/* Zero is a ticker that is not running. */
typedef struct ticker {
  void (*tick)(void *state);
  void *state;
  int64_t gap_ns;
  bool is_running, must_stop;
  pthread_t thread;
  pthread_mutex_t lock;
  pthread_cond_t stop;
} ticker;

/* Ticks at once, and then a few times in each `timeout_ms`. If no thread can be had it never ticks,
 * which for a lease costs at most a second compile. */
void ticker_start(ticker *t, int64_t timeout_ms, void (*tick)(void *state), void *state);
/* Waits for a tick that is under way. */
void ticker_stop(ticker *t);
