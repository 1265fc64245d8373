/* What is worth knowing about a function without walking it again. */
#include "jit/ir/infer.h"

enum { EFFECTS = 1, EXTERNS = 2, DYNAMISM = 4, DECOMPOSITION = 8 };

static int traits_of_values(const ir_value *values, int count) {
  for (int i = 0; i < count; i++)
    if (!type_is_static(values[i].type)) return DYNAMISM;
  return 0;
}

static int traits_of_function(const ir_function *f) {
  return (f->has_effects ? EFFECTS : 0) | (f->has_externs ? EXTERNS : 0) |
         (f->is_static ? 0 : DYNAMISM) | (f->needs_decomposition ? DECOMPOSITION : 0);
}

static int own_traits(const ir_op *op) {
  int traits = traits_of_values(op->results, op->num_results) |
               (ir_op_is_dynamic(op) ? DYNAMISM : 0) |
               (ir_op_is_decomposed(op) ? DECOMPOSITION : 0);
  if (op_class_of(op->code) != CLASS_EXTERN) return traits;
  bool is_pure = op->code == OP_CUSTOM_CALL
                     ? !op->custom_call.has_side_effect
                     : op->code == OP_REPLICA_ID || op->code == OP_PARTITION_ID;
  return traits | EXTERNS | (is_pure ? 0 : EFFECTS);
}

static int summarise_region(const ir_region *region) {
  int all = traits_of_values(region->arguments, region->num_arguments);
  for (int i = 0; i < region->num_ops; i++) {
    ir_op *op = region->ops[i];
    int traits = own_traits(op), num_callees;
    ir_function *const *callees = ir_callees(op, &num_callees);
    for (int c = 0; c < num_callees; c++) traits |= traits_of_function(callees[c]);
    for (int r = 0; r < op->num_regions; r++) traits |= summarise_region(&op->regions[r]);
    op->has_effects = traits & EFFECTS;
    all |= traits;
  }
  return all;
}

void ir_summarise(ir_function *function) {
  int traits = summarise_region(&function->body);
  function->has_effects = traits & EFFECTS;
  function->has_externs = traits & EXTERNS;
  function->is_static = !(traits & DYNAMISM);
  function->needs_decomposition = traits & DECOMPOSITION;
}
