#include "tests/random/generator.h"

/* As JAX sorts floats: one zero and one NaN, in total order. */
static value *canonical(generator *g, value *v) {
  if (!dtype_is_float(v->dtype)) return v;
  value *zero = splat(g, v->dtype, v->shape, 0), *nan = splat(g, v->dtype, v->shape, NAN);
  value *unsigned_zero = choose(g, compare(g, "EQ", v, zero, false), zero, v);
  return choose(g, compare(g, "NE", v, v, false), nan, unsigned_zero);
}

/* A key with many ties. */
static value *coarse(generator *g, value *v) {
  if (dtype_is_float(v->dtype)) return unary(g, "abs", v, v->facts);
  return dtype_is_integer(v->dtype) ? with_number(g, "and", v, 6) : v;
}

static value *unchanged(generator *g, value *v) {
  (void)g;
  return v;
}

typedef struct ordering {
  value *(*key)(generator *g, value *v);
  need need;
  bool total_order;
} ordering;

static value *precedes(generator *g, ordering order, value *a, value *b) {
  bool ascends = chance(g, 60);
  if (chance(g, 70)) return compare(g, ascends ? "LT" : "GT", a, b, order.total_order);
  if (chance(g, 50)) return compare(g, ascends ? "GT" : "LT", b, a, order.total_order);
  return unary(g, "not", compare(g, ascends ? "GE" : "LE", a, b, order.total_order), a->facts);
}

/* Orders by the first `num_keys` operands, of which earlier ones weigh more. */
static const char *comparator(generator *g, values operands, int num_keys, ordering order) {
  values arguments = {0};
  for (int i = 0; i < 2 * operands.count; i++) {
    const value *v = operands.items[i / 2];
    add_value(&arguments, declare(g, v->dtype, (shape){0}, v->facts));
  }
  scope body;
  open_scope(g, &body);
  value *result = NULL;
  for (int i = num_keys - 1; i >= 0; i--) {
    value *a = order.key(g, arguments.items[2 * i]), *b = order.key(g, arguments.items[2 * i + 1]);
    value *here = precedes(g, order, a, b);
    if (result) result = binary(g, "and", compare(g, "EQ", a, b, order.total_order), result);
    result = result ? binary(g, "or", here, result) : here;
  }
  result = by_detour(g, result);
  return close_region(g, &body, arguments, VALUES(result));
}

/* The interpreter takes too long over the largest tensors. */
static value *pick_sortable(generator *g) {
  value *v = pick_with_rank(g, 1);
  shape s = v->shape;
  while (elements_of(s) > 60000) {
    int64_t *size = &s.dims[below(g, s.rank)];
    *size = ceil_div(*size, 2);
  }
  return reshape_freely(g, v, s);
}

void step_sort(generator *g) {
  static const ordering orderings[] = {{canonical, EXACT, true},
                                       {unchanged, BITWISE, true},
                                       {unchanged, SMALL, false},
                                       {coarse, SMALL, false}};
  /* Complex numbers have no total order, and some narrow floats no NaN. */
  ordering order = g->is_exotic ? orderings[between(g, 2, 3)] : ONE_OF(g, orderings);
  value *v = meet(g, pick_sortable(g), order.need);
  int count = (int)between(g, 1, 3), num_keys = chance(g, 70) ? 1 : (int)between(g, 1, count);
  int rank = v->shape.rank, dim = chance(g, 60) ? rank - 1 : (int)below(g, rank);
  values operands = VALUES(v), results = {0};
  for (int i = 1; i < count; i++) {
    need n = i < num_keys ? order.need : ANYTHING;
    add_value(&operands, chance(g, 40) ? iota(g, KILN_I32, v->shape, dim)
                                       : obtain(g, any_dtype(g), v->shape, n));
  }
  const char *region = comparator(g, operands, num_keys, order);
  for (int i = 0; i < count; i++) {
    const value *operand = operands.items[i];
    add_value(&results, keep(g, declare(g, operand->dtype, v->shape, operand->facts)));
  }
  write_op(g, results, "sort", operands,
           format(g, "(%s) {dimension = %d : i64, is_stable = true}", region,
                  chance(g, 20) ? dim - rank : dim));
}

void step_top_k(generator *g) {
  value *v = meet(g, pick_sortable(g), BITWISE);
  if (dtype_is_complex(v->dtype)) return;
  shape s = v->shape;
  int64_t *k = &s.dims[s.rank - 1];
  *k = chance(g, 15) ? *k : min64(*k, any_size(g, *k));
  value *largest = declare(g, v->dtype, s, v->facts), *places = declare(g, KILN_I32, s, v->facts);
  write_op(g, VALUES(largest, places), "chlo.top_k", VALUES(v),
           format(g, "{k = %" PRId64 " : i64}", *k));
  keep(g, largest);
  keep(g, places);
}
