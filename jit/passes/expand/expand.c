#include "jit/passes/expand/expand.h"

#include <stdlib.h>

enum {
  MAX_EXPANDED_OPS = 1 << 22,
  MAX_COMBINER_OPS = 2048, /* a combiner is one expression, and is walked by recursion */
};

bool list_contains(int_list list, int64_t value) {
  for (int i = 0; i < list.count; i++)
    if (list.items[i] == value) return true;
  return false;
}

static kiln_status expand_function(const expander *caller, const ir_function *function,
                                   node *const *arguments, node **results) {
  expander callee = *caller;
  callee.values = NEW_ARRAY(caller->graph->arena, node *, function->num_values);
  return expand_region(&callee, &function->body, arguments, results);
}

static node *expand_constant(const expander *x, const ir_op *op) {
  kiln_type type = op->results[0].type,
            held = op->constant.is_splat ? scalar_type(type.dtype) : type;
  if (!type_elements(type)) return graph_splat(x->graph, type, 0);
  bool is_opaque = x->graph->keeps_constants && !x->in_combiner;
  node *n = (is_opaque ? graph_opaque : graph_constant)(x->graph, held, op->constant.data);
  return op->constant.is_splat ? graph_broadcast(x->graph, n, type) : n;
}

static node *expand_elementwise(graph *g, const ir_op *op, node *const *in) {
  if (op->code == OP_BITCAST_CONVERT) return expand_bitcast(g, op, in);
  kiln_type type = op->results[0].type;
  node *operands[3] = {0};
  for (int i = 0; i < op->num_operands; i++)
    operands[i] = in[i]->type.rank == type.rank ? in[i] : graph_broadcast(g, in[i], type);
  return graph_map(g, &op->scalar, operands, op->num_operands);
}

static kiln_status expand_op(expander *x, const ir_op *op, node *const *in, node **out) {
  graph *g = x->graph;
  switch (op->code) {
    IR_ELEMENTWISE_OPS(OP_CASE_LABEL) *out = expand_elementwise(g, op, in);
    break;
  case OP_CONSTANT: *out = expand_constant(x, op); break;
  case OP_IOTA: *out = graph_iota(g, op->results[0].type, op->dim); break;
  case OP_BROADCAST_IN_DIM: *out = expand_broadcast(g, op, in); break;
  case OP_RESHAPE: *out = graph_reshape(g, in[0], op->results[0].type); break;
  case OP_TRANSPOSE: *out = graph_transpose(g, in[0], op->dims.items); break;
  case OP_SLICE: *out = expand_slice(g, op, in); break;
  case OP_REVERSE: *out = expand_reverse(g, op, in); break;
  case OP_PAD: *out = expand_pad(g, op, in); break;
  case OP_CONCATENATE:
    *out = graph_concat(g, in, op->num_operands, op->results[0].type, op->dim);
    break;
  case OP_DYNAMIC_SLICE: *out = expand_dynamic_slice(g, op, in); break;
  case OP_DYNAMIC_UPDATE_SLICE: *out = expand_dynamic_update_slice(g, in); break;
  case OP_GATHER: *out = expand_gather(g, op, in); break;
  case OP_DOT_GENERAL: *out = expand_dot(g, op, in); break;
  case OP_CONVOLUTION: *out = expand_convolution(g, op, in); break;
  case OP_TOP_K: expand_top_k(g, op, in, out); break;
  case OP_OPTIMIZATION_BARRIER:
    for (int i = 0; i < op->num_operands; i++) out[i] = in[i];
    break;
  case OP_SCATTER: return expand_scatter(x, op, in, out);
  case OP_REDUCE: return expand_reduce(x, op, in, out);
  case OP_REDUCE_WINDOW: return expand_reduce_window(x, op, in, out);
  case OP_SELECT_AND_SCATTER: return expand_select_and_scatter(x, op, in, out);
  case OP_SORT:
    return expand_sort(x, op, in, out);
    IR_EXTERN_OPS(OP_CASE_LABEL) expand_extern(x, op, in, out);
    break;
  case OP_CALL: return expand_function(x, op->callee, in, out);
  case OP_WHILE: return expand_while(x, op, in, out);
  case OP_IF:
  case OP_CASE: return expand_branch(x, op, in, out);
  }
  return KILN_OK;
}

static kiln_status refuse(const expander *x, const ir_op *op, const char *reason) {
  return FAIL(x->err, KILN_UNSUPPORTED, "line %u, column %u: cannot compile %s: %s",
              op->location.line, op->location.column, op_name(op->code), reason);
}

static bool is_scalar_code(const node *n) {
  return n->elements == 1 && (n->kind == NODE_MAP || n->kind == NODE_FORMAL || keeps_order(n));
}

/* Checks the nodes that `op` made, which are those from `first` on. */
static kiln_status check_nodes(const expander *x, const ir_op *op, size_t first) {
  const graph *g = x->graph;
  if (g->too_large) return refuse(x, op, "it would take more than 2^56 steps");
  for (size_t i = first; x->in_combiner && i < g->nodes.count; i++) {
    const node *n = g->nodes.items[i];
    if (n->results || (n->in_combiner && !is_scalar_code(n)))
      return refuse(x, op, "the region of a reduction, scatter or sort may only work on scalars");
  }
  return KILN_OK;
}

static kiln_status expand_and_bind(expander *x, const ir_op *op) {
  graph *g = x->graph;
  if (!*x->ops_left) return refuse(x, op, "too many ops, with calls inlined");
  --*x->ops_left;
  node **in = NEW_ARRAY(g->arena, node *, op->num_operands + op->num_results);
  node **out = in + op->num_operands;
  for (int i = 0; i < op->num_operands; i++) in[i] = x->values[op->operands[i]->id];
  size_t first = g->nodes.count;
  TRY(expand_op(x, op, in, out));
  for (int i = 0; i < op->num_results; i++) {
    const ir_value *result = &op->results[i];
    x->values[result->id] = type_elements(result->type) ? out[i] : graph_splat(g, result->type, 0);
  }
  return check_nodes(x, op, first);
}

kiln_status expand_region(expander *x, const ir_region *region, node *const *arguments,
                          node **yields) {
  for (int i = 0; i < region->num_arguments; i++) {
    const ir_value *argument = &region->arguments[i];
    x->values[argument->id] =
        arguments[i]->elements ? arguments[i] : graph_splat(x->graph, argument->type, 0);
  }
  for (int i = 0; i < region->num_ops; i++) TRY(expand_and_bind(x, region->ops[i]));
  for (int i = 0; i < region->num_yields; i++) yields[i] = x->values[region->yields[i]->id];
  return KILN_OK;
}

kiln_status expand_combiner(expander *x, const ir_region *region, node **combined) {
  node **formals = NEW_ARRAY(x->graph->arena, node *, region->num_arguments);
  for (int i = 0; i < region->num_arguments; i++)
    formals[i] = graph_formal(x->graph, region->arguments[i].type.dtype, i);
  size_t ops_left = MAX_COMBINER_OPS;
  expander inner = *x;
  inner.in_combiner = true;
  if (!x->in_combiner) inner.ops_left = &ops_left;
  return expand_region(&inner, region, formals, combined);
}

kiln_status expand_fold(expander *x, const ir_region *region, node *const *inputs,
                        node *const *inits, fold *out) {
  graph *g = x->graph;
  int count = region->num_yields;
  *out = (fold){count, NEW_ARRAY(g->arena, node *, count), NEW_ARRAY(g->arena, node *, count),
                NEW_ARRAY(g->arena, node *, count)};
  for (int i = 0; i < count; i++) {
    out->inputs[i] = graph_convert(g, inputs[i], region->arguments[i].type.dtype);
    out->inits[i] = graph_convert(g, inits[i], region->arguments[i].type.dtype);
  }
  return expand_combiner(x, region, out->combined);
}

typedef struct entry_job {
  graph *graph;
  const ir_function *entry;
  extern_list externs;
} entry_job;

static kiln_status expand_whole(void *state, kiln_error *err) {
  entry_job *job = state;
  graph *g = job->graph;
  const ir_function *entry = job->entry;
  index_externs(g->arena, &job->externs);
  const ir_region *body = &entry->body;
  g->num_arguments = body->num_arguments;
  g->arguments = NEW_ARRAY(g->arena, node *, body->num_arguments);
  for (int i = 0; i < body->num_arguments; i++)
    g->arguments[i] =
        graph_add(g, &(node){.kind = NODE_ARGUMENT, .type = body->arguments[i].type, .value = i});
  size_t ops_left = MAX_EXPANDED_OPS;
  node **results = NEW_ARRAY(g->arena, node *, body->num_yields);
  TRY(expand_function(
      &(expander){.graph = g, .ops_left = &ops_left, .externs = &job->externs, .err = err}, entry,
      g->arguments, results));
  graph_leave(g, results, body->num_yields);
  return KILN_OK;
}

kiln_status expand_entry(graph *g, const ir_function *entry, kiln_error *err) {
  entry_job job = {.graph = g, .entry = entry};
  TRY(ir_list_externs(entry, &job.externs.ops, &job.externs.count, err));
  kiln_status status = arena_run(g->arena, expand_whole, &job, err);
  free(job.externs.ops);
  return status;
}
