#include "cache/shared/outbox.h"

#include "base/thread.h"
#include "cache/waiting.h"

static void *work(void *state) {
  outbox *o = state;
  pthread_mutex_lock(&o->lock);
  for (chore *c; (c = o->first);) {
    o->first = c->next;
    pthread_mutex_unlock(&o->lock);
    c->run(c);
    pthread_mutex_lock(&o->lock);
  }
  o->is_working = false;
  pthread_cond_broadcast(&o->emptied);
  pthread_mutex_unlock(&o->lock);
  return NULL;
}

/* A thread that has stopped working no longer needs the lock. */
static void join_idle_thread(outbox *o) {
  if (o->needs_joining) pthread_join(o->thread, NULL);
  o->needs_joining = false;
}

void outbox_post(outbox *o, chore *c) {
  c->next = NULL;
  pthread_mutex_lock(&o->lock);
  *(o->first ? &o->last->next : &o->first) = c;
  o->last = c;
  bool falls_to_caller = false;
  if (!o->is_working) {
    join_idle_thread(o);
    o->is_working = true;
    o->needs_joining = thread_start(&o->thread, "kiln outbox", work, o);
    falls_to_caller = !o->needs_joining;
  }
  pthread_mutex_unlock(&o->lock);
  if (falls_to_caller) work(o);
}

bool outbox_drain(outbox *o, int64_t deadline_ns) {
  pthread_mutex_lock(&o->lock);
  while (o->is_working && wait_until(&o->emptied, &o->lock, deadline_ns)) continue;
  bool is_done = !o->is_working;
  if (is_done) join_idle_thread(o);
  pthread_mutex_unlock(&o->lock);
  return is_done;
}
