/* Arithmetic on LLVM values, so that emitting a formula reads like writing it down:
 *
 *   num y = mad(x, 0.5, choose(lt(x, 0), 1, square(x)));
 *
 * Wherever a macro takes a num it also takes a C number, which gets the type of the operands beside
 * it. Integers count as signed unless an operation says otherwise. */
#pragma once

#include <stdbool.h>

#include "base/polynomial.h"
#include "jit/llvm/unit.h"

/* A scalar or vector of floats, integers or bools. */
typedef struct num {
  llvm_unit *unit;
  LLVMValueRef value;  /* NULL for a C number that has no type yet */
  long double literal; /* holds any double or 64-bit integer */
} num;

static inline num num_of(llvm_unit *unit, LLVMValueRef llvm) {
  return (num){unit, llvm, 0};
}

static inline num num_itself(num x) {
  return x;
}

static inline num num_literal(long double literal) {
  return (num){NULL, NULL, literal};
}

#define NUM(x) _Generic(x, num: num_itself, default: num_literal)(x)

/* Behind the macros below. */
num num_like(num model, num x);
num num_binary(LLVMOpcode on_integers, LLVMOpcode on_reals, num a, num b);
num num_mad(num a, num b, num c);
num num_compare(LLVMIntPredicate on_integers, LLVMRealPredicate on_reals, num a, num b);
num num_choose(num condition, num a, num b);
num num_at_least(num x, num bound);
num num_at_most(num x, num bound);
num num_intrinsic(const char *name, const num *arguments, unsigned count);

/* Types and constants. */

int lanes_of(num x);
int width_of(num x); /* of an element, in bits */
bool is_real(num x);
LLVMTypeRef lanes_type(LLVMTypeRef element, int lanes);
LLVMValueRef lanes_constant(LLVMValueRef element, int lanes);
/* `x`, in the type of `model` if it has none. */
#define like(model, x) num_like(model, NUM(x))
/* The constant in every lane of `x`, or NULL if there is no such constant. */
LLVMValueRef uniform_constant(num x);

/* Of floats. */
static inline precision precision_of(num x) {
  return width_of(x) == 32 ? F32 : F64;
}

static inline int fraction_bits(num x) {
  return precision_of(x) == F32 ? 23 : 52;
}

static inline int exponent_bias(num x) {
  return precision_of(x) == F32 ? 127 : 1023;
}

/* Arithmetic, on floats or integers. */

#define add(a, b) num_binary(LLVMAdd, LLVMFAdd, NUM(a), NUM(b))
#define sub(a, b) num_binary(LLVMSub, LLVMFSub, NUM(a), NUM(b))
#define mul(a, b) num_binary(LLVMMul, LLVMFMul, NUM(a), NUM(b))
#define divide(a, b) num_binary(LLVMSDiv, LLVMFDiv, NUM(a), NUM(b))
/* a * b + c on floats, with one rounding or two, as the target has FMA or not. */
#define mad(a, b, c) num_mad(NUM(a), NUM(b), NUM(c))
num negative(num x);
num magnitude(num x);
num square_root(num x);

static inline num square(num x) {
  return mul(x, x);
}

/* Comparisons. Only `ne` holds for a NaN. */

#define eq(a, b) num_compare(LLVMIntEQ, LLVMRealOEQ, NUM(a), NUM(b))
#define ne(a, b) num_compare(LLVMIntNE, LLVMRealUNE, NUM(a), NUM(b))
#define lt(a, b) num_compare(LLVMIntSLT, LLVMRealOLT, NUM(a), NUM(b))
#define le(a, b) num_compare(LLVMIntSLE, LLVMRealOLE, NUM(a), NUM(b))
#define gt(a, b) num_compare(LLVMIntSGT, LLVMRealOGT, NUM(a), NUM(b))
#define ge(a, b) num_compare(LLVMIntSGE, LLVMRealOGE, NUM(a), NUM(b))
#define lt_unsigned(a, b) num_compare(LLVMIntULT, LLVMRealOLT, NUM(a), NUM(b))
/* At least one of `a` and `b` has a type. */
#define choose(condition, a, b) num_choose(condition, NUM(a), NUM(b))
/* Both give `x` on a tie and if either is NaN, which is one instruction on x86. */
#define at_least(x, bound) num_at_least(x, NUM(bound))
#define at_most(x, bound) num_at_most(x, NUM(bound))

/* Bits, of integers and bools. */

#define bit_and(a, b) integer_op(LLVMAnd, a, b)
#define bit_or(a, b) integer_op(LLVMOr, a, b)
#define bit_xor(a, b) integer_op(LLVMXor, a, b)
#define bit_not(a) bit_xor(a, -1)
#define shift_left(a, b) integer_op(LLVMShl, a, b)
#define shift_right(a, b) integer_op(LLVMLShr, a, b)
#define shift_right_signed(a, b) integer_op(LLVMAShr, a, b)
#define integer_op(instruction, a, b) num_binary(instruction, instruction, NUM(a), NUM(b))

/* Conversions. All keep the number of lanes. */

num cast_to(LLVMOpcode instruction, num x, LLVMTypeRef element);
num as_bits(num x);
num as_real(num bits);
/* Truncates or extends an integer. */
num resize_signed(num x, int width);
num resize_unsigned(num x, int width);
/* Rounds a float or a signed integer. */
num to_real(num x, precision p);

/* The sign bit of a float, in place. */
num sign_bit(num x);
num flip_sign(num x, num sign);

/* `x`, whose sign bit is clear, with the sign of `model`. */
static inline num with_sign_of(num x, num model) {
  return flip_sign(x, sign_bit(model));
}

/* An intrinsic whose only overload is the type of its first argument. */
#define intrinsic(name, ...)                                                                       \
  num_intrinsic(name, (num[]){__VA_ARGS__}, sizeof((num[]){__VA_ARGS__}) / sizeof(num))

/* Evaluates table[precision_of(x)]. */
num polynomial(num x, const coefficients table[2]);
