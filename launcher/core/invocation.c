#include "launcher/core/invocation.h"

#include <stdlib.h>

#include "launcher/core/arguments.h"
#include "launcher/core/program.h"
#include "launcher/core/tensor.h"

/* Cancellation */

kiln_status kiln_cancellation_create(kiln_cancellation **out, kiln_error *err) {
  REQUIRE(out);
  *out = calloc(1, sizeof **out);
  return *out ? KILN_OK : FAIL_NO_MEMORY(err);
}

void kiln_cancel(kiln_cancellation *cancellation) {
  if (cancellation) cancellation->is_cancelled = 1;
}

bool kiln_is_cancelled(const kiln_cancellation *cancellation) {
  return cancellation && cancellation->is_cancelled;
}

void kiln_cancellation_release(kiln_cancellation *cancellation) {
  free(cancellation);
}

/* The caller's struct */

static const kiln_cancellation never;

invocation invocation_plain(const kiln_context *context) {
  return (invocation){.cancellation = &never, .servers = context->servers};
}

bool invocation_can_be_cancelled(const invocation *call) {
  return call->cancellation != &never;
}

static const char *plural(size_t count) {
  return count == 1 ? "" : "s";
}

static kiln_status refuse_counts(const kiln_program *p, const kiln_call *call, kiln_error *err) {
  size_t inputs = call->num_inputs, outputs = call->num_outputs;
  if (inputs != p->num_arguments)
    return FAIL(err, KILN_INVALID_ARGUMENT,
                "@%s takes %zu argument%s, but got %zu input%s (JAX drops unused arguments, unless "
                "jit has keep_unused=True)",
                p->name, p->num_arguments, plural(p->num_arguments), inputs, plural(inputs));
  return FAIL(err, KILN_INVALID_ARGUMENT, "@%s has %zu result%s, but got %zu output%s", p->name,
              p->num_results, plural(p->num_results), outputs, plural(outputs));
}

kiln_status invocation_read(const kiln_program *program, const kiln_call *call, invocation *out,
                            kiln_error *err) {
  REQUIRE(call);
  kiln_call known;
  TRY(options_read(call, &known, sizeof known, err));
  if (known.num_inputs != program->num_arguments || known.num_outputs != program->num_results)
    return refuse_counts(program, &known, err);
  if (known.num_inputs) REQUIRE(call->inputs);
  if (known.num_outputs) REQUIRE(call->outputs);
  *out = (invocation){.inputs = known.inputs,
                      .num_inputs = known.num_inputs,
                      .outputs = known.outputs,
                      .num_outputs = known.num_outputs,
                      .cancellation = known.cancellation ? known.cancellation : &never,
                      .servers = program->context->servers};
  return KILN_OK;
}

device *invocation_device(const kiln_context *context, const invocation *call) {
  const kiln_tensor *first = call->num_inputs ? call->inputs[0] : NULL;
  for (size_t i = 0; !first && i < call->num_outputs; i++) first = call->outputs[i];
  return first && first->context == context ? first->device : context->manager.entries[0].device;
}

/* Packing */

static bool needs_packing(const kiln_tensor *t) {
  return t && !tensor_address(t) && t->storage && device_is_driven(t->device);
}

static kiln_status pack_inputs(const invocation *call, kiln_tensor **packed, kiln_error *err) {
  memcpy(packed, call->inputs, call->num_inputs * sizeof *packed);
  for (size_t i = 0; i < call->num_inputs; i++) {
    kiln_tensor *copy;
    if (!needs_packing(packed[i])) continue;
    TRY(tensor_transfer(packed[i], packed[i]->device, &copy, err));
    packed[i] = copy;
  }
  return KILN_OK;
}

static kiln_status pack_and_go_on(const invocation *call, invocation_step *step, const void *state,
                                  kiln_error *err) {
  kiln_tensor **packed = malloc(call->num_inputs * sizeof *packed);
  if (!packed) return FAIL_NO_MEMORY(err);
  invocation inner = *call;
  inner.inputs = packed;
  kiln_status status = pack_inputs(call, packed, err);
  if (status == KILN_OK) status = step(state, &inner, err);
  for (size_t i = 0; i < call->num_inputs; i++) {
    if (packed[i] == call->inputs[i]) continue;
    if (!packed[i]->storage && call->inputs[i]->holders == 1) tensor_drop_storage(call->inputs[i]);
    kiln_tensor_release(packed[i]);
  }
  free(packed);
  return status;
}

kiln_status invocation_with_packed_inputs(const invocation *call, invocation_step *step,
                                          const void *state, kiln_error *err) {
  for (size_t i = 0; i < call->num_inputs; i++)
    if (needs_packing(call->inputs[i])) return pack_and_go_on(call, step, state, err);
  return step(state, call, err);
}
