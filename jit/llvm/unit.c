#include "jit/llvm/unit.h"

#include <assert.h>
#include <llvm-c/Analysis.h>
#include <llvm-c/Transforms/PassBuilder.h>
#include <string.h>

#include "jit/llvm/backend.h"
#include "jit/llvm/versions.h"

void unit_open(llvm_unit *unit, const target *t) {
  *unit = (llvm_unit){.target = t};
  unit->context = LLVMContextCreate();
  unit->module = LLVMModuleCreateWithNameInContext("kiln", unit->context);
  unit->builder = LLVMCreateBuilderInContext(unit->context);
  LLVMSetTarget(unit->module, t->triple);
  /* The builder takes alignments from the layout. A failure here recurs in unit_finish. */
  machine *m = NULL;
  if (machine_borrow(t, false, &m, NULL) != KILN_OK) return;
  LLVMSetModuleDataLayout(unit->module, m->layout);
  machine_return(m);
}

void unit_close(llvm_unit *unit) {
  LLVMDisposeBuilder(unit->builder);
  LLVMDisposeModule(unit->module);
  LLVMContextDispose(unit->context);
  *unit = (llvm_unit){0};
}

void unit_add_attribute(llvm_unit *unit, LLVMValueRef function, const char *name) {
  unsigned kind = LLVMGetEnumAttributeKindForName(name, strlen(name));
  assert(kind);
  LLVMAddAttributeAtIndex(function, LLVMAttributeFunctionIndex,
                          LLVMCreateEnumAttribute(unit->context, kind, 0));
}

LLVMValueRef unit_add_function(llvm_unit *unit, const char *name, LLVMTypeRef type) {
  LLVMValueRef function = LLVMAddFunction(unit->module, name, type);
  unit_add_attribute(unit, function, "nounwind"); /* and so no unwind tables */
  /* Most AVX-512 models are tuned to prefer halves of their registers. */
  if (unit->target->vector_bytes == 64)
    LLVMAddTargetDependentFunctionAttr(function, "prefer-vector-width", "512");
  if (unit->flushes_subnormals)
    LLVMAddTargetDependentFunctionAttr(function, "denormal-fp-math", "preserve-sign,preserve-sign");
  return function;
}

LLVMValueRef unit_call_intrinsic(llvm_unit *unit, const char *name, LLVMTypeRef *overloads,
                                 size_t num_overloads, LLVMValueRef *arguments,
                                 unsigned num_arguments) {
  unsigned id = LLVMLookupIntrinsicID(name, strlen(name));
  assert(id);
  LLVMValueRef intrinsic = LLVMGetIntrinsicDeclaration(unit->module, id, overloads, num_overloads);
  return build_intrinsic_call(unit->builder, intrinsic, arguments, num_arguments);
}

/* Consumes `message`. */
static kiln_status fail_with(char *message, const char *what, kiln_error *err) {
  error_set(err, KILN_INTERNAL, "%s: %s", what, message);
  LLVMDisposeMessage(message);
  return KILN_INTERNAL;
}

/* Code generation treats malformed IR as fatal to the process. */
static kiln_status verify(llvm_unit *unit, kiln_error *err) {
  char *message = NULL;
  if (LLVMVerifyModule(unit->module, LLVMReturnStatusAction, &message))
    return fail_with(message, "malformed LLVM IR", err);
  LLVMDisposeMessage(message);
  return KILN_OK;
}

static kiln_status run_passes(llvm_unit *unit, const machine *m, const char *passes,
                              kiln_error *err) {
  LLVMPassBuilderOptionsRef options = LLVMCreatePassBuilderOptions();
  LLVMErrorRef error = LLVMRunPasses(unit->module, passes, m->handle, options);
  LLVMDisposePassBuilderOptions(options);
  return llvm_check(error, err);
}

static kiln_status write_ir(llvm_unit *unit, bytes *out, kiln_error *err) {
  char *text = LLVMPrintModuleToString(unit->module);
  bytes_append(out, text, strlen(text));
  LLVMDisposeMessage(text);
  return bytes_check(out, err);
}

static kiln_status write_code(llvm_unit *unit, const machine *m, LLVMCodeGenFileType type,
                              bytes *out, kiln_error *err) {
  char *message = NULL;
  LLVMMemoryBufferRef code = NULL;
  bool failed = LLVMTargetMachineEmitToMemoryBuffer(m->handle, unit->module, type, &message, &code);
  if (!failed) bytes_append(out, LLVMGetBufferStart(code), LLVMGetBufferSize(code));
  LLVMDisposeMemoryBuffer(code);
  return failed ? fail_with(message, "LLVM", err) : bytes_check(out, err);
}

static kiln_status compile(llvm_unit *unit, const machine *m, const char *passes, jit_format format,
                           bytes *out, kiln_error *err) {
  if (passes) TRY(run_passes(unit, m, passes, err));
  if (format == JIT_LLVM_IR) return write_ir(unit, out, err);
  bool is_binary = format == JIT_OBJECT && !target_is_gpu(unit->target);
  return write_code(unit, m, is_binary ? LLVMObjectFile : LLVMAssemblyFile, out, err);
}

/* Without a handler, LLVM prints its diagnostics and exits on an error. */
static void keep_first_error(LLVMDiagnosticInfoRef diagnostic, void *state) {
  char **first = state;
  if (!*first && LLVMGetDiagInfoSeverity(diagnostic) == LLVMDSError)
    *first = LLVMGetDiagInfoDescription(diagnostic);
}

kiln_status unit_finish(llvm_unit *unit, const char *passes, jit_format format, bytes *out,
                        kiln_error *err) {
  TRY(verify(unit, err));
  machine *m = NULL;
  TRY(machine_borrow(unit->target, unit->is_hasty, &m, err));
  char *diagnostic = NULL;
  LLVMContextSetDiagnosticHandler(unit->context, keep_first_error, (void *)&diagnostic);
  kiln_status status = compile(unit, m, passes, format, out, err);
  LLVMContextSetDiagnosticHandler(unit->context, NULL, NULL);
  machine_return(m);
  return diagnostic ? fail_with(diagnostic, "LLVM", err) : status;
}
