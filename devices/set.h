/* Sets of device ids, and the rule that picks one device for ops placed on several. */
#pragma once

#include "base/arena.h"
#include "devices/ids.h"

/* A bitmap in an arena. Zero is the empty set. */
typedef struct device_set {
  VEC(uint64_t) words;
} device_set;

enum { NO_DEVICE = -1 };

void device_set_insert(arena *a, device_set *set, kiln_device_id id);
void device_set_union(arena *a, device_set *set, const device_set *other);

/* The least member that is `from` or above, or NO_DEVICE. */
kiln_device_id device_set_next(const device_set *set, kiln_device_id from);

static inline bool device_set_is_empty(const device_set *set) {
  return !set->words.count;
}

/* Prefers a GPU, then a device of another type, then a CPU. Several GPUs, or several CPUs, count as
 * one if one's name refines all the rest. Another type stands alone, or with a CPU if
 * `mix_other_and_cpu`. The order of the ids makes no difference. */
kiln_status device_set_pick(const device_set *set, const device_ids *ids, bool mix_other_and_cpu,
                            kiln_device_id *out, kiln_error *err);
