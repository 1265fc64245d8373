#include "launcher/core/lookup.h"

#include "base/clock.h"
#include "base/memory.h"
#include "cache/shared.h"
#include "launcher/core/compile.h"
#include "launcher/core/description.h"
#include "launcher/core/explain.h"

/* The part of a walk below memory, which one thread for each key takes. */
typedef struct descent {
  lookup *lookup;
  bool links;          /* or else the executable can only be described */
  bool is_unkept;      /* it was compiled, and the disk did not take it */
  bool is_sent;        /* to the shared tier */
  size_t size_on_disk; /* of the artifact, if it was found there */
  store_visit visit;
  bytes description;
  /* Set together, once an artifact has proved good: */
  artifact artifact;
  struct executable *executable;
} descent;

static kiln_context *context_of(const lookup *l) {
  return l->signature->program->context;
}

static kiln_status load(void *state, const artifact *source, void **out, kiln_error *err) {
  lookup *l = state;
  const signature *s = l->signature;
  int64_t start = clock_ns();
  struct executable *loaded;
  TRY(s->path->load(s, source, &loaded, err));
  *out = loaded;
  l->load_ms = clock_ms_since(start);
  REPORT(context_of(l)->events, KILN_EVENT_LOAD, .key = &s->key, .start_ns = start);
  return KILN_OK;
}

/* Consumes the candidate. */
static kiln_status adopt(descent *d, artifact candidate, kiln_error *err) {
  const signature *s = d->lookup->signature;
  void *loaded = NULL;
  kiln_status status = d->links ? load(d->lookup, &candidate, &loaded, err)
                                : s->path->open(s, &candidate, &d->executable, err);
  if (status != KILN_OK) {
    memory_free(candidate.data, candidate.size);
    return status;
  }
  if (d->links) d->executable = loaded;
  d->artifact = candidate;
  return KILN_OK;
}

static kiln_status describe_signature(descent *d, kiln_error *err) {
  const ir_function *entry;
  TRY(program_function(d->lookup->signature->program, &entry, err));
  return description_write(d->lookup->signature, entry, &d->description, err);
}

/* The stores */

/* What does not load is a miss, unless memory is to blame. */
static kiln_status try_stored(descent *d, const stored_artifact *found, kiln_event_kind hit,
                              kiln_error *err) {
  const digest *key = &d->lookup->signature->key;
  events *hub = context_of(d->lookup)->events;
  kiln_error failure;
  kiln_status status = adopt(d, found->block, &failure);
  if (status == KILN_OUT_OF_MEMORY) return FAIL(err, status, "%s", failure.message);
  if (status == KILN_OK) {
    d->lookup->source = hit == KILN_EVENT_DISK_HIT ? "disk" : "shared";
    if (hit == KILN_EVENT_DISK_HIT) d->size_on_disk = found->size;
    REPORT(hub, hit, .key = key);
  } else {
    REPORT(hub, KILN_EVENT_DAMAGE, .key = key, .message = failure.message);
  }
  return KILN_OK;
}

static void copy_to_disk(descent *d, const stored_artifact *found) {
  if (describe_signature(d, NULL) == KILN_OK)
    stored_keep(&d->visit, found->block.data, found->size, &d->description);
}

static kiln_status search_disk(descent *d, kiln_error *err) {
  const signature *s = d->lookup->signature;
  stored_artifact found;
  if (program_take_artifact(s->program, s->key, &found))
    TRY(try_stored(d, &found, KILN_EVENT_DISK_HIT, err));
  if (!d->executable && stored_find_by_spelling(&d->visit, &found))
    TRY(try_stored(d, &found, KILN_EVENT_DISK_HIT, err));
  if (d->executable || !stored_find_by_signature(&d->visit, &found)) return KILN_OK;
  TRY(try_stored(d, &found, KILN_EVENT_DISK_HIT, err));
  /* This spelling is new, and its next start will be warm too. */
  if (d->executable && d->visit.spelling_is_free) copy_to_disk(d, &found);
  return KILN_OK;
}

static kiln_status search_shared(descent *d, kiln_error *err) {
  stored_artifact found;
  if (!stored_find_shared(&d->visit, &found)) return KILN_OK;
  TRY(try_stored(d, &found, KILN_EVENT_SHARED_HIT, err));
  if (d->executable && signature_store(d->lookup->signature)) copy_to_disk(d, &found);
  return KILN_OK;
}

/* The compiler */

static kiln_status compile_once(descent *d, compile_job *job, artifact *out, kiln_error *err) {
  lookup *l = d->lookup;
  int64_t start = clock_ns();
  TRY(l->signature->path->compile(job, out, err));
  l->compile_ms += clock_ms_since(start);
  REPORT(context_of(l)->events, KILN_EVENT_COMPILE, .key = &l->signature->key, .start_ns = start);
  return KILN_OK;
}

/* If the outcome does not load, a cached kernel may be at fault, so all are made again. */
static kiln_status compile_and_adopt(descent *d, kiln_error *err) {
  compile_job job = {.signature = d->lookup->signature,
                     .visit = &d->visit,
                     .on_one_thread = d->lookup->in_background};
  artifact fresh;
  TRY(compile_once(d, &job, &fresh, err));
  d->is_unkept = job.is_unkeepable;
  if (job.loaded) {
    d->artifact = fresh;
    d->executable = job.loaded;
    return KILN_OK;
  }
  kiln_error failure;
  kiln_status status = adopt(d, fresh, &failure);
  if (status == KILN_OK) return KILN_OK;
  if (status == KILN_OUT_OF_MEMORY || !job.reused_kernels)
    return FAIL(err, status, "%s", failure.message);
  job.replaces_kernels = true;
  TRY(compile_once(d, &job, &fresh, err));
  return adopt(d, fresh, err);
}

static kiln_status meet_miss(descent *d, kiln_error *err) {
  const signature *s = d->lookup->signature;
  const flags *settings = &context_of(d->lookup)->flags;
  TRY(describe_signature(d, err));
  explain_report_miss(s, &d->description);
  if (settings->require_cached)
    return FAIL(err, KILN_NOT_FOUND,
                "@%s is not in the cache, and --require-cached forbids a compile",
                s->program->name);
  TRY(compile_and_adopt(d, err));
  d->lookup->source = settings->no_cache ? "none" : "compiled";
  if (d->is_unkept) return KILN_OK;
  d->is_sent = stored_share(&d->visit, d->artifact.data, d->artifact.size);
  d->is_unkept = !stored_keep(&d->visit, d->artifact.data, d->artifact.size, &d->description);
  return KILN_OK;
}

static kiln_status descend(descent *d, kiln_error *err) {
  d->visit.signature = d->lookup->signature;
  kiln_status status = search_disk(d, err);
  if (status == KILN_OK && !d->executable) status = search_shared(d, err);
  if (status == KILN_OK && !d->executable) status = meet_miss(d, err);
  stored_leave(&d->visit);
  bytes_free(&d->description);
  return status;
}

/* Memory */

static kiln_status obtain(void *state, artifact *out, void **executable, kiln_error *err) {
  descent d = {.lookup = state, .links = true};
  TRY(descend(&d, err));
  *out = d.artifact;
  *executable = d.executable;
  return KILN_OK;
}

static void unload(void *executable) {
  struct executable *e = executable;
  e->path->unload(e);
}

static footprint measure(const void *executable) {
  return ((const struct executable *)executable)->footprint;
}

kiln_status lookup_acquire(lookup *l, cache_hold *out, kiln_error *err) {
  static const cache_recipe recipe = {obtain, load, unload, measure};
  const signature *s = l->signature;
  const kiln_context *context = context_of(l);
  if (!signature_entry(s)->runs_target)
    return FAIL(err, KILN_INVALID_ARGUMENT, "this %s cannot run code for --target=%s",
                s->device->info.type, context->flags.target);
  cache_request request = {s->key, s->device->info.id, &recipe, l};
  TRY(cache_acquire(context->cache, &request, out, err));
  if (l->source) return KILN_OK;
  l->source = "memory";
  REPORT(context->events, KILN_EVENT_MEMORY_HIT, .key = &s->key);
  return KILN_OK;
}

kiln_executable_info lookup_describe(const lookup *l, const struct executable *e) {
  return (kiln_executable_info){.device = l->signature->device->info.id,
                                .mode = kiln_mode_name(KILN_MODE_LAUNCH),
                                .path = kiln_path_name(e->path->kind),
                                .cache = l->source,
                                .clusters = 1,
                                .kernels = e->kernels,
                                .temporary_bytes = e->temporary_bytes,
                                .scratch_bytes = e->scratch_bytes,
                                .compile_ms = l->compile_ms,
                                .load_ms = l->load_ms};
}

/* A run shares only what it compiles, since a disk hit must cost no request. A fill shares all. */
static bool finish_sharing(descent *d) {
  store *shared = context_of(d->lookup)->shared;
  if (shared && !shared->read_only && d->size_on_disk && !stored_has_shared(d->lookup->signature))
    d->is_sent = stored_share(&d->visit, d->artifact.data, d->size_on_disk);
  return d->is_sent && shared_flush(shared);
}

kiln_status lookup_fill(const signature *s, kiln_executable_info *out, kiln_error *err) {
  lookup l = {.signature = s};
  descent d = {.lookup = &l};
  TRY(descend(&d, err));
  bool is_shared = finish_sharing(&d);
  if (d.is_unkept && !is_shared) l.source = "none";
  *out = lookup_describe(&l, d.executable);
  unload(d.executable);
  memory_free(d.artifact.data, d.artifact.size);
  return KILN_OK;
}

const char *lookup_peek_host(const signature *s) {
  if (cache_knows(s->program->context->cache, s->key)) return "memory";
  return stored_has(s) ? "disk" : NULL;
}

const char *lookup_peek(const signature *s) {
  const char *tier = lookup_peek_host(s);
  return !tier && stored_has_shared(s) ? "shared" : tier;
}
