/* Correct kernels whose threads part, meet and share memory. None may be reported. */
#include "tests/base/check.h"
#include "tests/gpu/simulation/kernels.h"

#define OWN_SLOT "mov.u64 %rd2, tile; mad.wide.u32 %rd3, %r0, 4, %rd2;"
#define RESULT "st.global.b32 [%rd1], %r2;"

/* Each thread `i` leaves `expected` in its word. */
#define assert_words(expected, ...)                                                                \
  do {                                                                                             \
    trial t = {.body = __VA_ARGS__};                                                               \
    assert_ok(run_trial(&t, &err));                                                                \
    for (uint32_t i = 0; i < t.threads; i++) assert_int_equal(t.buffer[i], (uint32_t)(expected));  \
  } while (0)

TEST(lanes_part_and_meet_again) {
  assert_words((i ^ 1) * ((i ^ 1) + 1) / 2,
               "mov.u32 %r3, 0; mov.u32 %r4, %r0;"
               "again: setp.eq.u32 %p1, %r4, 0; @%p1 bra done;"
               "add.u32 %r3, %r3, %r4; sub.u32 %r4, %r4, 1; bra.uni again;"
               "done: shfl.sync.bfly.b32 %r2, %r3, 1, 31, -1;" RESULT,
               .threads = 70);
}

TEST(lanes_switch_by_a_table) {
  assert_words(i % 3 == 1 ? 7 : 5,
               "rem.u32 %r3, %r0, 3; mov.u32 %r2, 5; table: .branchtargets done, other, done;"
               "brx.idx %r3, table; other: mov.u32 %r2, 7; done:" RESULT,
               .threads = 8);
}

TEST(shuffles_keep_to_their_segments) {
  assert_words(i % 32 < 29 ? i + 3 : i, "shfl.sync.down.b32 %r2, %r0, 3, 31, -1;" RESULT,
               .threads = 64);
  assert_words(i % 8 >= 3 ? i - 3 : i, "shfl.sync.up.b32 %r2, %r0, 3, 0x1800, -1;" RESULT,
               .threads = 64);
  assert_words(i / 8 * 8 + 2, "shfl.sync.idx.b32 %r2, %r0, 10, 0x181f, -1;" RESULT, .threads = 32);
  assert_words(i >= 1, "shfl.sync.up.b32 %r3|%p1, %r0, 1, 0, -1; selp.u32 %r2, 1, 0, %p1;" RESULT,
               .threads = 32);
}

TEST(votes_count_the_lanes_that_are_there) {
  assert_words(i < 32 ? 0xfffffff8 : 0xff,
               "setp.lt.u32 %p1, %r0, 3; vote.sync.ballot.b32 %r2, !%p1, -1;" RESULT,
               .threads = 40);
  assert_words(i < 32,
               "setp.lt.u32 %p1, %r0, 33; vote.sync.all.pred %p2, %p1, -1;"
               "selp.u32 %r2, 1, 0, %p2;" RESULT,
               .threads = 64);
  assert_words(0x55555555U << i % 2, "and.b32 %r3, %r0, 1; match.any.sync.b32 %r2, %r3, -1;" RESULT,
               .threads = 32);
  assert_words(33, "setp.lt.u32 %p1, %r0, 33; bar.red.popc.u32 %r2, 0, %p1;" RESULT, .threads = 70);
}

TEST(barriers_order_shared_memory) {
  assert_words(63 - i,
               OWN_SLOT
               "st.shared.b32 [%rd3], %r0; bar.sync 0; mad.wide.s32 %rd4, %r0, -4, %rd2;"
               "ld.shared.b32 %r2, [%rd4+252]; bar.sync 0; st.shared.b32 [%rd3], 0;" RESULT,
               .threads = 64);
  assert_words(i ^ 4,
               OWN_SLOT "st.shared.b32 [%rd3], %r0; and.b32 %r3, %r0, 16; shl.b32 %r4, 0xffff, %r3;"
                        "bar.warp.sync %r4; xor.b32 %r5, %r0, 4; mad.wide.u32 %rd4, %r5, 4, %rd2;"
                        "cvta.shared.u64 %rd5, %rd4; ld.b32 %r2, [%rd5];" RESULT,
               .threads = 64);
}

TEST(neighbouring_bytes_and_equal_values_are_not_races) {
  trial t = {"cvt.u64.u32 %rd2, %r0; add.u64 %rd2, %rd2, %rd0; st.global.b8 [%rd2], %r0;"
             "st.global.b32 [%rd0+8], 7;",
             .threads = 4, .blocks = 2};
  assert_ok(run_trial(&t, &err));
  assert_int_equal(t.buffer[0], 0x03020100);
}

TEST(atomics_of_all_blocks_add_up) {
  trial t = {"red.global.add.u32 [%rd0], 1; ld.global.b32 %r2, [%rd0+4];"
             "again: add.u32 %r3, %r2, 2; atom.global.cas.b32 %r4, [%rd0+4], %r2, %r3;"
             "setp.ne.u32 %p1, %r4, %r2; mov.u32 %r2, %r4; @%p1 bra again;",
             .threads = 50, .blocks = 3};
  assert_ok(run_trial(&t, &err));
  assert_int_equal(t.buffer[0], 150);
  assert_int_equal(t.buffer[1], 300);
}

TEST(the_order_of_blocks_warps_and_lanes_changes) {
  uint32_t blocks = 0, warps = 0, lanes = 0;
  for (int i = 0; i < 32; i++) {
    trial t = {"mad.lo.u32 %r2, %r1, 64, %r0; atom.global.exch.b32 %r3, [%rd0], %r2;",
               .threads = 64, .blocks = 2};
    assert_ok(run_trial(&t, &err));
    blocks |= 1U << t.buffer[0] / 64;
    warps |= 1U << t.buffer[0] / 32 % 2;
    lanes |= 1U << t.buffer[0] % 2;
  }
  assert_int_equal(blocks & warps & lanes, 3);
}

TEST(each_space_holds_its_variables) {
  assert_words(
      i + 0x201 - 3,
      ".local .align 8 .b8 depot[8]; st.local.v2.b32 [depot], {0, %r0}; bar.sync 0;"
      "ld.local.b32 %r2, [depot+4]; ld.const.u32 %r3, [table]; ld.global.s8 %r4, [bytes+1];"
      "add.u32 %r2, %r2, %r3; add.u32 %r2, %r2, %r4;" RESULT,
      .threads = 40,
      .declarations = ".const .align 4 .b8 table[4] = {1, 2};"
                      ".global .b8 bytes[2] = {0, 253};");
}

TEST(functions_are_called_and_return_early) {
#define CLAMP(to, from)                                                                            \
  "{ .param .b32 x; st.param.b32 [x+0], " from "; .param .b32 y; call.uni (y), clamp, (x);"        \
  "ld.param.b32 " to ", [y]; }"
  assert_words((i < 9 ? i : 9) + 9,
               CLAMP("%r3", "%r0") CLAMP("%r4", "50") "add.u32 %r2, %r3, %r4;" RESULT,
               .threads = 20,
               .declarations = ".func (.param .b32 out) clamp(.param .b32 in) {"
                               ".reg .b32 %r<1>; .reg .pred %p; ld.param.b32 %r0, [in];"
                               "setp.lt.u32 %p, %r0, 9; @%p bra small; st.param.b32 [out], 9; ret;"
                               "small: st.param.b32 [out], %r0; }");
}

TEST(grids_and_blocks_have_three_axes) {
  static const char text[] =
      ".version 7.0\n.target sm_80\n.address_size 64\n"
      ".entry count(.param .u64 .ptr .global .align 4 out) { .reg .b32 %r<5>; .reg .b64 %rd<2>;"
      "mov.u32 %r0, %ctaid.z; mov.u32 %r1, %ctaid.y; mad.lo.u32 %r0, %r0, 3, %r1;"
      "mov.u32 %r1, %tid.z; mov.u32 %r2, %ntid.z; mad.lo.u32 %r0, %r0, %r2, %r1;"
      "mov.u32 %r1, %tid.y; mad.lo.u32 %r0, %r0, 5, %r1; ld.param.u64 %rd0, [out];"
      "mad.wide.u32 %rd1, %r0, 4, %rd0; red.global.add.u32 [%rd1], 1; }";
  sim_module *module;
  assert_ok(sim_load(text, sizeof text - 1, 90, &module, &err));
  uint32_t counts[2 * 3 * 4 * 5] = {0};
  sim_address address = sim_attach(counts, sizeof counts);
  sim_launch launch = {1, {2, 3, 2}, {3, 5, 4}, (void *[]){&address}, 0};
  assert_ok(sim_run(sim_find(module, "count"), &launch, &err));
  for (size_t i = 0; i < COUNT_OF(counts); i++) assert_int_equal(counts[i], 2 * 3);
  assert_true(sim_free(address));
  sim_unload(module);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(lanes_part_and_meet_again),
      cmocka_unit_test(lanes_switch_by_a_table),
      cmocka_unit_test(shuffles_keep_to_their_segments),
      cmocka_unit_test(votes_count_the_lanes_that_are_there),
      cmocka_unit_test(barriers_order_shared_memory),
      cmocka_unit_test(neighbouring_bytes_and_equal_values_are_not_races),
      cmocka_unit_test(atomics_of_all_blocks_add_up),
      cmocka_unit_test(the_order_of_blocks_warps_and_lanes_changes),
      cmocka_unit_test(each_space_holds_its_variables),
      cmocka_unit_test(functions_are_called_and_return_early),
      cmocka_unit_test(grids_and_blocks_have_three_axes),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
