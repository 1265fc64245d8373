#include "jit/decompose/term.h"

#include <assert.h>

term term_number(long double number) {
  return (term){.number = number};
}

term term_unchanged(term x) {
  return x;
}

term term_emit(ir_builder *b, ir_op draft) {
  return term_of(b, ir_emit(b, draft));
}

static scalar element_for(kiln_dtype t, long double number) {
  if (dtype_is_float(t)) return scalar_from_double(t, (double)number);
  return number < 0 ? scalar_from_int(t, (int64_t)number) : scalar_from_uint(t, (uint64_t)number);
}

term term_splat(ir_builder *b, kiln_type type, long double number) {
  kiln_dtype part = dtype_part(type.dtype);
  uint64_t element[2] = {0};
  scalar_store(part, element, 0, element_for(part, number));
  return term_of(b, ir_emit_constant(b, type, element, true));
}

static void agree(term *a, term *b) {
  assert(a->value || b->value);
  if (!a->value) *a = like(*b, a->number);
  if (!b->value) *b = like(*a, b->number);
}

term term_unary(opcode code, term x) {
  return term_emit(x.builder, (ir_op){.code = code, IR_OPERANDS(x.value)});
}

term term_binary(opcode code, term a, term b) {
  agree(&a, &b);
  return term_emit(a.builder, (ir_op){.code = code, IR_OPERANDS(a.value, b.value)});
}

term term_compare(comparison direction, term a, term b) {
  agree(&a, &b);
  return term_emit(
      a.builder,
      (ir_op){.code = OP_COMPARE, IR_OPERANDS(a.value, b.value), .scalar.direction = direction});
}

term term_choose(term condition, term a, term b) {
  agree(&a, &b);
  return term_emit(a.builder,
                   (ir_op){.code = OP_SELECT, IR_OPERANDS(condition.value, a.value, b.value)});
}

static term recast(opcode code, term x, kiln_type type) {
  if (type_equal(type_of(x), type)) return x;
  return term_of(x.builder,
                 ir_emit_as(x.builder, type, (ir_op){.code = code, IR_OPERANDS(x.value)}));
}

term term_convert(term x, kiln_dtype dtype) {
  return recast(OP_CONVERT, x, (kiln_type){dtype, type_of(x).rank, type_of(x).dims});
}

term term_bitcast(term x, kiln_dtype dtype) {
  return recast(OP_BITCAST_CONVERT, x, (kiln_type){dtype, type_of(x).rank, type_of(x).dims});
}

term term_widen(term x) {
  return dtype_is_narrow_float(dtype_of(x)) ? term_convert(x, KILN_F32) : x;
}

term term_reshape(term x, int rank, const int64_t *dims) {
  return recast(OP_RESHAPE, x, (kiln_type){dtype_of(x), rank, dims});
}

term term_bits(term x) {
  return term_bitcast(x, dtype_unsigned(kiln_dtype_size(dtype_of(x))));
}

term times_sign_of(term x, term model) {
  term sign = both(term_bits(model), float_sign_bit(float_format_of(dtype_of(model))));
  return term_bitcast(binary(XOR, term_bits(x), sign), dtype_of(x));
}

term term_polynomial(term x, const coefficients fits[2]) {
  const coefficients *p = &fits[precision_of_term(x)];
  if (p->centre != 0) x = sub(x, p->centre);
  term sum = like(x, p->values[p->count - 1]);
  for (int i = p->count - 1; i--;) sum = add(mul(sum, x), p->values[i]);
  return sum;
}

term term_broadcast(term x, kiln_type shape, int_list dims) {
  shape.dtype = dtype_of(x);
  ir_op draft = {.code = OP_BROADCAST_IN_DIM, IR_OPERANDS(x.value), .dims = dims};
  return term_of(x.builder, ir_emit_as(x.builder, shape, draft));
}

term term_reduce(opcode code, term x, int_list dims) {
  ir_builder *b = x.builder;
  kiln_type element = {.dtype = dtype_of(x)};
  term zero = term_splat(b, element, 0);
  ir_value *pair = ir_begin_region(b, (kiln_type[]){element, element}, 2);
  term combined = term_binary(code, term_of(b, &pair[0]), term_of(b, &pair[1]));
  ir_region region = ir_end_region(b, &combined.value, 1);
  return term_emit(b, (ir_op){.code = OP_REDUCE,
                              IR_OPERANDS(x.value, zero.value),
                              .num_regions = 1,
                              .regions = &region,
                              .dims = dims});
}

int_list dims_except(ir_builder *b, int rank, int64_t omitted) {
  int64_t *dims = NEW_ARRAY(ir_builder_scratch(b), int64_t, rank);
  int count = 0;
  for (int d = 0; d < rank; d++)
    if (d != omitted) dims[count++] = d;
  return (int_list){dims, count};
}

ir_value **values_of_terms(ir_builder *b, const term *terms, int count) {
  ir_value **values = NEW_ARRAY(ir_builder_scratch(b), ir_value *, count);
  for (int i = 0; i < count; i++) values[i] = terms[i].value;
  return values;
}
