#include "jit/ir/print/literals.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

/* Larger constants are printed as hex strings. */
enum { MAX_LISTED_ELEMENTS = 64 };

static void print_hex_byte(bytes *out, unsigned char byte) {
  static const char digits[] = "0123456789ABCDEF";
  bytes_append(out, (char[]){digits[byte >> 4], digits[byte & 15]}, 2);
}

void spell_quoted(bytes *out, const char *text, size_t size) {
  put(out, "\"");
  for (const char *end = text + size; text < end; text++) {
    if (*text >= ' ' && *text <= '~' && *text != '"' && *text != '\\') {
      bytes_append(out, text, 1);
    } else {
      put(out, "\\");
      print_hex_byte(out, (unsigned char)*text);
    }
  }
  put(out, "\"");
}

void spell_string(bytes *out, const char *text) {
  spell_quoted(out, text, strlen(text));
}

/* In quotes only if it needs them. */
void spell_key(bytes *out, const char *name) {
  static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789.";
  if (*name > '9' && !name[strspn(name, plain)])
    put(out, name);
  else
    spell_string(out, name);
}

void spell_symbol(bytes *out, const char *name) {
  put(out, "@");
  spell_key(out, name);
}

void spell_type(bytes *out, kiln_type type) {
  put(out, "tensor<");
  for (int d = 0; d < type.rank; d++) {
    if (type.dims[d] == KILN_DYNAMIC)
      put(out, "?x");
    else
      bytes_printf(out, "%" PRId64 "x", type.dims[d]);
  }
  bytes_printf(out, "%s>", ir_dtype_name(type.dtype));
}

/* The fewest digits that read back as the same value. */
static void print_finite(bytes *out, kiln_dtype dtype, scalar value) {
  char text[48];
  double x = scalar_to_double(dtype, value);
  int decimals = 0;
  do snprintf(text, sizeof text, "%.*e", ++decimals, x);
  while (decimals < 16 && scalar_from_double(dtype, strtod(text, NULL)) != value);
  /* The locale chose the decimal point, so print around it. */
  bytes_printf(out, "%.*s.%s", text[0] == '-' ? 2 : 1, text, strrchr(text, 'e') - decimals);
}

void spell_element(bytes *out, kiln_dtype dtype, scalar value) {
  if (dtype == KILN_BOOL)
    put(out, value ? "true" : "false");
  else if (dtype_is_signed(dtype))
    bytes_printf(out, "%" PRId64, scalar_to_int(dtype, value));
  else if (dtype_is_unsigned(dtype))
    bytes_printf(out, "%" PRIu64, value);
  else if (isfinite(scalar_to_double(dtype, value)))
    print_finite(out, dtype, value);
  else
    bytes_printf(out, "0x%" PRIX64, value);
}

static void print_parts(bytes *out, kiln_dtype dtype, const void *data, int64_t index) {
  kiln_dtype part = dtype_part(dtype);
  spell_element(out, part, scalar_load(part, data, 2 * index));
  put(out, ", ");
  spell_element(out, part, scalar_load(part, data, 2 * index + 1));
}

static void print_stored(bytes *out, kiln_dtype dtype, const void *data, int64_t index) {
  if (!dtype_is_complex(dtype)) {
    spell_element(out, dtype, scalar_load(dtype, data, index));
    return;
  }
  put(out, "(");
  print_parts(out, dtype, data, index);
  put(out, ")");
}

void spell_typed_element(bytes *out, kiln_dtype dtype, const void *data) {
  if (dtype_is_complex(dtype)) {
    bytes_printf(out, "#complex.number<:%s ", ir_dtype_name(dtype_part(dtype)));
    print_parts(out, dtype, data, 0);
    put(out, ">");
  } else {
    print_stored(out, dtype, data, 0);
  }
  if (dtype != KILN_BOOL) bytes_printf(out, " : %s", ir_dtype_name(dtype));
}

static void print_nested(bytes *out, kiln_type type, const void *data, int d, int64_t outer) {
  if (d == type.rank) {
    print_stored(out, type.dtype, data, outer);
    return;
  }
  put(out, "[");
  for (int64_t i = 0; i < type.dims[d]; i++) {
    separate(out, i);
    print_nested(out, type, data, d + 1, outer * type.dims[d] + i);
  }
  put(out, "]");
}

void spell_constant(bytes *out, ir_constant constant, kiln_type type) {
  int64_t count = type_elements(type);
  put(out, "dense<");
  if (constant.is_splat) {
    print_stored(out, type.dtype, constant.data, 0);
  } else if (count > MAX_LISTED_ELEMENTS && type.dtype != KILN_BOOL) {
    /* Not bools: MLIR's releases disagree on how a string packs them. */
    put(out, "\"0x");
    const unsigned char *data = constant.data;
    for (size_t i = 0, size = type_bytes(type); i < size; i++) print_hex_byte(out, data[i]);
    put(out, "\"");
  } else if (count) {
    print_nested(out, type, constant.data, 0, 0);
  }
  put(out, "> : ");
  spell_type(out, type);
}
