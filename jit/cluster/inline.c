/* Replaces calls by their bodies. Ops that name no device take that of the call. */
#include <stdlib.h>

#include "base/numbers.h"
#include "jit/cluster/cutter.h"
#include "jit/ir/builder.h"

/* Inlining can double a program at each level. Past this, calls are cut as single ops. */
enum { MOST_OPS_TO_ADD = 1 << 21 };

/* The ops that inlining adds to `region`, up to the limit. `sizes` remembers those of functions. */
static int64_t inlined_ops(const ir_region *region, bool counts_own, int64_t *sizes) {
  int64_t count = counts_own ? region->num_ops : 0;
  for (int i = 0; i < region->num_ops; i++) {
    const ir_op *op = region->ops[i];
    for (int r = 0; r < op->num_regions; r++)
      count += inlined_ops(&op->regions[r], counts_own, sizes);
    if (op->code != OP_CALL) continue;
    int64_t *size = &sizes[op->callee->index];
    if (!*size) *size = 1 + inlined_ops(&op->callee->body, true, sizes);
    count += *size;
  }
  return min64(count, MOST_OPS_TO_ADD);
}

typedef struct inliner {
  const ir_function *source, *copy;
  const char *device; /* of the innermost op around that has one */
} inliner;

static bool inline_or_clone(ir_cloner *c, const ir_op *op) {
  inliner *in = c->state;
  const char *outer = in->device;
  if (op->device && *op->device) in->device = op->device;
  if (op->code == OP_CALL) {
    ir_value **results =
        ir_inline_region(c, &op->callee->body, ir_mapped_all(c, op->operands, op->num_operands));
    for (int i = 0; i < op->num_results; i++) ir_map(c, &op->results[i], results[i]);
  } else {
    ir_op placed = *op;
    placed.device = in->device;
    ir_clone_op(c, &placed);
  }
  in->device = outer;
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
  int64_t *sizes = calloc(function->module->functions.count, sizeof *sizes);
  if (!sizes) return FAIL_NO_MEMORY(err);
  int64_t added = inlined_ops(&function->body, false, sizes);
  free(sizes);
  inliner in = {function, function, NULL};
  if (added && added < MOST_OPS_TO_ADD)
    TRY(ir_build_module(function->module, copy_inlining, &in, &c->module, err));
  else
    c->module = ir_module_retain(function->module);
  c->function = in.copy;
  return KILN_OK;
}
