/* The compiler, in two steps with room for a cache between them: lower a function to a plan and
 * the hashes of its kernels, then emit the code of each kernel that is wanted. */
#pragma once

#include "base/flags.h"
#include "base/plan.h"
#include "base/target.h"
#include "jit/ir/ir.h"

typedef struct jit_request {
  const ir_function *entry;
  const target *target;
  /* For each argument, the result of the same type that shares its storage, or -1. The plan may
   * reach that storage through either slot. NULL if nothing is donated. */
  const int32_t *donations;
  /* The program's constants are read at run time, so that no op on them is folded away. */
  bool keeps_constants;
  /* The code will run with subnormals flushed, so whatever is folded is computed that way too. */
  bool flushes_subnormals;
  haste haste;
} jit_request;

typedef struct jit_lowered jit_lowered;

/* For a GPU, both the object and the assembly are PTX text, with no NUL at its end. */
typedef enum jit_format { JIT_OBJECT, JIT_LLVM_IR, JIT_ASSEMBLY } jit_format;

/* Whether a GPU does the op's own work; the ops in its regions and its callee answer for
 * themselves. A program with other ops still lowers for a GPU, with those as extern steps or slow
 * loops. */
bool jit_has_gpu_form(const ir_op *op);

/* The result borrows the request's module and target. */
kiln_status jit_lower(const jit_request *request, jit_lowered **out, kiln_error *err);
void jit_lowered_free(jit_lowered *lowered);

/* Valid as long as `lowered`. Kernels are numbered with the slowest to compile first. */
const plan *jit_plan(const jit_lowered *lowered);

/* Appends the plan and its kernels, for people. */
kiln_status jit_print_plan(const jit_lowered *lowered, bytes *out, kiln_error *err);

/* Appends one kernel, which defines kernel_symbol_of(its hash). Threads may emit together. */
kiln_status jit_emit(const jit_lowered *lowered, size_t number, jit_format format, bytes *out,
                     kiln_error *err);
