/* Formulas over tensors, written as on paper:
 *
 *   term y = choose(lt(x, 0), 1, add(square(x), 0.5));
 *
 * A C number may stand for an operand of a macro, and then takes the type of the term beside it. */
#pragma once

#include <assert.h>

#include "base/polynomial.h"
#include "jit/ir/builder.h"

/* A tensor of static shape, or a number whose type is still open. */
typedef struct term {
  ir_builder *builder;
  ir_value *value;    /* NULL for a number */
  long double number; /* exact for doubles and 64-bit integers */
} term;

static inline term term_of(ir_builder *b, ir_value *value) {
  return (term){.builder = b, .value = value};
}

static inline kiln_type type_of(term x) {
  assert(x.value);
  return x.value->type;
}

static inline kiln_dtype dtype_of(term x) {
  return type_of(x).dtype;
}

/* For macros. */
term term_number(long double number);
term term_unchanged(term x);
#define TERM(x) _Generic(x, term: term_unchanged, default: term_number)(x)
term term_binary(opcode code, term a, term b);
term term_compare(comparison direction, term a, term b);
term term_choose(term condition, term a, term b);

/* Element-wise. */

term term_splat(ir_builder *b, kiln_type type, long double number);
#define like(model, number) term_splat((model).builder, type_of(model), number)

term term_unary(opcode code, term x);
#define unary(name, x) term_unary(OP_##name, x)
#define binary(name, a, b) term_binary(OP_##name, TERM(a), TERM(b))
#define add(a, b) binary(ADD, a, b)
#define sub(a, b) binary(SUBTRACT, a, b)
#define mul(a, b) binary(MULTIPLY, a, b)
#define divide(a, b) binary(DIVIDE, a, b)
#define both(a, b) binary(AND, a, b)
#define either(a, b) binary(OR, a, b)
#define square(x) unary(SQUARE, x)

#define compare(direction, a, b) term_compare(CMP_##direction, TERM(a), TERM(b))
#define eq(a, b) compare(EQ, a, b)
#define ne(a, b) compare(NE, a, b)
#define lt(a, b) compare(LT, a, b)
#define le(a, b) compare(LE, a, b)
#define gt(a, b) compare(GT, a, b)
#define ge(a, b) compare(GE, a, b)
/* `a` or `b` has a type. */
#define choose(condition, a, b) term_choose(condition, TERM(a), TERM(b))

term term_convert(term x, kiln_dtype dtype);
term term_bitcast(term x, kiln_dtype dtype);
/* A narrow float as f32, in which it is computed with; anything else as it is. */
term term_widen(term x);

/* Of f32 and f64. */

static inline precision precision_of_term(term x) {
  return dtype_of(x) == KILN_F32 ? F32 : F64;
}

term term_bits(term x);
/* -x where the sign bit of `model` is set, and x elsewhere. */
term times_sign_of(term x, term model);
term term_polynomial(term x, const coefficients fits[2]);

/* Whole tensors. */

term term_emit(ir_builder *b, ir_op draft);
/* Dimension d of `x` becomes dimension dims[d] of `shape`, whose element type is ignored. */
term term_broadcast(term x, kiln_type shape, int_list dims);
term term_reshape(term x, int rank, const int64_t *dims);
/* Folds `dims` away with `code`, for which zero must be neutral. */
term term_reduce(opcode code, term x, int_list dims);
/* 0 to rank - 1, without `omitted`. It lives as long as the builder. */
int_list dims_except(ir_builder *b, int rank, int64_t omitted);
/* The same goes for this array. */
ir_value **values_of_terms(ir_builder *b, const term *terms, int count);
