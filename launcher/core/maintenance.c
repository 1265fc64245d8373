/* The public calls that look at a context's events and look after its cache. */
#include "kiln/cache.h"

#include "cache/disk.h"
#include "launcher/core/arguments.h"
#include "launcher/core/description.h"

uint64_t kiln_event_count(const kiln_context *context, kiln_event_kind kind) {
  return context ? events_count(context->events, kind) : 0;
}

kiln_status kiln_listen(kiln_context *context, uint64_t kinds, kiln_listener *listener, void *state,
                        kiln_error *err) {
  REQUIRE(context);
  REQUIRE(listener);
  return events_listen(context->events, kinds, listener, state, err);
}

const char *kiln_cache_directory(const kiln_context *context) {
  const char *directory = context && context->disk ? disk_directory(context->disk) : "";
  return *directory ? directory : NULL;
}

static kiln_status require_disk(const kiln_context *context, kiln_error *err) {
  REQUIRE(context);
  if (context->disk) return KILN_OK;
  return FAIL(err, KILN_INVALID_ARGUMENT, "the disk cache is turned off by a flag");
}

/* Entries */

typedef struct tour {
  kiln_cache_visitor *visit;
  void *state;
} tour;

static const char *kind_name(entry_kind kind) {
  switch (kind) {
  case ENTRY_PROGRAM: return "program";
  case ENTRY_ARTIFACT: return "artifact";
  case ENTRY_KERNEL: return "kernel";
  case ENTRY_PLUGIN: return "plugin";
  }
  return "unknown";
}

static kiln_status show_item(void *state, const disk_item *item, kiln_error *err) {
  const tour *t = state;
  description d = description_read(item->description, item->description_size);
  bytes summary = {0};
  if (d.program.size) description_summarise(&d, &summary);
  digest_text key = digest_name(item->key.digest);
  kiln_cache_entry_info entry = {.kind = kind_name(item->key.kind),
                                 .key = key.text,
                                 .summary = summary.data ? summary.data : "",
                                 .bytes = item->bytes,
                                 .used_ns = item->used_ns,
                                 .is_damaged = item->is_damaged};
  kiln_status status = bytes_check(&summary, err);
  if (status == KILN_OK) t->visit(t->state, &entry);
  bytes_free(&summary);
  return status;
}

kiln_status kiln_cache_list(kiln_context *context, kiln_cache_visitor *visit, void *state,
                            kiln_error *err) {
  TRY(require_disk(context, err));
  REQUIRE(visit);
  return disk_list(context->disk, 0, show_item, &(tour){visit, state}, err);
}

kiln_status kiln_cache_verify(kiln_context *context, kiln_cache_visitor *visit, void *state,
                              kiln_error *err) {
  TRY(require_disk(context, err));
  REQUIRE(visit);
  bool repair = !context->flags.cache_read_only;
  return disk_verify(context->disk, repair, show_item, &(tour){visit, state}, err);
}

/* The whole cache */

static disk_usage caps_of(const kiln_context *context) {
  return (disk_usage){(uint64_t)context->flags.cache_max_files,
                      (uint64_t)context->flags.cache_max_bytes};
}

static void publish(disk_usage usage, kiln_cache_usage *out) {
  if (out) *out = (kiln_cache_usage){usage.files, usage.bytes};
}

kiln_status kiln_cache_measure(kiln_context *context, kiln_cache_usage *used,
                               kiln_cache_usage *caps, kiln_error *err) {
  TRY(require_disk(context, err));
  disk_usage usage;
  TRY(disk_measure(context->disk, &usage, err));
  publish(usage, used);
  publish(caps_of(context), caps);
  return KILN_OK;
}

kiln_status kiln_cache_prune(kiln_context *context, uint64_t max_idle_s, kiln_cache_usage *removed,
                             kiln_error *err) {
  disk_usage done = {0};
  kiln_status status = require_disk(context, err);
  if (status == KILN_OK)
    status = disk_prune(context->disk, caps_of(context), max_idle_s, &done, err);
  publish(done, removed);
  return status;
}

kiln_status kiln_cache_clear(kiln_context *context, kiln_cache_usage *removed, kiln_error *err) {
  disk_usage done = {0};
  kiln_status status = require_disk(context, err);
  if (status == KILN_OK) status = disk_clear(context->disk, &done, err);
  publish(done, removed);
  return status;
}

typedef kiln_status bundle_mover(disk *d, const char *bundle, disk_usage *moved, kiln_error *err);

static kiln_status move_bundle(bundle_mover *move, const kiln_context *context,
                               const char *bundle_path, kiln_cache_usage *moved, kiln_error *err) {
  disk_usage done = {0};
  publish(done, moved);
  TRY(require_disk(context, err));
  REQUIRE(bundle_path);
  kiln_status status = move(context->disk, bundle_path, &done, err);
  publish(done, moved);
  return status;
}

kiln_status kiln_cache_export(kiln_context *context, const char *bundle_path,
                              kiln_cache_usage *exported, kiln_error *err) {
  return move_bundle(disk_export, context, bundle_path, exported, err);
}

kiln_status kiln_cache_import(kiln_context *context, const char *bundle_path,
                              kiln_cache_usage *imported, kiln_error *err) {
  return move_bundle(disk_import, context, bundle_path, imported, err);
}
