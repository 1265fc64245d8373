/* LLVM's process-wide state, and its errors as kiln's. */
#pragma once

#include <llvm-c/Error.h>
#include <llvm-c/TargetMachine.h>

#include "base/status.h"
#include "base/target.h"

/* Registers the back ends with LLVM. Any thread may call it, any number of times. */
void backends_register(void);

/* A target machine serves one thread at a time. Making one, with the instruction tables that it
 * builds on first use, costs as much as compiling a small kernel, so a few are kept for the life of
 * the process. */
typedef struct machine {
  LLVMTargetMachineRef handle;
  LLVMTargetDataRef layout;
  target target;
  bool is_hasty;
  struct machine *next_idle;
} machine;

kiln_status machine_borrow(const target *t, bool is_hasty, machine **out, kiln_error *err);
void machine_return(machine *m);

/* Consumes `error`, which is NULL for success. */
kiln_status llvm_check(LLVMErrorRef error, kiln_error *err);
