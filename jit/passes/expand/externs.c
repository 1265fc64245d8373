/* Ops whose work is done outside the compiled code. A plan knows them only by number. */
#include "base/hash.h"
#include "jit/passes/expand/expander.h"

static uint64_t hash_op(const ir_op *op) {
  return hash_mix(0, (uintptr_t)op);
}

static bool lists_op(const void *entry, const void *op) {
  return *(const ir_op *const *)entry == op;
}

void index_externs(arena *a, extern_list *list) {
  for (size_t i = 0; i < list->count; i++)
    table_add(a, &list->places, hash_op(list->ops[i]), &list->ops[i]);
}

void expand_extern(expander *x, const ir_op *op, const legal *in, legal *out) {
  graph *g = x->graph;
  const ir_op **place = table_find(&x->externs->places, hash_op(op), lists_op, op);
  node **operands = NEW_ARRAY(g->arena, node *, op->num_operands);
  for (int i = 0; i < op->num_operands; i++) operands[i] = legal_to_memory(g, in[i]);
  kiln_type *types = NEW_ARRAY(g->arena, kiln_type, op->num_results);
  for (int i = 0; i < op->num_results; i++) types[i] = memory_type(g, op->results[i].type);
  node *call = graph_extern(g, &(extern_call){place - x->externs->ops, op->has_effects,
                                              op->num_operands, op->num_results, operands, types});
  for (int i = 0; i < op->num_results; i++)
    out[i] = legal_from_memory(g, call->results[i], out[i].dtype);
}
