#include "launcher/modes/slots.h"

#include <string.h>

device *host_device(const kiln_context *context, kiln_device_id id) {
  const device_entry *entries = context->manager.entries;
  return entries[entries[id].device->driver ? id : 0].device;
}

static kiln_status make_constant(const slot_set *slots, const ir_op *op, kiln_tensor **out,
                                 kiln_error *err) {
  ir_constant constant = op->constant;
  TRY(tensor_upload(slots->context, host_device(slots->context, 0), op->results->type,
                    constant.is_splat ? NULL : constant.data, out, err));
  size_t size = (*out)->size, filled = kiln_dtype_size(op->results->type.dtype);
  if (!constant.is_splat || !size) return KILN_OK;
  char *data = (*out)->data;
  memcpy(data, constant.data, filled);
  for (; filled < size; filled *= 2)
    memcpy(data + filled, data, filled < size - filled ? filled : size - filled);
  return KILN_OK;
}

static kiln_status fill(const slot_set *slots, const ir_value *value, value_slot **out,
                        kiln_error *err) {
  *out = slot_for(slots, value);
  if ((*out)->tensor) return KILN_OK;
  return make_constant(slots, cut_value_of(slots->cut, value)->constant, &(*out)->tensor, err);
}

static kiln_status copy_to(value_slot *slot, device *d, kiln_tensor **out, kiln_error *err) {
  if (!slot->copy || slot->copy->device != d) {
    kiln_tensor_release(slot->copy);
    slot->copy = NULL;
    TRY(tensor_transfer(slot->tensor, d, &slot->copy, err));
  }
  *out = slot->copy;
  return KILN_OK;
}

kiln_status slots_get_on(const slot_set *slots, const ir_value *value, device *d, kiln_tensor **out,
                         kiln_error *err) {
  value_slot *slot;
  TRY(fill(slots, value, &slot, err));
  *out = slot->tensor;
  return slot->tensor->device == d ? KILN_OK : copy_to(slot, d, out, err);
}

kiln_status slots_get_on_host(const slot_set *slots, const ir_value *value, kiln_tensor **out,
                              kiln_error *err) {
  value_slot *slot;
  TRY(fill(slots, value, &slot, err));
  *out = slot->tensor;
  if (slot->tensor->data) return KILN_OK;
  return copy_to(slot, host_device(slots->context, slot->tensor->device->info.id), out, err);
}

void slot_share(value_slot *to, const value_slot *from) {
  slot_clear(to);
  *to = *from;
  tensor_retain(to->tensor);
  if (to->copy) tensor_retain(to->copy);
}

kiln_status slots_pass(const slot_set *slots, const ir_value *to, ir_value *const *from, int count,
                       kiln_error *err) {
  for (int i = 0; i < count; i++) {
    value_slot *source;
    TRY(fill(slots, from[i], &source, err));
    slot_share(slot_for(slots, &to[i]), source);
  }
  return KILN_OK;
}

void slot_clear(value_slot *slot) {
  kiln_tensor_release(slot->tensor);
  kiln_tensor_release(slot->copy);
  *slot = (value_slot){0};
}

void slots_clear_list(const slot_set *slots, const value_list *values) {
  for (size_t i = 0; i < values->count; i++) slot_clear(slot_for(slots, values->items[i]));
}

void slots_clear_range(const slot_set *slots, int first, int end) {
  for (int i = first; i < end; i++)
    if (slots->at[i].tensor) slot_clear(&slots->at[i]);
}

kiln_status tensor_make_unshared(kiln_tensor **tensor, device *d, kiln_error *err) {
  if ((*tensor)->device == d && (*tensor)->holders == 1) return KILN_OK;
  kiln_tensor *copy;
  TRY(tensor_transfer(*tensor, d, &copy, err));
  kiln_tensor_release(*tensor);
  *tensor = copy;
  return KILN_OK;
}

void tensors_release(kiln_tensor **tensors, size_t count) {
  for (size_t i = 0; i < count; i++) {
    kiln_tensor_release(tensors[i]);
    tensors[i] = NULL;
  }
}
