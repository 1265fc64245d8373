/* Contractions that are worth treating as products of matrices. */
#pragma once

#include "jit/codegen/emitter.h"
#include "jit/passes/kernel.h"

bool is_matmul(expr_pool *p, stage *s);

/* Brings the kernel's stages into the form that KERNEL_MATMUL describes, and chooses its tile. */
void shape_matmul(expr_pool *p, const target *t, kernel *k);

/* What an item needs of scratch for its packed operands, and for results that only the epilogue
 * reads. */
size_t matmul_packing_bytes(const target *t, const kernel *k);
int64_t matmul_private_elements(const target *t, const kernel *k);

/* `scratch` begins with the packing space. */
void emit_matmul_item(emitter *em, const kernel *k, LLVMValueRef item, LLVMValueRef scratch);
