#include "devices/cuda/session.h"

#include <stdlib.h>

static void close_handles(session *s) {
  for (gpu_mailbox *box = s->mailboxes, *next; box; box = next) {
    next = box->next;
    cuda.pinned_deallocate(box);
  }
  for (int i = 0; i < NUM_MARKS; i++)
    if (s->marks[i].event) cuda.event_destroy(s->marks[i].event);
  if (s->capturing) cuda.stream_destroy(s->capturing);
  if (s->reading) cuda.stream_destroy(s->reading);
  if (s->stream) cuda.stream_destroy(s->stream);
}

/* Failures are ignored: after a fault every call fails, and all that is left is to let go. */
static void end_session(gpu *g, session *s) {
  bool is_current = cuda.context_push(s->context) == CU_OK;
  if (s->stream) cuda.stream_finish(s->stream);
  blas_close(g, s->blas);
  staging_area_close(s->staging);
  allocator_close(s->allocator, s->stream);
  close_handles(s);
  if (is_current) session_leave();
  cuda.context_release(g->handle);
  free(s);
}

/* Blocking streams keep in order with CUDA's legacy default stream, where other libraries work on
 * the memory that they share with kiln. A capture would not survive that work. */
static cu_result create_handles(session *s) {
  cu_result code = cuda.stream_create(&s->stream, CU_BLOCKING);
  if (code == CU_OK) code = cuda.stream_create(&s->reading, CU_BLOCKING);
  if (code == CU_OK) code = cuda.stream_create(&s->capturing, CU_NON_BLOCKING);
  for (int i = 0; i < NUM_MARKS && code == CU_OK; i++)
    code = cuda.event_create(&s->marks[i].event, CU_UNTIMED);
  return code;
}

static kiln_status furnish(gpu *g, session *s, kiln_error *err) {
  TRY(gpu_check(g, cuda.context_push(s->context), "enter its context", err));
  kiln_status status = gpu_check(g, create_handles(s), "make its streams", err);
  if (status == KILN_OK) status = allocator_open(g, &s->allocator, err);
  if (status == KILN_OK) status = staging_area_open(&s->staging, err);
  session_leave();
  return status;
}

/* The primary context is the one that other libraries use, so memory can pass between them. */
static kiln_status start_session(gpu *g, kiln_error *err) {
  session *s = calloc(1, sizeof *s);
  if (!s) return FAIL_NO_MEMORY(err);
  cu_result code = cuda.context_retain(&s->context, g->handle);
  if (code != CU_OK) {
    free(s);
    return gpu_check(g, code, "make its context", err);
  }
  kiln_status status = furnish(g, s, err);
  if (status == KILN_OK)
    g->session = s;
  else
    end_session(g, s);
  return status;
}

kiln_status session_of(gpu *g, session **out, kiln_error *err) {
  if (!g->sm)
    return FAIL(err, KILN_INVALID_ARGUMENT, "GPU:%d can only be compiled for, since it is %s",
                g->device.info.ordinal, g->description);
  if (cuda_is_inherited()) return FAIL(err, KILN_FAILED_PRECONDITION, CUDA_FORK_ADVICE);
  *out = g->session;
  if (*out) return KILN_OK;
  pthread_mutex_lock(&g->lock);
  kiln_status status = g->session ? KILN_OK : start_session(g, err);
  pthread_mutex_unlock(&g->lock);
  *out = g->session;
  return status;
}

kiln_status session_enter(gpu *g, session **out, kiln_error *err) {
  TRY(session_of(g, out, err));
  return gpu_check(g, cuda.context_push((*out)->context), "enter its context", err);
}

void session_leave(void) {
  cu_context left;
  cuda.context_pop(&left);
}

kiln_status session_lock(gpu *g, session **out, kiln_error *err) {
  TRY(session_enter(g, out, err));
  pthread_mutex_lock(&g->lock);
  return KILN_OK;
}

void session_unlock(gpu *g) {
  pthread_mutex_unlock(&g->lock);
  session_leave();
}

void gpu_close(gpu *g) {
  if (g->session && !cuda_is_inherited()) end_session(g, g->session);
  free(g);
}
