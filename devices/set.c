#include "devices/set.h"

static void widen(arena *a, device_set *set, size_t words) {
  while (set->words.count < words) VEC_PUSH(a, &set->words, 0);
}

void device_set_insert(arena *a, device_set *set, kiln_device_id id) {
  widen(a, set, (size_t)id / 64 + 1);
  set->words.items[id / 64] |= UINT64_C(1) << (id % 64);
}

void device_set_union(arena *a, device_set *set, const device_set *other) {
  widen(a, set, other->words.count);
  for (size_t i = 0; i < other->words.count; i++) set->words.items[i] |= other->words.items[i];
}

kiln_device_id device_set_next(const device_set *set, kiln_device_id from) {
  uint64_t wanted = UINT64_MAX << (from % 64);
  for (size_t i = (size_t)from / 64; i < set->words.count; i++, wanted = UINT64_MAX) {
    uint64_t members = set->words.items[i] & wanted;
    if (members) return (kiln_device_id)(64 * i) + __builtin_ctzll(members);
  }
  return NO_DEVICE;
}

#define FOR_EACH_DEVICE(id, set)                                                                   \
  for (kiln_device_id id = device_set_next(set, 0); (id) != NO_DEVICE;                             \
       (id) = device_set_next(set, (id) + 1))

static kiln_status clash(const device_record *a, const device_record *b, kiln_error *err) {
  return FAIL(err, KILN_INVALID_ARGUMENT, "no one device serves both '%s' and '%s'",
              a->canonical.text, b->canonical.text);
}

kiln_status device_set_pick(const device_set *set, const device_ids *ids, bool mix_other_and_cpu,
                            kiln_device_id *out, kiln_error *err) {
  /* A name that refines its whole class wins this pass wherever it comes. Refusals wait for the
   * next, since two names that do not refine each other may both be refined by a third. */
  const device_record *finest[NUM_CLASSES] = {0};
  FOR_EACH_DEVICE(id, set) {
    const device_record *member = ids_record(ids, id), **best = &finest[member->kind];
    if (!*best || name_refines(&member->name, &(*best)->name)) *best = member;
  }
  const device_record *other = finest[CLASS_OTHER];
  FOR_EACH_DEVICE(id, set) {
    const device_record *member = ids_record(ids, id), *best = finest[member->kind];
    if (!name_refines(&best->name, &member->name)) return clash(best, member, err);
    if (other && member != other && !(mix_other_and_cpu && member->kind == CLASS_CPU))
      return clash(other, member, err);
  }
  for (int c = 0; c < NUM_CLASSES; c++) {
    if (!finest[c]) continue;
    *out = finest[c]->id;
    return KILN_OK;
  }
  return FAIL(err, KILN_INVALID_ARGUMENT, "there is no device to pick from");
}
