/* What a context owns. Programs and tensors each keep theirs alive, so nothing that the context
 * owns may hold a tensor or a retained program. */
#pragma once

#include "base/events.h"
#include "base/flags.h"
#include "base/refcount.h"
#include "base/target.h"
#include "cache/background.h"
#include "cache/cache.h"
#include "cache/policy.h"
#include "cache/store.h"
#include "devices/rank/rank.h"
#include "jit/llvm/loader.h"
#include "launcher/core/manager.h"

/* Something that a layer above the core keeps for as long as the context. */
typedef struct context_part {
  struct context_part *next;
  void (*close)(struct context_part *self);
  /* Hears, unless it is NULL, that GPUs were added, before anyone can use them. Earlier parts hear
   * first. */
  void (*meet_gpus)(struct context_part *self, kiln_context *context);
} context_part;

struct kiln_context {
  target target;    /* of every CPU device */
  bool runs_target; /* or else the context can only fill the disk cache */
  digest build, key_base;
  events *events;
  struct miss_log *miss_log; /* NULL unless misses are to be explained */
  cache *cache;              /* its ordinals are device ids */
  cache *derived;            /* what is made from programs: others, and cuts. It has one ordinal */
  struct disk *disk;         /* NULL if there is no disk tier */
  store *store;              /* the disk's, unless CPUs are not to use it */
  store *shared;             /* NULL if there is no shared tier */
  policy *policy;            /* NULL if every miss is compiled at once */
  background *background;    /* NULL unless the policy is async */
  loader *loader;
  device_manager manager;
  rank_place rank;
  const extern_server *servers;
  struct host_functions *host_functions;
  struct rollout *rollout;
  context_part *_Atomic parts;
  flags flags; /* fixed, except `rollout` and `origins`, which are under the rollout's lock */
  refcount holders;
};

/* A context is made in two steps, between which plugins add their devices. If the second fails, the
 * caller releases the context. */
kiln_status context_begin(const kiln_context_options *options, kiln_context **out, kiln_error *err);
kiln_status context_finish(kiln_context *context, kiln_error *err);

static inline kiln_context *context_retain(kiln_context *context) {
  refcount_retain(&context->holders);
  return context;
}

/* Parts are closed latest first, after the caches and before the CPU devices. Any thread may add.
 */
void context_add_part(kiln_context *context, context_part *part);

static inline device_entry *context_entry_of(const kiln_context *context, const device *d) {
  return &context->manager.entries[d->info.id];
}

/* The disk tier, or NULL if there is none or devices of this type are not to use it. */
store *context_store(const kiln_context *context, const device *d);
