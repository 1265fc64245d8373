/* Floats of fewer than 32 bits and integers of fewer than 8, in plain arithmetic. Nothing here
 * relies on subnormals of f32 unless the result is one, so flushing them does no harm. */
#include <math.h>

#include "jit/passes/expand/arithmetic.h"
#include "jit/passes/expand/legal.h"

enum { F32_MANTISSA = 23, F32_BIAS = 127, F32_INFINITY = 0x7f800000, F32_QUIET = 0x400000 };

static int sign_position(const float_format *f) {
  return f->exponent_bits + f->mantissa_bits;
}

static node *decode_scale(graph *g, node *bits, const float_format *f) {
  node *power = at_least(g, shift_left(g, bits, F32_MANTISSA), 1 << (F32_MANTISSA - 1));
  return replace_where(g, gt(g, bits, f->largest), NAN, graph_bitcast(g, power, KILN_F32));
}

static node *decode_magnitude(graph *g, node *bits, const float_format *f) {
  node *placed = shift_left(g, bits, F32_MANTISSA - f->mantissa_bits);
  node *normal = add(g, placed, (F32_BIAS - f->bias) << F32_MANTISSA);
  if (f->specials == SPECIALS_IEEE || f->specials == SPECIALS_NAN_ALL_ONES)
    normal = graph_select(g, gt(g, bits, f->largest), bit_or(g, placed, F32_INFINITY), normal);
  node *subnormal =
      mul(g, graph_convert(g, bits, KILN_F32), ldexp(1, 1 - f->bias - f->mantissa_bits));
  return graph_select(g, lt(g, bits, 1 << f->mantissa_bits), graph_bitcast(g, subnormal, KILN_I32),
                      normal);
}

node *decode_float(graph *g, node *bits, kiln_dtype from) {
  const float_format *f = float_format_of(from);
  if (from == KILN_F16 && g->converts_f16)
    return graph_convert(g, graph_bitcast(g, bits, KILN_F16), KILN_F32);
  bits = graph_convert(g, bits, KILN_I32);
  if (from == KILN_BF16) return graph_bitcast(g, shift_left(g, bits, 16), KILN_F32);
  if (f->is_scale) return decode_scale(g, bits, f);
  node *rest = bit_and(g, bits, float_sign_bit(f) - 1);
  node *sign = shift_left(g, bit_xor(g, bits, rest), 31 - sign_position(f));
  node *number = graph_bitcast(g, bit_or(g, sign, decode_magnitude(g, rest, f)), KILN_F32);
  if (f->specials != SPECIALS_NAN_MINUS_ZERO) return number;
  return replace_where(g, eq(g, bits, f->nan), -NAN, number);
}

/* Folds the 11 bits that an f64 may drop into the next one, so that it still rounds alike. */
static node *with_sticky_bit(graph *g, node *n) {
  node *size = dtype_is_signed(n->type.dtype) ? as_bits(g, magnitude(g, n)) : n;
  node *folded = bit_and(g, bit_or(g, n, add(g, bit_and(g, n, 2047), 2047)), -2048);
  return graph_select(g, lt(g, size, INT64_C(1) << 53), n, folded);
}

/* An f32 or f64 that rounds to `f` as `n` does. */
static node *as_real(graph *g, node *n, const float_format *f) {
  kiln_dtype t = n->type.dtype;
  /* An f32 rounds only integers that are past the range of most formats. */
  bool reaches_far = dtype_bits(t) > 16 && f->exponent_bits > 5;
  if (dtype_is_integer(t) && reaches_far)
    return graph_convert(g, dtype_bits(t) == 64 ? with_sticky_bit(g, n) : n, KILN_F64);
  return graph_convert(g, n, t == KILN_F64 || f->is_scale ? KILN_F64 : KILN_F32);
}

/* Adds what carries into the bits above the lowest `dropped` if they round up, ties to even. */
static node *carry_rounding(graph *g, node *bits, int dropped) {
  node *is_odd = bit_and(g, shift_right(g, bits, dropped), 1);
  return add(g, add(g, bits, (INT64_C(1) << (dropped - 1)) - 1), is_odd);
}

static node *encode_bf16(graph *g, node *x) {
  node *bits = as_bits(g, x);
  bits = graph_select(g, ne(g, x, x), bit_or(g, bits, F32_QUIET), carry_rounding(g, bits, 16));
  return shift_right(g, bits, 16);
}

static node *signed_bits(graph *g, node *x) {
  return graph_bitcast(g, x, x->type.dtype == KILN_F32 ? KILN_I32 : KILN_I64);
}

static node *encode_scale(graph *g, node *x, const float_format *f) {
  const float_format *wide = float_format_of(x->type.dtype);
  node *bits = add(g, signed_bits(g, x), INT64_C(1) << (wide->mantissa_bits - 1));
  bits = at_least(g, sub(g, shift_right(g, bits, wide->mantissa_bits), wide->bias - f->bias), 0);
  return graph_select(g, gt(g, x, 0), at_most(g, bits, f->overflow),
                      graph_integer(g, bits->type, (int64_t)f->nan));
}

static node *encode_magnitude(graph *g, node *x, const float_format *f) {
  const float_format *wide = float_format_of(x->type.dtype);
  int dropped = wide->mantissa_bits - f->mantissa_bits;
  node *normal = shift_right(g, carry_rounding(g, signed_bits(g, x), dropped), dropped);
  normal = at_most(g, sub(g, normal, (wide->bias - f->bias) << f->mantissa_bits), f->overflow);
  /* The last place of this number is worth the least subnormal, so adding it does the rounding. */
  node *rounder = number_like(g, x, ldexp(1, 1 - f->bias + dropped));
  node *subnormal = sub(g, signed_bits(g, add(g, x, rounder)), signed_bits(g, rounder));
  node *bits = graph_select(g, lt(g, x, ldexp(1, 1 - f->bias)), subnormal, normal);
  return replace_where(g, ne(g, x, x), (double)f->nan, bits);
}

static node *encode_signed(graph *g, node *x, const float_format *f) {
  node *bits = encode_magnitude(g, magnitude(g, x), f);
  node *sign = shift_right(g, signed_bits(g, x), dtype_bits(x->type.dtype) - 1);
  node *whole = bit_or(g, shift_left(g, sign, sign_position(f)), bits);
  return f->specials == SPECIALS_NAN_MINUS_ZERO ? replace_where(g, eq(g, bits, 0), 0, whole)
                                                : whole;
}

node *encode_float(graph *g, node *number, kiln_dtype to) {
  const float_format *f = float_format_of(to);
  node *x = as_real(g, number, f);
  if (to == KILN_F16 && x->type.dtype == KILN_F32 && g->converts_f16)
    return as_bits(g, graph_convert(g, x, KILN_F16));
  node *bits = to == KILN_BF16 && x->type.dtype == KILN_F32 ? encode_bf16(g, x)
               : f->is_scale                                ? encode_scale(g, x, f)
                                                            : encode_signed(g, x, f);
  return graph_convert(g, bits, holder_of(to));
}

static bool is_narrow_ieee(kiln_dtype t) {
  return dtype_is_narrow_float(t) && float_format_of(t)->specials == SPECIALS_IEEE;
}

/* Only in IEEE's layout do NaNs differ, and decoding may not keep them apart. */
node *total_order_of(graph *g, legal v) {
  if (!is_narrow_ieee(v.dtype)) return legal_widen(g, v).parts[0];
  node *bits = graph_convert(g, v.parts[0], KILN_U32);
  return graph_bitcast(g, shift_left(g, bits, 31 - sign_position(float_format_of(v.dtype))),
                       KILN_F32);
}

/* This works on the bits as they are, so a subnormal is rounded at a fixed place. */
static node *reduce_precision(graph *g, const scalar_op *op, node *held) {
  const float_format *f = float_format_of(op->operand);
  node *bits = graph_convert(g, held, KILN_I32), *sign = bit_and(g, bits, float_sign_bit(f));
  node *rest = bit_xor(g, bits, sign);
  int dropped = f->mantissa_bits - op->mantissa_bits;
  if (dropped > 0) rest = bit_and(g, carry_rounding(g, rest, dropped), -(1 << dropped));
  if (op->exponent_bits < f->exponent_bits) {
    int bias = (1 << (op->exponent_bits - 1)) - 1;
    node *exponent = sub(g, shift_right(g, rest, f->mantissa_bits), f->bias);
    rest = replace_where(g, gt(g, exponent, bias), (double)f->overflow, rest);
    rest = replace_where(g, le(g, exponent, -bias), 0, rest);
  }
  node *number = decode_float(g, held, op->operand);
  node *nan = op->mantissa_bits ? bits : number_like(g, bits, (double)f->overflow);
  bits = graph_select(g, ne(g, number, number), nan, bit_or(g, sign, rest));
  return graph_convert(g, bits, held->type.dtype);
}

legal map_narrow_floats(graph *g, const scalar_op *op, const legal *operands) {
  if (op->code == OP_REDUCE_PRECISION && is_narrow_ieee(op->operand))
    return (legal){op->result, {reduce_precision(g, op, operands[0].parts[0])}};
  scalar_op wide = *op;
  /* In f32, a fused product would be rounded twice, and a product of scales could vanish. */
  wide.operand = op->code == OP_FMA || float_format_of(op->operand)->is_scale ? KILN_F64 : KILN_F32;
  if (op->result != KILN_BOOL) wide.result = wide.operand;
  node *numbers[3];
  for (int i = 0; i < op_arity(op->code); i++)
    numbers[i] = op->total_order ? total_order_of(g, operands[i])
                                 : legal_convert(g, operands[i], wide.operand).parts[0];
  return legal_convert(g, legal_of(graph_map(g, &wide, numbers, op_arity(op->code))), op->result);
}

node *extend_low_bits(graph *g, node *byte, int width, bool is_signed) {
  node *low = bit_and(g, byte, (1 << width) - 1);
  int sign = is_signed << (width - 1);
  return sub(g, bit_xor(g, low, sign), sign);
}

static bool stays_in_range(opcode code) {
  return code == OP_AND || code == OP_OR || code == OP_XOR || code == OP_MAXIMUM ||
         code == OP_MINIMUM || code == OP_CLAMP || code == OP_COMPARE;
}

legal map_narrow_integers(graph *g, const scalar_op *op, const legal *operands) {
  opcode code = op->code;
  int width = dtype_bits(op->operand);
  node *bytes[3] = {operands[0].parts[0]};
  for (int i = 1; i < op_arity(code); i++) bytes[i] = operands[i].parts[0];
  bool sees_high_bits = code == OP_SHIFT_RIGHT_ARITHMETIC || code == OP_SHIFT_RIGHT_LOGICAL ||
                        code == OP_POPCNT || code == OP_COUNT_LEADING_ZEROS;
  if (sees_high_bits)
    bytes[0] = extend_low_bits(g, bytes[0], width, code == OP_SHIFT_RIGHT_ARITHMETIC);
  scalar_op wide = *op;
  wide.operand = holder_of(op->operand);
  wide.result = holder_of(op->result);
  node *result = graph_map(g, &wide, bytes, op_arity(code));
  if (code == OP_COUNT_LEADING_ZEROS) result = sub(g, result, 8 - width);
  if (!stays_in_range(code))
    result = extend_low_bits(g, result, width, dtype_is_signed(op->result));
  return (legal){op->result, {result}};
}
