/* The types of VHLO and of MLIR's builtin dialect. Each is a code, and then its parts. */
#include <string.h>

#include "base/numbers.h"
#include "jit/bytecode/decoder.h"

typedef enum type_form {
  TYPE_OTHER,
  TYPE_WORD,    /* no parts */
  TYPE_INTEGER, /* 4 x width + signedness */
  TYPE_COMPLEX,
  TYPE_FUNCTION,
  TYPE_TENSOR,
  TYPE_BOUNDED_TENSOR, /* its bounds come first, and change nothing that kiln does */
  TYPE_UNRANKED,
  TYPE_TUPLE,
  TYPE_FUTURE,
} type_form;

typedef struct type_code {
  type_form form;
  int bits;
  const char *word;
} type_code;

enum { VHLO_TOKEN = 22 };

#define WORD(text, width) {TYPE_WORD, (width), (text)}

// clang-format off
static const type_code vhlo_types[] = {
    [0] = WORD("i1", 1),
    [31] = WORD("i2", 2), [10] = WORD("i4", 4), WORD("i8", 8), WORD("i16", 16), WORD("i32", 32),
    WORD("i64", 64), [9] = WORD("index", 64),
    [32] = WORD("ui2", 2), [15] = WORD("ui4", 4), WORD("ui8", 8), WORD("ui16", 16),
    WORD("ui32", 32), WORD("ui64", 64),
    [2] = WORD("bf16", 16), WORD("f16", 16), WORD("f32", 32), WORD("f64", 64),
    WORD("f8E4M3FN", 8), WORD("f8E5M2", 8),
    [27] = WORD("f8E4M3FNUZ", 8), WORD("f8E5M2FNUZ", 8), WORD("f8E4M3B11FNUZ", 8),
    [34] = WORD("tf32", 19), WORD("f8E4M3", 8), WORD("f8E3M4", 8), WORD("f4E2M1FN", 4),
    WORD("f6E2M3FN", 6), WORD("f6E3M2FN", 6), WORD("f8E8M0FNU", 8),
    [VHLO_TOKEN] = WORD("!stablehlo.token", 0), [33] = WORD("none", 0),
    [24] = WORD("!quant.uniform<>", 0), [30] = WORD("!quant.uniform<>", 0),
    [1] = {.form = TYPE_COMPLEX}, [8] = {.form = TYPE_FUNCTION}, [20] = {.form = TYPE_TENSOR},
    [21] = {.form = TYPE_BOUNDED_TENSOR}, [23] = {.form = TYPE_TUPLE},
    [25] = {.form = TYPE_UNRANKED}, [42] = {.form = TYPE_FUTURE},
};

static const type_code builtin_types[] = {
    [0] = {.form = TYPE_INTEGER}, WORD("index", 64), {.form = TYPE_FUNCTION},
    WORD("bf16", 16), WORD("f16", 16), WORD("f32", 32), WORD("f64", 64),
    [21] = WORD("tf32", 19), WORD("f8E5M2", 8), WORD("f8E4M3", 8), WORD("f8E4M3FN", 8),
    WORD("f8E5M2FNUZ", 8), WORD("f8E4M3FNUZ", 8), WORD("f8E4M3B11FNUZ", 8), WORD("f8E3M4", 8),
    WORD("f4E2M1FN", 4), WORD("f6E2M3FN", 6), WORD("f6E3M2FN", 6), WORD("f8E8M0FNU", 8),
    [9] = {.form = TYPE_COMPLEX}, [13] = {.form = TYPE_TENSOR},
};
// clang-format on

static type_code open_type(decoder *d, const encoded *type, stream *rest) {
  *rest = type->payload;
  uint64_t code = type->is_custom ? take_varint(d, rest) : UINT64_MAX;
  type_code found = {0};
  if (type->owner == DIALECT_VHLO && code < COUNT_OF(vhlo_types)) found = vhlo_types[code];
  if (type->owner == DIALECT_BUILTIN && code < COUNT_OF(builtin_types)) found = builtin_types[code];
  if (type->owner == DIALECT_STABLEHLO && code == 0) found = vhlo_types[VHLO_TOKEN];
  if (found.form != TYPE_BOUNDED_TENSOR) return found;
  take_varint(d, rest);
  return (type_code){.form = TYPE_TENSOR};
}

number_format format_of_type(decoder *d, const encoded *type) {
  stream rest;
  type_code code = open_type(d, type, &rest);
  if (code.bits) return (number_format){code.bits, strchr(code.word, 'f'), *code.word == 'u'};
  uint64_t both = code.form == TYPE_INTEGER ? take_varint(d, &rest) : 0;
  if (both / 4 < 1 || both / 4 > 64)
    decoder_fail(d, KILN_UNSUPPORTED, "the bytecode has a number of a type that kiln lacks");
  return (number_format){(int)(both / 4), false, both % 4 == 2};
}

tensor_facts facts_of_tensor(decoder *d, const encoded *type) {
  stream rest;
  if (open_type(d, type, &rest).form != TYPE_TENSOR) decoder_damaged(d, "a tensor has no shape");
  tensor_facts facts = {.rank = take_count(d, &rest)};
  for (size_t i = 0; i < facts.rank; i++) {
    int64_t size = take_signed(d, &rest);
    if (i == 0) facts.first_dim = size;
    facts.is_empty |= size == 0;
  }
  facts.element = TAKE(d, &rest, types);
  return facts;
}

stream open_function_type(decoder *d, const encoded *type) {
  stream rest;
  if (open_type(d, type, &rest).form != TYPE_FUNCTION) decoder_damaged(d, "a function has no type");
  return rest;
}

static void emit_type_list(decoder *d, stream *s, const char *opening, const char *closing) {
  emit_text(d, opening);
  for (size_t i = 0, count = take_count(d, s); i < count; i++) {
    if (i) emit_text(d, ", ");
    emit_type(d, TAKE(d, s, types));
  }
  emit_text(d, closing);
}

static void emit_dims(decoder *d, stream *s) {
  for (size_t count = take_count(d, s); count; count--) {
    int64_t size = take_signed(d, s);
    if (size == INT64_MIN)
      emit_text(d, "?");
    else
      emit_integer(d, size);
    emit_text(d, "x");
  }
}

static void emit_element_type(decoder *d, stream *s) {
  emit_type(d, TAKE(d, s, types));
  emit_text(d, ">");
}

static void emit_custom_type(decoder *d, const encoded *type) {
  stream rest;
  type_code code = open_type(d, type, &rest);
  switch (code.form) {
  case TYPE_WORD: emit_text(d, code.word); break;
  case TYPE_INTEGER: {
    number_format format = format_of_type(d, type);
    EMIT(d, "%si%d", format.is_unsigned ? "u" : "", format.bits);
    break;
  }
  case TYPE_COMPLEX:
    emit_text(d, "complex<");
    emit_element_type(d, &rest);
    break;
  case TYPE_FUNCTION:
    emit_type_list(d, &rest, "(", ") -> ");
    emit_type_list(d, &rest, "(", ")");
    break;
  case TYPE_BOUNDED_TENSOR:
  case TYPE_TENSOR:
    emit_text(d, "tensor<");
    emit_dims(d, &rest);
    emit_element_type(d, &rest);
    break;
  case TYPE_UNRANKED:
    emit_text(d, "tensor<*x");
    emit_element_type(d, &rest);
    break;
  case TYPE_TUPLE: emit_type_list(d, &rest, "tuple<", ">"); break;
  case TYPE_FUTURE: emit_type_list(d, &rest, "!stablehlo.future<", ">"); break;
  case TYPE_OTHER: decoder_fail(d, KILN_UNSUPPORTED, "the bytecode has a type that kiln lacks");
  }
}

void emit_type(decoder *d, const encoded *type) {
  decoder_descend(d);
  if (type->is_custom)
    emit_custom_type(d, type);
  else
    emit_spelled(d, type);
  decoder_ascend(d);
}
