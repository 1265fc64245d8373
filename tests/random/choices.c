/* Random numbers, types and lists of dimensions. */
#include <string.h>

#include "tests/random/generator.h"

/* SplitMix64. */
uint64_t random_next(uint64_t *state) {
  uint64_t x = *state += 0x9e3779b97f4a7c15U;
  x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9U;
  x = (x ^ x >> 27) * 0x94d049bb133111ebU;
  return x ^ x >> 31;
}

int64_t below(generator *g, int64_t limit) {
  return limit > 0 ? (int64_t)(random_next(&g->random) % (uint64_t)limit) : 0;
}

int64_t between(generator *g, int64_t low, int64_t high) {
  return low + below(g, high - low + 1);
}

bool chance(generator *g, int percent) {
  return below(g, 100) < percent;
}

kiln_dtype any_integer_dtype(generator *g) {
  if (g->is_exotic && chance(g, 30)) return (kiln_dtype)between(g, KILN_I2, KILN_U4);
  return chance(g, 40) ? KILN_I32 : (kiln_dtype)between(g, KILN_I8, KILN_U64);
}

kiln_dtype any_float_dtype(generator *g) {
  return chance(g, 75) ? KILN_F32 : KILN_F64;
}

/* All but f8e8m0fnu, which has no zero to pad or to start a sum with. */
static kiln_dtype any_exotic_float(generator *g) {
  if (chance(g, 75)) return (kiln_dtype)between(g, KILN_F16, KILN_C128);
  kiln_dtype tiny = (kiln_dtype)between(g, KILN_F8E3M4, KILN_F4E2M1FN);
  return tiny == KILN_F8E8M0FNU ? KILN_BF16 : tiny;
}

kiln_dtype any_dtype(generator *g) {
  if (g->is_exotic && chance(g, 55)) return any_exotic_float(g);
  if (chance(g, 55)) return any_float_dtype(g);
  return chance(g, 15) ? KILN_BOOL : any_integer_dtype(g);
}

int64_t any_size(generator *g, int64_t limit) {
  static const int64_t sizes[] = {1, 1, 2, 2, 3, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 32, 33, 64, 65};
  if (chance(g, 1)) return 0;
  int64_t size = chance(g, 85) ? ONE_OF(g, sizes) : between(g, 1, 300);
  return size <= limit ? size : between(g, 1, max64(limit, 1));
}

/* One dimension makes up the size, to within a factor of two of the target. */
static shape large_shape(generator *g) {
  int64_t room = chance(g, 15) ? g->max_elements : between(g, 100000, 250000);
  shape s = {.rank = (int)between(g, 1, 4)};
  numbers order = permutation(g, s.rank);
  for (int i = 1; i < s.rank; i++) {
    int64_t size = chance(g, 50) ? between(g, 20, 512) : any_size(g, 512);
    s.dims[order.dims[i]] = size = max64(1, min64(size, room));
    room /= size;
  }
  s.dims[order.dims[0]] = room;
  return s;
}

shape any_shape(generator *g) {
  static const int ranks[] = {0, 1, 1, 1, 2, 2, 2, 2, 2, 3, 3, 3, 4, 4, 5, 6};
  if (g->program->is_large) return large_shape(g);
  shape s = {.rank = ONE_OF(g, ranks)};
  numbers order = permutation(g, s.rank);
  int64_t room = g->max_elements / 4;
  for (int i = 0; i < s.rank; i++) {
    s.dims[order.dims[i]] = any_size(g, s.rank - i > 3 ? min64(room, 5) : room);
    room /= max64(s.dims[order.dims[i]], 1);
  }
  return s;
}

numbers permutation(generator *g, int count) {
  numbers list = {.rank = count};
  for (int i = 0; i < count; i++) {
    int64_t other = below(g, i + 1);
    list.dims[i] = list.dims[other];
    list.dims[other] = i;
  }
  return list;
}

numbers some_dims(generator *g, int count, int limit) {
  numbers list = permutation(g, limit);
  list.rank = count;
  return list;
}

numbers repeated(int64_t item, int count) {
  numbers list = {0};
  while (list.rank < count) append(&list, item);
  return list;
}

bool contains(numbers list, int64_t item) {
  for (int i = 0; i < list.rank; i++)
    if (list.dims[i] == item) return true;
  return false;
}

numbers other_dims(numbers dims, int rank) {
  numbers others = {0};
  for (int d = 0; d < rank; d++)
    if (!contains(dims, d)) append(&others, d);
  return others;
}

numbers sorted(numbers list) {
  return other_dims(other_dims(list, MAX_RANK), MAX_RANK);
}

shape dims_at(shape s, numbers dims) {
  shape taken = {0};
  for (int i = 0; i < dims.rank; i++) append(&taken, s.dims[dims.dims[i]]);
  return taken;
}

shape dims_apart(shape s, numbers dims) {
  return dims_at(s, other_dims(dims, s.rank));
}

bool same_shape(shape a, shape b) {
  return a.rank == b.rank && memcmp(a.dims, b.dims, (size_t)a.rank * sizeof *a.dims) == 0;
}

int64_t elements_of(shape s) {
  int64_t count = 1;
  for (int d = 0; d < s.rank; d++) count *= s.dims[d];
  return count;
}

size_t bytes_of(const value *v) {
  return (size_t)elements_of(v->shape) * kiln_dtype_size(v->dtype);
}
