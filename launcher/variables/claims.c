/* A variable's lock is granted in the order of asking, so neither readers nor writers can keep the
 * others out. A pthread_rwlock_t would not do: one who looks up to see if it has been cancelled
 * loses its place there. */
#include <stdlib.h>

#include "launcher/parallel/team.h"
#include "launcher/variables/store.h"

typedef struct waiter {
  struct waiter *next;
} waiter;

static int compare_claims(const void *a, const void *b) {
  return variable_key_compare(((const claim *)a)->variable->key, ((const claim *)b)->variable->key);
}

void claims_sort(claim *claims, size_t count) {
  if (count) qsort(claims, count, sizeof *claims, compare_claims);
}

static bool is_held_around(const claim *c) {
  for (const held_claims *held = claims_around; held; held = held->outer) {
    const claim *found =
        held->count ? bsearch(c, held->claims, held->count, sizeof *c, compare_claims) : NULL;
    if (found && found->variable == c->variable) return true; /* and not another store's */
  }
  return false;
}

static bool is_free_for(const claim *c) {
  return !c->variable->has_writer && !(c->writes && c->variable->readers);
}

static waiter **link_to(variable *v, const waiter *w) {
  waiter **link = &v->queue;
  while (*link != w) link = &(*link)->next;
  return link;
}

/* False if it was cancelled first. */
static bool wait_in_line(const claim *c, const kiln_cancellation *cancellation) {
  variable *v = c->variable;
  waiter self = {0};
  *link_to(v, NULL) = &self;
  while (!(v->queue == &self && is_free_for(c)) && !kiln_is_cancelled(cancellation))
    monitor_wait(&v->monitor, cancellation);
  *link_to(v, &self) = self.next;
  monitor_notify(&v->monitor);
  return !kiln_is_cancelled(cancellation);
}

static kiln_status claim_lock(const claim *c, const kiln_cancellation *cancellation,
                              kiln_error *err) {
  variable *v = c->variable;
  if (is_held_around(c)) {
    if (!c->writes) return KILN_OK;
    return FAIL(err, KILN_FAILED_PRECONDITION,
                "%s cannot be changed from within a run that uses it", variable_name(v->key).text);
  }
  pthread_mutex_lock(&v->monitor.lock);
  bool is_granted = (!v->queue && is_free_for(c)) || wait_in_line(c, cancellation);
  if (is_granted) {
    v->has_writer = c->writes;
    v->readers += !c->writes;
  }
  pthread_mutex_unlock(&v->monitor.lock);
  return is_granted ? KILN_OK : FAIL(err, KILN_CANCELLED, "the launch was cancelled");
}

static void claim_unlock(const claim *c) {
  if (is_held_around(c)) return;
  variable *v = c->variable;
  pthread_mutex_lock(&v->monitor.lock);
  v->has_writer = false;
  v->readers -= !c->writes;
  if (v->queue) monitor_notify(&v->monitor);
  pthread_mutex_unlock(&v->monitor.lock);
}

kiln_status claims_lock(const claim *claims, size_t count, const kiln_cancellation *cancellation,
                        kiln_error *err) {
  for (size_t i = 0; i < count; i++) {
    kiln_status status = claim_lock(&claims[i], cancellation, err);
    if (status != KILN_OK) {
      claims_unlock(claims, i);
      return status;
    }
  }
  return KILN_OK;
}

void claims_unlock(const claim *claims, size_t count) {
  while (count--) claim_unlock(&claims[count]);
}
