#include "jit/cluster/cutter.h"
#include "jit/ir/builder.h"

typedef struct extraction {
  const cut *cut;
  const piece *piece;
  ir_function *function;
} extraction;

/* Without their devices, like pieces on different devices share their code. */
static bool clone_unplaced(ir_cloner *cloner, const ir_op *op) {
  ir_op unplaced = *op;
  unplaced.device = NULL;
  ir_clone_op(cloner, &unplaced);
  return true;
}

static void clone_with_constants(ir_cloner *cloner, const cut *c, const cut_op *node) {
  for (size_t u = 0; u < node->uses.count; u++) {
    const ir_op *constant = cut_value_of(c, node->uses.items[u])->constant;
    if (constant && !ir_mapped(cloner, constant->results)) clone_unplaced(cloner, constant);
  }
  clone_unplaced(cloner, node->op);
}

static kiln_status build_piece(ir_builder *b, void *state, kiln_error *err) {
  (void)err;
  extraction *x = state;
  const piece *p = x->piece;
  ir_cloner cloner = {.builder = b, .rewrite = clone_unplaced};
  ir_begin_function(b, "cluster", true);
  for (size_t i = 0; i < p->inputs.count; i++)
    ir_map(&cloner, p->inputs.items[i], ir_add_argument(b, p->inputs.items[i]->type, NULL));
  for (size_t i = 0; i < p->ops.count; i++) clone_with_constants(&cloner, x->cut, p->ops.items[i]);
  int count = (int)p->outputs.count;
  x->function =
      ir_end_function(b, ir_mapped_all(&cloner, (ir_value *const *)p->outputs.items, count), count);
  for (size_t i = 0; p->heirs && i < p->inputs.count; i++) x->function->aliases[i] = p->heirs[i];
  return KILN_OK;
}

kiln_status cut_extract(const cut *c, const piece *p, ir_module **module, const ir_function **entry,
                        kiln_error *err) {
  extraction x = {c, p, NULL};
  TRY(ir_build_module(c->module, build_piece, &x, module, err));
  *entry = x.function;
  return KILN_OK;
}
