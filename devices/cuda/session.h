/* What a GPU has once it is in use, for the files of this folder. */
#pragma once

#include "devices/cuda/gpu.h"

enum { NUM_MARKS = 16, JOURNAL_LENGTH = 8 };

/* An event in the stream, after the work of a ticket. */
typedef struct mark {
  cu_event event;
  gpu_ticket ticket;
} mark;

/* A GPU reports a fault late, and does not say whose it is. So the latest launches are noted. */
typedef struct journal_entry {
  gpu_ticket ticket;
  char function[56], kernels[192];
} journal_entry;

/* Under the GPU's lock, apart from the handles. */
typedef struct session {
  cu_context context;
  cu_stream stream;
  cu_stream reading;   /* for downloads, which thus overtake later launches */
  cu_stream capturing; /* never runs anything */
  mark marks[NUM_MARKS];
  size_t num_marks; /* ever recorded */
  journal_entry journal[JOURNAL_LENGTH];
  size_t num_noted;
  kiln_error fault; /* with KILN_OK until there is one */
  struct allocator *allocator;
  struct staging_area *staging;
  gpu_mailbox *mailboxes; /* those not in use */
  struct blas *blas;      /* NULL until a dot asks for it */
} session;

/* Starts the session if need be. */
kiln_status session_of(gpu *g, session **out, kiln_error *err);

/* The same, and makes its context the thread's current one until session_leave. */
kiln_status session_enter(gpu *g, session **out, kiln_error *err);
void session_leave(void);

/* Both at once, and the lock. */
kiln_status session_lock(gpu *g, session **out, kiln_error *err);
void session_unlock(gpu *g);

/* Describes a failure of the driver's. `doing` completes "GPU:0 failed to". */
kiln_status gpu_failure(gpu *g, cu_result code, const char *doing, kiln_error *err);
static inline kiln_status gpu_check(gpu *g, cu_result code, const char *doing, kiln_error *err) {
  if (code == CU_OK) return KILN_OK;
  kiln_status status = gpu_failure(g, code, doing, err);
  return status == KILN_OK ? KILN_EXTERNAL : status; /* never the first, which analysers miss */
}

/* Under the lock, with the context current: */

/* For work that is queued before the lock is let go. */
static inline gpu_ticket ticket_issue(gpu *g) {
  gpu_ticket next = atomic_load_explicit(&g->queued, memory_order_relaxed) + 1;
  atomic_store_explicit(&g->queued, next, memory_order_release);
  return next;
}
/* The same for kernels, which are then to blame for a fault. `kernels` fills its array. */
void ticket_issue_to(gpu *g, const char *function, const char *kernels);

/* The earliest mark that covers the ticket, which is recorded now if there is none. */
kiln_status mark_covering(gpu *g, gpu_ticket ticket, mark *out, kiln_error *err);

/* With the context current and without the lock. Unless `cancelled` is NULL, it is copied to `flag`
 * for as long as the wait lasts. */
kiln_status mark_await(gpu *g, mark m, const atomic_int *cancelled, atomic_int *flag,
                       kiln_error *err);

/* The parts of a session. Each closer follows the last work, and accepts NULL. */
kiln_status allocator_open(gpu *g, struct allocator **out, kiln_error *err);
void allocator_close(struct allocator *a, cu_stream stream);
kiln_status staging_area_open(struct staging_area **out, kiln_error *err);
void staging_area_close(struct staging_area *s);
void blas_close(gpu *g, struct blas *b);
