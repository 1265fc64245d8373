/* Memory that belongs to another library, and tensors that are lent to one. */
#include "launcher/tensors/dlpack_abi.h"
#include "tests/launcher/gpu/gpu_fixture.h"

/* Another user of the first GPU, which leaves the floats 0, 1, 2... on the legacy default stream.
 */
static struct {
  cu_context context;
  cu_address memory;
  void *pinned;
  int deletions;
  long kernels_at_deletion;
} producer;

enum { PRODUCED = 64 };

static int set_up_producer(void **state) {
  set_up(state);
  gpu_id(0);
  memset(&producer, 0, sizeof producer);
  cuDevicePrimaryCtxRetain(&producer.context, 0);
  cuCtxPushCurrent_v2(producer.context);
  cuMemAlloc_v2(&producer.memory, PRODUCED * sizeof(float));
  cuMemHostAlloc(&producer.pinned, PRODUCED * sizeof(float), CU_MAPPED);
  for (int i = 0; i < PRODUCED; i++) ((float *)producer.pinned)[i] = (float)i;
  cuMemcpyHtoDAsync_v2(producer.memory, producer.pinned, PRODUCED * sizeof(float), NULL);
  return (int)cuCtxPopCurrent_v2(&producer.context);
}

static int tear_down_producer(void **state) {
  release_everything();
  cuCtxPushCurrent_v2(producer.context);
  cuStreamSynchronize(NULL);
  cuMemFree_v2(producer.memory);
  cuMemFreeHost(producer.pinned);
  cuCtxPopCurrent_v2(&producer.context);
  cuDevicePrimaryCtxRelease_v2(0);
  return tear_down_gpus(state);
}
#define WITH_PRODUCER(test)                                                                        \
  cmocka_unit_test_setup_teardown(test, set_up_producer, tear_down_producer)

static void *produced(int element) {
  return (void *)(uintptr_t)(producer.memory + element * sizeof(float)); /* NOLINT(performance-*) */
}

static void note_deletion(DLManagedTensorVersioned *self) {
  (void)self;
  producer.deletions++;
  producer.kernels_at_deletion = calls_of("kernel");
}

static DLManagedTensorVersioned offer(int first, int64_t *stride) {
  static int64_t eight = 8;
  return (DLManagedTensorVersioned){
      .version = {1, 0},
      .deleter = note_deletion,
      .dl_tensor = {
          produced(0), {kDLCUDA, 0}, 1, {kDLFloat, 32, 1}, &eight, stride, first * sizeof(float)}};
}

static void check_elements(const kiln_tensor *t, int first, int step) {
  float elements[8];
  assert_ok(kiln_tensor_read(t, elements, sizeof elements, &err));
  for (int i = 0; i < 8; i++) assert_true(elements[i] == (float)(first + i * step));
}

TEST(an_import_follows_its_producer_and_outlasts_its_launches) {
  kiln_executable *add = compile(parse(ADD_PROGRAM), ON_GPU());
  static const int cases[][2] = {{0, 1}, {4, 1}, {1, 1}, {3, 5}, {40, -2}, {9, 0}};
  for (size_t i = 0; i < COUNT_OF(cases); i++) {
    int first = cases[i][0], step = cases[i][1];
    DLManagedTensorVersioned source = offer(first, &(int64_t){step});
    kiln_tensor *x;
    assert_ok(kiln_tensor_from_dlpack(context, gpu_id(0), &source, &x, &err));
    count_from_here();
    kiln_tensor *sum = LAUNCH(add, x, x);
    assert_int_equal(calls_of("cuMemcpyDtoHAsync_v2") > 0, step != 1);
    if (i) check_elements(x, first, step);
    kiln_tensor_release(x);
    assert_int_equal(producer.deletions, i + 1);
    assert_int_equal(producer.kernels_at_deletion, 1);
    check_elements(sum, 2 * first, 2 * step);
  }
}

TEST(memory_of_another_device_is_refused) {
  DLManagedTensorVersioned source = offer(0, NULL);
  kiln_tensor *t;
  assert_refused(kiln_tensor_from_dlpack(context, gpu_id(1), &source, &t, &err),
                 KILN_INVALID_ARGUMENT, "cannot take memory of GPU 0");
  assert_refused(kiln_tensor_from_dlpack(context, 0, &source, &t, &err), KILN_UNSUPPORTED,
                 "device type 2");
  source.dl_tensor.device.device_type = kDLCPU;
  assert_refused(kiln_tensor_from_dlpack(context, gpu_id(0), &source, &t, &err), KILN_UNSUPPORTED,
                 "device type 1");
  assert_int_equal(producer.deletions, 0);

  _Alignas(16) float host[8];
  void *const strays[] = {host, producer.pinned, produced(0)};
  for (size_t i = 0; i < COUNT_OF(strays); i++)
    assert_refused(kiln_tensor_wrap(context, gpu_id(1), f32x8, strays[i], &t, &err),
                   KILN_INVALID_ARGUMENT, "is not in the memory of GPU:1");
  assert_refused(kiln_tensor_wrap(context, gpu_id(0), f32x8, produced(1), &t, &err),
                 KILN_INVALID_ARGUMENT, "multiple of 16");
}

TEST(results_land_in_wrapped_memory_in_every_mode) {
  register_twice();
  const float *seen = stand_in_bytes(produced(0), PRODUCED * sizeof(float));
  for (kiln_mode mode = 0; kiln_mode_name(mode); mode++) {
    for (size_t donates = 0; donates < 2; donates++) {
      int first = 16 * (int)mode + 8 * (int)donates;
      kiln_executable *e =
          compile(parse(HOST_CALL_PROGRAM),
                  ON_GPU(.mode = mode, .donated = (size_t[]){0}, .num_donated = donates));
      kiln_tensor *out, *in;
      assert_ok(kiln_tensor_wrap(context, gpu_id(0), f32x8, produced(first), &out, &err));
      in = donates ? out : filled_on(gpu_id(0), f32x8, (float)first + 7);
      assert_ok(kiln_launch(e, CALL(TENSORS(in), TENSORS(out)), &err));
      kiln_tensor_release(out);
      assert_true(seen[first + 7] == (float)(2 * (first + 7)));
    }
  }
}

TEST(an_export_is_ready_and_keeps_the_tensor) {
  kiln_tensor *x = filled_on(gpu_id(1), f32x8, 4), *sum[] = {NULL};
  assert_ok(kiln_run(parse(ADD_PROGRAM), ON_DEVICE(gpu_id(1)), CALL(TENSORS(x, x), sum), &err));
  DLManagedTensorVersioned *shared;
  assert_ok(kiln_tensor_to_dlpack(sum[0], &shared, &err));
  kiln_tensor_release(sum[0]);
  assert_true(is_filled(filled_on(gpu_id(1), f32x8, 1), 1));
  assert_int_equal(shared->dl_tensor.device.device_type, kDLCUDA);
  assert_int_equal(shared->dl_tensor.device.device_id, 1);
  assert_true(((float *)stand_in_bytes(shared->dl_tensor.data, 32))[7] == 8);
  kiln_tensor *back;
  assert_ok(kiln_tensor_from_dlpack(context, gpu_id(1), shared, &back, &err));
  assert_true(is_filled(adopt(back), 8));
}

/* Eight floats, on the legacy default stream. */
static void copy_elsewhere(const void *to, const void *from) {
  cuCtxPushCurrent_v2(producer.context);
  cuMemcpyDtoDAsync_v2((uintptr_t)to, (uintptr_t)from, 8 * sizeof(float), NULL);
  cuCtxPopCurrent_v2(&producer.context);
}

/* PyTorch and CuPy call the deleter as soon as their last use is queued. */
TEST(an_export_is_not_reused_under_its_consumer) {
  kiln_tensor *x, *consumed;
  assert_ok(kiln_tensor_wrap(context, gpu_id(0), f32x8, produced(0), &consumed, &err));
  assert_ok(kiln_tensor_copy(filled_on(gpu_id(0), f32x8, 4), gpu_id(0), &x, &err));
  DLManagedTensorVersioned *shared;
  assert_ok(kiln_tensor_to_dlpack(x, &shared, &err));
  kiln_tensor_release(x);
  void *exported = shared->dl_tensor.data, *reused;
  copy_elsewhere(produced(0), exported);
  shared->deleter(shared);
  assert_ok(kiln_tensor_device_pointer(filled_on(gpu_id(0), f32x8, 9), &reused, &err));
  assert_ptr_equal(reused, exported);
  assert_true(is_filled(adopt(consumed), 4));
}

TEST(wrapped_memory_may_be_refilled_between_launches) {
  kiln_executable *add = compile(parse(ADD_PROGRAM), ON_GPU());
  kiln_tensor *x;
  assert_ok(kiln_tensor_wrap(context, gpu_id(0), f32x8, produced(0), &x, &err));
  check_elements(LAUNCH(add, adopt(x), x), 0, 2);
  copy_elsewhere(produced(0), produced(8));
  check_elements(LAUNCH(add, x, x), 16, 2);
  copy_elsewhere(produced(0), produced(16));
  check_elements(x, 16, 1);
}

TEST(a_failed_update_in_place_leaves_an_export_its_memory) {
  kiln_executable *add =
      compile(parse(ADD_PROGRAM), ON_GPU(.donated = (size_t[]){0}, .num_donated = 1));
  kiln_tensor *x = filled_on(gpu_id(0), f32x8, 4), *y = filled_on(gpu_id(0), f32x8, 1);
  DLManagedTensorVersioned *shared;
  assert_ok(kiln_tensor_to_dlpack(x, &shared, &err));
  stand_in_fail("cuLaunchKernel", 0, 701);
  assert_refused(kiln_launch(add, CALL(TENSORS(x, y), TENSORS(x)), &err), KILN_EXTERNAL, "launch");
  assert_true(is_filled(filled_on(gpu_id(0), f32x8, 9), 9));
  assert_true(((float *)stand_in_bytes(shared->dl_tensor.data, 32))[0] == 4);
  shared->deleter(shared);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      WITH_PRODUCER(an_import_follows_its_producer_and_outlasts_its_launches),
      WITH_PRODUCER(memory_of_another_device_is_refused),
      WITH_PRODUCER(results_land_in_wrapped_memory_in_every_mode),
      WITH_PRODUCER(an_export_is_ready_and_keeps_the_tensor),
      WITH_PRODUCER(an_export_is_not_reused_under_its_consumer),
      WITH_PRODUCER(wrapped_memory_may_be_refilled_between_launches),
      WITH_PRODUCER(a_failed_update_in_place_leaves_an_export_its_memory),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
