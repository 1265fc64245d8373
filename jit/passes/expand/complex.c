/* Complex arithmetic and functions, as formulas on the two parts. All but sums and products are
 * computed in f64, so a c64 is rounded once. No intermediate overflows unless the result does. */
#include <assert.h>
#include <math.h>

#include "jit/passes/expand/arithmetic.h"
#include "jit/passes/expand/legal.h"

#define RE(z) ((z).parts[0])
#define IM(z) ((z).parts[1])

/* exp is finite up to here, and beyond the second, 1 + exp(-2x) is 1. */
#define LARGE_EXPONENT 700.0
#define SATURATED_TANH 22.0

static legal real_like(graph *g, legal z, double value) {
  return legal_complex(number_like(g, RE(z), value), number_like(g, RE(z), 0));
}

static legal swapped(legal z) {
  return legal_complex(IM(z), RE(z));
}

static legal negated(graph *g, legal z) {
  return legal_complex(negative(g, RE(z)), negative(g, IM(z)));
}

static legal sum(graph *g, legal a, legal b) {
  return legal_complex(add(g, RE(a), RE(b)), add(g, IM(a), IM(b)));
}

static legal scaled(graph *g, legal z, node *factor) {
  return legal_complex(mul(g, RE(z), factor), mul(g, IM(z), factor));
}

static legal shrunk(graph *g, legal z, node *divisor) {
  return legal_complex(quotient(g, RE(z), divisor), quotient(g, IM(z), divisor));
}

/* Only the products with the real part of `b` may be contracted, which gives XLA's bits. */
static legal product(graph *g, legal a, legal b) {
  return legal_complex(sub(g, mul(g, RE(a), RE(b)), rounded_product(g, IM(a), IM(b))),
                       add(g, mul(g, IM(a), RE(b)), rounded_product(g, RE(a), IM(b))));
}

static node *is_inf(graph *g, node *x) {
  return eq(g, magnitude(g, x), HUGE_VAL);
}

static node *is_infinite(graph *g, legal z) {
  return bit_or(g, is_inf(g, RE(z)), is_inf(g, IM(z)));
}

static node *is_zero(graph *g, legal z) {
  return bit_and(g, eq(g, RE(z), 0), eq(g, IM(z), 0));
}

static node *either(graph *g, node *condition, double a, double b) {
  kiln_type type = with_dtype(condition->type, KILN_F64);
  return replace_where(g, condition, a, graph_splat(g, type, scalar_from_double(KILN_F64, b)));
}

/* Comparisons are lexicographic. */
static node *compare(graph *g, comparison direction, legal a, legal b) {
  node *tied = eq(g, RE(a), RE(b)), *rest = graph_compare(g, direction, IM(a), IM(b));
  if (direction == CMP_EQ) return bit_and(g, tied, rest);
  comparison strict = direction == CMP_LE ? CMP_LT : direction == CMP_GE ? CMP_GT : direction;
  return bit_or(g, graph_compare(g, strict, RE(a), RE(b)), bit_and(g, tied, rest));
}

static legal extreme(graph *g, comparison direction, legal a, legal b) {
  return legal_select(g, compare(g, direction, a, b), a, b);
}

/* A number as `z` * `root`^2, where the parts of `z` can be squared. */
typedef struct moderated {
  legal z;
  node *modulus; /* of `z` */
  node *root, *log_of_square;
} moderated;

static moderated moderate(graph *g, legal z) {
  node *size = add(g, magnitude(g, RE(z)), magnitude(g, IM(z)));
  node *is_huge = gt(g, size, 0x1p500), *is_tiny = lt(g, size, 0x1p-500);
  moderated m = {
      .z = scaled(g, z, replace_where(g, is_huge, 0x1p-600, either(g, is_tiny, 0x1p600, 1))),
      .root = replace_where(g, is_huge, 0x1p300, either(g, is_tiny, 0x1p-300, 1)),
      .log_of_square = replace_where(g, is_huge, 600 * M_LN2, either(g, is_tiny, -600 * M_LN2, 0))};
  node *squares = add(g, mul(g, RE(m.z), RE(m.z)), mul(g, IM(m.z), IM(m.z)));
  m.modulus = replace_where(g, is_infinite(g, z), HUGE_VAL, graph_unary(g, OP_SQRT, squares));
  return m;
}

static node *modulus(graph *g, legal z) {
  moderated m = moderate(g, z);
  return mul(g, m.modulus, mul(g, m.root, m.root));
}

/* Shrinking a huge number as far as `moderate` does could lose its smaller part. */
static legal sign(graph *g, legal z) {
  moderated m = moderate(g, z);
  node *is_huge = gt(g, m.root, 1);
  legal top = legal_select(g, is_huge, scaled(g, z, number_like(g, m.root, 0.25)), m.z);
  legal unit = shrunk(g, top, mul(g, m.modulus, either(g, is_huge, 0x1p598, 1)));
  return legal_select(g, is_zero(g, z), z, unit);
}

/* An infinite number with 1 for each infinite part and 0 for the other. Others stay. */
static legal direction_of(graph *g, legal z) {
  legal unit = z;
  EACH_PART(unit, with_sign_of(g, graph_convert(g, is_inf(g, part), KILN_F64), part));
  return legal_select(g, is_infinite(g, z), unit, z);
}

/* What C's Annex G makes of quotients with zeros and infinities. */
static legal limit_of_quotient(graph *g, legal a, legal b) {
  legal to = direction_of(g, b);
  legal towards = product(g, direction_of(g, a), legal_complex(RE(to), negative(g, IM(to))));
  node *size = either(g, is_infinite(g, a), HUGE_VAL, NAN);
  size = graph_select(g, is_infinite(g, b), either(g, is_infinite(g, a), NAN, 0), size);
  node *infinity = with_sign_of(g, number_like(g, RE(b), HUGE_VAL), RE(b));
  return legal_select(g, is_zero(g, b), scaled(g, a, infinity), scaled(g, towards, size));
}

/* Smith's method: both are first divided by the larger part of `b`. */
static legal divide(graph *g, legal a, legal b) {
  node *is_steep = lt(g, magnitude(g, RE(b)), magnitude(g, IM(b)));
  legal top = legal_select(g, is_steep, swapped(a), a);
  legal bottom = legal_select(g, is_steep, swapped(b), b);
  node *ratio = quotient(g, IM(bottom), RE(bottom));
  node *im = sub(g, IM(top), rounded_product(g, RE(top), ratio));
  legal q = legal_complex(add(g, RE(top), rounded_product(g, IM(top), ratio)),
                          graph_select(g, is_steep, negative(g, im), im));
  q = shrunk(g, q, add(g, RE(bottom), rounded_product(g, IM(bottom), ratio)));
  node *is_lost = bit_and(g, ne(g, RE(q), RE(q)), ne(g, IM(q), IM(q)));
  return legal_select(g, is_lost, limit_of_quotient(g, a, b), q);
}

static legal square_root(graph *g, legal z) {
  moderated m = moderate(g, z);
  node *mean = mul(g, add(g, magnitude(g, RE(m.z)), m.modulus), 0.5);
  node *larger = mul(g, graph_unary(g, OP_SQRT, mean), m.root);
  node *smaller = quotient(g, magnitude(g, IM(z)), add(g, larger, larger));
  legal root = legal_complex(larger, replace_where(g, is_zero(g, z), 0, smaller));
  root = legal_select(g, lt(g, RE(z), 0), swapped(root), root);
  EACH_PART(root, replace_where(g, is_inf(g, IM(z)), HUGE_VAL, part));
  return legal_complex(RE(root), with_sign_of(g, IM(root), IM(z)));
}

/* A sum, and what rounding has dropped from it. */
typedef struct long_sum {
  node *high, *low;
} long_sum;

static long_sum add_square(graph *g, long_sum s, node *x) {
  node *square = mul(g, x, x), *high = add(g, s.high, square), *taken = sub(g, high, s.high);
  node *dropped = add(g, sub(g, s.high, sub(g, high, taken)), sub(g, square, taken));
  scalar_op fma = {.code = OP_FMA, .operand = KILN_F64, .result = KILN_F64};
  node *tail = graph_map(g, &fma, (node *[]){x, x, negative(g, square)}, 3);
  return (long_sum){high, add(g, s.low, add(g, dropped, tail))};
}

/* log(w), given that |w|^2 - 1 = start + |z|^2. Near the unit circle that sum nearly cancels. */
static legal logarithm_from(graph *g, legal w, node *start, legal z) {
  long_sum s = {start, number_like(g, start, -0.0)};
  s = add_square(g, add_square(g, s, RE(z)), IM(z));
  node *excess = add(g, s.high, s.low);
  moderated m = moderate(g, w);
  node *far = add(g, graph_unary(g, OP_LOG, m.modulus), m.log_of_square);
  node *near = mul(g, graph_unary(g, OP_LOG_PLUS_ONE, excess), 0.5);
  return legal_complex(graph_select(g, gt(g, excess, -0.75), near, far),
                       graph_binary(g, OP_ATAN2, IM(w), RE(w)));
}

static legal logarithm(graph *g, legal z) {
  return logarithm_from(g, z, number_like(g, RE(z), -1), z);
}

static legal log_plus_one(graph *g, legal z) {
  return logarithm_from(g, legal_complex(add(g, RE(z), 1), IM(z)), add(g, RE(z), RE(z)), z);
}

static legal on_unit_circle(graph *g, node *angle) {
  return legal_complex(graph_unary(g, OP_COSINE, angle), graph_unary(g, OP_SINE, angle));
}

/* exp(x) as a product of two finite numbers, the second being 1 unless x is large. */
typedef struct growth {
  node *first, *second, *is_large;
} growth;

static growth grow(graph *g, node *x) {
  node *is_large = gt(g, x, LARGE_EXPONENT);
  node *e = graph_unary(g, OP_EXPONENTIAL, graph_select(g, is_large, mul(g, x, 0.5), x));
  return (growth){e, graph_select(g, is_large, e, number_like(g, e, 1)), is_large};
}

/* A product in which a zero stays zero, whatever the other factors. */
static node *magnify(graph *g, node *x, node *first, node *second) {
  return graph_select(g, eq(g, x, 0), x, mul(g, mul(g, x, first), second));
}

/* Where the modulus is zero or infinite, an undefined angle leaves the real part at that. */
static legal exponential(graph *g, legal z) {
  growth e = grow(g, RE(z));
  legal w = on_unit_circle(g, IM(z));
  node *is_limit = bit_and(g, is_inf(g, RE(z)), ne(g, RE(w), RE(w)));
  legal limit = legal_complex(e.first, mul(g, e.first, 0));
  EACH_PART(w, magnify(g, part, e.first, e.second));
  return legal_select(g, is_limit, limit, w);
}

static legal exponential_minus_one(graph *g, legal z) {
  legal w = exponential(g, z);
  node *half_chord = graph_unary(g, OP_SINE, mul(g, IM(z), 0.5));
  node *near =
      sub(g, mul(g, graph_unary(g, OP_EXPONENTIAL_MINUS_ONE, RE(z)), RE(on_unit_circle(g, IM(z)))),
          mul(g, mul(g, half_chord, half_chord), 2));
  return legal_complex(graph_select(g, lt(g, magnitude(g, RE(z)), 1), near, sub(g, RE(w), 1)),
                       IM(w));
}

/* cosh(x) and sinh(|x|), each to be multiplied by `rest`. */
typedef struct hyperbola {
  node *cosh, *sinh, *rest;
} hyperbola;

static hyperbola hyperbola_at(graph *g, node *x) {
  node *a = magnitude(g, x);
  growth e = grow(g, a);
  node *inverse = quotient(g, number_like(g, a, 1), e.first);
  node *less_one = graph_unary(g, OP_EXPONENTIAL_MINUS_ONE, a);
  node *near = add(g, less_one, quotient(g, less_one, add(g, less_one, 1)));
  node *difference = graph_select(g, lt(g, a, 1), near, sub(g, e.first, inverse));
  return (hyperbola){mul(g, add(g, e.first, inverse), 0.5), mul(g, difference, 0.5), e.second};
}

/* (a cosh y, b sinh y), which is the form of both the sine and the cosine. */
static legal wave(graph *g, node *a, node *b, node *y) {
  hyperbola h = hyperbola_at(g, y);
  node *odd = magnify(g, b, h.sinh, h.rest);
  return legal_complex(magnify(g, a, h.cosh, h.rest),
                       mul(g, odd, with_sign_of(g, number_like(g, y, 1), y)));
}

static legal sine(graph *g, legal z) {
  legal turn = on_unit_circle(g, RE(z));
  return wave(g, IM(turn), RE(turn), IM(z));
}

static legal cosine(graph *g, legal z) {
  legal turn = on_unit_circle(g, RE(z));
  return wave(g, RE(turn), negative(g, IM(turn)), IM(z));
}

/* Kahan's formula, which does not cancel near the poles. */
static legal hyperbolic_tangent(graph *g, legal z) {
  node *t = graph_unary(g, OP_TAN, IM(z)), *secant2 = add(g, mul(g, t, t), 1);
  hyperbola h = hyperbola_at(g, RE(z));
  node *weighted = mul(g, secant2, h.sinh);
  legal near =
      shrunk(g, legal_complex(mul(g, weighted, h.cosh), t), add(g, mul(g, weighted, h.sinh), 1));
  node *decay = graph_unary(g, OP_EXPONENTIAL, mul(g, magnitude(g, RE(z)), -2));
  node *ripple = mul(g, quotient(g, mul(g, t, 4), secant2), decay);
  legal far = legal_complex(number_like(g, t, 1), replace_where(g, is_inf(g, RE(z)), 0, ripple));
  legal w = legal_select(g, gt(g, magnitude(g, RE(z)), SATURATED_TANH), far, near);
  RE(w) = with_sign_of(g, RE(w), RE(z));
  EACH_PART(w, graph_select(g, eq(g, z.parts[p], 0), z.parts[p], part));
  return w;
}

static legal power(graph *g, legal base, legal exponent) {
  legal w = exponential(g, product(g, exponent, logarithm(g, base)));
  node *vanishes = bit_and(g, is_zero(g, base), gt(g, RE(exponent), 0));
  w = legal_select(g, vanishes, real_like(g, w, 0), w);
  return legal_select(g, is_zero(g, exponent), real_like(g, w, 1), w);
}

static legal cube_root(graph *g, legal z) {
  legal turn = on_unit_circle(g, quotient(g, graph_binary(g, OP_ATAN2, IM(z), RE(z)), 3));
  return scaled(g, turn, graph_unary(g, OP_CBRT, modulus(g, z)));
}

/* -i log((x + iy) / sqrt(x^2 + y^2)) */
static legal angle(graph *g, legal y, legal x) {
  legal point = legal_complex(sub(g, RE(x), IM(y)), add(g, IM(x), RE(y)));
  legal radius = square_root(g, sum(g, product(g, x, x), product(g, y, y)));
  legal w = logarithm(g, divide(g, point, radius));
  return legal_complex(IM(w), negative(g, RE(w)));
}

static legal function_in_f64(graph *g, opcode code, legal a, legal b) {
  legal one = real_like(g, a, 1);
  switch (code) {
  case OP_ABS: return legal_of(modulus(g, a));
  case OP_ATAN2: return angle(g, a, b);
  case OP_CBRT: return cube_root(g, a);
  case OP_COSINE: return cosine(g, a);
  case OP_DIVIDE: return divide(g, a, b);
  case OP_EXPONENTIAL: return exponential(g, a);
  case OP_EXPONENTIAL_MINUS_ONE: return exponential_minus_one(g, a);
  case OP_LOG: return logarithm(g, a);
  case OP_LOG_PLUS_ONE: return log_plus_one(g, a);
  case OP_LOGISTIC: return divide(g, one, sum(g, one, exponential(g, negated(g, a))));
  case OP_POWER: return power(g, a, b);
  case OP_RSQRT: return divide(g, one, square_root(g, a));
  case OP_SIGN: return sign(g, a);
  case OP_SINE: return sine(g, a);
  case OP_SQRT: return square_root(g, a);
  case OP_TAN: return swapped(hyperbolic_tangent(g, swapped(a)));
  case OP_TANH: return hyperbolic_tangent(g, a);
  default: assert(!"not an op on complex numbers"); return a;
  }
}

legal map_complex(graph *g, const scalar_op *op, const legal *operands) {
  legal a = operands[0], b = op_arity(op->code) > 1 ? operands[1] : a;
  switch (op->code) {
  case OP_ADD: return sum(g, a, b);
  case OP_CLAMP: return extreme(g, CMP_LE, extreme(g, CMP_GE, b, a), operands[2]);
  case OP_COMPARE: return legal_of(compare(g, op->direction, a, b));
  case OP_MAXIMUM: return extreme(g, CMP_GE, a, b);
  case OP_MINIMUM: return extreme(g, CMP_LE, a, b);
  case OP_MULTIPLY:
  case OP_SQUARE: return product(g, a, b);
  case OP_NEGATE: return negated(g, a);
  case OP_SUBTRACT: return legal_complex(sub(g, RE(a), RE(b)), sub(g, IM(a), IM(b)));
  default: break;
  }
  legal wide =
      function_in_f64(g, op->code, legal_convert(g, a, KILN_C128), legal_convert(g, b, KILN_C128));
  return legal_convert(g, wide, op->result);
}
