#include "jit/codegen/elementwise.h"

#include <assert.h>

#include "jit/codegen/maths/flow.h"
#include "jit/codegen/maths/maths.h"
#include "jit/llvm/targets.h"

LLVMTypeRef value_type(llvm_unit *unit, kiln_dtype dtype, int lanes) {
  LLVMTypeRef element = dtype == KILN_F32 ? LLVMFloatTypeInContext(unit->context)
                        : dtype == KILN_F64
                            ? LLVMDoubleTypeInContext(unit->context)
                            : LLVMIntTypeInContext(unit->context, dtype_bits(dtype));
  return lanes_type(element, lanes);
}

LLVMValueRef value_constant(llvm_unit *unit, kiln_dtype dtype, int lanes, scalar value) {
  LLVMValueRef bits =
      LLVMConstInt(LLVMIntTypeInContext(unit->context, dtype_bits(dtype)), value, false);
  return lanes_constant(LLVMConstBitCast(bits, value_type(unit, dtype, 1)), lanes);
}

LLVMValueRef emit_multiply_add(llvm_unit *unit, LLVMValueRef a, LLVMValueRef b, LLVMValueRef c) {
  return mad(num_of(unit, a), num_of(unit, b), num_of(unit, c)).value;
}

/* Whether every lane holds one known element, and which. */
static bool is_known(num x, scalar *out) {
  if (!uniform_constant(x)) return false;
  *out = LLVMConstIntGetZExtValue(uniform_constant(as_bits(x)));
  return true;
}

/* Comparisons. */

/* An integer that sorts as the float does in IEEE 754's total order. */
static num total_order_key(num x) {
  num bits = as_bits(x);
  return bit_xor(bits, shift_right(shift_right_signed(bits, width_of(x) - 1), 1));
}

static num compare(const scalar_op *op, num a, num b) {
  static const struct {
    LLVMIntPredicate on_signed, on_unsigned;
    LLVMRealPredicate on_reals;
  } predicates[] = {[CMP_EQ] = {LLVMIntEQ, LLVMIntEQ, LLVMRealOEQ},
                    [CMP_NE] = {LLVMIntNE, LLVMIntNE, LLVMRealUNE},
                    [CMP_LT] = {LLVMIntSLT, LLVMIntULT, LLVMRealOLT},
                    [CMP_LE] = {LLVMIntSLE, LLVMIntULE, LLVMRealOLE},
                    [CMP_GT] = {LLVMIntSGT, LLVMIntUGT, LLVMRealOGT},
                    [CMP_GE] = {LLVMIntSGE, LLVMIntUGE, LLVMRealOGE}};
  bool is_signed = is_real(a) || dtype_is_signed(op->operand);
  if (is_real(a) && op->total_order) {
    a = total_order_key(a);
    b = total_order_key(b);
  }
  return num_compare(is_signed ? predicates[op->direction].on_signed
                               : predicates[op->direction].on_unsigned,
                     predicates[op->direction].on_reals, a, b);
}

typedef enum extreme { LEAST, GREATEST } extreme;

/* A tie matters only between zeros, where one of them must win. */
static num extreme_with_constant(extreme which, num x, num bound, double value) {
  if (isnan(value)) return bound;
  if (value == 0 && which == (signbit(value) ? LEAST : GREATEST))
    return choose(which == GREATEST ? le(x, bound) : ge(x, bound), bound, x);
  return which == GREATEST ? at_least(x, bound) : at_most(x, bound);
}

/* x86 gives a fixed operand on a tie or a NaN, so both orders are taken side by side. Joining their
 * bits then settles the sign of a zero, and `or` also keeps a NaN. */
static num extreme_of_reals(extreme which, kiln_dtype dtype, num a, num b) {
  if (!target_is_x86(a.unit->target))
    return intrinsic(which == GREATEST ? "llvm.maximum" : "llvm.minimum", a, b);
  scalar known = 0;
  if (is_known(b, &known))
    return extreme_with_constant(which, a, b, scalar_to_double(dtype, known));
  if (is_known(a, &known))
    return extreme_with_constant(which, b, a, scalar_to_double(dtype, known));
  if (which == LEAST) return as_real(bit_or(as_bits(at_most(a, b)), as_bits(at_most(b, a))));
  num greatest = as_real(bit_and(as_bits(at_least(a, b)), as_bits(at_least(b, a))));
  return choose(num_compare(LLVMIntNE, LLVMRealUNO, a, b), NAN, greatest);
}

static num extreme_of(extreme which, kiln_dtype dtype, num a, num b) {
  if (dtype_is_float(dtype)) return extreme_of_reals(which, dtype, a, b);
  if (dtype == KILN_BOOL) return which == GREATEST ? bit_or(a, b) : bit_and(a, b);
  if (dtype_is_signed(dtype)) return intrinsic(which == GREATEST ? "llvm.smax" : "llvm.smin", a, b);
  return intrinsic(which == GREATEST ? "llvm.umax" : "llvm.umin", a, b);
}

static num sign(num x) {
  if (is_real(x)) return choose(gt(magnitude(x), 0), with_sign_of(like(x, 1), x), x);
  return at_most(at_least(x, -1), 1);
}

/* Conversions. */

/* Folds the 11 bits that an f64 may drop into the next one, so that an f32 still rounds alike. */
static num round_to_odd(num x, bool is_signed) {
  num fits = lt_unsigned(is_signed ? magnitude(x) : x, INT64_C(1) << 53);
  return choose(fits, x, bit_and(bit_or(x, add(bit_and(x, 2047), 2047)), -2048));
}

static num integer_to_real(num x, bool is_signed, kiln_dtype to) {
  /* LLVM 19 takes these through f64 on AArch64, and so rounds twice. */
  if (width_of(x) == 64 && to == KILN_F32 && lanes_of(x) > 1 && !target_is_x86(x.unit->target))
    x = round_to_odd(x, is_signed);
  return cast_to(is_signed ? LLVMSIToFP : LLVMUIToFP, x, value_type(x.unit, to, 1));
}

/* On x86, LLVM takes its saturating conversions one lane at a time. */
static num saturate_to_integer(num x, kiln_dtype to) {
  bool is_signed = dtype_is_signed(to);
  if (!target_is_x86(x.unit->target)) {
    LLVMTypeRef types[] = {value_type(x.unit, to, lanes_of(x)), LLVMTypeOf(x.value)};
    const char *name = is_signed ? "llvm.fptosi.sat" : "llvm.fptoui.sat";
    return num_of(x.unit, unit_call_intrinsic(x.unit, name, types, 2, &x.value, 1));
  }
  int bits = dtype_bits(to);
  double limit = ldexp(1, bits - is_signed);
  num raised = is_signed ? choose(eq(x, x), at_least(x, -limit), 0) : choose(gt(x, 0), x, 0);
  LLVMOpcode truncation = is_signed || bits < 32 ? LLVMFPToSI : LLVMFPToUI;
  LLVMTypeRef wide = value_type(x.unit, bits == 64 ? KILN_I64 : KILN_I32, 1);
  if (bits <= fraction_bits(x))
    return resize_signed(cast_to(truncation, at_most(raised, limit - 1), wide), bits);
  return choose(ge(x, limit), UINT64_MAX >> (64 - bits + is_signed),
                cast_to(truncation, raised, wide));
}

/* An f16 is held as its bits, and converts only to and from f32. */
static num convert_half(num x, kiln_dtype to) {
  LLVMTypeRef half = LLVMHalfTypeInContext(x.unit->context);
  if (to == KILN_F16)
    return cast_to(LLVMBitCast, cast_to(LLVMFPTrunc, x, half), value_type(x.unit, to, 1));
  return cast_to(LLVMFPExt, cast_to(LLVMBitCast, x, half), value_type(x.unit, to, 1));
}

static num convert(num x, kiln_dtype from, kiln_dtype to) {
  if (from == to) return x;
  if (from == KILN_F16 || to == KILN_F16) return convert_half(x, to);
  if (to == KILN_BOOL) return ne(x, 0);
  if (dtype_is_float(from))
    return dtype_is_float(to) ? to_real(x, to == KILN_F32 ? F32 : F64) : saturate_to_integer(x, to);
  if (dtype_is_float(to)) return integer_to_real(x, dtype_is_signed(from), to);
  return (dtype_is_signed(from) ? resize_signed : resize_unsigned)(x, dtype_bits(to));
}

/* Integer arithmetic. */

/* The divisor is not 0, and the quotient fits. No target divides vectors of integers, but up to 32
 * bits a float's quotient never rounds across an integer. */
static num safe_quotient(num a, num b, bool is_signed) {
  if (lanes_of(a) == 1 || width_of(a) == 64 || uniform_constant(b))
    return integer_op(is_signed ? LLVMSDiv : LLVMUDiv, a, b);
  kiln_dtype real = width_of(a) == 32 ? KILN_F64 : KILN_F32;
  num quotient = divide(integer_to_real(a, is_signed, real), integer_to_real(b, is_signed, real));
  LLVMTypeRef integer = LLVMIntTypeInContext(a.unit->context, width_of(a));
  return cast_to(is_signed ? LLVMFPToSI : LLVMFPToUI, quotient, integer);
}

/* A choice that leaves no instruction behind if its condition is known. */
static num choose_early(num condition, num a, num b) {
  scalar known = 0;
  if (is_known(condition, &known)) return known ? a : b;
  return choose(condition, a, b);
}

static num integer_quotient(num a, num b, bool is_signed) {
  num by_zero = eq(b, 0);
  num divisor = choose(by_zero, 1, b);
  if (!is_signed) return choose_early(by_zero, like(a, -1), safe_quotient(a, divisor, false));
  num negates = eq(b, -1);
  num quotient = safe_quotient(a, choose(negates, 1, divisor), true);
  return choose_early(by_zero, like(a, -1), choose_early(negates, negative(a), quotient));
}

/* Also right for the divisors 0 and -1. */
static num integer_remainder(num a, num b, bool is_signed) {
  return sub(a, mul(integer_quotient(a, b, is_signed), b));
}

/* Square and multiply, until every lane's exponent is used up. */
static num power_by_loop(num base, num exponent) {
  repeat bits = repeat_begin(base.unit);
  num product = repeat_variable(&bits, like(base, 1));
  num factor = repeat_variable(&bits, base);
  num rest = repeat_variable(&bits, exponent);
  product = repeat_update(product, mul(product, choose(ne(bit_and(rest, 1), 0), factor, 1)));
  repeat_update(factor, square(factor));
  rest = repeat_update(rest, shift_right(rest, 1));
  repeat_while(&bits, ne(rest, 0));
  return product;
}

static num power_by_constant(num base, scalar exponent) {
  if (exponent <= 1) return exponent ? base : like(base, 1);
  num even = square(power_by_constant(base, exponent / 2));
  return exponent % 2 ? mul(even, base) : even;
}

static num unsigned_power(num base, num exponent) {
  scalar known = 0;
  if (is_known(exponent, &known)) return power_by_constant(base, known);
  return power_by_loop(base, exponent);
}

/* Only 1 and -1 have inverses, and their powers depend on the exponent's lowest bit alone. */
static num integer_power(num base, num exponent, bool is_signed) {
  if (!is_signed) return unsigned_power(base, exponent);
  num inverts = lt(exponent, 0);
  num power = unsigned_power(base, choose(inverts, bit_and(exponent, 1), exponent));
  return choose_early(inverts, choose(eq(magnitude(base), 1), power, 0), power);
}

static num shift_logical(LLVMOpcode direction, num x, num count) {
  return choose_early(lt_unsigned(count, width_of(x)), integer_op(direction, x, count), like(x, 0));
}

static num shift_arithmetic(num x, num count) {
  return shift_right_signed(x, choose(lt_unsigned(count, width_of(x)), count, width_of(x) - 1));
}

static num leading_zeros(num x) {
  num zero_is_poison = num_of(x.unit, value_constant(x.unit, KILN_BOOL, 1, false));
  return intrinsic("llvm.ctlz", x, zero_is_poison);
}

/* LLVM 19 to 22 take a lane that they know to be 0 / 0 for zero, and drop a later select that would
 * have replaced its NaN. The fence costs no instruction, and hides which lanes are zero. */
static num float_quotient(num a, num b) {
  LLVMTypeRef type = LLVMTypeOf(b.value);
  if (LLVMGetTypeKind(type) == LLVMVectorTypeKind && !uniform_constant(b))
    b = num_of(b.unit, unit_call_intrinsic(b.unit, "llvm.arithmetic.fence", &type, 1, &b.value, 1));
  return divide(a, b);
}

/* A target without the instruction calls the C library for each lane. */
static num rounded_once(num a, num b, num c) {
  LLVMTypeRef type = LLVMTypeOf(a.value);
  LLVMValueRef operands[] = {a.value, b.value, c.value};
  return num_of(a.unit, unit_call_intrinsic(a.unit, "llvm.fma", &type, 1, operands, 3));
}

static num apply(const scalar_op *op, num a, num b, num c) {
  kiln_dtype t = op->operand;
  bool is_float = dtype_is_float(t);
  bool is_signed = dtype_is_signed(t);
  switch (op->code) {
  case OP_ABS: return magnitude(a);
  case OP_ADD: return t == KILN_BOOL ? bit_or(a, b) : add(a, b);
  case OP_AND: return bit_and(a, b);
  case OP_ATAN2: return maths_atan2(a, b);
  case OP_BITCAST_CONVERT: return cast_to(LLVMBitCast, a, value_type(a.unit, op->result, 1));
  case OP_CBRT: return maths_cbrt(a);
  case OP_CEIL: return maths_ceil(a);
  case OP_CLAMP: return extreme_of(LEAST, t, extreme_of(GREATEST, t, b, a), c);
  case OP_COMPARE: return compare(op, a, b);
  case OP_CONVERT: return convert(a, t, op->result);
  case OP_COSINE: return maths_cos(a);
  case OP_COUNT_LEADING_ZEROS: return leading_zeros(a);
  case OP_DIVIDE: return is_float ? float_quotient(a, b) : integer_quotient(a, b, is_signed);
  case OP_ERF: return maths_erf(a);
  case OP_ERF_INV: return maths_erf_inv(a);
  case OP_ERFC: return maths_erfc(a);
  case OP_EXPONENTIAL: return maths_exp(a);
  case OP_EXPONENTIAL_MINUS_ONE: return maths_expm1(a);
  case OP_FLOOR: return maths_floor(a);
  case OP_FMA: return rounded_once(a, b, c);
  case OP_IS_FINITE: return lt(magnitude(a), INFINITY);
  case OP_LOG: return maths_log(a);
  case OP_LOG_PLUS_ONE: return maths_log1p(a);
  case OP_LOGISTIC: return maths_logistic(a);
  case OP_MAXIMUM: return extreme_of(GREATEST, t, a, b);
  case OP_MINIMUM: return extreme_of(LEAST, t, a, b);
  case OP_MULTIPLY: return t == KILN_BOOL ? bit_and(a, b) : mul(a, b);
  case OP_NEGATE: return negative(a);
  case OP_NOT: return bit_not(a);
  case OP_OR: return bit_or(a, b);
  case OP_POPCNT: return intrinsic("llvm.ctpop", a);
  case OP_POWER: return is_float ? maths_pow(a, b) : integer_power(a, b, is_signed);
  case OP_REDUCE_PRECISION: return maths_reduce_precision(a, op->exponent_bits, op->mantissa_bits);
  case OP_REMAINDER: return is_float ? maths_remainder(a, b) : integer_remainder(a, b, is_signed);
  case OP_ROUND_NEAREST_AFZ: return maths_round_away(a);
  case OP_ROUND_NEAREST_EVEN: return maths_round_even(a);
  /* Not the processor's estimate, whose bits differ between models. */
  case OP_RSQRT: return divide(1, square_root(a));
  case OP_SELECT: return choose(a, b, c);
  case OP_SHIFT_LEFT: return shift_logical(LLVMShl, a, b);
  case OP_SHIFT_RIGHT_ARITHMETIC: return shift_arithmetic(a, b);
  case OP_SHIFT_RIGHT_LOGICAL: return shift_logical(LLVMLShr, a, b);
  case OP_SIGN: return sign(a);
  case OP_SINE: return maths_sin(a);
  case OP_SQRT: return square_root(a);
  case OP_SQUARE: return square(a);
  case OP_SUBTRACT: return sub(a, b);
  case OP_TAN: return maths_tan(a);
  case OP_TANH: return maths_tanh(a);
  case OP_XOR: return bit_xor(a, b);
  default: break;
  }
  assert(!"not an element-wise op on real numbers");
  return a;
}

LLVMValueRef emit_elementwise(llvm_unit *unit, const scalar_op *op, const LLVMValueRef *operands) {
  num x[3];
  for (int i = 0; i < 3; i++) x[i] = num_of(unit, i < op_arity(op->code) ? operands[i] : NULL);
  return apply(op, x[0], x[1], x[2]).value;
}
