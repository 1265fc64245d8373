/* Single instructions, at the edges that the PTX ISA defines. */
#include <inttypes.h>
#include <stdio.h>

#include "tests/base/check.h"
#include "tests/gpu/simulation/kernels.h"

/* The result is in %h2, %r2, %rd2 or %p2: whichever the text names last. */
typedef struct example {
  const char *text;
  uint64_t expected;
} example;

static const char *store_for(const char *text) {
  const char *store = NULL;
  for (const char *at = text; (at = strchr(at, '%')); at++) {
    if (strncmp(at, "%h2", 3) == 0) store = "st.global.b16 [%rd0], %h2;";
    if (strncmp(at, "%r2", 3) == 0) store = "st.global.b32 [%rd0], %r2;";
    if (strncmp(at, "%rd2", 4) == 0) store = "st.global.b64 [%rd0], %rd2;";
    if (strncmp(at, "%p2", 3) == 0) store = "@%p2 st.global.b32 [%rd0], 1;";
  }
  return store;
}

static void check(const example *examples, size_t count) {
  int failures = 0;
  for (const example *e = examples; e < examples + count; e++) {
    char body[512];
    snprintf(body, sizeof body, "%s; %s", e->text, store_for(e->text));
    trial t = {.body = body};
    assert_ok(run_trial(&t, &err));
    uint64_t got = (uint64_t)t.buffer[1] << 32 | t.buffer[0];
    if (got != e->expected) print_error("%s gave 0x%" PRIx64 "\n", e->text, got);
    failures += got != e->expected;
  }
  assert_int_equal(failures, 0);
}

#define CHECK(...) check((example[]){__VA_ARGS__}, COUNT_OF(((example[]){__VA_ARGS__})))

TEST(integers_wrap_at_their_width) {
  CHECK({"add.s16 %h2, 32767, 1", 0x8000}, {"neg.s32 %r2, -2147483648", 0x80000000},
        {"abs.s16 %h2, -5", 5}, {"mul.wide.s32 %rd2, -2, 3", -6},
        {"mul.wide.u32 %rd2, -1, 2", 0x1fffffffe}, {"mul.hi.s32 %r2, -2, 3", 0xffffffff},
        {"mul.hi.u64 %rd2, -1, -1", -2}, {"mul.hi.s64 %rd2, -1, -1", 0},
        {"mad.lo.s32 %r2, 65536, 65536, 7", 7}, {"div.s32 %r2, -7, 2", 0xfffffffd},
        {"rem.s32 %r2, -7, 2", 0xffffffff}, {"div.u32 %r2, -7, 2", 0x7ffffffc},
        {"div.s64 %rd2, 0x8000000000000000, -1", 0x8000000000000000},
        {"min.s16 %h2, -1, 1", 0xffff}, {"min.u16 %h2, -1, 1", 1},
        {"add.s32 %r3, -1, 1; setp.eq.s32 %p2, %r3, 0", 1}, {"setp.lt.u32 %p2, -1, 0", 0},
        {"add.cc.s64 %rd3, -1, 1; addc.s64 %rd2, 5, 0", 6},
        {"sub.cc.u32 %r3, 0, 1; subc.u32 %r2, 5, 0", 4});
}

TEST(shifts_clamp_their_amounts) {
  CHECK({"shl.b32 %r2, 1, 32", 0}, {"shl.b64 %rd2, 1, 64", 0}, {"shr.u32 %r2, -1, 33", 0},
        {"shr.s32 %r2, -8, 99", 0xffffffff}, {"shr.b16 %h2, -1, 8", 0xff},
        {"shf.l.wrap.b32 %r2, 0x80000000, 1, 33", 3}, {"shf.r.wrap.b32 %r2, 2, 1, 1", 0x80000001},
        {"shf.l.clamp.b32 %r2, 5, 1, 40", 5}, {"shf.r.clamp.b32 %r2, 5, 1, 40", 1});
}

TEST(fields_of_bits) {
  CHECK({"bfe.u32 %r2, 0xabcd, 4, 8", 0xbc}, {"bfe.s32 %r2, 0xabcd, 4, 8", 0xffffffbc},
        {"bfe.s32 %r2, 0x80000000, 28, 8", 0xfffffff8}, {"bfe.s32 %r2, -1, 4, 0", 0},
        {"bfi.b32 %r2, 0xf5, 0x1111, 4, 4", 0x1151},
        {"prmt.b32 %r2, 0x33221180, 0x77665544, 0x8714", 0xff771144},
        {"brev.b32 %r2, 3", 0xc0000000}, {"popc.b32 %r2, -1", 32}, {"clz.b32 %r2, 0", 32},
        {"clz.b64 %r2, 1", 63}, {"mov.b32 %r2, {-1, 2}", 0x2ffff},
        {"mov.b64 {_, %r2}, 0x500000007", 5});
}

TEST(floats_round_as_they_are_told) {
  CHECK({"add.rn.f32 %r2, 0f3F800000, 0f33800000", 0x3f800000},
        {"add.rp.f32 %r2, 0f3F800000, 0f00000001", 0x3f800001},
        {"sub.rz.f32 %r2, 0f3F800000, 0f00000001", 0x3f7fffff},
        {"sub.rm.f32 %r2, 0f3F800000, 0f3F800000", 0x80000000},
        {"div.rn.f32 %r2, 0f3F800000, 0f40400000", 0x3eaaaaab},
        {"div.rz.f32 %r2, 0f3F800000, 0f40400000", 0x3eaaaaaa},
        {"sqrt.rn.f64 %rd2, 0d4000000000000000", 0x3ff6a09e667f3bcd},
        {"fma.rn.f32 %r2, 0f3F800001, 0f3F800001, 0fBF800002", 0x28800000},
        {"add.sat.f32 %r2, 0f3F800000, 0f3F800000", 0x3f800000},
        {"mov.b16 %h3, 0x3c00; add.f16 %h2, %h3, %h3", 0x4000},
        {"mov.b16 %h3, 0x3f88; mov.b16 %h4, 1; fma.rn.bf16 %h2, %h3, %h3, %h4", 0x3f91});
}

TEST(only_operations_without_a_rounding_are_fused) {
  CHECK({"mul.f32 %r3, 0f3F800001, 0f3F800001; sub.f32 %r2, %r3, 0f3F800002", 0x28800000},
        {"mul.f32 %r3, 0f3F800001, 0f3F800001; sub.f32 %r2, 0f3F800002, %r3", 0xa8800000},
        {"mul.rn.f32 %r3, 0f3F800001, 0f3F800001; sub.f32 %r2, %r3, 0f3F800002", 0});
}

TEST(subnormals_are_flushed_only_on_request) {
  CHECK({"add.f32 %r2, 0f00000001, 0f00000001", 2}, {"add.ftz.f32 %r2, 0f00400000, 0f00400000", 0},
        {"mul.ftz.f32 %r2, 0f80800000, 0f3F000000", 0x80000000},
        {"setp.eq.ftz.f32 %p2, 0f00000001, 0f00000000", 1},
        {"cvt.rpi.ftz.s32.f32 %r2, 0f00000001", 0}, {"cvt.rpi.s32.f32 %r2, 0f00000001", 1},
        {"red.global.add.f32 [%rd0], 0f00000001; ld.global.b32 %r2, [%rd0]", 0});
}

TEST(nans_and_zeros) {
  CHECK({"add.f32 %r2, 0fFFC00001, 0f3F800000", 0x7fffffff},
        {"neg.f32 %r2, 0f7FC00000", 0x7fffffff},
        {"min.f32 %r2, 0f7FC00000, 0f3F800000", 0x3f800000},
        {"max.NaN.f32 %r2, 0f3F800000, 0f7FC00000", 0x7fffffff},
        {"min.f32 %r2, 0f00000000, 0f80000000", 0x80000000},
        {"max.f32 %r2, 0f80000000, 0f00000000", 0},
        {"abs.f64 %rd2, 0dFFF8000000000001", 0xfff8000000000001},
        {"copysign.f32 %r2, 0f80000000, 0f3F800000", 0xbf800000},
        {"setp.ne.f32 %p2, 0f7FC00000, 0f00000000", 0},
        {"setp.neu.f32 %p2, 0f7FC00000, 0f00000000", 1});
}

TEST(conversions_round_and_saturate) {
  CHECK({"cvt.rzi.s32.f32 %r2, 0f7F800000", 0x7fffffff}, {"cvt.rzi.u32.f32 %r2, 0fBF800000", 0},
        {"cvt.rzi.s8.f32 %h2, 0fC4000000", 0xff80}, {"cvt.rzi.u64.f32 %rd2, 0f5F800000", -1},
        {"cvt.rzi.s32.f32 %r2, 0f7FC00000", 0},
        {"cvt.rzi.s64.f32 %rd2, 0f7FC00000", 0x8000000000000000},
        {"cvt.rzi.u32.f64 %r2, 0d7FF8000000000000", 0x80000000},
        {"cvt.rni.s32.f32 %r2, 0f40200000", 2}, {"cvt.rmi.f32.f32 %r2, 0fBF000000", 0xbf800000},
        {"cvt.rn.f32.u64 %r2, 0x8000008000000001", 0x5f000001},
        {"cvt.rz.f32.s32 %r2, 0x7fffffff", 0x4effffff}, {"cvt.rn.f16.f32 %h2, 0f477FF000", 0x7c00},
        {"cvt.rz.f16.f32 %h2, 0f47FFF000", 0x7bff}, {"cvt.rn.bf16.f32 %h2, 0f3F818000", 0x3f82},
        {"cvt.rn.f16x2.f32 %r2, 0f3F800000, 0f40000000", 0x3c004000},
        {"mov.b16 %h3, 1; cvt.f32.f16 %r2, %h3", 0x33800000}, {"cvt.s32.s8 %r2, 0x180", 0xffffff80},
        {"cvt.u64.u32 %rd2, -1", 0xffffffff}, {"cvt.sat.u8.s32 %r2, 300", 255});
}

TEST(atomics_give_the_old_value_and_leave_the_new) {
#define AFTER(old, operation) "st.b32 [%rd0+8], " old ";" operation "; ld.b32 %r2, [%rd0+8]"
  CHECK({"st.b32 [%rd0+8], 5; atom.add.u32 %r2, [%rd0+8], 3", 5},
        {AFTER("5", "red.min.s32 [%rd0+8], -1"), 0xffffffff},
        {AFTER("5", "red.min.u32 [%rd0+8], -1"), 5}, {AFTER("5", "red.xor.b32 [%rd0+8], 6"), 3},
        {AFTER("5", "red.inc.u32 [%rd0+8], 5"), 0}, {AFTER("0", "red.dec.u32 [%rd0+8], 9"), 9},
        {AFTER("5", "atom.cas.b32 %r3, [%rd0+8], 5, 7"), 7},
        {AFTER("5", "atom.cas.b32 %r3, [%rd0+8], 4, 7"), 5});
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(integers_wrap_at_their_width),
      cmocka_unit_test(shifts_clamp_their_amounts),
      cmocka_unit_test(fields_of_bits),
      cmocka_unit_test(floats_round_as_they_are_told),
      cmocka_unit_test(only_operations_without_a_rounding_are_fused),
      cmocka_unit_test(subnormals_are_flushed_only_on_request),
      cmocka_unit_test(nans_and_zeros),
      cmocka_unit_test(conversions_round_and_saturate),
      cmocka_unit_test(atomics_give_the_old_value_and_leave_the_new),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
