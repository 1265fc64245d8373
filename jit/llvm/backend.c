#include "jit/llvm/backend.h"

#include <llvm-c/Core.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

/* A static link has only the host's back end and the GPU's. */
static void register_once(void) {
#if defined(__x86_64__) || !defined(KILN_NATIVE_BACKEND_ONLY)
  LLVMInitializeX86TargetInfo();
  LLVMInitializeX86Target();
  LLVMInitializeX86TargetMC();
  LLVMInitializeX86AsmPrinter();
#endif
#if defined(__aarch64__) || !defined(KILN_NATIVE_BACKEND_ONLY)
  LLVMInitializeAArch64TargetInfo();
  LLVMInitializeAArch64Target();
  LLVMInitializeAArch64TargetMC();
  LLVMInitializeAArch64AsmPrinter();
#endif
  LLVMInitializeNVPTXTargetInfo();
  LLVMInitializeNVPTXTarget();
  LLVMInitializeNVPTXTargetMC();
  LLVMInitializeNVPTXAsmPrinter();
}

void backends_register(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, register_once);
}

/* Never longer, for one target and level, than the most threads that have compiled for it at once.
 */
static machine *idle_machines;
static pthread_mutex_t idle_lock = PTHREAD_MUTEX_INITIALIZER;

static machine *take_idle(const target *t, bool is_hasty) {
  pthread_mutex_lock(&idle_lock);
  machine **link = &idle_machines;
  while (*link && ((*link)->is_hasty != is_hasty || memcmp(&(*link)->target, t, sizeof *t) != 0))
    link = &(*link)->next_idle;
  machine *m = *link;
  if (m) *link = m->next_idle;
  pthread_mutex_unlock(&idle_lock);
  return m;
}

kiln_status machine_borrow(const target *t, bool is_hasty, machine **out, kiln_error *err) {
  *out = take_idle(t, is_hasty);
  if (*out) return KILN_OK;

  backends_register();
  LLVMTargetRef backend = NULL;
  if (LLVMGetTargetFromTriple(t->triple, &backend, NULL))
    return FAIL(err, KILN_UNSUPPORTED, "LLVM has no back end for %s", t->triple);
  machine *m = malloc(sizeof *m);
  if (!m) return FAIL_NO_MEMORY(err);
  m->target = *t;
  m->is_hasty = is_hasty;
  /* Less is the lowest level with the greedy register allocator and loop-invariant code motion. */
  LLVMCodeGenOptLevel level = is_hasty ? LLVMCodeGenLevelNone : LLVMCodeGenLevelLess;
  m->handle = LLVMCreateTargetMachine(backend, t->triple, t->cpu, t->features, level, LLVMRelocPIC,
                                      LLVMCodeModelSmall);
  m->layout = LLVMCreateTargetDataLayout(m->handle);
  LLVMSetTargetMachineAsmVerbosity(m->handle, !target_is_gpu(t));
  *out = m;
  return KILN_OK;
}

void machine_return(machine *m) {
  pthread_mutex_lock(&idle_lock);
  m->next_idle = idle_machines;
  idle_machines = m;
  pthread_mutex_unlock(&idle_lock);
}

kiln_status llvm_check(LLVMErrorRef error, kiln_error *err) {
  if (!error) return KILN_OK;
  char *message = LLVMGetErrorMessage(error);
  error_set(err, KILN_INTERNAL, "LLVM: %s", message);
  LLVMDisposeErrorMessage(message);
  return KILN_INTERNAL;
}
