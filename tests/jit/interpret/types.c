/* Element types, and conversions to and from each of them. */
#include <math.h>

#include "base/types.h"
#include "tests/base/check.h"

TEST(every_type_has_one_class_and_a_size_that_holds_its_bits) {
  kiln_dtype t = KILN_BOOL;
  for (; kiln_dtype_name(t); t++) {
    assert_int_equal((t == KILN_BOOL) + dtype_is_signed(t) + dtype_is_unsigned(t) +
                         dtype_is_float(t) + dtype_is_complex(t),
                     1);
    assert_int_equal(kiln_dtype_size(t), ceil_div(dtype_bits(t), 8));
    if (!dtype_is_float(t)) continue;
    const float_format *f = float_format_of(t);
    assert_int_equal(dtype_bits(t), !f->is_scale + f->exponent_bits + f->mantissa_bits);
    assert_int_equal(dtype_is_narrow_float(t), dtype_bits(t) < 32);
  }
  assert_int_equal(t, KILN_F4E2M1FN + 1);
}

static double rounded(kiln_dtype t, double x) {
  return scalar_to_double(t, scalar_from_double(t, x));
}

TEST(narrow_floats_have_their_published_ranges) {
  static const struct {
    kiln_dtype dtype;
    double least, largest, overflow;
  } ranges[] = {
      {KILN_F16, 0x1p-24, 65504, INFINITY},
      {KILN_BF16, 0x1p-133, 0x1.fep127, INFINITY},
      {KILN_F8E3M4, 0x1p-6, 15.5, INFINITY},
      {KILN_F8E4M3, 0x1p-9, 240, INFINITY},
      {KILN_F8E5M2, 0x1p-16, 57344, INFINITY},
      {KILN_F8E4M3FN, 0x1p-9, 448, NAN},
      {KILN_F8E4M3FNUZ, 0x1p-10, 240, NAN},
      {KILN_F8E4M3B11FNUZ, 0x1p-13, 30, NAN},
      {KILN_F8E5M2FNUZ, 0x1p-17, 57344, NAN},
      {KILN_F8E8M0FNU, 0x1p-127, 0x1p127, NAN},
      {KILN_F6E2M3FN, 0.125, 7.5, 7.5},
      {KILN_F6E3M2FN, 0.0625, 28, 28},
      {KILN_F4E2M1FN, 0.5, 6, 6},
  };
  for (size_t i = 0; i < COUNT_OF(ranges); i++) {
    kiln_dtype t = ranges[i].dtype;
    assert_true(scalar_to_double(t, !float_format_of(t)->is_scale) == ranges[i].least);
    assert_true(scalar_to_double(t, float_format_of(t)->largest) == ranges[i].largest);
    double overflow = rounded(t, 2 * ranges[i].largest);
    assert_true(isnan(ranges[i].overflow) ? isnan(overflow) : overflow == ranges[i].overflow);
    assert_int_equal(scalar_from_double(t, INFINITY), scalar_from_double(t, 1e300));
  }
}

TEST(narrow_floats_round_to_nearest_and_ties_to_even) {
  for (kiln_dtype t = KILN_BOOL; kiln_dtype_name(t); t++) {
    if (!dtype_is_narrow_float(t)) continue;
    const float_format *f = float_format_of(t);
    for (scalar bits = 0; bits < f->largest; bits++) {
      double x = scalar_to_double(t, bits), tie = (x + scalar_to_double(t, bits + 1)) / 2;
      assert_int_equal(scalar_from_double(t, x), bits);
      assert_int_equal(scalar_from_double(t, nextafter(tie, 0)), bits);
      assert_int_equal(scalar_from_double(t, tie), bits + (f->is_scale || bits % 2));
      assert_int_equal(scalar_from_double(t, nextafter(tie, INFINITY)), bits + 1);
      assert_true(f->is_scale ? isnan(rounded(t, -x)) : rounded(t, -x) == -x);
    }
  }
}

TEST(types_without_minus_zero_do_not_turn_it_into_nan) {
  assert_int_equal(scalar_from_double(KILN_F8E4M3FNUZ, -1e-9), 0);
  assert_int_equal(scalar_from_double(KILN_F8E4M3FNUZ, NAN), 0x80);
  assert_int_equal(scalar_from_double(KILN_F8E4M3FN, -1e-9), 0x80);
}

TEST(large_integers_round_once) {
  int64_t past_a_tie = (INT64_C(1) << 62) + (INT64_C(1) << 54) + 1;
  assert_true(scalar_to_double(KILN_BF16, scalar_from_int(KILN_BF16, -past_a_tie)) == -0x1.02p62);
  assert_true(scalar_to_double(KILN_BF16, scalar_from_int(KILN_BF16, past_a_tie - 1)) == 0x1p62);
}

TEST(elements_are_read_and_written_as_numbers) {
  uint8_t nibbles[] = {0xfe, 0xff};
  assert_true(kiln_element_get(KILN_I4, nibbles, 0).real == -2);
  assert_true(kiln_element_get(KILN_U2, nibbles, 0).real == 2);
  assert_true(kiln_element_get(KILN_BOOL, nibbles, 0).real == 1);
  kiln_element_set(KILN_I4, nibbles, 1, (kiln_number){-100, 0});
  assert_int_equal(nibbles[1], 8);
  float pairs[4] = {0};
  kiln_element_set(KILN_C64, pairs, 1, (kiln_number){3, 4});
  assert_true(pairs[2] == 3 && kiln_element_get(KILN_C64, pairs, 1).imag == 4);
  assert_true(isnan(kiln_element_get((kiln_dtype)99, pairs, 0).real));
}

TEST(only_programs_may_have_dynamic_dimensions) {
  kiln_type batch = {KILN_BF16, 2, (int64_t[]){KILN_DYNAMIC, 3}};
  assert_ok(type_check_dynamic(batch, &err));
  assert_refused(type_check(batch, &err), KILN_INVALID_ARGUMENT, "bf16[?,3]");
  batch.dims = (int64_t[]){-2, 3};
  assert_refused(type_check_dynamic(batch, &err), KILN_INVALID_ARGUMENT, "negative");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(every_type_has_one_class_and_a_size_that_holds_its_bits),
      cmocka_unit_test(narrow_floats_have_their_published_ranges),
      cmocka_unit_test(narrow_floats_round_to_nearest_and_ties_to_even),
      cmocka_unit_test(types_without_minus_zero_do_not_turn_it_into_nan),
      cmocka_unit_test(large_integers_round_once),
      cmocka_unit_test(elements_are_read_and_written_as_numbers),
      cmocka_unit_test(only_programs_may_have_dynamic_dimensions),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
