/* The calls that compile and run: signature, then cache, then executable. */
#include <stdlib.h>

#include "base/clock.h"
#include "base/float_mode.h"
#include "jit/interpret/interpret.h"
#include "launcher/core/arguments.h"
#include "launcher/core/binding.h"
#include "launcher/core/compile.h"
#include "launcher/core/executable.h"
#include "launcher/core/tensor.h"

/* One caller's view of an executable that others may share. */
struct kiln_executable {
  kiln_program *program;
  cache_hold hold;
  kiln_executable_info info;
};

/* A visit to the cache, and the work that fell to the visitor. */
typedef struct lookup {
  signature signature;
  bool compiled;
  double compile_ms, load_ms;
} lookup;

static kiln_status compile(void *state, artifact *out, kiln_error *err) {
  lookup *l = state;
  int64_t start = clock_ns();
  TRY(compile_artifact(&l->signature, out, err));
  l->compiled = true;
  l->compile_ms = clock_ms_since(start);
  return KILN_OK;
}

static kiln_status load(void *state, const artifact *source, void **out, kiln_error *err) {
  lookup *l = state;
  int64_t start = clock_ns();
  direct_executable *loaded;
  TRY(executable_load(l->signature.program, l->signature.device, source, &loaded, err));
  *out = loaded;
  l->load_ms = clock_ms_since(start);
  return KILN_OK;
}

static void unload(void *loaded) {
  executable_unload(loaded);
}

static kiln_status acquire(const kiln_program *program, const kiln_compile_options *options,
                           lookup *l, cache_hold *out, kiln_error *err) {
  static const cache_recipe recipe = {compile, load, unload};
  TRY(signature_form(program, options, &l->signature, err));
  cache_request request = {l->signature.key, l->signature.device->info.ordinal, &recipe, l};
  return cache_acquire(program->context->cache, &request, out, err);
}

static kiln_executable_info describe(const direct_executable *e, const lookup *l) {
  const char *source = l->compiled ? "compiled" : "memory";
  return (kiln_executable_info){.device = e->device->info.id,
                                .mode = "launch",
                                .path = "direct",
                                .cache = l->signature.program->context->no_cache ? "none" : source,
                                .clusters = 1,
                                .kernels = e->plan.num_kernels,
                                .temporary_bytes = e->frame.size - e->frame.temporaries,
                                .compile_ms = l->compile_ms,
                                .load_ms = l->load_ms};
}

kiln_status kiln_compile(const kiln_program *program, const kiln_compile_options *options,
                         kiln_executable **out, kiln_error *err) {
  REQUIRE(out);
  *out = NULL;
  lookup l = {0};
  cache_hold hold;
  TRY(acquire(program, options, &l, &hold, err));
  *out = malloc(sizeof **out);
  if (!*out) {
    cache_release(hold);
    return FAIL_NO_MEMORY(err);
  }
  **out = (kiln_executable){program_retain(program), hold, describe(hold.executable, &l)};
  return KILN_OK;
}

void kiln_executable_release(kiln_executable *executable) {
  if (!executable) return;
  cache_release(executable->hold);
  kiln_program_release(executable->program);
  free(executable);
}

const kiln_executable_info *kiln_executable_describe(const kiln_executable *executable) {
  return executable ? &executable->info : NULL;
}

kiln_status kiln_launch(const kiln_executable *executable, const kiln_call *call, kiln_error *err) {
  REQUIRE(executable);
  return executable_launch(executable->hold.executable, executable->program, call, err);
}

kiln_status kiln_run(const kiln_program *program, const kiln_compile_options *options,
                     const kiln_call *call, kiln_error *err) {
  lookup l = {0};
  cache_hold hold;
  TRY(acquire(program, options, &l, &hold, err));
  kiln_status status = executable_launch(hold.executable, program, call, err);
  cache_release(hold);
  return status;
}

/* That of the call's first tensor, or else the default. Binding refuses any that are elsewhere. */
static device *device_of_call(const kiln_context *context, const kiln_call *call) {
  const kiln_tensor *first = call->num_inputs ? call->inputs[0] : NULL;
  for (size_t i = 0; !first && i < call->num_outputs; i++) first = call->outputs[i];
  return first && first->context == context ? first->device : context->devices[0];
}

static kiln_status interpret_in(void *workspace, binding *b, kiln_error *err) {
  TRY(binding_open(b, workspace, err));
  float_mode callers = float_mode_reset();
  kiln_status status = interpret(b->program->entry, (const void *const *)b->buffers,
                                 b->buffers + b->call.num_inputs, err);
  float_mode_restore(callers);
  if (status == KILN_OK)
    binding_commit(b);
  else
    binding_abandon(b);
  return status;
}

kiln_status kiln_interpret(const kiln_program *program, const kiln_call *call, kiln_error *err) {
  REQUIRE(program);
  binding b = {.program = program};
  TRY(binding_read_call(&b, call, err));
  b.device = device_of_call(program->context, &b.call);
  void *workspace = malloc(binding_workspace_bytes(program) + 1);
  if (!workspace) return FAIL_NO_MEMORY(err);
  kiln_status status = interpret_in(workspace, &b, err);
  free(workspace);
  return status;
}
