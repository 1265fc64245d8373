/* A tensor that is in the right layout crosses as its physical tensor, with no copy. Any other
 * input crosses as a temporary, and any other output is filled afterwards. */
#include "launcher/shapes/crossing.h"

#include <stdlib.h>

#include "base/numbers.h"
#include "jit/shapes/shapes.h"
#include "launcher/core/binding.h"
#include "launcher/core/signature.h"
#include "launcher/shapes/laid_out.h"

kiln_status crossing_prepare(const boundary *b, const kiln_compile_options *options, crossing *out,
                             kiln_error *err) {
  const device_entry *entry = &b->outer->context->manager.entries[options->device];
  *out = (crossing){b, entry->device, NULL};
  if (!options->num_donated) return KILN_OK;
  size_t count = b->outer->num_arguments;
  out->fates = malloc((2 * count + 1) * sizeof *out->fates);
  if (!out->fates) return FAIL_NO_MEMORY(err);
  signature s;
  TRY(signature_form(b->outer, options, &direct_path, &s, err));
  TRY(signature_pair_donations(&s, out->fates, err));
  s.program = b->inner;
  return signature_pair_donations(&s, out->fates + count, err);
}

/* One call. The arrays are by argument and then by result. */
typedef struct passage {
  const crossing *crossing;
  const invocation *outer;
  kiln_tensor **inner;
  kiln_tensor **owned; /* temporaries, and then results on their way out */
} passage;

static int32_t fate_of(const passage *p, size_t argument) {
  return p->crossing->fates ? p->crossing->fates[argument] : NOT_DONATED;
}

static bool is_updated_in_place(const passage *p, size_t argument) {
  int32_t heir = fate_of(p, argument);
  return heir >= 0 && p->outer->outputs[heir] == p->outer->inputs[argument];
}

/* What can stand for the caller's tensor as it is, or NULL. */
static kiln_tensor *twin_of(const passage *p, size_t value, kiln_tensor *t) {
  const boundary *b = p->crossing->boundary;
  if (b->is_hidden) return layout_is_plain(t->type, &b->layouts[value]) ? t : NULL;
  return physical_in(t, &b->layouts[value]);
}

/* The caller's storage must not end up under another result than the caller was promised. */
static bool is_donated_alike(const passage *p, size_t argument) {
  size_t inputs = p->outer->num_inputs;
  int32_t heir = fate_of(p, argument);
  if (heir == NOT_DONATED) return true;
  if (heir != p->crossing->fates[inputs + argument]) return false;
  return !is_updated_in_place(p, argument) || twin_of(p, inputs + heir, p->outer->outputs[heir]);
}

static kiln_status go_in(const passage *p, kiln_error *err) {
  const crossing *c = p->crossing;
  const invocation *call = p->outer;
  kiln_tensor **outputs = p->inner + call->num_inputs;
  for (size_t i = 0; i < call->num_outputs; i++)
    outputs[i] = call->outputs[i] ? twin_of(p, call->num_inputs + i, call->outputs[i]) : NULL;
  for (size_t i = 0; i < call->num_inputs; i++) {
    p->inner[i] = is_donated_alike(p, i) ? twin_of(p, i, call->inputs[i]) : NULL;
    if (p->inner[i]) continue;
    TRY(physical_copy(call->inputs[i], c->device, &c->boundary->layouts[i], &p->owned[i], err));
    p->inner[i] = p->owned[i];
    if (is_updated_in_place(p, i)) outputs[fate_of(p, i)] = NULL;
  }
  return KILN_OK;
}

/* Turns *result from a physical tensor into what the caller gets, or into NULL if it has been
 * written to `given`. */
static kiln_status convert_result(const passage *p, size_t value, kiln_tensor *given,
                                  kiln_tensor **result, kiln_error *err) {
  const boundary *b = p->crossing->boundary;
  kiln_tensor *physical = *result, *logical;
  *result = NULL;
  TRY(tensor_over_physical(physical, b->outer->values[value].type, &b->layouts[value], &logical,
                           err));
  kiln_status status = KILN_OK;
  if (given && tensor_address(given))
    status = tensor_assign(given, logical, err);
  else if (b->is_hidden && logical != physical)
    status = kiln_tensor_copy(logical, logical->device->info.id, result, err);
  else
    *result = tensor_retain(logical);
  kiln_tensor_release(logical);
  return status;
}

static void hand_over(kiln_tensor **output, kiln_tensor **result) {
  if (*output) {
    tensor_drop_storage(*output);
    tensor_move_storage(*output, *result);
  } else {
    *output = *result;
    *result = NULL;
  }
}

static kiln_status come_out(const passage *p, kiln_error *err) {
  const invocation *call = p->outer;
  size_t inputs = call->num_inputs;
  kiln_tensor **results = p->owned + inputs;
  for (size_t i = 0; i < call->num_outputs; i++)
    if (results[i]) TRY(convert_result(p, inputs + i, call->outputs[i], &results[i], err));
  for (size_t i = 0; i < call->num_outputs; i++)
    if (results[i]) hand_over(&call->outputs[i], &results[i]);
  return KILN_OK;
}

/* An inner launch that failed has consumed its donations unless it was refused. */
static bool has_begun(const passage *p) {
  for (size_t i = 0; i < p->outer->num_inputs; i++)
    if (!p->inner[i]->storage) return true;
  return false;
}

static kiln_status cross(const passage *p, invocation_step *step, const void *state,
                         kiln_error *err) {
  TRY(go_in(p, err));
  invocation inner = *p->outer;
  size_t inputs = inner.num_inputs;
  inner.inputs = p->inner;
  inner.outputs = p->owned + inputs;
  for (size_t i = 0; i < inner.num_outputs; i++) inner.outputs[i] = p->inner[inputs + i];
  kiln_status status = step(state, &inner, err);
  for (size_t i = 0; i < inner.num_outputs; i++)
    if (p->inner[inputs + i]) inner.outputs[i] = NULL; /* it is the caller's */
  if (status == KILN_OK)
    status = come_out(p, err);
  else if (!has_begun(p))
    return status;
  for (size_t i = 0; i < inputs; i++)
    if (fate_of(p, i) != NOT_DONATED && !(status == KILN_OK && is_updated_in_place(p, i)))
      tensor_drop_storage(p->outer->inputs[i]);
  return status;
}

kiln_status crossing_launch(const crossing *c, const invocation *call, invocation_step *step,
                            const void *state, kiln_error *err) {
  const kiln_program *outer = c->boundary->outer;
  size_t values = program_num_values(outer);
  size_t words = 2 * values + binding_workspace_bytes(outer) / sizeof(kiln_tensor *);
  kiln_tensor *few[512];
  kiln_tensor **workspace = words <= COUNT_OF(few) ? few : malloc(words * sizeof *workspace);
  if (!workspace) return FAIL_NO_MEMORY(err);
  passage p = {c, call, workspace, workspace + values};
  for (size_t i = 0; i < values; i++) p.owned[i] = NULL;

  binding b = {outer, c->device, c->fates, *call, .allows_opaque = true};
  kiln_status status = binding_check(&b, workspace + 2 * values, err);
  if (status == KILN_OK) status = cross(&p, step, state, err);
  for (size_t i = 0; i < values; i++) kiln_tensor_release(p.owned[i]);
  if (workspace != few) free(workspace);
  return status;
}
