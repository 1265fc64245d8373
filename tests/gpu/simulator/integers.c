/* Arithmetic on integers, bits and predicates. */
#include "tests/gpu/simulator/machine.h"

static inline uint64_t ones(uint64_t count) {
  return count < 64 ? (UINT64_C(1) << count) - 1 : UINT64_MAX;
}

static inline uint64_t bits_of(const instruction *in, uint64_t a) {
  return a & ones(width_of(in->type));
}

static inline uint64_t wide_product(ptx_type t, uint64_t a, uint64_t b) {
  return extended(t, a) * extended(t, b);
}

static inline uint64_t high_product(ptx_type t, uint64_t a, uint64_t b) {
  if (t == U64) return (unsigned __int128)a * b >> 64;
  if (t == S64) return (__int128)(int64_t)a * (int64_t)b >> 64;
  return wide_product(t, a, b) >> width_of(t);
}

/* A division by zero gives an unspecified value. */
static uint64_t quotient(ptx_type t, uint64_t a, uint64_t b) {
  a = extended(t, a);
  b = extended(t, b);
  if (b == 0) return GARBAGE_WORD;
  if (!is_signed_type(t)) return a / b;
  return b == UINT64_MAX ? -a : (uint64_t)((int64_t)a / (int64_t)b);
}

/* Amounts past the width are clamped to it. */
static inline uint64_t shifted_right(ptx_type t, uint64_t a, uint32_t amount) {
  a = extended(t, a);
  if (is_signed_type(t)) return (int64_t)a >> (amount < 64 ? amount : 63);
  return amount < 64 ? a >> amount : 0;
}

enum { LEFTWARDS = 1, CLAMPED = 2 };

static inline uint64_t funnelled(int variant, uint32_t low, uint64_t high, uint32_t amount) {
  amount = variant & CLAMPED && amount > 32 ? 32 : variant & CLAMPED ? amount : amount % 32;
  return (high << 32 | low) >> (variant & LEFTWARDS ? 32 - amount : amount);
}

static uint64_t field_of(ptx_type t, uint64_t a, uint8_t position, uint8_t length) {
  uint64_t field = shifted_right(t, a, position) & ones(length);
  bool is_negative = is_signed_type(t) && length && shifted_right(t, a, position + length - 1) & 1;
  return is_negative ? field | ~ones(length) : field;
}

static uint64_t with_field(uint64_t field, uint64_t into, uint8_t position, uint8_t length) {
  if (position >= 64) return into;
  uint64_t mask = ones(length) << position;
  return (into & ~mask) | (field << position & mask);
}

static uint64_t permuted(uint32_t low, uint64_t high, uint64_t selectors) {
  uint64_t bytes = high << 32 | low, result = 0;
  for (int i = 0; i < 4; i++, selectors >>= 4) {
    uint8_t byte = bytes >> 8 * (selectors & 7);
    result |= (uint64_t)(selectors & 8 ? (byte >> 7) * 0xff : byte) << 8 * i;
  }
  return result;
}

static uint64_t reversed(uint64_t a, int width) {
  uint64_t result = 0;
  for (int i = 0; i < width; i++) result = result << 1 | (a >> i & 1);
  return result;
}

static inline int significant_bits(uint64_t a) {
  return a ? 64 - __builtin_clzll(a) : 0;
}

enum { CARRY_IN = 1, CARRY_OUT = 2, SUBTRACTS = 4 };

static void with_carry(warp *w, const instruction *in, lane_set lanes) {
  lane_values *r = w->registers;
  int variant = in->form->variant;
  FOR_LANES(lane, lanes) {
    unsigned __int128 a = bits_of(in, r[in->sources[0]][lane]);
    unsigned __int128 b = bits_of(in, r[in->sources[1]][lane]);
    if (variant & CARRY_IN) b += r[CARRY][lane] & 1;
    unsigned __int128 result = variant & SUBTRACTS ? a - b : a + b;
    r[in->results[0]][lane] = (uint64_t)result;
    if (variant & CARRY_OUT) r[CARRY][lane] = (uint64_t)(result >> width_of(in->type));
  }
}

void ptx_pack(warp *w, const instruction *in, lane_set lanes) {
  int width = width_of(in->type) / in->num_sources;
  FOR_LANES(lane, lanes) {
    uint64_t whole = 0;
    for (int i = in->num_sources; i-- > 0;)
      whole = whole << (width & 63) | (w->registers[in->sources[i]][lane] & ones(width));
    w->registers[in->results[0]][lane] = whole;
  }
}

void ptx_pass(warp *w, const instruction *in, lane_set lanes) {
  lane_values *r = w->registers;
  FOR_LANES(lane, lanes) r[in->results[0]][lane] = extended(in->type, r[in->sources[0]][lane]);
}

void ptx_unpack(warp *w, const instruction *in, lane_set lanes) {
  int width = width_of(in->type) / in->num_results;
  FOR_LANES(lane, lanes) {
    uint64_t whole = w->registers[in->sources[0]][lane];
    for (int i = 0; i < in->num_results; i++)
      w->registers[in->results[i]][lane] = whole >> i * width;
  }
}

/* clang-format off */
LANEWISE(move, a)
LANEWISE(choose, (c ^ in->negated >> 2) & 1 ? a : b)
LANEWISE(add, a + b)
LANEWISE(subtract, a - b)
LANEWISE(negate, -a)
LANEWISE(magnitude, (int64_t)extended(in->type, a) < 0 ? -a : a)
LANEWISE(multiply, a * b)
LANEWISE(multiply_high, high_product(in->type, a, b))
LANEWISE(multiply_wide, wide_product(in->type, a, b))
LANEWISE(multiply_add, a * b + c)
LANEWISE(multiply_add_high, high_product(in->type, a, b) + c)
LANEWISE(multiply_add_wide, wide_product(in->type, a, b) + c)
LANEWISE(divide, quotient(in->type, a, b))
LANEWISE(modulo, extended(in->type, b) ? a - quotient(in->type, a, b) * b : GARBAGE_WORD)
LANEWISE(pick, integer_order(in->type, a, b) == in->form->variant ? a : b)
LANEWISE(compare, (integer_order(in->type, a, b) & in->form->variant) != 0)
LANEWISE(both, a & b)
LANEWISE(either, a | b)
LANEWISE(differing, a ^ b)
LANEWISE(invert, ~a)
LANEWISE(shift_left, (uint32_t)b < 64 ? a << (uint32_t)b : 0)
LANEWISE(shift_right, shifted_right(in->type, a, b))
LANEWISE(funnel, funnelled(in->form->variant, a, b, c))
LANEWISE(extract, field_of(in->type, a, b, c))
LANEWISE(insert, with_field(a, b, c, d))
LANEWISE(permute, permuted(a, b, c))
LANEWISE(reverse, reversed(a, width_of(in->type)))
LANEWISE(count_ones, __builtin_popcountll(bits_of(in, a)))
LANEWISE(count_zeros, width_of(in->type) - significant_bits(bits_of(in, a)))
/* clang-format on */

enum {
  WORDS = 1 << B32 | 1 << B64,
  LONG_INTEGERS = INTEGERS & ~(1 << U16 | 1 << S16),
  SHORT_INTEGERS = INTEGERS & ~(1 << U64 | 1 << S64),
  LOGICAL = BITS | 1 << PRED,
};

const form integer_forms[] = {
    {"mov", "Aa", LOGICAL | INTEGERS | REALS, .run = move},
    {"selp", "Aaap", BITS | INTEGERS | REALS, .run = choose},
    {"add", "Aaa", INTEGERS, .run = add},
    {"sub", "Aaa", INTEGERS, .run = subtract},
    {"add.cc", "Aaa", LONG_INTEGERS, with_carry, .variant = CARRY_OUT},
    {"addc", "Aaa", LONG_INTEGERS, with_carry, .variant = CARRY_IN},
    {"addc.cc", "Aaa", LONG_INTEGERS, with_carry, .variant = CARRY_IN | CARRY_OUT},
    {"sub.cc", "Aaa", LONG_INTEGERS, with_carry, .variant = SUBTRACTS | CARRY_OUT},
    {"subc", "Aaa", LONG_INTEGERS, with_carry, .variant = SUBTRACTS | CARRY_IN},
    {"subc.cc", "Aaa", LONG_INTEGERS, with_carry, .variant = SUBTRACTS | CARRY_IN | CARRY_OUT},
    {"neg", "Aa", SIGNED, .run = negate},
    {"abs", "Aa", SIGNED, .run = magnitude},
    {"mul.lo", "Aaa", INTEGERS, .run = multiply},
    {"mul.hi", "Aaa", INTEGERS, .run = multiply_high},
    {"mul.wide", "Waa", SHORT_INTEGERS, .run = multiply_wide},
    {"mad.lo", "Aaaa", INTEGERS, .run = multiply_add},
    {"mad.hi", "Aaaa", INTEGERS, .run = multiply_add_high},
    {"mad.wide", "Waaw", SHORT_INTEGERS, .run = multiply_add_wide},
    {"div", "Aaa", INTEGERS, .run = divide},
    {"rem", "Aaa", INTEGERS, .run = modulo},
    {"min", "Aaa", INTEGERS, pick, .variant = LESS},
    {"max", "Aaa", INTEGERS, pick, .variant = GREATER},
    {"setp.eq", "Paa", BITS | INTEGERS, compare, .variant = EQUAL},
    {"setp.ne", "Paa", BITS | INTEGERS, compare, .variant = LESS | GREATER},
    {"setp.lt", "Paa", INTEGERS, compare, .variant = LESS},
    {"setp.le", "Paa", INTEGERS, compare, .variant = LESS | EQUAL},
    {"setp.gt", "Paa", INTEGERS, compare, .variant = GREATER},
    {"setp.ge", "Paa", INTEGERS, compare, .variant = GREATER | EQUAL},
    {"setp.lo", "Paa", UNSIGNED, compare, .variant = LESS},
    {"setp.ls", "Paa", UNSIGNED, compare, .variant = LESS | EQUAL},
    {"setp.hi", "Paa", UNSIGNED, compare, .variant = GREATER},
    {"setp.hs", "Paa", UNSIGNED, compare, .variant = GREATER | EQUAL},
    {"and", "Aaa", LOGICAL, .run = both},
    {"or", "Aaa", LOGICAL, .run = either},
    {"xor", "Aaa", LOGICAL, .run = differing},
    {"not", "Aa", LOGICAL, .run = invert},
    {"shl", "Aau", BITS, .run = shift_left},
    {"shr", "Aau", BITS | INTEGERS, .run = shift_right},
    {"shf.l.wrap", "Aaau", 1 << B32, funnel, .variant = LEFTWARDS},
    {"shf.l.clamp", "Aaau", 1 << B32, funnel, .variant = LEFTWARDS | CLAMPED},
    {"shf.r.wrap", "Aaau", 1 << B32, .run = funnel},
    {"shf.r.clamp", "Aaau", 1 << B32, funnel, .variant = CLAMPED},
    {"bfe", "Aauu", LONG_INTEGERS, .run = extract},
    {"bfi", "Aaauu", WORDS, .run = insert},
    {"prmt", "Aaaa", 1 << B32, .run = permute},
    {"brev", "Aa", WORDS, .run = reverse},
    {"popc", "Ua", WORDS, .run = count_ones},
    {"clz", "Ua", WORDS, .run = count_zeros},
    {0},
};
