/* Messages between the ranks of a job, with waits that end. No call here blocks inside MPI: each
 * polls, and meanwhile hears of failures and finds out whether it is waiting in vain.
 *
 * The first failure breaks the world for good, on every rank. One thread uses it at a time. */
#pragma once

#include "jit/ir/ir.h"
#include "kiln/launch.h"
#include "launcher/ranks/mpi.h"

enum {
  MAX_RANKS = 1 << 16, /* collectives keep a few words for each on the stack */
  MESSAGE_UNIT = 64,   /* sizes are multiples of this, so that MPI's int counts reach 128 GiB */
};

typedef struct world world;

/* Every rank calls this. *rank is the launcher's, and gets MPI's rank and size. */
kiln_status world_open(job_launcher launcher, kiln_rank_info *rank, world **out, kiln_error *err);

/* Memory for messages, which replaces the last. MPI cannot be made to let go of a message that is
 * under way, so this is never freed once the world is broken. */
kiln_status world_buffer(world *w, size_t size, char **out, kiln_error *err);

typedef struct transfer {
  int peer;
  bool is_send;
  char *data; /* in the world's buffer */
  size_t size;
  /* The world's own: */
  uint64_t number; /* among those between the two ranks in this direction */
  mpi_handle request;
} transfer;

/* Does them all, for `op`. The nth send to a rank meets that rank's nth receive from this one. */
kiln_status world_transfer(world *w, transfer *transfers, int count, const ir_op *op,
                           const kiln_cancellation *cancellation, kiln_error *err);

/* Fails if the world is broken or left, or if this thread or process may not call MPI. */
kiln_status world_check(const world *w, kiln_error *err);

/* Breaks the world, and tells the other ranks why unless it was broken already. */
void world_fail(world *w, const kiln_error *failure);

/* Waits until every rank has come here, then lets go of MPI. */
kiln_status world_leave(world *w, kiln_error *err);
/* Follows a leave or a failure. */
void world_free(world *w);
