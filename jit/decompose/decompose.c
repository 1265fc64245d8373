#include "jit/decompose/decompose.h"

#include <string.h>

#include "jit/decompose/rules.h"

static void constant_like(ir_cloner *c, const ir_op *op, const term *in, term *out) {
  (void)in;
  *out = term_of(c->builder,
                 ir_emit_constant(c->builder, op->results[0].type, op->constant.data, true));
}

/* It may hold anything. */
static void allocate_buffer(ir_cloner *c, const ir_op *op, const term *in, term *out) {
  (void)in;
  for (int i = 0; i < op->num_results; i++) out[i] = term_splat(c->builder, op->results[i].type, 0);
}

static op_rule *rule_for_call(const char *target) {
  if (strcmp(target, "AllocateBuffer") == 0) return allocate_buffer;
  return strcmp(target, "ApproxTopK") == 0 ? decompose_approx_top_k : decompose_sparse_product;
}

static op_rule *rule_for(const ir_op *op) {
  switch (op->code) {
  case OP_BATCH_NORM_GRAD:
  case OP_BATCH_NORM_INFERENCE:
  case OP_BATCH_NORM_TRAINING: return decompose_batch_norm;
  case OP_CONSTANT_LIKE: return constant_like;
  case OP_CUSTOM_CALL: return rule_for_call(op->custom_call.target);
  case OP_RAGGED_DOT: return decompose_ragged_dot;
  case OP_SCAN: return decompose_scan;
  default: return decompose_elementwise;
  }
}

static bool is_ready(const ir_op *op) {
  if (!ir_op_is_decomposed(op) || ir_op_is_dynamic(op)) return false;
  for (int i = 0; i < op->num_operands; i++)
    if (!type_is_static(op->operands[i]->type)) return false;
  for (int i = 0; i < op->num_results; i++)
    if (!type_is_static(op->results[i].type)) return false;
  return true;
}

/* A rule may leave a narrow float in f32. */
static ir_value *as_result(const ir_op *op, int i, term x) {
  kiln_type type = op->results[i].type;
  if (dtype_is_narrow_float(type.dtype)) x = term_convert(x, type.dtype);
  if (!type_equal(type_of(x), type))
    ir_build_fail(x.builder, KILN_INVALID_PROGRAM, "result %d of %s should be %s, not %s", i,
                  op_name(op->code), type_name(type_of(x)).text, type_name(type).text);
  return x.value;
}

static bool rewrite_op(ir_cloner *c, const ir_op *op) {
  if (!is_ready(op)) return false;
  term *in = NEW_ARRAY(ir_builder_scratch(c->builder), term, op->num_operands + op->num_results);
  term *out = in + op->num_operands;
  for (int i = 0; i < op->num_operands; i++)
    in[i] = term_of(c->builder, ir_mapped(c, op->operands[i]));
  rule_for(op)(c, op, in, out);
  for (int i = 0; i < op->num_results; i++) ir_map(c, &op->results[i], as_result(op, i, out[i]));
  return true;
}

static kiln_status rewrite_module(ir_builder *b, void *state, kiln_error *err) {
  (void)err;
  const ir_module *source = state;
  ir_cloner cloner = {.builder = b, .rewrite = rewrite_op};
  for (size_t i = 0; i < source->functions.count; i++)
    ir_clone_function(&cloner, source->functions.items[i], NULL);
  return KILN_OK;
}

static bool has_work(const ir_module *module) {
  for (size_t i = 0; i < module->functions.count; i++)
    if (module->functions.items[i]->needs_decomposition) return true;
  return false;
}

kiln_status ir_decompose(ir_module **module, kiln_error *err) {
  if (!has_work(*module)) return KILN_OK;
  ir_module *plain = NULL;
  TRY(ir_build_module(*module, rewrite_module, *module, &plain, err));
  ir_module_free(*module);
  *module = plain;
  return KILN_OK;
}
