/* The functions that are about bits rather than numbers. */
#include "jit/decompose/rules.h"

/* Long multiplication in halves of 32 bits. No sum here can carry out of 64. */
static term high_half_of_u64(term a, term b) {
  term a_low = both(a, UINT32_MAX), a_high = binary(SHIFT_RIGHT_LOGICAL, a, 32);
  term b_low = both(b, UINT32_MAX), b_high = binary(SHIFT_RIGHT_LOGICAL, b, 32);
  term first = add(mul(a_high, b_low), binary(SHIFT_RIGHT_LOGICAL, mul(a_low, b_low), 32));
  term second = add(mul(a_low, b_high), both(first, UINT32_MAX));
  term carries =
      add(binary(SHIFT_RIGHT_LOGICAL, first, 32), binary(SHIFT_RIGHT_LOGICAL, second, 32));
  return add(mul(a_high, b_high), carries);
}

term bits_mulhi(term a, term b) {
  kiln_dtype t = dtype_of(a);
  if (t == KILN_U64) return high_half_of_u64(a, b);
  if (t == KILN_I64) { /* read as unsigned, a negative factor is 2^64 too large */
    term high = high_half_of_u64(term_bitcast(a, KILN_U64), term_bitcast(b, KILN_U64));
    return sub(term_bitcast(high, t), add(choose(lt(a, 0), b, 0), choose(lt(b, 0), a, 0)));
  }
  kiln_dtype wide = dtype_bits(t) == 32 ? KILN_I64 : KILN_I32;
  term product = mul(term_convert(a, wide), term_convert(b, wide));
  return term_convert(binary(SHIFT_RIGHT_LOGICAL, product, dtype_bits(t)), t);
}

/* Floats of one sign are in the order of their bits. */
term bits_next_after(term from, term toward) {
  kiln_dtype t = dtype_of(from);
  const float_format *format = float_format_of(t);
  if (dtype_bits(t) == 6)
    ir_build_fail(from.builder, KILN_UNSUPPORTED, "chlo.next_after does not support %s",
                  kiln_dtype_name(t));
  kiln_dtype integer = dtype_bits(t) == 4 ? KILN_U4 : dtype_unsigned(kiln_dtype_size(t));
  uint64_t sign = float_sign_bit(format);
  term bits = term_bitcast(from, integer);
  term grows = ne(lt(from, toward), ne(both(bits, sign), 0));
  term next = choose(grows, add(bits, 1), sub(bits, 1));
  if (!format->is_scale) {
    term least = either(both(term_bitcast(toward, integer), sign), 1);
    next = choose(eq(both(bits, sign - 1), 0), least, next);
  }
  if (format->specials == SPECIALS_NAN_MINUS_ZERO)
    next = choose(both(eq(next, sign), unary(NOT, grows)), 0, next);
  term stays = either(eq(from, toward), ne(toward, toward));
  return choose(ne(from, from), from, choose(stays, toward, term_bitcast(next, t)));
}
