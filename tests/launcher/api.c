/* Contexts, programs, tensors and options, through the shared library. */
#include "tests/launcher/fixture.h"

static kiln_status create_with(const char *flag, const char *base_name, kiln_error *err) {
  kiln_context_release(context);
  const char *settings[] = {cache_dir_flag(), flag};
  kiln_context_options options = {sizeof options, settings, COUNT_OF(settings), base_name};
  return kiln_context_create(&options, &context, err);
}

TEST(devices_are_listed_and_found) {
  assert_int_equal(kiln_device_count(context), 2);
  const kiln_device_info *info = kiln_device_at(context, 1);
  assert_int_equal(info->id, 1);
  assert_int_equal(info->ordinal, 1);
  assert_int_equal(info->threads, 3);
  assert_string_equal(info->name, "/job:localhost/replica:0/task:0/device:CPU:1");
  assert_null(kiln_device_at(context, 2));
  assert_null(kiln_device_at(context, -1));
  kiln_device_id id;
  assert_ok(kiln_device_find(context, "cpu:1", &id, &err));
  assert_int_equal(id, 1);
  assert_ok(kiln_device_find(context, "/device:CPU", &id, &err));
  assert_int_equal(id, 0);
  assert_refused(kiln_device_find(context, "gpu:0", &id, &err), KILN_NOT_FOUND, "CPU:0 to CPU:1");
  assert_refused(kiln_device_find(context, "/task:1/cpu:0", &id, &err), KILN_NOT_FOUND, "/task:1");
  assert_refused(kiln_device_find(context, "cpu:x", &id, &err), KILN_INVALID_ARGUMENT, "cpu:x");
}

TEST(the_base_name_completes_device_names) {
  assert_ok(create_with("--threads=1", "/job:w/task:3", &err));
  assert_string_equal(kiln_device_at(context, 0)->name, "/job:w/replica:0/task:3/device:CPU:0");
  assert_refused(create_with("--threads=1", "/cpu:0", &err), KILN_INVALID_ARGUMENT, "base name");
  assert_null(context);
}

TEST(code_is_refused_for_a_target_that_the_host_cannot_run) {
#if defined(__x86_64__)
  const char *own = "--target=x86-64", *foreign = "--target=aarch64";
#else
  const char *own = "--target=aarch64", *foreign = "--target=x86-64";
#endif
  assert_ok(create_with(own, NULL, &err));
  assert_string_equal(kiln_device_at(context, 0)->target, strchr(own, '=') + 1);
  USE_CONTEXT(foreign);
  kiln_executable *e;
  assert_refused(kiln_compile(parse(ADD_PROGRAM), NULL, &e, &err), KILN_INVALID_ARGUMENT,
                 "cannot run");
  assert_refused(create_with("--target=z80", NULL, &err), KILN_INVALID_ARGUMENT, "z80");
}

TEST(a_program_lists_its_arguments_and_results) {
  kiln_program *program = parse(SUM_AND_DIFFERENCE(" {tf.aliasing_output = 1 : i32} loc(\"x\")"));
  assert_string_equal(kiln_program_entry(program), "main");
  assert_int_equal(kiln_program_num_arguments(program), 2);
  assert_int_equal(kiln_program_num_results(program), 2);
  assert_string_equal(kiln_program_argument(program, 0)->name, "x");
  assert_int_equal(kiln_program_argument(program, 0)->alias, 1);
  assert_int_equal(kiln_program_argument(program, 1)->alias, -1);
  assert_int_equal(kiln_program_result(program, 1)->type.dims[0], 8);
  assert_null(kiln_program_argument(program, 2));
  assert_null(kiln_program_result(program, 2));
}

TEST(a_bad_program_is_refused_by_file_and_entry) {
  kiln_program_options options = {sizeof options, "f.mlir", "absent"};
  kiln_program *program;
  assert_refused(kiln_program_create(context, "func.func ?", 11, &options, &program, &err),
                 KILN_INVALID_PROGRAM, "f.mlir:1:11");
  assert_refused(
      kiln_program_create(context, ADD_PROGRAM, strlen(ADD_PROGRAM), &options, &program, &err),
      KILN_NOT_FOUND, "absent");
  assert_null(program);
}

TEST(a_tensor_copies_its_type_and_data) {
  int64_t dims[] = {1, 3};
  int16_t data[] = {4, 5, 6}, back[3];
  kiln_tensor *t;
  assert_ok(kiln_tensor_create(context, 1, (kiln_type){KILN_I16, 2, dims}, data, &t, &err));
  adopt(t);
  dims[1] = data[2] = 0;
  assert_int_equal(kiln_tensor_type(t).dims[1], 3);
  assert_int_equal(kiln_tensor_device(t), 1);
  assert_ok(kiln_tensor_read(t, back, sizeof back, &err));
  assert_int_equal(back[2], 6);
  assert_refused(kiln_tensor_read(t, back, 2, &err), KILN_INVALID_ARGUMENT, "6 bytes, not 2");
  assert_ok(kiln_tensor_read(wrap((kiln_type){KILN_I16, 2, dims}, NULL), NULL, 0, &err));
}

TEST(impossible_tensors_are_refused) {
  static const struct {
    kiln_dtype dtype;
    int rank;
    int64_t dims[2];
    kiln_status status;
    const char *words;
  } cases[] = {
      {0, 1, {1}, KILN_INVALID_ARGUMENT, "element type"},
      {KILN_F32, -1, {1}, KILN_INVALID_ARGUMENT, "rank"},
      {KILN_F32, 1, {-1}, KILN_INVALID_ARGUMENT, "negative"},
      {KILN_F32, 2, {INT64_MAX, INT64_MAX}, KILN_INVALID_ARGUMENT, "limit"},
      {KILN_F32, 2, {1 << 22, 1 << 22}, KILN_OUT_OF_MEMORY, "f32[4194304,4194304] needs"},
  };
  kiln_tensor *t;
  for (size_t i = 0; i < COUNT_OF(cases); i++) {
    kiln_type type = {cases[i].dtype, cases[i].rank, cases[i].dims};
    assert_refused(kiln_tensor_create(context, 0, type, NULL, &t, &err), cases[i].status,
                   cases[i].words);
    assert_null(t);
  }
  assert_refused(kiln_tensor_create(context, 2, f32x8, NULL, &t, &err), KILN_NOT_FOUND, "id 2");
}

TEST(options_may_be_older_or_newer) {
  kiln_program *program = parse(ADD_PROGRAM);
  struct {
    kiln_compile_options known;
    size_t newer;
  } options = {{offsetof(kiln_compile_options, donated), .device = 1, .num_donated = 99}, 0};
  assert_int_equal(kiln_executable_describe(compile(program, &options.known))->device, 1);
  options.known.struct_size = sizeof(size_t);
  assert_int_equal(kiln_executable_describe(compile(program, &options.known))->device, 0);
  options.known = (kiln_compile_options){.struct_size = sizeof options, .device = 1};
  assert_int_equal(kiln_executable_describe(compile(program, &options.known))->device, 1);
  kiln_executable *e;
  options.newer = 1;
  assert_refused(kiln_compile(program, &options.known, &e, &err), KILN_UNSUPPORTED, "newer");
  static const size_t nonsense[] = {0, 3, SIZE_MAX - 7};
  for (size_t i = 0; i < COUNT_OF(nonsense); i++) {
    options.known.struct_size = nonsense[i];
    assert_refused(kiln_compile(program, &options.known, &e, &err), KILN_INVALID_ARGUMENT,
                   "struct_size");
  }
}

#define assert_needs(call) assert_refused(call, KILN_INVALID_ARGUMENT, " is NULL")

TEST(null_is_an_error_where_it_means_nothing) {
  kiln_program *add = parse(ADD_PROGRAM), *program;
  kiln_executable *e = compile(add, NULL), *executable;
  kiln_tensor *tensor, *both[] = {filled(f32x8, 1), filled(f32x8, 1)};
  kiln_device_id id;
  char *text;
  assert_needs(kiln_context_create(NULL, NULL, &err));
  assert_needs(kiln_device_find(NULL, "cpu:0", &id, &err));
  assert_needs(kiln_device_find(context, NULL, &id, &err));
  assert_needs(kiln_device_find(context, "cpu:0", NULL, &err));
  assert_needs(kiln_program_create(NULL, "", 0, NULL, &program, &err));
  assert_needs(kiln_program_create(context, NULL, 1, NULL, &program, &err));
  assert_needs(kiln_program_create(context, "", 0, NULL, NULL, &err));
  assert_needs(kiln_tensor_create(NULL, 0, f32x8, NULL, &tensor, &err));
  assert_needs(kiln_tensor_create(context, 0, f32x8, NULL, NULL, &err));
  assert_needs(kiln_tensor_wrap(context, 0, f32x8, NULL, &tensor, &err));
  assert_needs(kiln_tensor_wait(NULL, &err));
  assert_needs(kiln_tensor_read(both[0], NULL, 32, &err));
  assert_needs(kiln_compile(NULL, NULL, &executable, &err));
  assert_needs(kiln_compile(add, NULL, NULL, &err));
  kiln_compile_options options = {.struct_size = sizeof options, .num_donated = 1};
  assert_needs(kiln_compile(add, &options, &executable, &err));
  assert_needs(kiln_launch(NULL, CALL(both, both), &err));
  assert_needs(kiln_launch(e, NULL, &err));
  assert_needs(kiln_launch(e, &(kiln_call){sizeof(kiln_call), NULL, 2, both, 1, NULL}, &err));
  assert_needs(kiln_launch(e, &(kiln_call){sizeof(kiln_call), both, 2, NULL, 1, NULL}, &err));
  assert_needs(kiln_run(NULL, NULL, CALL(both, both), &err));
  assert_needs(kiln_interpret(NULL, CALL(both, both), &err));
  assert_needs(kiln_emit(add, NULL, NULL, NULL, &text, &err));
  assert_needs(kiln_emit(add, NULL, NULL, "ir", NULL, &err));
  assert_int_equal(kiln_launch(e, NULL, NULL), KILN_INVALID_ARGUMENT);
}

TEST(queries_of_null_find_nothing) {
  assert_int_equal(kiln_device_count(NULL), 0);
  assert_null(kiln_device_at(NULL, 0));
  assert_null(kiln_program_entry(NULL));
  assert_null(kiln_program_argument(NULL, 0));
  assert_null(kiln_program_result(NULL, 0));
  assert_null(kiln_executable_describe(NULL));
  assert_int_equal(kiln_tensor_type(NULL).dtype, 0);
  assert_int_equal(kiln_tensor_device(NULL), -1);
  assert_int_equal(kiln_tensor_size(NULL), 0);
}

TEST(every_stage_prints) {
  static const char *const cases[][3] = {{"ir", NULL, "stablehlo.add"},
                                         {"plan", NULL, "kernel"},
                                         {"llvm", NULL, "fadd"},
                                         {"asm", "x86-64-v3", "vaddps"},
                                         {"asm", "aarch64", "fadd"}};
  kiln_program *program = parse(ADD_PROGRAM);
  char *text;
  for (size_t i = 0; i < COUNT_OF(cases); i++) {
    assert_ok(kiln_emit(program, NULL, cases[i][1], cases[i][0], &text, &err));
    assert_non_null(strstr(text, cases[i][2]));
    kiln_text_release(text);
  }
  assert_refused(kiln_emit(program, NULL, NULL, "x", &text, &err), KILN_INVALID_ARGUMENT, "stage");
  assert_refused(kiln_emit(program, NULL, "x", "ir", &text, &err), KILN_INVALID_ARGUMENT, "target");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      WITH_CONTEXT(devices_are_listed_and_found),
      WITH_CONTEXT(the_base_name_completes_device_names),
      WITH_CONTEXT(code_is_refused_for_a_target_that_the_host_cannot_run),
      WITH_CONTEXT(a_program_lists_its_arguments_and_results),
      WITH_CONTEXT(a_bad_program_is_refused_by_file_and_entry),
      WITH_CONTEXT(a_tensor_copies_its_type_and_data),
      WITH_CONTEXT(impossible_tensors_are_refused),
      WITH_CONTEXT(options_may_be_older_or_newer),
      WITH_CONTEXT(null_is_an_error_where_it_means_nothing),
      WITH_CONTEXT(queries_of_null_find_nothing),
      WITH_CONTEXT(every_stage_prints),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
