/* The attributes of VHLO and of MLIR's builtin dialect. Each is a code, and then its parts. */
#include <inttypes.h>
#include <string.h>

#include "base/numbers.h"
#include "jit/bytecode/decoder.h"

// clang-format off
static const attribute_form vhlo_forms[] = {
    [1] = FORM_ARRAY, [2] = FORM_BOOL, [6] = FORM_DICTIONARY, [8] = FORM_NUMBER, [9] = FORM_NUMBER,
    [14] = FORM_STRING, [15] = FORM_TENSOR, [17] = FORM_TYPE, [20] = FORM_ACCURACY,
    [3] = FORM_ENUM, [4] = FORM_ENUM, [5] = FORM_ENUM, [7] = FORM_ENUM, [12] = FORM_ENUM,
    [13] = FORM_ENUM, [16] = FORM_ENUM,
};

static const attribute_form builtin_forms[] = {
    [0] = FORM_ARRAY, [1] = FORM_DICTIONARY, [2] = FORM_STRING, [4] = FORM_SYMBOL, [6] = FORM_TYPE,
    [7] = FORM_UNIT, [8] = FORM_NUMBER, [9] = FORM_NUMBER, [14] = FORM_NAME_LOCATION,
    [18] = FORM_TENSOR,
};
// clang-format on

/* By VHLO's code. One with no name is written as its number. */
static const struct enumeration {
  const char *name, *words[6];
} enumerations[] = {
    [3] = {"comparison_direction", {"EQ", "NE", "GE", "GT", "LE", "LT"}},
    [4] = {"comparison_type", {"NOTYPE", "FLOAT", "TOTALORDER", "SIGNED", "UNSIGNED"}},
    [7] = {"fft_type", {"FFT", "IFFT", "RFFT", "IRFFT"}},
    [12] = {"rng_algorithm", {"DEFAULT", "THREE_FRY", "PHILOX"}},
    [13] = {"rng_distribution", {NULL, "UNIFORM", "NORMAL"}},
    [16] = {"transpose", {NULL, "NO_TRANSPOSE", "TRANSPOSE", "ADJOINT"}},
};

attribute_form form_of(decoder *d, const encoded *attribute, stream *rest) {
  *rest = attribute->payload;
  if (attribute->owner == DIALECT_OTHER || attribute->owner == DIALECT_STABLEHLO) return FORM_OTHER;
  if (!attribute->is_custom) return FORM_TEXT;
  uint64_t code = take_varint(d, rest);
  if (attribute->owner == DIALECT_BUILTIN)
    return code < COUNT_OF(builtin_forms) ? builtin_forms[code] : FORM_OTHER;
  if (is_sharding_code(attribute->owner, code)) return FORM_SHARDING;
  return attribute->owner == DIALECT_VHLO && code < COUNT_OF(vhlo_forms) ? vhlo_forms[code]
                                                                         : FORM_OTHER;
}

stream open_attribute(decoder *d, const encoded *attribute, attribute_form form) {
  stream rest;
  if (form_of(d, attribute, &rest) != form) decoder_damaged(d, "an attribute is of the wrong kind");
  return rest;
}

void emit_spelled(decoder *d, const encoded *entry) {
  stream text = entry->payload;
  bytes_append(d->out, text.at, strnlen((const char *)text.at, (size_t)(text.end - text.at)));
}

/* Strings */

static bool needs_escape(uint8_t c) {
  return c < ' ' || c > '~' || c == '"' || c == '\\';
}

void emit_string(decoder *d, stream text) {
  emit_text(d, "\"");
  while (text.at < text.end) {
    const uint8_t *plain = text.at;
    while (text.at < text.end && !needs_escape(*text.at)) text.at++;
    bytes_append(d->out, plain, (size_t)(text.at - plain));
    if (text.at < text.end) EMIT(d, "\\%02X", *text.at++);
  }
  emit_text(d, "\"");
}

static void emit_array(decoder *d, stream s, void (*emit_item)(decoder *, const encoded *)) {
  emit_text(d, "[");
  for (size_t i = 0, count = take_count(d, &s); i < count; i++) {
    if (i) emit_text(d, ", ");
    emit_item(d, TAKE(d, &s, attributes));
  }
  emit_text(d, "]");
}

static void emit_symbol(decoder *d, const encoded *name) {
  open_attribute(d, name, FORM_STRING);
  emit_text(d, "@");
  emit_attribute(d, name);
}

void emit_symbols(decoder *d, const encoded *attribute) {
  stream rest;
  if (form_of(d, attribute, &rest) == FORM_ARRAY)
    emit_array(d, rest, emit_symbol);
  else
    emit_symbol(d, attribute);
}

/* Numbers */

/* Floats travel as their bits. */
static int64_t take_number(decoder *d, stream *s, number_format format) {
  uint64_t bits = format.bits <= 8 ? take_byte(d, s) : (uint64_t)take_signed(d, s);
  int unused = 64 - format.bits;
  if (format.is_float || format.is_unsigned || format.bits == 1)
    return (int64_t)(bits << unused >> unused);
  return (int64_t)(bits << unused) >> unused;
}

int64_t integer_of(decoder *d, const encoded *attribute) {
  stream s = open_attribute(d, attribute, FORM_NUMBER);
  number_format format = format_of_type(d, TAKE(d, &s, types));
  return take_number(d, &s, format);
}

static void emit_number(decoder *d, stream s) {
  const encoded *type = TAKE(d, &s, types);
  number_format format = format_of_type(d, type);
  int64_t value = take_number(d, &s, format);
  if (format.bits == 1) {
    emit_text(d, value ? "true" : "false");
    return;
  }
  if (format.is_float)
    EMIT(d, "0x%" PRIX64 " : ", (uint64_t)value);
  else if (format.is_unsigned)
    EMIT(d, "%" PRIu64 " : ", (uint64_t)value);
  else
    EMIT(d, "%" PRId64 " : ", value);
  emit_type(d, type);
}

static void emit_enum(decoder *d, stream payload) {
  const struct enumeration *e = &enumerations[take_varint(d, &payload)];
  size_t value = checked_index(d, take_varint(d, &payload), COUNT_OF(e->words));
  if (!e->name)
    EMIT(d, "%zu : i32", value);
  else
    EMIT(d, "#stablehlo<%s %s>", e->name, e->words[value] ? e->words[value] : "INVALID");
}

/* Tensors. Their bytes are what MLIR's hexadecimal form has, splats and packed bools included. */

static void emit_hex(decoder *d, stream data) {
  static const char digits[] = "0123456789ABCDEF";
  char chunk[4096];
  while (data.at < data.end) {
    size_t length = 0;
    for (; length < sizeof chunk && data.at < data.end; data.at++) {
      chunk[length++] = digits[*data.at >> 4];
      chunk[length++] = digits[*data.at & 15];
    }
    bytes_append(d->out, chunk, length);
  }
}

static void emit_tensor(decoder *d, stream s) {
  const encoded *type = TAKE(d, &s, types);
  emit_text(d, "dense<");
  if (!facts_of_tensor(d, type).is_empty) {
    emit_text(d, "\"0x");
    emit_hex(d, take_blob(d, &s));
    emit_text(d, "\"");
  }
  emit_text(d, "> : ");
  emit_type(d, type);
}

/* Bools take a bit each or, from some writers, a byte. One element alone stands for all. */
static int64_t list_item(decoder *d, stream data, int bits, size_t count, size_t index) {
  size_t size = (size_t)(data.end - data.at);
  if (bits == 1 && size == count) return data.at[index] & 1;
  if (bits == 1 && size == (count + 7) / 8) return data.at[index / 8] >> index % 8 & 1;
  if (bits == 1 && size == 1) return *data.at & 1;
  if (bits != 64 || (size != 8 && size != 8 * count))
    decoder_damaged(d, "a list has the wrong size");
  int64_t item;
  memcpy(&item, data.at + (size == 8 ? 0 : 8 * index), sizeof item);
  return item;
}

bool emit_if_list(decoder *d, const encoded *attribute, bool in_brackets) {
  enum { LONGEST_LIST = 1024 };
  stream s;
  if (form_of(d, attribute, &s) != FORM_TENSOR) return false;
  tensor_facts facts = facts_of_tensor(d, TAKE(d, &s, types));
  if (facts.rank != 1) return false;
  size_t count = checked_index(d, (uint64_t)facts.first_dim, LONGEST_LIST);
  int bits = format_of_type(d, facts.element).bits;
  stream data = take_blob(d, &s);
  emit_text(d, in_brackets ? "[" : bits == 1 ? "array<i1" : "array<i64");
  if (count && !in_brackets) emit_text(d, ": ");
  for (size_t i = 0; i < count; i++) {
    int64_t item = list_item(d, data, bits, count, i);
    if (i) emit_text(d, ", ");
    if (bits == 1)
      emit_text(d, item ? "true" : "false");
    else
      emit_integer(d, item);
  }
  emit_text(d, in_brackets ? "]" : ">");
  return true;
}

/* Any attribute */

static bool has_text(attribute_form form) {
  return form != FORM_OTHER && form != FORM_NAME_LOCATION && form != FORM_ACCURACY;
}

void emit_entries(decoder *d, const encoded *dictionary, const char **separator) {
  stream s = open_attribute(d, dictionary, FORM_DICTIONARY), rest;
  for (size_t count = take_count(d, &s); count; count--) {
    const encoded *key = TAKE(d, &s, attributes), *value = TAKE(d, &s, attributes);
    open_attribute(d, key, FORM_STRING);
    emit_text(d, *separator);
    *separator = ", ";
    emit_attribute(d, key);
    if (!has_text(form_of(d, value, &rest))) continue;
    emit_text(d, " = ");
    emit_attribute(d, value);
  }
}

void emit_attribute(decoder *d, const encoded *attribute) {
  decoder_descend(d);
  stream rest;
  switch (form_of(d, attribute, &rest)) {
  case FORM_TEXT: emit_spelled(d, attribute); break;
  case FORM_ARRAY: emit_array(d, rest, emit_attribute); break;
  case FORM_DICTIONARY:
    emit_text(d, "{");
    emit_entries(d, attribute, &(const char *){""});
    emit_text(d, "}");
    break;
  case FORM_STRING: emit_string(d, *TAKE(d, &rest, strings)); break;
  case FORM_SYMBOL: emit_symbol(d, TAKE(d, &rest, attributes)); break;
  case FORM_TYPE: emit_type(d, TAKE(d, &rest, types)); break;
  case FORM_BOOL: emit_text(d, take_varint(d, &rest) ? "true" : "false"); break;
  case FORM_NUMBER: emit_number(d, rest); break;
  case FORM_ENUM: emit_enum(d, attribute->payload); break;
  case FORM_TENSOR: emit_tensor(d, rest); break;
  case FORM_SHARDING: emit_sharding_part(d, attribute->payload); break;
  case FORM_UNIT:
  case FORM_OTHER:
  case FORM_NAME_LOCATION:
  case FORM_ACCURACY: emit_text(d, "unit"); break;
  }
  decoder_ascend(d);
}
