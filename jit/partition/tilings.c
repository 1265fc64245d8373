#include <string.h>

#include "jit/partition/partitioner.h"

static bool is_same_tiling(const void *a, const void *b) {
  return memcmp(a, b, sizeof(tiling)) == 0;
}

const tiling *tiling_keep(partitioner *pt, const tiling *t) {
  uint64_t hash = hash_bytes(t, sizeof *t);
  tiling *kept = table_find(&pt->tilings, hash, is_same_tiling, t);
  if (kept) return kept;
  kept = COPY_ARRAY(pt->scratch, tiling, t, 1);
  table_add(pt->scratch, &pt->tilings, hash, kept);
  return kept;
}

const tiling **all_whole(partitioner *pt, int count) {
  const tiling **tilings = NEW_ARRAY(pt->scratch, const tiling *, count);
  for (int i = 0; i < count; i++) tilings[i] = pt->whole;
  return tilings;
}

static void offer_cut(tiling *t, int d, const cut *c) {
  if (c && !t->cuts[d] && tiling_admits(t, c)) t->cuts[d] = c;
}

const tiling *tiling_merge(partitioner *pt, const tiling *first, const tiling *second) {
  if (first == second) return first;
  tiling merged = *first;
  for (int d = 0; d < KILN_MAX_RANK; d++) offer_cut(&merged, d, second->cuts[d]);
  return tiling_keep(pt, &merged);
}

static bool cuts_evenly(const cut *c, kiln_type type, int d) {
  return d < type.rank && type.dims[d] % c->count == 0;
}

const tiling *tiling_constrain(partitioner *pt, const tiling *before, const sharding *s,
                               kiln_type type) {
  tiling t = s->tiling;
  for (int d = 0; d < KILN_MAX_RANK; d++)
    if (t.cuts[d] && !cuts_evenly(t.cuts[d], type, d)) t.cuts[d] = NULL;
  for (int d = 0; d < type.rank; d++)
    if (s->open_dims >> d & 1) offer_cut(&t, d, before->cuts[d]);
  return tiling_keep(pt, &t);
}

const tiling *tiling_exact(partitioner *pt, const sharding *s, kiln_type type) {
  for (int d = 0; d < KILN_MAX_RANK; d++) {
    const cut *c = s->tiling.cuts[d];
    if (c && !cuts_evenly(c, type, d))
      ir_build_fail(pt->builder, KILN_UNSUPPORTED,
                    "dimension %d of %s cannot be sharded into %d equal parts", d,
                    type_name(type).text, c->count);
  }
  return tiling_keep(pt, &s->tiling);
}

kiln_type tile_type(partitioner *pt, const tiling *t, kiln_type whole) {
  if (t == pt->whole) return whole;
  int64_t *dims = COPY_ARRAY(pt->scratch, int64_t, whole.dims, whole.rank);
  for (int d = 0; d < whole.rank; d++)
    if (t->cuts[d]) dims[d] /= t->cuts[d]->count;
  return (kiln_type){whole.dtype, whole.rank, dims};
}
