/* Values that refinement knows, and how it comes by more: the interpreter runs one op at a time. */
#include "jit/interpret/interpret.h"
#include "jit/shapes/refiner.h"

bool is_known_size(kiln_type type) {
  return type_is_static(type) && type_elements(type) <= MAX_KNOWN_ELEMENTS;
}

const ir_op *known_constant(const refiner *r, const ir_value *value) {
  const ir_op *op = value_table_find(&r->definitions, value);
  return op && op->code == OP_CONSTANT && is_known_size(value->type) ? op : NULL;
}

bool known_integers(const refiner *r, const ir_value *value, int_list *out) {
  const ir_op *op = known_constant(r, value);
  kiln_dtype t = value->type.dtype;
  if (!op || (t != KILN_BOOL && !dtype_is_integer(t))) return false;
  int count = (int)type_elements(value->type);
  int64_t *items = NEW_ARRAY(r->scratch, int64_t, count);
  for (int i = 0; i < count; i++)
    items[i] = scalar_to_int(t, scalar_load(t, op->constant.data, op->constant.is_splat ? 0 : i));
  *out = (int_list){items, count};
  return true;
}

ir_value *emit_known(refiner *r, kiln_type type, ir_constant constant) {
  const ir_op *op =
      ir_append(r->builder, &(ir_op){.code = OP_CONSTANT, .constant = constant}, &type, 1);
  value_table_add(r->scratch, &r->definitions, op->results, op);
  return op->results;
}

static bool is_argument_of(const ir_region *region, const ir_value *value) {
  for (int i = 0; i < region->num_arguments; i++)
    if (value == &region->arguments[i]) return true;
  return false;
}

/* Such as the combiner that multiplies sizes. */
static bool is_one_op_on_arguments(const ir_region *region) {
  if (region->num_ops != 1 || region->num_yields != 1) return false;
  const ir_op *op = region->ops[0];
  for (int i = 0; i < op->num_operands; i++)
    if (!is_argument_of(region, op->operands[i])) return false;
  return op_class_of(op->code) == CLASS_ELEMENTWISE && region->yields[0] == op->results;
}

static bool can_evaluate(const ir_op *op) {
  switch (op->code) {
  case OP_BROADCAST_IN_DIM:
  case OP_CONCATENATE:
  case OP_DYNAMIC_SLICE:
  case OP_DYNAMIC_UPDATE_SLICE:
  case OP_GATHER:
  case OP_IOTA:
  case OP_OPTIMIZATION_BARRIER:
  case OP_PAD:
  case OP_RESHAPE:
  case OP_REVERSE:
  case OP_SLICE:
  case OP_TRANSPOSE: return true;
  case OP_REDUCE: return is_one_op_on_arguments(op->regions);
  default: return op_class_of(op->code) == CLASS_ELEMENTWISE;
  }
}

typedef struct evaluation {
  const refiner *refiner;
  const ir_op *op;
  const ir_function *function;
} evaluation;

static kiln_status build_evaluation(ir_builder *b, void *state, kiln_error *err) {
  (void)err;
  evaluation *e = state;
  ir_cloner cloner = {.builder = b};
  ir_begin_function(b, "main", true);
  for (int i = 0; i < e->op->num_operands; i++)
    ir_clone_op(&cloner, known_constant(e->refiner, e->op->operands[i]));
  ir_value *result = ir_clone_op(&cloner, e->op)->results;
  e->function = ir_end_function(b, &result, 1);
  return KILN_OK;
}

ir_value *evaluate_op(refiner *r, const ir_op *op) {
  if (op->num_results != 1 || !is_known_size(op->results->type) || !can_evaluate(op)) return NULL;
  for (int i = 0; i < op->num_operands; i++)
    if (!known_constant(r, op->operands[i])) return NULL;

  ir_module *parent = ir_builder_module(r->builder), *module;
  void *data = arena_alloc(&parent->arena, type_bytes(op->results->type), 1);
  evaluation e = {r, op, NULL};
  kiln_error failure;
  kiln_status status = ir_build_module(parent, build_evaluation, &e, &module, &failure);
  if (status == KILN_OK) {
    status = ir_interpret(e.function, NULL, &data, NULL, &failure);
    ir_module_free(module);
  }
  if (status != KILN_OK) ir_build_fail(r->builder, status, "%s", failure.message);
  return emit_known(r, op->results->type, (ir_constant){data, false});
}
