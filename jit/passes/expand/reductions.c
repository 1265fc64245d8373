/* Reductions, and the type in which any fold accumulates. */
#include "jit/passes/expand/expander.h"

/* The op that the region applies to its two arguments, if it does nothing else. */
static const ir_op *sole_op(const ir_region *region) {
  if (region->num_ops != 1 || region->num_yields != 1) return NULL;
  const ir_op *op = region->ops[0];
  if (op->num_operands != 2 || region->yields[0] != op->results) return NULL;
  bool swapped = op->operands[0] != region->arguments;
  return op->operands[swapped] == &region->arguments[0] &&
                 op->operands[!swapped] == &region->arguments[1]
             ? op
             : NULL;
}

/* Whether each part can be folded alone, in a core type, which lets it go in any order. */
static bool folds_wide(const ir_op *step, int64_t length) {
  if (!step) return false;
  kiln_dtype t = step->results[0].type.dtype;
  bool is_narrow = dtype_is_narrow_float(t), is_long = length > SHORT_FOLD;
  switch (step->code) {
  case OP_ADD: return is_long && (is_narrow || dtype_is_complex(t));
  case OP_MULTIPLY: return is_long && is_narrow;
  case OP_MAXIMUM:
  case OP_MINIMUM: return is_narrow;
  default: return false;
  }
}

/* An init belongs to its combiner: even a kept constant shows whether a window is a scan. */
static node *revealed(graph *g, node *n) {
  if (n->kind == NODE_OPAQUE) return graph_constant(g, n->type, n->data);
  if (n->kind != NODE_VIEW || n->num_operands > 1 || n->operands[0]->kind != NODE_OPAQUE) return n;
  return graph_view(g, revealed(g, n->operands[0]), n->type, n->axes);
}

static kiln_status fold_wide(expander *x, const ir_op *op, opcode code, legal input, legal init,
                             folder *how, legal *out) {
  graph *g = x->graph;
  input = legal_widen(g, legal_convert(g, input, out->dtype));
  legal total = legal_widen(g, legal_convert(g, init, out->dtype));
  kiln_dtype t = dtype_part(total.dtype);
  node *combined = graph_binary(g, code, graph_formal(g, t, 0), graph_formal(g, t, 1));
  for (int p = 0; p < count_parts(total.dtype); p++) {
    fold f = {1, &input.parts[p], (node *[]){total.parts[p]}, &combined};
    TRY(how(x, op, &(combiner){.count = 1, .combined = &combined}, &f, &total.parts[p]));
  }
  *out = legal_convert(g, total, out->dtype);
  return KILN_OK;
}

kiln_status expand_fold(expander *x, const ir_op *op, const legal *in, int64_t length, folder *how,
                        legal *out) {
  graph *g = x->graph;
  legal *inits = COPY_ARRAY(g->arena, legal, in + op->num_results, op->num_results);
  for (int i = 0; i < op->num_results; i++) EACH_PART(inits[i], revealed(g, part));
  const ir_op *step = sole_op(&op->regions[0]);
  if (folds_wide(step, length)) return fold_wide(x, op, step->code, in[0], inits[0], how, out);
  combiner c;
  TRY(expand_combiner(x, &op->regions[0], &c));
  fold f = fold_by(g, &c, in, inits);
  node **results = NEW_ARRAY(g->arena, node *, f.count);
  TRY(how(x, op, &c, &f, results));
  take_parts(out, op->num_results, results);
  return KILN_OK;
}

static kiln_status reduce_dims(expander *x, const ir_op *op, const combiner *c, const fold *f,
                               node **results) {
  int rank = f->inputs[0]->type.rank, kept = 0, folded = rank - op->dims.count;
  int64_t folded_last[MAX_DIMS];
  for (int d = 0; d < rank; d++) folded_last[list_contains(op->dims, d) ? folded++ : kept++] = d;
  for (int i = 0; i < f->count; i++)
    f->inputs[i] = graph_transpose(x->graph, f->inputs[i], folded_last);
  return reduce_by(x, c, NULL, f, op->dims.count, results);
}

kiln_status expand_reduce(expander *x, const ir_op *op, const legal *in, legal *out) {
  int64_t length = in[0].parts[0]->elements / type_elements(op->results[0].type);
  return expand_fold(x, op, in, length, reduce_dims, out);
}
