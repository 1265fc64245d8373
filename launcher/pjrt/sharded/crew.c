#include "launcher/pjrt/sharded/crew.h"

#include <stdlib.h>

#include "launcher/parallel/replica.h"
#include "launcher/parallel/team.h"
#include "launcher/parallel/venue.h"

typedef struct crew {
  struct crew *next;
  team *team;
  venue venue;
} crew;

static void crew_free(crew *c) {
  team_free(c->team);
  monitor_close(&c->venue.monitor);
  free(c);
}

static kiln_status crew_create(int size, crew **out, kiln_error *err) {
  crew *c = *out = calloc(1, sizeof *c);
  if (!c) return FAIL_NO_MEMORY(err);
  c->venue.size = size;
  c->venue.monitor = (monitor)MONITOR_INITIALIZER;
  kiln_status status = team_create(size, &c->team, err);
  if (status != KILN_OK) crew_free(c);
  return status;
}

static crew *take_idle(crew_pool *crews, int size) {
  pthread_mutex_lock(&crews->lock);
  crew **link = &crews->idle;
  while (*link && (*link)->venue.size != size) link = &(*link)->next;
  crew *found = *link;
  if (found) *link = found->next;
  pthread_mutex_unlock(&crews->lock);
  return found;
}

static void make_idle(crew_pool *crews, crew *c) {
  pthread_mutex_lock(&crews->lock);
  c->next = crews->idle;
  crews->idle = c;
  pthread_mutex_unlock(&crews->lock);
}

void crew_pool_close(crew_pool *crews) {
  for (crew *c = crews->idle; c; c = crews->idle) {
    crews->idle = c->next;
    crew_free(c);
  }
  pthread_mutex_destroy(&crews->lock);
}

typedef struct crew_job {
  team_job base;
  crew *crew;
  process_grid grid;
  const invocation *call;
  crew_step *step;
  void *state;
} crew_job;

static kiln_status take_step(const team_job *base, int member, kiln_cancellation *stop,
                             kiln_error *err) {
  const crew_job *job = (const crew_job *)base;
  replica r = {.server = replica_server(job->call->servers),
               .grid = job->grid,
               .process = member,
               .transport = &job->crew->venue.transport,
               .cancellation = stop};
  invocation call = *job->call;
  call.servers = &r.server;
  call.cancellation = stop;
  kiln_status status = job->step(job->state, member, &call, err);
  if (status != KILN_OK) kiln_cancel(stop); /* first, so that no peer blames this one's end */
  venue_end(&job->crew->venue, member);
  return status;
}

static void open_venue(const team_job *base) {
  venue_reset(&((const crew_job *)base)->crew->venue);
}

static bool is_cancelled(const team_job *base) {
  return kiln_is_cancelled(((const crew_job *)base)->call->cancellation);
}

kiln_status crew_run(crew_pool *crews, process_grid grid, const invocation *call, crew_step *step,
                     void *state, kiln_error *err) {
  int size = grid.replicas * grid.partitions;
  if (size > MAX_PROCESSES)
    return FAIL(err, KILN_UNSUPPORTED, "a program runs on at most %d devices, not %d",
                MAX_PROCESSES, size);
  crew *c = take_idle(crews, size);
  if (!c) TRY(crew_create(size, &c, err));
  crew_job job = {{take_step, open_venue, is_cancelled}, c, grid, call, step, state};
  kiln_status status = team_run(c->team, &job.base, err);
  make_idle(crews, c);
  return status;
}
