#include "launcher/core/context.h"

#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "cache/disk.h"
#include "devices/cpu/cpu.h"
#include "jit/llvm/targets.h"
#include "launcher/core/arguments.h"
#include "launcher/core/explain.h"
#include "launcher/core/keys.h"

static kiln_status choose_target(kiln_context *context, const char *name, kiln_error *err) {
  TRY(target_resolve(name, &context->target, err));
  context->runs_target = target_runs_on_host(&context->target);
  context->build = key_of_build();
  context->key_base = key_of_target(context->build, &context->target);
  return KILN_OK;
}

static kiln_status read_base_name(const char *text, device_name *out, kiln_error *err) {
  static const device_name local = {.job = "localhost", .replica = 0, .task = 0, .id = NAME_UNSET};
  TRY(name_parse_full(text ? text : "", out, err));
  if (*out->type || out->id != NAME_UNSET)
    return FAIL(err, KILN_INVALID_ARGUMENT,
                "base name '%s' names a device; it may have only a job, a replica and a task",
                text);
  name_complete(out, &local);
  return KILN_OK;
}

static kiln_status name_device(kiln_context *context, kiln_device_info *info, kiln_error *err) {
  char local[NAME_WORD_BYTES + 16];
  snprintf(local, sizeof local, "%s:%d", info->type, info->ordinal);
  TRY(ids_intern(context->ids, local, &info->id, err));
  info->name = ids_record(context->ids, info->id)->canonical.text;
  info->target = context->target.name;
  return KILN_OK;
}

static kiln_status open_devices(kiln_context *context, const flags *settings, kiln_error *err) {
  int count = settings->cpu_device_count;
  context->devices = calloc((size_t)count, sizeof *context->devices);
  context->frames = calloc((size_t)count, sizeof *context->frames);
  if (!context->devices || !context->frames) return FAIL_NO_MEMORY(err);
  TRY(cpu_open(settings, context->devices, err));
  context->num_devices = count;
  for (int id = 0; id < count; id++) frames_open(&context->frames[id], context->devices[id]);
  for (int id = 0; id < count; id++) TRY(name_device(context, &context->devices[id]->info, err));
  return KILN_OK;
}

static void report_warning(void *hub, const char *message) {
  REPORT(hub, KILN_EVENT_WARNING, .message = message);
}

static void report_eviction(void *hub, store_key key, uint64_t size) {
  (void)size;
  REPORT(hub, KILN_EVENT_DISK_EVICTION, .key = &key.digest);
}

static void report_damage(void *hub, store_key key) {
  REPORT(hub, KILN_EVENT_DAMAGE, .key = &key.digest);
}

/* `list` is words with commas between them, and an empty one lists everything. */
static bool is_listed(const char *word, const char *list) {
  if (!*list) return true;
  for (size_t length; *list; list += length + (list[length] == ',')) {
    length = strcspn(list, ",");
    if (length == strlen(word) && !strncasecmp(list, word, length)) return true;
  }
  return false;
}

static kiln_status open_disk(kiln_context *context, const flags *settings, kiln_error *err) {
  if (settings->no_cache || settings->no_disk_cache) return KILN_OK;
  disk_options options = {
      .directory = settings->cache_dir,
      .caps = {.files = settings->cache_max_files, .bytes = settings->cache_max_bytes},
      .read_only = settings->cache_read_only,
      .trusted = settings->cache_trust_dir,
      .lease_timeout_ms = settings->cache_lease_ms,
      .observer = {report_warning, report_eviction, report_damage, context->events}};
  TRY(disk_open(&options, &context->disk, err));
  if (is_listed(context->devices[0]->info.type, settings->cache_device_types))
    context->store = disk_store(context->disk);
  return KILN_OK;
}

static kiln_status open_memory(kiln_context *context, const flags *settings, kiln_error *err) {
  cache_options options = {.num_ordinals = context->num_devices, .events = context->events};
  if (!settings->no_cache)
    options.bounds =
        (footprint){settings->memory_cache_max_bytes, settings->memory_cache_max_mappings};
  return cache_create(&options, &context->cache, err);
}

/* Putting a compile off makes sense only if it may happen, and its outcome be kept and run. */
static kiln_status choose_policy(kiln_context *context, const flags *settings, kiln_error *err) {
  if (settings->compile_policy == POLICY_STRICT || settings->require_cached || settings->no_cache ||
      !context->runs_target)
    return KILN_OK;
  TRY(policy_create(settings->compile_policy, &context->policy, err));
  if (settings->compile_policy != POLICY_ASYNC) return KILN_OK;
  return background_create(settings->background_compiles, &context->background, err);
}

static kiln_status fill(kiln_context *context, const kiln_context_options *given, kiln_error *err) {
  kiln_context_options options;
  TRY(options_read(given, &options, sizeof options, err));
  flags *settings = &context->flags;
  TRY(flags_read(options.flags, options.num_flags, settings, err));
  device_name base;
  TRY(read_base_name(options.base_name, &base, err));
  TRY(choose_target(context, settings->target, err));
  TRY(events_create(settings->trace, &context->events, err));
  if (settings->explain_misses) TRY(miss_log_create(&context->miss_log, err));
  TRY(ids_create(&base, &context->ids, err));
  TRY(open_devices(context, settings, err));
  TRY(loader_create(&context->loader, err));
  TRY(open_memory(context, settings, err));
  TRY(open_disk(context, settings, err));
  return choose_policy(context, settings, err);
}

kiln_status kiln_context_create(const kiln_context_options *options, kiln_context **out,
                                kiln_error *err) {
  REQUIRE(out);
  *out = NULL;
  kiln_context *context = calloc(1, sizeof *context);
  if (!context) return FAIL_NO_MEMORY(err);
  atomic_init(&context->holders, 1);
  kiln_status status = fill(context, options, err);
  if (status == KILN_OK)
    *out = context;
  else
    kiln_context_release(context);
  return status;
}

void kiln_context_release(kiln_context *context) {
  if (!context || !refcount_release(&context->holders)) return;
  background_free(context->background); /* first, since its work uses all the rest */
  policy_free(context->policy);
  cache_free(context->cache);
  disk_close(context->disk);
  if (context->loader) loader_free(context->loader);
  for (int id = 0; id < context->num_devices; id++) {
    frames_close(&context->frames[id]);
    context->devices[id]->driver->destroy(context->devices[id]);
  }
  ids_free(context->ids);
  miss_log_free(context->miss_log);
  events_free(context->events);
  free(context->frames);
  free(context->devices);
  free(context);
}

size_t kiln_device_count(const kiln_context *context) {
  return context ? (size_t)context->num_devices : 0;
}

const kiln_device_info *kiln_device_at(const kiln_context *context, kiln_device_id id) {
  return (size_t)id < kiln_device_count(context) ? &context->devices[id]->info : NULL;
}

kiln_status context_device(const kiln_context *context, kiln_device_id id, device **out,
                           kiln_error *err) {
  if (id < 0 || id >= context->num_devices)
    return FAIL(err, KILN_NOT_FOUND, "there is no device with id %d; the last is %d", id,
                context->num_devices - 1);
  *out = context->devices[id];
  return KILN_OK;
}

kiln_status kiln_device_find(kiln_context *context, const char *name, kiln_device_id *out,
                             kiln_error *err) {
  REQUIRE(context);
  REQUIRE(name);
  REQUIRE(out);
  kiln_status status = ids_find(context->ids, name, context->num_devices, out, err);
  if (status != KILN_NOT_FOUND) return status;
  const char *first = context->devices[0]->info.name;
  if (context->num_devices == 1)
    return FAIL(err, status, "there is no device '%.200s'; the only one is %s", name, first);
  return FAIL(err, status, "there is no device '%.200s'; the devices are %s to CPU:%d", name, first,
              context->num_devices - 1);
}
