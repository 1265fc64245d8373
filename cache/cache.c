/* An entry is counted: the table has one reference and each hold another, or else a pin, so leaving
 * the table never pulls code from under a launch.
 *
 * Eviction gives second chances. Entries wait in a queue, a hit only marks its entry, and a marked
 * entry that reaches the front goes to the back. */
#include "cache/cache.h"

#include <stdlib.h>

#include "base/memory.h"
#include "base/refcount.h"
#include "base/shared_table.h"
#include "cache/once.h"
#include "cache/pins.h"

typedef struct resident {
  once loaded;
  void *executable;
} resident;

struct cache_entry {
  digest key;
  const cache_recipe *recipe;
  refcount holders;
  atomic_bool used;
  once obtained;
  artifact artifact;
  /* Under the lock: */
  cache_entry *next; /* in the queue, or among the evicted */
  footprint charged;
  int fillers; /* threads at work on it or waiting, for whose sake it stays */
  int num_ordinals;
  resident residents[];
};

struct cache {
  cache_options options;
  shared_table entries;       /* written under the lock */
  _Atomic uint64_t evictions; /* tells a reader that what it found may be gone */
  pin_set pins;
  waiting_room room; /* its lock also covers the rest */
  cache_entry *front, *back;
  footprint total;
};

kiln_status cache_create(const cache_options *options, cache **out, kiln_error *err) {
  *out = calloc(1, sizeof **out);
  if (!*out) return FAIL_NO_MEMORY(err);
  (*out)->options = *options;
  (*out)->room = (waiting_room){PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};
  return KILN_OK;
}

void cache_set_ordinals(cache *c, int num_ordinals) {
  pthread_mutex_lock(&c->room.lock);
  c->options.num_ordinals = num_ordinals;
  pthread_mutex_unlock(&c->room.lock);
}

static void release_entry(void *held) {
  cache_entry *entry = held;
  if (!entry || !refcount_release(&entry->holders)) return;
  for (resident *r = entry->residents; r < entry->residents + entry->num_ordinals; r++) {
    if (once_is_done(&r->loaded) && r->executable) entry->recipe->unload(r->executable);
    free(r->loaded.failure);
  }
  if (once_is_done(&entry->obtained)) memory_free(entry->artifact.data, entry->artifact.size);
  free(entry->obtained.failure);
  free(entry);
}

void cache_free(cache *c) {
  if (!c) return;
  shared_table_free(&c->entries, release_entry);
  pthread_mutex_destroy(&c->room.lock);
  pthread_cond_destroy(&c->room.finished);
  free(c);
}

/* Hits */

/* An entry cannot be looked into until it is pinned, so its hash must do. */
static bool is_any(const void *entry, const void *key) {
  (void)entry, (void)key;
  return true;
}

static cache_entry *pin_entry(cache *c, digest key, pin **out) {
  for (;;) {
    uint64_t evictions = c->evictions;
    cache_entry *entry = shared_table_find(&c->entries, key.low, is_any, NULL);
    *out = entry ? pin_place(&c->pins, entry) : NULL;
    if (!*out) return NULL;
    if (c->evictions == evictions) return entry;
    release_entry(pin_lift(*out));
  }
}

/* Writes only if it must, so that the line stays shared. */
static void mark_used(cache_entry *entry) {
  if (!atomic_load_explicit(&entry->used, memory_order_relaxed))
    atomic_store_explicit(&entry->used, true, memory_order_relaxed);
}

bool cache_borrow(cache *c, digest key, int ordinal, cache_hold *out) {
  pin *p;
  cache_entry *entry = pin_entry(c, key, &p);
  if (!entry) return false;
  const resident *r = &entry->residents[ordinal];
  if (!digest_equal(entry->key, key) || !once_is_done(&r->loaded)) {
    release_entry(pin_lift(p));
    return false;
  }
  mark_used(entry);
  *out = (cache_hold){entry, p, &entry->artifact, r->executable};
  return true;
}

void cache_release(const cache_hold *hold) {
  release_entry(hold->pin ? pin_lift(hold->pin) : hold->entry);
}

/* The table and the queue, all under the lock */

static bool keeps(const cache *c) {
  return c->options.bounds.bytes > 0;
}

static bool has_key(const void *entry, const void *key) {
  return digest_equal(((const cache_entry *)entry)->key, *(const digest *)key);
}

static cache_entry *find_entry(cache *c, digest key) {
  return shared_table_find(&c->entries, key.low, has_key, &key);
}

static void enqueue(cache *c, cache_entry *entry) {
  entry->next = NULL;
  *(c->front ? &c->back->next : &c->front) = entry;
  c->back = entry;
}

static size_t entry_bytes(int num_ordinals) {
  return sizeof(cache_entry) + num_ordinals * sizeof(resident);
}

/* Its only reference is the table's, if the cache keeps anything. */
static cache_entry *add_entry(cache *c, const cache_request *request) {
  if (keeps(c) && shared_table_reserve(&c->entries, NULL) != KILN_OK) return NULL;
  cache_entry *entry = calloc(1, entry_bytes(c->options.num_ordinals));
  if (!entry) return NULL;
  entry->key = request->key;
  entry->recipe = request->recipe;
  entry->num_ordinals = c->options.num_ordinals;
  if (!keeps(c)) return entry;
  atomic_init(&entry->holders, 1);
  shared_table_add(&c->entries, entry->key.low, entry);
  enqueue(c, entry);
  return entry;
}

static footprint measure(const cache_entry *entry) {
  footprint sum = {(int64_t)entry_bytes(entry->num_ordinals), 0};
  if (entry->obtained.failure) sum.bytes += sizeof(kiln_error);
  if (once_is_done(&entry->obtained)) sum.bytes += (int64_t)entry->artifact.size;
  for (const resident *r = entry->residents; r < entry->residents + entry->num_ordinals; r++) {
    if (!once_is_done(&r->loaded) || !r->executable) continue;
    footprint code = entry->recipe->measure(r->executable);
    sum = (footprint){sum.bytes + code.bytes, sum.mappings + code.mappings};
  }
  return sum;
}

static void charge(cache *c, cache_entry *entry, footprint amount) {
  c->total.bytes += amount.bytes - entry->charged.bytes;
  c->total.mappings += amount.mappings - entry->charged.mappings;
  entry->charged = amount;
}

static bool is_over_bounds(const cache *c) {
  return c->total.bytes > c->options.bounds.bytes || c->total.mappings > c->options.bounds.mappings;
}

/* Returns a list of those that it took out. Marks count only on the first lap of the queue, since
 * hits may renew them as fast as they are cleared. */
static cache_entry *evict_to_bounds(cache *c) {
  cache_entry *evicted = NULL;
  size_t lap = c->entries.count;
  for (size_t turn = 0; turn < 2 * lap && c->front && is_over_bounds(c); turn++) {
    cache_entry *entry = c->front;
    c->front = entry->next;
    if (entry->fillers || (atomic_exchange(&entry->used, false) && turn < lap)) {
      enqueue(c, entry);
      continue;
    }
    shared_table_remove(&c->entries, entry->key.low, entry);
    c->evictions++;
    charge(c, entry, (footprint){0});
    entry->next = evicted;
    evicted = entry;
  }
  return evicted;
}

/* Misses */

static cache_entry *begin_filling(cache *c, const cache_request *request) {
  pthread_mutex_lock(&c->room.lock);
  cache_entry *entry = find_entry(c, request->key);
  if (entry)
    mark_used(entry);
  else
    entry = add_entry(c, request);
  if (entry) {
    refcount_retain(&entry->holders);
    entry->fillers++;
  }
  pthread_mutex_unlock(&c->room.lock);
  return entry;
}

/* The entry itself stays even if it alone is over the bounds, or every request would miss. */
static void end_filling(cache *c, cache_entry *entry) {
  if (!keeps(c)) return;
  pthread_mutex_lock(&c->room.lock);
  charge(c, entry, measure(entry));
  cache_entry *evicted = evict_to_bounds(c);
  entry->fillers--;
  pthread_mutex_unlock(&c->room.lock);
  while (evicted) {
    cache_entry *gone = evicted;
    evicted = gone->next;
    if (gone->recipe->load && once_is_done(&gone->obtained))
      REPORT(c->options.events, .kind = KILN_EVENT_MEMORY_EVICTION, .key = &gone->key);
    pins_retire(&c->pins, gone, &gone->holders);
    release_entry(gone);
  }
}

typedef struct miss {
  cache_entry *entry;
  resident *resident;
  void *state;
} miss;

/* No other thread reaches a resident before this is done. */
static kiln_status obtain_artifact(void *state, kiln_error *err) {
  const miss *m = state;
  void *executable = NULL;
  TRY(m->entry->recipe->obtain(m->state, &m->entry->artifact, &executable, err));
  m->resident->executable = executable;
  m->resident->loaded.done = true;
  return KILN_OK;
}

static kiln_status load_artifact(void *state, kiln_error *err) {
  const miss *m = state;
  return m->entry->recipe->load(m->state, &m->entry->artifact, &m->resident->executable, err);
}

static kiln_status fill(cache *c, miss m, kiln_error *err) {
  TRY(once_run(&m.entry->obtained, &c->room, obtain_artifact, &m, err));
  return once_run(&m.resident->loaded, &c->room, load_artifact, &m, err);
}

kiln_status cache_acquire(cache *c, const cache_request *request, cache_hold *out,
                          kiln_error *err) {
  if (cache_borrow(c, request->key, request->ordinal, out)) {
    refcount_retain(&out->entry->holders);
    cache_release(out);
    out->pin = NULL;
    return KILN_OK;
  }
  cache_entry *entry = begin_filling(c, request);
  if (!entry) return FAIL_NO_MEMORY(err);
  resident *r = &entry->residents[request->ordinal];
  kiln_status status = fill(c, (miss){entry, r, request->state}, err);
  end_filling(c, entry);
  if (status == KILN_OK)
    *out = (cache_hold){entry, NULL, &entry->artifact, r->executable};
  else
    release_entry(entry);
  return status;
}

bool cache_knows(cache *c, digest key) {
  pthread_mutex_lock(&c->room.lock);
  const cache_entry *entry = find_entry(c, key);
  bool knows = entry && (once_is_done(&entry->obtained) || entry->obtained.failure);
  pthread_mutex_unlock(&c->room.lock);
  return knows;
}
