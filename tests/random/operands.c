/* Where a step's operands come from: the pool, new arguments and constants. */
#include <string.h>

#include "tests/random/generator.h"

enum { MAX_CONSTANT_ELEMENTS = 2048 };

value *keep(generator *g, value *v) {
  if (g->pool_end < MAX_POOL) g->pool[g->pool_end++] = v;
  return v;
}

void keep_all(generator *g, values list) {
  for (int i = 0; i < list.count; i++) keep(g, list.items[i]);
}

/* How the elements of a new tensor are drawn. */
typedef struct distribution {
  enum { INTEGERS, REALS, BITS } kind;
  int64_t low, high;
  int extremes; /* in percent */
} distribution;

static uint64_t draw_extreme(generator *g, kiln_dtype dtype) {
  static const double floats[] = {NAN, INFINITY, -INFINITY, -0.0, 0.0, 3e9, -3e9, 1e19, 0.5, -2.5};
  if (dtype_is_float(dtype)) return scalar_from_double(dtype, ONE_OF(g, floats));
  uint64_t sign = UINT64_C(1) << (dtype_bits(dtype) - 1);
  uint64_t integers[] = {0, 1, UINT64_MAX, sign, sign - 1};
  return ONE_OF(g, integers);
}

static uint64_t draw(generator *g, kiln_dtype dtype, distribution d) {
  if (dtype == KILN_BOOL) return (uint64_t)below(g, 2);
  if (d.extremes && chance(g, d.extremes)) return draw_extreme(g, dtype);
  if (d.kind == BITS) return random_next(&g->random);
  if (d.kind == REALS) {
    double unit = (double)(random_next(&g->random) >> 11) * 0x1p-53;
    return scalar_from_double(dtype, (double)d.low + unit * (double)(d.high - d.low));
  }
  int64_t integer = between(g, d.low, d.high);
  return dtype_is_float(dtype) ? scalar_from_double(dtype, (double)integer) : (uint64_t)integer;
}

static unsigned char *draw_many(generator *g, kiln_dtype dtype, int64_t count, distribution d) {
  kiln_dtype part = dtype_part(dtype);
  unsigned char *data = allocate(g, (size_t)count * kiln_dtype_size(dtype));
  for (int64_t i = 0; i < (dtype == part ? count : 2 * count); i++)
    scalar_store(part, data, i, draw(g, part, d) & (UINT64_MAX >> (64 - dtype_bits(part))));
  return data;
}

static value *constant(generator *g, value *v, const void *data, size_t size) {
  char *hex = allocate(g, 2 * size + 1);
  for (size_t i = 0; i < size; i++) snprintf(hex + 2 * i, 3, "%02X", ((unsigned char *)data)[i]);
  const char *elements = format(g, "\"0x%s\"", hex);
  if (v->dtype == KILN_BOOL && size == 1) elements = *(const char *)data ? "true" : "false";
  return emit(g, v, "constant", (values){0},
              format(g, "{value = dense<%s> : %s}", bytes_of(v) ? elements : "", v->type));
}

value *splat(generator *g, kiln_dtype dtype, shape s, double number) {
  if (s.rank && chance(g, 50))
    return broadcast(g, splat(g, dtype, (shape){0}, number), s, (numbers){0});
  scalar bits[2] = {is_inexact(dtype) ? scalar_from_double(dtype_part(dtype), number)
                                      : scalar_from_int(dtype, (int64_t)number)};
  facts known = exactly(isnan(number) ? INFINITY : number);
  return constant(g, declare(g, dtype, s, known), bits, kiln_dtype_size(dtype));
}

/* Integers from d.low to d.high in an irregular order, where no argument can be added. */
static value *scrambled_iota(generator *g, kiln_dtype dtype, shape s, distribution d) {
  value *v = reshape(g, iota(g, KILN_U32, (shape){1, {elements_of(s)}}, 0), s);
  v = with_number(g, "shift_right_logical", with_number(g, "multiply", v, 2654435761.0), 9);
  v = with_number(g, "remainder", v, dtype == KILN_BOOL ? 2 : (double)(d.high - d.low + 1));
  if (dtype != KILN_BOOL) v = with_number(g, "add", convert(g, v, KILN_I32), (double)d.low);
  v = convert(g, v, dtype);
  v->facts = exactly((double)max64(-d.low, d.high));
  return v;
}

static value *source(generator *g, kiln_dtype dtype, shape s, distribution d) {
  program *p = g->program;
  int64_t count = elements_of(s);
  bool is_argument = !g->in_callee && p->num_arguments < MAX_ARGUMENTS &&
                     (count > MAX_CONSTANT_ELEMENTS || chance(g, 85));
  if (!is_argument && count > MAX_CONSTANT_ELEMENTS) return scrambled_iota(g, dtype, s, d);
  facts known = exactly(d.extremes ? INFINITY : (double)max64(-d.low, d.high));
  known.integral = d.kind == INTEGERS && !d.extremes;
  value *v = declare(g, dtype, s, known);
  unsigned char *data = draw_many(g, dtype, count, d);
  if (!is_argument) return constant(g, v, data, bytes_of(v));
  /* Any byte but zero is true. */
  if (dtype == KILN_BOOL && chance(g, 30))
    for (int64_t i = 0; i < count; i++) data[i] *= (unsigned char)between(g, 1, 255);
  v->data = data;
  return p->arguments[p->num_arguments++] = v;
}

value *fresh(generator *g, kiln_dtype dtype, shape s, need n) {
  if (dtype != KILN_BOOL && s.rank && chance(g, 6))
    return meet(g, iota(g, dtype, s, (int)below(g, s.rank)), n);
  distribution d = {INTEGERS, -4, 4, 0};
  if (dtype_is_integer(dtype) && chance(g, 50)) d = (distribution){BITS, -100, 100, 10};
  if (is_exotic_float(dtype) && n == TAME) n = SMALL;
  if (is_inexact(dtype) && n != SMALL && chance(g, 45))
    d = (distribution){REALS, -2, 2, n < TAME && chance(g, 30) ? 8 : 0};
  value *v = source(g, dtype, s, d);
  v->facts.bitwise |= n == BITWISE;
  return v;
}

static value *from_pool(generator *g) {
  int available = g->pool_end - g->pool_start;
  return g->pool[g->pool_end - 1 - below(g, chance(g, 65) ? min64(available, 2) : available)];
}

value *pick_with_rank(generator *g, int least) {
  int64_t worthwhile = g->program->is_large ? 10000 : 2;
  for (int tries = 0; tries < 3 && g->pool_end > g->pool_start && chance(g, 94); tries++) {
    value *v = from_pool(g);
    if (v->shape.rank >= least && (elements_of(v->shape) >= worthwhile || chance(g, 30))) return v;
  }
  shape s;
  do s = any_shape(g);
  while (s.rank < least);
  return keep(g, fresh(g, any_dtype(g), s, ANYTHING));
}

value *pick(generator *g) {
  return pick_with_rank(g, 0);
}

/* Any exact float, NaNs included, as a small integer with a zero of known sign. */
static value *through_integers(generator *g, value *v) {
  value *integers = with_number(g, "remainder", convert(g, v, KILN_I32), SMALL_BOUND - 1);
  value *result = convert(g, integers, v->dtype);
  result->facts = exactly(SMALL_BOUND - 1);
  return result;
}

value *meet(generator *g, value *v, need n) {
  if (satisfies(v, n)) return v;
  bool is_exact = satisfies(v, EXACT), is_finite = isfinite(v->facts.bound);
  bool clamp_suffices = n == TAME ? error_of(v->facts) <= 1e-4 : n == SMALL && v->facts.integral;
  if (is_finite && clamp_suffices && !is_exotic_float(v->dtype) && (!is_exact || chance(g, 40)))
    return clamp(g, v, SMALL_BOUND);
  return is_exact ? through_integers(g, v) : fresh(g, v->dtype, v->shape, n);
}

value *coerce(generator *g, value *v, kiln_dtype dtype, shape s, need n) {
  v = reshape_freely(g, v, s);
  bool tolerates_error = dtype == KILN_F32 || dtype == KILN_F64;
  if (v->dtype != dtype) v = convert(g, tolerates_error ? v : meet(g, v, EXACT), dtype);
  return meet(g, v, n);
}

value *obtain(generator *g, kiln_dtype dtype, shape s, need n) {
  if (g->pool_end == g->pool_start || chance(g, 30)) return fresh(g, dtype, s, n);
  for (int i = g->pool_end - 1; i >= g->pool_start; i--)
    if (same_shape(g->pool[i]->shape, s) && chance(g, 35))
      return coerce(g, g->pool[i], dtype, s, n);
  if (s.rank && chance(g, 25)) {
    numbers dims = sorted(some_dims(g, (int)below(g, s.rank), s.rank));
    return broadcast(g, fresh(g, dtype, dims_at(s, dims), n), s, dims);
  }
  value *v = from_pool(g);
  /* Stretching a small tensor would leave most elements equal, and hide wrong indices. */
  if (elements_of(v->shape) < elements_of(s) / 8) return fresh(g, dtype, s, n);
  return coerce(g, v, dtype, s, n);
}

value *obtain_like(generator *g, const value *v, need n) {
  return obtain(g, v->dtype, v->shape, n);
}

value *obtain_indices(generator *g, kiln_dtype dtype, shape s, int64_t limit) {
  if (chance(g, 70)) return source(g, dtype, s, (distribution){INTEGERS, -1, limit + 1, 4});
  value *v = with_number(g, "remainder", obtain(g, KILN_U32, s, ANYTHING), (double)limit + 3);
  return convert(g, with_number(g, "subtract", convert(g, v, KILN_I32), 1), dtype);
}
