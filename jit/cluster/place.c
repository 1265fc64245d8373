/* An op that names no device goes where its largest placed operand is. Failing that, it goes where
 * all its users are, or else to the region's device. */
#include "base/types.h"
#include "jit/cluster/cutter.h"

static void follow_operands(const cutter *k, cut_op *node) {
  size_t most = 0;
  for (size_t i = 0; i < node->uses.count; i++) {
    const ir_value *value = node->uses.items[i];
    const cut_op *producer = cut_value_of(k->cut, value)->producer;
    if (!producer || producer->placement == UNPLACED) continue;
    size_t size = type_bytes(value->type);
    if (node->placement != UNPLACED && size <= most) continue;
    most = size;
    node->placement = producer->placement;
  }
}

void cutter_place(cutter *k, cut_region *region, int fallback) {
  cut_op *ops = region->ops.items;
  int *wanted = NEW_ARRAY(&k->scratch, int, region->ops.count); /* by the users of each op */
  for (size_t i = 0; i < region->ops.count; i++) {
    wanted[i] = UNPLACED;
    if (ops[i].placement == UNPLACED) follow_operands(k, &ops[i]);
  }
  for (size_t i = region->ops.count; i--;) {
    cut_op *node = &ops[i];
    if (node->placement == UNPLACED) node->placement = wanted[i] == UNPLACED ? fallback : wanted[i];
    for (size_t u = 0; u < node->uses.count; u++) {
      const cut_op *producer = producer_in(k, region, node->uses.items[u]);
      if (!producer) continue;
      int *wish = &wanted[producer - ops];
      *wish = *wish == UNPLACED || *wish == node->placement ? node->placement : fallback;
    }
  }
}
