/* Numbers. A constant may have many millions, so the usual ones take short cuts. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "jit/parse/parser.h"

/* One more than each digit's value. */
static const unsigned char hex_digits[256] = {
    ['0'] = 1,  ['1'] = 2,  ['2'] = 3,  ['3'] = 4,  ['4'] = 5,  ['5'] = 6,  ['6'] = 7,  ['7'] = 8,
    ['8'] = 9,  ['9'] = 10, ['a'] = 11, ['b'] = 12, ['c'] = 13, ['d'] = 14, ['e'] = 15, ['f'] = 16,
    ['A'] = 11, ['B'] = 12, ['C'] = 13, ['D'] = 14, ['E'] = 15, ['F'] = 16};

int hex_digit_value(char c) {
  return hex_digits[(unsigned char)c] - 1;
}

unsigned char *parse_hex_bytes(parser *p, const char *at, const char *hex, size_t size) {
  unsigned char *data = NEW_ARRAY(p->arena, unsigned char, size);
  for (size_t i = 0; i < size; i++) {
    int high = hex_digit_value(hex[2 * i]), low = hex_digit_value(hex[2 * i + 1]);
    if ((high | low) < 0) INVALID(p, at, "byte %zu of this string is not in hex", i);
    data[i] = (unsigned char)(high << 4 | low);
  }
  return data;
}

static bool at_hex_prefix(const parser *p) {
  return scan_peek(p) == '0' && scan_char(p, p->cursor + 1) == 'x';
}

uint64_t parse_digits(parser *p, int base) {
  const char *start = p->cursor;
  uint64_t value = 0;
  for (int digit; (digit = hex_digit_value(scan_peek(p))) >= 0 && digit < base; p->cursor++)
    if (__builtin_mul_overflow(value, base, &value) || __builtin_add_overflow(value, digit, &value))
      INVALID(p, start, "this number does not fit in 64 bits");
  if (p->cursor == start) parse_expected(p, "a number");
  return value;
}

/* Returns the bits of a number from -most_negative to most_positive. */
static uint64_t parse_bounded(parser *p, kiln_dtype dtype, uint64_t most_negative,
                              uint64_t most_positive) {
  const char *start = p->cursor;
  bool negative = scan_if(p, '-'), hex = at_hex_prefix(p);
  if (hex) p->cursor += 2;
  uint64_t magnitude = parse_digits(p, hex ? 16 : 10);
  if (scan_peek(p) == '.') INVALID(p, start, "expected an integer");
  if (magnitude > (negative ? most_negative : most_positive))
    INVALID(p, start, "this number does not fit in %s", ir_dtype_name(dtype));
  scan_resume(p, p->cursor);
  return negative ? -magnitude : magnitude;
}

int64_t parse_integer(parser *p) {
  return (int64_t)parse_bounded(p, KILN_I64, UINT64_C(1) << 63, INT64_MAX);
}

/* Digits and a power of ten. strtod reads that alike in every locale, as it has no point. */
typedef struct decimal {
  char digits[832];
  size_t count;
  int64_t exponent;
} decimal;

/* Beyond these, digits matter to the rounding of a double only by being zero or not. */
enum { MAX_DIGITS = 800 };

static void read_decimal_digits(parser *p, decimal *number, bool is_fraction) {
  for (char c; is_digit(c = scan_peek(p)); p->cursor++) {
    number->exponent -= is_fraction;
    if (number->count == MAX_DIGITS) {
      number->exponent++;
      if (c != '0') number->digits[MAX_DIGITS - 1] = c;
    } else if (number->count || c != '0') {
      number->digits[number->count++] = c;
    }
  }
}

static int64_t read_exponent(parser *p) {
  if (scan_peek(p) != 'e' && scan_peek(p) != 'E') return 0;
  char sign = scan_char(p, ++p->cursor);
  if (sign == '+' || sign == '-') p->cursor++;
  uint64_t digits = parse_digits(p, 10);
  int64_t magnitude = digits < INT64_MAX / 2 ? (int64_t)digits : INT64_MAX / 2;
  return sign == '-' ? -magnitude : magnitude;
}

/* The magnitude at the cursor, however many digits it has. */
static double read_long_decimal(parser *p) {
  decimal number;
  number.count = 0;
  number.exponent = 0;
  read_decimal_digits(p, &number, false);
  if (scan_peek(p) == '.') p->cursor++;
  read_decimal_digits(p, &number, true);
  number.exponent += read_exponent(p);
  snprintf(number.digits + number.count, sizeof number.digits - number.count, "0e%" PRId64,
           number.exponent - 1);
  return strtod(number.digits, NULL);
}

/* 5^27 is the last power of five that fits in 63 bits, and 10^19 the last of ten in 64. */
enum { MAX_SHORT_EXPONENT = 27, MAX_SHORT_DIGITS = 19 };

static int bit_length(uint64_t x) {
  return 64 - __builtin_clzll(x);
}

/* digits * 10^exponent, rounded once. */
static double scale_short_decimal(uint64_t digits, int exponent) {
  static const uint64_t fives[MAX_SHORT_EXPONENT + 1] = {1,
                                                         5,
                                                         25,
                                                         125,
                                                         625,
                                                         3125,
                                                         15625,
                                                         78125,
                                                         390625,
                                                         1953125,
                                                         9765625,
                                                         48828125,
                                                         244140625,
                                                         1220703125,
                                                         6103515625,
                                                         30517578125,
                                                         152587890625,
                                                         762939453125,
                                                         3814697265625,
                                                         19073486328125,
                                                         95367431640625,
                                                         476837158203125,
                                                         2384185791015625,
                                                         11920928955078125,
                                                         59604644775390625,
                                                         298023223876953125,
                                                         1490116119384765625,
                                                         7450580596923828125};
  int k = abs(exponent);
  uint64_t five = fives[k];
  if (!digits) return 0;
  if (!((digits | five) >> 53)) {
    /* Both factors are exact, so the one operation is all that rounds. */
    double ten = (double)(int64_t)five * (double)(1 << k);
    return exponent < 0 ? (double)(int64_t)digits / ten : (double)(int64_t)digits * ten;
  }
  if (exponent >= 0) return ldexp((double)((unsigned __int128)digits * five), k);
  /* A quotient of 62 or 63 bits, whose last one stands for any remainder. */
  int shift = 62 + bit_length(five) - bit_length(digits);
  unsigned __int128 dividend = (unsigned __int128)digits << shift;
  uint64_t quotient = (uint64_t)(dividend / five);
  quotient |= (unsigned __int128)quotient * five != dividend;
  return ldexp((double)(int64_t)quotient, -shift - k);
}

/* Returns how many digits there were. Too many wrap around. */
static int64_t append_digits(parser *p, uint64_t *digits) {
  const char *start = p->cursor, *at = start;
  uint64_t value = *digits;
  for (; at < p->end && is_digit(*at); at++) value = 10 * value + (uint64_t)(*at - '0');
  *digits = value;
  p->cursor = at;
  return at - start;
}

static double parse_decimal(parser *p) {
  /* Signs come at random, so no branch depends on them. */
  bool negative = scan_peek(p) == '-';
  p->cursor += negative;
  if (!is_digit(scan_peek(p))) scan_resume(p, p->cursor);
  if (!is_digit(scan_peek(p))) parse_expected(p, "a number");
  const char *start = p->cursor;
  uint64_t digits = 0;
  int64_t whole = append_digits(p, &digits);
  if (scan_peek(p) == '.') p->cursor++;
  int64_t fraction = append_digits(p, &digits), exponent = read_exponent(p) - fraction;
  double magnitude;
  if (whole + fraction <= MAX_SHORT_DIGITS + (*start == '0') &&
      llabs(exponent) <= MAX_SHORT_EXPONENT) {
    magnitude = scale_short_decimal(digits, (int)exponent);
  } else {
    p->cursor = start;
    magnitude = read_long_decimal(p);
  }
  scan_resume(p, p->cursor);
  return copysign(magnitude, -(int)negative);
}

scalar parse_element(parser *p, kiln_dtype dtype) {
  if (dtype == KILN_BOOL && scan_if_word(p, "true")) return 1;
  if (dtype == KILN_BOOL && scan_if_word(p, "false")) return 0;
  if (dtype_is_float(dtype) && !at_hex_prefix(p))
    return scalar_from_double(dtype, parse_decimal(p));
  /* MLIR's i8 has no sign of its own, and takes -128 to 255. A float in hex gives its bits. */
  uint64_t all_bits = UINT64_MAX >> (64 - dtype_bits(dtype));
  uint64_t most_negative = dtype_is_signed(dtype) ? all_bits / 2 + 1 : 0;
  return parse_bounded(p, dtype, most_negative, all_bits) & all_bits;
}
