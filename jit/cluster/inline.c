/* Replaces calls by their bodies. Ops that name no device take that of the call. */
#include "jit/cluster/cutter.h"
#include "jit/ir/builder.h"

typedef struct inliner {
  const ir_function *source, *copy;
  const char *device;
} inliner;

void clone_inlining(ir_cloner *c, const ir_op *op, const char **device_around) {
  const char *outer = *device_around;
  if (op->device && *op->device) *device_around = op->device;
  if (op->code == OP_CALL) {
    ir_value **results =
        ir_inline_region(c, &op->callee->body, ir_mapped_all(c, op->operands, op->num_operands));
    for (int i = 0; i < op->num_results; i++) ir_map(c, &op->results[i], results[i]);
  } else {
    ir_op placed = *op;
    placed.device = *device_around;
    ir_clone_op(c, &placed);
  }
  *device_around = outer;
}

static bool inline_or_clone(ir_cloner *c, const ir_op *op) {
  clone_inlining(c, op, &((inliner *)c->state)->device);
  return true;
}

static kiln_status copy_inlining(ir_builder *b, void *state, kiln_error *err) {
  (void)err;
  inliner *in = state;
  ir_cloner cloner = {.builder = b, .rewrite = inline_or_clone, .state = in};
  in->copy = ir_clone_function(&cloner, in->source, NULL);
  return KILN_OK;
}

kiln_status cut_inline_calls(cut *c, const ir_function *function, kiln_error *err) {
  inliner in = {function, function, NULL};
  if (function->module->functions.count > 1)
    TRY(ir_build_module(function->module, copy_inlining, &in, &c->module, err));
  else
    c->module = ir_module_retain(function->module);
  c->function = in.copy;
  return KILN_OK;
}
