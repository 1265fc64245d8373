/* Refinement's walk over functions and control flow. */
#include <inttypes.h>
#include <string.h>

#include "base/float_mode.h"
#include "jit/shapes/refiner.h"

/* Callees are copied for each signature, so nested calls could multiply without end. */
enum { SPARE_OPS = 1 << 18, OPS_FOR_EACH_OP = 16 };

const char *op_title(const ir_op *op) {
  return op->code == OP_CUSTOM_CALL ? op->custom_call.target : op_name(op->code);
}

_Noreturn static void refuse_data_dependence(refiner *r, const ir_op *op) {
  ir_set_origin(r->builder, op);
  ir_build_fail(r->builder, KILN_UNSUPPORTED,
                "%s: a shape here depends on data, but kiln needs every shape to follow from the "
                "shapes of the arguments (an argument that holds a size can be made a constant)",
                op_title(op));
}

/* Has `made` stand for the source op, or the constant that it comes to if that is wanted. */
static void adopt_results(refiner *r, const ir_op *op, const ir_op *made) {
  for (int i = 0; i < op->num_results; i++) {
    const ir_value *source = &op->results[i];
    ir_value *result = &made->results[i], *constant = NULL;
    if (!r->request->is_partial && !type_is_static(result->type)) refuse_data_dependence(r, op);
    if (is_wanted(r, source)) {
      value_table_add(r->scratch, &r->definitions, result, made);
      if (!r->request->keeps_structure || type_is_static(source->type))
        constant = evaluate_op(r, made);
    }
    ir_map(&r->cloner, source, constant ? constant : result);
  }
}

void replace_op(refiner *r, const ir_op *op, const ir_op *draft, const kiln_type *types) {
  kiln_type *own = types ? NULL : NEW_ARRAY(r->scratch, kiln_type, op->num_results);
  for (int i = 0; own && i < op->num_results; i++) own[i] = op->results[i].type;
  ir_set_origin(r->builder, op);
  adopt_results(r, op, ir_append(r->builder, draft, own ? own : types, op->num_results));
}

/* Functions */

/* What an argument becomes: a constant in the function's body, or else an argument of `type`. */
typedef struct argument_fate {
  kiln_type type;
  const ir_constant *constant;
} argument_fate;

static ir_function *refine_function(refiner *r, const ir_function *source, bool is_public,
                                    const argument_fate *fates) {
  const ir_region *body = &source->body;
  ir_value **arguments = NEW_ARRAY(r->scratch, ir_value *, body->num_arguments);
  ir_begin_function(r->builder, source->name, is_public);
  for (int i = 0; i < body->num_arguments; i++)
    arguments[i] = fates[i].constant
                       ? emit_known(r, fates[i].type, *fates[i].constant)
                       : ir_add_argument(r->builder, fates[i].type, source->argument_names[i]);
  ir_value **results = ir_inline_region(&r->cloner, body, arguments);
  ir_function *f = ir_end_function(r->builder, results, body->num_yields);
  f->location = source->location;
  for (int i = 0; i < body->num_yields; i++) f->result_names[i] = source->result_names[i];
  for (int i = 0, kept = 0; i < body->num_arguments; i++) {
    if (fates[i].constant) continue;
    f->aliases[kept] = source->aliases[i];
    f->global_constants[kept++] = source->global_constants[i];
  }
  sweep_function(r->scratch, f);
  return f;
}

typedef struct refined_callee {
  digest signature;
  ir_function *function;
} refined_callee;

static bool has_signature(const void *callee, const void *signature) {
  return digest_equal(((const refined_callee *)callee)->signature, *(const digest *)signature);
}

static digest signature_of(const ir_function *callee, const argument_fate *fates) {
  digest sum = {callee->index, 0};
  for (int i = 0; i < callee->body.num_arguments; i++) {
    kiln_type type = fates[i].type;
    const ir_constant *c = fates[i].constant;
    digest parts[3] = {sum, digest_of(type.dims, type.rank * sizeof *type.dims)};
    if (c && type_elements(type))
      parts[2] = digest_of(c->data, c->is_splat ? kiln_dtype_size(type.dtype) : type_bytes(type));
    sum = digest_of(parts, (c ? 3 : 2) * sizeof *parts);
  }
  return sum;
}

static ir_function *refine_callee(refiner *r, const ir_function *source,
                                  const argument_fate *fates) {
  digest signature = signature_of(source, fates);
  refined_callee *callee = table_find(&r->callees, signature.low, has_signature, &signature);
  if (!callee) {
    callee = NEW(r->scratch, refined_callee);
    *callee = (refined_callee){signature, refine_function(r, source, false, fates)};
    table_add(r->scratch, &r->callees, signature.low, callee);
  }
  return callee->function;
}

static void refine_call(refiner *r, const ir_op *op) {
  ir_op draft = {.code = OP_CALL,
                 .operands = ir_mapped_all(&r->cloner, op->operands, op->num_operands)};
  argument_fate *fates = NEW_ARRAY(r->scratch, argument_fate, op->num_operands);
  for (int i = 0; i < op->num_operands; i++) {
    ir_value *operand = draft.operands[i];
    const ir_op *known =
        is_wanted(r, &op->callee->body.arguments[i]) ? known_constant(r, operand) : NULL;
    fates[i] = (argument_fate){operand->type, known ? &known->constant : NULL};
    if (!known) draft.operands[draft.num_operands++] = operand;
  }
  draft.callee = refine_callee(r, op->callee, fates);
  replace_op(r, op, &draft, NULL);
  for (int i = 0; i < op->num_results; i++) {
    const ir_op *known = known_constant(r, draft.callee->body.yields[i]);
    if (known && is_wanted(r, &op->results[i]))
      ir_map(&r->cloner, &op->results[i], emit_known(r, known->results->type, known->constant));
  }
}

/* Control flow */

static bool prune_branches(refiner *r, const ir_op *op) {
  int_list choice;
  if (r->request->keeps_structure || !known_operand(r, op, 0, 1, &choice)) return false;
  int64_t taken = op->code == OP_IF ? !choice.items[0] : choice.items[0];
  if (taken < 0 || taken >= op->num_regions) taken = op->num_regions - 1;
  ir_value **yields = ir_inline_region(&r->cloner, &op->regions[taken], NULL);
  for (int i = 0; i < op->num_results; i++) ir_map(&r->cloner, &op->results[i], yields[i]);
  return true;
}

/* A known part of the state that never changes is known in the loop and after it, so it leaves. */
static ir_value *known_invariant(const refiner *r, const ir_op *loop, int index) {
  ir_value *initial = ir_mapped(&r->cloner, loop->operands[index]);
  return loop_keeps(loop, index) && known_constant(r, initial) ? initial : NULL;
}

/* The source loop's whole state, given the parts that stay. */
static ir_value **whole_state(refiner *r, const ir_op *loop, ir_value *staying) {
  ir_value **state = NEW_ARRAY(r->scratch, ir_value *, loop->num_operands);
  for (int i = 0; i < loop->num_operands; i++) {
    ir_value *known = known_invariant(r, loop, i);
    state[i] = known ? known : staying++;
  }
  return state;
}

/* Moves the parts that stay to the front, and returns how many there are. */
static int keep_staying(const refiner *r, const ir_op *loop, ir_value **state) {
  int count = 0;
  for (int i = 0; i < loop->num_operands; i++)
    if (!known_invariant(r, loop, i)) state[count++] = state[i];
  return count;
}

static ir_region refine_loop_region(refiner *r, const ir_op *loop, const ir_region *region,
                                    const kiln_type *types, int num_types) {
  ir_value **state = whole_state(r, loop, ir_begin_region(r->builder, types, num_types));
  ir_value **yields = ir_inline_region(&r->cloner, region, state);
  bool is_body = region == &loop->regions[1];
  return ir_end_region(r->builder, yields, is_body ? keep_staying(r, loop, yields) : 1);
}

static void refine_loop(refiner *r, const ir_op *op) {
  ir_op draft = *op;
  draft.operands = ir_mapped_all(&r->cloner, op->operands, op->num_operands);
  int count = draft.num_operands = keep_staying(r, op, draft.operands);
  kiln_type *types = NEW_ARRAY(r->scratch, kiln_type, count);
  for (int i = 0; i < count; i++) types[i] = draft.operands[i]->type;
  draft.regions = NEW_ARRAY(r->scratch, ir_region, 2);
  for (int i = 0; i < 2; i++)
    draft.regions[i] = refine_loop_region(r, op, &op->regions[i], types, count);
  ir_set_origin(r->builder, op);
  ir_value **results = whole_state(r, op, ir_append(r->builder, &draft, types, count)->results);
  for (int i = 0; i < op->num_results; i++) ir_map(&r->cloner, &op->results[i], results[i]);
}

/* Single ops */

static bool refine_dimension_size(refiner *r, const ir_op *op) {
  int64_t size = ir_mapped(&r->cloner, op->operands[0])->type.dims[op->dim];
  if (size == KILN_DYNAMIC) return false;
  if (size > INT32_MAX)
    ir_build_fail(r->builder, KILN_UNSUPPORTED, "%s: %" PRId64 " does not fit in its 32 bits",
                  op_title(op), size);
  int32_t *data = NEW(&ir_builder_module(r->builder)->arena, int32_t);
  *data = (int32_t)size;
  ir_map(&r->cloner, op->results, emit_known(r, op->results->type, (ir_constant){data, true}));
  return true;
}

static bool has_static_operands(const refiner *r, const ir_op *op) {
  for (int i = 0; i < op->num_operands; i++)
    if (!type_is_static(ir_mapped(&r->cloner, op->operands[i])->type)) return false;
  return true;
}

/* Returns false if a plain clone will do. */
static bool refine_special(refiner *r, const ir_op *op) {
  switch (op->code) {
  case OP_CALL: refine_call(r, op); return true;
  case OP_WHILE: refine_loop(r, op); return true;
  case OP_CASE:
  case OP_IF: return prune_branches(r, op);
  case OP_GET_DIMENSION_SIZE: return refine_dimension_size(r, op);
  default:
    if (!ir_op_is_dynamic(op) && op->code != OP_RNG) return false;
    if (has_static_operands(r, op) && refine_dynamic_op(r, op)) return true;
    if (!r->request->is_partial) refuse_data_dependence(r, op);
    return false;
  }
}

static bool refine_op(ir_cloner *c, const ir_op *op) {
  refiner *r = c->state;
  if (--r->ops_left < 0)
    ir_build_fail(r->builder, KILN_UNSUPPORTED,
                  "the functions are called with too many different shapes and sizes");
  if (!refine_special(r, op)) adopt_results(r, op, ir_clone_op(c, op));
  return true;
}

/* The entry */

typedef struct refinement {
  const ir_function *source, *refined;
  const refine_request *request;
} refinement;

/* A caller's bools and narrow elements may have stray bits, which a constant may not. */
static const ir_constant *copy_constant(arena *a, kiln_type type, const void *data) {
  void *copy = arena_copy(a, data, type_bytes(type), 1);
  if (dtype_bits(type.dtype) < 8)
    for (int64_t i = 0, count = type_elements(type); i < count; i++)
      scalar_store(type.dtype, copy, i, scalar_load(type.dtype, copy, i));
  ir_constant *constant = NEW(a, ir_constant);
  constant->data = copy;
  return constant;
}

static kiln_status refine_entry(ir_builder *b, void *state, kiln_error *err) {
  (void)err;
  refinement *job = state;
  const refine_request *request = job->request;
  const ir_region *body = &job->source->body;
  refiner r = {.builder = b, .scratch = ir_builder_scratch(b), .request = request};
  r.cloner = (ir_cloner){.builder = b, .rewrite = refine_op, .state = &r};
  r.ops_left = SPARE_OPS + OPS_FOR_EACH_OP * find_wanted_values(&r, job->source);

  argument_fate *fates = NEW_ARRAY(r.scratch, argument_fate, body->num_arguments);
  for (int i = 0; i < body->num_arguments; i++) {
    kiln_type type = fates[i].type = request->types ? request->types[i] : body->arguments[i].type;
    if (request->constants && request->constants[i])
      fates[i].constant = copy_constant(&ir_builder_module(b)->arena, type, request->constants[i]);
  }
  job->refined = refine_function(&r, job->source, true, fates);
  return KILN_OK;
}

kiln_status ir_refine(const ir_function *entry, const refine_request *request, ir_module **module,
                      const ir_function **refined, kiln_error *err) {
  refinement job = {entry, NULL, request};
  float_mode callers = float_mode_reset();
  kiln_status status = ir_build_module(entry->module, refine_entry, &job, module, err);
  float_mode_restore(callers);
  *refined = job.refined;
  return status;
}
