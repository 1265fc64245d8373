/* Reductions, alone and in the row-wise patterns that the compiler fuses. */
#include <string.h>

#include "tests/random/generator.h"

static value *scalar_of(generator *g, kiln_dtype dtype, facts known) {
  return declare(g, dtype, (shape){0}, known);
}

static bool is(const char *op, const char *name) {
  return strcmp(op, name) == 0;
}

static value *extreme_integer(generator *g, kiln_dtype dtype, bool largest) {
  double sign = ldexp(1, dtype_bits(dtype) - 1);
  value *least = splat(g, dtype, (shape){0}, dtype_is_signed(dtype) ? -sign : 0);
  return largest ? unary(g, "not", least, least->facts) : least;
}

static value *identity_of(generator *g, const char *op, kiln_dtype dtype) {
  if (is(op, "maximum") || is(op, "minimum")) {
    if (!is_inexact(dtype)) return extreme_integer(g, dtype, is(op, "minimum"));
    return splat(g, dtype, (shape){0}, is(op, "maximum") ? -INFINITY : INFINITY);
  }
  double all_ones = dtype == KILN_BOOL ? 1 : -1;
  return splat(g, dtype, (shape){0}, is(op, "and") ? all_ones : is(op, "multiply"));
}

static const char *any_associative_op(generator *g, kiln_dtype dtype) {
  static const char *const on_bools[] = {"or", "and", "xor"};
  static const char *const others[] = {"add", "add", "add",      "maximum", "minimum",
                                       "xor", "or",  "multiply", "and"};
  if (dtype == KILN_BOOL) return ONE_OF(g, on_bools);
  return others[below(g, is_inexact(dtype) ? 5 : COUNT_OF(others))];
}

/* Sometimes in a disguise that the compiler has to treat as a general region. */
static value *combine(generator *g, const char *op, value *a, value *b) {
  if (dtype_is_integer(a->dtype) && is(op, "maximum") && chance(g, 30))
    return choose(g, compare(g, "GT", a, b, false), a, b);
  if (is(op, "add") && !dtype_is_narrow_float(a->dtype) && chance(g, 10))
    return binary(g, "subtract", a, unary(g, "negate", b, b->facts));
  return chance(g, 85) ? binary(g, op, a, b) : binary(g, op, b, a);
}

value *by_detour(generator *g, value *v) {
  if (!g->is_exotic || g->max_elements > 256 || !chance(g, 30)) return v;
  return reshape(
      g, update_slice(g, reshape(g, v, (shape){1, {1}}), reshape(g, v, (shape){1, {1}}), NULL),
      v->shape);
}

static void add_input(generator *g, combination *c, const char *op, value *v, int64_t count,
                      bool may_be_empty) {
  int i = c->inputs.count;
  c->dtypes[i] = v->dtype;
  c->sums[i] = is(op, "add");
  if (c->sums[i] &&
      !(isfinite(v->facts.bound) && is_accurate(total_facts(v->dtype, v->facts, count))))
    v = meet(g, v, SMALL);
  c->facts[i] = c->sums[i] ? total_facts(v->dtype, v->facts, count)
                           : (facts){may_be_empty ? INFINITY : v->facts.bound, error_of(v->facts),
                                     .integral = v->facts.integral};
  add_value(&c->inputs, v);
  add_value(&c->inits, identity_of(g, op, v->dtype));
}

static void add_region(generator *g, combination *c, const char *const *ops) {
  int n = c->inputs.count;
  values arguments = {.count = 2 * n}, yields = {0};
  for (int i = 0; i < n; i++) {
    arguments.items[i] = scalar_of(g, c->dtypes[i], c->facts[i]);
    arguments.items[n + i] = scalar_of(g, c->dtypes[i], c->facts[i]);
  }
  scope body;
  open_scope(g, &body);
  for (int i = 0; i < n; i++)
    add_value(&yields,
              by_detour(g, combine(g, ops[i], arguments.items[i], arguments.items[n + i])));
  c->region = close_region(g, &body, arguments, yields);
}

combination any_combination(generator *g, value *first, int64_t count, bool may_be_empty) {
  combination c = {0};
  const char *ops[2] = {0};
  for (int i = 0, n = chance(g, 15) ? 2 : 1; i < n; i++) {
    value *v = i ? obtain(g, any_dtype(g), first->shape, ANYTHING) : first;
    ops[i] = any_associative_op(g, v->dtype);
    add_input(g, &c, ops[i], v, count, may_be_empty);
    /* Zero stays the identity when it is promoted. */
    if (c.sums[i] && !dtype_is_complex(v->dtype) && chance(g, 10))
      c.dtypes[i] = dtype_is_float(v->dtype) ? KILN_F64 : KILN_I64;
  }
  add_region(g, &c, ops);
  return c;
}

values write_combination(generator *g, const char *op, const combination *c, shape s,
                         const char *attributes) {
  values operands = c->inputs, results = {0};
  for (int i = 0; i < c->inputs.count; i++) {
    add_value(&operands, c->inits.items[i]);
    add_value(&results, declare(g, c->dtypes[i], s, c->facts[i]));
  }
  write_op(g, results, op, operands, format(g, "(%s) {%s}", c->region, attributes));
  return results;
}

static values write_reduce(generator *g, const combination *c, numbers dims) {
  return write_combination(g, "reduce", c, dims_apart(c->inputs.items[0]->shape, dims),
                           format(g, "dimensions = %s", array_text(g, dims)));
}

/* Unlike the steps, this leaves it to the caller to keep a sum accurate. */
value *reduce(generator *g, const char *op, value *v, numbers dims) {
  int64_t count = elements_of(dims_at(v->shape, dims));
  combination c = {0};
  add_input(g, &c, op, v, 1, count == 0);
  if (c.sums[0]) c.facts[0] = total_facts(v->dtype, c.inputs.items[0]->facts, count);
  add_region(g, &c, &op);
  return write_reduce(g, &c, dims).items[0];
}

static numbers any_reduced_dims(generator *g, int rank) {
  if (rank && chance(g, 35)) return (numbers){1, {rank - 1}};
  return some_dims(g, (int)between(g, rank && chance(g, 95), rank), rank);
}

void step_reduce(generator *g) {
  value *v = pick(g);
  numbers dims = any_reduced_dims(g, v->shape.rank);
  int64_t count = elements_of(dims_at(v->shape, dims));
  combination c = any_combination(g, v, count + 1, count == 0);
  /* kiln uses the initial value exactly once, so it need not be the identity. */
  if (chance(g, 15)) {
    c.inits.items[0] = fresh(g, v->dtype, (shape){0}, SMALL);
    facts init = c.inits.items[0]->facts;
    c.facts[0] = c.sums[0]
                     ? total_facts(v->dtype, either(c.inputs.items[0]->facts, init), count + 1)
                     : either(c.facts[0], init);
  }
  keep_all(g, write_reduce(g, &c, dims));
}

/* As JAX writes it: a NaN wins, and so does the first of equals. */
void step_argmax(generator *g) {
  value *v = meet(g, pick_with_rank(g, 1), EXACT);
  int dim = (int)below(g, v->shape.rank);
  bool largest = chance(g, 60);
  kiln_dtype index = chance(g, 80) ? KILN_I32 : KILN_I64;
  combination c = {0};
  add_input(g, &c, largest ? "maximum" : "minimum", v, 1, v->shape.dims[dim] == 0);
  add_input(g, &c, "add", iota(g, index, v->shape, dim), 1, false);
  value *a = scalar_of(g, v->dtype, v->facts), *i = scalar_of(g, index, v->facts);
  value *b = scalar_of(g, v->dtype, v->facts), *j = scalar_of(g, index, v->facts);
  scope body;
  open_scope(g, &body);
  value *beats = compare(g, largest ? "GT" : "LT", a, b, false);
  value *wins = binary(g, "or", beats, compare(g, "NE", a, a, false));
  value *ties = compare(g, "EQ", a, b, false);
  value *wins_tie = binary(g, "and", ties, compare(g, "LT", i, j, false));
  value *best = choose(g, wins, a, b), *place = choose(g, binary(g, "or", wins, wins_tie), i, j);
  c.region = close_region(g, &body, VALUES(a, i, b, j), VALUES(best, place));
  values results = write_reduce(g, &c, (numbers){1, {dim}});
  if (chance(g, 50)) keep(g, results.items[0]);
  keep(g, results.items[1]);
}

/* Back to the shape that it was reduced from, directly or through size-1 dimensions. */
static value *spread_back(generator *g, value *v, shape s, numbers dims) {
  numbers kept = other_dims(dims, s.rank);
  if (chance(g, 50)) return broadcast(g, v, s, kept);
  shape with_ones = s;
  for (int i = 0; i < dims.rank; i++) with_ones.dims[dims.dims[i]] = 1;
  return broadcast(g, broadcast(g, v, with_ones, kept), s, other_dims((numbers){0}, s.rank));
}

/* Like a normalisation: reduce, work on the statistic, combine it with each element, and again. */
void step_rows(generator *g) {
  value *v = pick_with_rank(g, 1);
  numbers dims = any_reduced_dims(g, v->shape.rank);
  do {
    v = meet(g, v, SMALL);
    value *statistic = reduce(g, any_associative_op(g, v->dtype), v, dims);
    if (chance(g, 50)) statistic = transform(g, statistic);
    if (chance(g, 25)) keep(g, statistic);
    statistic = spread_back(g, meet(g, statistic, TAME), v->shape, dims);
    v = binary(g, v->dtype == KILN_BOOL ? "xor" : "subtract", v, statistic);
    if (chance(g, 15)) dims = any_reduced_dims(g, v->shape.rank);
  } while (chance(g, 45));
  keep(g, v);
}

/* All its terms are positive, so its error is relative however small the results are. */
void step_softmax(generator *g) {
  value *v = pick_with_rank(g, 1);
  kiln_dtype dtype = v->dtype == KILN_F32 || v->dtype == KILN_F64 ? v->dtype : any_float_dtype(g);
  numbers dims = any_reduced_dims(g, v->shape.rank);
  int64_t count = elements_of(dims_at(v->shape, dims));
  if (count == 0 || count > 4096) return;
  v = coerce(g, v, dtype, v->shape, TAME);
  if (v->facts.bound > 16) v = clamp(g, v, 16);
  value *largest = spread_back(g, reduce(g, "maximum", v, dims), v->shape, dims);
  value *shifted = binary(g, "subtract", v, largest);
  value *terms = unary(g, "exponential", shifted, (facts){.bound = 1});
  value *total = spread_back(g, reduce(g, "add", terms, dims), v->shape, dims);
  double term_error = expm1(shifted->facts.error) + MATHS_ULPS * epsilon_of(dtype);
  facts known = {1, .relative_error = 2 * term_error + (double)(count + 2) * epsilon_of(dtype)};
  keep(g, emit(g, declare(g, dtype, v->shape, known), "divide", VALUES(terms, total), ""));
}
