#include "jit/shapes/refiner.h"

/* Whatever might loop or reach outside stays, as it would in a static program. */
static bool is_needed(const table *used, const ir_op *op) {
  if (op->num_regions || op->code == OP_CALL || op_class_of(op->code) == CLASS_EXTERN) return true;
  for (int i = 0; i < op->num_results; i++)
    if (value_table_find(used, &op->results[i])) return true;
  return false;
}

static void sweep_region(arena *scratch, table *used, ir_region *region) {
  for (int i = 0; i < region->num_yields; i++) value_table_mark(scratch, used, region->yields[i]);
  int first = region->num_ops;
  for (int i = region->num_ops; i--;) {
    ir_op *op = region->ops[i];
    if (!is_needed(used, op)) continue;
    for (int k = 0; k < op->num_regions; k++) sweep_region(scratch, used, &op->regions[k]);
    for (int k = 0; k < op->num_operands; k++) value_table_mark(scratch, used, op->operands[k]);
    region->ops[--first] = op;
  }
  if (first) region->ops += first;
  region->num_ops -= first;
}

void sweep_function(arena *scratch, ir_function *function) {
  sweep_region(scratch, &(table){0}, &function->body);
}
