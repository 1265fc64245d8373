#include "jit/codegen/maths/pair.h"

pair exact_sum(num large, num small) {
  num sum = add(large, small);
  return (pair){sum, sub(small, sub(sum, large))};
}

/* Halves with so few bits that their products are exact. */
static pair halves(num x) {
  int64_t last_kept = INT64_C(1) << (fraction_bits(x) / 2 + 1);
  num high = as_real(bit_and(add(as_bits(x), last_kept >> 1), -last_kept));
  return (pair){high, sub(x, high)};
}

pair exact_product(num a, num b) {
  num product = mul(a, b);
  if (a.unit->target->has_fma) return (pair){product, mad(a, b, negative(product))};
  pair x = halves(a);
  pair y = a.value == b.value ? x : halves(b);
  num error = sub(mul(x.high, y.high), product);
  error = mad(x.low, y.high, mad(x.high, y.low, error));
  return (pair){product, mad(x.low, y.low, error)};
}

pair pair_sum(pair large, pair small) {
  pair sum = exact_sum(large.high, small.high);
  return (pair){sum.high, add(sum.low, add(large.low, small.low))};
}

pair pair_product(pair a, pair b) {
  pair product = exact_product(a.high, b.high);
  return (pair){product.high, mad(a.high, b.low, mad(a.low, b.high, product.low))};
}
