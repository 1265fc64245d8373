#include "launcher/core/interpreted.h"

#include <stdlib.h>

#include "base/float_mode.h"
#include "jit/interpret/interpret.h"
#include "launcher/core/binding.h"
#include "launcher/core/externs.h"
#include "launcher/core/tensor.h"

/* The interpreter writes its results last, so they may lie over donated arguments. */
static kiln_status interpret_in(void *workspace, binding *b, kiln_error *err) {
  const ir_function *entry;
  TRY(program_function(b->program, &entry, err));
  TRY(binding_open(b, workspace, err));
  call_outside world = outside_of(&b->call);
  bool flushes = b->program->context->flags.flush_subnormals;
  float_mode callers = float_mode_enter(flushes);
  kiln_status status = ir_interpret(entry, (const void *const *)b->buffers,
                                    b->buffers + b->call.num_inputs, &world.outside, err);
  float_mode_leave(callers, flushes);
  binding_close(b, status == KILN_OK);
  return status;
}

/* `state` is a binding that lacks only its call. */
static kiln_status interpret_packed(const void *state, const invocation *call, kiln_error *err) {
  binding b = *(const binding *)state;
  b.call = *call;
  b.call.program = b.program;
  TRY(invocation_admit(b.program, call, err));
  void *workspace = malloc(binding_workspace_bytes(b.program) + 1);
  if (!workspace) return FAIL_NO_MEMORY(err);
  kiln_status status = interpret_in(workspace, &b, err);
  free(workspace);
  return status;
}

kiln_status interpret_program(const kiln_program *program, const invocation *call,
                              kiln_error *err) {
  binding b = {.program = program, .device = invocation_device(program->context, call)};
  if (!b.device->driver)
    return FAIL(err, KILN_UNSUPPORTED,
                "the interpreter cannot reach tensors on %s: copy them to a CPU",
                b.device->info.name);
  return invocation_with_packed_inputs(call, interpret_packed, &b, err);
}

kiln_status interpret_signature(const signature *s, const invocation *call, kiln_error *err) {
  int32_t *fates = calloc(s->program->num_arguments + 1, sizeof *fates);
  if (!fates) return FAIL_NO_MEMORY(err);
  kiln_status status = signature_pair_donations(s, fates, err);
  binding b = {.program = s->program, .device = s->device, .fates = s->num_donated ? fates : NULL};
  if (status == KILN_OK) status = invocation_with_packed_inputs(call, interpret_packed, &b, err);
  free(fates);
  return status;
}
