#include "launcher/gpu/gpus.h"

#include <stdio.h>
#include <stdlib.h>

#include "devices/cuda/gpu.h"
#include "jit/llvm/targets.h"
#include "launcher/core/keys.h"
#include "launcher/core/tensor.h"
#include "launcher/gpu/path.h"

typedef struct gpus {
  context_part part;
  gpu_finder finder;
  kiln_context *context;
  pthread_mutex_t lock; /* of the search */
  int count;
  device_entry *entries; /* as they are given to the manager */
  target *targets;
} gpus;

static void forget(gpus *all) {
  for (int i = 0; i < all->count; i++) gpu_close(all->entries[i].device->gpu);
  free(all->entries);
  free(all->targets);
  all->count = 0;
  all->entries = NULL;
  all->targets = NULL;
}

static void close_gpus(context_part *part) {
  gpus *all = (gpus *)part;
  forget(all);
  pthread_mutex_destroy(&all->lock);
  free(all);
}

/* `named` is what --target gives, if that is a GPU's. */
static kiln_status enter(gpus *all, gpu *g, const target *named, kiln_error *err) {
  const kiln_context *context = all->context;
  target *t = &all->targets[all->count];
  device_entry *entry = &all->entries[all->count++];
  *entry = (device_entry){.device = &g->device, .upload = upload_by_driver, .direct = &gpu_path};
  g->device.pool = context->manager.cpus[0]->pool;
  g->blas_file = context->flags.cublas;
  g->uses_graphs = !context->flags.no_gpu_graphs;
  char own[16];
  snprintf(own, sizeof own, "sm_%d", g->sm);
  if (named)
    *t = *named;
  else if (target_resolve(own, t, NULL) != KILN_OK)
    return FAIL(err, KILN_NOT_FOUND,
                "GPU:%d (%s) is %s, which is too old for kiln. CUDA_VISIBLE_DEVICES can hide it",
                g->device.info.ordinal, g->description, own);
  entry->target = t;
  entry->key_base = key_of_target(context->build, t, &context->flags);
  entry->runs_target = t->sm <= g->sm;
  return KILN_OK;
}

/* With a target to compile for and no GPU, an absent one stands in. */
static kiln_status open_all(gpus *all, kiln_error *err) {
  target named;
  bool is_named =
      target_resolve(all->context->flags.target, &named, NULL) == KILN_OK && target_is_gpu(&named);
  int count;
  bool is_absent = gpu_count(&count, err) != KILN_OK;
  if (is_absent && !is_named) return KILN_NOT_FOUND;
  if (is_absent) count = 1;
  all->entries = calloc((size_t)count, sizeof *all->entries);
  all->targets = calloc((size_t)count, sizeof *all->targets);
  if (!all->entries || !all->targets) return FAIL_NO_MEMORY(err);
  for (int i = 0; i < count; i++) {
    gpu *g;
    TRY(is_absent ? gpu_open_absent(&g, err) : gpu_open(i, &g, err));
    TRY(enter(all, g, is_named ? &named : NULL, err));
  }
  return KILN_OK;
}

static void tell(context_part *part, kiln_context *context) {
  if (!part) return;
  tell(part->next, context);
  if (part->meet_gpus) part->meet_gpus(part, context);
}

static kiln_status search(gpus *all, kiln_error *err) {
  kiln_context *context = all->context;
  device_manager *m = &context->manager;
  kiln_status status = open_all(all, err);
  if (status == KILN_OK) status = manager_add_all(m, "GPU", all->entries, all->count, err);
  if (status != KILN_OK) {
    forget(all);
    return status;
  }
  m->num_gpus = all->count;
  m->first_gpu = all->entries[0].device->info.id;
  if (context->cache) cache_set_ordinals(context->cache, m->first_gpu + m->num_gpus);
  tell(context->parts, context);
  return KILN_OK;
}

static void find(gpu_finder *finder) {
  gpus *all = (gpus *)((char *)finder - offsetof(gpus, finder));
  atomic_bool *is_settled = &all->context->manager.has_sought_gpus;
  pthread_mutex_lock(&all->lock);
  if (!*is_settled) *is_settled = search(all, &finder->absence) != KILN_OUT_OF_MEMORY;
  pthread_mutex_unlock(&all->lock);
}

kiln_status gpus_prepare(kiln_context *context, kiln_error *err) {
  gpus *all = malloc(sizeof *all);
  if (!all) return FAIL_NO_MEMORY(err);
  *all = (gpus){.part.close = close_gpus,
                .finder.find = find,
                .context = context,
                .lock = PTHREAD_MUTEX_INITIALIZER};
  context_add_part(context, &all->part);
  context->manager.finder = &all->finder;
  return KILN_OK;
}
