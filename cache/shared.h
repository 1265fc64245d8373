/* The shared tier: a store in a service that many hosts reach. docs/shared-cache.md says how it
 * behaves, and docs/cache-format.md what it writes.
 *
 * No call waits on the service past a deadline. A put is only queued, and a lease renews itself
 * until what was put before its release has been written. */
#pragma once

#include "base/events.h"
#include "base/flags.h"
#include "cache/store.h"

/* Fails for a malformed URL or for want of memory. It loads no library and reads no key until the
 * store's first use, when whatever keeps it from working is a warning. `hub` must outlive it. */
kiln_status shared_open(const shared_flags *settings, events *hub, store **out, kiln_error *err);
/* Flushes first. Its leases must have been released. */
void shared_close(store *s);

/* Waits for the writes in the queue, up to the flush deadline. False if any entry that was put
 * since the last flush is not known to be written. The process's exit also does this. */
bool shared_flush(store *s);

/* Like store_get, but it tells only whether there is an authentic entry. */
bool shared_has(store *s, store_key key);

typedef struct shared_survey {
  size_t keys;
  double round_trip_ms;
  bool can_lease;
  bool is_counted; /* not every service can list what it holds */
  uint64_t entries, bytes;
} shared_survey;

/* Unlike the store's functions, this reports why the service cannot be used. */
kiln_status shared_examine(store *s, shared_survey *out, kiln_error *err);
