#include "tests/jit/llvm/sample.h"

#include "jit/llvm/targets.h"

LLVMValueRef sample_begin(llvm_unit *unit, target *t, const char *target_name, digest id) {
  assert_int_equal(target_resolve(target_name, t, NULL), KILN_OK);
  unit_open(unit, t);
  LLVMTypeRef pointer = LLVMPointerTypeInContext(unit->context, 0);
  LLVMTypeRef i64 = LLVMInt64TypeInContext(unit->context);
  LLVMTypeRef parameters[] = {pointer, i64, i64, pointer, pointer};
  LLVMValueRef kernel =
      unit_add_function(unit, kernel_symbol_of(id).text,
                        LLVMFunctionType(LLVMVoidTypeInContext(unit->context), parameters, 5, 0));
  LLVMPositionBuilderAtEnd(unit->builder, LLVMAppendBasicBlockInContext(unit->context, kernel, ""));
  return kernel;
}

bytes sample_end(llvm_unit *unit, const char *passes, jit_format format) {
  LLVMBuildRetVoid(unit->builder);
  bytes out = {0};
  kiln_error err;
  if (unit_finish(unit, passes, format, &out, &err) != KILN_OK) fail_msg("%s", err.message);
  unit_close(unit);
  return out;
}
