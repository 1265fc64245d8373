/* Index arithmetic. Division and remainder are taken apart term by term, and put back together
 * where a sum holds both, so that reshapes which undo each other leave nothing behind. */
#include "base/numbers.h"
#include "jit/passes/expr.h"

typedef struct term {
  expr atom;
  int64_t scale;
} term;

/* Terms are in id order, and no atom is a sum or has only one value. */
typedef struct linear {
  VEC(term) terms;
  int64_t offset;
} linear;

/* Only an index under a false guard can overflow, and its value is never used. */
static int64_t wrapping_add_product(int64_t a, int64_t b, int64_t c) {
  return (int64_t)((uint64_t)a + (uint64_t)b * (uint64_t)c);
}

static void add_atom(expr_pool *p, linear *l, expr atom, int64_t scale) {
  for (size_t i = 0; i < l->terms.count; i++) {
    if (l->terms.items[i].atom != atom) continue;
    l->terms.items[i].scale = wrapping_add_product(l->terms.items[i].scale, scale, 1);
    return;
  }
  VEC_PUSH(p->arena, &l->terms, (term){atom, scale});
  term *terms = l->terms.items;
  for (size_t i = l->terms.count - 1; i && terms[i - 1].atom->id > atom->id; i--) {
    terms[i] = terms[i - 1];
    terms[i - 1] = (term){atom, scale};
  }
}

static void add_scaled(expr_pool *p, linear *l, expr e, int64_t scale) {
  if (e->kind == EXPR_CONSTANT || e->kind == EXPR_SUM)
    l->offset = wrapping_add_product(l->offset, scale, e->value);
  else if (e->min == e->max)
    l->offset = wrapping_add_product(l->offset, scale, e->min);
  else
    add_atom(p, l, e, scale);
  for (int i = 0; e->kind == EXPR_SUM && i < e->num_args; i++)
    add_atom(p, l, e->args[i], wrapping_add_product(0, scale, e->scales[i]));
}

static bool extend_bound(int64_t *bound, int64_t scale, int64_t by) {
  int64_t product;
  return !__builtin_mul_overflow(scale, by, &product) &&
         !__builtin_add_overflow(*bound, product, bound);
}

static bool is_quotient_beside(expr quotient, expr remainder) {
  expr dividend = remainder->args[0];
  if (quotient->kind != EXPR_QUOTIENT) return false;
  if (quotient->args[0] == dividend) return quotient->value == remainder->value;
  return dividend->kind == EXPR_QUOTIENT && quotient->args[0] == dividend->args[0] &&
         quotient->value == dividend->value * remainder->value;
}

/* Turns one n * (x / n) + x % n into x. */
static bool undo_division(expr_pool *p, linear *l) {
  for (size_t i = 0; i < l->terms.count; i++) {
    term remainder = l->terms.items[i];
    if (remainder.atom->kind != EXPR_REMAINDER || !remainder.scale) continue;
    for (size_t j = 0; j < l->terms.count; j++) {
      term *quotient = &l->terms.items[j];
      if (!is_quotient_beside(quotient->atom, remainder.atom) ||
          quotient->scale != wrapping_add_product(0, remainder.scale, remainder.atom->value))
        continue;
      quotient->scale = l->terms.items[i].scale = 0;
      add_scaled(p, l, remainder.atom->args[0], remainder.scale);
      return true;
    }
  }
  return false;
}

static expr from_linear(expr_pool *p, linear *l) {
  while (undo_division(p, l)) continue;
  expr *atoms = NEW_ARRAY(p->arena, expr, l->terms.count);
  int64_t *scales = NEW_ARRAY(p->arena, int64_t, l->terms.count);
  struct expr_node sum = {.kind = EXPR_SUM, .dtype = KILN_I64, .args = atoms, .scales = scales};
  sum.value = sum.min = sum.max = l->offset;
  bool bounded = true;
  for (size_t i = 0; i < l->terms.count; i++) {
    term t = l->terms.items[i];
    if (!t.scale) continue;
    atoms[sum.num_args] = t.atom;
    scales[sum.num_args++] = t.scale;
    bounded &= extend_bound(t.scale > 0 ? &sum.min : &sum.max, t.scale, t.atom->min);
    bounded &= extend_bound(t.scale > 0 ? &sum.max : &sum.min, t.scale, t.atom->max);
  }
  if (!bounded || sum.min < -INT64_MAX / 4 || sum.max > INT64_MAX / 4) {
    sum.min = -INT64_MAX / 4;
    sum.max = INT64_MAX / 4;
  }
  if (sum.min == sum.max) return index_constant(p, sum.min);
  if (sum.num_args == 1 && scales[0] == 1 && !sum.value) return atoms[0];
  return expr_intern(p, &sum);
}

expr index_constant(expr_pool *p, int64_t value) {
  return expr_constant(p, KILN_I64, (scalar)value);
}

expr index_variable(expr_pool *p, int64_t number, int64_t extent) {
  if (extent == 1) return index_constant(p, 0);
  return expr_intern(p, &(struct expr_node){.kind = EXPR_VARIABLE,
                                            .dtype = KILN_I64,
                                            .value = number,
                                            .variables = variable_bit(number),
                                            .max = extent - 1});
}

expr index_sum(expr_pool *p, int64_t offset, int count, const expr *terms, const int64_t *scales) {
  linear l = {.offset = offset};
  for (int i = 0; i < count; i++) add_scaled(p, &l, terms[i], scales[i]);
  return from_linear(p, &l);
}

expr index_add(expr_pool *p, expr a, int64_t scale, expr b) {
  return index_sum(p, 0, 2, (expr[]){a, b}, (int64_t[]){1, scale});
}

expr index_offset(expr_pool *p, expr a, int64_t offset) {
  return offset ? index_sum(p, offset, 1, &a, (int64_t[]){1}) : a;
}

/* Writes a as factor * whole + rest, where `whole` takes the terms that the factor divides. */
static void factor_out(expr_pool *p, expr a, int64_t factor, expr *whole, expr *rest) {
  linear all = {0}, high = {0}, low = {0};
  add_scaled(p, &all, a, 1);
  for (size_t i = 0; i < all.terms.count; i++) {
    term t = all.terms.items[i];
    bool divides = t.scale % factor == 0;
    add_atom(p, divides ? &high : &low, t.atom, divides ? t.scale / factor : t.scale);
  }
  /* The rest's least value falls in [0, factor). */
  low.offset = all.offset;
  high.offset = floor_div(from_linear(p, &low)->min, factor);
  low.offset = wrapping_add_product(low.offset, -high.offset, factor);
  *whole = from_linear(p, &high);
  *rest = from_linear(p, &low);
}

typedef struct division {
  expr quotient, remainder;
} division;

static expr division_atom(expr_pool *p, expr_kind kind, expr a, int64_t divisor) {
  int64_t max = kind == EXPR_QUOTIENT ? a->max / divisor : divisor - 1;
  return expr_intern(p, &(struct expr_node){.kind = kind,
                                            .dtype = KILN_I64,
                                            .value = divisor,
                                            .num_args = 1,
                                            .args = &a,
                                            .max = max});
}

static division divide(expr_pool *p, expr a, int64_t divisor);

/* `a` is not negative, and none of its terms is a multiple of the divisor. */
static division divide_rest(expr_pool *p, expr a, int64_t divisor) {
  if (a->max < divisor) return (division){index_constant(p, 0), a};
  for (int i = 0; a->kind == EXPR_SUM && i < a->num_args; i++) {
    int64_t factor = a->scales[i];
    if (factor < 2 || divisor % factor) continue;
    expr whole, rest;
    factor_out(p, a, factor, &whole, &rest);
    if (rest->max >= factor) continue;
    division coarse = divide(p, whole, divisor / factor);
    return (division){coarse.quotient, index_add(p, rest, factor, coarse.remainder)};
  }
  expr quotient = a->kind == EXPR_QUOTIENT ? index_divide(p, a->args[0], a->value * divisor)
                                           : division_atom(p, EXPR_QUOTIENT, a, divisor);
  return (division){quotient, division_atom(p, EXPR_REMAINDER, a, divisor)};
}

static division divide(expr_pool *p, expr a, int64_t divisor) {
  if (divisor == 1) return (division){a, index_constant(p, 0)};
  expr whole, rest;
  factor_out(p, a, divisor, &whole, &rest);
  division d = divide_rest(p, rest, divisor);
  return (division){index_add(p, whole, 1, d.quotient), d.remainder};
}

expr index_divide(expr_pool *p, expr a, int64_t divisor) {
  return divide(p, a, divisor).quotient;
}

expr index_modulo(expr_pool *p, expr a, int64_t divisor) {
  return divide(p, a, divisor).remainder;
}

static expr typed_constant(expr_pool *p, kiln_dtype dtype, int64_t value) {
  return expr_constant(p, dtype, scalar_from_int(dtype, value));
}

expr index_clamp(expr_pool *p, expr e, int64_t min, int64_t max) {
  bool narrow = dtype_bits(e->dtype) <= 32 && max <= INT32_MAX;
  if (e->dtype == KILN_U64 || (e->dtype == KILN_U32 && narrow))
    e = expr_binary(p, OP_MINIMUM, e, typed_constant(p, e->dtype, max));
  kiln_dtype dtype = narrow ? KILN_I32 : KILN_I64;
  e = expr_convert(p, e, dtype);
  if (e->min < min) e = expr_binary(p, OP_MAXIMUM, e, typed_constant(p, dtype, min));
  if (e->max > max) e = expr_binary(p, OP_MINIMUM, e, typed_constant(p, dtype, max));
  return expr_convert(p, e, KILN_I64);
}

bool index_is_narrow(expr index) {
  return index->min >= INT32_MIN && index->max <= INT32_MAX;
}

static expr compare_with(expr_pool *p, comparison direction, expr a, int64_t bound) {
  scalar_op op = {
      .code = OP_COMPARE, .operand = a->dtype, .result = KILN_BOOL, .direction = direction};
  return expr_apply(p, &op, (expr[]){a, typed_constant(p, a->dtype, bound)}, 2);
}

expr index_below(expr_pool *p, expr a, int64_t end) {
  if (index_is_narrow(a) && end <= INT32_MAX) a = expr_convert(p, a, KILN_I32);
  return guard_both(p, compare_with(p, CMP_GT, a, -1), compare_with(p, CMP_LT, a, end));
}

expr index_flatten(expr_pool *p, const expr *indices, const int64_t *extents, int count) {
  int64_t strides[MAX_DIMS], stride = 1;
  for (int d = count; d--; stride *= extents[d]) strides[d] = stride;
  return index_sum(p, 0, count, indices, strides);
}

void index_unflatten(expr_pool *p, expr flat, const int64_t *extents, int count, expr *indices) {
  for (int d = count - 1; d > 0; d--) {
    division digits = divide(p, flat, extents[d]);
    indices[d] = digits.remainder;
    flat = digits.quotient;
  }
  if (count) indices[0] = flat;
}

bool index_stride(expr index, int64_t variable, int64_t *stride) {
  bool is_sum = index->kind == EXPR_SUM;
  *stride = 0;
  for (int i = 0; i < (is_sum ? index->num_args : 1); i++) {
    expr atom = is_sum ? index->args[i] : index;
    if (!depends_on(atom, variable)) continue;
    if (atom->kind != EXPR_VARIABLE) return false;
    *stride = is_sum ? index->scales[i] : 1;
  }
  return true;
}
