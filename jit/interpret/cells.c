/* Complex sums and products round as their parts do. Everything else is computed in long double,
 * whose range and extra digits stand in for scaling, and is rounded at the end. */
#include "jit/interpret/cells.h"

#include <assert.h>
#include <math.h>

typedef long double complex wide;

double complex cell_to_complex(kiln_dtype t, cell value) {
  kiln_dtype part = dtype_part(t);
  return CMPLX(scalar_to_double(part, value.real),
               part == t ? 0 : scalar_to_double(part, value.imag));
}

cell cell_from_complex(kiln_dtype t, double complex value) {
  kiln_dtype part = dtype_part(t);
  return (cell){scalar_from_double(part, creal(value)),
                part == t ? 0 : scalar_from_double(part, cimag(value))};
}

cell cell_convert(kiln_dtype from, kiln_dtype to, cell value) {
  cell result = {scalar_convert(dtype_part(from), dtype_part(to), value.real), 0};
  if (dtype_is_complex(from) && dtype_is_complex(to))
    result.imag = scalar_convert(dtype_part(from), dtype_part(to), value.imag);
  return result;
}

static scalar on_parts(opcode code, kiln_dtype t, scalar a, scalar b) {
  scalar_op op = {code, dtype_part(t), .result = dtype_part(t)};
  return scalar_apply(&op, (scalar[]){a, b});
}

static scalar fused(kiln_dtype t, scalar a, scalar b, scalar c) {
  scalar_op op = {OP_FMA, dtype_part(t), .result = dtype_part(t)};
  return scalar_apply(&op, (scalar[]){a, b, c});
}

/* In each part one product is exact, as in XLA. */
static cell multiply(kiln_dtype t, cell a, cell b) {
  scalar imags = on_parts(OP_MULTIPLY, t, a.imag, b.imag);
  return (cell){fused(t, a.real, b.real, on_parts(OP_NEGATE, t, imags, 0)),
                fused(t, a.imag, b.real, on_parts(OP_MULTIPLY, t, a.real, b.imag))};
}

/* The order is lexicographic. */
static bool compare(kiln_dtype t, comparison direction, cell a, cell b) {
  scalar_op op = {OP_COMPARE, dtype_part(t), KILN_BOOL, .direction = CMP_EQ};
  bool reals_tie = scalar_apply(&op, (scalar[]){a.real, b.real});
  op.direction = direction;
  return scalar_apply(&op, reals_tie ? (scalar[]){a.imag, b.imag} : (scalar[]){a.real, b.real});
}

static cell extremum(kiln_dtype t, comparison keeps_first, cell a, cell b) {
  return compare(t, keeps_first, a, b) ? a : b;
}

static wide exp_minus_one(wide z) {
  long double x = creall(z), y = cimagl(z), half_sine = sinl(y / 2);
  if (!(fabsl(x) < 1)) return cexpl(z) - 1;
  return CMPLXL(expm1l(x) * cosl(y) - 2 * half_sine * half_sine, expl(x) * sinl(y));
}

static wide log_plus_one(wide z) {
  long double x = creall(z), y = cimagl(z);
  if (!(cabsl(z) < 0.5L)) return clogl(1 + z);
  return CMPLXL(log1pl(fmal(x, x, fmal(y, y, 2 * x))) / 2, atan2l(y, 1 + x));
}

static wide power(wide base, wide exponent) {
  if (exponent == 0 || base == 1) return 1;
  bool is_positive = creall(exponent) > 0 && cimagl(exponent) == 0;
  if (is_positive && base == 0) return 0;
  if (is_positive && base == INFINITY) return INFINITY;
  return cexpl(exponent * clogl(base));
}

static wide times_i(wide z) {
  return CMPLXL(-cimagl(z), creall(z));
}

static wide sign(wide z) {
  if (isnan(creall(z)) || isnan(cimagl(z))) return CMPLXL(NAN, NAN);
  return z == 0 ? 0 : z / cabsl(z);
}

static wide complex_function(opcode code, wide a, wide b) {
  switch (code) {
  case OP_ABS: return cabsl(a);
  case OP_ATAN2: return -times_i(clogl((b + times_i(a)) / csqrtl(a * a + b * b)));
  case OP_CBRT: return cbrtl(cabsl(a)) * cexpl(CMPLXL(0, cargl(a) / 3));
  case OP_COSINE: return ccosl(a);
  case OP_DIVIDE: return a / b;
  case OP_EXPONENTIAL: return cexpl(a);
  case OP_EXPONENTIAL_MINUS_ONE: return exp_minus_one(a);
  case OP_LOG: return clogl(a);
  case OP_LOG_PLUS_ONE: return log_plus_one(a);
  case OP_LOGISTIC: return 1 / (1 + cexpl(-a));
  case OP_POWER: return power(a, b);
  case OP_REMAINDER: return a - b * CMPLXL(truncl(creall(a / b)), truncl(cimagl(a / b)));
  case OP_RSQRT: return 1 / csqrtl(a);
  case OP_SIGN: return sign(a);
  case OP_SINE: return csinl(a);
  case OP_SQRT: return csqrtl(a);
  case OP_SQUARE: return a * a;
  case OP_TAN: return ctanl(a);
  case OP_TANH: return ctanhl(a);
  default: assert(!"not an op on complex numbers"); return NAN;
  }
}

static cell apply_to_complex(const scalar_op *op, const cell operands[3]) {
  kiln_dtype t = op->operand;
  cell a = operands[0], b = operands[1];
  switch (op->code) {
  case OP_ADD:
  case OP_NEGATE:
  case OP_SUBTRACT:
    return (cell){on_parts(op->code, t, a.real, b.real), on_parts(op->code, t, a.imag, b.imag)};
  case OP_MULTIPLY: return multiply(t, a, b);
  case OP_CLAMP: return extremum(t, CMP_LE, extremum(t, CMP_GE, b, a), operands[2]);
  case OP_COMPARE: return (cell){compare(t, op->direction, a, b), 0};
  case OP_MAXIMUM: return extremum(t, CMP_GE, a, b);
  case OP_MINIMUM: return extremum(t, CMP_LE, a, b);
  case OP_REAL: return (cell){a.real, 0};
  case OP_IMAG: return (cell){a.imag, 0};
  case OP_SELECT: return a.real ? b : operands[2];
  default: {
    wide result = complex_function(op->code, cell_to_complex(t, a), cell_to_complex(t, b));
    return cell_from_complex(op->result, (double complex)result);
  }
  }
}

cell cell_apply(const scalar_op *op, const cell operands[3]) {
  if (op->code == OP_CONVERT) return cell_convert(op->operand, op->result, operands[0]);
  if (op->code == OP_COMPLEX) return (cell){operands[0].real, operands[1].real};
  if (dtype_is_complex(op->operand)) return apply_to_complex(op, operands);
  scalar reals[] = {operands[0].real, operands[1].real, operands[2].real};
  return (cell){scalar_apply(op, reals), 0};
}
