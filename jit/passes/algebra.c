/* Element-wise nodes and their simplifications. Every rule keeps NaN, infinities and the sign of
 * zero, and returns something no larger than what it was asked for. */
#include <assert.h>
#include <math.h>

#include "base/hash.h"
#include "jit/passes/graph.h"

static scalar lowest(kiln_dtype t) {
  if (dtype_is_float(t)) return scalar_from_double(t, -INFINITY);
  return dtype_is_signed(t) ? UINT64_C(1) << (dtype_bits(t) - 1) : 0;
}

static scalar highest(kiln_dtype t) {
  if (dtype_is_float(t)) return scalar_from_double(t, INFINITY);
  return scalar_from_int(t, -1) ^ lowest(t);
}

bool neutral_element(opcode code, kiln_dtype t, scalar *out) {
  switch (code) {
  /* x + 0.0 is not x: it turns -0.0 into +0.0. */
  case OP_ADD: *out = dtype_is_float(t) ? scalar_from_double(t, -0.0) : 0; return true;
  case OP_MULTIPLY: *out = scalar_from_int(t, 1); return true;
  case OP_MAXIMUM: *out = lowest(t); return true;
  case OP_MINIMUM: *out = highest(t); return true;
  case OP_AND: *out = scalar_from_int(t, -1); return true;
  case OP_OR:
  case OP_XOR: *out = 0; return true;
  default: return false;
  }
}

static bool is_splat(const node *n, scalar value) {
  return n->kind == NODE_SPLAT && (scalar)n->value == value;
}

static node *fold_splats(graph *g, const scalar_op *op, kiln_type type, node *const *operands,
                         int count) {
  scalar values[3];
  for (int i = 0; i < count; i++) {
    if (operands[i]->kind != NODE_SPLAT) return NULL;
    values[i] = (scalar)operands[i]->value;
  }
  return graph_splat(g, type, scalar_apply(op, values));
}

/* Only a power of two has an exact reciprocal. */
static node *divide_by_splat(graph *g, node *a, const node *divisor) {
  kiln_dtype t = a->type.dtype;
  int exponent;
  double value = scalar_to_double(t, (scalar)divisor->value);
  if (fabs(frexp(value, &exponent)) != 0.5 || exponent < -100 || exponent > 100) return NULL;
  return graph_binary(g, OP_MULTIPLY, a, graph_splat(g, a->type, scalar_from_double(t, 1 / value)));
}

static node *simplify_binary(graph *g, opcode code, node *a, node *b) {
  kiln_dtype t = a->type.dtype;
  scalar neutral;
  if (neutral_element(code, t, &neutral))
    return is_splat(b, neutral) ? a : is_splat(a, neutral) ? b : NULL;
  switch (code) {
  case OP_SUBTRACT:
  case OP_SHIFT_LEFT:
  case OP_SHIFT_RIGHT_LOGICAL:
  case OP_SHIFT_RIGHT_ARITHMETIC: return is_splat(b, 0) ? a : NULL;
  case OP_DIVIDE:
    return dtype_is_float(t) && b->kind == NODE_SPLAT ? divide_by_splat(g, a, b) : NULL;
  case OP_POWER:
    if (is_splat(b, scalar_from_int(t, 2))) return graph_binary(g, OP_MULTIPLY, a, a);
    return is_splat(b, scalar_from_int(t, 1)) ? a : NULL;
  default: return NULL;
  }
}

static node *simplify_select(node *predicate, node *on_true, node *on_false) {
  if (predicate->kind == NODE_SPLAT) return predicate->value ? on_true : on_false;
  return on_true == on_false ? on_true : NULL;
}

static node *simplify(graph *g, const scalar_op *op, node *const *operands, int count) {
  node *a = operands[0];
  if (count == 2) return simplify_binary(g, op->code, a, operands[1]);
  if (count == 3)
    return op->code == OP_SELECT ? simplify_select(a, operands[1], operands[2]) : NULL;
  switch (op->code) {
  case OP_SQUARE: return graph_binary(g, OP_MULTIPLY, a, a);
  case OP_CONVERT:
  case OP_BITCAST_CONVERT: return op->operand == op->result ? a : NULL;
  case OP_NEGATE:
  case OP_NOT: return a->kind == NODE_MAP && a->op.code == op->code ? a->operands[0] : NULL;
  default: return NULL;
  }
}

node *graph_map(graph *g, const scalar_op *op, node *const *operands, int count) {
  assert(count > 0 && count <= 3);
  kiln_type type = with_dtype(operands[0]->type, op->result);
  node *simpler = fold_splats(g, op, type, operands, count);
  if (!simpler) simpler = simplify(g, op, operands, count);
  if (simpler) return simpler;
  return graph_intern(g, &(node){.kind = NODE_MAP,
                                 .type = type,
                                 .op = *op,
                                 .num_operands = count,
                                 .operands = (node **)operands});
}

static node *map_to(graph *g, opcode code, kiln_dtype result, node *const *operands, int count) {
  kiln_dtype operand = operands[count - 1]->type.dtype;
  return graph_map(g, &(scalar_op){.code = code, .operand = operand, .result = result}, operands,
                   count);
}

node *graph_unary(graph *g, opcode code, node *a) {
  return map_to(g, code, a->type.dtype, &a, 1);
}

node *graph_binary(graph *g, opcode code, node *a, node *b) {
  return map_to(g, code, a->type.dtype, (node *[]){a, b}, 2);
}

node *graph_compare(graph *g, comparison direction, node *a, node *b) {
  scalar_op op = {
      .code = OP_COMPARE, .operand = a->type.dtype, .result = KILN_BOOL, .direction = direction};
  return graph_map(g, &op, (node *[]){a, b}, 2);
}

node *graph_select(graph *g, node *predicate, node *on_true, node *on_false) {
  return map_to(g, OP_SELECT, on_true->type.dtype, (node *[]){predicate, on_true, on_false}, 3);
}

node *graph_convert(graph *g, node *a, kiln_dtype dtype) {
  return map_to(g, OP_CONVERT, dtype, &a, 1);
}

node *graph_bitcast(graph *g, node *a, kiln_dtype dtype) {
  return map_to(g, OP_BITCAST_CONVERT, dtype, &a, 1);
}

typedef struct image {
  const node *of;
  node *is;
} image;

static bool is_image_of(const void *entry, const void *key) {
  return ((const image *)entry)->of == key;
}

/* Every value in a combiner has one element, so all that is not a map passes its operand on. */
static node *apply(graph *g, node *n, node *const *actuals, table *images) {
  if (!n->in_combiner) return graph_broadcast(g, n, actuals[0]->type);
  if (n->kind == NODE_FORMAL) return actuals[n->value];
  if (n->kind != NODE_MAP) return apply(g, n->operands[0], actuals, images);
  uint64_t hash = hash_mix(0, n->id);
  image *known = table_find(images, hash, is_image_of, n);
  if (known) return known->is;
  node *operands[3] = {0};
  for (int i = 0; i < n->num_operands; i++) operands[i] = apply(g, n->operands[i], actuals, images);
  known = NEW(g->arena, image);
  *known = (image){n, graph_map(g, &n->op, operands, n->num_operands)};
  table_add(g->arena, images, hash, known);
  return known->is;
}

node *graph_apply(graph *g, node *body, node *const *actuals) {
  return apply(g, body, actuals, &(table){0});
}
