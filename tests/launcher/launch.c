/* Launches and their checks, through the static library. */
#include <fenv.h>
#include <float.h>
#include <stdio.h>

#include "base/float_mode.h"
#include "tests/base/threads.h"
#include "tests/launcher/fixture.h"

#define assert_call_refused(executable, inputs, outputs, words)                                    \
  assert_refused(kiln_launch(executable, CALL(inputs, outputs), &err), KILN_INVALID_ARGUMENT, words)

static bool is_consumed(const kiln_tensor *tensor) {
  return kiln_tensor_wait(tensor, NULL) == KILN_INVALID_ARGUMENT;
}

TEST(outputs_are_overwritten_or_made) {
  kiln_program *program = parse(SUM_AND_DIFFERENCE(""));
  kiln_tensor *inputs[] = {filled(f32x8, 5), filled(f32x8, 3)};
  for (int way = 0; way < 3; way++) {
    kiln_tensor *given = filled(f32x8, 0), *outputs[] = {given, NULL};
    const kiln_call *call = CALL(inputs, outputs);
    if (way == 0) assert_ok(kiln_launch(compile(program, NULL), call, &err));
    if (way == 1) assert_ok(kiln_run(program, NULL, call, &err));
    if (way == 2) assert_ok(kiln_interpret(program, call, &err));
    assert_ptr_equal(outputs[0], given);
    assert_true(is_filled(given, 8) && is_filled(adopt(outputs[1]), 2));
    assert_true(is_filled(inputs[0], 5) && is_filled(inputs[1], 3));
  }
}

TEST(tensors_may_be_unaligned_and_adjacent) {
  char memory[1 + 3 * 32];
  for (size_t i = 0; i < 16; i++) memcpy(memory + 1 + 4 * i, &(float){i < 8 ? 1 : 2}, 4);
  kiln_tensor *inputs[] = {wrap(f32x8, memory + 1), wrap(f32x8, memory + 33)};
  kiln_tensor *outputs[] = {wrap(f32x8, memory + 65)};
  assert_ok(kiln_run(parse(ADD_PROGRAM), NULL, CALL(inputs, outputs), &err));
  assert_true(is_filled(outputs[0], 3));
}

TEST(a_wrong_tensor_is_named) {
  kiln_executable *e = compile(parse(SUM_AND_DIFFERENCE(" loc(\"x\")")), NULL);
  kiln_tensor *a = filled(f32x8, 1), *wide = filled(matrix, 1), *elsewhere, *none[2] = {0};
  assert_call_refused(e, TENSORS(wide, a), none,
                      "argument 0 (x): expected f32[8], got f32[256,256]");
  assert_call_refused(e, TENSORS(a, NULL), none, "argument 1: expected f32[8], got NULL");
  assert_call_refused(e, TENSORS(a, a), TENSORS(NULL, wide), "result 1: expected f32[8]");
  assert_call_refused(e, TENSORS(a), none, "takes 2 arguments, but got 1 input (JAX drops unused");
  assert_call_refused(e, TENSORS(a, a), TENSORS(NULL), "has 2 results, but got 1 output");
  assert_ok(kiln_tensor_create(context, 1, f32x8, NULL, &elsewhere, &err));
  assert_call_refused(e, TENSORS(a, adopt(elsewhere)), none, "CPU:0, got one on /job");
  USE_CONTEXT("--threads=1");
  assert_call_refused(e, TENSORS(a, filled(f32x8, 1)), none, "another context");
  assert_true(!none[0] && !none[1]);
}

TEST(outputs_must_not_overlap_anything) {
  kiln_executable *e = compile(parse(SUM_AND_DIFFERENCE("")), NULL);
  float memory[15] = {0};
  kiln_tensor *a = filled(f32x8, 1), *low = wrap(f32x8, memory), *high = wrap(f32x8, memory + 7);
  assert_call_refused(e, TENSORS(low, a), TENSORS(a, NULL), "argument 1 and result 0 share");
  assert_call_refused(e, TENSORS(low, a), TENSORS(NULL, high), "argument 0 and result 1 share");
  assert_call_refused(e, TENSORS(high, a), TENSORS(low, NULL), "argument 0 and result 0 share");
  assert_call_refused(e, TENSORS(a, a), TENSORS(high, low), "result 0 and result 1 share");
}

enum { MANY = 300 };

/* Returns its arguments. */
static kiln_program *parse_wide_program(void) {
  static char text[100 * MANY];
  static const char *const heads[] = {"func.func @main(", ") -> (", ") {\n  return ", " : "};
  char *at = text, *end = text + sizeof text;
  for (int list = 0; list < 4; list++) {
    for (int i = 0; i < MANY; i++) {
      at += snprintf(at, end - at, "%s", i ? ", " : heads[list]);
      if (list % 2 == 0) at += snprintf(at, end - at, "%%a%d%s", i, list ? "" : ": ");
      if (list != 2) at += snprintf(at, end - at, T8);
    }
  }
  snprintf(at, end - at, "\n}");
  return parse(text);
}

TEST(one_overlap_is_found_among_hundreds_of_tensors) {
  kiln_executable *e = compile(parse_wide_program(), NULL);
  static float memory[2 * MANY][8];
  kiln_tensor *inputs[MANY], *outputs[MANY];
  for (int i = 0; i < MANY; i++) {
    inputs[i] = wrap(f32x8, memory[i * 7 % MANY * 2]);
    outputs[i] = wrap(f32x8, memory[i * 113 % MANY * 2 + 1]);
    for (int j = 0; j < 8; j++) memory[i * 7 % MANY * 2][j] = (float)i;
  }
  assert_ok(kiln_launch(e, CALL(inputs, outputs), &err));
  for (int i = 0; i < MANY; i++) {
    assert_true(is_filled(outputs[i], (float)i));
    char words[60];
    snprintf(words, sizeof words, "argument %d and result %d share", MANY - 1 - i, i);
    kiln_tensor *own = outputs[i];
    outputs[i] = inputs[MANY - 1 - i];
    assert_call_refused(e, inputs, outputs, words);
    outputs[i] = outputs[(i + 100) % MANY];
    assert_call_refused(e, inputs, outputs, "each output needs its own");
    outputs[i] = own;
  }
}

TEST(a_donated_input_becomes_its_alias_or_else_the_first_result_that_fits) {
  static const char *const programs[] = {SUM_AND_DIFFERENCE(""),
                                         SUM_AND_DIFFERENCE(" {tf.aliasing_output = 1 : i32}")};
  for (int aliased = 0; aliased < 2; aliased++) {
    float memory[8] = {5, 5, 5, 5, 5, 5, 5, 5};
    kiln_tensor *inputs[] = {wrap(f32x8, memory), filled(f32x8, 3)}, *outputs[2] = {0};
    kiln_executable *e = compile(parse(programs[aliased]), DONATING(0));
    assert_ok(kiln_launch(e, CALL(inputs, outputs), &err));
    assert_true(is_filled(adopt(outputs[0]), 8) && is_filled(adopt(outputs[1]), 2));
    assert_true(memory[7] == (aliased ? 2 : 8));
    assert_true(is_consumed(inputs[0]) && is_filled(inputs[1], 3));
    assert_call_refused(e, inputs, outputs, "argument 0: the tensor was donated");
  }
}

TEST(donated_state_is_updated_in_place) {
  kiln_executable *e = compile(parse(SUM_AND_DIFFERENCE("")), DONATING(1, 0));
  kiln_tensor *pair[] = {filled(f32x8, 5), filled(f32x8, 3)};
  for (int i = 0; i < 4; i++) assert_ok(kiln_launch(e, CALL(pair, pair), &err));
  assert_true(is_filled(pair[0], 20) && is_filled(pair[1], 12));
}

TEST(a_given_output_keeps_its_own_memory_under_donation) {
  float memory[8];
  kiln_tensor *inputs[] = {filled(f32x8, 5), filled(f32x8, 3)}, *outputs[] = {wrap(f32x8, memory)};
  assert_ok(kiln_run(parse(ADD_PROGRAM), DONATING(0, 1), CALL(inputs, outputs), &err));
  assert_true(memory[0] == 8 && memory[7] == 8);
  assert_true(is_consumed(inputs[0]) && is_consumed(inputs[1]));
}

TEST(a_refused_launch_consumes_nothing) {
  kiln_program *program = parse(SUM_AND_DIFFERENCE(""));
  kiln_executable *e = compile(program, DONATING(0));
  kiln_tensor *a = filled(f32x8, 5), *b = filled(f32x8, 3), *none[2] = {0};
  assert_call_refused(e, TENSORS(a, a), none, "only once");
  assert_call_refused(compile(program, DONATING(0, 1)), TENSORS(a, a), none, "only once");
  assert_call_refused(e, TENSORS(a, a), TENSORS(a, NULL), "share memory");
  assert_call_refused(e, TENSORS(a, b), TENSORS(NULL, a), "only if that is donated to it");
  assert_true(is_filled(a, 5) && is_filled(b, 3));
  assert_refused(kiln_compile(program, DONATING(2), &e, &err), KILN_INVALID_ARGUMENT, "only 2");
  assert_refused(kiln_compile(program, DONATING(0, 0), &e, &err), KILN_INVALID_ARGUMENT, "twice");
}

/* Rounds upwards and flushes subnormals. */
static void enter_odd_mode(void) {
  fesetround(FE_UPWARD);
  float_mode upward = float_mode_get(), odd = upward;
#if defined(__x86_64__)
  odd.mxcsr |= 0x8040;
#else
  odd |= 1 << 24;
#endif
  float_mode_change(upward, odd);
}

static bool is_in_odd_mode(void) {
  volatile float subnormal = FLT_TRUE_MIN, one = 1;
  return fegetround() == FE_UPWARD && subnormal * one == 0;
}

TEST(the_callers_floating_point_mode_is_set_aside_and_restored) {
  float a[8] = {1, FLT_TRUE_MIN}, b[8] = {1e-20F, FLT_TRUE_MIN}, sums[2][8];
  kiln_tensor *inputs[] = {wrap(f32x8, a), wrap(f32x8, b)};
  kiln_program *program = parse(ADD_PROGRAM);
  enter_odd_mode();
  assert_ok(kiln_run(program, NULL, CALL(inputs, TENSORS(wrap(f32x8, sums[0]))), &err));
  assert_ok(kiln_interpret(program, CALL(inputs, TENSORS(wrap(f32x8, sums[1]))), &err));
  bool restored = is_in_odd_mode();
  float_mode_reset();
  assert_true(restored);
  for (int i = 0; i < 2; i++) assert_true(sums[i][0] == 1 && sums[i][1] == 2 * FLT_TRUE_MIN);
}

typedef struct launcher {
  const kiln_executable *executable;
  kiln_tensor *input, *output;
  float cube;
  bool right;
} launcher;

static void *launch_repeatedly(void *item) {
  launcher *l = item;
  const kiln_call *call = CALL(TENSORS(l->input), TENSORS(l->output));
  for (int i = 0; i < 10; i++)
    l->right &= kiln_launch(l->executable, call, NULL) == KILN_OK && is_filled(l->output, l->cube);
  return NULL;
}

TEST(concurrent_launches_have_separate_temporaries) {
  kiln_executable *e = compile(parse(CUBE_PROGRAM), NULL);
  assert_true(kiln_executable_describe(e)->temporary_bytes >= sizeof(float[SIDE][SIDE]));
  launcher launchers[4];
  for (size_t i = 0; i < COUNT_OF(launchers); i++) {
    float x = (float)i + 1;
    launchers[i] = (launcher){e, filled(matrix, x), filled(matrix, 0), x * x * x * SIDE * SIDE, 1};
  }
  RUN_TOGETHER(launch_repeatedly, launchers);
  for (size_t i = 0; i < COUNT_OF(launchers); i++) assert_true(launchers[i].right);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      WITH_CONTEXT(outputs_are_overwritten_or_made),
      WITH_CONTEXT(tensors_may_be_unaligned_and_adjacent),
      WITH_CONTEXT(a_wrong_tensor_is_named),
      WITH_CONTEXT(outputs_must_not_overlap_anything),
      WITH_CONTEXT(one_overlap_is_found_among_hundreds_of_tensors),
      WITH_CONTEXT(a_donated_input_becomes_its_alias_or_else_the_first_result_that_fits),
      WITH_CONTEXT(donated_state_is_updated_in_place),
      WITH_CONTEXT(a_given_output_keeps_its_own_memory_under_donation),
      WITH_CONTEXT(a_refused_launch_consumes_nothing),
      WITH_CONTEXT(the_callers_floating_point_mode_is_set_aside_and_restored),
      WITH_CONTEXT(concurrent_launches_have_separate_temporaries),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
