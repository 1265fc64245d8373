/* Each mistake that the stand-in is there to catch, made on purpose in a process of its own. */
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/base/check.h"
#include "tests/gpu/driver/stand_in.h"

static cu_context context;
static cu_stream first, second;
static cu_pool pool;
static cu_address block; /* allocated on the first stream */
static uint32_t *pinned;

static void start(void) {
  unsetenv("CUDA_VISIBLE_DEVICES");
  cuInit(0);
  cuDevicePrimaryCtxRetain(&context, 0);
  cuCtxPushCurrent_v2(context);
  cuStreamCreate(&first, CU_NON_BLOCKING);
  cuStreamCreate(&second, CU_NON_BLOCKING);
  cuMemPoolCreate(
      &pool, &(cu_pool_properties){.allocation_type = CU_PINNED, .location_type = CU_ON_DEVICE});
  cuMemAllocFromPoolAsync(&block, 4, pool, first);
  cuMemHostAlloc((void **)&pinned, 4, CU_MAPPED);
}

/* With no words, `deed` must run to its end. */
static void check(void (*deed)(void), const char *words) {
  int ends[2], status;
  assert_int_equal(pipe(ends), 0);
  pid_t child = fork();
  if (!child) {
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    dup2(ends[1], STDERR_FILENO);
    start();
    deed();
    _exit(0);
  }
  close(ends[1]);
  waitpid(child, &status, 0);
  char said[512] = "";
  assert_true(read(ends[0], said, sizeof said - 1) >= 0);
  close(ends[0]);
  assert_int_equal(status != 0, words != NULL);
  assert_non_null(strstr(said, words ? words : ""));
}

static void expect(bool holds) {
  if (!holds) _exit(1);
}

static void copy_late(void) {
  *pinned = 0;
  cuMemcpyDtoHAsync_v2(pinned, block, 4, first);
  cuStreamSynchronize(second);
  expect(*pinned == 0);
  cuStreamSynchronize(first);
  expect(*pinned != 0);
}

static void wait_while_capturing(void) {
  cuStreamBeginCapture_v2(first, CU_CAPTURE_RELAXED);
  cu_graph graph;
  expect(cuStreamSynchronize(first) != CU_OK && cuStreamEndCapture(first, &graph) != CU_OK);
}

TEST(work_is_put_off_and_memory_starts_as_garbage) {
  check(copy_late, NULL);
}

TEST(a_wait_spoils_a_capture) {
  check(wait_while_capturing, NULL);
}

static void call_with_no_context(void) {
  cuCtxPopCurrent_v2(&context);
  cuStreamSynchronize(first);
}

static void call_with_another_context(void) {
  cuDevicePrimaryCtxRetain(&context, 1);
  cuCtxPushCurrent_v2(context);
  cuStreamSynchronize(first);
}

static void use_a_stale_handle(void) {
  cuStreamDestroy_v2(second);
  cuStreamSynchronize(second);
}

static void copy_unpinned(void) {
  cuMemcpyHtoDAsync_v2(block, &context, 4, first);
}

static void overtake_an_allocation(void) {
  cuMemcpyDtoHAsync_v2(pinned, block, 4, second);
  cuStreamSynchronize(second);
}

static void be_overtaken_by_a_free(void) {
  cuMemcpyDtoHAsync_v2(pinned, block, 4, second);
  cuMemFreeAsync(block, first);
  cuStreamSynchronize(first);
  cuStreamSynchronize(second);
}

static void leak_handles(void) {
  cuDevicePrimaryCtxRelease_v2(0);
}

static void leak_memory(void) {
  cuStreamDestroy_v2(first);
  cuStreamDestroy_v2(second);
  cuMemPoolDestroy(pool);
  cuDevicePrimaryCtxRelease_v2(0);
}

static void call_after_a_fork(void) {
  int status;
  pid_t child = fork();
  if (!child) _exit((int)cuStreamSynchronize(first));
  waitpid(child, &status, 0);
  expect(!status);
}

TEST(each_misuse_ends_the_process) {
  check(call_with_no_context, "no current context");
  check(call_with_another_context, "of another context");
  check(use_a_stale_handle, "not given a live stream");
  check(copy_unpinned, "is not pinned");
  check(overtake_an_allocation, "before its memory was allocated");
  check(be_overtaken_by_a_free, "after a free");
  check(leak_handles, "a pool has leaked");
  check(leak_memory, "4 bytes has leaked");
  check(call_after_a_fork, "in a forked child");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(work_is_put_off_and_memory_starts_as_garbage),
      cmocka_unit_test(a_wait_spoils_a_capture),
      cmocka_unit_test(each_misuse_ends_the_process),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
