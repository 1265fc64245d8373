/* Initialisers, freezing and lifting. */
#include "tests/base/allocations.h"
#include "tests/launcher/variables/store.h"

#define RAMP "stablehlo.constant dense<[0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0]> : " T8 "\n"

/* total += scale * x + bias, where `bias` is read inside a function. */
#define MODEL                                                                                      \
  "func.func private @bias() -> " T8                                                               \
  " { %b = " READ("bias") " return %b : " T8 " }\n"                                                \
                          "func.func @main(%scale: " T8 NAMED("scale") ", %x: " T8                 \
                              NAMED("x") ", %total: " T8 NAMED("total") ") -> (" T8 CALLED(        \
                                  "total") ") {\n"                                                 \
                                           "%0 = stablehlo.multiply %scale, %x : " T8              \
                                           "\n%1 = call @bias() : () -> " T8 "\n"                  \
                                           "%2 = stablehlo.add %0, %1 : " T8                       \
                                           "\n%3 = stablehlo.add %2, %total : " T8 "\n"            \
                                           "return %3 : " T8 "\n}"

/* Subtracts a ramp twice in a function, adds another twice, and adds a splat. */
#define WITH_CONSTANTS                                                                             \
  "func.func private @less(%x: " T8 ") -> " T8 " { %c = " RAMP                                     \
  "%y = stablehlo.subtract %x, %c : " T8 "\n return %y : " T8                                      \
  " }\n" MAIN(T8, T8,                                                                              \
              "%c = " RAMP "%one = stablehlo.constant dense<1.0> : " T8 "\n"                       \
              "%0 = call @less(%x) : (" T8 ") -> " T8 "\n%1 = call @less(%0) : (" T8 ") -> " T8    \
              "\n"                                                                                 \
              "%2 = stablehlo.add %1, %c : " T8 "\n%3 = stablehlo.add %2, %c : " T8 "\n"           \
              "%y = stablehlo.add %3, %one : " T8 "\n")

TEST(an_initialiser_assigns_its_named_results) {
  kiln_program *program = parse("func.func @main(%seed: " T8 ") -> (" T8 CALLED(
      "w") ", " T8 ", " T8 CALLED("b") ") {\n"
                                       "%b = stablehlo.negate %seed : " T8
                                       "\nreturn %seed, %seed, %b : " T8 ", " T8 ", " T8 "\n}");
  kiln_tensor *rest[] = {NULL};
  assert_ok(kiln_variables_initialize(variables, program, NULL,
                                      CALL(TENSORS(filled(f32x8, 3)), rest), &err));
  assert_true(is_filled(adopt(*rest), 3));
  assert_variable("w", 3);
  assert_variable("b", -3);
}

TEST(freezing_keeps_the_present_values_of_what_is_only_read) {
  set_variable(KEY("scale"), 3);
  kiln_bound_program *bound = bind_text(MODEL, NULL);
  kiln_program *frozen;
  assert_refused(kiln_bound_program_freeze(bound, &frozen, &err), KILN_FAILED_PRECONDITION,
                 "variable 'bias' is not initialised");
  set_variable(KEY("bias"), 100);
  assert_ok(kiln_bound_program_freeze(bound, &frozen, &err));
  set_variable(KEY("scale"), 0);
  set_variable(KEY("bias"), 0);
  assert_int_equal(kiln_program_num_arguments(frozen), 2);
  assert_string_equal(kiln_program_argument(frozen, 1)->name, "total");
  assert_string_equal(kiln_program_result(frozen, 0)->name, "total");
  kiln_tensor *y[] = {NULL};
  assert_ok(kiln_run(frozen, NULL, CALL(TENSORS(filled(f32x8, 2), filled(f32x8, 1)), y), &err));
  assert_true(is_filled(adopt(*y), 107));
  kiln_program_release(frozen);
}

TEST(freezing_passes_over_a_read_that_no_run_could_serve) {
  kiln_bound_program *bound = bind_text(
      "func.func private @unused() -> " T8 " { %v = " READ("v") " return %v : " T8 " }\n" MAIN(
          T8, T8,
          "%y = stablehlo.custom_call @other(%x) {called_computations = [@unused]} : (" T8
          ") -> " T8 "\n"),
      NULL);
  kiln_program *frozen;
  assert_ok(kiln_bound_program_freeze(bound, &frozen, &err));
  kiln_program_release(frozen);
}

TEST(lifting_keeps_the_device_of_a_call) {
  kiln_program *lifted,
      *program = parse(
          "func.func private @less(%x: " T8 ") -> " T8 " { %c = " RAMP
          "%y = stablehlo.subtract %x, %c : " T8 "\n return %y : " T8
          " }\n" MAIN(T8, T8, "%y = call @less(%x) {device = \"cpu:1\"} : (" T8 ") -> " T8 "\n"));
  assert_ok(kiln_variables_lift(variables, program, KEY("c"), 0, &lifted, &err));
  char *listing;
  assert_ok(kiln_emit(lifted, NULL, NULL, "clusters", &listing, &err));
  assert_non_null(strstr(listing, "device:CPU:1"));
  kiln_text_release(listing);
  kiln_program_release(lifted);
}

TEST(lifting_makes_a_variable_of_each_large_constant) {
  kiln_program *program = parse(WITH_CONSTANTS), *lifted, *frozen;
  assert_ok(kiln_variables_lift(variables, program, KEY("c"), 33, &lifted, &err));
  assert_int_equal(kiln_program_num_arguments(lifted), 1);
  kiln_program_release(lifted);
  assert_ok(kiln_variables_lift(variables, program, KEY("c"), 32, &lifted, &err));
  assert_int_equal(kiln_program_num_arguments(lifted), 3);
  assert_refused(kiln_variables_lift(variables, program, KEY("c"), 0, &frozen, &err),
                 KILN_INVALID_ARGUMENT, "there is already a variable 'c0'");

  kiln_bound_program *bound;
  assert_ok(kiln_variables_bind(variables, lifted, NULL, &bound, &err));
  const kiln_call *call = CALL(TENSORS(filled(f32x8, 10)), TENSORS(filled(f32x8, 0)));
  assert_ok(kiln_bound_program_run(bound, call, &err));
  assert_true(is_filled(call->outputs[0], 11));
  set_variable(KEY("c0"), 5);
  set_variable(KEY("c1"), 1);
  assert_ok(kiln_bound_program_freeze(bound, &frozen, &err));
  assert_ok(kiln_run(frozen, NULL, call, &err));
  assert_true(is_filled(call->outputs[0], 19));
  kiln_program_release(frozen);
  kiln_program_release(lifted);
  kiln_bound_program_release(bound);
}

static kiln_status use_everything(kiln_error *err) {
  const char *settings[] = {"--threads=1", cache_dir_flag()};
  kiln_context_options options = {sizeof options, settings, COUNT_OF(settings), NULL};
  kiln_context *own = NULL;
  kiln_variables *all = NULL;
  kiln_program *program = NULL, *frozen = NULL, *lifted = NULL;
  kiln_bound_program *bound = NULL;
  kiln_tensor *x = NULL;
  kiln_call call = {.struct_size = sizeof call, .inputs = &x, .num_inputs = 1};
  bool failed = kiln_context_create(&options, &own, err) || kiln_variables_create(own, &all, err) ||
                kiln_program_create(own, MODEL, strlen(MODEL), NULL, &program, err) ||
                kiln_tensor_create(own, 0, f32x8, (float[8]){1, 2}, &x, err) ||
                kiln_variable_assign(all, KEY("scale"), x, err) ||
                kiln_variable_assign(all, KEY("bias"), x, err) ||
                kiln_variable_assign(all, KEY("total"), x, err) ||
                kiln_variables_bind(all, program, NULL, &bound, err) ||
                kiln_bound_program_run(bound, &call, err) ||
                kiln_bound_program_freeze(bound, &frozen, err) ||
                kiln_variables_lift(all, frozen, KEY("c"), 0, &lifted, err);
  kiln_tensor_release(x);
  kiln_bound_program_release(bound);
  kiln_program_release(lifted);
  kiln_program_release(frozen);
  kiln_program_release(program);
  kiln_variables_release(all);
  kiln_context_release(own);
  return failed ? err->status : KILN_OK;
}

TEST(running_out_of_memory_leaks_nothing) {
  assert_ok(use_everything(&err));
  fail_each_allocation(use_everything);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      WITH_STORE(an_initialiser_assigns_its_named_results),
      WITH_STORE(freezing_keeps_the_present_values_of_what_is_only_read),
      WITH_STORE(freezing_passes_over_a_read_that_no_run_could_serve),
      WITH_STORE(lifting_keeps_the_device_of_a_call),
      WITH_STORE(lifting_makes_a_variable_of_each_large_constant),
      WITH_STORE(running_out_of_memory_leaks_nothing),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
