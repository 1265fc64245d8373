/* Numbers, types and dense constants. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "jit/parse/parser.h"

int hex_digit_value(char c) {
  if (is_digit(c)) return c - '0';
  int lower = c | 0x20;
  return lower >= 'a' && lower <= 'f' ? lower - 'a' + 10 : -1;
}

static bool at_hex_prefix(const parser *p) {
  return scan_peek(p) == '0' && scan_char(p, p->cursor + 1) == 'x';
}

/* Leaves the cursor right after the last digit. */
static uint64_t read_digits(parser *p, int base) {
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
  uint64_t magnitude = read_digits(p, hex ? 16 : 10);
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
  uint64_t digits = read_digits(p, 10);
  int64_t magnitude = digits < INT64_MAX / 2 ? (int64_t)digits : INT64_MAX / 2;
  return sign == '-' ? -magnitude : magnitude;
}

static double parse_decimal(parser *p) {
  bool negative = scan_if(p, '-');
  if (!is_digit(scan_peek(p))) parse_expected(p, "a number");
  decimal number;
  number.count = 0;
  number.exponent = 0;
  read_decimal_digits(p, &number, false);
  if (scan_peek(p) == '.') p->cursor++;
  read_decimal_digits(p, &number, true);
  number.exponent += read_exponent(p);
  scan_resume(p, p->cursor);
  snprintf(number.digits + number.count, sizeof number.digits - number.count, "0e%" PRId64,
           number.exponent - 1);
  double magnitude = strtod(number.digits, NULL);
  return negative ? -magnitude : magnitude;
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

static bool is_known_element_type(span name) {
  static const char *const families[] = {"f", "bf", "tf", "i", "si", "ui"};
  for (size_t i = 0; i < COUNT_OF(families); i++) {
    size_t length = strlen(families[i]);
    if (name.length > length && memcmp(name.text, families[i], length) == 0 &&
        is_digit(name.text[length]))
      return true;
  }
  return span_is(name, "complex") || span_is(name, "index");
}

static _Noreturn void refuse_dialect_type(parser *p) {
  const char *at = p->cursor;
  span name = scan_name(p, '!');
  UNSUPPORTED(p, at, "the type !%.*s is not supported", SPAN_ARGS(name));
}

static kiln_dtype parse_element_type(parser *p) {
  if (scan_peek(p) == '!') refuse_dialect_type(p);
  span name = scan_word(p, "a dimension or an element type"), signless = name;
  if (name.text[0] == 's' && name.length > 1 && name.text[1] == 'i')
    signless = (span){name.text + 1, name.length - 1};
  for (kiln_dtype dtype = KILN_BOOL; ir_dtype_name(dtype); dtype++)
    if (span_is(signless, ir_dtype_name(dtype))) return dtype;
  if (is_known_element_type(name))
    UNSUPPORTED(p, name.text, "the element type %.*s is not supported", SPAN_ARGS(name));
  INVALID(p, name.text, "unknown element type '%.*s'", SPAN_ARGS(name));
}

/* (size 'x')* element-type '>' */
static kiln_type parse_tensor_contents(parser *p) {
  const char *start = p->cursor;
  int64_t dims[KILN_MAX_RANK];
  kiln_type type = {0};
  for (; is_digit(scan_peek(p)); scan_expect(p, 'x')) {
    if (type.rank == KILN_MAX_RANK)
      UNSUPPORTED(p, start, "tensors of more than %d dimensions are not supported", KILN_MAX_RANK);
    uint64_t size = read_digits(p, 10);
    dims[type.rank++] = size < INT64_MAX ? (int64_t)size : INT64_MAX;
    scan_resume(p, p->cursor);
  }
  if (scan_peek(p) == '?' || scan_peek(p) == '*')
    UNSUPPORTED(p, p->cursor, "dynamic shapes ('%c') are not supported: export with fixed sizes",
                scan_peek(p));
  type.dtype = parse_element_type(p);
  type.dims = COPY_ARRAY(p->arena, int64_t, dims, type.rank);
  if (scan_peek(p) == ',') UNSUPPORTED(p, p->cursor, "tensor encodings are not supported");
  scan_expect(p, '>');
  kiln_error cause;
  if (type_check(type, &cause) != KILN_OK) UNSUPPORTED(p, start, "%s", cause.message);
  return type;
}

/* Types are most of a program's text and few are distinct, so each spelling is read once. */
kiln_type parse_type(parser *p) {
  const char *at = p->cursor;
  if (!scan_if_word(p, "tensor")) {
    if (scan_peek(p) == '!') refuse_dialect_type(p);
    if (scan_if_word(p, "tuple")) UNSUPPORTED(p, at, "tuple types are not supported");
    parse_expected(p, "a tensor type");
  }
  scan_expect(p, '<');
  const char *close = memchr(p->cursor, '>', (size_t)(p->end - p->cursor));
  if (!close) INVALID(p, at, "this type is never closed");
  symbol *known = parse_symbol(p, &p->types, (span){p->cursor, (size_t)(close - p->cursor)});
  if (known->is_defined) {
    scan_resume(p, close + 1);
  } else {
    known->type = parse_tensor_contents(p);
    /* The '>' might have been in a comment. */
    known->is_defined = !memchr(known->name.text, '/', known->name.length);
  }
  return known->type;
}

void parse_type_list(parser *p, type_list *out) {
  out->count = 0;
  if (scan_peek(p) != '(') {
    VEC_PUSH(p->arena, out, parse_type(p));
    return;
  }
  FOR_EACH_ITEM(p, '(', ')') VEC_PUSH(p->arena, out, parse_type(p));
}

/* Bools take a byte each, or a bit each in older releases of MLIR. */
static ir_constant unpack_bools(parser *p, const unsigned char *data, size_t size, size_t count) {
  bool is_packed = size != count && size == (count + 7) / 8;
  size_t stored = is_packed ? count : size;
  bool *bools = NEW_ARRAY(p->arena, bool, stored);
  for (size_t i = 0; i < stored; i++) bools[i] = is_packed ? data[i / 8] >> i % 8 & 1 : data[i];
  return (ir_constant){bools, .is_splat = stored == 1};
}

/* "0x" and the bytes of all the elements, or of one. */
static ir_constant parse_blob(parser *p, kiln_type type) {
  const char *at = p->cursor;
  span hex = scan_string(p);
  if (hex.length < 2 || hex.length % 2 || memcmp(hex.text, "0x", 2) != 0)
    INVALID(p, at, "expected \"0x\" and pairs of hex digits");
  size_t size = hex.length / 2 - 1, expected = type_bytes(type);
  bool is_splat = size == kiln_dtype_size(type.dtype), is_bool = type.dtype == KILN_BOOL;
  if (size != expected && !is_splat && !(is_bool && size == (expected + 7) / 8))
    INVALID(p, at, "%s needs %zu bytes, but this string holds %zu", type_name(type).text, expected,
            size);
  unsigned char *data = NEW_ARRAY(p->arena, unsigned char, size);
  for (size_t i = 0; i < size; i++) {
    int high = hex_digit_value(hex.text[2 * i + 2]), low = hex_digit_value(hex.text[2 * i + 3]);
    if (high < 0 || low < 0) INVALID(p, at, "byte %zu of this string is not in hex", i);
    data[i] = (unsigned char)(high << 4 | low);
  }
  return is_bool ? unpack_bools(p, data, size, expected) : (ir_constant){data, is_splat};
}

static void parse_nested(parser *p, kiln_type type, void *data, int d, int64_t outer) {
  if (d == type.rank) {
    scalar_store(type.dtype, data, outer, parse_element(p, type.dtype));
    return;
  }
  const char *at = p->cursor;
  int64_t count = 0;
  FOR_EACH_ITEM(p, '[', ']') {
    if (++count > type.dims[d]) break;
    parse_nested(p, type, data, d + 1, outer * type.dims[d] + count - 1);
  }
  if (count != type.dims[d])
    INVALID(p, at, "this list should have %" PRId64 " items to fill %s", type.dims[d],
            type_name(type).text);
}

static ir_constant parse_elements(parser *p, kiln_type type, int64_t text_length) {
  if (scan_peek(p) == '"') return parse_blob(p, type);
  bool is_splat = scan_peek(p) != '[';
  int64_t count = is_splat ? 1 : type_elements(type);
  /* Checked first, so that a short text cannot ask for much memory. */
  if (count > text_length) INVALID(p, p->cursor, "too few elements for %s", type_name(type).text);
  void *data = arena_alloc(p->arena, (size_t)count, kiln_dtype_size(type.dtype));
  if (scan_peek(p) != '>' || type_elements(type))
    parse_nested(p, type, data, is_splat ? type.rank : 0, 0);
  return (ir_constant){data, is_splat};
}

/* The type says how to read the elements but follows them, so they are read second. */
ir_constant parse_dense(parser *p, kiln_type *type) {
  span word = scan_peek_word(p);
  if (span_is(word, "dense_resource") || span_is(word, "sparse"))
    UNSUPPORTED(p, word.text, "%.*s constants are not supported", SPAN_ARGS(word));
  scan_expect_word(p, "dense");
  const char *elements = p->cursor;
  scan_skip_group(p);
  scan_expect(p, ':');
  *type = parse_type(p);
  const char *after = p->cursor;
  p->cursor = elements;
  scan_expect(p, '<');
  ir_constant constant = parse_elements(p, *type, after - elements);
  scan_expect(p, '>');
  p->cursor = after;
  return constant;
}
