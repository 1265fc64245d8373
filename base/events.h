/* A context's events: each is counted, and told to whoever listens for its kind. Any thread may
 * report one, but with no lock held, since listeners are the application's code. */
#pragma once

#include "base/hash.h"
#include "base/status.h"
#include "kiln/events.h"

typedef struct events events;

/* Unless `trace_path` is NULL or empty, every event is also written there as Chrome trace JSON. */
kiln_status events_create(const char *trace_path, events **out, kiln_error *err);
/* Completes the trace. Accepts NULL. */
void events_free(events *hub);

kiln_status events_listen(events *hub, uint64_t kinds, kiln_listener *listener, void *state,
                          kiln_error *err);
uint64_t events_count(const events *hub, kiln_event_kind kind);

/* Only `kind` is needed. */
typedef struct event {
  kiln_event_kind kind;
  const digest *key;
  const char *message;
  int64_t start_ns; /* by clock_ns, of work that ends now; 0 for an instant */
} event;

/* Cannot fail, and accepts NULL for `hub`. With no listener for the kind, it reads no clock and
 * writes only a cache line of the calling thread's. */
void events_report(events *hub, event e);

#define REPORT(hub, ...) events_report(hub, (event){__VA_ARGS__})
