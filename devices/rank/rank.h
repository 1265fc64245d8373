/* What the launcher says of this process, and the CPUs that it should keep to. None of it needs
 * MPI.
 */
#pragma once

#include <sched.h>

#include "base/flags.h"
#include "kiln/ranks.h"

typedef enum job_launcher { NO_LAUNCHER, OPEN_MPI, HYDRA, SLURM } job_launcher;

typedef struct rank_place {
  kiln_rank_info info;
  job_launcher launcher;
  int granted_cpus;   /* to each rank, or 0 if the launcher does not say */
  char base_name[48]; /* "" with no launcher */
} rank_place;

/* Variables that make no sense count as absent. */
rank_place rank_from_environment(void);

/* For a context whose devices are yet to open. Puts the rank for "{rank}" in the paths of its own
 * files, binds the process, and lowers the default number of threads. Binding is only a matter of
 * speed, so its failures are passed over. */
void rank_settle(const rank_place *place, flags *settings);

/* Moves a process that the launcher did not bind to part `position` of `sharers` of these CPUs. */
void rank_bind_near(const rank_place *place, const cpu_set_t *near, int position, int sharers);

/* What follows is apart for the sake of tests. */

struct hwloc_topology;

/* One of `sharers` parts of the host's CPUs among `within`, which keep cores and caches whole where
 * they can. If there are too few CPUs, it is all of them. False if there are none. */
bool cpus_divide(struct hwloc_topology *host, const cpu_set_t *within, int position, int sharers,
                 cpu_set_t *out);

/* How many threads a rank should run on the `own` CPUs of its mask, which other ranks may have too.
 */
int rank_threads(const rank_place *place, int own, int on_host);
