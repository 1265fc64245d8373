/* Every difference between the versions of LLVM that kiln supports. The rest of kiln is written
 * for LLVM 19. */
#pragma once

#include <llvm-c/Core.h>

/* Calls the declaration of an intrinsic with the arguments that it takes in LLVM 19. */
LLVMValueRef build_intrinsic_call(LLVMBuilderRef builder, LLVMValueRef intrinsic,
                                  LLVMValueRef *arguments, unsigned count);

/* Makes a function a GPU's entry point, for blocks of at most so many threads. */
void mark_gpu_kernel(LLVMValueRef function, int threads);
/* Waits for all the threads of a GPU's block. */
void build_gpu_barrier(LLVMModuleRef module, LLVMBuilderRef builder);
