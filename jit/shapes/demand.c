/* Walks backwards from the uses of sizes, to find the values that refinement must know. */
#include "jit/shapes/refiner.h"

typedef struct demand {
  refiner *refiner;
  bool *has_walked; /* by function */
  int64_t ops;
} demand;

static void walk_region(demand *d, const ir_region *region);

static bool want(demand *d, const ir_value *value) {
  return value_table_mark(d->refiner->scratch, &d->refiner->wanted, value);
}

static void want_operands_from(demand *d, const ir_op *op, int first) {
  for (int i = first; i < op->num_operands; i++) want(d, op->operands[i]);
}

/* Returns whether that is news to the region. */
static bool want_yields(demand *d, const ir_op *op, const ir_region *region) {
  bool is_news = false;
  for (int i = 0; i < op->num_results; i++)
    if (is_wanted(d->refiner, &op->results[i])) is_news |= want(d, region->yields[i]);
  return is_news;
}

static void walk_function(demand *d, const ir_function *function, bool has_news) {
  if (d->has_walked[function->index] && !has_news) return;
  d->has_walked[function->index] = true;
  /* Even where nothing reads it, or platforms would seem to differ by it alone. */
  if (takes_platform(function)) want(d, function->body.arguments);
  walk_region(d, &function->body);
}

static void walk_call(demand *d, const ir_op *call) {
  const ir_region *body = &call->callee->body;
  walk_function(d, call->callee, want_yields(d, call, body));
  for (int i = 0; i < call->num_operands; i++)
    if (is_wanted(d->refiner, &body->arguments[i])) want(d, call->operands[i]);
}

bool loop_keeps(const ir_op *loop, int index) {
  const ir_region *body = &loop->regions[1];
  return body->yields[index] == &body->arguments[index];
}

static void want_invariants(demand *d, const ir_op *loop) {
  const refiner *r = d->refiner;
  for (int i = 0; i < loop->num_operands; i++)
    if (loop_keeps(loop, i) &&
        (is_wanted(r, &loop->results[i]) || is_wanted(r, &loop->regions[0].arguments[i]) ||
         is_wanted(r, &loop->regions[1].arguments[i])))
      want(d, loop->operands[i]);
}

static void walk_custom_call(demand *d, const ir_op *op) {
  for (int i = 0; i < op->custom_call.num_functions; i++)
    walk_function(d, op->custom_call.functions[i], false);
  if (!ir_op_is_dynamic(op)) return;
  for (int i = 0; i < op->num_operands; i++) {
    kiln_type type = op->operands[i]->type;
    if (is_known_size(type) && (type.dtype == KILN_BOOL || dtype_is_integer(type.dtype)))
      want(d, op->operands[i]);
  }
}

/* JAX checks an index against an entry of the whole shape. To see that padding does not change that
 * entry, it must be evaluated. */
static bool may_pick_a_size(const ir_op *op) {
  if (op->code != OP_GATHER && op->code != OP_SLICE) return false;
  kiln_type list = op->operands[0]->type;
  return list.rank == 1 && dtype_is_integer(list.dtype) && is_known_size(list);
}

static void want_operands(demand *d, const ir_op *op) {
  switch (op->code) {
  case OP_CALL: walk_call(d, op); break;
  case OP_CUSTOM_CALL: walk_custom_call(d, op); break;
  case OP_WHILE: want_invariants(d, op); break;
  case OP_GET_DIMENSION_SIZE: break;
  case OP_CASE:
  case OP_IF:
    if (!d->refiner->request->keeps_structure) want(d, op->operands[0]);
    break;
  default:
    if (d->refiner->request->keeps_structure && may_pick_a_size(op)) want(d, op->results);
    for (int i = 0; i < op->num_results; i++)
      if (is_wanted(d->refiner, &op->results[i])) want_operands_from(d, op, 0);
  }
}

static int first_size_operand(const ir_op *op) {
  switch (op->code) {
  case OP_DYNAMIC_IOTA: return 0;
  case OP_DYNAMIC_CONV:
  case OP_DYNAMIC_GATHER:
  case OP_DYNAMIC_PAD:
  case OP_RNG: return 2;
  default: return op_class_of(op->code) == CLASS_DYNAMIC ? 1 : op->num_operands;
  }
}

static void walk_region(demand *d, const ir_region *region) {
  d->ops += region->num_ops;
  for (int i = region->num_ops; i--;) {
    const ir_op *op = region->ops[i];
    for (int k = 0; k < op->num_regions; k++) {
      if (op->code == OP_CASE || op->code == OP_IF) want_yields(d, op, &op->regions[k]);
      walk_region(d, &op->regions[k]);
    }
    want_operands(d, op);
    want_operands_from(d, op, first_size_operand(op));
  }
}

int64_t find_wanted_values(refiner *r, const ir_function *entry) {
  demand d = {r, NEW_ARRAY(r->scratch, bool, entry->module->functions.count), 0};
  walk_function(&d, entry, false);
  return d.ops;
}
