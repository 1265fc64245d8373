/* Prints ops in MLIR's generic form, the one syntax that every release of MLIR reads alike. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "jit/ir/attributes.h"

/* Larger constants are printed as hex strings. */
enum { MAX_LISTED_ELEMENTS = 64 };

static void put(bytes *out, const char *text) {
  bytes_append(out, text, strlen(text));
}

static void separate(bytes *out, int64_t position) {
  if (position) put(out, ", ");
}

static void print_hex_byte(bytes *out, unsigned char byte) {
  static const char digits[] = "0123456789ABCDEF";
  bytes_append(out, (char[]){digits[byte >> 4], digits[byte & 15]}, 2);
}

static void print_string(bytes *out, const char *text) {
  put(out, "\"");
  for (; *text; text++) {
    if (*text >= ' ' && *text <= '~' && *text != '"' && *text != '\\') {
      bytes_append(out, text, 1);
    } else {
      put(out, "\\");
      print_hex_byte(out, (unsigned char)*text);
    }
  }
  put(out, "\"");
}

static void print_symbol(bytes *out, const char *name) {
  static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789";
  put(out, "@");
  if (*name > '9' && !name[strspn(name, plain)])
    put(out, name);
  else
    print_string(out, name);
}

static void print_type(bytes *out, kiln_type type) {
  put(out, "tensor<");
  for (int d = 0; d < type.rank; d++) bytes_printf(out, "%" PRId64 "x", type.dims[d]);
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

static void print_element(bytes *out, kiln_dtype dtype, scalar value) {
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

static void print_nested(bytes *out, kiln_type type, const void *data, int d, int64_t outer) {
  if (d == type.rank) {
    print_element(out, type.dtype, scalar_load(type.dtype, data, outer));
    return;
  }
  put(out, "[");
  for (int64_t i = 0; i < type.dims[d]; i++) {
    separate(out, i);
    print_nested(out, type, data, d + 1, outer * type.dims[d] + i);
  }
  put(out, "]");
}

static void print_constant(bytes *out, ir_constant constant, kiln_type type) {
  int64_t count = type_elements(type);
  put(out, "dense<");
  if (constant.is_splat) {
    print_element(out, type.dtype, scalar_load(type.dtype, constant.data, 0));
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
  print_type(out, type);
}

static void print_items(bytes *out, int_list list, kiln_dtype dtype) {
  for (int i = 0; i < list.count; i++) {
    separate(out, i);
    print_element(out, dtype, (scalar)list.items[i]);
  }
}

static void print_array(bytes *out, int_list list, kiln_dtype dtype) {
  bytes_printf(out, "array<%s%s", ir_dtype_name(dtype), list.count ? ": " : "");
  print_items(out, list, dtype);
  put(out, ">");
}

static void print_padding(bytes *out, const ir_window *window) {
  int64_t pairs[KILN_MAX_RANK][2] = {0}, dims[] = {window->pad_low.count, 2};
  for (int d = 0; d < window->pad_low.count; d++) {
    pairs[d][0] = window->pad_low.items[d];
    pairs[d][1] = window->pad_high.items[d];
  }
  print_constant(out, (ir_constant){.data = pairs}, (kiln_type){KILN_I64, 2, dims});
}

static void print_record(bytes *out, const ir_op *op, const attribute *record) {
  put(out, record->opening);
  for (const attribute *field = record->fields; field->name; field++) {
    separate(out, field - record->fields);
    if (field->kind == ATTRIBUTE_I64) {
      bytes_printf(out, "%s = %" PRId64, field->name, *ATTRIBUTE_OF(int64_t, op, field));
    } else {
      bytes_printf(out, "%s = [", field->name);
      print_items(out, *ATTRIBUTE_OF(int_list, op, field), KILN_I64);
      put(out, "]");
    }
  }
  put(out, ">");
}

static void print_attribute(bytes *out, const ir_op *op, const attribute *a) {
  bytes_printf(out, "%s = ", a->name);
  switch (a->kind) {
  case ATTRIBUTE_I64: bytes_printf(out, "%" PRId64 " : i64", *ATTRIBUTE_OF(int64_t, op, a)); break;
  case ATTRIBUTE_I32: bytes_printf(out, "%" PRId32 " : i32", *ATTRIBUTE_OF(int32_t, op, a)); break;
  case ATTRIBUTE_BOOL: print_element(out, KILN_BOOL, *ATTRIBUTE_OF(bool, op, a)); break;
  case ATTRIBUTE_ENUM:
    bytes_printf(out, "%s%s>", a->opening, a->words[*ATTRIBUTE_OF(int32_t, op, a)]);
    break;
  case ATTRIBUTE_LIST: print_array(out, *ATTRIBUTE_OF(int_list, op, a), KILN_I64); break;
  case ATTRIBUTE_FLAGS: print_array(out, *ATTRIBUTE_OF(int_list, op, a), KILN_BOOL); break;
  case ATTRIBUTE_PADDING: print_padding(out, ATTRIBUTE_OF(ir_window, op, a)); break;
  case ATTRIBUTE_ELEMENTS: print_constant(out, op->constant, op->results[0].type); break;
  case ATTRIBUTE_FUNCTION: print_symbol(out, op->callee->name); break;
  case ATTRIBUTE_RECORD: print_record(out, op, a); break;
  }
}

static void print_uses(bytes *out, ir_value *const *values, int count) {
  put(out, "(");
  for (int i = 0; i < count; i++) bytes_printf(out, "%s%%%" PRIu32, i ? ", " : "", values[i]->id);
  put(out, ")");
}

static void print_signature(bytes *out, ir_value *const *operands, int num_operands,
                            const ir_value *results, int num_results) {
  put(out, " : (");
  for (int i = 0; i < num_operands; i++) {
    separate(out, i);
    print_type(out, operands[i]->type);
  }
  put(out, num_results == 1 ? ") -> " : ") -> (");
  for (int i = 0; i < num_results; i++) {
    separate(out, i);
    print_type(out, results[i].type);
  }
  put(out, num_results == 1 ? "\n" : ")\n");
}

static void print_argument(bytes *out, const ir_region *region, int position) {
  separate(out, position);
  bytes_printf(out, "%%%" PRIu32 ": ", region->arguments[position].id);
  print_type(out, region->arguments[position].type);
}

static void print_block(bytes *out, const ir_region *region, const char *terminator, int indent);

static void print_region(bytes *out, const ir_region *region, int indent) {
  put(out, "{\n");
  if (region->num_arguments) {
    bytes_printf(out, "%*s^bb0(", indent, "");
    for (int i = 0; i < region->num_arguments; i++) print_argument(out, region, i);
    put(out, "):\n");
  }
  print_block(out, region, "stablehlo.return", indent + 2);
  bytes_printf(out, "%*s}", indent, "");
}

static void print_op(bytes *out, const ir_op *op, int indent) {
  bytes_printf(out, "%*s", indent, "");
  for (int i = 0; i < op->num_results; i++)
    bytes_printf(out, "%%%" PRIu32 "%s", op->results[i].id, i + 1 < op->num_results ? ", " : " = ");
  print_string(out, op_name(op->code));
  print_uses(out, op->operands, op->num_operands);
  for (int i = 0; i < op->num_regions; i++) {
    put(out, i ? ", " : " (");
    print_region(out, &op->regions[i], indent);
  }
  if (op->num_regions) put(out, ")");
  const attribute *first = op_attributes(op->code);
  for (const attribute *a = first; a->name; a++) {
    put(out, a == first ? " {" : ", ");
    print_attribute(out, op, a);
  }
  if (first->name) put(out, "}");
  print_signature(out, op->operands, op->num_operands, op->results, op->num_results);
}

static void print_block(bytes *out, const ir_region *region, const char *terminator, int indent) {
  for (int i = 0; i < region->num_ops; i++) print_op(out, region->ops[i], indent);
  bytes_printf(out, "%*s\"%s\"", indent, "", terminator);
  print_uses(out, region->yields, region->num_yields);
  print_signature(out, region->yields, region->num_yields, NULL, 0);
}

static void print_name(bytes *out, const char *before, const char *name, const char *after) {
  if (!*name) return;
  put(out, before);
  print_string(out, name);
  put(out, after);
}

static void print_function(bytes *out, const ir_function *function) {
  const ir_region *body = &function->body;
  bytes_printf(out, "  func.func %s ", function->is_public ? "public" : "private");
  print_symbol(out, function->name);
  put(out, "(");
  for (int i = 0; i < body->num_arguments; i++) {
    print_argument(out, body, i);
    if (function->aliases[i] >= 0)
      bytes_printf(out, " {tf.aliasing_output = %" PRId32 " : i32}", function->aliases[i]);
    print_name(out, " loc(", function->argument_names[i], ")");
  }
  put(out, ") -> (");
  for (int i = 0; i < body->num_yields; i++) {
    separate(out, i);
    print_type(out, body->yields[i]->type);
    print_name(out, " {jax.result_info = ", function->result_names[i], "}");
  }
  put(out, ") {\n");
  print_block(out, body, "func.return", 4);
  put(out, "  }\n");
}

kiln_status ir_print(const ir_module *module, bytes *out, kiln_error *err) {
  put(out, "module {\n");
  for (size_t i = 0; i < module->functions.count; i++)
    print_function(out, module->functions.items[i]);
  put(out, "}\n");
  return bytes_check(out, err);
}
