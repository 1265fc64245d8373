/* How MLIR spells strings, names, types and constants. */
#pragma once

#include <string.h>

#include "jit/ir/attributes.h"

static inline void put(bytes *out, const char *text) {
  bytes_append(out, text, strlen(text));
}

static inline void separate(bytes *out, int64_t position) {
  if (position) put(out, ", ");
}

void spell_quoted(bytes *out, const char *text, size_t size);
void spell_string(bytes *out, const char *text);
void spell_key(bytes *out, const char *name);
void spell_symbol(bytes *out, const char *name);
void spell_type(bytes *out, kiln_type type);
void spell_element(bytes *out, kiln_dtype dtype, scalar value);
void spell_typed_element(bytes *out, kiln_dtype dtype, const void *data);
void spell_constant(bytes *out, ir_constant constant, kiln_type type);
