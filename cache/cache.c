/* The memory tier. An entry is counted: the table has one reference and each hold another, so
 * leaving the table never pulls code from under a launch. */
#include "cache/cache.h"

#include <stdlib.h>

#include "base/memory.h"
#include "base/refcount.h"
#include "base/shared_table.h"
#include "cache/once.h"

typedef struct resident {
  once loaded;
  void *executable;
  void (*unload)(void *executable);
} resident;

struct cache_entry {
  digest key;
  refcount holders;
  once compiled;
  artifact artifact;
  int num_ordinals;
  resident residents[];
};

struct cache {
  shared_table entries; /* written under the room's lock */
  int num_ordinals;
  bool keeps;
  waiting_room room;
};

kiln_status cache_create(int num_ordinals, bool keeps, cache **out, kiln_error *err) {
  *out = malloc(sizeof **out);
  if (!*out) return FAIL_NO_MEMORY(err);
  **out = (cache){.num_ordinals = num_ordinals,
                  .keeps = keeps,
                  .room = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER}};
  return KILN_OK;
}

static void release_entry(void *held) {
  cache_entry *entry = held;
  if (!refcount_release(&entry->holders)) return;
  for (resident *r = entry->residents; r < entry->residents + entry->num_ordinals; r++)
    if (once_is_done(&r->loaded)) r->unload(r->executable);
  if (once_is_done(&entry->compiled)) memory_free(entry->artifact.data, entry->artifact.size);
  free(entry);
}

void cache_free(cache *c) {
  if (!c) return;
  shared_table_free(&c->entries, release_entry);
  pthread_mutex_destroy(&c->room.lock);
  pthread_cond_destroy(&c->room.finished);
  free(c);
}

static bool has_key(const void *entry, const void *key) {
  return digest_equal(((const cache_entry *)entry)->key, *(const digest *)key);
}

/* This and the next return a reference for the caller, or NULL. */
static cache_entry *find_entry(cache *c, digest key) {
  cache_entry *entry = shared_table_find(&c->entries, key.low, has_key, &key);
  if (entry) refcount_retain(&entry->holders);
  return entry;
}

static cache_entry *add_entry(cache *c, digest key) {
  if (c->keeps && shared_table_reserve(&c->entries, NULL) != KILN_OK) return NULL;
  cache_entry *entry = calloc(1, sizeof *entry + c->num_ordinals * sizeof(resident));
  if (!entry) return NULL;
  entry->key = key;
  entry->num_ordinals = c->num_ordinals;
  atomic_init(&entry->holders, 1 + c->keeps);
  if (c->keeps) shared_table_add(&c->entries, key.low, entry);
  return entry;
}

static cache_entry *find_or_add_entry(cache *c, digest key) {
  cache_entry *entry = find_entry(c, key);
  if (entry) return entry;
  pthread_mutex_lock(&c->room.lock);
  entry = find_entry(c, key);
  if (!entry) entry = add_entry(c, key);
  pthread_mutex_unlock(&c->room.lock);
  return entry;
}

typedef struct miss {
  cache_entry *entry;
  resident *resident;
  const cache_request *request;
} miss;

/* Slower tiers belong here: one thread for each key gets this far. */
static kiln_status obtain_artifact(void *state, kiln_error *err) {
  const miss *m = state;
  return m->request->recipe->compile(m->request->state, &m->entry->artifact, err);
}

static kiln_status load_artifact(void *state, kiln_error *err) {
  const miss *m = state;
  const cache_recipe *recipe = m->request->recipe;
  m->resident->unload = recipe->unload;
  return recipe->load(m->request->state, &m->entry->artifact, &m->resident->executable, err);
}

static kiln_status fill(cache *c, miss m, kiln_error *err) {
  TRY(once_run(&m.entry->compiled, &c->room, obtain_artifact, &m, err));
  return once_run(&m.resident->loaded, &c->room, load_artifact, &m, err);
}

kiln_status cache_acquire(cache *c, const cache_request *request, cache_hold *out,
                          kiln_error *err) {
  cache_entry *entry = find_or_add_entry(c, request->key);
  if (!entry) return FAIL_NO_MEMORY(err);
  resident *r = &entry->residents[request->ordinal];
  kiln_status status = once_is_done(&r->loaded) ? KILN_OK : fill(c, (miss){entry, r, request}, err);
  if (status == KILN_OK)
    *out = (cache_hold){entry, r->executable};
  else
    release_entry(entry);
  return status;
}

void cache_release(cache_hold hold) {
  release_entry(hold.entry);
}
