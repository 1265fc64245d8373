#include "launcher/core/compile.h"

#include <stdlib.h>

#include "base/float_mode.h"
#include "base/numbers.h"
#include "jit/jit.h"
#include "launcher/core/artifact.h"
#include "launcher/core/kernels.h"

/* One run of the compiler, and all that it owns. */
typedef struct compilation {
  const signature *signature;
  compile_job *job;        /* NULL if it only prints */
  kernel_finisher *finish; /* may be NULL */
  float_mode callers_mode;
  int32_t *fates, *donations; /* for each argument */
  jit_lowered *lowered;
  jit_format format;
  bytes *kernels;
} compilation;

static void begin(compilation *c, const signature *s) {
  *c = (compilation){.signature = s, .callers_mode = float_mode_reset()};
}

static void end(compilation *c) {
  for (size_t i = 0; c->kernels && i < jit_plan(c->lowered)->num_kernels; i++)
    bytes_free(&c->kernels[i]);
  free(c->kernels);
  if (c->lowered) jit_lowered_free(c->lowered);
  free(c->donations);
  free(c->fates);
  float_mode_restore(c->callers_mode);
}

static kiln_status lower(compilation *c, const target *t, kiln_error *err) {
  const signature *s = c->signature;
  size_t count = s->program->num_arguments;
  c->fates = calloc(count + 1, sizeof *c->fates);
  c->donations = calloc(count + 1, sizeof *c->donations);
  if (!c->fates || !c->donations) return FAIL_NO_MEMORY(err);
  TRY(signature_pair_donations(s, c->fates, err));
  for (size_t i = 0; i < count; i++) c->donations[i] = (int32_t)max64(c->fates[i], -1);
  const flags *settings = &s->program->context->flags;
  jit_request request = {.target = t,
                         .donations = s->num_donated ? c->donations : NULL,
                         .keeps_constants = settings->no_constant_folding,
                         .flushes_subnormals = settings->flush_subnormals,
                         .haste = (haste)settings->haste};
  TRY(program_function(s->program, &request.entry, err));
  jit_lowered *lowered;
  TRY(jit_lower(&request, &lowered, err));
  c->lowered = lowered;
  return KILN_OK;
}

typedef struct emission {
  const compilation *compilation;
  size_t kernel;
} emission;

static kiln_status emit(const void *state, bytes *out, kiln_error *err) {
  const emission *e = state;
  TRY(jit_emit(e->compilation->lowered, e->kernel, e->compilation->format, out, err));
  return bytes_check(out, err);
}

static kiln_status make_kernel(void *state, size_t kernel, kiln_error *err) {
  const compilation *c = state;
  bytes *out = &c->kernels[kernel];
  if (!c->job) return emit(&(emission){c, kernel}, out, err);
  if (c->job->visit) stored_renew(c->job->visit);
  const plan *p = jit_plan(c->lowered);
  kernel_request request = {.signature = c->signature,
                            .kernel = p->kernels[kernel],
                            .make = emit,
                            .state = &(emission){c, kernel},
                            .replaces = c->job->replaces_kernels};
  TRY(kernel_obtain(&request, out, err));
  if (!request.was_compiled) c->job->reused_kernels = true;
  return c->finish ? c->finish(c->job, p, kernel, out, err) : KILN_OK;
}

static kiln_status emit_kernels(compilation *c, jit_format format, kiln_error *err) {
  size_t count = jit_plan(c->lowered)->num_kernels;
  c->format = format;
  c->kernels = calloc(count + 1, sizeof *c->kernels);
  if (!c->kernels) return FAIL_NO_MEMORY(err);
  pool *threads = c->job && c->job->on_one_thread ? NULL : c->signature->device->pool;
  return kernels_visit(threads, count, make_kernel, c, err);
}

static kiln_status build(compilation *c, artifact *out, kiln_error *err) {
  const kiln_program *program = c->signature->program;
  TRY(lower(c, signature_entry(c->signature)->target, err));
  TRY(emit_kernels(c, JIT_OBJECT, err));
  artifact_contents contents = {*jit_plan(c->lowered), program->num_arguments, program->num_results,
                                c->fates};
  return artifact_pack(&contents, c->kernels, out, err);
}

kiln_status compile_and_finish(compile_job *job, kernel_finisher *finish, artifact *out,
                               kiln_error *err) {
  compilation c;
  begin(&c, job->signature);
  c.job = job;
  c.finish = finish;
  kiln_status status = build(&c, out, err);
  end(&c);
  return status;
}

kiln_status compile_artifact(compile_job *job, artifact *out, kiln_error *err) {
  return compile_and_finish(job, NULL, out, err);
}

static kiln_status print_stage(compilation *c, const target *t, compile_stage stage, bytes *out,
                               kiln_error *err) {
  TRY(lower(c, t, err));
  if (stage == COMPILE_PLAN) return jit_print_plan(c->lowered, out, err);
  TRY(emit_kernels(c, stage == COMPILE_LLVM ? JIT_LLVM_IR : JIT_ASSEMBLY, err));
  for (size_t i = 0; i < jit_plan(c->lowered)->num_kernels; i++) {
    if (i) bytes_printf(out, "\n");
    bytes_append(out, c->kernels[i].data, c->kernels[i].size);
  }
  return KILN_OK;
}

kiln_status compile_print(const signature *s, const target *t, compile_stage stage, bytes *out,
                          kiln_error *err) {
  compilation c;
  begin(&c, s);
  kiln_status status = print_stage(&c, t, stage, out, err);
  end(&c);
  return status;
}
