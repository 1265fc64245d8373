#include "launcher/parallel/venue.h"

#include <string.h>

#include "base/types.h"

/* The first member of the group who is not at this meeting in this state, or -1. */
static int first_absent(const venue *v, const visit *own, seat_state state) {
  for (int i = 0; i < own->group.count; i++) {
    int member = own->group.members[i];
    if (v->states[member] != state || !digest_equal(own->meeting, v->visits[member]->meeting))
      return member;
  }
  return -1;
}

/* The last to reach the state sets the whole group running. */
static void reach(venue *v, const visit *own, seat_state state) {
  v->states[own->group.members[own->group.own]] = state;
  if (first_absent(v, own, state) >= 0) return;
  for (int i = 0; i < own->group.count; i++) v->states[own->group.members[i]] = SEAT_RUNNING;
  monitor_notify(&v->monitor);
}

/* Follows who waits for whom. That ends at one who is running, or else the wait is endless. Only
 * the last link of a chain, or a member of a circle, reports it. */
static kiln_status check_progress(const venue *v, int process, kiln_error *err) {
  int awaited = first_absent(v, v->visits[process], SEAT_ARRIVED);
  if (v->states[awaited] == SEAT_ENDED)
    return FAIL(err, KILN_FAILED_PRECONDITION, "it waits for component %d, which has ended",
                awaited);
  int at = awaited;
  for (int steps = 0; at != process && steps < v->size && v->states[at] == SEAT_ARRIVED; steps++)
    at = first_absent(v, v->visits[at], SEAT_ARRIVED);
  if (at != process) return KILN_OK;
  const ir_op *other = v->visits[awaited]->op;
  return FAIL(err, KILN_FAILED_PRECONDITION,
              "it waits for component %d, which waits at another collective: %s on line %u",
              awaited, op_name(other->code), other->location.line);
}

static kiln_status enter(transport *t, const visit *own, kiln_error *err) {
  venue *v = (venue *)t;
  int process = own->group.members[own->group.own];
  kiln_status status = KILN_OK;
  pthread_mutex_lock(&v->monitor.lock);
  v->visits[process] = own;
  reach(v, own, SEAT_ARRIVED);
  while (v->states[process] == SEAT_ARRIVED) {
    status = kiln_is_cancelled(own->cancellation)
                 ? FAIL(err, KILN_CANCELLED, "the launch was cancelled")
                 : check_progress(v, process, err);
    if (status == KILN_OK)
      monitor_wait(&v->monitor, true);
    else
      v->states[process] = SEAT_RUNNING;
  }
  pthread_mutex_unlock(&v->monitor.lock);
  return status;
}

static char *buffer_of(const venue *v, const visit *own, int member, int buffer) {
  return v->visits[own->group.members[member]]->buffers[buffer];
}

static const char *find(transport *t, const visit *own, int index, int from) {
  return buffer_of((venue *)t, own, from, index);
}

static void hand_out_shares(const venue *v, const visit *own) {
  for (int i = 0; i < own->op->num_results; i++) {
    band share = visit_share(own, i, own->group.own);
    int result = own->op->num_operands + i;
    size_t size = kiln_dtype_size(own->op->results[i].type.dtype), offset = share.first * size;
    for (int member = 0; share.width && member < own->group.count; member++)
      if (member != own->group.own)
        memcpy(buffer_of(v, own, member, result) + offset, (char *)own->buffers[result] + offset,
               share.width * size);
  }
}

/* Waits until no member needs the caller's buffers. */
static kiln_status leave(transport *t, const visit *own, kiln_status outcome, kiln_error *err) {
  (void)err;
  venue *v = (venue *)t;
  if (outcome == KILN_OK) hand_out_shares(v, own);
  pthread_mutex_lock(&v->monitor.lock);
  reach(v, own, SEAT_LEAVING);
  while (v->states[own->group.members[own->group.own]] == SEAT_LEAVING)
    monitor_wait(&v->monitor, false);
  pthread_mutex_unlock(&v->monitor.lock);
  return outcome;
}

void venue_reset(venue *v) {
  v->transport = (transport){.enter = enter, .find = find, .leave = leave};
  for (int i = 0; i < v->size; i++) v->states[i] = SEAT_RUNNING;
}

void venue_end(venue *v, int process) {
  pthread_mutex_lock(&v->monitor.lock);
  v->states[process] = SEAT_ENDED;
  monitor_notify(&v->monitor);
  pthread_mutex_unlock(&v->monitor.lock);
}
