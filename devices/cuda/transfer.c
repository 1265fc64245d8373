/* Copies. The host's side of each passes through pinned memory, which the GPU reaches by itself, in
 * two chunks that take turns: one is on the bus while the host works on the other. */
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/numbers.h"
#include "devices/cuda/session.h"

enum { CHUNK_BYTES = 2 << 20 };

/* One direction. Its lock comes before the GPU's. */
typedef struct lane {
  pthread_mutex_t lock;
  char *chunks; /* NULL until they are needed */
} lane;

typedef struct staging_area {
  lane up, down;
  /* Small uploads lie one after another in a chunk, so that none waits for the one before. */
  size_t filling, filled;
  gpu_ticket last_uses[2];
} staging_area;

kiln_status staging_area_open(staging_area **out, kiln_error *err) {
  *out = malloc(sizeof **out);
  if (!*out) return FAIL_NO_MEMORY(err);
  **out =
      (staging_area){.up.lock = PTHREAD_MUTEX_INITIALIZER, .down.lock = PTHREAD_MUTEX_INITIALIZER};
  return KILN_OK;
}

void staging_area_close(staging_area *s) {
  if (!s) return;
  if (s->up.chunks) cuda.pinned_deallocate(s->up.chunks);
  if (s->down.chunks) cuda.pinned_deallocate(s->down.chunks);
  free(s);
}

static kiln_status pin(gpu *g, size_t size, void **out, kiln_error *err) {
  return gpu_check(g, cuda.pinned_allocate(out, size, CU_MAPPED), "pin the host's memory", err);
}

typedef struct transfer {
  char *to;
  const char *from;
  size_t size;
} transfer;

static kiln_status through_lane(gpu *g, bool goes_up, transfer t,
                                kiln_status (*move)(gpu *g, transfer t, kiln_error *err),
                                kiln_error *err) {
  session *s;
  TRY(session_enter(g, &s, err));
  lane *l = goes_up ? &s->staging->up : &s->staging->down;
  pthread_mutex_lock(&l->lock);
  void *chunks = l->chunks;
  kiln_status status = chunks ? KILN_OK : pin(g, (size_t)2 * CHUNK_BYTES, &chunks, err);
  if (status == KILN_OK) {
    l->chunks = chunks;
    status = move(g, t, err);
  }
  pthread_mutex_unlock(&l->lock);
  session_leave();
  return status;
}

/* Uploads */

/* A mark follows a chunk's last use, or the wait for it would take in the other chunk's too. */
static kiln_status change_chunks(gpu *g, staging_area *area, kiln_error *err) {
  mark m;
  pthread_mutex_lock(&g->lock);
  kiln_status status = mark_covering(g, area->last_uses[area->filling], &m, err);
  pthread_mutex_unlock(&g->lock);
  TRY(status);
  TRY(gpu_wait(g, area->last_uses[!area->filling], err));
  area->filling = !area->filling;
  area->filled = 0;
  return KILN_OK;
}

static kiln_status move_up(gpu *g, transfer t, kiln_error *err) {
  const session *s = g->session;
  staging_area *area = s->staging;
  for (size_t done = 0, part; done < t.size; done += part) {
    if (area->filled == CHUNK_BYTES) TRY(change_chunks(g, area, err));
    part = (size_t)min64((int64_t)(t.size - done), (int64_t)(CHUNK_BYTES - area->filled));
    char *staged = area->up.chunks + area->filling * CHUNK_BYTES + area->filled;
    memcpy(staged, t.from + done, part);
    area->filled += (size_t)round_up((int64_t)part, CACHE_LINE);
    pthread_mutex_lock(&g->lock);
    area->last_uses[area->filling] = ticket_issue(g);
    cu_result code = cuda.copy_in(cu_address_of(t.to) + done, staged, part, s->stream);
    pthread_mutex_unlock(&g->lock);
    TRY(gpu_check(g, code, "copy from the host", err));
  }
  return KILN_OK;
}

kiln_status gpu_upload(gpu *g, void *to, const void *host, size_t size, kiln_error *err) {
  return size ? through_lane(g, true, (transfer){to, host, size}, move_up, err) : KILN_OK;
}

/* Downloads */

static size_t part_at(transfer t, size_t offset) {
  return (size_t)min64((int64_t)(t.size - offset), CHUNK_BYTES);
}

static char *chunk_at(const session *s, size_t offset) {
  return s->staging->down.chunks + offset / CHUNK_BYTES % 2 * CHUNK_BYTES;
}

static cu_result fetch_part(const session *s, transfer t, size_t offset) {
  if (offset >= t.size) return CU_OK;
  return cuda.copy_out(chunk_at(s, offset), cu_address_of(t.from) + offset, part_at(t, offset),
                       s->reading);
}

static kiln_status move_down(gpu *g, transfer t, kiln_error *err) {
  const session *s = g->session;
  cu_result code = fetch_part(s, t, 0);
  for (size_t done = 0; code == CU_OK && done < t.size; done += CHUNK_BYTES) {
    code = cuda.stream_finish(s->reading);
    if (code == CU_OK) code = fetch_part(s, t, done + CHUNK_BYTES);
    if (code == CU_OK) memcpy(t.to + done, chunk_at(s, done), part_at(t, done));
  }
  if (code != CU_OK) cuda.stream_finish(s->reading); /* nothing may outlast the caller's hold */
  return gpu_check(g, code, "copy to the host", err);
}

kiln_status gpu_download(gpu *g, void *host, const void *from, size_t size, gpu_ticket written,
                         kiln_error *err) {
  TRY(gpu_wait(g, written, err));
  return size ? through_lane(g, false, (transfer){host, from, size}, move_down, err) : KILN_OK;
}

/* Within and between GPUs */

kiln_status gpu_copy(gpu *g, void *to, const void *from, size_t size, kiln_error *err) {
  if (!size) return KILN_OK;
  session *s;
  TRY(session_lock(g, &s, err));
  ticket_issue(g);
  cu_result code = cuda.copy_within(cu_address_of(to), cu_address_of(from), size, s->stream);
  session_unlock(g);
  return gpu_check(g, code, "copy within its memory", err);
}

kiln_status gpu_copy_across(gpu *g, void *to, gpu *source, const void *from, size_t size,
                            gpu_ticket written, kiln_error *err) {
  TRY(gpu_wait(source, written, err));
  if (!size) return KILN_OK;
  session *s;
  TRY(session_lock(g, &s, err));
  gpu_ticket copied = ticket_issue(g);
  cu_result code = cuda.copy_between(cu_address_of(to), s->context, cu_address_of(from),
                                     source->session->context, size, s->stream);
  session_unlock(g);
  TRY(gpu_check(g, code, "copy from another GPU", err));
  return gpu_wait(g, copied, err);
}

/* Mailboxes */

kiln_status gpu_mailbox_take(gpu *g, gpu_mailbox **out, kiln_error *err) {
  session *s;
  TRY(session_lock(g, &s, err));
  gpu_mailbox *box = s->mailboxes;
  if (box) s->mailboxes = box->next;
  pthread_mutex_unlock(&g->lock);
  void *fresh = box;
  kiln_status status = box ? KILN_OK : pin(g, sizeof *box, &fresh, err);
  session_leave();
  TRY(status);
  *out = fresh;
  (*out)->is_cancelled = 0;
  return KILN_OK;
}

void gpu_mailbox_return(gpu *g, gpu_mailbox *box) {
  session *s = g->session;
  pthread_mutex_lock(&g->lock);
  box->next = s->mailboxes;
  s->mailboxes = box;
  pthread_mutex_unlock(&g->lock);
}

kiln_status gpu_peek(gpu *g, gpu_mailbox *box, void *host, const void *from, size_t size,
                     kiln_error *err) {
  session *s;
  TRY(session_lock(g, &s, err));
  gpu_ticket copied = ticket_issue(g);
  cu_result code = cuda.copy_out(&box->word, cu_address_of(from), size, s->stream);
  session_unlock(g);
  TRY(gpu_check(g, code, "copy to the host", err));
  TRY(gpu_wait(g, copied, err));
  memcpy(host, &box->word, size);
  return KILN_OK;
}
