#include "jit/passes/expand/expand.h"

#include <stdlib.h>

#include "jit/passes/expand/expander.h"

enum { MAX_EXPANDED_OPS = 1 << 22 };

bool list_contains(int_list list, int64_t value) {
  for (int i = 0; i < list.count; i++)
    if (list.items[i] == value) return true;
  return false;
}

static kiln_status refuse(const expander *x, const ir_op *op, const char *reason) {
  return FAIL(x->err, KILN_UNSUPPORTED, "line %u, column %u: cannot compile %s: %s",
              op->location.line, op->location.column, op_name(op->code), reason);
}

static legal spread(graph *g, legal v, kiln_type type) {
  EACH_PART(v, graph_broadcast(g, part, type));
  return v;
}

static legal expand_constant(const expander *x, const ir_op *op) {
  graph *g = x->graph;
  kiln_type type = op->results[0].type;
  kiln_type held = memory_type(g, op->constant.is_splat ? scalar_type(type.dtype) : type);
  bool is_opaque = g->keeps_constants && !x->in_combiner;
  node *memory = (is_opaque ? graph_opaque : graph_constant)(g, held, op->constant.data);
  legal constant = legal_from_memory(g, memory, type.dtype);
  return op->constant.is_splat ? spread(g, constant, type) : constant;
}

static legal expand_iota(graph *g, const ir_op *op) {
  kiln_type type = op->results[0].type;
  kiln_dtype counter = type.dims[op->dim] <= INT32_MAX ? KILN_I32 : KILN_I64;
  if (holder_of(type.dtype) == type.dtype) counter = type.dtype;
  return legal_convert(g, legal_of(graph_iota(g, with_dtype(type, counter), op->dim)), type.dtype);
}

static legal expand_elementwise(graph *g, const ir_op *op, const legal *in) {
  kiln_type type = op->results[0].type;
  if (op->code == OP_BITCAST_CONVERT) return legal_bitcast(g, in[0], type);
  legal operands[3] = {0};
  for (int i = 0; i < op->num_operands; i++)
    operands[i] = legal_type(in[i]).rank == type.rank ? in[i] : spread(g, in[i], type);
  return legal_map(g, &op->scalar, operands);
}

/* Moving elements treats every part alike. Indices have one part, which serves for all. */
static void move(graph *g, const ir_op *op, node *(*how)(graph *, const ir_op *, node *const *),
                 const legal *in, legal *out) {
  node **parts = NEW_ARRAY(g->arena, node *, op->num_operands);
  for (int p = 0; p < count_parts(out->dtype); p++) {
    for (int i = 0; i < op->num_operands; i++) parts[i] = in[i].parts[p % count_parts(in[i].dtype)];
    out->parts[p] = how(g, op, parts);
  }
}

static kiln_status expand_function(const expander *caller, const ir_function *function,
                                   node *const *arguments, node **results) {
  expander callee = *caller;
  callee.values = NEW_ARRAY(caller->graph->arena, legal, function->num_values);
  return expand_region(&callee, &function->body, arguments, results);
}

static kiln_status expand_call(expander *x, const ir_op *op, const legal *in, legal *out) {
  node **results = NEW_ARRAY(x->graph->arena, node *, count_yielded_parts(&op->callee->body));
  TRY(expand_function(x, op->callee, list_parts(x->graph, in, op->num_operands).items, results));
  take_parts(out, op->num_results, results);
  return KILN_OK;
}

static kiln_status expand_map(expander *x, const ir_op *op, const legal *in, legal *out) {
  combiner c;
  TRY(expand_combiner(x, &op->regions[0], &c));
  return apply_combiner(x, &c, list_parts(x->graph, in, op->num_operands).items, out->parts);
}

static kiln_status expand_op(expander *x, const ir_op *op, const legal *in, legal *out) {
  graph *g = x->graph;
  switch (op->code) {
    IR_ELEMENTWISE_OPS(OP_CASE_LABEL) *out = expand_elementwise(g, op, in);
    break;
  case OP_CONSTANT: *out = expand_constant(x, op); break;
  case OP_IOTA: *out = expand_iota(g, op); break;
  case OP_GET_DIMENSION_SIZE:
    *out = legal_of(graph_integer(g, op->results[0].type, legal_type(in[0]).dims[op->dim]));
    break;
  case OP_BROADCAST_IN_DIM: move(g, op, expand_broadcast, in, out); break;
  case OP_CONCATENATE: move(g, op, expand_concatenate, in, out); break;
  case OP_DYNAMIC_SLICE: move(g, op, expand_dynamic_slice, in, out); break;
  case OP_DYNAMIC_UPDATE_SLICE: move(g, op, expand_dynamic_update_slice, in, out); break;
  case OP_GATHER: move(g, op, expand_gather, in, out); break;
  case OP_PAD: move(g, op, expand_pad, in, out); break;
  case OP_RESHAPE: move(g, op, expand_reshape, in, out); break;
  case OP_REVERSE: move(g, op, expand_reverse, in, out); break;
  case OP_SLICE: move(g, op, expand_slice, in, out); break;
  case OP_TRANSPOSE: move(g, op, expand_transpose, in, out); break;
  case OP_DOT_GENERAL: *out = expand_dot(x, op, in); break;
  case OP_CONVOLUTION: *out = expand_convolution(g, op, in); break;
  case OP_FFT: *out = expand_fft(g, op, in); break;
  case OP_CHOLESKY: *out = expand_cholesky(g, op, in); break;
  case OP_TRIANGULAR_SOLVE: *out = expand_triangular_solve(g, op, in); break;
  case OP_RNG: *out = expand_rng(x, op, in); break;
  case OP_RNG_BIT_GENERATOR: expand_rng_bit_generator(g, op, in, out); break;
  case OP_TOP_K: expand_top_k(g, op, in, out); break;
  case OP_OPTIMIZATION_BARRIER:
    for (int i = 0; i < op->num_operands; i++) out[i] = in[i];
    break;
    IR_EXTERN_OPS(OP_CASE_LABEL) expand_extern(x, op, in, out);
    break;
  case OP_MAP: return expand_map(x, op, in, out);
  case OP_SCATTER: return expand_scatter(x, op, in, out);
  case OP_REDUCE: return expand_reduce(x, op, in, out);
  case OP_REDUCE_WINDOW: return expand_reduce_window(x, op, in, out);
  case OP_SELECT_AND_SCATTER: return expand_select_and_scatter(x, op, in, out);
  case OP_SORT: return expand_sort(x, op, in, out);
  case OP_CALL: return expand_call(x, op, in, out);
  case OP_WHILE: return expand_while(x, op, in, out);
  case OP_IF:
  case OP_CASE:
    return expand_branch(x, op, in, out);
    IR_TRANSIENT_OPS(OP_CASE_LABEL)
    return refuse(x, op, "shapes must be refined and such ops decomposed first");
  }
  return KILN_OK;
}

/* Whether the op need not run at all. Control flow must, since a loop may not end. */
static bool is_idle(const ir_op *op) {
  for (int i = 0; i < op->num_results; i++)
    if (type_elements(op->results[i].type)) return false;
  if (op_class_of(op->code) == CLASS_EXTERN) return !op->has_effects;
  return op->code != OP_WHILE && op->code != OP_IF && op->code != OP_CASE && op->code != OP_CALL;
}

static void bind(expander *x, const ir_value *name, legal v) {
  x->values[name->id] = type_elements(name->type) ? v : legal_zeros(x->graph, name->type);
}

static kiln_status expand_and_bind(expander *x, const ir_op *op) {
  graph *g = x->graph;
  if (!*x->ops_left || g->nodes.count > 4 * (size_t)MAX_EXPANDED_OPS)
    return refuse(x, op, "too many ops, with calls inlined");
  --*x->ops_left;
  legal *in = NEW_ARRAY(g->arena, legal, op->num_operands + op->num_results);
  legal *out = in + op->num_operands;
  for (int i = 0; i < op->num_operands; i++) in[i] = x->values[op->operands[i]->id];
  for (int i = 0; i < op->num_results; i++) out[i].dtype = op->results[i].type.dtype;
  if (!is_idle(op)) TRY(expand_op(x, op, in, out));
  for (int i = 0; i < op->num_results; i++) bind(x, &op->results[i], out[i]);
  return g->too_large ? refuse(x, op, "it would take more than 2^56 steps") : KILN_OK;
}

int count_yielded_parts(const ir_region *region) {
  int count = 0;
  for (int i = 0; i < region->num_yields; i++) count += count_parts(region->yields[i]->type.dtype);
  return count;
}

kiln_status expand_region(expander *x, const ir_region *region, node *const *arguments,
                          node **yields) {
  for (int i = 0; i < region->num_arguments; i++) {
    legal argument = {.dtype = region->arguments[i].type.dtype};
    take_parts(&argument, 1, arguments);
    arguments += count_parts(argument.dtype);
    bind(x, &region->arguments[i], argument);
  }
  for (int i = 0; i < region->num_ops; i++) {
    x->next_op = i + 1 < region->num_ops ? region->ops[i + 1] : NULL;
    TRY(expand_and_bind(x, region->ops[i]));
  }
  for (int i = 0; i < region->num_yields; i++) {
    legal yield = x->values[region->yields[i]->id];
    for (int p = 0; p < count_parts(yield.dtype); p++) *yields++ = yield.parts[p];
  }
  return KILN_OK;
}

static part_list expand_arguments(graph *g, const ir_region *body) {
  g->num_arguments = body->num_arguments;
  g->arguments = NEW_ARRAY(g->arena, node *, body->num_arguments);
  legal *arguments = NEW_ARRAY(g->arena, legal, body->num_arguments);
  for (int i = 0; i < body->num_arguments; i++) {
    kiln_type type = body->arguments[i].type;
    g->arguments[i] =
        graph_add(g, &(node){.kind = NODE_ARGUMENT, .type = memory_type(g, type), .value = i});
    arguments[i] = legal_from_memory(g, g->arguments[i], type.dtype);
  }
  return list_parts(g, arguments, body->num_arguments);
}

typedef struct entry_job {
  graph *graph;
  const ir_function *entry;
  extern_list externs;
} entry_job;

static kiln_status expand_whole(void *state, kiln_error *err) {
  entry_job *job = state;
  graph *g = job->graph;
  const ir_region *body = &job->entry->body;
  index_externs(g->arena, &job->externs);
  size_t ops_left = MAX_EXPANDED_OPS;
  expander x = {.graph = g,
                .values = NEW_ARRAY(g->arena, legal, job->entry->num_values),
                .ops_left = &ops_left,
                .externs = &job->externs,
                .trip = graph_splat(g, scalar_type(KILN_U64), 0),
                .err = err};
  node **results = NEW_ARRAY(g->arena, node *, count_yielded_parts(body));
  TRY(expand_region(&x, body, expand_arguments(g, body).items, results));
  for (int i = 0; i < body->num_yields; i++)
    results[i] = legal_to_memory(g, x.values[body->yields[i]->id]);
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
