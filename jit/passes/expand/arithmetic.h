/* Shorthand for formulas on nodes. A second operand may be a number, which takes the first one's
 * type and shape. */
#pragma once

#include "jit/passes/graph.h"

static inline node *number_like(graph *g, const node *like, double value) {
  return graph_splat(g, like->type, scalar_from_double(like->type.dtype, value));
}

static inline node *binary_with_real(graph *g, opcode code, node *a, double b) {
  return graph_binary(g, code, a, number_like(g, a, b));
}

static inline node *binary_with_integer(graph *g, opcode code, node *a, int64_t b) {
  return graph_binary(g, code, a, graph_integer(g, a->type, b));
}

static inline node *compare_with_real(graph *g, comparison direction, node *a, double b) {
  return graph_compare(g, direction, a, number_like(g, a, b));
}

static inline node *compare_with_integer(graph *g, comparison direction, node *a, int64_t b) {
  return graph_compare(g, direction, a, graph_integer(g, a->type, b));
}

#define BY_OPERAND(kind, b)                                                                        \
  _Generic(b, node *: graph_##kind, double: kind##_with_real, default: kind##_with_integer)

#define add(g, a, b) BY_OPERAND(binary, b)(g, OP_ADD, a, b)
#define sub(g, a, b) BY_OPERAND(binary, b)(g, OP_SUBTRACT, a, b)
#define mul(g, a, b) BY_OPERAND(binary, b)(g, OP_MULTIPLY, a, b)
#define quotient(g, a, b) BY_OPERAND(binary, b)(g, OP_DIVIDE, a, b)
#define at_least(g, a, b) BY_OPERAND(binary, b)(g, OP_MAXIMUM, a, b)
#define at_most(g, a, b) BY_OPERAND(binary, b)(g, OP_MINIMUM, a, b)
#define bit_and(g, a, b) BY_OPERAND(binary, b)(g, OP_AND, a, b)
#define bit_or(g, a, b) BY_OPERAND(binary, b)(g, OP_OR, a, b)
#define bit_xor(g, a, b) BY_OPERAND(binary, b)(g, OP_XOR, a, b)
#define shift_left(g, a, b) BY_OPERAND(binary, b)(g, OP_SHIFT_LEFT, a, b)
#define shift_right(g, a, b) BY_OPERAND(binary, b)(g, OP_SHIFT_RIGHT_LOGICAL, a, b)
#define shift_right_signed(g, a, b) BY_OPERAND(binary, b)(g, OP_SHIFT_RIGHT_ARITHMETIC, a, b)

#define eq(g, a, b) BY_OPERAND(compare, b)(g, CMP_EQ, a, b)
#define ne(g, a, b) BY_OPERAND(compare, b)(g, CMP_NE, a, b)
#define lt(g, a, b) BY_OPERAND(compare, b)(g, CMP_LT, a, b)
#define le(g, a, b) BY_OPERAND(compare, b)(g, CMP_LE, a, b)
#define gt(g, a, b) BY_OPERAND(compare, b)(g, CMP_GT, a, b)
#define ge(g, a, b) BY_OPERAND(compare, b)(g, CMP_GE, a, b)

static inline node *negative(graph *g, node *a) {
  return graph_unary(g, OP_NEGATE, a);
}

static inline node *magnitude(graph *g, node *a) {
  return graph_unary(g, OP_ABS, a);
}

/* `value` where `condition` holds, and `a` elsewhere. */
static inline node *replace_where(graph *g, node *condition, double value, node *a) {
  return graph_select(g, condition, number_like(g, a, value), a);
}

static inline node *as_bits(graph *g, node *a) {
  return graph_bitcast(g, a, dtype_unsigned(kiln_dtype_size(a->type.dtype)));
}

/* A product that is never contracted with a sum. */
static inline node *rounded_product(graph *g, node *a, node *b) {
  return graph_bitcast(g, as_bits(g, mul(g, a, b)), a->type.dtype);
}

static inline node *with_sign_of(graph *g, node *a, node *sign) {
  int top = dtype_bits(a->type.dtype) - 1;
  node *bit = shift_left(g, shift_right(g, as_bits(g, sign), top), top);
  return graph_bitcast(g, bit_or(g, as_bits(g, magnitude(g, a)), bit), a->type.dtype);
}

/* A shape for a view or a reshape, which take their element type from their source. */
#define SIZES(...)                                                                                 \
  ((kiln_type){.rank = sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t),                         \
               .dims = (int64_t[]){__VA_ARGS__}})
