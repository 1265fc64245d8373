/* Starts the library's own threads. */
#pragma once

#include <pthread.h>
#include <signal.h>
#include <stdbool.h>

/* The thread blocks every signal, so that the application's handlers run on its own threads. `name`
 * has at most 15 characters. */
static inline bool thread_start(pthread_t *out, const char *name, void *(*body)(void *state),
                                void *state) {
  sigset_t all, callers;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &callers);
  bool has_started = pthread_create(out, NULL, body, state) == 0;
  pthread_sigmask(SIG_SETMASK, &callers, NULL);
  if (has_started) pthread_setname_np(*out, name);
  return has_started;
}
