#include <stdlib.h>
#include <string.h>

#include "launcher/pjrt/plugin/objects.h"

typedef struct callback {
  struct callback *next;
  PJRT_Event_OnReadyCallback function;
  void *state;
} callback;

struct PJRT_Event {
  atomic_bool is_ready;
  refcount holders;
  pthread_mutex_t lock;
  pthread_cond_t fired;
  callback *callbacks;
  kiln_error *failure; /* NULL unless it was born failed */
};

PJRT_Event ready_event = {.is_ready = true};

PJRT_Event *event_create(void) {
  PJRT_Event *e = malloc(sizeof *e);
  if (!e) return NULL;
  *e = (PJRT_Event){
      .holders = 2, .lock = PTHREAD_MUTEX_INITIALIZER, .fired = PTHREAD_COND_INITIALIZER};
  return e;
}

PJRT_Event *event_of_failure(const kiln_error *failure) {
  PJRT_Event *e = malloc(sizeof *e + sizeof *failure);
  if (!e) return NULL;
  *e = (PJRT_Event){true, 1, PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER,
                    .failure = memcpy(e + 1, failure, sizeof *failure)};
  return e;
}

static PJRT_Error *outcome_of(const PJRT_Event *e) {
  return e->failure ? own_error(e->failure->status, e->failure) : NULL;
}

static void event_release(PJRT_Event *e) {
  if (!e || e == &ready_event || !refcount_release(&e->holders)) return;
  pthread_cond_destroy(&e->fired);
  pthread_mutex_destroy(&e->lock);
  free(e);
}

void event_fire(PJRT_Event *e) {
  pthread_mutex_lock(&e->lock);
  atomic_store_explicit(&e->is_ready, true, memory_order_release);
  pthread_cond_broadcast(&e->fired);
  pthread_mutex_unlock(&e->lock);
  for (callback *c = e->callbacks, *next; c; c = next) {
    next = c->next;
    c->function(NULL, c->state);
    free(c);
  }
  event_release(e);
}

ANSWER(Event_Destroy, event_release(args->event))
ANSWER(Event_IsReady, args->is_ready = args->event->is_ready)

PJRT_Error *own_Event_Error(PJRT_Event_Error_Args *args) {
  return outcome_of(args->event);
}

static void await(PJRT_Event *e) {
  if (e->is_ready) return;
  pthread_mutex_lock(&e->lock);
  while (!e->is_ready) pthread_cond_wait(&e->fired, &e->lock);
  pthread_mutex_unlock(&e->lock);
}

void event_finish(PJRT_Event *e) {
  await(e);
  event_release(e);
}

PJRT_Error *own_Event_Await(PJRT_Event_Await_Args *args) {
  await(args->event);
  return outcome_of(args->event);
}

/* False if the event has fired meanwhile. */
static bool enlist(PJRT_Event *e, callback *c) {
  pthread_mutex_lock(&e->lock);
  bool is_pending = !e->is_ready;
  if (is_pending) {
    c->next = e->callbacks;
    e->callbacks = c;
  }
  pthread_mutex_unlock(&e->lock);
  return is_pending;
}

PJRT_Error *own_Event_OnReady(PJRT_Event_OnReady_Args *args) {
  if (!args->event->is_ready) {
    kiln_error err;
    callback *c = malloc(sizeof *c);
    if (!c) return own_error(FAIL_NO_MEMORY(&err), &err);
    *c = (callback){.function = args->callback, .state = args->user_arg};
    if (enlist(args->event, c)) return NULL;
    free(c);
  }
  args->callback(outcome_of(args->event), args->user_arg);
  return NULL;
}
