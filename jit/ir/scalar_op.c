/* Floats are computed in double and rounded once. For arithmetic on narrower types that gives the
 * IEEE result, since a double has more than twice the digits. */
#include "jit/ir/scalar_op.h"

#include <assert.h>
#include <math.h>

static scalar all_bits(kiln_dtype t) {
  return UINT64_MAX >> (64 - dtype_bits(t));
}

static scalar sign_bit(kiln_dtype t) {
  return UINT64_C(1) << (dtype_bits(t) - 1);
}

/* An unsigned number that orders as the value does; floats take their total order. */
static uint64_t rank_of(kiln_dtype t, scalar value) {
  if (dtype_is_float(t)) return value ^ (value & sign_bit(t) ? all_bits(t) : sign_bit(t));
  return dtype_is_signed(t) ? value ^ sign_bit(t) : value;
}

static bool is_nan(kiln_dtype t, scalar value) {
  return dtype_is_float(t) && isnan(scalar_to_double(t, value));
}

static scalar extremum(kiln_dtype t, bool larger, scalar a, scalar b) {
  if (is_nan(t, a)) return a;
  if (is_nan(t, b)) return b;
  return (rank_of(t, a) > rank_of(t, b)) == larger ? a : b;
}

static bool compare(const scalar_op *op, scalar a, scalar b) {
  kiln_dtype t = op->operand;
  if (dtype_is_float(t) && !op->total_order) {
    if (is_nan(t, a) || is_nan(t, b)) return op->direction == CMP_NE;
    /* Zeros of either sign are equal, and so are subnormals if the thread flushes them. */
    if (scalar_to_double(t, a) == scalar_to_double(t, b)) a = b;
  }
  switch (op->direction) {
  case CMP_EQ: return a == b;
  case CMP_NE: return a != b;
  case CMP_LT: return rank_of(t, a) < rank_of(t, b);
  case CMP_LE: return rank_of(t, a) <= rank_of(t, b);
  case CMP_GT: return rank_of(t, a) > rank_of(t, b);
  case CMP_GE: return rank_of(t, a) >= rank_of(t, b);
  }
  return false;
}

scalar scalar_convert(kiln_dtype from, kiln_dtype to, scalar value) {
  if (from == to) return value;
  if (dtype_is_float(from)) return scalar_from_double(to, scalar_to_double(from, value));
  if (from == KILN_U64) return scalar_from_uint(to, value);
  return scalar_from_int(to, scalar_to_int(from, value));
}

static scalar reduce_precision(const scalar_op *op, scalar value) {
  kiln_dtype t = op->operand;
  const float_format *format = float_format_of(t);
  if (is_nan(t, value)) return op->mantissa_bits ? value : format->overflow;
  int mantissa_bits = format->mantissa_bits;
  scalar sign = value & sign_bit(t), magnitude = value ^ sign;
  if (op->mantissa_bits < mantissa_bits) {
    scalar last = UINT64_C(1) << (mantissa_bits - op->mantissa_bits);
    magnitude = (magnitude + last / 2 - !(magnitude & last)) & ~(last - 1);
  }
  if (op->exponent_bits < format->exponent_bits) {
    int narrow_bias = (1 << (op->exponent_bits - 1)) - 1;
    int exponent = (int)(magnitude >> mantissa_bits) - format->bias;
    if (exponent > narrow_bias) magnitude = format->overflow;
    if (exponent <= -narrow_bias) magnitude = 0;
  }
  return sign | magnitude;
}

/* Winitzki's approximation, good to 0.2%, then Halley's method, which cubes the error. Near 1 the
 * residual comes from erfc, which keeps its digits there. */
static double erf_inv(double x) {
  double target = fabs(x);
  if (!(target < 1)) return target == 1 ? x * INFINITY : NAN;
  const double shape = 0.147;
  double logarithm = log((1 - target) * (1 + target)), middle = M_2_PI / shape + logarithm / 2;
  double y = sqrt(fmax(sqrt(middle * middle - logarithm / shape) - middle, 0));
  for (int i = 0; i < 4; i++) {
    double residual = target < 0.5 ? erf(y) - target : (1 - target) - erfc(y);
    double step = residual / (M_2_SQRTPI * exp(-y * y));
    y -= step / (1 + y * step);
  }
  return copysign(y, x);
}

static double logistic(double x) {
  return x < 0 ? exp(x) / (1 + exp(x)) : 1 / (1 + exp(-x));
}

static double float_function(opcode code, double x, double y) {
  switch (code) {
  case OP_ADD: return x + y;
  case OP_ATAN2: return atan2(x, y);
  case OP_CBRT: return (double)cbrtl(x); /* glibc's cbrt can be 3 ULP off */
  case OP_CEIL: return ceil(x);
  case OP_COSINE: return cos(x);
  case OP_DIVIDE: return x / y;
  case OP_ERF: return erf(x);
  case OP_ERF_INV: return erf_inv(x);
  case OP_ERFC: return erfc(x);
  case OP_EXPONENTIAL: return exp(x);
  case OP_EXPONENTIAL_MINUS_ONE: return expm1(x);
  case OP_FLOOR: return floor(x);
  case OP_LOG: return log(x);
  case OP_LOG_PLUS_ONE: return log1p(x);
  case OP_LOGISTIC: return logistic(x);
  case OP_MULTIPLY: return x * y;
  case OP_POWER: return pow(x, y);
  case OP_REMAINDER: return fmod(x, y);
  case OP_ROUND_NEAREST_AFZ: return round(x);
  case OP_ROUND_NEAREST_EVEN: return copysign(isfinite(x) ? x - remainder(x, 1) : x, x);
  case OP_RSQRT: return 1 / sqrt(x);
  case OP_SIGN: return x > 0 ? 1 : x < 0 ? -1 : x;
  case OP_SINE: return sin(x);
  case OP_SQRT: return sqrt(x);
  case OP_SQUARE: return x * x;
  case OP_SUBTRACT: return x - y;
  case OP_TAN: return tan(x);
  case OP_TANH: return tanh(x);
  default: assert(!"not an op on floats"); return NAN;
  }
}

static scalar fused_multiply_add(kiln_dtype t, const scalar *operands) {
  double a = scalar_to_double(t, operands[0]), b = scalar_to_double(t, operands[1]);
  double c = scalar_to_double(t, operands[2]);
  return scalar_from_double(t, t == KILN_F32 ? fmaf((float)a, (float)b, (float)c) : fma(a, b, c));
}

static scalar apply_to_floats(const scalar_op *op, scalar a, scalar b) {
  kiln_dtype t = op->operand;
  double x = scalar_to_double(t, a);
  switch (op->code) {
  case OP_ABS: return a & ~sign_bit(t);
  case OP_NEGATE: return a ^ sign_bit(t);
  case OP_REAL: return a;
  case OP_IMAG: return scalar_from_double(t, 0);
  case OP_IS_FINITE: return isfinite(x) != 0;
  case OP_REDUCE_PRECISION: return reduce_precision(op, a);
  default: return scalar_from_double(t, float_function(op->code, x, scalar_to_double(t, b)));
  }
}

static bool is_negative(kiln_dtype t, scalar value) {
  return dtype_is_signed(t) && value & sign_bit(t);
}

static uint64_t magnitude_of(kiln_dtype t, scalar value) {
  return is_negative(t, value) ? -value & all_bits(t) : value;
}

static uint64_t divide(kiln_dtype t, scalar a, scalar b) {
  if (!b) return UINT64_MAX;
  uint64_t quotient = magnitude_of(t, a) / magnitude_of(t, b);
  return is_negative(t, a ^ b) ? -quotient : quotient;
}

static uint64_t remainder_of(kiln_dtype t, scalar a, scalar b) {
  return a - divide(t, a, b) * b;
}

static uint64_t power(kiln_dtype t, scalar base, scalar exponent) {
  if (is_negative(t, exponent) && magnitude_of(t, base) != 1) return 0;
  uint64_t result = 1;
  for (; exponent; exponent >>= 1, base *= base)
    if (exponent & 1) result *= base;
  return result;
}

static uint64_t shift_right(scalar value, scalar count) {
  return count < 64 ? value >> count : 0;
}

/* The caller drops the bits above the type's width. */
static uint64_t integer_function(opcode code, kiln_dtype t, scalar a, scalar b) {
  switch (code) {
  case OP_ABS: return magnitude_of(t, a);
  case OP_ADD: return t == KILN_BOOL ? a | b : a + b;
  case OP_AND: return a & b;
  case OP_COUNT_LEADING_ZEROS: return (uint64_t)(dtype_bits(t) - (a ? 64 - __builtin_clzll(a) : 0));
  case OP_DIVIDE: return divide(t, a, b);
  case OP_MULTIPLY: return a * b;
  case OP_NEGATE: return -a;
  case OP_NOT: return ~a;
  case OP_OR: return a | b;
  case OP_POPCNT: return (uint64_t)__builtin_popcountll(a);
  case OP_POWER: return power(t, a, b);
  case OP_REMAINDER: return remainder_of(t, a, b);
  case OP_SHIFT_LEFT: return b < 64 ? a << b : 0;
  case OP_SHIFT_RIGHT_ARITHMETIC:
    return a & sign_bit(t) ? ~shift_right(a ^ all_bits(t), b) : shift_right(a, b);
  case OP_SHIFT_RIGHT_LOGICAL: return shift_right(a, b);
  case OP_SIGN: return is_negative(t, a) ? UINT64_MAX : a != 0;
  case OP_SQUARE: return a * a;
  case OP_SUBTRACT: return a - b;
  case OP_XOR: return a ^ b;
  default: assert(!"not an op on integers"); return 0;
  }
}

/* The functions above rely on IEEE's layout, which some narrow floats lack. */
static scalar apply_as_f64(const scalar_op *op, const scalar *operands) {
  scalar_op wide = *op;
  wide.operand = KILN_F64;
  if (op->result != KILN_BOOL) wide.result = KILN_F64;
  scalar widened[3] = {0};
  for (int i = 0; i < op_arity(op->code); i++)
    widened[i] = scalar_convert(op->operand, KILN_F64, operands[i]);
  return scalar_convert(wide.result, op->result, scalar_apply(&wide, widened));
}

scalar scalar_apply(const scalar_op *op, const scalar *operands) {
  kiln_dtype t = op->operand;
  scalar a = operands[0], b = op_arity(op->code) > 1 ? operands[1] : 0;
  if (op->code == OP_BITCAST_CONVERT) return a;
  if (op->code == OP_CONVERT) return scalar_convert(t, op->result, a);
  if (op->code == OP_SELECT) return a ? b : operands[2];
  if (dtype_is_narrow_float(t) && float_format_of(t)->specials != SPECIALS_IEEE)
    return apply_as_f64(op, operands);
  switch (op->code) {
  case OP_FMA: return fused_multiply_add(t, operands);
  case OP_CLAMP: return extremum(t, false, extremum(t, true, b, a), operands[2]);
  case OP_COMPARE: return compare(op, a, b);
  case OP_MAXIMUM: return extremum(t, true, a, b);
  case OP_MINIMUM: return extremum(t, false, a, b);
  default:
    if (dtype_is_float(t)) return apply_to_floats(op, a, b);
    return integer_function(op->code, t, a, b) & all_bits(t);
  }
}
