/* When kiln allocates, and what happens when it cannot. */
#include "launcher/tensors/dlpack_abi.h"
#include "tests/base/allocations.h"
#include "tests/launcher/fixture.h"

static void assert_launches_allocate_nothing(const char *text, const kiln_compile_options *options,
                                             const kiln_call *call) {
  kiln_program *program = parse(text);
  kiln_executable *e = compile(program, options);
  assert_ok(kiln_launch(e, call, &err));
  int64_t made = allocations_made();
  assert_ok(kiln_launch(e, call, &err));
  assert_ok(kiln_run(program, options, call, &err));
  assert_int_equal(allocations_made(), made);
}

TEST(a_launch_with_all_its_outputs_allocates_nothing) {
  kiln_tensor *pair[] = {filled(f32x8, 1), filled(f32x8, 2)};
  assert_launches_allocate_nothing(ADD_PROGRAM, NULL, CALL(pair, TENSORS(filled(f32x8, 0))));
  assert_launches_allocate_nothing(SUM_AND_DIFFERENCE(""), DONATING(0, 1), CALL(pair, pair));
  assert_launches_allocate_nothing(CUBE_PROGRAM, NULL,
                                   CALL(TENSORS(filled(matrix, 1)), TENSORS(filled(matrix, 0))));
}

/* Everything that one use of the API comes to hold. */
static struct handles {
  kiln_context *context;
  kiln_program *program;
  kiln_executable *executable;
  kiln_tensor *inputs[2], *outputs[2];
  char *text;
  kiln_cancellation *cancellation;
} held;

static kiln_status release_all(kiln_status status) {
  kiln_context_release(held.context);
  kiln_program_release(held.program);
  kiln_executable_release(held.executable);
  for (int i = 0; i < 2; i++) {
    kiln_tensor_release(held.inputs[i]);
    kiln_tensor_release(held.outputs[i]);
  }
  kiln_text_release(held.text);
  kiln_cancellation_release(held.cancellation);
  held = (struct handles){0};
  return status;
}

static const char no_extra_flag[] = "--compile-policy=strict";
static const char *extra_flag = no_extra_flag;

/* One thread, so that the allocations come in the same order each time. */
static kiln_status prepare(const char *text, kiln_error *err) {
  const char *settings[] = {"--threads=1", cache_dir_flag(), extra_flag};
  kiln_context_options options = {sizeof options, settings, COUNT_OF(settings), NULL};
  TRY(kiln_context_create(&options, &held.context, err));
  TRY(kiln_program_create(held.context, text, strlen(text), NULL, &held.program, err));
  static const float zeros[SIDE * SIDE];
  for (size_t i = 0; i < kiln_program_num_arguments(held.program); i++)
    TRY(kiln_tensor_create(held.context, 0, kiln_program_argument(held.program, i)->type, zeros,
                           &held.inputs[i], err));
  return KILN_OK;
}

static kiln_status launch_with_donation(kiln_error *err) {
  TRY(prepare(SUM_AND_DIFFERENCE(""), err));
  TRY(kiln_compile(held.program, DONATING(0), &held.executable, err));
  kiln_status status = kiln_launch(held.executable, CALL(held.inputs, held.outputs), err);
  assert_int_equal(held.outputs[0] != NULL, status == KILN_OK);
  assert_int_equal(kiln_tensor_wait(held.inputs[0], NULL) != KILN_OK, status == KILN_OK);
  return status;
}

static kiln_status run_with_temporaries(kiln_error *err) {
  TRY(prepare(CUBE_PROGRAM, err));
  kiln_call call = {sizeof call, held.inputs, 1, held.outputs, 1, NULL};
  return kiln_run(held.program, NULL, &call, err);
}

static kiln_status interpret_and_print(kiln_error *err) {
  TRY(prepare(SUM_AND_DIFFERENCE(""), err));
  TRY(kiln_interpret(held.program, CALL(held.inputs, held.outputs), err));
  return kiln_emit(held.program, NULL, NULL, "llvm", &held.text, err);
}

/* Both structs of DLPack, a strided import that a launch packs, a copy and a debug string. */
static kiln_status share_tensors(kiln_error *err) {
  TRY(prepare(ADD_PROGRAM, err));
  DLManagedTensor *shared;
  TRY(kiln_tensor_to_dlpack_unversioned(held.inputs[0], &shared, err));
  kiln_tensor_release(held.inputs[0]);
  shared->dl_tensor.strides[0] = 0;
  kiln_status status =
      kiln_tensor_from_dlpack_unversioned(held.context, 0, shared, &held.inputs[0], err);
  if (status != KILN_OK) shared->deleter(shared);
  TRY(status);
  assert_true(kiln_tensor_format(held.inputs[0], NULL, 0) > 0);
  TRY(kiln_tensor_copy(held.inputs[0], 0, &held.outputs[0], err));
  return kiln_run(held.program, NULL,
                  &(kiln_call){sizeof(kiln_call), held.inputs, 2, held.outputs, 1, NULL}, err);
}

static kiln_status do_nothing(void *state, const kiln_host_call_info *call, kiln_error *err) {
  (void)state, (void)call, (void)err;
  return KILN_OK;
}

/* A compile by kiln's PJRT client, which may fall back. */
static kiln_status call_the_host_after_a_rollout(kiln_error *err) {
  TRY(prepare("func.func @main(%a: " T8 ") -> " T8 " {\n"
              "  %0 = stablehlo.custom_call @f(%a) : (" T8 ") -> " T8 "\n"
              "  return %0 : " T8 "\n}",
              err));
  TRY(kiln_host_function_register(held.context, "f", do_nothing, NULL, err));
  TRY(kiln_rollout_update(held.context, &(const char *){"--pjrt-allow=CPU"}, 1, err));
  TRY(kiln_cancellation_create(&held.cancellation, err));
  kiln_call call = {sizeof call, held.inputs, 1, held.outputs, 1, held.cancellation};
  return kiln_run(held.program, DONATING(0), &call, err);
}

static kiln_status (*scenario)(kiln_error *err);

static kiln_status start_cold(kiln_error *err) {
  empty_cache_dir();
  return release_all(scenario(err));
}

static kiln_status start_warm(kiln_error *err) {
  return release_all(scenario(err));
}

TEST(each_allocation_may_fail) {
  kiln_status (*const scenarios[])(kiln_error *) = {launch_with_donation, run_with_temporaries,
                                                    interpret_and_print, share_tensors,
                                                    call_the_host_after_a_rollout};
  for (size_t i = 0; i < COUNT_OF(scenarios); i++) {
    scenario = scenarios[i];
    fail_each_allocation(start_cold);
    fail_each_allocation(start_warm);
  }
}

/* One spelling hits through the other's link, and then is evicted by a second signature. */
static kiln_status respell_and_evict(kiln_error *err) {
  empty_cache_dir();
  TRY(release_all(launch_with_donation(err)));
  extra_flag = "--memory-cache-max-mappings=2";
  kiln_status status = prepare(" " SUM_AND_DIFFERENCE(""), err);
  extra_flag = no_extra_flag;
  if (status == KILN_OK) status = kiln_compile(held.program, DONATING(0), &held.executable, err);
  if (status == KILN_OK)
    status = kiln_run(held.program, NULL, CALL(held.inputs, held.outputs), err);
  return release_all(status);
}

static kiln_status run_in_the_meantime(kiln_error *err) {
  empty_cache_dir();
  extra_flag = "--compile-policy=async";
  kiln_status status = prepare(SUM_AND_DIFFERENCE(""), err);
  extra_flag = no_extra_flag;
  if (status == KILN_OK)
    status = kiln_run(held.program, DONATING(1), CALL(held.inputs, held.outputs), err);
  return release_all(status);
}

TEST(each_allocation_may_fail_around_links_evictions_and_the_background) {
  fail_each_allocation(respell_and_evict);
  fail_each_allocation(run_in_the_meantime);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      WITH_CONTEXT(a_launch_with_all_its_outputs_allocates_nothing),
      WITH_CONTEXT(each_allocation_may_fail),
      WITH_CONTEXT(each_allocation_may_fail_around_links_evictions_and_the_background),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
