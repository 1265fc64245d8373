/* Besides data, ranks send each other two kinds of *notice*:
 *
 * A failure goes from the rank that had it to all others.
 *
 * A probe goes from a rank that has waited a while to the peer that it waits for. If that peer has
 * yet to post its end of the transfer and is waiting too, it passes the probe on in the same way.
 * In a sound job each step leads to an earlier collective. So a probe that comes back to its
 * origin, or reaches a rank that has ended, proves that the wait is endless, with no timeout to
 * tune. */
#include "launcher/ranks/world.h"

#include <limits.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/fork.h"
#include "base/memory.h"
#include "base/numbers.h"

enum { DATA_TAG, NOTICE_TAG };
enum {
  AWAKE_MS = 20, /* after which a wait sleeps between polls */
  NAP_NS = 200 * 1000,
  FIRST_PROBE_MS = 100,
  LONGEST_PROBE_GAP_MS = 10 * 1000,
  FAREWELL_MS = 2000, /* for a failure's notices to leave this process */
};

typedef struct notice {
  int origin;
  kiln_error failure; /* KILN_OK in a probe, which has the rest: */
  int sender, hops;
  bool is_send;    /* the sender waits for a send of its own */
  uint64_t number; /* of that transfer */
  opcode code;     /* where it waits */
  uint32_t line;
} notice;

typedef struct letter {
  bool is_pending;
  mpi_handle request;
} letter;

typedef struct peer {
  uint64_t posted[2]; /* receives from it, and sends to it */
  letter farewell;
} peer;

struct world {
  mpi_library mpi;
  mpi_handle comm, unit;
  int rank, size;
  uint32_t generation;
  bool has_left;
  kiln_error failure; /* what broke it; KILN_OK until then */
  notice incoming, probe, farewell;
  letter listening, probing;
  char *buffer;
  size_t capacity;
  world *next_broken;
  peer peers[];
};

/* Notices */

static kiln_status poll_letter(world *w, letter *l, kiln_error *err) {
  int is_done = true;
  int code = l->is_pending ? w->mpi.Test(&l->request, &is_done, w->mpi.status_ignore) : MPI_SUCCESS;
  l->is_pending = !is_done && code == MPI_SUCCESS;
  return mpi_check(&w->mpi, code, err);
}

static kiln_status send_notice(world *w, const notice *n, int to, letter *l, kiln_error *err) {
  int code = w->mpi.Isend(n, sizeof *n, w->mpi.byte, to, NOTICE_TAG, w->comm, &l->request);
  l->is_pending = code == MPI_SUCCESS;
  return mpi_check(&w->mpi, code, err);
}

static kiln_status listen_for_notice(world *w, kiln_error *err) {
  int code = w->mpi.Irecv(&w->incoming, sizeof w->incoming, w->mpi.byte, w->mpi.any_source,
                          NOTICE_TAG, w->comm, &w->listening.request);
  w->listening.is_pending = code == MPI_SUCCESS;
  return mpi_check(&w->mpi, code, err);
}

static void stop_listening(world *w) {
  if (!w->listening.is_pending) return;
  w->mpi.Cancel(&w->listening.request);
  poll_letter(w, &w->listening, NULL);
}

/* One wait, for some transfers or for the end of the job. */
typedef struct waiting {
  const ir_op *op;         /* NULL at the end of the job */
  const transfer *awaited; /* the first that is not done */
  const kiln_cancellation *cancellation;
  int64_t start_ns;
  double next_probe_ms;
} waiting;

static waiting waiting_from_now(const ir_op *op) {
  return (waiting){.op = op, .start_ns = clock_ns(), .next_probe_ms = FIRST_PROBE_MS};
}

static void pause_in(const waiting *wait) {
  if (clock_ms_since(wait->start_ns) < AWAKE_MS)
    sched_yield();
  else
    sleep_ns(NAP_NS);
}

/* One that cannot go now is dropped, since its origin will send another. */
static kiln_status send_probe(world *w, const waiting *wait, int origin, int hops,
                              kiln_error *err) {
  TRY(poll_letter(w, &w->probing, err));
  if (w->probing.is_pending || hops > w->size) return KILN_OK;
  w->probe = (notice){.origin = origin,
                      .sender = w->rank,
                      .hops = hops,
                      .is_send = wait->awaited->is_send,
                      .number = wait->awaited->number,
                      .code = wait->op->code,
                      .line = wait->op->location.line};
  return send_notice(w, &w->probe, wait->awaited->peer, &w->probing, err);
}

static kiln_status answer_probe(world *w, const waiting *wait, const notice *n, kiln_error *err) {
  if (n->number < w->peers[n->sender].posted[!n->is_send]) return KILN_OK;
  if (!wait->op)
    return FAIL(err, KILN_FAILED_PRECONDITION,
                "rank %d has ended, but rank %d waits for it at %s on line %u", w->rank, n->sender,
                op_name(n->code), n->line);
  if (n->origin != w->rank) return send_probe(w, wait, n->origin, n->hops + 1, err);
  return FAIL(err, KILN_FAILED_PRECONDITION,
              "rank %d waits for rank %d, while rank %d waits for it at another collective: %s on "
              "line %u",
              w->rank, wait->awaited->peer, n->sender, op_name(n->code), n->line);
}

static kiln_status adopt_failure(world *w, const notice *n, kiln_error *err) {
  error_set(&w->failure, n->failure.status, "rank %d failed: %s", n->origin, n->failure.message);
  return world_check(w, err);
}

static kiln_status heed_notices(world *w, const waiting *wait, kiln_error *err) {
  for (;;) {
    TRY(poll_letter(w, &w->listening, err));
    if (w->listening.is_pending) return KILN_OK;
    notice n = w->incoming;
    if (n.failure.status != KILN_OK) return adopt_failure(w, &n, err);
    TRY(listen_for_notice(w, err));
    TRY(answer_probe(w, wait, &n, err));
  }
}

/* Failure */

static kiln_status check_caller(const world *w, kiln_error *err) {
  if (w->generation != fork_generation())
    return FAIL(err, KILN_FAILED_PRECONDITION, "a forked process is not one of the ranks");
  int is_finalised, level, is_main;
  w->mpi.Finalized(&is_finalised);
  if (w->has_left || is_finalised)
    return FAIL(err, KILN_FAILED_PRECONDITION, "this rank has left the job");
  w->mpi.Query_thread(&level);
  w->mpi.Is_thread_main(&is_main);
  if (is_main || level >= MPI_THREAD_SERIALIZED) return KILN_OK;
  return FAIL(err, KILN_FAILED_PRECONDITION,
              "only the main thread may use MPI, unless it is initialised with "
              "MPI_THREAD_SERIALIZED");
}

kiln_status world_check(const world *w, kiln_error *err) {
  if (w->failure.status == KILN_OK) return check_caller(w, err);
  if (err) *err = w->failure;
  return w->failure.status;
}

/* The process may exit next, so the notices get time to leave it. */
void world_fail(world *w, const kiln_error *failure) {
  if (world_check(w, NULL) != KILN_OK) return;
  error_set(&w->failure, failure->status ? failure->status : KILN_EXTERNAL, "%.*s",
            (int)sizeof failure->message, failure->message);
  w->farewell = (notice){.origin = w->rank, .failure = w->failure};
  for (int to = 0; to < w->size; to++)
    if (to != w->rank) send_notice(w, &w->farewell, to, &w->peers[to].farewell, NULL);
  waiting wait = waiting_from_now(NULL);
  for (peer *p = w->peers; p < w->peers + w->size; p++)
    while (poll_letter(w, &p->farewell, NULL) == KILN_OK && p->farewell.is_pending &&
           clock_ms_since(wait.start_ns) < FAREWELL_MS)
      pause_in(&wait);
  stop_listening(w);
}

/* MPI may fail a message to a rank that has exited before this one has read why it did. */
static bool hears_of_failure(world *w) {
  for (waiting wait = waiting_from_now(NULL); clock_ms_since(wait.start_ns) < FAREWELL_MS;
       pause_in(&wait)) {
    if (!w->listening.is_pending || poll_letter(w, &w->listening, NULL) != KILN_OK) break;
    if (w->listening.is_pending) continue;
    if (w->incoming.failure.status != KILN_OK) return true;
    listen_for_notice(w, NULL);
  }
  return false;
}

static kiln_status settle(world *w, kiln_status status, const kiln_error *failure,
                          kiln_error *err) {
  if (status == KILN_OK) return KILN_OK;
  if (status == KILN_EXTERNAL && hears_of_failure(w)) return adopt_failure(w, &w->incoming, err);
  world_fail(w, failure);
  if (err) *err = *failure;
  return status;
}

/* Transfers */

kiln_status world_buffer(world *w, size_t size, char **out, kiln_error *err) {
  if (size > w->capacity) {
    memory_free(w->buffer, w->capacity);
    w->buffer = memory_allocate(size);
    w->capacity = w->buffer ? size : 0;
    if (!w->buffer) return FAIL_NO_MEMORY(err);
  }
  *out = w->buffer;
  return KILN_OK;
}

/* One poll of a transfer, until it sets *is_over. */
typedef kiln_status transfer_step(world *w, transfer *t, int *is_over, kiln_error *err);

static kiln_status post(world *w, transfer *t, kiln_error *err) {
  if (t->size / MESSAGE_UNIT > INT_MAX)
    return FAIL(err, KILN_UNSUPPORTED, "a message of %zu bytes is too large for MPI", t->size);
  t->number = w->peers[t->peer].posted[t->is_send]++;
  if (!t->is_send) return KILN_OK;
  int units = (int)(t->size / MESSAGE_UNIT);
  int code = w->mpi.Isend(t->data, units, w->unit, t->peer, DATA_TAG, w->comm, &t->request);
  return mpi_check(&w->mpi, code, err);
}

/* A receive starts only once its message is known to fit, since MPICH aborts if one does not. */
static kiln_status start_receive(world *w, transfer *t, int *has_come, kiln_error *err) {
  const mpi_library *mpi = &w->mpi;
  mpi_status envelope;
  TRY(mpi_check(mpi, mpi->Iprobe(t->peer, DATA_TAG, w->comm, has_come, &envelope), err));
  if (!*has_come) return KILN_OK;
  int units;
  TRY(mpi_check(mpi, mpi->Get_count(&envelope, w->unit, &units), err));
  if ((size_t)units * MESSAGE_UNIT != t->size)
    return FAIL(err, KILN_FAILED_PRECONDITION, "rank %d is at another collective than rank %d",
                t->peer, w->rank);
  int code = mpi->Irecv(t->data, units, w->unit, t->peer, DATA_TAG, w->comm, &t->request);
  return mpi_check(mpi, code, err);
}

static kiln_status finish(world *w, transfer *t, int *is_done, kiln_error *err) {
  return mpi_check(&w->mpi, w->mpi.Test(&t->request, is_done, w->mpi.status_ignore), err);
}

static kiln_status await(world *w, waiting *wait, transfer_step *step, transfer *t,
                         kiln_error *err) {
  for (wait->awaited = t;; pause_in(wait)) {
    int is_over = false;
    TRY(step(w, t, &is_over, err));
    if (is_over) return KILN_OK;
    TRY(heed_notices(w, wait, err));
    if (kiln_is_cancelled(wait->cancellation))
      return FAIL(err, KILN_CANCELLED, "the launch was cancelled");
    double waited_ms = clock_ms_since(wait->start_ns);
    if (waited_ms < wait->next_probe_ms) continue;
    wait->next_probe_ms = waited_ms + (double)min64((int64_t)waited_ms, LONGEST_PROBE_GAP_MS);
    TRY(send_probe(w, wait, w->rank, 1, err));
  }
}

static kiln_status transfer_all(world *w, transfer *transfers, int count, const ir_op *op,
                                const kiln_cancellation *cancellation, kiln_error *err) {
  transfer *end = transfers + count;
  for (transfer *t = transfers; t < end; t++) TRY(post(w, t, err));
  waiting wait = waiting_from_now(op);
  wait.cancellation = cancellation;
  for (transfer *t = transfers; t < end; t++)
    if (!t->is_send) TRY(await(w, &wait, start_receive, t, err));
  wait.start_ns = clock_ns(); /* data moves only while it is polled, so stay awake for that */
  for (transfer *t = transfers; t < end; t++) TRY(await(w, &wait, finish, t, err));
  return KILN_OK;
}

kiln_status world_transfer(world *w, transfer *transfers, int count, const ir_op *op,
                           const kiln_cancellation *cancellation, kiln_error *err) {
  kiln_error failure;
  return settle(w, transfer_all(w, transfers, count, op, cancellation, &failure), &failure, err);
}

/* Beginning and end */

static kiln_status check_size(const kiln_rank_info *said, int size, kiln_error *err) {
  if (size > MAX_RANKS)
    return FAIL(err, KILN_UNSUPPORTED, "a grid has at most %d ranks, not %d", MAX_RANKS, size);
  if (size > 1 || said->size == 1) return KILN_OK;
  return FAIL(err, KILN_FAILED_PRECONDITION,
              "the launcher started %d ranks, but MPI sees only this one: name the launcher's own "
              "library in KILN_MPI, or give srun the right --mpi",
              said->size);
}

static kiln_status connect_ranks(world *w, kiln_error *err) {
  const mpi_library *mpi = &w->mpi;
  TRY(check_caller(w, err));
  TRY(mpi_check(mpi, mpi->Comm_dup(mpi->comm_world, &w->comm), err));
  TRY(mpi_check(mpi, mpi->Comm_set_errhandler(w->comm, mpi->errors_return), err));
  TRY(mpi_check(mpi, mpi->Type_contiguous(MESSAGE_UNIT, mpi->byte, &w->unit), err));
  TRY(mpi_check(mpi, mpi->Type_commit(&w->unit), err));
  return listen_for_notice(w, err);
}

/* After a failure MPI is not released, as finalising it would wait for ranks that will not come. */
kiln_status world_open(job_launcher launcher, kiln_rank_info *rank, world **out, kiln_error *err) {
  world head = {.generation = fork_generation()};
  TRY(mpi_acquire(launcher, &head.mpi, err));
  head.mpi.Comm_rank(head.mpi.comm_world, &head.rank);
  head.mpi.Comm_size(head.mpi.comm_world, &head.size);
  TRY(check_size(rank, head.size, err));
  world *w = calloc(1, sizeof *w + head.size * sizeof *w->peers);
  if (!w) return FAIL_NO_MEMORY(err);
  *w = head;
  kiln_status status = connect_ranks(w, err);
  if (status != KILN_OK) {
    free(w);
    return status;
  }
  rank->rank = w->rank;
  rank->size = w->size;
  *out = w;
  return KILN_OK;
}

static kiln_status await_all_ranks(world *w, kiln_error *err) {
  letter barrier = {.is_pending = true};
  TRY(mpi_check(&w->mpi, w->mpi.Ibarrier(w->comm, &barrier.request), err));
  for (waiting wait = waiting_from_now(NULL);; pause_in(&wait)) {
    TRY(poll_letter(w, &barrier, err));
    TRY(poll_letter(w, &w->probing, err));
    TRY(heed_notices(w, &wait, err));
    if (!barrier.is_pending && !w->probing.is_pending) return KILN_OK;
  }
}

kiln_status world_leave(world *w, kiln_error *err) {
  TRY(world_check(w, err));
  kiln_error failure;
  TRY(settle(w, await_all_ranks(w, &failure), &failure, err));
  w->has_left = true;
  stop_listening(w);
  w->mpi.Type_free(&w->unit);
  w->mpi.Comm_free(&w->comm);
  mpi_release(&w->mpi);
  return KILN_OK;
}

void world_free(world *w) {
  static world *_Atomic broken; /* which MPI may yet write to */
  if (w->has_left && !w->listening.is_pending) {
    memory_free(w->buffer, w->capacity);
    free(w);
  } else {
    w->next_broken = atomic_exchange(&broken, w);
  }
}
