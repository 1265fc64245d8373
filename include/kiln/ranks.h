/* The processes of a job that mpirun or srun started.
 *
 * A context that is made in one takes "/job:worker/replica:0/task:RANK" for its default base name,
 * and keeps the process to its share of the host's CPUs. Only kiln_ranks_join loads MPI. */
#ifndef KILN_RANKS_H
#define KILN_RANKS_H

#include "kiln/program.h"

#ifdef __cplusplus
extern "C" {
#endif

/* With no launcher, a process is rank 0 of 1. */
typedef struct kiln_rank_info {
  int32_t rank, size;             /* in the job */
  int32_t local_rank, local_size; /* on this host */
} kiln_rank_info;

/* Valid as long as the context. It is what the environment says, until a join gives it MPI's rank
 * and size. */
KILN_API const kiln_rank_info *kiln_rank_describe(const kiln_context *context);

/* This rank's device of a type such as "GPU", in any letter case: the ranks of a host take them in
 * turn. Unless the launcher bound the process, it moves to CPUs near that device. */
KILN_API kiln_status kiln_rank_device(kiln_context *context, const char *type, kiln_device_id *out,
                                      kiln_error *err);

typedef struct kiln_ranks_options {
  size_t struct_size;
  /* The columns of StableHLO's process grid; 0 means 1. Rank i is replica i / num_partitions and
   * partition i % num_partitions. */
  size_t num_partitions;
  /* If not NULL, its module gives the partitions instead, and if it has no collective, replica_id
   * or partition_id, the join does nothing. */
  const kiln_program *program;
} kiln_ranks_options;

/* Makes the context one process of a grid that spans the job: from now on the collectives of its
 * launches meet the other ranks'. Every rank calls this, while it has no launch under way, and must
 * then reach its collectives in the same order as the others, one at a time.
 *
 * If the application has initialised MPI, kiln uses a duplicate of MPI_COMM_WORLD and leaves the
 * rest alone. Otherwise kiln initialises MPI, and finalises it when the last context has left. */
KILN_API kiln_status kiln_ranks_join(kiln_context *context, const kiln_ranks_options *options,
                                     kiln_error *err);

/* With NULL for `failure`, waits until all ranks have left, and fails if any of them has. Releasing
 * the context does that too.
 *
 * Otherwise it returns at once, and the other ranks' collectives and leaves fail with this error.
 * After any failure kiln does not finalise MPI, so the exit of the process ends the job.
 *
 * A context that has not joined, or has already left, has nothing to do. */
KILN_API kiln_status kiln_ranks_leave(kiln_context *context, const kiln_error *failure,
                                      kiln_error *err);

#ifdef __cplusplus
}
#endif

#endif
