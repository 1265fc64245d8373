/* The public calls. */
#include "kiln/ranks.h"

#include <stdio.h>
#include <stdlib.h>

#include "devices/cuda/gpu.h"
#include "launcher/core/arguments.h"
#include "launcher/core/program.h"
#include "launcher/parallel/replica.h"
#include "launcher/ranks/messenger.h"

const kiln_rank_info *kiln_rank_describe(const kiln_context *context) {
  return context ? &context->rank.info : NULL;
}

/* The local device */

/* Those of one type, from the first on. */
typedef struct device_run {
  const device_entry *first;
  int count;
} device_run;

static const device *device_of_rank(device_run devices, int local_rank) {
  return devices.first[local_rank % devices.count].device;
}

/* The ranks whose GPUs have the same CPUs near them divide those. */
static void bind_near_gpu(const rank_place *place, device_run gpus) {
  const cpu_set_t *near = &device_of_rank(gpus, place->info.local_rank)->gpu->nearby;
  int position = 0, sharers = 0;
  for (int other = 0; other < place->info.local_size; other++) {
    if (other == place->info.local_rank) position = sharers;
    sharers += CPU_EQUAL(near, &device_of_rank(gpus, other)->gpu->nearby);
  }
  rank_bind_near(place, near, position, sharers);
}

kiln_status kiln_rank_device(kiln_context *context, const char *type, kiln_device_id *out,
                             kiln_error *err) {
  REQUIRE(context);
  REQUIRE(type);
  REQUIRE(out);
  char name[256];
  snprintf(name, sizeof name, "%.200s:0", type);
  TRY(kiln_device_find(context, name, out, err));
  const device_manager *m = &context->manager;
  if (*out < m->num_cpus) return KILN_OK; /* which divide this rank's share, and not the host */
  device_run devices = {&m->entries[*out], 1};
  const device *first = devices.first->device;
  while (*out + devices.count < m->count &&
         !strcmp(devices.first[devices.count].device->info.type, first->info.type))
    devices.count++;
  *out = device_of_rank(devices, context->rank.info.local_rank)->info.id;
  if (first->gpu && !context->flags.no_rank_binding) bind_near_gpu(&context->rank, devices);
  return KILN_OK;
}

/* Joining and leaving */

typedef struct membership {
  messenger messenger; /* first, so that the context's replica leads here */
  context_part part;
  bool has_left;
} membership;

static membership *membership_of(const kiln_context *context) {
  return (membership *)context_replica(context)->transport;
}

static kiln_status leave(membership *m, const kiln_error *failure, kiln_error *err) {
  if (!m || m->has_left) return KILN_OK;
  TRY(messenger_claim(&m->messenger, err));
  m->has_left = true;
  kiln_status status = KILN_OK;
  if (failure)
    world_fail(m->messenger.world, failure);
  else
    status = world_leave(m->messenger.world, err);
  m->messenger.is_busy = false;
  return status;
}

static void close_membership(context_part *part) {
  membership *m = (membership *)((char *)part - offsetof(membership, part));
  leave(m, NULL, NULL);
  world_free(m->messenger.world);
  free(m);
}

static kiln_status lay_grid(int size, size_t partitions, process_grid *out, kiln_error *err) {
  if (!partitions) partitions = 1;
  if (size % partitions)
    return FAIL(err, KILN_INVALID_ARGUMENT, "%d ranks do not make rows of %zu partitions", size,
                partitions);
  *out = (process_grid){(int)(size / partitions), (int)partitions};
  return KILN_OK;
}

static kiln_status join(kiln_context *context, size_t partitions, kiln_error *err) {
  membership *m = malloc(sizeof *m);
  if (!m) return FAIL_NO_MEMORY(err);
  *m = (membership){.part.close = close_membership};
  kiln_rank_info rank = context->rank.info;
  world *w;
  kiln_status status = world_open(context->rank.launcher, &rank, &w, err);
  if (status != KILN_OK) {
    free(m);
    return status;
  }
  messenger_open(&m->messenger, w);
  replica *r = context_replica(context);
  kiln_error failure;
  if (lay_grid(rank.size, partitions, &r->grid, &failure) != KILN_OK) {
    leave(m, &failure, NULL);
    close_membership(&m->part);
    return FAIL(err, failure.status, "%s", failure.message);
  }
  context->rank.info = rank;
  r->process = rank.rank;
  r->transport = &m->messenger.transport;
  context_add_part(context, &m->part);
  return KILN_OK;
}

kiln_status kiln_ranks_join(kiln_context *context, const kiln_ranks_options *options,
                            kiln_error *err) {
  REQUIRE(context);
  kiln_ranks_options known;
  TRY(options_read(options, &known, sizeof known, err));
  if (membership_of(context))
    return FAIL(err, KILN_FAILED_PRECONDITION, "the context has joined already");
  if (known.program) {
    bool uses_grid;
    process_grid named;
    TRY(program_grid(known.program, &uses_grid, &named, err));
    if (!uses_grid) return KILN_OK;
    known.num_partitions = named.partitions;
  }
  if (context->rank.info.size > 1 || mpi_is_running())
    return join(context, known.num_partitions, err);
  return lay_grid(1, known.num_partitions, &context_replica(context)->grid, err);
}

kiln_status kiln_ranks_leave(kiln_context *context, const kiln_error *failure, kiln_error *err) {
  REQUIRE(context);
  return leave(membership_of(context), failure, err);
}
