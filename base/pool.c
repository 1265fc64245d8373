/* A job is cut into units, and each thread is dealt a run of them: its share, held in one atomic
 * word. The owner claims from the front of a share and thieves from the back, half of what is left
 * each time. A claim is the only way into a job. It keeps the job alive, so the description is
 * read only after one, and a late worker finds either nothing or a valid part of the next job. */
#include "base/pool.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/float_mode.h"
#include "base/fork.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "base/thread.h"

enum {
  UNITS_PER_SHARE = 8,
  SPIN_NS = 30 * 1000,   /* covers the gap between steps */
  YIELD_NS = 500 * 1000, /* covers a short serial step, but lets others have the core */
};

/* Cache lines are fetched in pairs. */
#define APART alignas(2 * CACHE_LINE)

typedef enum order { CARRY_ON, ASLEEP, STOP } order;

typedef struct share {
  alignas(uint64_t) uint16_t front;
  uint16_t back;    /* the units front to back - 1 are unclaimed */
  uint16_t workers; /* the job's; a thread numbered beyond has no scratch and must keep out */
  uint16_t order;
} share;

_Static_assert(POOL_MAX_THREADS <= UINT16_MAX / UNITS_PER_SHARE, "units are numbered in 16 bits");

/* Thread 0 is whoever runs the job. */
typedef struct member {
  APART _Atomic share share;
  sem_t wake;
  pthread_t thread;
  pool *pool;
} member;

typedef struct job {
  pool_task *task;
  void *state;
  int64_t items;
  int units;
  bool flushes;
} job;

enum { CALLER_ASLEEP = 1 << 30 };

struct pool {
  atomic_bool busy; /* guards the rest of this line */
  int threads;      /* lowered if a worker cannot start */
  int started, capacity;
  uint32_t generation; /* of the process that has the workers */
  cpu_set_t cpus;
  APART job job;
  APART atomic_int unfinished; /* units, plus CALLER_ASLEEP */
  member members[];
};

static void relax(void) {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#else
  __asm__ volatile("isb");
#endif
}

/* Zero before a wait. */
typedef struct patience {
  int64_t polls, since;
} patience;

/* Passes a moment between two polls, or returns false when it is time to sleep. */
static bool linger(patience *wait) {
  enum { POLLS_PER_CLOCK = 32 };
  relax();
  if (++wait->polls % POLLS_PER_CLOCK) return true;
  int64_t now = clock_ns();
  if (!wait->since) wait->since = now;
  if (now - wait->since > SPIN_NS) sched_yield();
  return now - wait->since < YIELD_NS;
}

static void sleep_until_woken(member *m) {
  while (sem_wait(&m->wake) != 0) continue; /* interrupted by a signal */
}

static void deal(member *m, share s) {
  share before = atomic_exchange(&m->share, s);
  if (before.order == ASLEEP) sem_post(&m->wake);
}

/* Runs what thread `self` can claim of one share, and returns how many units that was. */
static int drain(pool *p, int owner, int self) {
  _Atomic share *word = &p->members[owner].share;
  int done = 0;
  for (share s = atomic_load(word); s.front < s.back && self < s.workers;) {
    int count = (s.back - s.front + 1) / 2;
    int first = owner == self ? s.front : s.back - count;
    share rest = s;
    if (owner == self)
      rest.front += count;
    else
      rest.back -= count;
    if (!atomic_compare_exchange_weak(word, &s, rest)) continue;
    const job *j = &p->job;
    if (self) float_mode_enter(j->flushes);
    j->task(j->state, j->items * first / j->units, j->items * (first + count) / j->units, self);
    done += count;
    s = rest;
  }
  return done;
}

static int take_part(pool *p, int self, int workers) {
  int done = 0;
  for (int i = 0; i < workers; i++) done += drain(p, (self + i) % workers, self);
  return done;
}

/* Returns a share that has work or says STOP. */
static share await_share(member *m) {
  for (patience wait = {0};;) {
    share s = atomic_load(&m->share);
    if (s.front < s.back || s.order == STOP) return s;
    if (linger(&wait) || !atomic_compare_exchange_strong(&m->share, &s, (share){.order = ASLEEP}))
      continue;
    sleep_until_woken(m);
    wait = (patience){0};
  }
}

static void *work(void *argument) {
  member *m = argument;
  pool *p = m->pool;
  for (share s = await_share(m); s.order != STOP; s = await_share(m)) {
    int done = take_part(p, (int)(m - p->members), s.workers);
    if (done && atomic_fetch_sub(&p->unfinished, done) == CALLER_ASLEEP + done)
      sem_post(&p->members[0].wake);
  }
  return NULL;
}

/* A new thread may be queued behind its creator for milliseconds while other CPUs idle, so it is
 * first sent elsewhere. Where the system refuses a set, the thread stays as it was. */
static void place(pthread_t worker, const cpu_set_t *cpus) {
  cpu_set_t elsewhere = *cpus;
  CPU_CLR(sched_getcpu(), &elsewhere);
  pthread_setaffinity_np(worker, sizeof elsewhere, &elsewhere);
  pthread_setaffinity_np(worker, sizeof *cpus, cpus);
}

static void begin_without_workers(pool *p) {
  p->generation = fork_generation();
  p->threads = p->capacity;
  p->started = 1;
  for (member *m = p->members; m < p->members + p->capacity; m++) {
    atomic_init(&m->share, (share){0});
    sem_init(&m->wake, 0, 0);
    m->pool = p;
  }
}

static void forget_parents_workers(pool *p) {
  if (p->generation != fork_generation()) begin_without_workers(p);
}

static void start_workers(pool *p, int wanted) {
  for (; p->started < wanted; p->started++) {
    member *m = &p->members[p->started];
    if (!thread_start(&m->thread, "kiln worker", work, m)) {
      p->threads = p->started;
      break;
    }
    place(m->thread, &p->cpus);
  }
}

/* Sleeping frees this core for a worker that lost its own in the middle of a claim. */
static void await_workers(pool *p, int own_units) {
  for (patience wait = {0}; atomic_load(&p->unfinished) != own_units;) {
    if (linger(&wait)) continue;
    if (atomic_fetch_add(&p->unfinished, CALLER_ASLEEP - own_units) != own_units)
      sleep_until_woken(&p->members[0]);
    return;
  }
}

static void run_job(pool *p, int workers, int64_t items, pool_task *task, void *state) {
  forget_parents_workers(p);
  if (p->started < min64(workers, p->threads)) start_workers(p, (int)min64(workers, p->threads));
  workers = (int)min64(workers, p->threads);
  int units = (int)min64(items, (int64_t)workers * UNITS_PER_SHARE);
  p->job = (job){task, state, items, units, float_mode_flushes(float_mode_get())};
  atomic_store_explicit(&p->unfinished, units, memory_order_relaxed);
  for (int i = 0; i < workers; i++)
    deal(&p->members[i],
         (share){units * i / workers, units * (i + 1) / workers, workers, CARRY_ON});
  await_workers(p, take_part(p, 0, workers));
}

void pool_run(pool *p, int workers, int64_t items, pool_task *task, void *state) {
  workers = (int)min64(min64(workers, p->capacity), items);
  if (workers > 1 && !atomic_exchange_explicit(&p->busy, true, memory_order_acquire)) {
    run_job(p, workers, items, task, state);
    atomic_store_explicit(&p->busy, false, memory_order_release);
  } else if (items > 0) {
    task(state, 0, items, 0);
  }
}

typedef struct queue {
  void (*task)(void *state, int64_t item);
  void *state;
  int64_t items;
  _Atomic int64_t next;
} queue;

static void serve_queue(void *state, int64_t begin, int64_t end, int worker) {
  (void)begin, (void)end, (void)worker;
  queue *q = state;
  for (int64_t i = q->next++; i < q->items; i = q->next++) q->task(q->state, i);
}

void pool_run_in_order(pool *p, int64_t items, void (*task)(void *state, int64_t item),
                       void *state) {
  queue q = {task, state, items, 0};
  pool_run(p, p->capacity, min64(items, p->capacity), serve_queue, &q);
}

kiln_status pool_create(int threads, const cpu_set_t *cpus, pool **out, kiln_error *err) {
  size_t size = sizeof(pool) + (size_t)threads * sizeof(member);
  pool *p = *out = aligned_alloc(alignof(pool), size);
  if (!p) return FAIL_NO_MEMORY(err);
  memset(p, 0, size);
  p->capacity = threads;
  p->cpus = *cpus;
  begin_without_workers(p);
  return KILN_OK;
}

void pool_free(pool *p) {
  if (!p) return;
  forget_parents_workers(p);
  for (int i = 1; i < p->started; i++) deal(&p->members[i], (share){.order = STOP});
  for (int i = 1; i < p->started; i++) pthread_join(p->members[i].thread, NULL);
  for (int i = 0; i < p->capacity; i++) sem_destroy(&p->members[i].wake);
  free(p);
}
