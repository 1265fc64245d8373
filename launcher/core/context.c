#include "launcher/core/context.h"

#include <stdio.h>
#include <stdlib.h>

#include "devices/cpu/cpu.h"
#include "jit/llvm/targets.h"
#include "launcher/core/arguments.h"

static kiln_status choose_target(kiln_context *context, const char *name, kiln_error *err) {
  TRY(target_resolve(name, &context->target, err));
  if (!target_runs_on_host(&context->target))
    return FAIL(err, KILN_INVALID_ARGUMENT, "this CPU cannot run code for --target=%s", name);
  context->target_digest = digest_of(&context->target, sizeof context->target);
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

static kiln_status fill(kiln_context *context, const kiln_context_options *given, kiln_error *err) {
  kiln_context_options options;
  TRY(options_read(given, &options, sizeof options, err));
  flags settings;
  TRY(flags_read(options.flags, options.num_flags, &settings, err));
  device_name base;
  TRY(read_base_name(options.base_name, &base, err));
  TRY(choose_target(context, settings.target, err));
  TRY(ids_create(&base, &context->ids, err));
  TRY(open_devices(context, &settings, err));
  TRY(loader_create(&context->loader, err));
  context->no_cache = settings.no_cache;
  return cache_create(context->num_devices, !context->no_cache, &context->cache, err);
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
  cache_free(context->cache);
  if (context->loader) loader_free(context->loader);
  for (int id = 0; id < context->num_devices; id++) {
    frames_close(&context->frames[id]);
    context->devices[id]->driver->destroy(context->devices[id]);
  }
  ids_free(context->ids);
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
