/* The memory tier. It maps a key to an artifact, and holds that artifact's executable for each
 * device ordinal. It looks inside neither.
 *
 * A hit takes no lock. On a miss one thread does the work while others that want the same wait for
 * it and share its outcome; different keys proceed in parallel. Failures are remembered as once.h
 * says. Past its bounds, the tier evicts what has gone longest unused. */
#pragma once

#include <stdbool.h>

#include "base/events.h"
#include "base/hash.h"
#include "base/status.h"

typedef struct cache cache;
typedef struct cache_entry cache_entry;

/* Immutable bytes from memory_allocate. */
typedef struct artifact {
  void *data;
  size_t size;
} artifact;

typedef struct footprint {
  int64_t bytes, mappings;
} footprint;

/* How to make what the cache lacks. It calls these with no lock held. An executable may point into
 * its artifact, which outlives it. A recipe for bare artifacts has only `obtain`. */
typedef struct cache_recipe {
  /* Gets the artifact from a slower tier or the compiler, and proves it good by loading it. */
  kiln_status (*obtain)(void *state, artifact *out, void **executable, kiln_error *err);
  /* Loads it for another ordinal. */
  kiln_status (*load)(void *state, const artifact *source, void **executable, kiln_error *err);
  void (*unload)(void *executable);
  footprint (*measure)(const void *executable);
} cache_recipe;

typedef struct cache_request {
  digest key;
  int ordinal;
  const cache_recipe *recipe; /* static, and always the same for one key */
  void *state;                /* for the recipe */
} cache_request;

/* Keeps an artifact and its executable alive, whatever becomes of their place in the cache. */
typedef struct cache_hold {
  cache_entry *entry;
  struct pin *pin; /* NULL if the hold is counted in the entry */
  const artifact *artifact;
  void *executable;
} cache_hold;

typedef struct cache_options {
  int num_ordinals;
  footprint bounds; /* with no bytes, every request is a miss and lives only as long as its hold */
  events *events;   /* hears of evicted executables; may be NULL */
} cache_options;

kiln_status cache_create(const cache_options *options, cache **out, kiln_error *err);
/* Holds from cache_acquire stay valid. Accepts NULL. */
void cache_free(cache *c);

/* Raises the number of ordinals. The new ones are only for keys that have not been asked for yet.
 */
void cache_set_ordinals(cache *c, int num_ordinals);

kiln_status cache_acquire(cache *c, const cache_request *request, cache_hold *out, kiln_error *err);

/* A hit or nothing, for a brief use. It writes no memory that another thread's hit touches. */
bool cache_borrow(cache *c, digest key, int ordinal, cache_hold *out);

void cache_release(const cache_hold *hold);

/* Whether the key has an artifact or a lasting failure, so that a request would not obtain it. */
bool cache_knows(cache *c, digest key);
