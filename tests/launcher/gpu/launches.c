#include <pthread.h>
#include <stdlib.h>

#include "launcher/core/tensor.h"
#include "tests/launcher/gpu/gpu_fixture.h"

TEST(a_launch_returns_before_its_kernel_runs) {
  kiln_executable *add = compile(parse(ADD_PROGRAM), ON_GPU());
  kiln_tensor *sum = LAUNCH(add, filled_on(gpu_id(0), f32x8, 1), filled_on(gpu_id(0), f32x8, 2));
  kiln_tensor *more = LAUNCH(add, sum, sum);
  assert_int_equal(calls_of("kernel"), 0);
  assert_false(tensor_is_ready(more));
  assert_true(is_filled(more, 6));
  assert_true(tensor_is_ready(sum));
  assert_true(is_filled(sum, 3));
}

TEST(a_repeated_launch_makes_one_call_besides_entering_the_context) {
  const char *const texts[] = {ADD_PROGRAM, SCALE_PROGRAM};
  for (size_t i = 0; i < COUNT_OF(texts); i++) {
    kiln_executable *e = compile(parse(texts[i]), ON_GPU());
    kiln_tensor *x = filled_on(gpu_id(0), i ? tile : f32x8, 1);
    for (int launch = 0; launch < 3; launch++) {
      count_from_here();
      kiln_tensor *outputs[] = {NULL};
      assert_ok(kiln_launch(e, CALL(TENSORS(x, x), outputs), &err));
      kiln_tensor_release(outputs[0]);
    }
    assert_int_equal(calls_of(i ? "cuGraphLaunch" : "cuLaunchKernel"), 1);
    assert_int_equal(calls_of(NULL), 3);
  }
}

TEST(waiting_for_a_long_launch_leaves_later_ones_queued) {
  kiln_executable *dots = compile(parse(DOTS_PROGRAM), ON_GPU());
  kiln_tensor *ones = filled_on(gpu_id(0), tile, 1), *first = LAUNCH(dots, ones, ones);
  kiln_tensor *second = LAUNCH(dots, first, ones);
  assert_true(is_filled(first, TILE_ELEMENTS));
  assert_false(tensor_is_ready(second));
}

TEST(inputs_and_code_may_go_while_the_launch_is_queued) {
  USE_CONTEXT("--no-cache");
  kiln_executable *scale;
  assert_ok(kiln_compile(parse(SCALE_PROGRAM), ON_GPU(), &scale, &err));
  kiln_tensor *input;
  assert_ok(kiln_tensor_copy(filled(tile, 2), gpu_id(0), &input, &err));
  kiln_tensor *result = LAUNCH(scale, input, input);
  kiln_tensor_release(input);
  kiln_tensor *heir = filled_on(gpu_id(0), tile, 7); /* of the input's memory */
  kiln_executable_release(scale);
  assert_true(is_filled(result, scaled(2, 2)));
  assert_true(is_filled(heir, 7));
}

TEST(a_donated_input_becomes_the_result) {
  kiln_executable *e =
      compile(parse(SUM_AND_DIFFERENCE("")), ON_GPU(.donated = (size_t[]){0}, .num_donated = 1));
  kiln_tensor *a = filled_on(gpu_id(0), f32x8, 5), *b = filled_on(gpu_id(0), f32x8, 2);
  void *address = a->remote;
  kiln_tensor *fresh[] = {NULL, NULL};
  assert_ok(kiln_launch(e, CALL(TENSORS(a, b), fresh), &err));
  assert_ptr_equal(adopt(fresh[0])->remote, address);
  assert_refused(kiln_tensor_wait(a, &err), KILN_INVALID_ARGUMENT, "donated");
  assert_ok(kiln_launch(e, CALL(TENSORS(fresh[0], b), TENSORS(fresh[0], adopt(fresh[1]))), &err));
  assert_true(is_filled(fresh[0], 9));
  kiln_tensor *elsewhere = filled_on(gpu_id(0), f32x8, 0);
  assert_ok(kiln_launch(e, CALL(TENSORS(fresh[0], b), TENSORS(elsewhere, fresh[1])), &err));
  assert_true(is_filled(elsewhere, 11));
  assert_true(is_filled(fresh[1], 7));
}

TEST(tensors_that_are_elsewhere_or_overlap_are_refused) {
  kiln_executable *add = compile(parse(ADD_PROGRAM), ON_GPU());
  kiln_tensor *x = filled_on(gpu_id(0), f32x8, 1), *other = filled_on(gpu_id(1), f32x8, 1);
  assert_refused(kiln_launch(add, CALL(TENSORS(x, other), TENSORS(NULL)), &err),
                 KILN_INVALID_ARGUMENT, "got one on");
  assert_refused(kiln_launch(add, CALL(TENSORS(x, x), TENSORS(x)), &err), KILN_INVALID_ARGUMENT,
                 "share memory");
  assert_refused(kiln_interpret(parse(ADD_PROGRAM), CALL(TENSORS(x, x), TENSORS(NULL)), &err),
                 KILN_UNSUPPORTED, "copy them to a CPU");
}

/* The largest takes each pinned chunk more than once, and begins in the middle of one. */
TEST(copies_of_any_size_arrive_whole) {
  static const int64_t sizes[] = {0, 1, 1000, (2 << 20) - 1024, 9 << 20 | 3, 77};
  uint8_t *sent = malloc(10 << 20), *received = malloc(10 << 20);
  assert_true(sent && received);
  kiln_tensor *last[COUNT_OF(sizes)];
  for (size_t i = 0; i < COUNT_OF(sizes); i++) {
    for (int64_t at = 0; at < sizes[i]; at++) sent[at] = (uint8_t)(at % 251 + i);
    kiln_tensor *t;
    assert_ok(
        kiln_tensor_create(context, gpu_id(0), (kiln_type){KILN_U8, 1, &sizes[i]}, sent, &t, &err));
    memset(sent, 0, (size_t)sizes[i]);
    assert_ok(kiln_tensor_copy(adopt(t), gpu_id(0), &t, &err));
    last[i] = adopt(t);
  }
  for (size_t i = 0; i < COUNT_OF(sizes); i++) {
    kiln_tensor *across;
    assert_ok(kiln_tensor_copy(last[i], gpu_id(1), &across, &err));
    assert_ok(kiln_tensor_read(adopt(across), received, (size_t)sizes[i], &err));
    for (int64_t at = 0; at < sizes[i]; at++) sent[at] = (uint8_t)(at % 251 + i);
    assert_int_equal(memcmp(sent, received, (size_t)sizes[i]), 0);
  }
  free(sent);
  free(received);
}

static void use_and_free(int64_t size) {
  kiln_tensor *t;
  assert_ok(kiln_tensor_create(context, gpu_id(0), (kiln_type){KILN_U8, 1, &size}, NULL, &t, &err));
  kiln_tensor_release(t);
}

TEST(idle_memory_goes_back_before_an_allocation_fails) {
  setenv("STAND_IN_MEMORY", "1000000", 1);
  for (int has_pools = 1; has_pools >= 0; has_pools--) {
    for (int64_t size = 100000; size < 980000; size += 87000) use_and_free(size);
    assert_int_equal(calls_of("cuMemAlloc_v2") == 0, has_pools);
    kiln_tensor *t;
    assert_refused(kiln_tensor_create(context, gpu_id(0),
                                      (kiln_type){KILN_U8, 1, (int64_t[]){1000001}}, NULL, &t,
                                      &err),
                   KILN_OUT_OF_MEMORY, "u8[1000001] needs 1000001 bytes on GPU:0");
    assert_true(is_filled(filled_on(gpu_id(0), tile, 3), 3));
    release_everything();
    setenv("STAND_IN_NO_POOLS", "1", 1);
    USE_CONTEXT("--threads=1");
  }
}

TEST(dots_go_to_cublas_at_full_precision_or_else_to_kilns_kernels) {
  const float a = 1 + 1.0F / 4096; /* TF32 would take it for 1 */
  for (int has_cublas = 1; has_cublas >= 0; has_cublas--) {
    USE_CONTEXT(has_cublas ? "--threads=1" : "--cublas=none");
    count_from_here();
    kiln_executable *dots = compile(parse(DOTS_PROGRAM), ON_GPU());
    kiln_tensor *ones = filled_on(gpu_id(0), tile, 1);
    assert_true(is_filled(LAUNCH(dots, filled_on(gpu_id(0), tile, a), ones), a * TILE_ELEMENTS));
    assert_int_equal(calls_of("product"), has_cublas ? 2 : 0);
    assert_int_equal(calls_of("cuLinkComplete") == 0, has_cublas);
    assert_string_equal(kiln_executable_describe(dots)->cache, has_cublas ? "compiled" : "disk");
  }
  USE_CONTEXT("--cublas=/no/such.so");
  kiln_executable *e;
  assert_refused(kiln_compile(parse(DOTS_PROGRAM), ON_GPU(), &e, &err), KILN_INVALID_ARGUMENT,
                 "--cublas: /no/such.so");
}

typedef struct worker {
  pthread_t thread;
  const kiln_executable *executable;
  kiln_tensor *input;
  float value;
  bool was_right;
} worker;

static void *launch_often(void *state) {
  worker *w = state;
  w->was_right = true;
  for (int i = 0; i < 6; i++) {
    kiln_tensor *outputs[] = {NULL};
    w->was_right &=
        kiln_launch(w->executable, CALL(TENSORS(w->input, w->input), outputs), NULL) == KILN_OK &&
        (i % 2 == 0 || is_filled(outputs[0], scaled(w->value, w->value)));
    kiln_tensor_release(outputs[0]);
  }
  w->was_right &= !stand_in_depth();
  return NULL;
}

TEST(threads_launch_together_on_two_gpus) {
  worker workers[6];
  for (int i = 0; i < (int)COUNT_OF(workers); i++) {
    kiln_device_id id = gpu_id(i % 3 == 0);
    workers[i] = (worker){.executable = compile(parse(SCALE_PROGRAM), ON_DEVICE(id)),
                          .input = filled_on(id, tile, (float)i),
                          .value = (float)i};
  }
  for (size_t i = 0; i < COUNT_OF(workers); i++)
    pthread_create(&workers[i].thread, NULL, launch_often, &workers[i]);
  for (size_t i = 0; i < COUNT_OF(workers); i++) pthread_join(workers[i].thread, NULL);
  for (size_t i = 0; i < COUNT_OF(workers); i++) assert_true(workers[i].was_right);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      WITH_GPUS(a_launch_returns_before_its_kernel_runs),
      WITH_GPUS(a_repeated_launch_makes_one_call_besides_entering_the_context),
      WITH_GPUS(waiting_for_a_long_launch_leaves_later_ones_queued),
      WITH_GPUS(inputs_and_code_may_go_while_the_launch_is_queued),
      WITH_GPUS(a_donated_input_becomes_the_result),
      WITH_GPUS(tensors_that_are_elsewhere_or_overlap_are_refused),
      WITH_GPUS(copies_of_any_size_arrive_whole),
      WITH_GPUS(idle_memory_goes_back_before_an_allocation_fails),
      WITH_GPUS(dots_go_to_cublas_at_full_precision_or_else_to_kilns_kernels),
      WITH_GPUS(threads_launch_together_on_two_gpus),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
