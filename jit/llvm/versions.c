#include "jit/llvm/versions.h"

#include <assert.h>
#include <llvm/Config/llvm-config.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "base/numbers.h"

/* From LLVM 22, a masked access has its alignment as an attribute of the pointer. Before, it was
 * the argument after the pointer. Returns that argument's position if it has to move, or else 0. */
static unsigned moved_alignment(LLVMValueRef intrinsic) {
  static const struct {
    const char *prefix;
    unsigned position;
  } accesses[] = {{"llvm.masked.load.", 1},
                  {"llvm.masked.gather.", 1},
                  {"llvm.masked.store.", 2},
                  {"llvm.masked.scatter.", 2}};
  if (LLVM_VERSION_MAJOR < 22) return 0;
  size_t length = 0;
  const char *name = LLVMGetValueName2(intrinsic, &length);
  for (size_t i = 0; i < COUNT_OF(accesses); i++)
    if (!strncmp(name, accesses[i].prefix, strlen(accesses[i].prefix))) return accesses[i].position;
  return 0;
}

LLVMValueRef build_intrinsic_call(LLVMBuilderRef builder, LLVMValueRef intrinsic,
                                  LLVMValueRef *arguments, unsigned count) {
  LLVMTypeRef type = LLVMGlobalGetValueType(intrinsic);
  unsigned position = moved_alignment(intrinsic);
  if (!position) return LLVMBuildCall2(builder, type, intrinsic, arguments, count, "");

  LLVMValueRef others[3];
  assert(count == COUNT_OF(others) + 1);
  for (unsigned i = 0; i < COUNT_OF(others); i++) others[i] = arguments[i + (i >= position)];
  LLVMValueRef call = LLVMBuildCall2(builder, type, intrinsic, others, COUNT_OF(others), "");
  /* Attributes number the arguments from 1, so `position` now names the pointer. */
  LLVMSetInstrParamAlignment(call, position,
                             (unsigned)LLVMConstIntGetZExtValue(arguments[position]));
  return call;
}

/* From LLVM 21, the bound is an attribute. Before, it was an annotation of the module. */
void mark_gpu_kernel(LLVMValueRef function, int threads) {
  LLVMSetFunctionCallConv(function, LLVMPTXKernelCallConv);
  if (LLVM_VERSION_MAJOR >= 21) {
    char bound[16];
    snprintf(bound, sizeof bound, "%d", threads);
    LLVMAddTargetDependentFunctionAttr(function, "nvvm.maxntid", bound);
    return;
  }
  LLVMModuleRef module = LLVMGetGlobalParent(function);
  LLVMContextRef context = LLVMGetModuleContext(module);
  LLVMMetadataRef parts[] = {
      LLVMValueAsMetadata(function),
      LLVMMDStringInContext2(context, "maxntidx", strlen("maxntidx")),
      LLVMValueAsMetadata(LLVMConstInt(LLVMInt32TypeInContext(context), (unsigned)threads, false))};
  LLVMMetadataRef annotation = LLVMMDNodeInContext2(context, parts, COUNT_OF(parts));
  LLVMAddNamedMetadataOperand(module, "nvvm.annotations", LLVMMetadataAsValue(context, annotation));
}

/* From LLVM 21, the intrinsic has another name, and takes the barrier's number. */
void build_gpu_barrier(LLVMModuleRef module, LLVMBuilderRef builder) {
  bool is_numbered = LLVM_VERSION_MAJOR >= 21;
  const char *name = is_numbered ? "llvm.nvvm.barrier.cta.sync.aligned.all" : "llvm.nvvm.barrier0";
  LLVMValueRef intrinsic =
      LLVMGetIntrinsicDeclaration(module, LLVMLookupIntrinsicID(name, strlen(name)), NULL, 0);
  LLVMValueRef number = LLVMConstNull(LLVMInt32TypeInContext(LLVMGetModuleContext(module)));
  build_intrinsic_call(builder, intrinsic, &number, is_numbered);
}
