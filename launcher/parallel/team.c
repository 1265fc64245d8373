#include "launcher/parallel/team.h"

#include <stdlib.h>

#include "base/fork.h"
#include "base/thread.h"
#include "launcher/parallel/monitor.h"

_Thread_local const struct held_claims *claims_around;

typedef struct team_member {
  team *team;
  pthread_t thread;
  bool has_work;
  kiln_status status;
  kiln_error error;
} team_member;

struct team {
  monitor monitor;
  const team_job *job; /* NULL between turns */
  const struct held_claims *callers_claims;
  kiln_cancellation stop;
  int size, started, working;
  _Atomic uint32_t generation; /* of the process that has the threads */
  bool is_closing;
  team_member members[];
};

static void *serve_jobs(void *state) {
  team_member *m = state;
  team *t = m->team;
  pthread_mutex_lock(&t->monitor.lock);
  while (!t->is_closing) {
    if (!m->has_work) {
      monitor_wait(&t->monitor, false);
      continue;
    }
    pthread_mutex_unlock(&t->monitor.lock);
    claims_around = t->callers_claims;
    m->status = t->job->work(t->job, (int)(m - t->members), &t->stop, &m->error);
    pthread_mutex_lock(&t->monitor.lock);
    m->has_work = false;
    if (!--t->working) monitor_notify(&t->monitor);
  }
  pthread_mutex_unlock(&t->monitor.lock);
  return NULL;
}

static void begin_without_threads(team *t) {
  t->monitor = (monitor)MONITOR_INITIALIZER;
  t->started = 0;
  t->generation = fork_generation();
}

/* Threads of a forked child may meet here, and the team's own lock may be a lost thread's. */
static void forget_parents_threads(team *t) {
  static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
  if (t->generation == fork_generation()) return;
  pthread_mutex_lock(&lock);
  if (t->generation != fork_generation()) begin_without_threads(t);
  pthread_mutex_unlock(&lock);
}

static kiln_status start_members(team *t, kiln_error *err) {
  for (team_member *m = t->members + t->started; t->started < t->size; m++, t->started++) {
    m->team = t;
    if (!thread_start(&m->thread, "kiln replica", serve_jobs, m))
      return FAIL(err, KILN_OUT_OF_MEMORY, "cannot start %d threads for the replicas", t->size);
  }
  return KILN_OK;
}

kiln_status team_create(int size, team **out, kiln_error *err) {
  team *t = calloc(1, sizeof *t + size * sizeof *t->members);
  if (!t) return FAIL_NO_MEMORY(err);
  t->size = size;
  begin_without_threads(t);
  kiln_status status = start_members(t, err);
  if (status == KILN_OK)
    *out = t;
  else
    team_free(t);
  return status;
}

void team_free(team *t) {
  if (!t) return;
  forget_parents_threads(t);
  pthread_mutex_lock(&t->monitor.lock);
  t->is_closing = true;
  monitor_notify(&t->monitor);
  pthread_mutex_unlock(&t->monitor.lock);
  for (int i = 0; i < t->started; i++) pthread_join(t->members[i].thread, NULL);
  monitor_close(&t->monitor);
  free(t);
}

static kiln_status await_turn(team *t, const team_job *job, kiln_error *err) {
  for (int i = 0; i < t->size; i++)
    if (pthread_equal(t->members[i].thread, pthread_self()))
      return FAIL(err, KILN_FAILED_PRECONDITION,
                  "a replica cannot launch on the parallel device that it is a part of");
  for (; !job->is_cancelled(job); monitor_wait(&t->monitor, true))
    if (!t->job) return KILN_OK;
  return FAIL(err, KILN_CANCELLED, "the launch was cancelled");
}

static kiln_status first_failure(const team *t, kiln_error *err) {
  const team_member *chosen = t->members;
  for (const team_member *m = t->members; m < t->members + t->size; m++)
    if (chosen->status == KILN_OK ||
        (chosen->status == KILN_CANCELLED && m->status != KILN_OK && m->status != KILN_CANCELLED))
      chosen = m;
  if (chosen->status != KILN_OK && err) *err = chosen->error;
  return chosen->status;
}

static kiln_status take_turn(team *t, const team_job *job, kiln_error *err) {
  TRY(start_members(t, err));
  TRY(await_turn(t, job, err));
  t->job = job;
  t->callers_claims = claims_around;
  t->stop.is_cancelled = 0;
  job->begin(job);
  for (t->working = 0; t->working < t->size; t->working++) t->members[t->working].has_work = true;
  monitor_notify(&t->monitor);
  for (; t->working; monitor_wait(&t->monitor, true))
    if (job->is_cancelled(job)) kiln_cancel(&t->stop);
  t->job = NULL;
  monitor_notify(&t->monitor);
  return first_failure(t, err);
}

kiln_status team_run(team *t, const team_job *job, kiln_error *err) {
  forget_parents_threads(t);
  pthread_mutex_lock(&t->monitor.lock);
  kiln_status status = take_turn(t, job, err);
  pthread_mutex_unlock(&t->monitor.lock);
  return status;
}
