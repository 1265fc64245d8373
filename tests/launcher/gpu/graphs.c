#include "tests/launcher/gpu/gpu_fixture.h"

#define MADE "cuGraphInstantiateWithFlags"
#define PATCHED "cuGraphExecKernelNodeSetParams_v2"
#define UPDATED "cuGraphExecUpdate_v2"

static void launch_into(const kiln_executable *e, kiln_tensor *a, kiln_tensor *b,
                        kiln_tensor *out) {
  assert_ok(kiln_launch(e, CALL(TENSORS(a, b), TENSORS(out)), &err));
}

TEST(the_second_launch_makes_a_graph_and_later_ones_replay_it) {
  kiln_executable *scale = compile(parse(SCALE_PROGRAM), ON_GPU());
  kiln_tensor *x = filled_on(gpu_id(0), tile, 2), *out = filled_on(gpu_id(0), tile, 0);
  launch_into(scale, x, x, out);
  assert_int_equal(calls_of(MADE), 0);
  for (int i = 0; i < 3; i++) launch_into(scale, x, x, out);
  assert_int_equal(calls_of(MADE), 1);
  assert_int_equal(calls_of("cuGraphLaunch"), 3);
  assert_true(is_filled(out, scaled(2, 2)));
}

TEST(the_flag_turns_graphs_off) {
  USE_CONTEXT("--no-gpu-graphs");
  kiln_executable *scale = compile(parse(SCALE_PROGRAM), ON_GPU());
  kiln_tensor *x = filled_on(gpu_id(0), tile, 2);
  for (int i = 0; i < 3; i++) assert_true(is_filled(LAUNCH(scale, x, x), scaled(2, 2)));
  assert_int_equal(calls_of("cuStreamBeginCapture_v2"), 0);
}

TEST(buffers_that_alternate_have_a_graph_each) {
  kiln_executable *scale = compile(parse(SCALE_PROGRAM), ON_GPU());
  kiln_tensor *ones = filled_on(gpu_id(0), tile, 1);
  kiln_tensor *states[] = {filled_on(gpu_id(0), tile, 0), filled_on(gpu_id(0), tile, 0)};
  for (int i = 0; i < 8; i++) launch_into(scale, ones, states[i % 2], states[1 - i % 2]);
  assert_int_equal(calls_of(MADE), 2);
  assert_int_equal(calls_of(PATCHED) + calls_of(UPDATED), 0);
  assert_true(is_filled(states[0], 8 * TILE_ELEMENTS));
}

/* Nothing has run when the graphs are changed, so each queued launch must keep its addresses. */
static void check_many_addresses(const char *text, float (*expected)(float a, float b)) {
  kiln_executable *e = compile(parse(text), ON_GPU());
  kiln_tensor *ones = filled_on(gpu_id(0), tile, 1), *results[12];
  for (size_t i = 0; i < COUNT_OF(results); i++)
    results[i] = LAUNCH(e, ones, filled_on(gpu_id(0), tile, (float)i));
  for (size_t i = 0; i < COUNT_OF(results); i++)
    assert_true(is_filled(results[i], expected(1, (float)i)));
}

TEST(new_addresses_change_only_the_kernels_that_have_them) {
  check_many_addresses(SCALE_PROGRAM, scaled);
  assert_int_equal(calls_of(MADE), 4);
  assert_int_equal(calls_of(PATCHED), 7);
  assert_int_equal(calls_of(UPDATED), 0);
}

static float dotted(float a, float b) {
  return a * b * b * TILE_ELEMENTS;
}

TEST(new_addresses_for_cublas_update_the_whole_graph) {
  check_many_addresses(DOTS_PROGRAM, dotted);
  assert_int_equal(calls_of(MADE), 4);
  assert_int_equal(calls_of(UPDATED), 7);
}

TEST(whatever_fails_about_a_graph_the_launch_goes_on) {
  static const char *const steps[] = {"cuStreamBeginCapture_v2",
                                      "cuStreamGetCaptureInfo_v2",
                                      "cuStreamEndCapture",
                                      MADE,
                                      PATCHED,
                                      UPDATED};
  for (size_t i = 0; i < COUNT_OF(steps); i++) {
    release_everything();
    USE_CONTEXT("--threads=1");
    stand_in_fail(steps[i], 1, CU_OUT_OF_MEMORY);
    bool has_dots = !strcmp(steps[i], UPDATED);
    check_many_addresses(has_dots ? DOTS_PROGRAM : SCALE_PROGRAM, has_dots ? dotted : scaled);
    assert_false(stand_in_will_fail());
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      WITH_GPUS(the_second_launch_makes_a_graph_and_later_ones_replay_it),
      WITH_GPUS(the_flag_turns_graphs_off),
      WITH_GPUS(buffers_that_alternate_have_a_graph_each),
      WITH_GPUS(new_addresses_change_only_the_kernels_that_have_them),
      WITH_GPUS(new_addresses_for_cublas_update_the_whole_graph),
      WITH_GPUS(whatever_fails_about_a_graph_the_launch_goes_on),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
