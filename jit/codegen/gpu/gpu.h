/* The back end for NVIDIA's GPUs. */
#pragma once

#include "jit/llvm/unit.h"
#include "jit/passes/kernel.h"

/* Puts every stage and argsort inside kernels, or turns it into a copy. Work that takes several
 * passes adds buffers. */
kiln_status group_for_gpu(expr_pool *p, buffer_set *buffers, block *tasks, kiln_error *err);

/* Adds the kernel to the unit, as an entry point. It needs no passes but the code generator's. */
void emit_gpu_kernel(llvm_unit *unit, expr_pool *p, const kernel *k, const char *name);
