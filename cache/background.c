/* Each piece of work gets a new thread, which costs little beside a compile and leaves none idle.
 */
#include "cache/background.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fork.h"
#include "base/thread.h"

typedef struct worker {
  pthread_t thread;
  uint32_t generation; /* of the process that has the thread */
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

/* A process that exits must not run LLVM's destructors under a compile, and one that forks must not
 * leave its child a compile's locks, so both wait for the work of every pool. */
static atomic_int under_way;
static _Thread_local bool is_worker; /* which cannot wait for itself */

/* A forked child has none of the threads. */
static void forget_work(void) {
  under_way = 0;
}

static void finish_work(void) {
  while (under_way && !is_worker) sleep_ns(NS_PER_MS);
}

static void finish_work_for_thread(void *unused) {
  (void)unused;
  finish_work();
}

/* glibc's hook for C++ thread_local destructors. */
// NOLINTBEGIN(bugprone-reserved-identifier)
int __cxa_thread_atexit_impl(void (*destructor)(void *), void *object, void *library);
extern void *__dso_handle;
// NOLINTEND(bugprone-reserved-identifier)

/* LLVM registers destructors as it compiles, and those run before an older atexit handler. The main
 * thread's own destructors run before them all; atexit is the next best, for other threads. */
static void finish_work_at_exit(void) {
  static atomic_bool on_any_thread, on_main_thread;
  if (!atomic_exchange(&on_any_thread, true)) {
    atexit(finish_work);
    pthread_atfork(finish_work, NULL, forget_work);
  }
  if (gettid() == getpid() && !atomic_exchange(&on_main_thread, true))
    __cxa_thread_atexit_impl(finish_work_for_thread, NULL, &__dso_handle);
}

kiln_status background_create(int most, background **out, kiln_error *err) {
  *out = calloc(1, sizeof **out + most * sizeof(worker));
  if (!*out) return FAIL_NO_MEMORY(err);
  pthread_mutex_init(&(*out)->lock, NULL);
  (*out)->count = most;
  finish_work_at_exit();
  return KILN_OK;
}

static void join(worker *w) {
  if (w->needs_joining && w->generation == fork_generation()) pthread_join(w->thread, NULL);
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
  is_worker = true;
  w->work(w->state);
  w->is_busy = false;
  under_way--;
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

static bool spawn(worker *w) {
  w->is_busy = true;
  w->generation = fork_generation();
  under_way++;
  w->needs_joining = thread_start(&w->thread, "kiln compiler", run, w);
  if (!w->needs_joining) {
    w->is_busy = false;
    under_way--;
  }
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
