#include <pthread.h>
#include <string.h>

#include "base/numbers.h"
#include "jit/llvm/targets.h"
#include "tests/jit/llvm/sample.h"

static const digest id = {1, 2};

static void targets_describe_their_vectors(void **state) {
  (void)state;
  static const struct {
    const char *name;
    int bytes, registers, has_fma;
  } expected[] = {{"x86-64", 16, 16, 0},
                  {"x86-64-v2", 16, 16, 0},
                  {"x86-64-v3", 32, 16, 1},
                  {"x86-64-v4", 64, 32, 1},
                  {"aarch64", 16, 32, 1}};
  for (size_t i = 0; i < COUNT_OF(expected); i++) {
    target t, again;
    memset(&again, 0xff, sizeof again);
    assert_int_equal(target_resolve(expected[i].name, &t, NULL), KILN_OK);
    assert_int_equal(target_resolve(expected[i].name, &again, NULL), KILN_OK);
    assert_memory_equal(&t, &again, sizeof t);
    assert_int_equal(t.vector_bytes, expected[i].bytes);
    assert_int_equal(t.vector_registers, expected[i].registers);
    assert_int_equal(t.has_fma, expected[i].has_fma);
  }
}

static void an_unknown_target_is_named(void **state) {
  (void)state;
  target t;
  kiln_error err;
  assert_int_equal(target_resolve("z80", &t, &err), KILN_INVALID_ARGUMENT);
  assert_non_null(strstr(err.message, "'z80'"));
}

static void gpus_are_named_by_their_version(void **state) {
  (void)state;
  target t;
  assert_int_equal(target_resolve("sm_121", &t, NULL), KILN_OK);
  assert_true(target_is_gpu(&t) && !target_runs_on_host(&t));
  assert_int_equal(t.sm, 121);
  assert_string_equal(t.cpu, "sm_90");
  assert_int_equal(target_resolve("sm_61", &t, NULL), KILN_UNSUPPORTED);
  static const char *const malformed[] = {"sm_", "sm_090", "sm_90a", "sm_-90", "sm_99999999999"};
  for (size_t i = 0; i < sizeof malformed / sizeof *malformed; i++)
    assert_int_equal(target_resolve(malformed[i], &t, NULL), KILN_INVALID_ARGUMENT);
}

static void features_match_whole_names(void **state) {
  (void)state;
  target t = {.features = "+avx2,-fma,+sse4.1"};
  assert_true(target_has_feature(&t, "avx2") && target_has_feature(&t, "sse4.1"));
  assert_false(target_has_feature(&t, "avx") || target_has_feature(&t, "fma"));
}

static void the_host_runs_only_what_it_has(void **state) {
  (void)state;
  target host, other;
  assert_int_equal(target_resolve("host", &host, NULL), KILN_OK);
  assert_true(target_runs_on_host(&host));
  assert_int_equal(target_resolve(target_is_x86(&host) ? "aarch64" : "x86-64", &other, NULL), 0);
  assert_false(target_runs_on_host(&other));
  memcpy(host.features, "+telepathy", sizeof "+telepathy");
  assert_false(target_runs_on_host(&host));
}

/* Squares 16 floats in its scratch, by way of a stack slot and a masked store. */
static bytes square_kernel(const char *target_name, const char *passes, jit_format format) {
  llvm_unit unit;
  target t;
  LLVMValueRef kernel = sample_begin(&unit, &t, target_name, id);
  LLVMBuilderRef b = unit.builder;
  LLVMValueRef data = LLVMGetParam(kernel, 3);
  LLVMTypeRef vector = LLVMVectorType(LLVMFloatTypeInContext(unit.context), 16);
  LLVMValueRef slot = LLVMBuildAlloca(b, vector, "");
  LLVMBuildStore(b, LLVMBuildLoad2(b, vector, data, ""), slot);
  LLVMValueRef x = LLVMBuildLoad2(b, vector, slot, "");
  LLVMValueRef store[] = {LLVMBuildFMul(b, x, x, ""), data,
                          LLVMConstInt(LLVMInt32TypeInContext(unit.context), 4, false),
                          LLVMBuildFCmp(b, LLVMRealORD, x, x, "")};
  unit_call_intrinsic(&unit, "llvm.masked.store", (LLVMTypeRef[]){vector, LLVMTypeOf(data)}, 2,
                      store, COUNT_OF(store));
  return sample_end(&unit, passes, format);
}

static bool contains(bytes text, const char *word) {
  bool found = memmem(text.data, text.size, word, strlen(word));
  bytes_free(&text);
  return found;
}

static void each_target_uses_its_widest_registers(void **state) {
  (void)state;
  assert_true(contains(square_kernel("x86-64-v4", NULL, JIT_ASSEMBLY), "zmm"));
  assert_false(contains(square_kernel("x86-64-v4", NULL, JIT_ASSEMBLY), "ymm"));
  assert_true(contains(square_kernel("x86-64-v3", NULL, JIT_ASSEMBLY), "ymm"));
  assert_false(contains(square_kernel("x86-64", NULL, JIT_ASSEMBLY), "ymm"));
  assert_true(contains(square_kernel("aarch64", NULL, JIT_ASSEMBLY), ".4s"));
}

static void passes_run_only_when_asked_for(void **state) {
  (void)state;
  assert_true(contains(square_kernel("host", NULL, JIT_LLVM_IR), "alloca"));
  assert_false(contains(square_kernel("host", "mem2reg", JIT_LLVM_IR), "alloca"));
}

static void objects_have_no_unwind_tables(void **state) {
  (void)state;
  assert_true(contains(square_kernel("x86-64-v3", NULL, JIT_OBJECT), ".text"));
  assert_false(contains(square_kernel("x86-64-v3", NULL, JIT_OBJECT), ".eh_frame"));
  assert_false(contains(square_kernel("aarch64", NULL, JIT_OBJECT), ".eh_frame"));
}

static void assert_fails(llvm_unit *unit, const char *passes, const char *reason) {
  bytes out = {0};
  kiln_error err;
  assert_int_equal(unit_finish(unit, passes, JIT_OBJECT, &out, &err), KILN_INTERNAL);
  if (!strstr(err.message, reason)) fail_msg("'%s' lacks '%s'", err.message, reason);
  bytes_free(&out);
}

static void faults_come_back_as_errors(void **state) {
  (void)state;
  llvm_unit unit;
  target t;
  LLVMValueRef kernel = sample_begin(&unit, &t, "host", id);
  assert_fails(&unit, NULL, "terminator");

  /* Code generation diagnoses a call of a function with this attribute. */
  LLVMTypeRef type = LLVMFunctionType(LLVMVoidTypeInContext(unit.context), NULL, 0, false);
  LLVMValueRef forbidden = LLVMAddFunction(LLVMGetGlobalParent(kernel), "forbidden", type);
  LLVMAddTargetDependentFunctionAttr(forbidden, "dontcall-error", "");
  LLVMBuildCall2(unit.builder, type, forbidden, NULL, 0, "");
  LLVMBuildRetVoid(unit.builder);
  assert_fails(&unit, "no-such-pass", "no-such-pass");
  assert_fails(&unit, NULL, "forbidden");
  unit_close(&unit);
}

static void *compile_repeatedly(void *last) {
  for (int i = 0; i < 10; i++) {
    bytes_free(last);
    *(bytes *)last = square_kernel(i % 2 ? "x86-64-v3" : "aarch64", "mem2reg", JIT_OBJECT);
  }
  return NULL;
}

static void threads_compile_the_same_bytes(void **state) {
  (void)state;
  pthread_t threads[4];
  bytes objects[COUNT_OF(threads)] = {0};
  for (size_t i = 0; i < COUNT_OF(threads); i++)
    assert_int_equal(pthread_create(&threads[i], NULL, compile_repeatedly, &objects[i]), 0);
  bytes expected = square_kernel("x86-64-v3", "mem2reg", JIT_OBJECT);
  for (size_t i = 0; i < COUNT_OF(threads); i++) {
    pthread_join(threads[i], NULL);
    assert_int_equal(objects[i].size, expected.size);
    assert_memory_equal(objects[i].data, expected.data, expected.size);
    bytes_free(&objects[i]);
  }
  bytes_free(&expected);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(threads_compile_the_same_bytes),
      cmocka_unit_test(targets_describe_their_vectors),
      cmocka_unit_test(an_unknown_target_is_named),
      cmocka_unit_test(gpus_are_named_by_their_version),
      cmocka_unit_test(features_match_whole_names),
      cmocka_unit_test(the_host_runs_only_what_it_has),
      cmocka_unit_test(each_target_uses_its_widest_registers),
      cmocka_unit_test(passes_run_only_when_asked_for),
      cmocka_unit_test(objects_have_no_unwind_tables),
      cmocka_unit_test(faults_come_back_as_errors),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
