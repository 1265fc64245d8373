#include "launcher/modes/clusters.h"

#include "base/clock.h"
#include "launcher/core/interpreted.h"
#include "launcher/core/tensor.h"
#include "launcher/rollout/rollout.h"

kiln_path cluster_path(const kiln_context *context, const kiln_compile_options *options) {
  return rollout_choose(&context->manager.entries[options->device], options);
}

/* Whether the failure is the compiler's, and the caller lets something else stand in. */
static bool may_fall_back(kiln_context *context, const kiln_compile_options *options,
                          kiln_status status) {
  if (status != KILN_UNSUPPORTED && status != KILN_INTERNAL && status != KILN_EXTERNAL)
    return false;
  if (options->mode != KILN_MODE_AUTO_JIT || options->path != KILN_PATH_ROLLOUT) return false;
  return cluster_path(context, options) == KILN_PATH_DIRECT || rollout_allows_fallback(context);
}

static kiln_status pass_on(const kiln_error *failure, kiln_error *err) {
  if (err) *err = *failure;
  return failure->status;
}

kiln_status cluster_compile(const kiln_program *program, const kiln_compile_options *options,
                            ready_cluster *out, kiln_error *err) {
  out->path = cluster_path(program->context, options);
  kiln_error failure;
  kiln_status status = stage_compile(STAGE_ROUTE, program, options, &out->executable, &failure);
  if (status == KILN_OK) return KILN_OK;
  out->executable = NULL;
  return may_fall_back(program->context, options, status) ? KILN_OK : pass_on(&failure, err);
}

/* A launch that fails after it began does not leave them so. */
static bool has_all_donations(const kiln_compile_options *options, const invocation *call) {
  for (size_t i = 0; i < options->num_donated; i++) {
    const kiln_tensor *input = call->inputs[options->donated[i]];
    if (input && !input->storage) return false;
  }
  return true;
}

kiln_status cluster_launch(const cluster_call *c, const invocation *call, kiln_error *err) {
  kiln_context *context = c->program->context;
  const ready_cluster *ready = c->ready;
  if (ready && ready->executable && ready->path == cluster_path(context, c->options))
    return stage_launch(ready->executable, call, err);
  kiln_error failure;
  kiln_status status = stage_run(STAGE_ROUTE, c->program, c->options, call, &failure);
  if (status == KILN_OK) return KILN_OK;
  if (!may_fall_back(context, c->options, status) || !has_all_donations(c->options, call))
    return pass_on(&failure, err);
  int64_t start = clock_ns();
  TRY(c->interpret(c->state, call, err));
  bool is_direct = cluster_path(context, c->options) == KILN_PATH_DIRECT;
  REPORT(context->events, is_direct ? KILN_EVENT_FALLBACK : KILN_EVENT_PJRT_FALLBACK,
         .message = failure.message, .start_ns = start);
  return KILN_OK;
}

static kiln_status interpret_whole(const void *state, const invocation *call, kiln_error *err) {
  const cluster_call *c = state;
  signature s;
  TRY(signature_form(c->program, c->options, &direct_path, &s, err));
  return interpret_signature(&s, call, err);
}

kiln_status cluster_launch_whole(const kiln_program *program, const kiln_compile_options *options,
                                 const ready_cluster *ready, const invocation *call,
                                 kiln_error *err) {
  cluster_call c = {program, options, ready, interpret_whole, &c};
  return cluster_launch(&c, call, err);
}
