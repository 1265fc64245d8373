/* Batch normalisation. A statistic has one element for each feature. */
#include "base/numbers.h"
#include "jit/decompose/rules.h"

typedef struct batch {
  term operand;
  const ir_batch_norm *attributes;
} batch;

static term for_each_element(const batch *b, term statistic) {
  return term_broadcast(statistic, type_of(b->operand), IR_LIST(b->attributes->feature_dim));
}

static term total(const batch *b, term x) {
  return term_reduce(OP_ADD, x,
                     dims_except(x.builder, type_of(x).rank, b->attributes->feature_dim));
}

static term per_element(const batch *b, term sum) {
  int64_t features = max64(type_elements(type_of(sum)), 1);
  int64_t count = type_elements(type_of(b->operand)) / features;
  return divide(sum, count);
}

static term deviation(const batch *b, term variance) {
  return for_each_element(b, unary(SQRT, add(variance, b->attributes->epsilon)));
}

static term centred(const batch *b, term mean) {
  return sub(b->operand, for_each_element(b, mean));
}

static term normalise(const batch *b, term scale, term offset, term mean, term variance) {
  term standard = divide(centred(b, mean), deviation(b, variance));
  return add(mul(for_each_element(b, scale), standard), for_each_element(b, offset));
}

static void train(const batch *b, term scale, term offset, term *out) {
  out[1] = per_element(b, total(b, b->operand));
  out[2] = per_element(b, total(b, square(centred(b, out[1]))));
  out[0] = normalise(b, scale, offset, out[1], out[2]);
}

/* The gradient loses its components along the mean and along the standardised operand. */
static void differentiate(const batch *b, term scale, term mean, term variance, term gradient,
                          term *out) {
  term spread = deviation(b, variance), standard = divide(centred(b, mean), spread);
  out[1] = total(b, mul(gradient, standard));
  out[2] = total(b, gradient);
  term along = add(mul(standard, for_each_element(b, per_element(b, out[1]))),
                   for_each_element(b, per_element(b, out[2])));
  out[0] = mul(divide(for_each_element(b, scale), spread), sub(gradient, along));
}

void decompose_batch_norm(ir_cloner *c, const ir_op *op, const term *in, term *out) {
  (void)c;
  term x[5] = {0};
  for (int i = 0; i < op->num_operands; i++) x[i] = term_widen(in[i]);
  batch b = {x[0], &op->batch_norm};
  if (op->code == OP_BATCH_NORM_INFERENCE)
    *out = normalise(&b, x[1], x[2], x[3], x[4]);
  else if (op->code == OP_BATCH_NORM_TRAINING)
    train(&b, x[1], x[2], out);
  else
    differentiate(&b, x[1], x[2], x[3], x[4], out);
}
