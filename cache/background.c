/* Each piece of work gets a new thread, which costs little beside a compile and leaves none idle.
 */
#include "cache/background.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>

typedef struct worker {
  pthread_t thread;
  bool needs_joining;
  atomic_bool is_busy;
  digest key;
  void (*work)(void *state);
  void *state;
} worker;

struct background {
  pthread_mutex_t lock;
  int count;
  worker workers[];
};

kiln_status background_create(int most, background **out, kiln_error *err) {
  *out = calloc(1, sizeof **out + most * sizeof(worker));
  if (!*out) return FAIL_NO_MEMORY(err);
  pthread_mutex_init(&(*out)->lock, NULL);
  (*out)->count = most;
  return KILN_OK;
}

static void join(worker *w) {
  if (w->needs_joining) pthread_join(w->thread, NULL);
  w->needs_joining = false;
}

void background_free(background *b) {
  if (!b) return;
  for (int i = 0; i < b->count; i++) join(&b->workers[i]);
  pthread_mutex_destroy(&b->lock);
  free(b);
}

static void *run(void *state) {
  worker *w = state;
  w->work(w->state);
  w->is_busy = false;
  return NULL;
}

static worker *worker_for(background *b, digest key) {
  worker *idle = NULL;
  for (worker *w = b->workers; w < b->workers + b->count; w++) {
    if (!w->is_busy)
      idle = w;
    else if (digest_equal(w->key, key))
      return NULL;
  }
  return idle;
}

/* The application's signals are for its own threads. */
static bool spawn(worker *w) {
  sigset_t all, callers;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &callers);
  w->is_busy = true;
  w->needs_joining = !pthread_create(&w->thread, NULL, run, w);
  if (!w->needs_joining) w->is_busy = false;
  pthread_sigmask(SIG_SETMASK, &callers, NULL);
  return w->needs_joining;
}

bool background_start(background *b, digest key, void (*work)(void *state), void *state) {
  pthread_mutex_lock(&b->lock);
  worker *w = worker_for(b, key);
  if (w) {
    join(w);
    w->key = key;
    w->work = work;
    w->state = state;
  }
  bool started = w && spawn(w);
  pthread_mutex_unlock(&b->lock);
  return started;
}
