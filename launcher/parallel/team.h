/* The threads of a parallel device, one for each component. They do one job at a time. */
#pragma once

#include "launcher/core/invocation.h"

typedef struct team team;

kiln_status team_create(int size, team **out, kiln_error *err);
/* Accepts NULL. */
void team_free(team *t);

typedef struct team_job {
  /* Does one member's part, and if that fails, sets `stop`. So does the caller's cancellation. */
  kiln_status (*work)(const struct team_job *self, int member, kiln_cancellation *stop,
                      kiln_error *err);
  /* Called once it is the job's turn, before any member works. */
  void (*begin)(const struct team_job *self);
  bool (*is_cancelled)(const struct team_job *self);
} team_job;

/* Returns when every member has. The error is the first that is not a cancellation, in the members'
 * order, or else the first. */
kiln_status team_run(team *t, const team_job *job, kiln_error *err);

/* The variables that the launches around this thread have locked. The members of a team have their
 * caller's for the length of a job. */
extern _Thread_local const struct held_claims *claims_around;
