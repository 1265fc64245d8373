#include "jit/interpret/interpret.h"
#include "jit/shapes/shapes.h"
#include "tests/base/allocations.h"
#include "tests/jit/ir/modules.h"

#define V "tensor<?xf32>"
#define I "tensor<i32>"
#define S "tensor<1xi32>"
#define MAIN "func.func @main(%x: " V ", %k: " I ") -> " V " {\n"
#define SIZE "%n = stablehlo.get_dimension_size %x, dim = 0 : (" V ") -> " I "\n"
#define END "return %r : " V "\n}\n"
/* Sets %r to 0, 1, ... of this length. */
#define RANGE(length)                                                                              \
  "%s = stablehlo.reshape " length " : (" I ") -> " S "\n"                                         \
  "%r = stablehlo.dynamic_iota %s, dim = 0 : (" S ") -> " V "\n"

/* Runs @main on x = 10, 11, 12 and k = 1. `out` has room for 16. Gives the number of functions. */
static kiln_status run(const char *text, float *out, int64_t *length, size_t *functions,
                       kiln_error *err) {
  ir_module *module, *refined;
  TRY(ir_parse(text, strlen(text), "test.mlir", &module, err));
  kiln_type types[] = {{KILN_F32, 1, (int64_t[]){3}}, {KILN_I32, 0, NULL}};
  const ir_function *f;
  kiln_status status =
      ir_refine(entry_of(module), &(refine_request){.types = types}, &refined, &f, err);
  ir_module_free(module);
  TRY(status);
  *length = f->body.yields[0]->type.dims[0];
  *functions = refined->functions.count;
  assert_true(f->is_static && *length <= 16);
  const void *arguments[] = {(float[]){10, 11, 12}, &(int32_t){1}};
  status = ir_interpret(f, arguments, (void *[]){out}, NULL, err);
  ir_module_free(refined);
  return status;
}

static kiln_status try_text(const char *text, kiln_error *err) {
  return run(text, (float[16]){0}, &(int64_t){0}, &(size_t){0}, err);
}

static size_t assert_ends_with(const char *text, int64_t expected_length, float last) {
  float out[16];
  int64_t length;
  size_t functions;
  assert_ok(run(text, out, &length, &functions, &err));
  assert_int_equal(length, expected_length);
  assert_true(out[length - 1] == last);
  return functions;
}

static const char squared[] = MAIN SIZE "%m = call @square(%n) : (" I ") -> " I "\n" RANGE("%m") END
    "func.func private @square(%n: " I ") -> " I " {\n"
    "%0 = stablehlo.broadcast_in_dim %n, dims = [] : (" I ") -> tensor<2xi32>\n"
    "%1 = stablehlo.constant dense<1> : " I "\n"
    "%2 = stablehlo.reduce(%0 init: %1) applies stablehlo.multiply across dimensions = [0]"
    " : (tensor<2xi32>, " I ") -> " I "\n"
    "return %2 : " I "\n}";

TEST(sizes_come_back_from_calls) {
  assert_ends_with(squared, 9, 8);
}

#define LOOP(next_size)                                                                            \
  MAIN SIZE "%zero = stablehlo.constant dense<0> : " I "\n"                                        \
            "%0:3 = stablehlo.while(%v = %x, %m = %n, %i = %zero) : " V ", " I ", " I "\n"         \
            "cond {\n%1 = stablehlo.compare LT, %i, %k : (" I ", " I ") -> tensor<i1>\n"           \
            "stablehlo.return %1 : tensor<i1>\n} do {\n" RANGE(                                    \
                "%m") "%1 = stablehlo.add %v, %r : " V "\n%2 = stablehlo.add %i, %m : " I "\n"     \
                      "stablehlo.return %1, " next_size ", %2 : " V ", " I ", " I "\n}\n"          \
                      "return %0#0 : " V "\n}"

TEST(a_size_may_ride_in_a_loop_that_keeps_it) {
  assert_ends_with(LOOP("%m"), 3, 14);
  assert_refused(try_text(LOOP("%2"), &err), KILN_UNSUPPORTED,
                 "stablehlo.dynamic_iota: a shape here depends on data");
}

#define BRANCHES(index)                                                                            \
  MAIN SIZE "%0 = \"stablehlo.case\"(" index ") ({\nstablehlo.return %x : " V "\n}, {\n"           \
            "%m = stablehlo.add %n, %n : " I "\n" RANGE("%m") "stablehlo.return %r : " V "\n"      \
                                                              "}) : (" I ") -> " V                 \
                                                              "\nreturn %0 : " V "\n}"

TEST(branches_may_differ_in_shape_only_if_the_choice_is_known) {
  assert_ends_with(BRANCHES("%n"), 6, 5);
  assert_refused(try_text(BRANCHES("%k"), &err), KILN_INVALID_PROGRAM, "stablehlo.case");
}

#define WINDOW(limits)                                                                             \
  MAIN "%two = stablehlo.constant dense<2> : " S "\n%one = stablehlo.constant dense<1> : " S "\n"  \
       "%s = stablehlo.reshape %k : (" I ") -> " S "\n%e = stablehlo.add " limits " : " S "\n"     \
       "%r = stablehlo.real_dynamic_slice %x, %s, %e, %one : (" V ", " S ", " S ", " S ") -> " V   \
       "\n" END

TEST(a_slice_may_move_with_data_but_not_grow) {
  assert_ends_with(WINDOW("%two, %s"), 2, 12);
  assert_refused(try_text(WINDOW("%s, %s"), &err), KILN_UNSUPPORTED, "real_dynamic_slice");
}

TEST(set_dimension_size_cuts) {
  assert_ends_with(MAIN "%two = stablehlo.constant dense<2> : " I "\n"
                        "%r = stablehlo.set_dimension_size %x, %two, dim = 0 : (" V ", " I ") -> " V
                        "\n" END,
                   2, 11);
}

#define CUSTOM(call) MAIN SIZE "%r = stablehlo.custom_call " call " : (" V ", " I ") -> " V "\n" END

TEST(what_makes_no_sense_is_refused) {
  assert_refused(try_text(MAIN SIZE "%m = stablehlo.negate %n : " I "\n" RANGE("%m") END, &err),
                 KILN_INVALID_ARGUMENT, "comes to -3");
  assert_refused(try_text(CUSTOM("@host(%x, %n)"), &err), KILN_UNSUPPORTED, "host: a shape here");
  assert_refused(try_text(CUSTOM("@stablehlo.dynamic_top_k(%x, %n)"), &err), KILN_INVALID_PROGRAM,
                 "two results");
  assert_refused(try_text(CUSTOM("@stablehlo.dynamic_sort(%x, %n)"), &err), KILN_UNSUPPORTED,
                 "stablehlo.dynamic_sort");
  assert_refused(
      try_text(CUSTOM("@host(%x, %n) {indices_of_shape_operands = dense<2> : tensor<1xi64>}"),
               &err),
      KILN_INVALID_PROGRAM, "indices_of_shape_operands");
}

/* Each of `depth` functions calls the next twice, with 2n and 2n + 1. */
static bytes call_tree(int depth, const char *leaf) {
  bytes text = {0};
  bytes_printf(&text, "%s", MAIN SIZE "%r = call @f0(%x, %n) : (" V ", " I ") -> " V "\n" END);
  for (int i = 0; i <= depth; i++) {
    bytes_printf(&text, "func.func private @f%d(%%x: " V ", %%n: " I ") -> " V " {\n", i);
    if (i == depth)
      bytes_printf(&text, "%s", leaf);
    else
      bytes_printf(&text,
                   "%%one = stablehlo.constant dense<1> : " I "\n"
                   "%%a = stablehlo.add %%n, %%n : " I "\n%%b = stablehlo.add %%a, %%one : " I "\n"
                   "%%0 = call @f%d(%%x, %%a) : (" V ", " I ") -> " V "\n"
                   "%%r = call @f%d(%%0, %%b) : (" V ", " I ") -> " V "\n",
                   i + 1, i + 1);
    bytes_printf(&text, "%s", END);
  }
  return text;
}

TEST(only_arguments_that_decide_shapes_multiply_callees) {
  bytes text = call_tree(10, "%r = stablehlo.negate %x : " V "\n");
  assert_int_equal(assert_ends_with(text.data, 3, 12), 12);
  bytes_free(&text);
  text = call_tree(18, RANGE("%n"));
  assert_refused(try_text(text.data, &err), KILN_UNSUPPORTED, "too many different shapes");
  bytes_free(&text);
}

static kiln_status attempt(kiln_error *err) {
  return try_text(squared, err);
}

static kiln_status attempt_platforms(kiln_error *err) {
  static const char text[] = "func.func @main(%p: " I
                             " {jax.global_constant = \"_platform_index\"}, %x: " V ") -> " V " {\n"
                             "%r = \"stablehlo.case\"(%p) ({\nstablehlo.return %x : " V "\n}, {\n"
                             "stablehlo.return %x : " V "\n}) : (" I ") -> " V "\n" END;
  ir_module *module;
  TRY(ir_parse(text, strlen(text), "test.mlir", &module, err));
  const ir_function *entry = entry_of(module);
  kiln_status status = ir_choose_platform(&module, &entry, -1, err);
  assert_int_equal(entry->body.num_arguments, status == KILN_OK ? 1 : 2);
  ir_module_free(module);
  return status;
}

TEST(memory_may_run_out_anywhere) {
  fail_each_allocation(attempt_platforms);
  fail_each_allocation(attempt);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(sizes_come_back_from_calls),
      cmocka_unit_test(a_size_may_ride_in_a_loop_that_keeps_it),
      cmocka_unit_test(branches_may_differ_in_shape_only_if_the_choice_is_known),
      cmocka_unit_test(a_slice_may_move_with_data_but_not_grow),
      cmocka_unit_test(set_dimension_size_cuts),
      cmocka_unit_test(what_makes_no_sense_is_refused),
      cmocka_unit_test(only_arguments_that_decide_shapes_multiply_callees),
      cmocka_unit_test(memory_may_run_out_anywhere),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
