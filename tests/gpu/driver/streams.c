/* Streams and events. A stream's work runs on whichever thread comes to wait for it, and no further
 * than that thread needs. */
#include <stdlib.h>
#include <string.h>

#include "tests/gpu/driver/driver.h"

/* With this much queued, a launch waits for room. */
enum { QUEUE_DEPTH = 1024 };

struct cu_event_s {
  handle handle;
  cu_stream stream; /* NULL until it is recorded */
  uint64_t position;
};

static pthread_cond_t progress = PTHREAD_COND_INITIALIZER;

/* Lists of work */

work work_duplicate(work w) {
  if (w.data) w.data = memcpy(allocate_zeroed(w.size), w.data, w.size);
  return w;
}

cu_node nodes_append(cu_node *first, cu_node *last, work w) {
  cu_node node = allocate_zeroed(sizeof *node);
  node->work = w;
  *(*first ? &(*last)->next : first) = node;
  return *last = node;
}

void nodes_free(cu_node first) {
  for (cu_node next; first; first = next) {
    next = first->next;
    free(first->work.data);
    free(first);
  }
}

/* Running */

static cu_result advance(cu_stream s, uint64_t position);

static cu_result run(const work *w, cu_context c) {
  if (w->kind == WORK_WAIT) return advance(w->awaited, w->position);
  if (w->kind == WORK_BIRTH || w->kind == WORK_DEATH) return memory_work_run(w);
  if (c->fault) return c->fault;
  if (w->kind == WORK_COPY) return memory_work_run(w);
  if (w->kind == WORK_KERNEL) return kernel_run(w, c);
  return w->call(w->data) ? CU_OK : CU_ILLEGAL_ADDRESS;
}

static cu_result advance(cu_stream s, uint64_t position) {
  cu_context c = s->handle.context;
  while (s->done < position) {
    if (s->is_running) {
      pthread_cond_wait(&progress, &driver_lock);
      continue;
    }
    cu_node node = s->first;
    s->first = node->next;
    node->next = NULL;
    s->is_running = true;
    cu_result fault = run(&node->work, c);
    if (!c->fault) c->fault = fault;
    kernel_note_queued(&node->work, -1);
    nodes_free(node);
    s->is_running = false;
    s->done++;
    pthread_cond_broadcast(&progress);
  }
  return c->fault;
}

cu_result stream_drain(cu_stream s) {
  return advance(s, s->queued);
}

/* The real legacy stream also waits for the blocking ones, which kiln must not rely on. */
static void follow_legacy(cu_stream s) {
  cu_stream legacy = s->handle.context->legacy;
  if (!s->is_blocking || !legacy || legacy->done == legacy->queued) return;
  nodes_append(&s->first, &s->last,
               (work){.kind = WORK_WAIT, .awaited = legacy, .position = legacy->queued});
  s->queued++;
}

cu_result stream_submit(cu_stream s, work w) {
  if (s->capture) {
    if (w.kind > WORK_LIBRARY) stand_in_misuse("only kernels and copies are meant to be captured");
    nodes_append(&s->capture->first, &s->capture->last, w);
    return s->capture->is_spoilt ? CAPTURE_INVALIDATED : CU_OK;
  }
  follow_legacy(s);
  nodes_append(&s->first, &s->last, w);
  kernel_note_queued(&w, 1);
  s->queued++;
  if (w.kind == WORK_KERNEL && setting("CUDA_LAUNCH_BLOCKING", 0)) return stream_drain(s);
  if (s->queued > QUEUE_DEPTH) advance(s, s->queued - QUEUE_DEPTH);
  return CU_OK;
}

cu_result stand_in_queue(cu_stream s, bool (*call)(const void *data), const void *data,
                         size_t size) {
  ENTER(NEEDS_CONTEXT);
  work w = {.kind = WORK_LIBRARY, .call = call, .data = (void *)data, .size = size};
  return stream_submit(stream_of(s), work_duplicate(w));
}

/* Streams */

static cu_stream stream_make(void) {
  return handle_create("stream", sizeof(struct cu_stream_s));
}

cu_stream stream_of(cu_stream s) {
  cu_context c = current_context();
  if (!s && !c->legacy) c->legacy = stream_make();
  if (!s) return c->legacy;
  handle_check(s, "stream");
  return s;
}

cu_result cuStreamCreate(cu_stream *out, unsigned flags) {
  ENTER(NEEDS_CONTEXT);
  if (flags != CU_BLOCKING && flags != CU_NON_BLOCKING) return CU_INVALID_VALUE;
  *out = stream_make();
  (*out)->is_blocking = flags == CU_BLOCKING;
  return CU_OK;
}

cu_result cuStreamDestroy_v2(cu_stream s) {
  ENTER(NEEDS_CONTEXT);
  handle_destroy(s, "stream");
  if (s->capture) stand_in_misuse("a stream was destroyed while it captured");
  while (s->has_helper) pthread_cond_wait(&progress, &driver_lock);
  return stream_drain(s);
}

cu_result cuStreamSynchronize(cu_stream s) {
  ENTER(NEEDS_CONTEXT);
  s = stream_of(s);
  if (!s->capture) return stream_drain(s);
  s->capture->is_spoilt = true;
  return CAPTURE_UNSUPPORTED;
}

/* Events */

cu_result cuEventCreate(cu_event *out, unsigned flags) {
  ENTER(NEEDS_CONTEXT);
  if (flags != CU_UNTIMED) return NOT_SUPPORTED;
  *out = handle_create("event", sizeof **out);
  return CU_OK;
}

cu_result cuEventDestroy_v2(cu_event e) {
  ENTER(NEEDS_CONTEXT);
  handle_destroy(e, "event");
  return CU_OK;
}

cu_result cuEventRecord(cu_event e, cu_stream s) {
  ENTER(NEEDS_CONTEXT);
  handle_check(e, "event");
  e->stream = stream_of(s);
  follow_legacy(e->stream);
  e->position = e->stream->queued;
  if (e->stream->capture) stand_in_misuse("an event was recorded during a capture");
  return CU_OK;
}

cu_result cuEventSynchronize(cu_event e) {
  ENTER(NEEDS_CONTEXT);
  handle_check(e, "event");
  return e->stream ? advance(e->stream, e->position) : CU_OK;
}

/* Frees its argument, a copy of an event. */
static void *help(void *state) {
  cu_event e = state;
  pthread_mutex_lock(&driver_lock);
  advance(e->stream, e->position);
  e->stream->has_helper = false;
  pthread_cond_broadcast(&progress);
  pthread_mutex_unlock(&driver_lock);
  free(e);
  return NULL;
}

/* A poll must not wait, even for a kernel that never ends, so it starts a thread on the work. */
cu_result cuEventQuery(cu_event e) {
  ENTER(NEEDS_CONTEXT);
  handle_check(e, "event");
  if (!e->stream || e->stream->done >= e->position) return CU_OK;
  if (!e->stream->has_helper) {
    e->stream->has_helper = true;
    pthread_t helper;
    if (pthread_create(&helper, NULL, help, memcpy(allocate_zeroed(sizeof *e), e, sizeof *e)))
      abort();
    pthread_detach(helper);
  }
  /* The helper may share one core with a caller that spins. */
  struct timespec soon;
  clock_gettime(CLOCK_REALTIME, &soon);
  soon.tv_nsec = soon.tv_nsec < 999000000 ? soon.tv_nsec + 1000000 : 999999999;
  pthread_cond_timedwait(&progress, &driver_lock, &soon);
  return CU_NOT_READY;
}
