/* What the parts of the bytecode reader share. The first fault ends the work with a longjmp, so
 * they own nothing but arena memory. */
#pragma once

#include <string.h>

#include "base/arena.h"
#include "jit/bytecode/bytecode.h"

/* The bytes that are yet to be read. */
typedef struct stream {
  const uint8_t *at, *end;
} stream;

typedef enum dialect {
  DIALECT_OTHER,
  DIALECT_BUILTIN,
  DIALECT_VHLO,
  DIALECT_SDY,
  DIALECT_STABLEHLO
} dialect;

/* An attribute or a type. */
typedef struct encoded {
  stream payload;
  dialect owner;
  bool is_custom; /* or else the payload is MLIR's text */
} encoded;

typedef struct op_spelling {
  const char *dialect_name, *name;
  const struct vhlo_op *properties; /* NULL if it has none that mean anything */
} op_spelling;

typedef struct decoder {
  arena arena;
  const uint8_t *file;
  VEC(stream) strings, properties; /* a NUL follows each string */
  VEC(const char *) dialects;
  VEC(op_spelling) op_names;
  VEC(encoded) attributes, types;
  bytes *out;
  size_t most_text; /* entries are shared, so a small file could otherwise stand for endless text */
  int depth;
  kiln_status status;
  kiln_error *err;
  jmp_buf on_failure;
} decoder;

/* container.c */

_Noreturn void decoder_fail(decoder *d, kiln_status status, const char *format, ...) PRINTF_LIKE(3);
_Noreturn void decoder_damaged(decoder *d, const char *what);

/* Around anything that recurses. */
void decoder_descend(decoder *d);
void decoder_ascend(decoder *d);

/* These two write nearly all of the text, and are many times quicker than a format. */
static inline void emit_text(decoder *d, const char *text) {
  bytes_append(d->out, text, strlen(text));
}
void emit_integer(decoder *d, int64_t number);
#define EMIT(d, ...) bytes_printf((d)->out, __VA_ARGS__)

uint8_t take_byte(decoder *d, stream *s);
stream take_bytes(decoder *d, stream *s, uint64_t count);
uint64_t take_varint(decoder *d, stream *s);
int64_t take_signed(decoder *d, stream *s);
/* A number with a flag in its lowest bit. */
uint64_t take_flagged(decoder *d, stream *s, bool *flag);
/* Of items that each take at least a byte of what is left. */
size_t take_count(decoder *d, stream *s);
/* Passes over a count and as many numbers, and returns the count. */
size_t skip_list(decoder *d, stream *s);
stream take_blob(decoder *d, stream *s);
stream take_section(decoder *d, stream *s, int *id);

size_t checked_index(decoder *d, uint64_t index, size_t count);
/* The item of one of the decoder's tables whose index comes next. */
#define TAKE(d, s, list) (&(d)->list.items[checked_index(d, take_varint(d, s), (d)->list.count)])
/* An attribute that may be absent, and is then NULL. */
const encoded *take_optional(decoder *d, stream *s);

/* Checks the versions, fills the tables and returns the section of ops. */
stream open_container(decoder *d, stream file);

/* types.c */

void emit_type(decoder *d, const encoded *type);

typedef struct number_format {
  int bits;
  bool is_float, is_unsigned;
} number_format;
number_format format_of_type(decoder *d, const encoded *type);

typedef struct tensor_facts {
  size_t rank;
  int64_t first_dim;
  bool is_empty;
  const encoded *element;
} tensor_facts;
tensor_facts facts_of_tensor(decoder *d, const encoded *type);

/* What follows the code of a function's type: a list of its inputs and one of its results. */
stream open_function_type(decoder *d, const encoded *type);

/* attributes.c */

typedef enum attribute_form {
  FORM_OTHER, /* nothing that kiln reads */
  FORM_TEXT,
  FORM_ARRAY,
  FORM_DICTIONARY,
  FORM_STRING,
  FORM_SYMBOL,
  FORM_TYPE,
  FORM_UNIT,
  FORM_BOOL,
  FORM_NUMBER,
  FORM_ENUM,
  FORM_TENSOR,
  FORM_NAME_LOCATION,
  FORM_ACCURACY,
  FORM_SHARDING, /* or a part of one, or of a mesh */
} attribute_form;

/* *rest is what follows the attribute's code. */
attribute_form form_of(decoder *d, const encoded *attribute, stream *rest);
/* The same for one that must have this form. */
stream open_attribute(decoder *d, const encoded *attribute, attribute_form form);

/* An attribute or a type that the file has as text. */
void emit_spelled(decoder *d, const encoded *entry);
void emit_string(decoder *d, stream text);
void emit_attribute(decoder *d, const encoded *attribute);
/* A dictionary's entries, each after *separator, which becomes ", ". */
void emit_entries(decoder *d, const encoded *dictionary, const char **separator);
/* A string, or an array of them, as symbols. */
void emit_symbols(decoder *d, const encoded *attribute);
/* A tensor of rank 1, in brackets or as a dense array. False, with nothing written, for another. */
bool emit_if_list(decoder *d, const encoded *attribute, bool in_brackets);
int64_t integer_of(decoder *d, const encoded *attribute);

/* shardings.c */

/* For VHLO and Shardy. */
bool is_sharding_code(dialect owner, uint64_t code);
/* The payload of an attribute of FORM_SHARDING. */
void emit_sharding_part(decoder *d, stream s);

/* properties.c */

/* NULL for an op that has none but the accuracy of its result. */
const struct vhlo_op *find_vhlo_op(const char *name);
/* The op's properties as StableHLO's attributes, written as emit_entries does. */
void emit_properties(decoder *d, const op_spelling *op, stream properties, const char **separator);
