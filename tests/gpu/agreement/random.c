/* Code compiled for GPUs agrees with the interpreter on random programs, and with itself in
 * whatever order its threads run. */
#include <stdlib.h>

#include "tests/base/check.h"
#include "tests/gpu/driver/stand_in.h"
#include "tests/random/trial.h"

enum { DEFAULT_COUNT = 200, FULL_COUNT = 1500 };

/* kiln's own allocator rounds sizes up, which would hide a short overrun. */
static void *upload(const void *data, size_t size) {
  cu_address address;
  assert_int_equal(cuMemAlloc_v2(&address, size ? size : 1), CU_OK);
  void *block = (void *)(uintptr_t)address;
  memcpy(stand_in_bytes(block, size), data, size);
  return block;
}

static void download_and_free(void *block, void *data, size_t size) {
  memcpy(data, stand_in_bytes(block, size), size);
  cuMemFree_v2((uintptr_t)block); /* fails after a fault, which is yet to be reported */
}

static kiln_context *open_context(const char *flag, kiln_device_id *gpu) {
  const char *settings[] = {flag, "--no-disk-cache"};
  kiln_context_options options = {sizeof options, settings, .num_flags = COUNT_OF(settings)};
  kiln_context *context;
  assert_ok(kiln_context_create(&options, &context, &err));
  assert_ok(kiln_device_find(context, "gpu:0", gpu, &err));
  return context;
}

TEST(simulated_kernels_agree_with_the_interpreter) {
  remote_device gpu = {.upload = upload, download_and_free};
  kiln_context *context = open_context("--cublas=none", &gpu.id);
  cu_context primary;
  assert_int_equal(cuDevicePrimaryCtxRetain(&primary, 0), CU_OK);
  assert_int_equal(cuCtxPushCurrent_v2(primary), CU_OK);
  machine m = {"--device=gpu:0 --cublas=none", context, context, &gpu};
  seeds range = seeds_to_try(DEFAULT_COUNT, FULL_COUNT);
  range.count_with_large = range.count / 10 + 1; /* each takes as long as a hundred others */
  int failures = count_disagreements(&m, 1, range);
  kiln_context_release(context);
  cuCtxPopCurrent_v2(&primary);
  cuDevicePrimaryCtxRelease_v2(0);
  assert_int_equal(failures, 0);
}

int main(void) {
  unsetenv("CUDA_VISIBLE_DEVICES");
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(simulated_kernels_agree_with_the_interpreter),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
