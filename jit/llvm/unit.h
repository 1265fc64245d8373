/* One LLVM module on its way to code. Each has its own context, so threads share nothing and
 * nothing outlives it. */
#pragma once

#include <llvm-c/Core.h>

#include "base/bytes.h"
#include "base/target.h"
#include "jit/jit.h"

typedef struct llvm_unit {
  const target *target;
  bool is_hasty;           /* to be compiled quickly rather than well */
  bool flushes_subnormals; /* its functions will run in that mode */
  LLVMContextRef context;
  LLVMModuleRef module;
  LLVMBuilderRef builder;
} llvm_unit;

void unit_open(llvm_unit *unit, const target *t);
void unit_close(llvm_unit *unit);

/* Adds an exported function with the attributes that the target needs. */
LLVMValueRef unit_add_function(llvm_unit *unit, const char *name, LLVMTypeRef type);

/* Gives a function an attribute that has no value, such as "noinline". */
void unit_add_attribute(llvm_unit *unit, LLVMValueRef function, const char *name);

/* Calls an intrinsic such as "llvm.fmuladd", at the builder's position. The arguments are those of
 * LLVM 19, whichever version kiln is built with. */
LLVMValueRef unit_call_intrinsic(llvm_unit *unit, const char *name, LLVMTypeRef *overloads,
                                 size_t num_overloads, LLVMValueRef *arguments,
                                 unsigned num_arguments);

/* Verifies the module, runs `passes` (a pipeline as `opt` takes it, or NULL), and appends it. */
kiln_status unit_finish(llvm_unit *unit, const char *passes, jit_format format, bytes *out,
                        kiln_error *err);
