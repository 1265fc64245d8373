/* Numbers held as the unevaluated sum of two floats, for about twice the precision. */
#pragma once

#include "jit/codegen/maths/num.h"

typedef struct pair {
  num high, low;
} pair;

static inline pair pair_constant(num model, const double parts[2]) {
  return (pair){like(model, parts[0]), like(model, parts[1])};
}

/* Exact if |large| >= |small|, or `large` is zero. */
pair exact_sum(num large, num small);
/* Exact unless it overflows or underflows. */
pair exact_product(num a, num b);

pair pair_sum(pair large, pair small);
pair pair_product(pair a, pair b);
