#include <string.h>

#include "tests/random/generator.h"

value *unary(generator *g, const char *op, value *v, facts known) {
  return emit(g, declare(g, v->dtype, v->shape, known), op, VALUES(v), "");
}

value *convert(generator *g, value *v, kiln_dtype to) {
  return emit(g, declare(g, to, v->shape, converted_facts(v, to)), "convert", VALUES(v), "");
}

/* Of an op that adds no error. It may still change a NaN's bits. */
static facts passed_through(facts f) {
  return (facts){f.bound, error_of(f), 0, f.integral, f.bitwise && isfinite(f.bound)};
}

value *binary(generator *g, const char *op, value *a, value *b) {
  facts known = passed_through(either(a->facts, b->facts));
  if (!strcmp(op, "add") || !strcmp(op, "subtract"))
    known = sum_facts(a->dtype, a->facts, b->facts);
  if (!strcmp(op, "multiply")) known = product_facts(a->dtype, a->facts, b->facts);
  return emit(g, declare(g, a->dtype, a->shape, known), op, VALUES(a, b), "");
}

value *with_number(generator *g, const char *op, value *a, double number) {
  return binary(g, op, a, splat(g, a->dtype, a->shape, number));
}

value *clamp(generator *g, value *v, double limit) {
  shape s = chance(g, 50) ? v->shape : (shape){0};
  value *low = splat(g, v->dtype, s, -limit), *high = splat(g, v->dtype, s, limit);
  facts known = passed_through(either(v->facts, high->facts));
  known.bound = limit;
  return emit(g, declare(g, v->dtype, v->shape, known), "clamp", VALUES(low, v, high), "");
}

value *compare(generator *g, const char *direction, value *a, value *b, bool total_order) {
  const char *type = total_order && dtype_is_float(a->dtype)
                         ? ", compare_type = #stablehlo<comparison_type TOTALORDER>"
                         : "";
  return emit(
      g, declare(g, KILN_BOOL, a->shape, a->facts), "compare", VALUES(a, b),
      format(g, "{comparison_direction = #stablehlo<comparison_direction %s>%s}", direction, type));
}

value *choose(generator *g, value *predicate, value *a, value *b) {
  return emit(g, declare(g, a->dtype, a->shape, either(a->facts, b->facts)), "select",
              VALUES(predicate, a, b), "");
}

static value *in_either_order(generator *g, const char *op, value *a, value *b) {
  return chance(g, 50) ? binary(g, op, a, b) : binary(g, op, b, a);
}

static value *transform_bools(generator *g, value *v) {
  static const char *const ops[] = {"and", "or", "xor", "xor", "add", "multiply", "maximum"};
  if (chance(g, 20)) return unary(g, "not", v, v->facts);
  value *other = obtain_like(g, v, ANYTHING);
  return in_either_order(g, ONE_OF(g, ops), v, other);
}

static value *transform_integers(generator *g, value *v) {
  static const char *const unaries[] = {"negate",      "not", "popcnt", "count_leading_zeros",
                                        "chlo.square", "abs", "sign"};
  static const char *const binaries[] = {"add",     "add",     "subtract", "multiply",
                                         "maximum", "minimum", "and",      "or",
                                         "xor",     "divide",  "remainder"};
  static const char *const counted[] = {"shift_left", "shift_right_logical",
                                        "shift_right_arithmetic", "power"};
  if (chance(g, 15)) {
    int64_t usable = COUNT_OF(unaries) - (dtype_is_signed(v->dtype) ? 0 : 2);
    return unary(g, unaries[below(g, usable)], v, v->facts);
  }
  if (chance(g, 15)) {
    value *counts = obtain_indices(g, v->dtype, v->shape, dtype_bits(v->dtype));
    return binary(g, ONE_OF(g, counted), v, counts);
  }
  const char *op = ONE_OF(g, binaries);
  if (chance(g, 25)) return with_number(g, op, v, (double)between(g, -2, 9));
  return in_either_order(g, op, v, obtain_like(g, v, ANYTHING));
}

static value *arithmetic(generator *g, value *v) {
  static const char *const ops[] = {"add", "add", "subtract", "multiply", "multiply"};
  static const double constants[] = {0, -0.0, 1, -1, 2, 3, 0.5, 0.375};
  const char *op = ONE_OF(g, ops);
  v = meet(g, v, TAME);
  if (chance(g, 5)) return unary(g, "chlo.square", v, product_facts(v->dtype, v->facts, v->facts));
  if (chance(g, 20)) return with_number(g, op, v, ONE_OF(g, constants));
  return in_either_order(g, op, v, obtain_like(g, v, v->facts.integral ? SMALL : TAME));
}

static value *piecewise_linear(generator *g, value *v) {
  if (chance(g, 35)) return unary(g, chance(g, 50) ? "abs" : "negate", v, passed_through(v->facts));
  const char *op = chance(g, 50) ? "maximum" : "minimum";
  if (chance(g, 30)) return with_number(g, op, v, 0);
  return in_either_order(g, op, v, obtain_like(g, v, ANYTHING));
}

/* Where a function is smooth and moderate: [-2, 2], [1, 3] or [-0.5, 0.5]. */
typedef enum domain { AROUND_ZERO, POSITIVE, NEAR_ZERO } domain;

static value *into_domain(generator *g, value *v, domain d) {
  v = meet(g, v, TAME);
  if (v->facts.bound > 2) v = clamp(g, with_number(g, "multiply", v, 0.375), 2);
  if (d == POSITIVE) return with_number(g, "add", unary(g, "abs", v, v->facts), 1);
  return d == NEAR_ZERO ? with_number(g, "multiply", v, 0.25) : v;
}

static value *smooth(generator *g, value *v) {
  /* The bound and the slope hold over the whole domain, in each operand. */
  static const struct {
    const char *op;
    double bound, slope;
    domain domains[2];
    bool is_binary;
  } functions[] = {
      {"exponential", 7.4, 7.4, {AROUND_ZERO}, false},
      {"exponential_minus_one", 6.4, 7.4, {AROUND_ZERO}, false},
      {"tanh", 1, 1, {AROUND_ZERO}, false},
      {"logistic", 1, 0.25, {AROUND_ZERO}, false},
      {"sine", 1, 1, {AROUND_ZERO}, false},
      {"cosine", 1, 1, {AROUND_ZERO}, false},
      {"chlo.erf", 1, 1.2, {AROUND_ZERO}, false},
      {"chlo.erfc", 2, 1.2, {AROUND_ZERO}, false},
      {"log", 1.1, 1, {POSITIVE}, false},
      {"sqrt", 1.8, 0.5, {POSITIVE}, false},
      {"rsqrt", 1, 0.5, {POSITIVE}, false},
      {"cbrt", 1.5, 0.4, {POSITIVE}, false},
      {"log_plus_one", 0.7, 2, {NEAR_ZERO}, false},
      {"tan", 0.6, 1.3, {NEAR_ZERO}, false},
      {"chlo.erf_inv", 0.5, 1.2, {NEAR_ZERO}, false},
      {"divide", 2, 2, {AROUND_ZERO, POSITIVE}, true},
      {"atan2", 1.2, 1, {AROUND_ZERO, POSITIVE}, true},
      {"power", 1.8, 2, {POSITIVE, NEAR_ZERO}, true},
  };
  const __typeof__(*functions) *f = &ONE_OF(g, functions);
  values operands = VALUES(into_domain(g, v, f->domains[0]));
  if (f->is_binary) add_value(&operands, into_domain(g, obtain_like(g, v, TAME), f->domains[1]));
  facts known = {.bound = f->bound, .error = MATHS_ULPS * epsilon_of(v->dtype) * f->bound};
  for (int i = 0; i < operands.count; i++)
    known.error += f->slope * error_of(operands.items[i]->facts);
  return emit(g, declare(g, v->dtype, v->shape, known), f->op, operands, "");
}

static value *discontinuous(generator *g, value *v) {
  static const char *const roundings[] = {"floor", "ceil", "round_nearest_afz",
                                          "round_nearest_even", "sign"};
  v = meet(g, v, EXACT);
  facts known = passed_through(v->facts);
  if (chance(g, 15)) return with_number(g, "remainder", v, chance(g, 50) ? 3 : -0.75);
  if (chance(g, 15)) {
    int64_t exponent_bits = between(g, 2, 11), mantissa_bits = between(g, 1, 24);
    known = (facts){.bound = INFINITY};
    return emit(g, declare(g, v->dtype, v->shape, known), "reduce_precision", VALUES(v),
                format(g, "{exponent_bits = %" PRId64 " : i32, mantissa_bits = %" PRId64 " : i32}",
                       exponent_bits, mantissa_bits));
  }
  known.bound = ceil(known.bound);
  known.integral = true;
  return unary(g, ONE_OF(g, roundings), v, known);
}

/* Each op is rounded on its own, so any operands give equal results. */
static value *transform_narrow_floats(generator *g, value *v) {
  static const char *const unaries[] = {"abs",  "negate",     "ceil", "floor", "round_nearest_even",
                                        "sign", "chlo.square"};
  static const char *const binaries[] = {"add", "subtract", "multiply", "maximum", "minimum"};
  facts unknown = {.bound = INFINITY};
  if (chance(g, 30)) return unary(g, ONE_OF(g, unaries), v, unknown);
  if (chance(g, 15)) {
    value *divisor = splat(g, v->dtype, v->shape, 3);
    return emit(g, declare(g, v->dtype, v->shape, unknown), "divide", VALUES(v, divisor), "");
  }
  const char *op = ONE_OF(g, binaries);
  return in_either_order(g, op, v, obtain_like(g, v, ANYTHING));
}

static value *transform_complex(generator *g, value *v) {
  static const char *const ops[] = {"add", "subtract", "multiply", "maximum", "minimum"};
  if (chance(g, 15)) return unary(g, "negate", v, v->facts);
  const char *op = ONE_OF(g, ops);
  v = meet(g, v, SMALL);
  return in_either_order(g, op, v, obtain_like(g, v, SMALL));
}

value *transform(generator *g, value *v) {
  static value *(*const on_floats[])(generator *, value *) = {
      arithmetic, arithmetic, arithmetic, arithmetic, piecewise_linear, smooth, discontinuous};
  if (chance(g, 12)) {
    value *predicate = obtain(g, KILN_BOOL, chance(g, 80) ? v->shape : (shape){0}, ANYTHING);
    return choose(g, predicate, v, obtain_like(g, v, ANYTHING));
  }
  if (v->dtype == KILN_BOOL) return transform_bools(g, v);
  if (dtype_is_complex(v->dtype)) return transform_complex(g, v);
  if (dtype_is_narrow_float(v->dtype)) return transform_narrow_floats(g, v);
  return dtype_is_integer(v->dtype) ? transform_integers(g, v) : ONE_OF(g, on_floats)(g, v);
}

void step_transform(generator *g) {
  value *v = pick(g);
  do v = transform(g, v);
  while (chance(g, 40));
  keep(g, v);
}

void step_compare(generator *g) {
  static const char *const directions[] = {"EQ", "NE", "LT", "LE", "GT", "GE"};
  bool total_order = chance(g, 20);
  value *a = meet(g, pick(g), total_order ? BITWISE : EXACT);
  value *b = obtain_like(g, a, total_order ? BITWISE : EXACT);
  value *predicate =
      dtype_is_float(a->dtype) && chance(g, 10)
          ? emit(g, declare(g, KILN_BOOL, a->shape, a->facts), "is_finite", VALUES(a), "")
          : compare(g, ONE_OF(g, directions), a, b, total_order);
  keep(g, predicate);
  if (chance(g, 40)) return;
  value *on_true = obtain(g, any_dtype(g), a->shape, ANYTHING);
  keep(g, choose(g, predicate, on_true, obtain_like(g, on_true, ANYTHING)));
}

void step_convert(generator *g) {
  value *v = pick(g);
  keep(g, coerce(g, v, any_dtype(g), v->shape, ANYTHING));
}

/* Only to integers: a float made of random bits could be a signalling NaN. */
void step_bitcast(generator *g) {
  value *v = meet(g, pick(g), BITWISE);
  kiln_dtype to = any_integer_dtype(g);
  int64_t from_size = dtype_bits(v->dtype), to_size = dtype_bits(to);
  shape s = v->shape;
  if (dtype_is_complex(v->dtype) || from_size == 6) return;
  if ((v->dtype == KILN_BOOL && !g->is_exotic) || (from_size > to_size && s.rank == MAX_RANK))
    return;
  if (from_size > to_size) append(&s, from_size / to_size);
  if (from_size < to_size) {
    if (!s.rank) return;
    s.dims[s.rank - 1] = to_size / from_size;
    v = reshape_freely(g, v, s);
    s.rank--;
  }
  if (elements_of(s) > g->max_elements) return;
  keep(g, emit(g, declare(g, to, s, v->facts), "bitcast_convert", VALUES(v), ""));
}
