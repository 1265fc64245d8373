/* spelling's payload  = artifact interface trailer
 * signature's payload = artifact | spelling's key
 *
 * The artifact comes first so that it is used where it was read. Keys cover kiln's build, so no
 * other build meets these bytes. */
#include "launcher/core/stored.h"

#include <string.h>

#include "base/clock.h"
#include "base/memory.h"
#include "cache/disk.h"
#include "cache/shared.h"
#include "cache/ticker.h"
#include "launcher/core/signature.h"

typedef struct trailer {
  digest signature;
  uint64_t artifact_size;
} trailer;

void stored_artifact_free(stored_artifact *a) {
  memory_free(a->block.data, a->block.size);
  *a = (stored_artifact){0};
}

/* Reading. The open_ functions consume their entry. */

static void take_payload(store_entry *entry, trailer t, stored_artifact *out) {
  *out = (stored_artifact){t.signature, {entry->payload, entry->payload_size}, t.artifact_size};
  entry->payload = NULL;
}

static bool open_spelling(store_entry *entry, stored_artifact *out) {
  trailer t = {0};
  size_t before = entry->payload_size - sizeof t;
  if (entry->payload_size > sizeof t) memcpy(&t, (char *)entry->payload + before, sizeof t);
  bool is_sound = t.artifact_size && t.artifact_size < before;
  if (is_sound) take_payload(entry, t, out);
  store_entry_free(entry);
  return is_sound;
}

/* A spelling's entry may have been evicted and filled again by another signature. */
static bool keep_if_for(const signature *s, stored_artifact *found) {
  if (digest_equal(found->signature, s->key)) return true;
  stored_artifact_free(found);
  return false;
}

typedef bool entry_reader(const signature *s, store_key key, store_entry *out);

static bool get_entry(const signature *s, store_key key, store_entry *out) {
  return store_get(signature_store(s), key, out);
}

static bool peek_entry(const signature *s, store_key key, store_entry *out) {
  return signature_store(s) && disk_peek(s->program->context->disk, key, out, NULL) == KILN_OK;
}

static bool read_spelling(const signature *s, entry_reader *read, digest spelling,
                          stored_artifact *out) {
  store_entry entry;
  return read(s, (store_key){ENTRY_PROGRAM, spelling}, &entry) && open_spelling(&entry, out) &&
         keep_if_for(s, out);
}

static bool open_signature(const signature *s, entry_reader *read, store_entry *entry,
                           stored_artifact *out) {
  digest link;
  bool is_link = entry->payload_size == sizeof link;
  if (is_link)
    memcpy(&link, entry->payload, sizeof link);
  else
    take_payload(entry, (trailer){s->key, entry->payload_size}, out);
  store_entry_free(entry);
  return !is_link || read_spelling(s, read, link, out);
}

bool stored_get_spelling(store *s, digest spelling, bytes *interface, stored_artifact *out) {
  store_entry entry;
  if (!store_get(s, (store_key){ENTRY_PROGRAM, spelling}, &entry) || !open_spelling(&entry, out))
    return false;
  bytes_append(interface, (char *)out->block.data + out->size,
               out->block.size - out->size - sizeof(trailer));
  return true;
}

bool stored_get_or_lease(const kiln_context *context, const digest *wanted, store *s, store_key key,
                         lease *outer, store_entry *out, lease *held) {
  if (context->flags.require_cached) return store_get(s, key, out);
  int64_t start = clock_ns();
  bool found = store_get_or_lease(s, key, outer, out, held);
  if (held->has_waited) REPORT(context->events, KILN_EVENT_WAIT, .key = wanted, .start_ns = start);
  return found;
}

static bool get_or_lease(const signature *s, store_key key, lease *outer, store_entry *out,
                         lease *held) {
  return stored_get_or_lease(s->program->context, &s->key, signature_store(s), key, outer, out,
                             held);
}

bool stored_find_by_spelling(store_visit *v, stored_artifact *out) {
  const signature *s = v->signature;
  store_key key = {ENTRY_PROGRAM, s->program->spelling};
  store_entry entry;
  bool is_filled =
      get_or_lease(s, key, NULL, &entry, &v->spelling_lease) && open_spelling(&entry, out);
  bool found = is_filled && keep_if_for(s, out);
  v->spelling_is_free = found || !is_filled;
  return found;
}

bool stored_find_by_signature(store_visit *v, stored_artifact *out) {
  const signature *s = v->signature;
  store_entry entry;
  return get_or_lease(s, (store_key){ENTRY_ARTIFACT, s->key}, &v->spelling_lease, &entry,
                      &v->signature_lease) &&
         open_signature(s, get_entry, &entry, out);
}

bool stored_find_shared(store_visit *v, stored_artifact *out) {
  const signature *s = v->signature;
  const kiln_context *context = s->program->context;
  store_entry entry;
  if (!stored_get_or_lease(context, &s->key, context->shared, (store_key){ENTRY_ARTIFACT, s->key},
                           &v->signature_lease, &entry, &v->shared_lease))
    return false;
  take_payload(&entry, (trailer){s->key, entry.payload_size}, out);
  store_entry_free(&entry);
  return true;
}

bool stored_has(const signature *s) {
  stored_artifact found = {0};
  store_entry entry;
  bool has = program_has_artifact(s->program, s->key) ||
             read_spelling(s, peek_entry, s->program->spelling, &found) ||
             (peek_entry(s, (store_key){ENTRY_ARTIFACT, s->key}, &entry) &&
              open_signature(s, peek_entry, &entry, &found));
  stored_artifact_free(&found);
  return has;
}

bool stored_has_shared(const signature *s) {
  store *shared = s->program->context->shared;
  return shared && shared_has(shared, (store_key){ENTRY_ARTIFACT, s->key});
}

/* Writing */

static bool put_spelling(const signature *s, store_entry entry) {
  const kiln_program *program = s->program;
  bytes payload = {0};
  bytes_append(&payload, entry.payload, entry.payload_size);
  bytes_append(&payload, program->interface.data, program->interface.size);
  bytes_append(&payload, &(trailer){s->key, entry.payload_size}, sizeof(trailer));
  entry.payload = payload.data;
  entry.payload_size = payload.size;
  bool kept = !payload.failed &&
              store_put(signature_store(s), (store_key){ENTRY_PROGRAM, program->spelling}, &entry);
  bytes_free(&payload);
  return kept;
}

/* A link is written after what it leads to, since those who wait for it follow it at once. */
bool stored_keep(const store_visit *v, const void *data, size_t size, const bytes *description) {
  const signature *s = v->signature;
  const kiln_context *context = s->program->context;
  if (!signature_store(s) || signature_store(s)->read_only) return false;
  int64_t start = clock_ns();
  store_entry entry = {description->data, (void *)data, description->size, size};
  digest link = s->program->spelling;
  bool is_in_spelling = v->spelling_is_free && put_spelling(s, entry);
  if (is_in_spelling) entry = (store_entry){.payload = &link, .payload_size = sizeof link};
  bool kept =
      store_put(signature_store(s), (store_key){ENTRY_ARTIFACT, s->key}, &entry) || is_in_spelling;
  if (kept) REPORT(context->events, KILN_EVENT_STORE, .key = &s->key, .start_ns = start);
  return kept;
}

bool stored_share(const store_visit *v, const void *data, size_t size) {
  const signature *s = v->signature;
  return store_put(s->program->context->shared, (store_key){ENTRY_ARTIFACT, s->key},
                   &(store_entry){.payload = (void *)data, .payload_size = size});
}

/* The shared tier's lease renews itself. */
void stored_renew(store_visit *v) {
  lease_renew(&v->spelling_lease);
  lease_renew(&v->signature_lease);
}

static void renew_visit(void *v) {
  stored_renew(v);
}

void stored_renew_by_timer(store_visit *v, ticker *pulse) {
  const store *s = signature_store(v->signature);
  if (s) ticker_start(pulse, s->lease_timeout_ms, renew_visit, v);
}

void stored_leave(store_visit *v) {
  lease_release(&v->shared_lease);
  lease_release(&v->signature_lease);
  lease_release(&v->spelling_lease);
}
