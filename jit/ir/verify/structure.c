/* The walk over functions, regions and ops, and the rules of control flow. A callee is verified at
 * its first call, which finds recursion on the way. */
#include "jit/ir/verify/verifier.h"

/* The compiler inlines every call, and a few dozen functions can ask for billions of ops. */
enum { MAX_INLINED_OPS = 1 << 24 };

typedef struct function_facts {
  enum { UNSEEN, OPEN, VERIFIED } state;
  int height; /* of the nesting of regions and calls below it */
  int64_t inlined_ops;
} function_facts;

static void verify_function(verifier *v, ir_function *function, int depth);

static void verify_yields(verifier *v, const char *what, const ir_region *region) {
  verify_count(v, "results", v->op->num_results, region->num_yields);
  for (int i = 0; i < region->num_yields; i++)
    verify_type(v, what, i, region->yields[i]->type, result_type(v, i));
}

static void verify_passes_operands(verifier *v, const ir_region *region) {
  verify_count(v, "operands", v->op->num_operands, region->num_arguments);
  for (int i = 0; i < region->num_arguments; i++) verify_operand(v, i, region->arguments[i].type);
}

static void verify_results_like_operands(verifier *v, const ir_op *op) {
  verify_count(v, "results", op->num_results, op->num_operands);
  for (int i = 0; i < op->num_results; i++) verify_result(v, i, operand_type(v, i));
}

static void verify_call(verifier *v, const ir_op *op) {
  verify_passes_operands(v, &op->callee->body);
  verify_yields(v, "the callee's result", &op->callee->body);
}

static void verify_branches(verifier *v, const ir_op *op, kiln_dtype selector) {
  verify_operand(v, 0, scalar_type(selector));
  REQUIRE(v, op->num_regions > 0, "needs at least one branch");
  for (int i = 0; i < op->num_regions; i++) {
    verify_count(v, "branch arguments", op->regions[i].num_arguments, 0);
    verify_yields(v, "branch result", &op->regions[i]);
  }
}

static void verify_while(verifier *v, const ir_op *op) {
  const ir_region *condition = &op->regions[0], *body = &op->regions[1];
  verify_results_like_operands(v, op);
  verify_passes_operands(v, condition);
  verify_passes_operands(v, body);
  verify_count(v, "condition results", condition->num_yields, 1);
  verify_type(v, "condition result", 0, condition->yields[0]->type, scalar_type(KILN_BOOL));
  verify_yields(v, "body result", body);
}

static int count_regions(opcode code) {
  switch (code) {
  case OP_CASE: return VARIADIC;
  case OP_IF:
  case OP_SELECT_AND_SCATTER:
  case OP_WHILE: return 2;
  case OP_REDUCE:
  case OP_REDUCE_WINDOW:
  case OP_SCATTER:
  case OP_SORT: return 1;
  default: return 0;
  }
}

static bool has_one_result(opcode code) {
  if (code == OP_CALL || code == OP_OPTIMIZATION_BARRIER || code == OP_TOP_K) return false;
  return code == OP_SELECT_AND_SCATTER || count_regions(code) == 0;
}

static int class_of(kiln_dtype dtype) {
  if (dtype_is_float(dtype)) return ON_FLOAT;
  return dtype_is_signed(dtype) ? ON_SIGNED : dtype_is_unsigned(dtype) ? ON_UNSIGNED : ON_BOOL;
}

static void verify_against_table(verifier *v, const ir_op *op) {
  int operands = op_arity(op->code), regions = count_regions(op->code);
  if (operands != VARIADIC) verify_count(v, "operands", op->num_operands, operands);
  if (regions != VARIADIC) verify_count(v, "regions", op->num_regions, regions);
  if (has_one_result(op->code)) verify_count(v, "results", op->num_results, 1);
  if (operands == VARIADIC) return;
  kiln_dtype dtype = (operands ? operand_type(v, 0) : result_type(v, 0)).dtype;
  REQUIRE(v, op_element_types(op->code) & class_of(dtype), "is not defined on %s",
          kiln_dtype_name(dtype));
}

static void verify_op(verifier *v, ir_op *op) {
  v->op = op;
  verify_against_table(v, op);
  switch (op->code) {
    IR_ELEMENTWISE_OPS(OP_CASE_LABEL)
    verify_elementwise(v, op);
    break;
  case OP_BROADCAST_IN_DIM: verify_broadcast_in_dim(v, op); break;
  case OP_CALL: verify_call(v, op); break;
  case OP_CASE: verify_branches(v, op, KILN_I32); break;
  case OP_CONCATENATE: verify_concatenate(v, op); break;
  case OP_CONSTANT: verify_constant(op); break;
  case OP_CONVOLUTION: verify_convolution(v, op); break;
  case OP_DOT_GENERAL: verify_dot_general(v, op); break;
  case OP_DYNAMIC_SLICE: verify_dynamic_slice(v, op); break;
  case OP_DYNAMIC_UPDATE_SLICE: verify_dynamic_update_slice(v, op); break;
  case OP_GATHER: verify_gather(v, op); break;
  case OP_IF: verify_branches(v, op, KILN_BOOL); break;
  case OP_IOTA: verify_dim(v, "dimension", op->dim, result_type(v, 0).rank); break;
  case OP_OPTIMIZATION_BARRIER: verify_results_like_operands(v, op); break;
  case OP_PAD: verify_pad(v, op); break;
  case OP_REDUCE: verify_reduce(v, op); break;
  case OP_REDUCE_WINDOW: verify_reduce_window(v, op); break;
  case OP_RESHAPE: verify_reshape(v); break;
  case OP_REVERSE: verify_reverse(v, op); break;
  case OP_SCATTER: verify_scatter(v, op); break;
  case OP_SELECT_AND_SCATTER: verify_select_and_scatter(v, op); break;
  case OP_SLICE: verify_slice(v, op); break;
  case OP_SORT: verify_sort(v, op); break;
  case OP_TOP_K: verify_top_k(v, op); break;
  case OP_TRANSPOSE: verify_transpose(v, op); break;
  case OP_WHILE: verify_while(v, op); break;
  }
}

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
  if (facts->inlined_ops > MAX_INLINED_OPS)
    verify_fail(v, KILN_UNSUPPORTED, "@%s has more than %d ops once its calls are inlined",
                at.function->name, MAX_INLINED_OPS);
}

static void follow_call(verifier *v, position at, ir_op *op) {
  const function_facts *callee = &v->facts[op->callee->index];
  if (callee->state == OPEN)
    verify_fail(v, KILN_UNSUPPORTED, "@%s is recursive, which is not supported", op->callee->name);
  verify_function(v, op->callee, at.depth + at.level + 1);
  v->op = op;
  account(v, at, callee->height + 1, callee->inlined_ops);
}

static void verify_region(verifier *v, position at, ir_region *region) {
  number_values(at.function, region->arguments, region->num_arguments);
  for (int i = 0; i < region->num_ops; i++) {
    ir_op *op = v->op = region->ops[i];
    account(v, at, op->num_regions || op->code == OP_CALL, 1);
    number_values(at.function, op->results, op->num_results);
    for (int r = 0; r < op->num_regions; r++)
      verify_region(v, (position){at.function, at.depth, at.level + 1}, &op->regions[r]);
    if (op->code == OP_CALL) follow_call(v, at, op);
    verify_op(v, op);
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
    if (taken[result] || !type_equal(body->arguments[i].type, body->yields[result]->type))
      function->aliases[i] = -1;
    else
      taken[result] = true;
  }
}

static void verify_function(verifier *v, ir_function *function, int depth) {
  function_facts *facts = &v->facts[function->index];
  if (facts->state == VERIFIED) return;
  facts->state = OPEN;
  function->is_static = true;
  function->num_values = 0;
  verify_region(v, (position){function, depth, 0}, &function->body);
  verify_aliases(v, function);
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
