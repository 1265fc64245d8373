/* Holds devices/cuda/abi.h to the headers of the CUDA toolkit. */
#include "devices/cuda/abi.h"

#include <cublas_v2.h>
#include <cudaTypedefs.h>
#include <dlfcn.h>
#include <stdbool.h>

#include "tests/base/check.h"

static void expect(bool holds, const char *what) {
  if (!holds) fail_msg("%s differs", what);
}

TEST(constants_agree) {
#define X(name, theirs, value) expect((int)(name) == (int)(theirs), #name);
  CU_CONSTANTS(X)
#undef X
  for (int code = CU_STACK_ERROR + 1; code < CU_LAUNCH_FAILED; code++)
    assert_true(code == CUDA_ERROR_ILLEGAL_INSTRUCTION || code == CUDA_ERROR_MISALIGNED_ADDRESS ||
                code == CUDA_ERROR_INVALID_ADDRESS_SPACE || code == CUDA_ERROR_INVALID_PC);
}

#define SAME_FIELD(Own, own, Theirs, theirs)                                                       \
  expect(offsetof(Own, own) == offsetof(Theirs, theirs) &&                                         \
             sizeof(((Own *)0)->own) == sizeof(((Theirs *)0)->theirs),                             \
         #Own "." #own)

TEST(structs_agree) {
  assert_int_equal(sizeof(cu_uuid), sizeof(CUuuid));

  assert_int_equal(sizeof(cu_pool_properties), sizeof(CUmemPoolProps));
  SAME_FIELD(cu_pool_properties, allocation_type, CUmemPoolProps, allocType);
  SAME_FIELD(cu_pool_properties, handle_types, CUmemPoolProps, handleTypes);
  SAME_FIELD(cu_pool_properties, location_type, CUmemPoolProps, location.type);
  SAME_FIELD(cu_pool_properties, location, CUmemPoolProps, location.id);

#define KERNEL_FIELD(own, theirs)                                                                  \
  SAME_FIELD(cu_kernel_node, own, CUDA_KERNEL_NODE_PARAMS_v2, theirs)
  assert_int_equal(sizeof(cu_kernel_node), sizeof(CUDA_KERNEL_NODE_PARAMS_v2));
  KERNEL_FIELD(function, func);
  KERNEL_FIELD(grid[0], gridDimX);
  KERNEL_FIELD(grid[2], gridDimZ);
  KERNEL_FIELD(block[0], blockDimX);
  KERNEL_FIELD(block[2], blockDimZ);
  KERNEL_FIELD(shared_bytes, sharedMemBytes);
  KERNEL_FIELD(parameters, kernelParams);
  KERNEL_FIELD(extra, extra);
  KERNEL_FIELD(kernel, kern);
  KERNEL_FIELD(context, ctx);

  assert_int_equal(sizeof(cu_update_outcome), sizeof(CUgraphExecUpdateResultInfo));
  SAME_FIELD(cu_update_outcome, reason, CUgraphExecUpdateResultInfo, result);
}

/* From here on the lists are read with NVIDIA's handles and structs in place of kiln's. An enum is
 * compatible with the integer that holds it. */
#define cu_context CUcontext
#define cu_stream CUstream
#define cu_event CUevent
#define cu_pool CUmemoryPool
#define cu_linker CUlinkState
#define cu_module CUmodule
#define cu_function CUfunction
#define cu_graph CUgraph
#define cu_node CUgraphNode
#define cu_executable CUgraphExec
#define cu_uuid CUuuid
#define cu_pool_properties CUmemPoolProps
#define cu_kernel_node CUDA_KERNEL_NODE_PARAMS_v2
#define cu_update_outcome CUgraphExecUpdateResultInfo
#define cublas cublasHandle_t

TEST(signatures_agree){
#define X(name, theirs, suffix, release, ...)                                                      \
  expect(__builtin_types_compatible_p(cu_result (*)(__VA_ARGS__), PFN_##theirs##_v##release) &&    \
             (release) <= CU_OLDEST_VERSION,                                                       \
         #theirs);
    CU_FUNCTIONS(X)
#undef X
#define X(name, symbol, ...)                                                                       \
  expect(__builtin_types_compatible_p(unsigned(__VA_ARGS__), __typeof__(symbol)), #symbol);
        CUBLAS_FUNCTIONS(X)
#undef X
}

#define EXPANDED(name) TEXT(name)
#define TEXT(name) #name

/* kiln takes the symbol that cuda.h would, but for two that it wants in an older form. */
TEST(symbols_are_those_of_the_signatures) {
  void *stub = dlopen(CUDA_STUB, RTLD_LAZY);
  assert_non_null(stub);
#define X(name, theirs, suffix, ...)                                                               \
  expect(dlsym(stub, #theirs #suffix) &&                                                           \
             (!strcmp(EXPANDED(theirs), #theirs #suffix) || !strcmp(#name, "device_card_uuid") ||  \
              !strcmp(#name, "capture_state")),                                                    \
         #theirs #suffix);
  CU_FUNCTIONS(X)
#undef X
  dlclose(stub);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(constants_agree),
      cmocka_unit_test(structs_agree),
      cmocka_unit_test(signatures_agree),
      cmocka_unit_test(symbols_are_those_of_the_signatures),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
