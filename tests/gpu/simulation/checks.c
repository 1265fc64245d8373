/* Each of the simulator's checks can fire. */
#include "tests/base/check.h"
#include "tests/gpu/simulation/kernels.h"

#define HEADER ".version 7.8\n.target sm_80\n.address_size 64\n"
#define OWN_SLOT "mov.u64 %rd2, tile; mad.wide.u32 %rd3, %r0, 4, %rd2;"
#define FIRST_THREAD "setp.eq.u32 %p1, %r0, 0;"

/* In whatever order the threads run. */
static void check_fault(const char *words, trial wrong) {
  for (int i = 0; i < 8; i++) {
    trial t = wrong;
    assert_refused(run_trial(&t, &err), KILN_EXTERNAL, words);
  }
}

#define assert_faults(words, ...) check_fault(words, (trial){.body = __VA_ARGS__})
#define assert_invalid(words, ...)                                                                 \
  assert_refused(run_trial(&(trial){.body = __VA_ARGS__}, &err), KILN_INVALID_PROGRAM, words)

TEST(stray_accesses) {
  assert_faults(
      "trial, block (0,0,0), thread 256, line 11 `st.global.b32 [%rd1], 0`: out of bounds",
      "st.global.b32 [%rd1], 0;", .threads = 257);
  assert_faults("at offset -4", "ld.global.b32 %r2, [%rd0+-4];");
  assert_faults("out of bounds", "ld.global.v4.b32 {%r2, %r3, %r4, %r5}, [%rd0+1016];");
  assert_faults("of tile", "st.shared.b8 [tile+256], 0;");
  assert_faults("of depot", ".local .b8 depot[4]; st.local.b8 [depot+4], 0;");
  assert_faults("no variable of that space", "st.local.b8 [tile], 0;");
  assert_faults("no variable of that space", "st.shared.b8 [%rd0], 0;");
  assert_faults("no live allocation", "mov.u64 %rd2, tile; st.b8 [%rd2], 0;");
  assert_faults("no live allocation", "st.global.b8 [%rd9], 0;");
  assert_faults("read-only", "st.const.b8 [table], 0;", .declarations = ".const .b8 table[1];");
  assert_faults("local memory", ".local .b32 word; red.local.add.u32 [word], 1;");
  assert_faults("past the table", "table: .branchtargets end; brx.idx 1, table; end:");
  assert_faults("a trap", "trap;");
}

TEST(misaligned_accesses) {
  assert_faults("misaligned", "ld.global.b32 %r2, [%rd0+2];");
  assert_faults("misaligned", "st.global.v4.b32 [%rd0+8], {0, 0, 0, 0};");
  assert_faults("misaligned", "st.shared.v2.b32 [tile], {0, 0};");
}

TEST(shared_memory_that_nothing_wrote) {
  assert_faults("nothing has written", "ld.shared.b32 %r2, [tile];");
  assert_faults("nothing has written", "st.shared.b16 [tile], 0; ld.shared.b32 %r2, [tile];");
  assert_faults("nothing has written", "red.shared.add.u32 [tile], 1;");
  assert_faults("nothing has written",
                "setp.eq.u32 %p1, %r1, 0; @%p1 st.shared.b32 [tile], 0; ld.shared.b32 %r2, [tile];",
                .blocks = 2);
}

TEST(races) {
  assert_faults("another thread's write", "st.global.b32 [%rd0], %r0;", .threads = 2);
  assert_faults("another thread's write", "st.global.b32 [%rd0], %r1; bar.sync 0;", .blocks = 2);
  assert_faults("another thread's read", "ld.global.b32 %r2, [%rd1+4]; st.global.b32 [%rd1], 1;",
                .threads = 2);
  assert_faults("races", FIRST_THREAD "ld.global.b32 %r2, [%rd0]; @%p1 st.global.b8 [%rd0+1], 1;",
                .threads = 33);
  assert_faults("races", "red.global.add.u32 [%rd0], 1; ld.global.b32 %r2, [%rd0];", .threads = 2);
  assert_faults("races",
                "ld.global.b32 %r2, [%rd0]; bar.sync 0; setp.eq.u32 %p1, %r1, 1;"
                "@%p1 st.global.b32 [%rd0], 1;",
                .blocks = 3);
}

TEST(races_that_a_warp_does_not_prevent) {
  assert_faults("races",
                OWN_SLOT "st.shared.b32 [%rd3], 1; shfl.sync.bfly.b32 %r2, %r0, 1, 31, -1;"
                         "ld.shared.b32 %r2, [tile];",
                .threads = 32);
  assert_faults("races",
                "st.global.b32 [%rd1], 1; bar.warp.sync -1; ld.global.b32 %r2, [%rd0+128];",
                .threads = 64);
  assert_faults("races",
                "st.global.b32 [%rd1], 1; and.b32 %r3, %r0, 16; shl.b32 %r4, 0xffff, %r3;"
                "bar.warp.sync %r4; ld.global.b32 %r2, [%rd0];",
                .threads = 32);
}

TEST(a_read_only_load_of_memory_that_changes) {
  assert_faults(".nc", "ld.global.nc.b32 %r2, [%rd0]; st.global.b32 [%rd0], 1;");
  assert_faults(".nc", "st.global.b32 [%rd0], 1; ld.global.nc.b32 %r2, [%rd0];");
}

TEST(divergence) {
  assert_faults("thread 0 has exited", FIRST_THREAD "@%p1 ret; bar.sync 0;", .threads = 64);
  assert_faults("another barrier", "setp.lt.u32 %p1, %r0, 32; @%p1 bar.sync 0; @!%p1 bar.sync 0;",
                .threads = 64);
  assert_faults("wait elsewhere", FIRST_THREAD "@%p1 bar.warp.sync -1; bar.sync 0;", .threads = 2);
  assert_faults("takes no part", FIRST_THREAD "@%p1 ret; shfl.sync.idx.b32 %r2, %r0, 0, 31, -1;",
                .threads = 32);
  assert_faults("takes no part", "shfl.sync.down.b32 %r2, %r0, 1, 31, -1;", .threads = 20);
  assert_faults("its own mask", "bar.warp.sync 1;", .threads = 2);
  assert_faults("masks differ", FIRST_THREAD "selp.b32 %r2, 3, 7, %p1; bar.warp.sync %r2;",
                .threads = 3);
}

TEST(text_that_is_not_understood) {
  assert_invalid("line 11: unknown instruction sad.u32", "sad.u32 %r2, 1, 2, 3;");
  assert_invalid("unknown instruction", "add.sat.s32 %r2, 1, 2;");
  assert_invalid("unknown instruction", "fma.f32 %r2, %r2, %r2, %r2;");
  assert_invalid("needs a rounding", "cvt.f32.f64 %r2, %rd2;");
  assert_invalid("wrong width", "add.s32 %r2, %rd2, 1;");
  assert_invalid("right type", "add.f32 %r2, %r2, 1;");
  assert_invalid("%r10 is not declared", "mov.u32 %r10, 1;");
  assert_invalid("cannot be written", "mov.u32 %tid.x, 1;");
  assert_invalid("nowhere is not defined", "bra nowhere;");
  assert_invalid("sinf is not defined", "call sinf;", .declarations = ".func sinf();");
  assert_invalid("recursive", "call f;", .declarations = ".func f() { call f; }");
  assert_invalid("ends within", "{");
  assert_invalid("shared memory", ".shared .b8 big[49153]; st.shared.b8 [big], 0;");
  assert_invalid("constant memory", "", .declarations = ".const .b8 big[65537];");
}

static sim_module *loaded(const char *text) {
  sim_module *module;
  assert_ok(sim_load(text, strlen(text), 80, &module, &err));
  return module;
}

TEST(launches_past_the_limits) {
  sim_module *module = loaded(HEADER ".entry any() {} .entry small() .maxntid 64, 1, 1 {}"
                                     ".entry exact() .reqntid 64 {}");
  const struct {
    const char *kernel, *words;
    sim_launch launch;
  } cases[] = {
      {"any", "too many threads", {.grid = {1, 1, 1}, .block = {32, 33, 1}}},
      {"any", "block is out of range", {.grid = {1, 1, 1}, .block = {1, 1, 65}}},
      {"any", "grid is out of range", {.grid = {0, 1, 1}, .block = {1, 1, 1}}},
      {"any", "grid is out of range", {.grid = {1, 65536, 1}, .block = {1, 1, 1}}},
      {"small", "too many threads", {.grid = {1, 1, 1}, .block = {65, 1, 1}}},
      {"exact", "requires", {.grid = {1, 1, 1}, .block = {32, 1, 1}}},
  };
  for (size_t i = 0; i < COUNT_OF(cases); i++)
    assert_refused(sim_run(sim_find(module, cases[i].kernel), &cases[i].launch, &err),
                   KILN_INVALID_ARGUMENT, cases[i].words);
  sim_unload(module);
  assert_refused(sim_load(HEADER, strlen(HEADER), 75, &module, &err), KILN_UNSUPPORTED, "sm_75");
  static const char wide[] = HEADER ".entry wide(.param .b8 bytes[4097]) {}";
  assert_refused(sim_load(wide, strlen(wide), 80, &module, &err), KILN_INVALID_PROGRAM, "4096");
}

TEST(memory_that_is_freed_or_on_another_device) {
  sim_module *module = loaded(HEADER ".entry poke(.param .u64 p) { .reg .b64 %a;"
                                     "ld.param.u64 %a, [p]; st.global.b8 [%a], 1; }");
  const sim_kernel *poke = sim_find(module, "poke");
  sim_address address = sim_allocate(1, 4);
  assert_int_equal(sim_device_of(address), 1);
  assert_null(sim_bytes(address + 1, 4));
  sim_launch launch = {0, {1, 1, 1}, {1, 1, 1}, (void *[]){&address}, 0};
  assert_refused(sim_run(poke, &launch, &err), KILN_EXTERNAL, "on device 1");
  launch.device = 1;
  assert_ok(sim_run(poke, &launch, &err));
  assert_false(sim_free(address + 1));
  assert_true(sim_free(address));
  assert_false(sim_free(address));
  assert_refused(sim_run(poke, &launch, &err), KILN_EXTERNAL, "no live allocation");
  sim_unload(module);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(stray_accesses),
      cmocka_unit_test(misaligned_accesses),
      cmocka_unit_test(shared_memory_that_nothing_wrote),
      cmocka_unit_test(races),
      cmocka_unit_test(races_that_a_warp_does_not_prevent),
      cmocka_unit_test(a_read_only_load_of_memory_that_changes),
      cmocka_unit_test(divergence),
      cmocka_unit_test(text_that_is_not_understood),
      cmocka_unit_test(launches_past_the_limits),
      cmocka_unit_test(memory_that_is_freed_or_on_another_device),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
