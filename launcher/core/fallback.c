#include "launcher/core/fallback.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "launcher/core/estimate.h"
#include "launcher/core/interpreted.h"
#include "launcher/core/lookup.h"

/* The policy hears how it went, unless `c` is NULL. */
static kiln_status acquire(lookup *l, const policy_case *c, cache_hold *out, kiln_error *err) {
  kiln_status status = lookup_acquire(l, out, err);
  policy *p = l->signature->program->context->policy;
  if (c && status != KILN_OK) policy_note_failure(p, c);
  if (c && l->compile_ms > 0) policy_note_compile(p, c, (int64_t)(l->compile_ms * 1e6), clock_ns());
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

/* The interpreter works in the host's memory. */
static bool has_a_choice(const signature *s) {
  return s->program->context->policy && !strcmp(s->device->info.type, "CPU") &&
         !lookup_peek_host(s);
}

static const char *reason_for(verdict v) {
  if (v == VERDICT_BACKGROUND) return "its code is left to the background";
  if (v == VERDICT_TOO_NEW) return "the signature has not been run before";
  return "these ops keep being compiled for other shapes or constants";
}

kiln_status obtain_by_policy(const signature *s, policy_outcome *out, kiln_error *err) {
  *out = (policy_outcome){.verdict = VERDICT_COMPILE, .policy_case.key = s->key};
  if (!has_a_choice(s)) return acquire(&(lookup){.signature = s}, NULL, &out->hold, err);
  const ir_function *entry;
  TRY(program_function(s->program, &entry, err));
  TRY(estimate_costs(entry, &out->policy_case, err));
  out->verdict = policy_decide(s->program->context->policy, &out->policy_case, clock_ns());
  if (out->verdict != VERDICT_COMPILE) return KILN_OK;
  return acquire(&(lookup){.signature = s}, &out->policy_case, &out->hold, err);
}

kiln_status interpret_instead(const signature *s, const policy_outcome *outcome,
                              const invocation *call, kiln_error *err) {
  const kiln_context *context = s->program->context;
  int64_t start = clock_ns();
  TRY(interpret_signature(s, call, err));
  policy_note_fallback(context->policy, &outcome->policy_case, clock_ns() - start);
  REPORT(context->events, KILN_EVENT_FALLBACK, .key = &s->key,
         .message = reason_for(outcome->verdict), .start_ns = start);
  if (outcome->verdict == VERDICT_BACKGROUND) compile_in_background(s, &outcome->policy_case);
  return KILN_OK;
}
