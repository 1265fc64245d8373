#include "launcher/core/context.h"

#include <stdlib.h>
#include <strings.h>

#include "cache/disk.h"
#include "jit/llvm/targets.h"
#include "launcher/core/arguments.h"
#include "launcher/core/explain.h"
#include "launcher/core/keys.h"
#include "launcher/core/sharing.h"
#include "launcher/gpu/gpus.h"

/* A GPU's target leaves the CPUs their own. */
static kiln_status choose_target(kiln_context *context, const char *name, kiln_error *err) {
  TRY(target_resolve(name, &context->target, err));
  if (target_is_gpu(&context->target)) TRY(target_resolve("host", &context->target, err));
  context->runs_target = target_runs_on_host(&context->target);
  context->build = key_of_build();
  context->key_base = key_of_target(context->build, &context->target, &context->flags);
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
  if (is_listed("CPU", settings->cache_device_types)) context->store = disk_store(context->disk);
  return KILN_OK;
}

store *context_store(const kiln_context *context, const device *d) {
  bool is_used = context->disk && is_listed(d->info.type, context->flags.cache_device_types);
  return is_used ? disk_store(context->disk) : NULL;
}

/* Derived programs are kept even under --no-cache, which is about code. */
static kiln_status open_memory(kiln_context *context, const flags *settings, kiln_error *err) {
  footprint bounds = {settings->memory_cache_max_bytes, settings->memory_cache_max_mappings};
  cache_options options = {.num_ordinals = context->manager.count, .events = context->events};
  if (!settings->no_cache) options.bounds = bounds;
  TRY(cache_create(&options, &context->cache, err));
  bounds.bytes = bounds.bytes / 4 + 1;
  return cache_create(&(cache_options){.num_ordinals = 1, .bounds = bounds}, &context->derived,
                      err);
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
  context->rank = rank_from_environment();
  rank_settle(&context->rank, settings);
  if (!options.base_name) options.base_name = context->rank.base_name;
  TRY(choose_target(context, settings->target, err));
  TRY(events_create(settings->trace, &context->events, err));
  if (settings->explain_misses) TRY(miss_log_create(&context->miss_log, err));
  device_entry cpu = {.target = &context->target,
                      .key_base = context->key_base,
                      .runs_target = context->runs_target};
  TRY(manager_open(&context->manager, settings, options.base_name, &cpu, err));
  TRY(gpus_prepare(context, err));
  return loader_create(&context->loader, err);
}

kiln_status context_begin(const kiln_context_options *options, kiln_context **out,
                          kiln_error *err) {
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

kiln_status context_finish(kiln_context *context, kiln_error *err) {
  TRY(open_memory(context, &context->flags, err));
  TRY(open_disk(context, &context->flags, err));
  TRY(sharing_open(context, err));
  return choose_policy(context, &context->flags, err);
}

void context_add_part(kiln_context *context, context_part *part) {
  part->next = context->parts;
  while (!atomic_compare_exchange_weak(&context->parts, &part->next, part)) {
  }
}

/* What is closed here may still take and drop references to the context, which must not end it
 * again. */
void kiln_context_release(kiln_context *context) {
  if (!context || !refcount_release(&context->holders)) return;
  context_retain(context);
  background_free(context->background); /* first, since its work uses all the rest */
  policy_free(context->policy);
  cache_free(context->derived);
  cache_free(context->cache);
  for (context_part *part = context->parts, *next; part; part = next) {
    next = part->next;
    part->close(part);
  }
  disk_close(context->disk);
  if (context->loader) loader_free(context->loader);
  manager_close(&context->manager);
  miss_log_free(context->miss_log);
  events_free(context->events);
  free(context);
}
