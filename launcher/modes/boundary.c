#include "launcher/modes/boundary.h"

#include <assert.h>

#include "launcher/core/signature.h"

static const ir_region *body_of(const boundary *b) {
  return b->schedule->cut->body.source;
}

static value_slot *argument_slot(const boundary *b, size_t i) {
  return slot_for(b->slots, &body_of(b)->arguments[i]);
}

static bool is_donated(const boundary *b, size_t argument) {
  return b->schedule->fates[argument] != NOT_DONATED;
}

kiln_status boundary_enter(const boundary *b, kiln_error *err) {
  const invocation *call = b->call;
  for (size_t i = 0; i < call->num_inputs; i++) {
    kiln_tensor *input = call->inputs[i], **held = &argument_slot(b, i)->tensor;
    if (is_donated(b, i))
      TRY(tensor_make(input->context, input->device, input->type, held, err));
    else
      *held = tensor_retain(input);
  }
  for (size_t i = 0; i < call->num_inputs; i++) {
    if (!is_donated(b, i)) continue;
    value_slot *slot = argument_slot(b, i);
    slot->is_lent = tensor_address(call->inputs[i]);
    if (slot->is_lent)
      tensor_lend_storage(slot->tensor, call->inputs[i]);
    else
      tensor_move_storage(slot->tensor, call->inputs[i]);
  }
  return KILN_OK;
}

static kiln_tensor *donor_of(const boundary *b, size_t result) {
  int32_t argument = b->schedule->donors[result];
  return argument == NO_POSITION ? NULL : b->call->inputs[argument];
}

kiln_tensor *boundary_output(const boundary *b, int result) {
  kiln_tensor *output = b->call->outputs[result];
  return output == donor_of(b, (size_t)result) ? NULL : output;
}

/* The tensor whose memory a result must be written to, or NULL if storage of its own will do. */
static kiln_tensor *destination_of(const boundary *b, size_t result) {
  kiln_tensor *t = b->call->outputs[result] ? b->call->outputs[result] : donor_of(b, result);
  return t && t->storage && tensor_address(t) ? t : NULL;
}

static bool lies_in(const kiln_tensor *t, const kiln_tensor *destination) {
  return destination && tensor_address(t) == tensor_address(destination);
}

/* A result in lent memory that is not its own must get out before that is overwritten. */
static kiln_status collect(const boundary *b, size_t result, kiln_tensor **out, kiln_error *err) {
  const ir_value *value = body_of(b)->yields[result];
  const value_slot *slot = slot_for(b->slots, value);
  if (slot->is_lent && !lies_in(slot->tensor, destination_of(b, result)))
    return tensor_transfer(slot->tensor, b->home, out, err);
  kiln_tensor *t = slot->tensor;
  if (!t) TRY(slots_get_on_host(b->slots, value, &t, err));
  *out = tensor_retain(t);
  return KILN_OK;
}

/* Does all that can fail. Leaves in *held the tensor for the caller, or NULL if it has the result.
 */
static kiln_status settle(const boundary *b, size_t result, kiln_tensor **held, kiln_error *err) {
  kiln_tensor *t = *held, *output = b->call->outputs[result];
  assert(t);
  kiln_tensor *destination = destination_of(b, result);
  if (t != output && !destination) return tensor_make_unshared(held, b->home, err);
  if (t != output && !lies_in(t, destination)) TRY(tensor_assign(destination, t, err));
  if (t != output) tensor_stamp(destination);
  *held = NULL;
  kiln_status status = output ? KILN_OK : tensor_make(t->context, b->home, t->type, held, err);
  kiln_tensor_release(t);
  return status;
}

static void hand_over(const boundary *b, size_t result, kiln_tensor **held) {
  kiln_tensor **output = &b->call->outputs[result];
  if (!*held) return;
  if (!(*held)->storage) tensor_move_storage(*held, donor_of(b, result));
  if (*output) {
    tensor_drop_storage(*output);
    tensor_move_storage(*output, *held);
  } else {
    *output = *held;
    *held = NULL;
  }
}

static kiln_status deliver(const boundary *b, kiln_tensor **results, kiln_error *err) {
  size_t count = b->call->num_outputs;
  for (size_t i = 0; i < count; i++) TRY(collect(b, i, &results[i], err));
  slots_clear_range(b->slots, 0, b->schedule->cut->num_slots);
  for (size_t i = 0; i < count; i++) TRY(settle(b, i, &results[i], err));
  for (size_t i = 0; i < count; i++) hand_over(b, i, &results[i]);
  return KILN_OK;
}

kiln_status boundary_deliver(const boundary *b, kiln_tensor **results, kiln_error *err) {
  kiln_status status = deliver(b, results, err);
  tensors_release(results, b->call->num_outputs);
  return status;
}

void boundary_consume(const boundary *b, bool succeeded) {
  for (size_t i = 0; i < b->call->num_inputs; i++) {
    int32_t fate = b->schedule->fates[i];
    kiln_tensor *input = b->call->inputs[i];
    bool is_in_place = fate >= 0 && b->call->outputs[fate] == input;
    if (is_donated(b, i) && !(is_in_place && (succeeded || input->holders > 1)))
      tensor_drop_storage(input);
  }
}
