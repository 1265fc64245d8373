#include "base/events.h"

#include <pthread.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "base/trace.h"

static const char *const names[] = {
    [KILN_EVENT_MEMORY_HIT] = "memory_hit",
    [KILN_EVENT_DISK_HIT] = "disk_hit",
    [KILN_EVENT_MISS] = "miss",
    [KILN_EVENT_COMPILE] = "compile",
    [KILN_EVENT_KERNEL_COMPILE] = "kernel_compile",
    [KILN_EVENT_KERNEL_HIT] = "kernel_hit",
    [KILN_EVENT_PARSE] = "parse",
    [KILN_EVENT_LOAD] = "load",
    [KILN_EVENT_WAIT] = "wait",
    [KILN_EVENT_STORE] = "store",
    [KILN_EVENT_MEMORY_EVICTION] = "memory_eviction",
    [KILN_EVENT_DISK_EVICTION] = "disk_eviction",
    [KILN_EVENT_DAMAGE] = "damage",
    [KILN_EVENT_FALLBACK] = "fallback",
    [KILN_EVENT_WARNING] = "warning",
    [KILN_EVENT_DIRECT_LAUNCH] = "direct_launch",
    [KILN_EVENT_DIRECT_ERROR] = "direct_error",
    [KILN_EVENT_PJRT_LAUNCH] = "pjrt_launch",
    [KILN_EVENT_PJRT_ERROR] = "pjrt_error",
    [KILN_EVENT_PJRT_FALLBACK] = "pjrt_fallback",
    [KILN_EVENT_SHARED_HIT] = "shared_hit",
    [KILN_EVENT_SHARED_STORE] = "shared_store",
    [KILN_EVENT_SHARED_REQUEST] = "shared_request",
    [KILN_EVENT_SHARED_ERROR] = "shared_error",
};

const char *kiln_event_name(kiln_event_kind kind) {
  return (size_t)kind < COUNT_OF(names) ? names[kind] : NULL;
}

enum { NUM_SHARDS = 128 };

/* One thread's counts, until there are more threads than shards. */
typedef struct shard {
  alignas(CACHE_LINE) _Atomic uint64_t counts[COUNT_OF(names)];
} shard;

typedef struct subscription {
  struct subscription *next;
  uint64_t kinds;
  kiln_listener *listener;
  void *state;
} subscription;

struct events {
  shard shards[NUM_SHARDS];
  _Atomic uint64_t heard; /* the kinds that have a listener */
  subscription *_Atomic subscriptions;
  trace *trace;
  /* Orders new listeners and warnings, so that each listener hears the first warning once. */
  pthread_mutex_t lock;
  kiln_event_info first_warning; /* immutable once it has a message */
  char first_warning_text[sizeof(kiln_error)];
};

static size_t own_shard(void) {
  static atomic_size_t threads_seen;
  static _Thread_local size_t number;
  if (!number) number = 1 + atomic_fetch_add_explicit(&threads_seen, 1, memory_order_relaxed);
  return number % NUM_SHARDS;
}

uint64_t events_count(const events *hub, kiln_event_kind kind) {
  uint64_t sum = 0;
  for (size_t i = 0; kiln_event_name(kind) && i < NUM_SHARDS; i++)
    sum += atomic_load_explicit(&hub->shards[i].counts[kind], memory_order_relaxed);
  return sum;
}

/* Returns those who listen now. Any who come later hear the warning from the hub's copy. */
static const subscription *keep_if_first(events *hub, const kiln_event_info *warning) {
  pthread_mutex_lock(&hub->lock);
  if (!hub->first_warning.message) {
    snprintf(hub->first_warning_text, sizeof hub->first_warning_text, "%s", warning->message);
    hub->first_warning =
        (kiln_event_info){KILN_EVENT_WARNING, "", hub->first_warning_text, warning->start_ns, 0};
  }
  const subscription *present = hub->subscriptions;
  pthread_mutex_unlock(&hub->lock);
  return present;
}

__attribute__((noinline)) static void tell(events *hub, const event *e) {
  int64_t now = clock_ns(), start = e->start_ns ? e->start_ns : now;
  digest_text key = e->key ? digest_name(*e->key) : (digest_text){""};
  kiln_event_info info = {e->kind, key.text, e->message ? e->message : "", start, now - start};
  const subscription *s =
      e->kind == KILN_EVENT_WARNING ? keep_if_first(hub, &info) : hub->subscriptions;
  for (; s; s = s->next)
    if (s->kinds & KILN_EVENT_BIT(e->kind)) s->listener(s->state, &info);
}

void events_report(events *hub, event e) {
  if (!hub) return;
  atomic_fetch_add_explicit(&hub->shards[own_shard()].counts[e.kind], 1, memory_order_relaxed);
  if (atomic_load_explicit(&hub->heard, memory_order_relaxed) & KILN_EVENT_BIT(e.kind))
    tell(hub, &e);
}

kiln_status events_listen(events *hub, uint64_t kinds, kiln_listener *listener, void *state,
                          kiln_error *err) {
  subscription *s = malloc(sizeof *s);
  if (!s) return FAIL_NO_MEMORY(err);
  pthread_mutex_lock(&hub->lock);
  *s = (subscription){hub->subscriptions, kinds, listener, state};
  hub->subscriptions = s;
  hub->heard |= kinds;
  bool was_warned = hub->first_warning.message;
  pthread_mutex_unlock(&hub->lock);
  if (was_warned && kinds & KILN_EVENT_BIT(KILN_EVENT_WARNING))
    listener(state, &hub->first_warning);
  return KILN_OK;
}

static void write_to_trace(void *state, const kiln_event_info *info) {
  events *hub = state;
  kiln_error failure;
  if (trace_write(hub->trace, info, &failure) != KILN_OK)
    REPORT(hub, KILN_EVENT_WARNING, .message = failure.message);
}

static kiln_status start_trace(events *hub, const char *path, kiln_error *err) {
  TRY(trace_open(path, &hub->trace, err));
  return events_listen(hub, KILN_ALL_EVENTS, write_to_trace, hub, err);
}

kiln_status events_create(const char *trace_path, events **out, kiln_error *err) {
  *out = NULL;
  events *hub = memory_allocate(sizeof *hub);
  if (!hub) return FAIL_NO_MEMORY(err);
  memset(hub, 0, sizeof *hub);
  pthread_mutex_init(&hub->lock, NULL);
  hub->heard = KILN_EVENT_BIT(KILN_EVENT_WARNING);
  kiln_status status = trace_path && *trace_path ? start_trace(hub, trace_path, err) : KILN_OK;
  if (status == KILN_OK)
    *out = hub;
  else
    events_free(hub);
  return status;
}

void events_free(events *hub) {
  if (!hub) return;
  for (subscription *s = hub->subscriptions, *next; s; s = next) {
    next = s->next;
    free(s);
  }
  trace_close(hub->trace);
  pthread_mutex_destroy(&hub->lock);
  memory_free(hub, sizeof *hub);
}
