/* Element-wise ops as LLVM instructions, for every back end. Values are scalars, or vectors of any
 * power-of-two length; a bool is an i1. Nothing here traps, and only fma may call a library. */
#pragma once

#include "jit/ir/scalar_op.h"
#include "jit/llvm/unit.h"

/* A scalar type for one lane. */
LLVMTypeRef value_type(llvm_unit *unit, kiln_dtype dtype, int lanes);
/* The same element in every lane. */
LLVMValueRef value_constant(llvm_unit *unit, kiln_dtype dtype, int lanes, scalar value);

/* Computes what scalar_apply does, within the maths functions' error bounds. The operands have
 * equal numbers of lanes, and a lane's result does not depend on the other lanes or their number.
 * The builder must be at the end of a block, and may be left at the end of a new one. */
LLVMValueRef emit_elementwise(llvm_unit *unit, const scalar_op *op, const LLVMValueRef *operands);

/* a * b + c on floats: fused where the target has the instruction. */
LLVMValueRef emit_multiply_add(llvm_unit *unit, LLVMValueRef a, LLVMValueRef b, LLVMValueRef c);
