#include "jit/codegen/maths/num.h"

#include <assert.h>

#include "base/numbers.h"

static LLVMTypeRef element_type(num x) {
  LLVMTypeRef type = LLVMTypeOf(x.value);
  return LLVMGetTypeKind(type) == LLVMVectorTypeKind ? LLVMGetElementType(type) : type;
}

static LLVMTypeRef real_type(num x, precision p) {
  return (p == F32 ? LLVMFloatTypeInContext : LLVMDoubleTypeInContext)(x.unit->context);
}

static LLVMTypeRef integer_type(num x, int width) {
  return LLVMIntTypeInContext(x.unit->context, (unsigned)width);
}

int lanes_of(num x) {
  LLVMTypeRef type = LLVMTypeOf(x.value);
  return LLVMGetTypeKind(type) == LLVMVectorTypeKind ? (int)LLVMGetVectorSize(type) : 1;
}

bool is_real(num x) {
  return LLVMGetTypeKind(element_type(x)) != LLVMIntegerTypeKind;
}

int width_of(num x) {
  if (!is_real(x)) return (int)LLVMGetIntTypeWidth(element_type(x));
  return LLVMGetTypeKind(element_type(x)) == LLVMFloatTypeKind ? 32 : 64;
}

LLVMTypeRef lanes_type(LLVMTypeRef element, int lanes) {
  return lanes == 1 ? element : LLVMVectorType(element, (unsigned)lanes);
}

LLVMValueRef lanes_constant(LLVMValueRef element, int lanes) {
  if (lanes == 1) return element;
  LLVMTypeRef index = LLVMInt32TypeInContext(LLVMGetTypeContext(LLVMTypeOf(element)));
  LLVMValueRef single = LLVMConstVector(&element, 1);
  return LLVMConstShuffleVector(single, single, LLVMConstNull(lanes_type(index, lanes)));
}

static LLVMValueRef element_constant(num model, long double literal) {
  LLVMTypeRef type = element_type(model);
  if (is_real(model)) return LLVMConstReal(type, (double)literal);
  uint64_t bits = literal < 0 ? (uint64_t)(int64_t)literal : (uint64_t)literal;
  int width = width_of(model);
  if (width < 64) bits &= (UINT64_C(1) << width) - 1;
  return LLVMConstInt(type, bits, width > 64 && literal < 0);
}

num num_like(num model, num x) {
  if (x.value) return x;
  return num_of(model.unit, lanes_constant(element_constant(model, x.literal), lanes_of(model)));
}

LLVMValueRef uniform_constant(num x) {
  if (!LLVMIsConstant(x.value)) return NULL;
  LLVMValueRef first = lanes_of(x) == 1 ? x.value : LLVMGetAggregateElement(x.value, 0);
  if (!LLVMIsAConstantInt(first) && !LLVMIsAConstantFP(first)) return NULL;
  return lanes_constant(first, lanes_of(x)) == x.value ? first : NULL;
}

static void give_types(num *a, num *b) {
  assert(a->value || b->value);
  *a = like(*b, *a);
  *b = like(*a, *b);
}

num num_binary(LLVMOpcode on_integers, LLVMOpcode on_reals, num a, num b) {
  give_types(&a, &b);
  LLVMOpcode instruction = is_real(a) ? on_reals : on_integers;
  return num_of(a.unit, LLVMBuildBinOp(a.unit->builder, instruction, a.value, b.value, ""));
}

num num_mad(num a, num b, num c) {
  give_types(&a, &b);
  if (!a.unit->target->has_fma) return add(mul(a, b), c);
  return intrinsic("llvm.fma", a, b, like(a, c));
}

num negative(num x) {
  return is_real(x) ? num_of(x.unit, LLVMBuildFNeg(x.unit->builder, x.value, "")) : sub(0, x);
}

num magnitude(num x) {
  if (is_real(x)) return intrinsic("llvm.fabs", x);
  num minimum_is_poison = num_of(x.unit, LLVMConstNull(integer_type(x, 1)));
  return intrinsic("llvm.abs", x, minimum_is_poison);
}

num square_root(num x) {
  return intrinsic("llvm.sqrt", x);
}

num num_compare(LLVMIntPredicate on_integers, LLVMRealPredicate on_reals, num a, num b) {
  give_types(&a, &b);
  LLVMBuilderRef builder = a.unit->builder;
  return num_of(a.unit, is_real(a) ? LLVMBuildFCmp(builder, on_reals, a.value, b.value, "")
                                   : LLVMBuildICmp(builder, on_integers, a.value, b.value, ""));
}

num num_choose(num condition, num a, num b) {
  give_types(&a, &b);
  /* LLVM's fast selector would fold a float's load into a blend of 16 bytes, and read too far. */
  if (a.unit->is_hasty && is_real(a) && lanes_of(a) == 1)
    return as_real(num_choose(condition, as_bits(a), as_bits(b)));
  return num_of(a.unit, LLVMBuildSelect(a.unit->builder, condition.value, a.value, b.value, ""));
}

num num_at_least(num x, num bound) {
  return choose(gt(bound, x), bound, x);
}

num num_at_most(num x, num bound) {
  return choose(lt(bound, x), bound, x);
}

num cast_to(LLVMOpcode instruction, num x, LLVMTypeRef element) {
  LLVMTypeRef type = lanes_type(element, lanes_of(x));
  return num_of(x.unit, LLVMBuildCast(x.unit->builder, instruction, x.value, type, ""));
}

num as_bits(num x) {
  return cast_to(LLVMBitCast, x, integer_type(x, width_of(x)));
}

num as_real(num bits) {
  return cast_to(LLVMBitCast, bits, real_type(bits, precision_of(bits)));
}

num resize_signed(num x, int width) {
  return cast_to(width < width_of(x) ? LLVMTrunc : LLVMSExt, x, integer_type(x, width));
}

num resize_unsigned(num x, int width) {
  return cast_to(width < width_of(x) ? LLVMTrunc : LLVMZExt, x, integer_type(x, width));
}

num to_real(num x, precision p) {
  LLVMOpcode instruction = !is_real(x) ? LLVMSIToFP : p == F32 ? LLVMFPTrunc : LLVMFPExt;
  return cast_to(instruction, x, real_type(x, p));
}

num sign_bit(num x) {
  return bit_and(as_bits(x), as_bits(like(x, -0.0)));
}

num flip_sign(num x, num sign) {
  return as_real(bit_xor(as_bits(x), sign));
}

num num_intrinsic(const char *name, const num *arguments, unsigned count) {
  LLVMValueRef values[3];
  assert(count >= 1 && count <= COUNT_OF(values));
  for (unsigned i = 0; i < count; i++) values[i] = arguments[i].value;
  LLVMTypeRef type = LLVMTypeOf(values[0]);
  llvm_unit *unit = arguments[0].unit;
  return num_of(unit, unit_call_intrinsic(unit, name, &type, 1, values, count));
}

/* Horner's rule in x^2, over pairs of terms: one more multiplication for half the latency. */
num polynomial(num x, const coefficients table[2]) {
  const coefficients *p = &table[precision_of(x)];
  const double *c = p->values;
  assert(p->count >= 2);
  if (p->centre != 0) x = sub(x, p->centre);
  int i = (p->count - 1) & ~1;
  if (p->count == 3) return mad(mad(x, c[2], c[1]), x, c[0]);
  num sum = i + 1 < p->count ? mad(x, c[i + 1], c[i]) : NUM(c[i]);
  num x2 = i ? square(x) : x;
  for (i -= 2; i >= 0; i -= 2) sum = mad(sum, x2, mad(x, c[i + 1], c[i]));
  return sum;
}
