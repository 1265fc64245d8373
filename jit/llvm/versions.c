#include "jit/llvm/versions.h"

#include <assert.h>
#include <llvm/Config/llvm-config.h>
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
