/* Chooses the rule for a special function, and the type that it works in. */
#include <math.h>

#include "jit/decompose/rules.h"

static term is_infinite(term x) {
  return eq(unary(ABS, x), INFINITY);
}

static term is_lowest(term x) {
  return eq(x, -INFINITY);
}

static term is_highest(term x) {
  return eq(x, INFINITY);
}

typedef struct function_rule {
  term (*real)(term);
  term (*complex)(term);
} function_rule;

static const function_rule functions[] = {
    [OP_ACOS] = {real_acos, complex_acos},
    [OP_ACOSH] = {real_acosh, complex_acosh},
    [OP_ASIN] = {real_asin, complex_asin},
    [OP_ASINH] = {real_asinh, complex_asinh},
    [OP_ASIN_ACOS_KERNEL] = {NULL, complex_asin_kernel},
    [OP_ATAN] = {real_atan, complex_atan},
    [OP_ATANH] = {real_atanh, complex_atanh},
    [OP_BESSEL_I1E] = {special_bessel_i1e, NULL},
    [OP_CONJ] = {term_unchanged, complex_conj},
    [OP_COSH] = {real_cosh, complex_cosh},
    [OP_DIGAMMA] = {special_digamma, NULL},
    [OP_EXP2] = {real_exp2, complex_exp2},
    [OP_IS_INF] = {is_infinite, NULL},
    [OP_IS_NEG_INF] = {is_lowest, NULL},
    [OP_IS_POS_INF] = {is_highest, NULL},
    [OP_LGAMMA] = {special_lgamma, NULL},
    [OP_LOG2] = {real_log2, complex_log2},
    [OP_SINH] = {real_sinh, complex_sinh},
};

/* The formulas for complex numbers are long, so a c64 takes them in c128 and rounds once. */
static term apply_function(opcode code, term x) {
  const function_rule *rule = &functions[code];
  term (*function)(term) = dtype_is_complex(dtype_of(x)) ? rule->complex : rule->real;
  if (!function)
    ir_build_fail(x.builder, KILN_UNSUPPORTED, "%s does not support %s", op_name(code),
                  kiln_dtype_name(dtype_of(x)));
  if (dtype_of(x) != KILN_C64 || code == OP_CONJ) return function(term_widen(x));
  return term_convert(function(term_convert(x, KILN_C128)), KILN_C64);
}

static term apply(const ir_op *op, const term *x) {
  opcode code = op_after_broadcast(op->code);
  switch (code) {
  case OP_MULHI: return bits_mulhi(x[0], x[1]);
  case OP_NEXT_AFTER: return bits_next_after(x[0], x[1]);
  case OP_POLYGAMMA: return special_polygamma(term_widen(x[0]), term_widen(x[1]));
  case OP_ZETA: return special_zeta(term_widen(x[0]), term_widen(x[1]));
  default: break;
  }
  if (op_class_of(code) == CLASS_DECOMPOSED) return apply_function(code, x[0]);
  return term_emit(x->builder, (ir_op){.code = code,
                                       .num_operands = op->num_operands,
                                       .operands = values_of_terms(x->builder, x, op->num_operands),
                                       .scalar.direction = op->scalar.direction,
                                       .compare_type = op->compare_type});
}

/* Unless the op says otherwise, the last dimensions are matched. */
static term in_result_shape(const ir_op *op, term x) {
  kiln_type shape = op->results[0].type;
  if (type_same_shape(type_of(x), shape)) return x;
  int rank = type_of(x).rank;
  int_list last = {dims_except(x.builder, shape.rank, -1).items + shape.rank - rank, rank};
  bool is_placed = rank < shape.rank && rank == op->broadcast_dims.count;
  return term_broadcast(x, shape, is_placed ? op->broadcast_dims : last);
}

void decompose_elementwise(ir_cloner *c, const ir_op *op, const term *in, term *out) {
  (void)c;
  term x[3] = {in_result_shape(op, in[0])};
  for (int i = 1; i < op->num_operands; i++) x[i] = in_result_shape(op, in[i]);
  *out = apply(op, x);
}
