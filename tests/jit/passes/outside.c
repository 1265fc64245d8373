/* What compiled code owes to the outside: externs, cancellation and the floating-point mode. */
#include <pthread.h>
#include <unistd.h>

#include "kiln/host.h"
#include "tests/launcher/fixture.h"

#define TYPES "!v = " T8 "\n!i = tensor<i32>\n!b = tensor<i1>\n"
#define MAIN(body) TYPES "func.func @main(%x: !v) -> !v {\n" body "}"
#define NOTE(value) "stablehlo.custom_call @note(" value ") {has_side_effect = true} : (!i) -> ()\n"
#define NUMBERS                                                                                    \
  "%c0 = stablehlo.constant dense<0> : !i\n%c1 = stablehlo.constant dense<1> : !i\n"               \
  "%c3 = stablehlo.constant dense<3> : !i\n%c7 = stablehlo.constant dense<7> : !i\n"

/* %r#1 is %v after three trips of `body`, which defines %next. `test` joins the condition. */
#define THREE_TRIPS(test, body)                                                                    \
  "%r:2 = stablehlo.while(%n = %c0, %v = %x) : !i, !v cond {\n" test                               \
  "  %go = stablehlo.compare LT, %n, %c3 : (!i, !i) -> !b\n  stablehlo.return %go : !b\n"          \
  "} do {\n" body "  %m = stablehlo.add %n, %c1 : !i\n  stablehlo.return %m, %next : !i, !v\n}\n"

static char notes[64];
static const void *last_operand;

static kiln_status note(void *state, const kiln_host_call_info *call, kiln_error *err) {
  (void)state, (void)err;
  int32_t digit;
  memcpy(&digit, call->operands[0].data, sizeof digit);
  assert_true(strlen(notes) + 1 < sizeof notes);
  notes[strlen(notes)] = (char)('0' + digit);
  return KILN_OK;
}

/* Gives its first operand plus one, in a way that goes wrong if any result overlaps anything. */
static kiln_status increment(void *state, const kiln_host_call_info *call, kiln_error *err) {
  (void)state, (void)err;
  const float *from = call->operands[0].data;
  float *to = call->results[0].data;
  for (size_t r = 0; r < call->num_results; r++)
    if (call->results[r].type.dims[0]) memset(call->results[r].data, 0, 8 * sizeof(float));
  for (int i = 0; i < 8; i++) to[i] = from[i] + 1;
  for (size_t r = 1; r < call->num_results; r++)
    if (call->results[r].type.dims[0]) memset(call->results[r].data, 0, 8 * sizeof(float));
  last_operand = call->operands[call->num_operands - 1].data;
  notes[strlen(notes)] = '+';
  return KILN_OK;
}

static void register_functions(void) {
  memset(notes, 0, sizeof notes);
  assert_ok(kiln_host_function_register(context, "note", note, NULL, &err));
  assert_ok(kiln_host_function_register(context, "increment", increment, NULL, &err));
}

static kiln_tensor *result_of(const char *text, kiln_tensor *x,
                              const kiln_compile_options *options) {
  kiln_tensor *outputs[] = {NULL};
  assert_ok(kiln_launch(compile(parse(text), options), CALL(TENSORS(x), outputs), &err));
  return adopt(outputs[0]);
}

static const char *notes_of(const char *text) {
  register_functions();
  result_of(text, filled(f32x8, 1), NULL);
  return notes;
}

TEST(equal_effects_are_not_shared) {
  assert_string_equal(notes_of(MAIN(NUMBERS NOTE("%c7") NOTE("%c1") NOTE("%c7") "return %x : !v")),
                      "717");
}

TEST(effects_keep_an_unused_loop_and_stay_inside_it) {
  assert_string_equal(
      notes_of(MAIN(NUMBERS THREE_TRIPS(
          NOTE("%n"), NOTE("%c7") "%next = stablehlo.abs %v : !v\n") "return %x : !v")),
      "0717273");
}

TEST(an_effect_runs_only_in_the_arm_that_is_taken) {
#define ARM(value) "{\n" NOTE(value) "stablehlo.return\n}"
#define BRANCH "\"stablehlo.case\"(%n) (" ARM("%c7") ", " ARM("%n") ") : (!i) -> ()\n"
  assert_string_equal(notes_of(MAIN(NUMBERS THREE_TRIPS(
                          "", BRANCH "%next = stablehlo.abs %v : !v\n") "return %x : !v")),
                      "712");
}

TEST(a_pure_extern_that_nothing_uses_is_dropped) {
  assert_string_equal(
      notes_of(MAIN("%y = stablehlo.custom_call @increment(%x) : (!v) -> !v\nreturn %x : !v")), "");
}

TEST(results_overlap_nothing_even_where_all_else_is_in_place) {
  register_functions();
  const char *text =
      MAIN(NUMBERS "%none = stablehlo.constant dense<> : tensor<0xf32>\n" THREE_TRIPS(
          "", "%next, %empty, %unused = stablehlo.custom_call @increment(%v, %none)"
              " : (!v, tensor<0xf32>) -> (!v, tensor<0xf32>, !v)\n") "%y = stablehlo.custom_call "
                                                                     "@increment(%r#1) : (!v) -> "
                                                                     "!v\nreturn %y : !v");
  assert_true(is_filled(result_of(text, filled(f32x8, 1), DONATING(0)), 5));
  assert_string_equal(notes, "++++");
}

TEST(an_operand_from_outside_a_loop_is_not_copied) {
  register_functions();
  float x[8] = {0};
  const char *text = MAIN(NUMBERS THREE_TRIPS(
      "",
      "%next = stablehlo.custom_call @increment(%v, %x) : (!v, !v) -> !v\n") "return %r#1 : !v");
  assert_true(is_filled(result_of(text, wrap(f32x8, x), NULL), 3));
  assert_ptr_equal(last_operand, x);
}

static void *cancel_soon(void *cancellation) {
  usleep(20 * 1000);
  kiln_cancel(cancellation);
  return NULL;
}

static void assert_runs_until_cancelled(const char *text) {
  register_functions();
  kiln_executable *executable = compile(parse(text), NULL);
  kiln_cancellation *cancellation = NULL;
  assert_ok(kiln_cancellation_create(&cancellation, &err));
  kiln_call call = *CALL(TENSORS(filled(f32x8, 1)), TENSORS(filled(f32x8, 0)));
  call.cancellation = cancellation;
  pthread_t thread;
  assert_int_equal(pthread_create(&thread, NULL, cancel_soon, cancellation), 0);
  kiln_status status = kiln_launch(executable, &call, NULL);
  pthread_join(thread, NULL);
  kiln_cancellation_release(cancellation);
  assert_int_equal(status, KILN_CANCELLED);
  assert_string_equal(notes, "");
}

#define FOREVER(result, from)                                                                      \
  result " = stablehlo.while(%w = " from ") : !v cond {\n"                                         \
         "  %always = stablehlo.constant dense<true> : !b\n  stablehlo.return %always : !b\n"      \
         "} do {\n  %u = stablehlo.negate %w : !v\n  stablehlo.return %u : !v\n}\n"

TEST(an_endless_loop_is_cancelled_before_later_effects) {
  assert_runs_until_cancelled(MAIN(NUMBERS FOREVER("%y", "%x") NOTE("%c7") "return %y : !v"));
}

TEST(an_endless_loop_runs_even_if_nothing_uses_it) {
  assert_runs_until_cancelled(MAIN(FOREVER("%y", "%x") "return %x : !v"));
}

TEST(an_endless_loop_inside_another_is_cancelled) {
  assert_runs_until_cancelled(
      MAIN(NUMBERS THREE_TRIPS("", FOREVER("%next", "%v")) "return %r#1 : !v"));
}

/* Large enough for the workers, and repeated so that they get some of it. */
TEST(flushing_reaches_folding_and_every_worker) {
  static const char text[] = "!m = " MATRIX "\nfunc.func @main(%x: !m) -> !m {\n"
                             "%half = stablehlo.constant dense<0.5> : !m\n"
                             "%least = stablehlo.constant dense<0x00800000> : !m\n"
                             "%large = stablehlo.constant dense<0x7E800000> : !m\n"
                             "%folded = stablehlo.multiply %least, %half : !m\n"
                             "%a = stablehlo.multiply %folded, %large : !m\n"
                             "%sine = stablehlo.sine %x : !m\n"
                             "%computed = stablehlo.multiply %sine, %half : !m\n"
                             "%scaled = stablehlo.multiply %computed, %large : !m\n"
                             "%y = stablehlo.add %a, %scaled : !m\nreturn %y : !m\n}";
  for (int flushes = 0; flushes < 2; flushes++) {
    USE_CONTEXT("--threads=3", flushes ? "--flush-subnormals" : NULL);
    for (int i = 0; i < 20; i++)
      assert_true(is_filled(result_of(text, filled(matrix, 0x1p-126F), NULL), flushes ? 0 : 1));
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      WITH_CONTEXT(equal_effects_are_not_shared),
      WITH_CONTEXT(effects_keep_an_unused_loop_and_stay_inside_it),
      WITH_CONTEXT(an_effect_runs_only_in_the_arm_that_is_taken),
      WITH_CONTEXT(a_pure_extern_that_nothing_uses_is_dropped),
      WITH_CONTEXT(results_overlap_nothing_even_where_all_else_is_in_place),
      WITH_CONTEXT(an_operand_from_outside_a_loop_is_not_copied),
      WITH_CONTEXT(an_endless_loop_is_cancelled_before_later_effects),
      WITH_CONTEXT(an_endless_loop_runs_even_if_nothing_uses_it),
      WITH_CONTEXT(an_endless_loop_inside_another_is_cancelled),
      WITH_CONTEXT(flushing_reaches_folding_and_every_worker),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
