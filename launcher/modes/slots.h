/* The values of a walk. Slots share tensors by counting, so a tensor with one holder is the walk's
 * alone, and may be donated or handed to the caller. */
#pragma once

#include "launcher/core/tensor.h"
#include "launcher/modes/schedule.h"

typedef struct value_slot {
  kiln_tensor *tensor;
  kiln_tensor *copy; /* on the device that last needed one */
  bool is_lent;      /* the tensor lies in the memory of an input that the caller donated */
} value_slot;

typedef struct slot_set {
  kiln_context *context;
  const cut *cut;
  value_slot *at;
} slot_set;

static inline value_slot *slot_for(const slot_set *slots, const ir_value *value) {
  return &slots->at[cut_value_of(slots->cut, value)->slot];
}

/* The device itself if the host can reach its memory, and else the first CPU. */
device *host_device(const kiln_context *context, kiln_device_id id);

/* These two give a tensor that the slot holds, transferring it or making a constant if they must.
 * The second's has `data`. */
kiln_status slots_get_on(const slot_set *slots, const ir_value *value, device *d, kiln_tensor **out,
                         kiln_error *err);
kiln_status slots_get_on_host(const slot_set *slots, const ir_value *value, kiln_tensor **out,
                              kiln_error *err);

/* Gives the values `to` what the values `from` have. The two share no slot. */
kiln_status slots_pass(const slot_set *slots, const ir_value *to, ir_value *const *from, int count,
                       kiln_error *err);
void slot_share(value_slot *to, const value_slot *from);

void slot_clear(value_slot *slot);
void slots_clear_list(const slot_set *slots, const value_list *values);
void slots_clear_range(const slot_set *slots, int first, int end);

/* Replaces *tensor, which the caller holds, by a copy on `d` unless it is there and unshared. */
kiln_status tensor_make_unshared(kiln_tensor **tensor, device *d, kiln_error *err);

/* Releases each, and leaves NULL. */
void tensors_release(kiln_tensor **tensors, size_t count);
