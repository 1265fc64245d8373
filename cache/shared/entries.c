/* The shared tier as a store: reading entries, and writing them in the background. */
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/memory.h"
#include "cache/shared/tier.h"

/* The queue holds no more than so many of the largest entries would take. */
enum { QUEUE_IN_LARGEST_ENTRIES = 2 };

static bool is_usable(shared_tier *t) {
  const kiln_error *obstacle = tier_obstacle(t);
  if (obstacle) tier_warn(t, "%s; compiling without it", obstacle->message);
  return !obstacle;
}

/* Reading */

static bool copy_part(const void *data, size_t size, void **out, size_t *out_size) {
  *out = memory_allocate(size);
  *out_size = size;
  if (*out) memcpy(*out, data, size);
  return *out;
}

static bool copy_entry(const store_entry *e, store_entry *out) {
  bool is_copied =
      copy_part(e->description, e->description_size, &out->description, &out->description_size) &&
      copy_part(e->payload, e->payload_size, &out->payload, &out->payload_size);
  if (!is_copied) store_entry_free(out);
  return is_copied;
}

/* After a hit, *contents points into the request's reply. */
static store_answer fetch(shared_tier *t, store_key key, service_request *r,
                          store_entry *contents) {
  *r = (service_request){
      .verb = VERB_GET, .object.key = key, .most_bytes = (size_t)t->settings.max_entry_bytes};
  service_answer answer = is_usable(t) ? tier_ask(t, r, NULL) : ANSWER_WITHHELD;
  if (answer == ANSWER_UNFIT) return STORE_DAMAGED;
  if (answer != ANSWER_DONE) return STORE_MISS;
  return seal_open(&t->keys, r->object, &r->reply, contents) ? STORE_HIT : STORE_DAMAGED;
}

static kiln_status get(store *s, store_key key, store_entry *out, store_answer *answer,
                       kiln_error *err) {
  (void)err;
  service_request r;
  store_entry contents;
  *answer = fetch((shared_tier *)s, key, &r, &contents);
  if (*answer == STORE_HIT && !copy_entry(&contents, out)) *answer = STORE_MISS;
  bytes_free(&r.reply);
  return KILN_OK;
}

bool shared_has(store *s, store_key key) {
  service_request r;
  store_entry contents;
  bool has = fetch((shared_tier *)s, key, &r, &contents) == STORE_HIT;
  bytes_free(&r.reply);
  return has;
}

/* Writing */

typedef struct upload {
  chore chore;
  shared_tier *tier;
  service_request request;
} upload;

static void run_upload(chore *self) {
  upload *u = (upload *)self;
  shared_tier *t = u->tier;
  service_request *r = &u->request;
  size_t size = r->body.size;
  int64_t start_ns = clock_ns();
  service_answer answer = tier_ask(t, r, NULL);
  if (answer == ANSWER_DONE)
    REPORT(t->events, KILN_EVENT_SHARED_STORE, .key = &r->object.key.digest, .start_ns = start_ns);
  else
    t->has_lost_entry = true;
  if (answer == ANSWER_UNFIT)
    tier_warn(t, "it does not take an entry of %zu bytes: %s", size, r->trouble.message);
  t->queued_bytes -= size;
  bytes_free(&r->reply);
  free(u);
}

static bool has_room(shared_tier *t, size_t size) {
  size_t largest = (size_t)t->settings.max_entry_bytes;
  if (size > largest)
    tier_warn(t, "an entry of %zu bytes is over --shared-cache-max-entry-bytes", size);
  else if ((t->queued_bytes + size) / QUEUE_IN_LARGEST_ENTRIES > largest)
    tier_warn(t, "it takes entries more slowly than they are made, so some are left out");
  else
    return true;
  return false;
}

static bool enqueue(shared_tier *t, store_key key, const store_entry *entry) {
  size_t size = SEAL_BYTES + entry->description_size + entry->payload_size;
  upload *u = is_usable(t) && !t->health.is_down && has_room(t, size) ? malloc(sizeof *u) : NULL;
  if (!u) return false;
  *u = (upload){{.run = run_upload}, t, {.verb = VERB_PUT, .object.key = key}};
  seal_object(&t->keys, u->request.object, entry, &u->request.body);
  t->queued_bytes += u->request.body.size;
  outbox_post(&t->outbox, &u->chore);
  return true;
}

/* Whether it was kept is not known until a flush. */
static kiln_status put(store *s, store_key key, const store_entry *entry, kiln_error *err) {
  (void)err;
  shared_tier *t = (shared_tier *)s;
  if (!enqueue(t, key, entry)) t->has_lost_entry = true;
  return KILN_OK;
}

const store_ops tier_ops = {.get = get, .put = put, .claim = tier_claim, .release = tier_release};
