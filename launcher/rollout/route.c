#include "launcher/rollout/route.h"

#include <stdlib.h>

#include "launcher/core/fallback.h"
#include "launcher/core/lookup.h"
#include "launcher/rollout/rollout.h"

static const device_entry *entry_of(const kiln_program *program,
                                    const kiln_compile_options *options) {
  return &program->context->manager.entries[options->device];
}

kiln_status route_signature(const kiln_program *program, const kiln_compile_options *options,
                            signature *out, kiln_error *err) {
  const device_entry *entry = entry_of(program, options);
  kiln_path kind = rollout_choose(entry, options);
  const launch_path *path = kind == KILN_PATH_PJRT ? entry->pjrt : entry->direct;
  if (path) return signature_form(program, options, path, out, err);
  bool is_gated = options->path == KILN_PATH_ROLLOUT && !entry->custom;
  return FAIL(err, KILN_UNSUPPORTED, "%s has no %s path%s", entry->device->info.name,
              kind == KILN_PATH_PJRT ? "pjrt" : "direct",
              is_gated ? ", and the flags keep it off the other" : "");
}

/* Counting */

/* A wrong call or a cancellation is no fault of the path's. */
static kiln_status count_failure(const kiln_program *program, const launch_path *path,
                                 const kiln_error *failure, kiln_error *err) {
  kiln_status status = failure->status;
  if (status != KILN_INVALID_ARGUMENT && status != KILN_CANCELLED)
    REPORT(program->context->events,
           path->kind == KILN_PATH_PJRT ? KILN_EVENT_PJRT_ERROR : KILN_EVENT_DIRECT_ERROR,
           .message = failure->message);
  if (err) *err = *failure;
  return status;
}

typedef struct launchable {
  const struct executable *executable;
  const kiln_program *program;
} launchable;

static kiln_status launch_packed(const void *state, const invocation *call, kiln_error *err) {
  const launchable *l = state;
  const launch_path *path = l->executable->path;
  REPORT(l->program->context->events,
         .kind = path->kind == KILN_PATH_PJRT ? KILN_EVENT_PJRT_LAUNCH : KILN_EVENT_DIRECT_LAUNCH);
  kiln_error failure;
  if (path->launch(l->executable, l->program, call, &failure) == KILN_OK) return KILN_OK;
  return count_failure(l->program, path, &failure, err);
}

static kiln_status launch_held(const cache_hold *hold, const kiln_program *program,
                               const invocation *call, kiln_error *err) {
  launchable l = {hold->executable, program};
  return invocation_with_packed_inputs(call, launch_packed, &l, err);
}

/* Falling back */

typedef kiln_status code_getter(const signature *s, void *out, kiln_error *err);

/* If a PjRt compile fails, this moves the signature to the direct path, where that is allowed. A
 * request that fails there too, as a wrong one does, has not fallen back. */
static kiln_status get_or_fall_back(signature *s, const kiln_compile_options *options,
                                    code_getter *get, void *out, kiln_error *err) {
  kiln_error first, second;
  if (get(s, out, &first) == KILN_OK) return KILN_OK;
  kiln_context *context = s->program->context;
  const launch_path *direct = entry_of(s->program, options)->direct;
  bool may = s->path != direct && direct && options->path == KILN_PATH_ROLLOUT &&
             rollout_allows_fallback(context);
  kiln_status status = count_failure(s->program, s->path, &first, may ? NULL : err);
  if (!may) return status;
  digest refused = s->key;
  TRY(signature_form(s->program, options, direct, s, err));
  if (get(s, out, &second) != KILN_OK) return count_failure(s->program, direct, &second, err);
  REPORT(context->events, KILN_EVENT_PJRT_FALLBACK, .key = &refused, .message = first.message);
  return KILN_OK;
}

/* Compiling */

/* One caller's view of an executable that others may share. */
typedef struct routed_executable {
  kiln_executable base;
  cache_hold hold;
} routed_executable;

static kiln_status launch_routed(const kiln_executable *e, const invocation *call,
                                 kiln_error *err) {
  return launch_held(&((const routed_executable *)e)->hold, e->program, call, err);
}

static void destroy_routed(kiln_executable *e) {
  cache_release(&((routed_executable *)e)->hold);
  free(e);
}

/* `out` is a routed_executable, which gets its hold and its description. */
static kiln_status get_now(const signature *s, void *out, kiln_error *err) {
  routed_executable *e = out;
  lookup l = {.signature = s};
  TRY(lookup_acquire(&l, &e->hold, err));
  e->base.info = lookup_describe(&l, e->hold.executable);
  return KILN_OK;
}

kiln_status route_compile(const kiln_program *program, const kiln_compile_options *options,
                          kiln_executable **out, kiln_error *err) {
  static const executable_class routed = {launch_routed, destroy_routed};
  signature s;
  TRY(route_signature(program, options, &s, err));
  routed_executable got = {.base.class = &routed};
  TRY(get_or_fall_back(&s, options, get_now, &got, err));
  routed_executable *e = malloc(sizeof *e);
  if (!e) {
    cache_release(&got.hold);
    return FAIL_NO_MEMORY(err);
  }
  *e = got;
  e->base.program = program_retain(program);
  e->base.info.mode = kiln_mode_name(options->mode);
  *out = &e->base;
  return KILN_OK;
}

/* Running */

static kiln_status get_by_policy(const signature *s, void *out, kiln_error *err) {
  return obtain_by_policy(s, out, err);
}

kiln_status route_run(const kiln_program *program, const kiln_compile_options *options,
                      const invocation *call, kiln_error *err) {
  const kiln_context *context = program->context;
  signature s;
  TRY(route_signature(program, options, &s, err));
  policy_outcome got;
  if (cache_borrow(context->cache, s.key, options->device, &got.hold)) {
    REPORT(context->events, KILN_EVENT_MEMORY_HIT, .key = &s.key);
  } else {
    TRY(get_or_fall_back(&s, options, get_by_policy, &got, err));
    if (got.verdict != VERDICT_COMPILE) return interpret_instead(&s, &got, call, err);
  }
  kiln_status status = launch_held(&got.hold, program, call, err);
  cache_release(&got.hold);
  return status;
}
