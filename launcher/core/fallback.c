#include "launcher/core/fallback.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/float_mode.h"
#include "jit/interpret/interpret.h"
#include "launcher/core/arguments.h"
#include "launcher/core/binding.h"
#include "launcher/core/estimate.h"
#include "launcher/core/lookup.h"
#include "launcher/core/tensor.h"

/* Interpreting */

/* That of the call's first tensor, or else the default. Binding refuses any that are elsewhere. */
static device *device_of_call(const kiln_context *context, const kiln_call *call) {
  const kiln_tensor *first = call->num_inputs ? call->inputs[0] : NULL;
  for (size_t i = 0; !first && i < call->num_outputs; i++) first = call->outputs[i];
  return first && first->context == context ? first->device : context->devices[0];
}

/* The interpreter writes its results last, so they may lie over donated arguments. */
static kiln_status interpret_in(void *workspace, binding *b, kiln_error *err) {
  const ir_function *entry;
  TRY(program_function(b->program, &entry, err));
  TRY(binding_open(b, workspace, err));
  float_mode callers = float_mode_reset();
  kiln_status status =
      interpret(entry, (const void *const *)b->buffers, b->buffers + b->call.num_inputs, err);
  float_mode_restore(callers);
  if (status == KILN_OK)
    binding_commit(b);
  else
    binding_abandon(b);
  return status;
}

static kiln_status interpret_call(binding b, const kiln_call *call, kiln_error *err) {
  TRY(binding_read_call(&b, call, err));
  if (!b.device) b.device = device_of_call(b.program->context, &b.call);
  void *workspace = malloc(binding_workspace_bytes(b.program) + 1);
  if (!workspace) return FAIL_NO_MEMORY(err);
  kiln_status status = interpret_in(workspace, &b, err);
  free(workspace);
  return status;
}

kiln_status kiln_interpret(const kiln_program *program, const kiln_call *call, kiln_error *err) {
  REQUIRE(program);
  return interpret_call((binding){.program = program}, call, err);
}

/* Takes and donates tensors just as the compiled signature would. */
static kiln_status interpret_signature(const signature *s, const kiln_call *call, kiln_error *err) {
  int32_t *fates = calloc(s->program->num_arguments + 1, sizeof *fates);
  if (!fates) return FAIL_NO_MEMORY(err);
  kiln_status status = signature_pair_donations(s, fates, err);
  binding b = {.program = s->program, .device = s->device, .fates = s->num_donated ? fates : NULL};
  if (status == KILN_OK) status = interpret_call(b, call, err);
  free(fates);
  return status;
}

/* Compiling */

/* The policy hears how it went, unless `c` is NULL. */
static kiln_status acquire(lookup *l, const policy_case *c, cache_hold *out, kiln_error *err) {
  kiln_status status = lookup_acquire(l, out, err);
  policy *p = l->signature->program->context->policy;
  if (c && status != KILN_OK) policy_note_failure(p, c);
  if (c && l->compile_ms > 0) policy_note_compile(p, c, (int64_t)(l->compile_ms * 1e6), clock_ns());
  return status;
}

static kiln_status compile_and_launch(const signature *s, const policy_case *c,
                                      const kiln_call *call, kiln_error *err) {
  cache_hold hold;
  TRY(acquire(&(lookup){.signature = s}, c, &hold, err));
  kiln_status status = executable_launch(hold.executable, s->program, call, err);
  cache_release(&hold);
  return status;
}

typedef struct errand {
  signature signature;
  policy_case policy_case;
  size_t donated[];
} errand;

static void end_errand(errand *e) {
  program_let_go(e->signature.program);
  free(e);
}

/* A failure reaches the next run: a lasting one from the cache, and another by happening again. */
static void run_errand(void *state) {
  errand *e = state;
  lookup l = {.signature = &e->signature, .in_background = true};
  cache_hold hold;
  if (acquire(&l, &e->policy_case, &hold, NULL) == KILN_OK) cache_release(&hold);
  end_errand(e);
}

/* If it cannot start, a later run offers it again. */
static void compile_in_background(const signature *s, const policy_case *c) {
  errand *e = malloc(sizeof *e + s->num_donated * sizeof *e->donated);
  if (!e) return;
  *e = (errand){*s, *c};
  for (size_t i = 0; i < s->num_donated; i++) e->donated[i] = s->donated[i];
  e->signature.donated = e->donated;
  program_keep(s->program);
  if (!background_start(s->program->context->background, s->key, run_errand, e)) end_errand(e);
}

/* Choosing */

static bool has_a_choice(const signature *s) {
  return s->program->context->policy && s->has_identity_shapes &&
         !strcmp(s->device->info.type, "CPU") && !lookup_peek(s);
}

static const char *reason_for(verdict v) {
  if (v == VERDICT_BACKGROUND) return "its code is left to the background";
  if (v == VERDICT_TOO_NEW) return "the signature has not been run before";
  return "these ops keep being compiled for other shapes or constants";
}

kiln_status run_by_policy(const signature *s, const kiln_call *call, kiln_error *err) {
  if (!has_a_choice(s)) return compile_and_launch(s, NULL, call, err);
  const kiln_context *context = s->program->context;
  const ir_function *entry;
  TRY(program_function(s->program, &entry, err));
  policy_case c = {.key = s->key};
  TRY(estimate_costs(entry, &c, err));
  verdict v = policy_decide(context->policy, &c, clock_ns());
  if (v == VERDICT_COMPILE) return compile_and_launch(s, &c, call, err);
  int64_t start = clock_ns();
  TRY(interpret_signature(s, call, err));
  policy_note_fallback(context->policy, &c, clock_ns() - start);
  REPORT(context->events, KILN_EVENT_FALLBACK, .key = &s->key, .message = reason_for(v),
         .start_ns = start);
  if (v == VERDICT_BACKGROUND) compile_in_background(s, &c);
  return KILN_OK;
}
