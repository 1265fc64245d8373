#include "launcher/modes/ops.h"

#include <limits.h>

#include "jit/cluster/cluster.h"
#include "jit/decompose/decompose.h"
#include "launcher/core/arguments.h"
#include "launcher/core/program.h"

kiln_status op_description_read(const kiln_context *context, const kiln_op *given, kiln_op *out,
                                kiln_error *err) {
  if (!given) return FAIL(err, KILN_INVALID_ARGUMENT, "op is NULL");
  TRY(options_read(given, out, sizeof *out, err));
  const kiln_op *op = out;
  REQUIRE(op->name);
  if (op->num_result_types > INT_MAX || op->num_regions >= INT_MAX)
    return FAIL(err, KILN_INVALID_ARGUMENT, "%s has too many results or regions", op->name);
  if (op->num_result_types) REQUIRE(op->result_types);
  for (size_t i = 0; i < op->num_result_types; i++)
    TRY(type_check_dynamic(op->result_types[i], err));
  if (op->num_regions) REQUIRE(op->regions);
  for (size_t i = 0; i < op->num_regions; i++) {
    REQUIRE(op->regions[i]);
    if (op->regions[i]->context != context)
      return FAIL(err, KILN_INVALID_ARGUMENT, "region %zu belongs to another context", i);
  }
  return KILN_OK;
}

static opcode find_op(ir_builder *b, const char *name) {
  opcode code;
  if (op_find(name, &code)) return code;
  ir_build_fail(b, KILN_INVALID_ARGUMENT, "unknown op '%.100s'; did you mean '%s'?", name,
                suggest_op(name).best);
}

static const ir_function *function_of(ir_builder *b, const kiln_program *program) {
  const ir_function *entry;
  kiln_error failure;
  if (program_function(program, &entry, &failure) != KILN_OK)
    ir_build_fail(b, failure.status, "%s", failure.message);
  ir_builder_borrow(b, entry->module);
  return entry;
}

/* A branch has no arguments in StableHLO, so the program's become the values that it captures. */
static ir_region branch_region(ir_cloner *c, const ir_region *body, ir_value *const *passed,
                               int count) {
  if (body->num_arguments != count)
    ir_build_fail(c->builder, KILN_INVALID_PROGRAM, "a branch takes %d arguments, but is given %d",
                  body->num_arguments, count);
  for (int i = 0; i < count; i++)
    if (!type_equal(body->arguments[i].type, passed[i]->type))
      ir_build_fail(c->builder, KILN_INVALID_PROGRAM, "a branch takes %s, but is given %s",
                    type_name(body->arguments[i].type).text, type_name(passed[i]->type).text);
  ir_begin_region(c->builder, NULL, 0);
  return ir_end_region(c->builder, ir_inline_region(c, body, passed), body->num_yields);
}

static ir_region combiner_region(ir_builder *b, const char *name, const ir_op *user) {
  if (!user->num_operands) ir_build_fail(b, KILN_INVALID_PROGRAM, "a combiner needs an operand");
  kiln_type element = {.dtype = user->operands[0]->type.dtype};
  ir_value *pair = ir_begin_region(b, (kiln_type[]){element, element}, 2);
  ir_op draft = {.code = find_op(b, name), IR_OPERANDS(&pair[0], &pair[1])};
  ir_set_attributes(b, &draft, "");
  return ir_end_region(b, (ir_value *[]){ir_emit(b, draft)}, 1);
}

static void add_regions(ir_builder *b, const kiln_op *op, ir_op *draft) {
  ir_cloner cloner = {.builder = b};
  if (draft->code == OP_CALL && op->num_regions == 1 && !op->combiner) {
    draft->callee = ir_clone_function(&cloner, function_of(b, op->regions[0]), NULL);
    draft->callee->is_public = false;
    return;
  }
  bool branches = (draft->code == OP_IF || draft->code == OP_CASE) && draft->num_operands;
  draft->regions = NEW_ARRAY(ir_builder_scratch(b), ir_region, op->num_regions + 1);
  for (size_t i = 0; i < op->num_regions; i++) {
    const ir_region *body = &function_of(b, op->regions[i])->body;
    draft->regions[draft->num_regions++] =
        branches ? branch_region(&cloner, body, draft->operands + 1, draft->num_operands - 1)
                 : ir_clone_region(&cloner, body, NULL);
  }
  if (op->combiner) draft->regions[draft->num_regions++] = combiner_region(b, op->combiner, draft);
  if (branches) draft->num_operands = 1;
}

const ir_op *op_description_append(ir_builder *b, const kiln_op *op, ir_value *const *operands,
                                   int count) {
  ir_op draft = {.code = find_op(b, op->name)};
  kiln_type value_type = {0};
  if (draft.code != OP_CALL || op->attributes)
    value_type = ir_set_attributes(b, &draft, op->attributes ? op->attributes : "");
  draft.operands = COPY_ARRAY(ir_builder_scratch(b), ir_value *, operands, count);
  draft.num_operands = count;
  add_regions(b, op, &draft);
  if (draft.code != OP_CONSTANT)
    return ir_append(b, &draft, op->num_result_types ? op->result_types : NULL,
                     (int)op->num_result_types);
  if (op->num_result_types > 1 ||
      (op->num_result_types && !type_equal(*op->result_types, value_type)))
    ir_build_fail(b, KILN_INVALID_PROGRAM, "a constant has the type of its value");
  return ir_append(b, &draft, &value_type, 1);
}

kiln_status built_entry(ir_module **module, const ir_function **entry, kiln_error *err) {
  kiln_status status = ir_decompose(module, err);
  if (status == KILN_OK) status = ir_find_entry(*module, "main", entry, err);
  if (status != KILN_OK) ir_module_free(*module);
  return status;
}
