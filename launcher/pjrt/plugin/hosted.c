/* The executables of a client whose host is kiln itself.
 *
 * The host has walked the cache's tiers already, and keeps what comes back. So the client calls the
 * compiler itself: a host that holds a lease cannot wait on itself, and one compile is stored and
 * counted once. */
#include <string.h>

#include "base/memory.h"
#include "base/plan.h"
#include "launcher/pjrt/plugin/executable.h"

/* Code for another CPU can be serialised, but not run. */
static kiln_status load(PJRT_Executable *e, const signature *s, kiln_error *err) {
  bool runs = signature_entry(s)->runs_target;
  struct executable *code;
  TRY((runs ? s->path->load : s->path->open)(s, e->artifact, &code, err));
  e->loaded[0].code = code;
  return KILN_OK;
}

static kiln_status generate(PJRT_Executable *e, compile_job *job, kiln_error *err) {
  memory_free(e->own_artifact.data, e->own_artifact.size);
  e->own_artifact = (artifact){0};
  artifact fresh;
  TRY(job->signature->path->compile(job, &fresh, err));
  e->own_artifact = fresh;
  e->artifact = &e->own_artifact;
  return load(e, job->signature, err);
}

typedef struct compiling {
  PJRT_Executable *executable;
  const kiln_program *program;
  const compile_job *hosts_job;
} compiling;

static kiln_status compile_parsed(void *state, kiln_error *err) {
  const compiling *c = state;
  PJRT_Executable *e = c->executable;
  TRY(executable_describe(e, c->program, err));
  signature s;
  TRY(executable_signature(e, c->program, 0, &s, err));
  compile_job job = {
      .signature = &s, .visit = c->hosts_job->visit, .on_one_thread = c->hosts_job->on_one_thread};
  kiln_status status = generate(e, &job, err);
  if (status == KILN_OK || status == KILN_OUT_OF_MEMORY || !job.reused_kernels) return status;
  job.replaces_kernels = true; /* a cached one may be at fault */
  return generate(e, &job, err);
}

static kiln_status compile(PJRT_Executable *e, const executable_source *source, kiln_error *err) {
  kiln_program *program;
  TRY(program_parse(e->client->context, source->text, source->text_size, &program, err));
  kiln_status status =
      arena_run(&e->arena, compile_parsed, &(compiling){e, program, source->host->job}, err);
  program_let_go(program);
  return status;
}

/* The host's bytes outlive the executable. */
static kiln_status take_artifact(PJRT_Executable *e, artifact given, kiln_error *err) {
  if ((uintptr_t)given.data % PLAN_ALIGNMENT == 0) {
    e->artifact = COPY_ARRAY(&e->arena, artifact, &given, 1);
    return KILN_OK;
  }
  void *copy = memory_allocate(given.size);
  if (!copy) return FAIL_NO_MEMORY(err);
  e->own_artifact = (artifact){memcpy(copy, given.data, given.size), given.size};
  e->artifact = &e->own_artifact;
  return KILN_OK;
}

/* The host's program has the tokens and aliases that it was written with, and not those of the text
 * that was compiled. So only its counts are taken, and the donations are in the artifact. */
static kiln_status restore(PJRT_Executable *e, const executable_source *source, kiln_error *err) {
  const kiln_program *program = source->host->program;
  e->key = source->key;
  executable_describe_tensors(e, program);
  TRY(take_artifact(e, source->artifact, err));
  signature s;
  TRY(executable_signature(e, program, 0, &s, err));
  return load(e, &s, err);
}

kiln_status executable_fill_for_host(PJRT_Executable *e, const executable_source *source,
                                     kiln_error *err) {
  TRY((source->artifact.size ? restore : compile)(e, source, err));
  source->host->code = e->loaded[0].code;
  return KILN_OK;
}
