/* The walk over functions, regions and ops. A callee is verified at its first call, which finds
 * recursion on the way. */
#include "jit/ir/verify/verifier.h"

typedef struct function_facts {
  enum { UNSEEN, OPEN, VERIFIED } state;
  int height; /* of the nesting of regions and calls below it */
  int64_t inlined_ops;
} function_facts;

static void verify_function(verifier *v, ir_function *function, int depth);

static void number_values(ir_function *function, ir_value *values, int count) {
  for (int i = 0; i < count; i++) values[i].id = function->num_values++;
}

/* A place in the walk: `level` regions deep in a function that was entered at `depth`. */
typedef struct position {
  ir_function *function;
  int depth, level;
} position;

/* Records that the current op stands for `ops` ops, nested `height` deep. */
static void account(verifier *v, position at, int height, int64_t ops) {
  function_facts *facts = &v->facts[at.function->index];
  if (at.level + height > facts->height) facts->height = at.level + height;
  facts->inlined_ops += ops;
  if (at.depth + facts->height >= IR_MAX_DEPTH)
    verify_fail(v, KILN_UNSUPPORTED, "regions and calls nest more than %d deep", IR_MAX_DEPTH);
  if (facts->inlined_ops > IR_MAX_INLINED_OPS)
    verify_fail(v, KILN_UNSUPPORTED, "@%s has more than %d ops once its calls are inlined",
                at.function->name, IR_MAX_INLINED_OPS);
}

static void follow_call(verifier *v, position at, ir_op *op, ir_function *function) {
  const function_facts *callee = &v->facts[function->index];
  v->op = op;
  if (callee->state == OPEN)
    verify_fail(v, KILN_UNSUPPORTED, "@%s is recursive, which is not supported", function->name);
  verify_function(v, function, at.depth + at.level + 1);
  v->op = op;
  account(v, at, callee->height + 1, callee->inlined_ops);
}

/* A collective's region runs apart from its function, so it may use no value numbered below
 * `first_id`. */
static void verify_closed(verifier *v, const ir_region *region, uint32_t first_id) {
  bool is_closed = true;
  for (int i = 0; i < region->num_ops; i++) {
    const ir_op *op = region->ops[i];
    is_closed &=
        op_class_of(op->code) != CLASS_EXTERN && !(op->code == OP_CALL && op->callee->has_externs);
    for (int k = 0; k < op->num_operands; k++) is_closed &= op->operands[k]->id >= first_id;
    for (int r = 0; r < op->num_regions; r++) verify_closed(v, &op->regions[r], first_id);
  }
  for (int i = 0; i < region->num_yields; i++) is_closed &= region->yields[i]->id >= first_id;
  if (!is_closed)
    verify_fail(v, KILN_UNSUPPORTED,
                "its region must use no outer value, custom call or collective");
}

static void verify_region(verifier *v, position at, ir_region *region) {
  number_values(at.function, region->arguments, region->num_arguments);
  for (int i = 0; i < region->num_ops; i++) {
    ir_op *op = v->op = region->ops[i];
    int num_callees;
    ir_function *const *callees = ir_callees(op, &num_callees);
    account(v, at, op->num_regions || num_callees, 1);
    number_values(at.function, op->results, op->num_results);
    for (int r = 0; r < op->num_regions; r++)
      verify_region(v, (position){at.function, at.depth, at.level + 1}, &op->regions[r]);
    for (int c = 0; c < num_callees; c++) follow_call(v, at, op, callees[c]);
    verify_op(v, op);
    if (op->num_regions && op_class_of(op->code) == CLASS_EXTERN)
      verify_closed(v, op->regions, op->regions->arguments[0].id);
  }
}

/* Donors mostly come in the order of their results, so each search starts where the last ended. */
static void pair_donors(ir_function *function, bool *taken) {
  const ir_region *body = &function->body;
  for (int i = 0, next = 0; i < body->num_arguments; i++) {
    if (function->aliases[i] != IR_ANY_RESULT) continue;
    function->aliases[i] = -1;
    for (int tries = 0; tries < body->num_yields && function->aliases[i] < 0; tries++) {
      int result = next;
      next = (next + 1) % body->num_yields;
      if (taken[result] || !type_equal(body->arguments[i].type, body->yields[result]->type))
        continue;
      taken[result] = true;
      function->aliases[i] = result;
    }
  }
}

/* An alias is only a wish. One that no buffer could grant is dropped. */
static void verify_aliases(verifier *v, ir_function *function) {
  const ir_region *body = &function->body;
  bool *taken = NEW_ARRAY(&v->module->arena, bool, body->num_yields);
  v->op = NULL;
  *v->where = function->location;
  for (int i = 0; i < body->num_arguments; i++) {
    int32_t result = function->aliases[i];
    if (result < 0) continue;
    REQUIRE(v, result < body->num_yields, "argument %d aliases result %d, which does not exist", i,
            result);
    if (taken[result] || !ir_types_agree(body->arguments[i].type, body->yields[result]->type))
      function->aliases[i] = -1;
    else
      taken[result] = true;
  }
  pair_donors(function, taken);
}

static void verify_function(verifier *v, ir_function *function, int depth) {
  function_facts *facts = &v->facts[function->index];
  if (facts->state == VERIFIED) return;
  facts->state = OPEN;
  function->num_values = 0;
  verify_region(v, (position){function, depth, 0}, &function->body);
  verify_aliases(v, function);
  ir_summarise(function);
  facts->state = VERIFIED;
}

static kiln_status verify_module(void *state, kiln_error *err) {
  verifier *v = state;
  ir_module *module = v->module;
  v->err = err;
  v->facts = NEW_ARRAY(&module->arena, function_facts, module->functions.count);
  if (setjmp(v->on_failure)) return v->status;
  for (size_t i = 0; i < module->functions.count; i++) {
    module->functions.items[i]->module = module;
    module->functions.items[i]->index = i;
  }
  for (size_t i = 0; i < module->functions.count; i++)
    verify_function(v, module->functions.items[i], 0);
  return KILN_OK;
}

kiln_status ir_verify(ir_module *module, ir_location *where, kiln_error *err) {
  verifier v = {.module = module, .where = where};
  return arena_run(&module->arena, verify_module, &v, err);
}
