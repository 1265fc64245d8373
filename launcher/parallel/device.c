/* Making and finding parallel devices. */
#include <stdio.h>
#include <stdlib.h>

#include "kiln/custom.h"
#include "launcher/core/arguments.h"
#include "launcher/parallel/parallel.h"

static void close_parallel(context_part *part) {
  parallel_device *p = (parallel_device *)part;
  team_free(p->team);
  monitor_close(&p->venue.monitor);
  for (int i = 0; i < p->size; i++) free(p->components[i].tensors);
  free(p);
}

static kiln_status fill_components(const kiln_context *context, const kiln_device_id *ids,
                                   parallel_device *p, kiln_error *err) {
  for (int i = 0; i < p->size; i++) {
    device_entry *entry;
    TRY(manager_entry(&context->manager, ids[i], &entry, err));
    p->components[i].device = entry->device;
  }
  return team_create(p->size, &p->team, err);
}

kiln_status kiln_parallel_device_create(kiln_context *context, const char *name,
                                        const kiln_parallel_options *options, kiln_device_id *out,
                                        kiln_error *err) {
  REQUIRE(context);
  REQUIRE(name);
  REQUIRE(out);
  kiln_parallel_options known;
  TRY(options_read(options, &known, sizeof known, err));
  size_t size = known.num_components, partitions = known.num_partitions ? known.num_partitions : 1;
  if (!size || size > MAX_PROCESSES)
    return FAIL(err, KILN_INVALID_ARGUMENT, "a parallel device has 1 to %d components, not %zu",
                MAX_PROCESSES, size);
  REQUIRE(options->components);
  if (size % partitions)
    return FAIL(err, KILN_INVALID_ARGUMENT, "%zu components do not make rows of %zu partitions",
                size, partitions);

  parallel_device *p = calloc(1, sizeof *p + size * sizeof *p->components);
  if (!p) return FAIL_NO_MEMORY(err);
  p->size = p->venue.size = (int)size;
  p->grid = (process_grid){(int)(size / partitions), (int)partitions};
  p->venue.monitor = (monitor)MONITOR_INITIALIZER;
  snprintf(p->description, sizeof p->description, "a parallel device, in a grid of %d by %d",
           p->grid.replicas, p->grid.partitions);
  p->base = (custom_device){.part.close = close_parallel,
                            .device.info = {.description = p->description, .threads = p->size},
                            .compile = parallel_compile,
                            .run = parallel_run};
  kiln_status status = fill_components(context, known.components, p, err);
  if (status == KILN_OK) return custom_add(context, name, &p->base, packed_upload, out, err);
  close_parallel(&p->base.part);
  return status;
}

parallel_device *parallel_device_of(const kiln_context *context, kiln_device_id id) {
  custom_device *d = kiln_device_at(context, id) ? custom_device_of(context, id) : NULL;
  return d && d->run == parallel_run ? (parallel_device *)d : NULL;
}

kiln_status parallel_device_find(const kiln_context *context, kiln_device_id id, size_t count,
                                 parallel_device **out, kiln_error *err) {
  device_entry *entry;
  TRY(manager_entry(&context->manager, id, &entry, err));
  const char *name = entry->device->info.name;
  *out = parallel_device_of(context, id);
  if (!*out) return FAIL(err, KILN_INVALID_ARGUMENT, "%s is not a parallel device", name);
  if (count == (size_t)(*out)->size) return KILN_OK;
  return FAIL(err, KILN_INVALID_ARGUMENT, "%s has %d components, not %zu", name, (*out)->size,
              count);
}
