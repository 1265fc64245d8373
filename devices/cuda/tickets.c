/* Waiting for work, and saying what went wrong with it.
 *
 * An event would add a third to the cost of a short launch, so one is recorded only when somebody
 * comes to wait, or after a launch that is long enough not to notice. */
#include <string.h>

#include "base/bytes.h"
#include "base/clock.h"
#include "devices/cuda/session.h"

/* Faults */

void ticket_issue_to(gpu *g, const char *function, const char *kernels) {
  session *s = g->session;
  journal_entry *entry = &s->journal[s->num_noted++ % JOURNAL_LENGTH];
  entry->ticket = ticket_issue(g);
  size_t length = strnlen(function, sizeof entry->function - 1);
  memcpy(entry->function, function, length);
  entry->function[length] = '\0';
  memcpy(entry->kernels, kernels, sizeof entry->kernels);
}

/* These leave the context unusable. */
static bool is_fault(cu_result code) {
  return code == CU_ILLEGAL_ADDRESS || code == CU_LAUNCH_TIMEOUT || code == CU_ASSERT ||
         code == CU_ECC_UNCORRECTABLE || (code >= CU_STACK_ERROR && code <= CU_LAUNCH_FAILED);
}

static bool is_noted_again(const session *s, size_t position) {
  const journal_entry *entry = &s->journal[position % JOURNAL_LENGTH];
  while (++position < s->num_noted) {
    const journal_entry *later = &s->journal[position % JOURNAL_LENGTH];
    if (!strcmp(entry->kernels, later->kernels) && !strcmp(entry->function, later->function))
      return true;
  }
  return false;
}

/* The launches that were not seen to finish, latest first. */
static void list_suspects(const gpu *g, const session *s, bytes *out) {
  enum { MOST = 3 };
  size_t listed = 0, position = s->num_noted;
  for (; position && s->num_noted - position < JOURNAL_LENGTH; position--) {
    const journal_entry *entry = &s->journal[(position - 1) % JOURNAL_LENGTH];
    if (entry->ticket <= g->finished) return;
    if (is_noted_again(s, position - 1)) continue;
    if (listed == MOST) break;
    bytes_printf(out, "%s %s of @%s", listed++ ? ", or" : " in", entry->kernels, entry->function);
  }
  if (position) bytes_printf(out, ", or an earlier launch");
}

static void describe_fault(const gpu *g, session *s, cu_result code) {
  bytes suspects = {0};
  list_suspects(g, s, &suspects);
  const char *where = suspects.size && !suspects.failed ? suspects.data : "";
  bool is_certain = cuda.is_blocking || !strchr(where, ',');
  error_set(&s->fault, KILN_EXTERNAL, "GPU:%d faulted%s: %s%s", g->device.info.ordinal, where,
            cuda_describe(code).text,
            is_certain ? "" : ". Set CUDA_LAUNCH_BLOCKING=1 to find out which kernel it was");
  bytes_free(&suspects);
}

kiln_status gpu_failure(gpu *g, cu_result code, const char *doing, kiln_error *err) {
  session *s = g->session;
  if (!s || !is_fault(code))
    return FAIL(err, code == CU_OUT_OF_MEMORY ? KILN_OUT_OF_MEMORY : KILN_EXTERNAL,
                "GPU:%d failed to %s: %s", g->device.info.ordinal, doing, cuda_describe(code).text);
  pthread_mutex_lock(&g->lock);
  if (s->fault.status == KILN_OK) describe_fault(g, s, code);
  pthread_mutex_unlock(&g->lock);
  return FAIL(err, KILN_EXTERNAL, "%s", s->fault.message);
}

/* Marks. One that is recorded again while a thread waits for it only makes that wait longer. */

kiln_status mark_covering(gpu *g, gpu_ticket ticket, mark *out, kiln_error *err) {
  session *s = g->session;
  for (size_t i = 0; i < NUM_MARKS; i++) {
    *out = s->marks[(s->num_marks + i) % NUM_MARKS];
    if (out->ticket >= ticket) return KILN_OK;
  }
  mark *fresh = &s->marks[s->num_marks % NUM_MARKS];
  TRY(gpu_check(g, cuda.event_record(fresh->event, s->stream), "record an event", err));
  s->num_marks++;
  fresh->ticket = gpu_now(g);
  *out = *fresh;
  return KILN_OK;
}

static kiln_status note_outcome(gpu *g, mark m, cu_result code, kiln_error *err) {
  TRY(gpu_check(g, code, "finish its work", err));
  gpu_ticket known = g->finished;
  while (known < m.ticket && !atomic_compare_exchange_weak(&g->finished, &known, m.ticket)) {
  }
  return KILN_OK;
}

/* The driver's own wait spins too. This one gives the core up once a wait has proved long. */
static cu_result watch(cu_event event, const atomic_int *cancelled, atomic_int *flag) {
  enum { SPIN_NS = 10 * 1000 * 1000, NAP_NS = 50 * 1000 };
  for (int64_t start = clock_ns();;) {
    if (*cancelled) *flag = 1;
    cu_result code = cuda.event_poll(event);
    if (code != CU_NOT_READY) return code;
    if (clock_ns() - start > SPIN_NS) sleep_ns(NAP_NS);
  }
}

kiln_status mark_await(gpu *g, mark m, const atomic_int *cancelled, atomic_int *flag,
                       kiln_error *err) {
  cu_result code = cancelled ? watch(m.event, cancelled, flag) : cuda.event_wait(m.event);
  return note_outcome(g, m, code, err);
}

/* If this succeeds, the context is current. */
static kiln_status enter_with_mark(gpu *g, gpu_ticket ticket, mark *out, kiln_error *err) {
  session *s;
  TRY(session_lock(g, &s, err));
  kiln_status status = mark_covering(g, ticket, out, err);
  pthread_mutex_unlock(&g->lock);
  if (status != KILN_OK) session_leave();
  return status;
}

kiln_status gpu_wait(gpu *g, gpu_ticket ticket, kiln_error *err) {
  if (ticket <= g->finished) return KILN_OK;
  mark m;
  TRY(enter_with_mark(g, ticket, &m, err));
  kiln_status status = mark_await(g, m, NULL, NULL, err);
  session_leave();
  return status;
}

bool gpu_has_reached(gpu *g, gpu_ticket ticket) {
  mark m;
  if (ticket <= g->finished || enter_with_mark(g, ticket, &m, NULL) != KILN_OK) return true;
  cu_result code = cuda.event_poll(m.event);
  if (code != CU_NOT_READY) note_outcome(g, m, code, NULL);
  session_leave();
  return code != CU_NOT_READY;
}
