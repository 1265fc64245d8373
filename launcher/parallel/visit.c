#include "launcher/parallel/visit.h"

#include "base/memory.h"
#include "base/numbers.h"
#include "base/types.h"

/* Below both of these, it is quicker for every member of an all_reduce to combine everything. */
enum { SHARED_REDUCTION_BYTES = 32 << 10, SHARED_REDUCTION_MEMBERS = 9 };

int visit_root(const visit *v, int index) {
  if (!v->op->collective.has_dynamic_root) return 0;
  return (int32_t)scalar_load(KILN_I32, v->buffers[v->op->num_results], index);
}

band visit_share(const visit *v, int index, int member) {
  kiln_type type = v->op->results[index].type;
  int members = v->group.count;
  if (v->op->code != OP_ALL_REDUCE || members < 2 ||
      (type_bytes(type) < SHARED_REDUCTION_BYTES && members < SHARED_REDUCTION_MEMBERS))
    return (band){0};
  int64_t count = type_elements(type), share = round_up(ceil_div(count, members), CACHE_LINE);
  int64_t first = min64(member * share, count);
  return (band){1, count, first, min64(share, count - first)};
}

/* The member's part of an array that is split evenly along `dim`. */
static band split(kiln_type type, int64_t dim, int member, int members) {
  int64_t rows = type_elements((kiln_type){type.dtype, (int32_t)dim, type.dims});
  int64_t columns = type_elements(type) / rows, width = columns / members;
  return (band){rows, columns, member * width, width};
}

band visit_band(const visit *v, int index, int from, int to) {
  const process_group *group = &v->group;
  kiln_type type = v->op->operands[index]->type;
  band nothing = {0}, whole = {1, type_elements(type), 0, type_elements(type)};
  if (!whole.width) return nothing;
  switch (v->op->code) {
  case OP_ALL_REDUCE: {
    band share = visit_share(v, index, to);
    return share.rows ? share : whole;
  }
  case OP_ALL_TO_ALL:
  case OP_REDUCE_SCATTER: return split(type, v->op->collective.dim, to, group->count);
  case OP_COLLECTIVE_BROADCAST: return from == visit_root(v, index) ? whole : nothing;
  case OP_COLLECTIVE_REDUCE: return to == visit_root(v, index) ? whole : nothing;
  case OP_COLLECTIVE_PERMUTE:
    return (to == group->own ? from == group->source : to == group->target) ? whole : nothing;
  default: return whole;
  }
}
