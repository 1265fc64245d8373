/* What a context owns. Programs and tensors each keep theirs alive. */
#pragma once

#include "base/events.h"
#include "base/flags.h"
#include "base/refcount.h"
#include "base/target.h"
#include "cache/background.h"
#include "cache/cache.h"
#include "cache/policy.h"
#include "cache/store.h"
#include "devices/ids.h"
#include "jit/llvm/loader.h"
#include "launcher/core/frames.h"

struct kiln_context {
  target target;    /* of every CPU device */
  bool runs_target; /* or else the context can only fill the disk cache */
  digest build, key_base;
  events *events;
  struct miss_log *miss_log; /* NULL unless misses are to be explained */
  cache *cache;
  struct disk *disk;      /* NULL if there is no disk tier */
  store *store;           /* the disk's, unless the devices' type is not to use it */
  policy *policy;         /* NULL if every miss is compiled at once */
  background *background; /* NULL unless the policy is async */
  loader *loader;
  device_ids *ids;
  int num_devices;
  device **devices;    /* by id */
  frame_stock *frames; /* by id */
  flags flags;
  refcount holders;
};

static inline kiln_context *context_retain(kiln_context *context) {
  refcount_retain(&context->holders);
  return context;
}

kiln_status context_device(const kiln_context *context, kiln_device_id id, device **out,
                           kiln_error *err);
