/* The compilation cache. It maps a key to an artifact, and holds that artifact's executable for
 * each device ordinal. It looks inside neither.
 *
 * A hit takes no lock. On a miss one thread does the work while others that want the same wait for
 * it and share its outcome; different keys proceed in parallel. A failure is not remembered. */
#pragma once

#include <stdbool.h>

#include "base/hash.h"
#include "base/status.h"

typedef struct cache cache;
typedef struct cache_entry cache_entry;

/* Immutable bytes from memory_allocate. */
typedef struct artifact {
  void *data;
  size_t size;
} artifact;

/* How to make what the cache lacks. It calls these with no lock held. */
typedef struct cache_recipe {
  kiln_status (*compile)(void *state, artifact *out, kiln_error *err);
  /* The executable may point into the artifact, which outlives it. */
  kiln_status (*load)(void *state, const artifact *source, void **executable, kiln_error *err);
  void (*unload)(void *executable);
} cache_recipe;

typedef struct cache_request {
  digest key;
  int ordinal;
  const cache_recipe *recipe;
  void *state; /* for the recipe */
} cache_request;

/* Keeps an executable loaded, whatever becomes of its place in the cache. */
typedef struct cache_hold {
  cache_entry *entry;
  void *executable;
} cache_hold;

/* Unless it `keeps`, every request is a miss and its executable lives only as long as its hold. */
kiln_status cache_create(int num_ordinals, bool keeps, cache **out, kiln_error *err);
/* Holds stay valid. Accepts NULL. */
void cache_free(cache *c);

kiln_status cache_acquire(cache *c, const cache_request *request, cache_hold *out, kiln_error *err);
void cache_release(cache_hold hold);
