#include "launcher/parallel/venue.h"

#include <string.h>

#include "base/types.h"

void venue_reset(venue *v) {
  for (int i = 0; i < v->size; i++) v->states[i] = SEAT_RUNNING;
}

/* Processes may run different programs, or different branches of one. */
static bool same_collective(const ir_op *a, const ir_op *b) {
  if (a == b) return true;
  const ir_collective *x = &a->collective, *y = &b->collective;
  if (a->code != b->code || a->num_operands != b->num_operands ||
      a->num_results != b->num_results || x->channel != y->channel || x->dim != y->dim ||
      x->concat_dim != y->concat_dim)
    return false;
  for (int i = 0; i < a->num_results; i++)
    if (!type_equal(a->operands[i]->type, b->operands[i]->type) ||
        !type_equal(a->results[i].type, b->results[i].type))
      return false;
  return true;
}

static bool same_meeting(const visit *a, const visit *b) {
  return a->group.count == b->group.count &&
         memcmp(a->group.members, b->group.members, a->group.count) == 0 &&
         digest_equal(a->combiner, b->combiner) && same_collective(a->op, b->op);
}

/* The first member of the group who is not at this meeting in this state, or -1. */
static int first_absent(const venue *v, const visit *meeting, seat_state state) {
  for (int i = 0; i < meeting->group.count; i++) {
    int member = meeting->group.members[i];
    if (v->states[member] != state || !same_meeting(meeting, v->visits[member])) return member;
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

kiln_status venue_enter(venue *v, const visit *own, const kiln_cancellation *cancellation,
                        kiln_error *err) {
  int process = own->group.members[own->group.own];
  kiln_status status = KILN_OK;
  pthread_mutex_lock(&v->monitor.lock);
  v->visits[process] = own;
  reach(v, own, SEAT_ARRIVED);
  while (v->states[process] == SEAT_ARRIVED) {
    status = kiln_is_cancelled(cancellation) ? FAIL(err, KILN_CANCELLED, "the launch was cancelled")
                                             : check_progress(v, process, err);
    if (status == KILN_OK)
      monitor_wait(&v->monitor, true);
    else
      v->states[process] = SEAT_RUNNING;
  }
  pthread_mutex_unlock(&v->monitor.lock);
  return status;
}

void venue_leave(venue *v, const visit *own) {
  pthread_mutex_lock(&v->monitor.lock);
  reach(v, own, SEAT_LEAVING);
  while (v->states[own->group.members[own->group.own]] == SEAT_LEAVING)
    monitor_wait(&v->monitor, false);
  pthread_mutex_unlock(&v->monitor.lock);
}

void venue_end(venue *v, int process) {
  pthread_mutex_lock(&v->monitor.lock);
  v->states[process] = SEAT_ENDED;
  monitor_notify(&v->monitor);
  pthread_mutex_unlock(&v->monitor.lock);
}
