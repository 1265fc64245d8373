#include <stdlib.h>

#include "tests/base/allocations.h"
#include "tests/launcher/gpu/gpu_fixture.h"

TEST(a_fault_names_the_kernel_and_lasts) {
  kiln_executable *add = compile(parse(ADD_PROGRAM), ON_GPU());
  kiln_tensor *x = filled_on(gpu_id(0), f32x8, 1), *large = filled_on(gpu_id(0), tile, 1);
  assert_true(
      is_filled(LAUNCH(compile(parse(SCALE_PROGRAM), ON_GPU()), large, large), scaled(1, 1)));
  stand_in_fail("kernel", 1, CU_ILLEGAL_ADDRESS);
  kiln_tensor *sum = LAUNCH(add, LAUNCH(add, x, x), x);

  kiln_error first;
  assert_int_equal(kiln_tensor_wait(sum, &first), KILN_EXTERNAL);
  assert_memory_equal(first.message, "GPU:0 faulted in kernel_",
                      strlen("GPU:0 faulted in kernel_"));
  assert_string_equal(strstr(first.message, " of @"),
                      " of @main: a stray access (CUDA_ERROR_ILLEGAL_ADDRESS)");
  assert_refused(kiln_launch(add, CALL(TENSORS(x, x), TENSORS(NULL)), &err), KILN_EXTERNAL,
                 first.message);
  float elements[8];
  assert_refused(kiln_tensor_read(x, elements, sizeof elements, &err), KILN_EXTERNAL,
                 first.message);
  assert_true(is_filled(filled_on(gpu_id(1), f32x8, 2), 2));
}

TEST(a_fault_among_several_launches_lists_them) {
  kiln_executable *add = compile(parse(ADD_PROGRAM), ON_GPU()),
                  *scale = compile(parse(SCALE_PROGRAM), ON_GPU());
  kiln_tensor *x = filled_on(gpu_id(0), f32x8, 1), *large = filled_on(gpu_id(0), tile, 1);
  stand_in_fail("kernel", 0, CU_ILLEGAL_ADDRESS);
  LAUNCH(scale, large, large);
  kiln_tensor *sum = LAUNCH(add, x, x);
  assert_refused(kiln_tensor_wait(sum, &err), KILN_EXTERNAL, " of @main, or kernel_");
  assert_refused(kiln_tensor_wait(sum, &err), KILN_EXTERNAL, " of @scale: ");
  assert_refused(kiln_tensor_wait(sum, &err), KILN_EXTERNAL, "CUDA_LAUNCH_BLOCKING=1");
}

TEST(a_refused_launch_names_the_kernel_and_passes) {
  kiln_executable *add = compile(parse(ADD_PROGRAM), ON_GPU());
  kiln_tensor *x = filled_on(gpu_id(0), f32x8, 1);
  stand_in_fail("cuLaunchKernel", 0, 701);
  assert_refused(kiln_launch(add, CALL(TENSORS(x, x), TENSORS(NULL)), &err), KILN_EXTERNAL,
                 "GPU:0 failed to launch kernel_");
  assert_true(is_filled(LAUNCH(add, x, x), 2));
}

TEST(a_lack_of_memory_names_the_kernels_and_consumes_nothing) {
  kiln_executable *scale = compile(parse(SCALE_PROGRAM), ON_GPU());
  kiln_tensor *x = filled_on(gpu_id(0), tile, 1);
  setenv("STAND_IN_MEMORY", "1", 1);
  assert_refused(kiln_launch(scale, CALL(TENSORS(x, x), TENSORS(NULL)), &err), KILN_OUT_OF_MEMORY,
                 "bytes of temporaries on GPU:0 for kernel_");
  setenv("STAND_IN_MEMORY", "50000", 1);
  assert_refused(kiln_launch(scale, CALL(TENSORS(x, x), TENSORS(NULL)), &err), KILN_OUT_OF_MEMORY,
                 "the results of kernel_");
  unsetenv("STAND_IN_MEMORY");
  assert_true(is_filled(LAUNCH(scale, x, x), scaled(1, 1)));
}

TEST(ptx_that_the_driver_refuses_names_the_kernel) {
  stand_in_fail("cuLinkAddData_v2", 0, 218);
  kiln_executable *e;
  kiln_error err;
  assert_int_equal(kiln_compile(parse(ADD_PROGRAM), ON_GPU(), &e, &err), KILN_EXTERNAL);
  assert_non_null(strstr(err.message, "kernel_"));
  assert_non_null(strstr(err.message, "CUDA_ERROR_INVALID_PTX"));
}

TEST(a_cublas_that_does_not_start_is_done_without) {
  stand_in_fail("cublasCreate_v2", 0, 1);
  kiln_tensor *ones = filled_on(gpu_id(0), tile, 1);
  assert_true(is_filled(LAUNCH(compile(parse(DOTS_PROGRAM), ON_GPU()), ones, ones), TILE_ELEMENTS));
  assert_int_equal(calls_of("product"), 0);
}

#define TOUR_PROGRAM                                                                               \
  "func.func @main(%a: " TILE ") -> " TILE                                                         \
  " {\n  %0 = " TILE_DOT("%a", "%a") "  %1 = stablehlo.slice %0 [0:1, 0:8] : (" TILE               \
                                     ") -> tensor<1x8xf32>\n"                                      \
                                     "  stablehlo.custom_call @twice(%1) {has_side_effect = "      \
                                     "true} : (tensor<1x8xf32>) -> " T8 "\n"                       \
                                     "  return %0 : " TILE "\n}"

typedef struct tour {
  kiln_program *program;
  kiln_tensor *input, *output, *across;
} tour;

/* From finding the GPUs to reading a result of a graph, on both. */
static kiln_status take_tour(tour *t, kiln_error *err) {
  static float elements[TILE_ELEMENTS];
  for (size_t i = 0; i < COUNT_OF(elements); i++) elements[i] = 1;
  kiln_device_id id;
  TRY(kiln_device_find(context, "gpu:0", &id, err));
  TRY(kiln_tensor_create(context, id, tile, elements, &t->input, err));
  kiln_call call = {sizeof call, &t->input, 1, &t->output, 1, NULL};
  for (int i = 0; i < 2; i++) TRY(kiln_run(t->program, ON_DEVICE(id), &call, err));
  TRY(kiln_tensor_copy(t->output, id + 1, &t->across, err));
  TRY(kiln_tensor_read(t->across, elements, sizeof elements, err));
  assert_true(elements[0] == 96 && elements[TILE_ELEMENTS - 1] == 96);
  return KILN_OK;
}

static tour begin_tour(void) {
  USE_CONTEXT("--threads=1");
  register_twice();
  return (tour){parse(TOUR_PROGRAM), NULL, NULL, NULL};
}

/* The stand-in ends the process if anything of the driver's has leaked. */
static void end_tour(const tour *t) {
  kiln_tensor_release(t->input);
  kiln_tensor_release(t->output);
  kiln_tensor_release(t->across);
  stand_in_fail(NULL, 0, 0);
  release_everything();
  assert_int_equal(stand_in_holders(0) + stand_in_holders(1) + stand_in_depth(), 0);
}

static bool can_fail(const char *name) {
  static const char *const infallible[] = {"Destroy", "Free",    "Release",
                                           "Unload",  "Current", "GetError"};
  for (size_t i = 0; i < COUNT_OF(infallible); i++)
    if (strstr(name, infallible[i])) return false;
  return true;
}

TEST(any_call_of_the_driver_may_fail) {
#define X(name, theirs, suffix, ...) #theirs #suffix,
  static const char *const names[] = {CU_FUNCTIONS(X) "kernel", "product", "cublasSetStream_v2",
                                      "cublasSetWorkspace_v2"};
#undef X
  int failures = 0;
  for (size_t i = 0; i < COUNT_OF(names); i++) {
    bool has_struck = can_fail(names[i]);
    for (int skipped = 0; has_struck && skipped < 3; skipped++) {
      tour t = begin_tour();
      stand_in_fail(names[i], skipped, CU_INVALID_VALUE);
      kiln_error err;
      kiln_status status = take_tour(&t, &err);
      has_struck = !stand_in_will_fail();
      assert_true(status == KILN_OK || (has_struck && strstr(err.message, "GPU")));
      failures += status != KILN_OK;
      end_tour(&t);
    }
  }
  assert_true(failures > 30);
}

static kiln_status tour_from_nothing(kiln_error *err) {
  const char *settings[] = {"--threads=1", cache_dir_flag()};
  TRY(kiln_context_create(
      &(kiln_context_options){sizeof(kiln_context_options), settings, COUNT_OF(settings), NULL},
      &context, err));
  tour t = {0};
  kiln_status status = kiln_host_function_register(context, "twice", twice, NULL, err);
  if (status == KILN_OK)
    status =
        kiln_program_create(context, TOUR_PROGRAM, strlen(TOUR_PROGRAM), NULL, &t.program, err);
  if (status == KILN_OK) status = take_tour(&t, err);
  kiln_program_release(t.program);
  end_tour(&t);
  return status;
}

TEST(any_allocation_may_fail) {
  release_everything();
  assert_ok(tour_from_nothing(&err)); /* so that the rest start warm */
  fail_each_allocation(tour_from_nothing);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      WITH_GPUS(a_fault_names_the_kernel_and_lasts),
      WITH_GPUS(a_fault_among_several_launches_lists_them),
      WITH_GPUS(a_refused_launch_names_the_kernel_and_passes),
      WITH_GPUS(a_lack_of_memory_names_the_kernels_and_consumes_nothing),
      WITH_GPUS(ptx_that_the_driver_refuses_names_the_kernel),
      WITH_GPUS(a_cublas_that_does_not_start_is_done_without),
      WITH_GPUS(any_call_of_the_driver_may_fail),
      WITH_GPUS(any_allocation_may_fail),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
