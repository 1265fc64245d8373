#include "launcher/core/opaque.h"

#include <string.h>

#include "base/clock.h"
#include "cache/disk.h"
#include "cache/ticker.h"
#include "launcher/core/stored.h"

typedef struct opaque_walk {
  const kiln_context *context;
  store_key key;
  const opaque_recipe *recipe;
  void *state;
  store *disk;
  lease disk_lease, shared_lease;
} opaque_walk;

static void keep_on_disk(const opaque_walk *w, void *data, size_t size) {
  const char *text = w->recipe->description;
  int64_t start = clock_ns();
  if (store_put(w->disk, w->key, &(store_entry){(void *)text, data, text ? strlen(text) : 0, size}))
    REPORT(w->context->events, KILN_EVENT_STORE, .key = &w->key.digest, .start_ns = start);
}

static bool take_from(opaque_walk *w, store *tier, lease *outer, lease *held) {
  const digest *key = &w->key.digest;
  store_entry entry;
  if (!stored_get_or_lease(w->context, key, tier, w->key, outer, &entry, held)) return false;
  events *hub = w->context->events;
  kiln_error failure;
  int64_t start = clock_ns();
  bool is_good = w->recipe->adopt(w->state, entry.payload, entry.payload_size, &failure) == KILN_OK;
  if (is_good) {
    REPORT(hub, KILN_EVENT_LOAD, .key = key, .start_ns = start);
    REPORT(hub, tier == w->disk ? KILN_EVENT_DISK_HIT : KILN_EVENT_SHARED_HIT, .key = key);
    if (tier != w->disk) keep_on_disk(w, entry.payload, entry.payload_size);
  } else {
    REPORT(hub, KILN_EVENT_DAMAGE, .key = key, .message = failure.message);
  }
  store_entry_free(&entry);
  return is_good;
}

static void renew(void *held) {
  lease_renew(held);
}

static kiln_status make(opaque_walk *w, bytes *out, kiln_error *err) {
  ticker pulse = {0};
  if (w->disk_lease.store) ticker_start(&pulse, w->disk->lease_timeout_ms, renew, &w->disk_lease);
  int64_t start = clock_ns();
  kiln_status status = w->recipe->make(w->state, out, err);
  ticker_stop(&pulse);
  if (status == KILN_OK)
    REPORT(w->context->events, KILN_EVENT_COMPILE, .key = &w->key.digest, .start_ns = start);
  return status;
}

static kiln_status meet_miss(opaque_walk *w, kiln_error *err) {
  REPORT(w->context->events, KILN_EVENT_MISS, .key = &w->key.digest);
  if (w->context->flags.require_cached)
    return FAIL(err, KILN_NOT_FOUND,
                "the program is not in the cache, and --require-cached forbids a compile");
  bytes made = {0};
  kiln_status status = make(w, &made, err);
  if (status == KILN_OK && made.size && !made.failed) {
    store_put(w->context->shared, w->key,
              &(store_entry){.payload = made.data, .payload_size = made.size});
    keep_on_disk(w, made.data, made.size);
  }
  bytes_free(&made);
  return status;
}

kiln_status opaque_obtain(const kiln_context *context, digest key, const opaque_recipe *recipe,
                          void *state, kiln_error *err) {
  opaque_walk w = {
      context, {ENTRY_ARTIFACT, key}, recipe, state, .disk = disk_store(context->disk)};
  bool is_found = take_from(&w, w.disk, NULL, &w.disk_lease) ||
                  take_from(&w, context->shared, &w.disk_lease, &w.shared_lease);
  kiln_status status = is_found ? KILN_OK : meet_miss(&w, err);
  lease_release(&w.shared_lease);
  lease_release(&w.disk_lease);
  return status;
}
